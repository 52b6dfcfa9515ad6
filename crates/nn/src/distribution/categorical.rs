//! One choice among classes.

use burn::tensor::{Int, Tensor};
use rand::RngExt;
use rand::distr::Open01;
use stoke_backend::fused;
use stoke_rng::Rng;

use super::noise;
use crate::error::{Result, require};

/// A choice of one class. Actions are `[batch]` indices.
#[derive(Clone, Debug)]
pub struct Categorical {
    logits: Tensor<2>,
}

impl Categorical {
    /// From unnormalised log-probabilities, `[batch, classes]`.
    ///
    /// # Errors
    ///
    /// If there is no class.
    pub fn new(logits: Tensor<2>) -> Result<Self> {
        require(
            logits.dims()[1] > 0,
            "logits",
            "[batch, classes] with at least one class",
            logits.dims(),
        )?;
        Ok(Self { logits })
    }

    /// Draws an action for each row.
    pub fn sample(&self, rng: &mut Rng) -> Tensor<1, Int> {
        // The largest of the logits plus Gumbel noise is a draw from their softmax.
        let gumbel = noise(&self.logits, || -(-rng.sample::<f64, _>(Open01).ln()).ln());
        (self.logits.clone().without_autodiff() + gumbel).argmax(1).squeeze_dim(1)
    }

    /// The likeliest action.
    pub fn mode(&self) -> Tensor<1, Int> {
        self.logits.clone().without_autodiff().argmax(1).squeeze_dim(1)
    }

    /// The log-probability of each row's action: NaN for one that is out of range.
    pub fn log_prob(&self, actions: Tensor<1, Int>) -> Tensor<1> {
        fused::categorical_log_prob(self.logits.clone(), actions)
    }

    /// The entropy, in nats.
    pub fn entropy(&self) -> Tensor<1> {
        fused::categorical_entropy(self.logits.clone())
    }
}
