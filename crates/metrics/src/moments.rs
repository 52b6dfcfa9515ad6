use serde::{Deserialize, Serialize};

/// The count, mean and variance of a stream of numbers, by Welford's method in `f64`.
///
/// Unlike sums of squares, this stays accurate when the mean is far larger than the spread. After a
/// non-finite sample the moments are not finite; plain `serde_json` writes those as `null`, which
/// cannot be read back.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(try_from = "Saved")]
pub struct RunningMoments {
    count: u64,
    /// A point near the samples, from which the mean is measured. A mean of 1e9 would lose 1e-7 to
    /// rounding at every update, which adds up on sorted data.
    origin: f64,
    /// The mean, less `origin`.
    offset: f64,
    /// The sum of squared distances from the mean.
    m2: f64,
}

impl RunningMoments {
    /// Creates the moments of no samples.
    pub fn new() -> Self {
        Self::default()
    }

    /// Computes the moments of a slice in two vectorised passes, faster than pushing each value.
    pub fn of(values: &[f32]) -> Self {
        if values.is_empty() {
            return Self::new();
        }
        let mean = sum_by(values, |x| x) / values.len() as f64;
        let m2 = sum_by(values, |x| (x - mean) * (x - mean));
        Self { count: values.len() as u64, origin: mean, offset: 0.0, m2 }
    }

    /// Adds one sample.
    #[inline]
    pub fn push(&mut self, value: f64) {
        if self.count == 0 {
            self.origin = value;
        }
        self.count = self.count.saturating_add(1);
        let value = value - self.origin;
        let delta = value - self.offset;
        self.offset += delta / self.count as f64;
        self.m2 += delta * (value - self.offset);
    }

    /// Adds all the samples that `other` has seen.
    pub fn merge(&mut self, other: &Self) {
        if self.count == 0 {
            *self = *other;
        } else if other.count > 0 {
            let count = self.count.saturating_add(other.count);
            let delta = (other.origin - self.origin) + (other.offset - self.offset);
            let share = other.count as f64 / count as f64;
            self.m2 += other.m2 + delta * delta * self.count as f64 * share;
            self.offset += delta * share;
            self.count = count;
        }
    }

    /// The number of samples.
    pub fn count(&self) -> u64 {
        self.count
    }

    /// The mean, given at least one sample.
    pub fn mean(&self) -> Option<f64> {
        (self.count > 0).then_some(self.origin + self.offset)
    }

    /// The variance with divisor `n - 1`, as PyTorch's `var`, given at least two samples.
    pub fn variance(&self) -> Option<f64> {
        (self.count > 1).then(|| self.m2 / (self.count - 1) as f64)
    }

    /// The square root of [`variance`](Self::variance).
    pub fn std(&self) -> Option<f64> {
        self.variance().map(f64::sqrt)
    }

    /// The variance with divisor `n`, as NumPy's `var`, given at least one sample.
    pub fn population_variance(&self) -> Option<f64> {
        (self.count > 0).then(|| self.m2 / self.count as f64)
    }

    /// The square root of [`population_variance`](Self::population_variance).
    pub fn population_std(&self) -> Option<f64> {
        self.population_variance().map(f64::sqrt)
    }
}

/// Sums `term` of each value in independent lanes. The compiler may not reorder one running sum,
/// but it vectorises these, and the order of additions is the same on every machine.
#[inline]
fn sum_by(values: &[f32], term: impl Fn(f64) -> f64) -> f64 {
    const LANES: usize = 8;
    let (chunks, rest) = values.as_chunks::<LANES>();
    let mut sums = [0.0; LANES];
    for chunk in chunks {
        for (sum, &x) in sums.iter_mut().zip(chunk) {
            *sum += term(x.into());
        }
    }
    sums.into_iter().chain(rest.iter().map(|&x| term(x.into()))).sum()
}

impl Extend<f64> for RunningMoments {
    fn extend<I: IntoIterator<Item = f64>>(&mut self, values: I) {
        values.into_iter().for_each(|value| self.push(value));
    }
}

impl FromIterator<f64> for RunningMoments {
    fn from_iter<I: IntoIterator<Item = f64>>(values: I) -> Self {
        let mut moments = Self::new();
        moments.extend(values);
        moments
    }
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Saved {
    count: u64,
    origin: f64,
    offset: f64,
    m2: f64,
}

impl TryFrom<Saved> for RunningMoments {
    type Error = String;

    fn try_from(Saved { count, origin, offset, m2 }: Saved) -> Result<Self, String> {
        if m2 < 0.0 || (count == 0 && [origin, offset, m2] != [0.0; 3]) {
            let mean = origin + offset;
            return Err(format!("no {count} samples have mean {mean} and m2 {m2}"));
        }
        Ok(Self { count, origin, offset, m2 })
    }
}
