//! This crate's batches as the inputs and outputs of compiled functions.

use burn::tensor::Tensor;
use stoke_compile::{Bundle, Packed};
use stoke_nn::distribution::{
    Bernoulli, Categorical, Gaussian, MultiCategorical, SquashedGaussian,
};

use crate::{
    ActionDistribution, Joint, Minibatch, PolicyInput, PolicyOutput, ReplayBatch, ReplaySequences,
};

macro_rules! by_fields {
    ($($type:ident { $($field:ident),* })*) => {$(
        impl Bundle for $type {
            fn pack(self, packed: &mut Packed) {
                $(self.$field.pack(packed);)*
            }

            fn unpack(packed: &mut Packed) -> Self {
                Self { $($field: Bundle::unpack(packed)),* }
            }
        }
    )*};
}
by_fields! {
    Minibatch { input, actions, log_probs, values, advantages, returns }
    ReplayBatch { observations, actions, rewards, next_observations, discounts, action_masks, next_action_masks }
    ReplaySequences { steps, starts, filled }
    PolicyOutput { distribution, value, memory }
}

impl Bundle for PolicyInput {
    fn pack(self, packed: &mut Packed) {
        let (memory, mask) = (self.memory.map(|pair| *pair), self.action_mask.map(|mask| *mask));
        (self.observations, memory, mask).pack(packed);
    }

    fn unpack(packed: &mut Packed) -> Self {
        let (observations, memory, mask): (_, Option<_>, Option<_>) = Bundle::unpack(packed);
        Self { observations, memory: memory.map(Box::new), action_mask: mask.map(Box::new) }
    }
}

impl Bundle for ActionDistribution {
    fn pack(self, packed: &mut Packed) {
        let moments = |gaussian: &Gaussian| (gaussian.mean().clone(), gaussian.log_std().clone());
        match self {
            Self::Categorical(inner) => (0, inner.logits().clone()).pack(packed),
            Self::MultiCategorical(inner) => {
                let parts = inner.choices().iter().map(|choice| choice.logits().clone());
                let classes: Vec<_> = parts.clone().map(|logits| logits.dims()[1]).collect();
                (1, Tensor::cat(parts.collect(), 1), classes).pack(packed);
            }
            Self::Bernoulli(inner) => (2, inner.logits().clone()).pack(packed),
            Self::Gaussian(inner) => (3, moments(&inner)).pack(packed),
            Self::SquashedGaussian(inner) => (4, moments(inner.unsquashed())).pack(packed),
            Self::Joint(inner) => (5, inner.parts().to_vec()).pack(packed),
        }
    }

    fn unpack(packed: &mut Packed) -> Self {
        let kind = usize::unpack(packed);
        if kind == 5 {
            return Joint::new(Bundle::unpack(packed)).expect("they were packed as one").into();
        }
        let first = Bundle::unpack(packed);
        let distribution = match kind {
            0 => Categorical::new(first).map(Self::from),
            1 => MultiCategorical::new(first, &Vec::unpack(packed)).map(Self::from),
            2 => Bernoulli::new(first).map(Self::from),
            3 => Gaussian::new(first, Bundle::unpack(packed)).map(Self::from),
            _ => SquashedGaussian::new(first, Bundle::unpack(packed)).map(Self::from),
        };
        distribution.expect("the shapes are those of a distribution that was packed")
    }
}
