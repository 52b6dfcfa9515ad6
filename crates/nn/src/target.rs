//! Target networks.

use std::fmt;
use std::ops::Deref;
use std::sync::Arc;

use burn::module::{
    Content, Devices, Module, ModuleDisplay, ModuleDisplayDefault, ModuleMapper, ModuleVisitor,
    ParamId,
};
use burn::tensor::Device;
use stoke_backend::{Carried, Carrier, Mismatch, Role, Stateful, deep_clone};
use stoke_reflect::blend::Source;
use stoke_reflect::parameter_list::Listable;
use stoke_reflect::slots::{self, Fingerprint};
use stoke_reflect::{carry, dry_run, walk};

use crate::Result;
use crate::error::require;

/// A slowly following copy of an online network. It dereferences to the network.
///
/// A target is always in evaluation mode, gets no gradient, and shares no parameter id or buffer with
/// its source. It can be a field of a larger module, where all its tensors count as buffers: they are
/// saved under `target`, and no optimiser touches them.
///
/// ```
/// # use burn::tensor::Tensor;
/// # use stoke_nn::{MlpConfig, Target};
/// # let device = stoke_backend::device("cpu")?.autodiff();
/// # let mut rng = stoke_backend::seed(&device, 0);
/// let critic = MlpConfig::new(3, 1).init(&device, &mut rng)?;
/// let mut target = Target::new(&critic);
/// target.soft_update(&critic, 0.005)?;
/// let value = target.forward(Tensor::<2>::zeros([8, 3], &device));
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
pub struct Target<M> {
    /// Taken only during an update, so that the tensors have one owner and change in place.
    network: Option<Listable<M>>,
    binding: Option<Binding>,
    origins: Arc<[ParamId]>,
}

/// What is known of the online network of the last update, which was found to fit.
struct Binding {
    fingerprint: Fingerprint,
    /// Whether each slot is a buffer.
    is_buffer: Vec<bool>,
}

impl<M: Module> Target<M> {
    /// A copy of `online`.
    pub fn new(online: &M) -> Self {
        let mut origins = Vec::new();
        walk::visit(online, |leaf, _| origins.push(leaf.id));
        Self {
            network: Some(Listable::new(deep_clone(&online.valid()))),
            binding: None,
            origins: origins.into(),
        }
    }

    /// The ids of the parameters and buffers that it was copied from, in the order of the fields.
    #[doc(hidden)]
    pub fn origins(&self) -> &[ParamId] {
        &self.origins
    }

    /// Sets each parameter to `tau * online + (1 - tau) * target`, and copies the buffers. Nothing is
    /// read back from the device.
    ///
    /// # Errors
    ///
    /// If `tau` is outside [0, 1], or the networks differ in a path or a shape. Nothing is changed then.
    pub fn soft_update(&mut self, online: &M, tau: f64) -> Result<()> {
        require((0.0..=1.0).contains(&tau), "tau", "from 0 to 1", tau)?;
        let (fingerprint, mut sources) = gather(online);
        let binding = match self.binding.take() {
            Some(binding) if binding.fingerprint == fingerprint => binding,
            _ => Binding { fingerprint, is_buffer: self.check(online)? },
        };
        if binding.is_buffer.contains(&true) {
            // Running statistics are one update late until `valid` brings them up to date.
            sources = gather(&online.valid()).1;
        }
        let recorded = dry_run::observer().and_then(|observer| {
            let [own, theirs] = [&**self, online].map(|network| {
                let mut tensors = Vec::new();
                slots::visit(network, |tensor| tensors.push(tensor.clone()));
                tensors
            });
            let all = own.into_iter().zip(theirs).zip(&binding.is_buffer);
            let all: Vec<_> =
                all.map(|((own, theirs), &is_buffer)| (own, theirs, is_buffer)).collect();
            observer.blend(&all, tau)
        });
        let weight = |slot: usize| if binding.is_buffer[slot] { 1.0 } else { tau };
        let blend = |slot: usize, old| match &recorded {
            Some(new) => new[slot].clone(),
            None => sources[slot].blend_into(old, weight(slot)),
        };
        let blend_all = |target: Listable<M>| slots::map(target.into_inner(), |_| true, blend);
        self.network = self.network.take().map(blend_all).map(Listable::new);
        self.binding = Some(binding);
        Ok(())
    }

