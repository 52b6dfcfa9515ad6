//! A module with its optimiser.

use std::cell::OnceCell;
use std::fmt;
use std::ops::Deref;

use burn::module::Module;
use burn::tensor::{Device, Tensor};
use stoke_backend::{Carried, Carrier, Grads};
use stoke_reflect::carry::{self, Stepping};
use stoke_reflect::dry_run;
use stoke_reflect::parameter_list::Listable;
use stoke_reflect::recording::stop_gradient;
use stoke_reflect::tensors::OfModule;

use crate::{AdamW, AdamWConfig, Result};

/// An error of any type. `?` turns every other into it.
pub type AnyError = Box<dyn std::error::Error + Send + Sync>;

type Hook<M> = Box<dyn FnMut(&M, &mut Grads) -> Result<(), AnyError> + Send>;

/// A module with its optimiser.
///
/// Only the closure of [`minimize`](Self::minimize) sees the module in training mode, with gradients. Everywhere else this
/// dereferences to its `valid()` form, as under PyTorch's `no_grad`. So targets need no `stop_gradient`.
///
/// ```
/// use burn::nn::LinearConfig;
/// use burn::tensor::Tensor;
/// use stoke_optim::{AdamWConfig, Trained};
/// # let device = stoke_backend::device("cpu")?.autodiff();
///
/// let mut critic = Trained::new(LinearConfig::new(3, 1).init(&device), &AdamWConfig::new(1e-3))?;
/// let states = Tensor::<2>::ones([8, 3], &device);
/// let target = critic.forward(states.clone()) * 0.9 + 1.0;
/// let loss = critic.minimize(|critic| Ok((critic.forward(states) - target).square().mean()))?;
/// # Ok::<(), stoke_optim::AnyError>(())
/// ```
pub struct Trained<M> {
    module: Listable<M>,
    /// The `valid()` form. It shares the weights, so it is dropped before they change.
    view: OnceCell<M>,
    optimizer: AdamW,
    /// The learning rate that the optimiser was made with.
    base_lr: f64,
    hook: Option<Hook<M>>,
}

/// What the closure of [`Trained::minimize`] returns: a loss, or a loss with a tensor that is needed later.
pub trait Loss {
    /// The loss, and all of `self` without gradients.
    fn into_parts(self) -> (Tensor<1>, Self);
}

impl Loss for Tensor<1> {
    fn into_parts(self) -> (Tensor<1>, Self) {
        (self.clone(), stop_gradient(self))
    }
}

impl<const D: usize> Loss for (Tensor<1>, Tensor<D>) {
    fn into_parts(self) -> (Tensor<1>, Self) {
        let (loss, constant) = self.0.into_parts();
        (loss, (constant, stop_gradient(self.1)))
    }
}

impl<M: Module + 'static> Trained<M> {
    /// Puts `module` in training mode, and gives it an optimiser.
    ///
    /// # Errors
    ///
    /// As [`AdamWConfig::init`].
    pub fn new(module: M, optimizer: &AdamWConfig) -> Result<Self> {
        let (module, base_lr) = (module.train(), optimizer.lr);
        let optimizer = optimizer.init(&module)?;
        Ok(Self {
            module: Listable::new(module),
            view: OnceCell::new(),
            optimizer,
            base_lr,
            hook: None,
        })
    }

    /// Takes one step down the gradient of `loss`, and returns what that gave. A loss of several elements counts as their sum.
    ///
    /// # Errors
    ///
    /// The closure's own, the hook's, and those of [`AdamW::step`].
    pub fn minimize<L: Loss>(
        &mut self,
        loss: impl FnOnce(&M) -> Result<L, AnyError>,
    ) -> Result<L, AnyError> {
        let module = self.module_mut();
        if let Some(observer) = dry_run::observer() {
            let tracked = observer.track(&mut OfModule(module, None));
            let (loss, outputs) = loss(module)?.into_parts();
            observer.step(tracked, &mut OfModule(module, None), loss.into_dispatch());
            return Ok(outputs);
        }
        let (loss, outputs) = loss(module)?.into_parts();
        let grads = match loss.is_tracked() {
            true => Grads::of(module, &loss.backward()),
            false => Grads::default(),
        };
        drop(loss);
        step(&mut self.module, &mut self.optimizer, &mut self.hook, grads).map(|()| outputs)
    }

    /// Has `hook` see and change the gradients before each step, as the ranks' average does.
    pub fn set_hook(
        &mut self,
        hook: impl FnMut(&M, &mut Grads) -> Result<(), AnyError> + Send + 'static,
    ) {
        self.hook = Some(Box::new(hook));
    }

    /// Sets the learning rate to `factor` times the one that the optimiser was made with.
    ///
    /// # Errors
    ///
    /// If `factor` is negative or not finite.
    pub fn scale_lr(&mut self, factor: f64) -> Result<()> {
        self.optimizer.set_lr(self.base_lr * factor)
    }

    /// Moves the module and the optimiser's state to `device`.
    pub fn move_to(&mut self, device: &Device) {
        *self.module_mut() = self.module().clone().fork(device);
        self.optimizer = self.optimizer.clone().to_device(device);
    }
}

impl<M> Trained<M> {
    /// The module, in training mode.
    pub fn module(&self) -> &M {
        self.module.get()
    }

    /// The module, to load or change its weights.
    pub fn module_mut(&mut self) -> &mut M {
        self.view.take();
        self.module.get_mut()
    }

    /// The optimiser.
    pub fn optimizer(&self) -> &AdamW {
        &self.optimizer
    }

    /// The optimiser, to load its state between updates.
    pub fn optimizer_mut(&mut self) -> &mut AdamW {
        &mut self.optimizer
    }
}

fn step<M: Module>(
    module: &mut Listable<M>,
    optimizer: &mut AdamW,
    hook: &mut Option<Hook<M>>,
    mut grads: Grads,
) -> Result<(), AnyError> {
    hook.iter_mut().try_for_each(|hook| hook(module.get(), &mut grads))?;
    Ok(optimizer.step_parameters(module, grads)?)
}

impl<M: Module> Deref for Trained<M> {
    type Target = M;

    fn deref(&self) -> &M {
        self.view.get_or_init(|| self.module().valid())
    }
}

impl<M: Module + 'static> Carried for Trained<M> {
    fn carry(&mut self, carrier: &mut Carrier) {
        self.view.take();
        let Self { module, optimizer, hook, .. } = self;
        carry::listable(
            carrier,
            module,
            Some(&mut |module, grads| {
                let failure = |error: AnyError| stoke_backend::Error::Update(error.to_string());
                step(module, optimizer, hook, grads).map_err(failure)
            }),
        );
        let stepping = if hook.is_some() { Stepping::AfterHook } else { Stepping::WithModule };
        carry::optimizer(carrier, optimizer, stepping);
    }
}

impl<M: fmt::Debug> fmt::Debug for Trained<M> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Trained").field("module", self.module()).finish_non_exhaustive()
    }
}
