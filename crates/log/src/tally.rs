//! The values gathered for the next row.

use std::collections::HashMap;
use std::hash::{BuildHasherDefault, Hasher};
use std::mem;

use serde::{Deserialize, Deserializer, Serialize};
use stoke_metrics::RunningMoments;
use xxhash_rust::xxh3::xxh3_64_with_seed;

use crate::Metric;

/// Keys stay from row to row, so that only the first use of one allocates.
#[derive(Debug, Default, Serialize)]
#[serde(transparent)]
pub(crate) struct Tallies {
    tallies: Vec<(String, Tally)>,
    #[serde(skip)]
    positions: HashMap<String, usize, BuildHasherDefault<KeyHasher>>,
    /// What goes before each key.
    #[serde(skip)]
    pub(crate) prefix: String,
}

impl Tallies {
    #[inline]
    pub(crate) fn of(&mut self, key: &str) -> &mut Tally {
        let position = match self.prefix.is_empty() {
            true => self.position(key),
            false => self.position(&format!("{}{key}", self.prefix)),
        };
        &mut self.tallies[position].1
    }

    #[inline]
    fn position(&mut self, key: &str) -> usize {
        self.positions.get(key).copied().unwrap_or_else(|| self.insert(key))
    }

    #[cold]
    fn insert(&mut self, key: &str) -> usize {
        let position = self.tallies.len();
        self.positions.insert(key.into(), position);
        self.tallies.push((key.into(), Tally::default()));
        position
    }

    pub(crate) fn peek(&self) -> Vec<Metric> {
        self.tallies.iter().filter_map(|(key, tally)| tally.metric(key)).collect()
    }

    /// Sums up the keys that got values, and empties them.
    pub(crate) fn take(&mut self) -> Vec<Metric> {
        self.tallies.iter_mut().filter_map(|(key, tally)| mem::take(tally).metric(key)).collect()
    }
}

impl<'de> Deserialize<'de> for Tallies {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let mut tallies = Self::default();
        for (key, tally) in Vec::<(String, Tally)>::deserialize(deserializer)? {
            *tallies.of(&key) = tally;
        }
        Ok(tallies)
    }
}

#[derive(Debug, Default, Serialize, Deserialize)]
pub(crate) struct Tally {
    moments: RunningMoments,
    /// The sum of the non-finite values, or 0. It is their mean too, where Welford's method would
    /// turn an infinity into NaN.
    non_finite: f64,
}

impl Tally {
    #[inline]
    pub(crate) fn push(&mut self, value: f64) {
        self.moments.push(value);
        if !value.is_finite() {
            self.non_finite += value;
        }
    }

    fn metric(&self, key: &str) -> Option<Metric> {
        let value = if self.non_finite == 0.0 { self.moments.mean()? } else { self.non_finite };
        Some(Metric { key: key.into(), value, std: self.moments.std() })
    }
}

/// Faster than the default on short keys, which come from the program and need no secret seed.
#[derive(Default)]
struct KeyHasher(u64);

impl Hasher for KeyHasher {
    #[inline]
    fn write(&mut self, bytes: &[u8]) {
        self.0 = xxh3_64_with_seed(bytes, self.0);
    }

    #[inline]
    fn write_u8(&mut self, byte: u8) {
        self.0 ^= u64::from(byte);
    }

    #[inline]
    fn finish(&self) -> u64 {
        self.0
    }
}
