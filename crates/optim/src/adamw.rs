//! The optimiser.

use std::collections::BTreeMap;

use burn::module::Module;
use burn::tensor::Tensor;
use stoke_backend::fused::{self, AdamStep, Moments};
use stoke_backend::{AnyTensor, Grads, Mismatch, Role, walk};

use crate::error::non_negative;
use crate::{AdamWConfig, Error, Result};

/// PyTorch's AdamW, made by [`AdamWConfig`].
#[derive(Clone, Debug)]
pub struct AdamW {
    config: AdamWConfig,
    slots: BTreeMap<String, Slot>,
    grad_norm: Option<Tensor<1>>,
}

/// One parameter's state.
#[derive(Clone, Debug)]
struct Slot {
    moments: Moments,
    /// The steps in which it had a gradient.
    steps: u64,
}

impl AdamW {
    pub(crate) fn new(config: AdamWConfig, model: &impl Module) -> Result<Self> {
        let mut slots = BTreeMap::new();
        walk::visit(model, |leaf, held| {
            if leaf.role != Role::Buffer {
                slots.insert(
                    leaf.place.path().to_owned(),
                    Slot { moments: Moments::zeros(&held.value()), steps: 0 },
                );
            }
        });
        if slots.is_empty() {
            return Err(Error::NoParameters);
        }
        Ok(Self { config, slots, grad_norm: None })
    }

    /// Updates every parameter that has a gradient. Nothing is read back from the device.
    ///
    /// # Errors
    ///
    /// If no parameter has a gradient, or the gradients do not fit. Nothing is changed then.
    pub fn step<M: Module>(&mut self, model: &mut M, grads: Grads) -> Result<()> {
        self.check(&grads)?;
        self.grad_norm = self.config.max_grad_norm.and_then(|_| fused::norm(&grads));
        let scale = self
            .grad_norm
            .clone()
            .zip(self.config.max_grad_norm)
            .map(|(norm, max)| fused::clip_factor(norm, max));
        let AdamWConfig { lr, betas, eps, weight_decay, .. } = self.config;
        let select = |leaf: walk::Leaf| grads.iter().find(|(path, _)| *path == leaf.place.path());
        *model = walk::map(model.clone(), select, |(path, grad), param: AnyTensor| {
            let Some((path, Slot { moments, steps })) = self.slots.remove_entry(path) else {
                return param;
            };
            let step = AdamStep { lr, betas, eps, weight_decay, count: steps + 1 };
            let (param, moments) = fused::adamw(param, grad, moments, scale.as_ref(), &step);
            self.slots.insert(path, Slot { moments, steps: step.count });
            param
        });
        Ok(())
    }

    fn check(&self, grads: &Grads) -> Result<()> {
        if grads.is_empty() {
            return Err(Error::NoGradients);
        }
        let mut mismatch = Mismatch::default();
        let fits = |path, grad: &AnyTensor| {
            self.slots.get(path).is_some_and(|slot| slot.moments.mean.shape() == grad.shape())
        };
        mismatch.unexpected.extend(
            grads.iter().filter(|(path, grad)| !fits(*path, grad)).map(|(path, _)| path.to_owned()),
        );
        Ok(mismatch.into_result()?)
    }

    /// Sets the learning rate.
    ///
    /// # Errors
    ///
    /// If it is negative or not finite.
    pub fn set_lr(&mut self, lr: f64) -> Result<()> {
        non_negative("lr", lr)?;
        self.config.lr = lr;
        Ok(())
    }

    /// The norm of the last step's gradients before clipping, if there is clipping. This waits for the
    /// device.
    pub fn grad_norm(&self) -> Option<f64> {
        self.grad_norm.clone().map(Tensor::into_scalar)
    }
}