    /// Copies the online network.
    ///
    /// # Errors
    ///
    /// If the networks differ in a path or a shape. Nothing is changed then.
    pub fn hard_update(&mut self, online: &M) -> Result<()> {
        self.soft_update(online, 1.0)
    }

    /// Returns for each slot whether it is a buffer, if the networks fit each other.
    fn check(&self, online: &M) -> Result<Vec<bool>> {
        let list = |network: &M| {
            let (mut tensors, mut is_buffer) = (Vec::new(), Vec::new());
            walk::visit(network, |leaf, held| {
                let (shape, dtype) = held.layout();
                tensors.push((leaf.place.path().to_owned(), shape, dtype.is_float()));
                is_buffer.push(leaf.role == Role::Buffer);
            });
            (tensors, is_buffer)
        };
        let (tensors, is_buffer) = list(online);
        if tensors == list(self).0 {
            return Ok(is_buffer);
        }
        let mut otherwise = Mismatch::default();
        otherwise.add_misshapen("online", "the target's order of fields", "in another order");
        let mismatch = (**self).state_dict().check(&online.state_dict()).err().unwrap_or(otherwise);
        Err(stoke_backend::Error::from(mismatch).into())
    }

    fn with(self, change: impl FnOnce(M) -> M) -> Self {
        let network = self.network.map(Listable::into_inner).map(change).map(Listable::new);
        Self { network, binding: None, origins: self.origins }
    }
}

fn gather(module: &impl Module) -> (Fingerprint, Vec<Source>) {
    let mut sources = Vec::with_capacity(16);
    let fingerprint = Fingerprint::of(module, |tensor| sources.push(Source::of(tensor)));
    (fingerprint, sources)
}

impl<M: Module + 'static> Carried for Target<M> {
    fn carry(&mut self, carrier: &mut Carrier) {
        self.network.iter_mut().for_each(|network| carry::listable(carrier, network, None));
    }
}

impl<M> Deref for Target<M> {
    type Target = M;

    fn deref(&self) -> &M {
        self.network.as_ref().expect("the network is lost only if an update panicked").get()
    }
}

impl<M: Module> Clone for Target<M> {
    fn clone(&self) -> Self {
        // Unlike `clone`, this gives running statistics storage of their own.
        Self {
            network: Some(Listable::new((**self).valid())),
            binding: None,
            origins: self.origins.clone(),
        }
    }
}

impl<M: fmt::Debug> fmt::Debug for Target<M> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Target").field(&**self).finish()
    }
}

/// The field and the owner by which `stoke-backend` knows a target's tensors as buffers.
const PLACE: (&str, &str) = ("target", "Struct:Target");

impl<M: Module> Module for Target<M> {
    fn collect_devices(&self, devices: Devices) -> Devices {
        (**self).collect_devices(devices)
    }

    fn fork(self, device: &Device) -> Self {
        self.with(|target| target.fork(device).valid())
    }

    fn to_device(self, device: &Device) -> Self {
        self.fork(device)
    }

    fn train(self) -> Self {
        self
    }

    fn valid(&self) -> Self {
        self.clone()
    }

    fn materialize(self) -> Self {
        self.with(Module::materialize)
    }

    fn visit<V: ModuleVisitor>(&self, visitor: &mut V) {
        visitor.enter_module(PLACE.0, PLACE.1);
        (**self).visit(visitor);
        visitor.exit_module(PLACE.0, PLACE.1);
    }

    fn map<T: ModuleMapper>(self, mapper: &mut T) -> Self {
        mapper.enter_module(PLACE.0, PLACE.1);
        // A mapper such as `unfreeze` would otherwise turn training on.
        let mapped = self.with(|target| target.map(mapper).valid());
        mapper.exit_module(PLACE.0, PLACE.1);
        mapped
    }
}

impl<M: Module + ModuleDisplay> ModuleDisplayDefault for Target<M> {
    fn content(&self, content: Content) -> Option<Content> {
        content.set_top_level_type("Target").add(PLACE.0, &**self).optional()
    }
}

impl<M: Module + ModuleDisplay> ModuleDisplay for Target<M> {}
