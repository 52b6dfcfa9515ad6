//! The distribution of Dict and Tuple actions.

use burn::tensor::{Bool, Tensor};

use crate::{ActionDistribution, Error, Result};

/// Independent distributions side by side, one for each leaf of a Dict or a Tuple of actions, in the space's order. The
/// log-probability and the entropy are the sums of theirs.
#[derive(Clone, Debug)]
pub struct Joint(Vec<ActionDistribution>);

impl Joint {
    /// Joins the `parts`.
    ///
    /// # Errors
    ///
    /// If there is none, one is squashed, or their batches differ in size.
    pub fn new(parts: Vec<ActionDistribution>) -> Result<Self> {
        let rows = parts.first().map(|part| part.shape()[0]);
        let fits = |part: &ActionDistribution| {
            Some(part.shape()[0]) == rows
                && !matches!(part, ActionDistribution::SquashedGaussian(_))
        };
        if rows.is_none() || !parts.iter().all(fits) {
            let rule = "a joint distribution needs parts of one batch size, none of them squashed";
            return Err(Error::Invalid(rule.into()));
        }
        Ok(Self(parts))
    }

    /// The distribution of each leaf.
    pub fn parts(&self) -> &[ActionDistribution] {
        &self.0
    }

    pub(crate) fn with_mask(self, allowed: &Tensor<2, Bool>) -> Result<Self> {
        let (found, expected) = (allowed.dims()[1], self.0.iter().map(mask_width).sum::<usize>());
        if found != expected {
            return Err(Error::Invalid(format!("a mask needs {expected} entries, not {found}")));
        }
        let mut start = 0;
        let mask = |part: ActionDistribution| {
            let width = mask_width(&part);
            start += width;
            part.with_mask((width > 0).then(|| allowed.clone().narrow(1, start - width, width)))
        };
        self.0.into_iter().map(mask).collect::<Result<_>>().map(Self)
    }

    pub(crate) fn log_prob(&self, actions: Tensor<2>) -> Tensor<1> {
        let widths = self.0.iter().map(|part| part.shape()[1]).collect();
        let parts = self.0.iter().zip(actions.split_with_sizes(widths, 1));
        let each = parts.map(|(part, actions)| part.log_prob(actions));
        each.reduce(Tensor::add).expect("there is a part")
    }

    pub(crate) fn entropy(&self) -> Option<Tensor<1>> {
        self.0.iter().map(ActionDistribution::entropy).reduce(|a, b| Some(a? + b?))?
    }
}

fn mask_width(part: &ActionDistribution) -> usize {
    match part {
        ActionDistribution::Categorical(it) => it.logits().dims()[1],
        ActionDistribution::MultiCategorical(it) => {
            it.choices().iter().map(|choice| choice.logits().dims()[1]).sum()
        }
        ActionDistribution::Bernoulli(it) => 2 * it.logits().dims()[1],
        ActionDistribution::Joint(it) => it.0.iter().map(mask_width).sum(),
        ActionDistribution::Gaussian(_) | ActionDistribution::SquashedGaussian(_) => 0,
    }
}
