//! Categorical distributions: one for each row of `classes` logits.

use crate::exp;

/// The normalised rows, which the values and the gradients below all start from.
#[derive(Clone, Copy, Debug)]
pub struct Softmax<'a> {
    /// The length of a row. Not zero.
    pub classes: usize,
    /// The probabilities.
    pub probs: &'a [f32],
    /// Their logarithms.
    pub log_probs: &'a [f32],
}

/// Writes the probabilities of `logits`, and their logarithms.
pub fn softmax(probs: &mut [f32], log_probs: &mut [f32], logits: &[f32], classes: usize) {
    assert_eq!(log_probs.len(), logits.len());
    for (shifted, row) in log_probs.chunks_exact_mut(classes).zip(logits.chunks_exact(classes)) {
        let max = row.iter().fold(f32::NEG_INFINITY, |max, &x| if x > max { x } else { max });
        for (shifted, logit) in shifted.iter_mut().zip(row) {
            *shifted = logit - max;
        }
    }
    // Rows are often shorter than a register, so the exponential runs over all of them at once.
    probs.copy_from_slice(log_probs);
    exp(probs);
    for (probs, log_probs) in
        probs.chunks_exact_mut(classes).zip(log_probs.chunks_exact_mut(classes))
    {
        let sum: f32 = probs.iter().sum();
        let (scale, log_sum) = (sum.recip(), sum.ln());
        for (p, log_p) in probs.iter_mut().zip(log_probs) {
            *p *= scale;
            *log_p -= log_sum;
        }
    }
}

impl<'a> Softmax<'a> {
    fn rows(self, expected: usize) -> impl Iterator<Item = (&'a [f32], &'a [f32])> {
        assert_eq!(self.probs.len(), expected * self.classes);
        self.probs.chunks_exact(self.classes).zip(self.log_probs.chunks_exact(self.classes))
    }

    /// Writes the log-probability of each row's action: NaN for one that is out of range.
    pub fn log_prob(self, out: &mut [f32], actions: &[i64]) {
        assert_eq!(out.len(), actions.len());
        for (((_, log_probs), out), &action) in self.rows(actions.len()).zip(out).zip(actions) {
            *out = log_probs.get(action as usize).copied().unwrap_or(f32::NAN);
        }
    }

    /// Writes the gradient of the logits, given that of [`log_prob`](Self::log_prob).
    pub fn log_prob_backward(self, out: &mut [f32], grad: &[f32], actions: &[i64]) {
        let rows = self.rows(grad.len()).zip(out.chunks_exact_mut(self.classes));
        for (((probs, _), out), (&grad, &action)) in rows.zip(grad.iter().zip(actions)) {
            for (class, (out, p)) in out.iter_mut().zip(probs).enumerate() {
                *out = grad * (f32::from(class as i64 == action) - p);
            }
        }
    }

    /// Writes each row's entropy.
    pub fn entropy(self, out: &mut [f32]) {
        for ((probs, log_probs), out) in self.rows(out.len()).zip(out) {
            *out = -probs.iter().zip(log_probs).map(|(&p, &log_p)| weighted(p, log_p)).sum::<f32>();
        }
    }

    /// Writes the gradient of the logits, given the `entropy` and its gradient.
    pub fn entropy_backward(self, out: &mut [f32], grad: &[f32], entropy: &[f32]) {
        let rows = self.rows(grad.len()).zip(out.chunks_exact_mut(self.classes));
        for (((probs, log_probs), out), (grad, entropy)) in rows.zip(grad.iter().zip(entropy)) {
            for (out, (&p, log_p)) in out.iter_mut().zip(probs.iter().zip(log_probs)) {
                *out = -grad * weighted(p, log_p + entropy);
            }
        }
    }
}

/// `p * x`, where an impossible class counts for nothing even if `x` is infinite.
fn weighted(p: f32, x: f32) -> f32 {
    if p == 0.0 { 0.0 } else { p * x }
}
