//! Target networks.

use std::fmt;
use std::ops::Deref;

use burn::module::{
    Content, Devices, Module, ModuleDisplay, ModuleDisplayDefault, ModuleMapper, ModuleVisitor,
};
use burn::tensor::Device;
use stoke_backend::{AnyTensor, Mismatch, Role, Stateful, deep_clone, fused, walk};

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
    network: Option<M>,
    /// The network's, once an update has needed it.
    layout: Option<Layout>,
}

/// The paths, shapes and kinds of a module's tensors, in a form that is quick to make and to compare.
#[derive(PartialEq)]
struct Layout {
    paths: String,
    numbers: Vec<usize>,
}

/// A tensor, and whether it is a buffer.
type Source = (AnyTensor, bool);

impl<M: Module> Target<M> {
    /// A copy of `online`.
    pub fn new(online: &M) -> Self {
        Self { network: Some(deep_clone(&online.valid())), layout: None }
    }

    /// Sets each parameter to `tau * online + (1 - tau) * target`, and copies the buffers. Nothing is
    /// read back from the device.
    ///
    /// # Errors
    ///
    /// If `tau` is outside [0, 1], or the networks differ in a path or a shape. Nothing is changed then.
    pub fn soft_update(&mut self, online: &M, tau: f64) -> Result<()> {
        require((0.0..=1.0).contains(&tau), "tau", "from 0 to 1", tau)?;
        let (layout, mut sources) = gather(online);
        if self.layout.as_ref() != Some(&layout) {
            self.check(online, &layout)?;
            self.layout = Some(layout);
        }
        if sources.iter().any(|(_, is_buffer)| *is_buffer) {
            // Running statistics are one update late until `valid` brings them up to date.
            sources = gather(&online.valid()).1;
        }
        let mut sources = sources.iter();
        let blend = |(new, is_buffer): &Source, old| {
            fused::lerp(old, new, if *is_buffer { 1.0 } else { tau })
        };
        self.network =
            self.network.take().map(|target| walk::map(target, |_| sources.next(), blend));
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

    fn check(&self, online: &M, layout: &Layout) -> Result<()> {
        if gather(&**self).0 == *layout {
            return Ok(());
        }
        let mut otherwise = Mismatch::default();
        otherwise.add_misshapen("online", "the target's order of fields", "in another order");
        let mismatch = (**self).state_dict().check(&online.state_dict()).err().unwrap_or(otherwise);
        Err(stoke_backend::Error::from(mismatch).into())
    }

    fn with(self, change: impl FnOnce(M) -> M) -> Self {
        Self { network: self.network.map(change), layout: None }
    }
}

fn gather(module: &impl Module) -> (Layout, Vec<Source>) {
    let mut layout = Layout { paths: String::with_capacity(256), numbers: Vec::with_capacity(64) };
    let mut sources = Vec::with_capacity(8);
    walk::visit(module, |leaf, held| {
        let (shape, dtype) = held.layout();
        layout.paths.push_str(leaf.place.path());
        layout.numbers.extend([layout.paths.len(), dtype.is_float().into(), shape.len()]);
        layout.numbers.extend_from_slice(&shape);
        sources.push((held.value(), leaf.role == Role::Buffer));
    });
    (layout, sources)
}

impl<M> Deref for Target<M> {
    type Target = M;

    fn deref(&self) -> &M {
        self.network.as_ref().expect("the network is lost only if an update panicked")
    }
}

impl<M: Module> Clone for Target<M> {
    fn clone(&self) -> Self {
        // Unlike `clone`, this gives running statistics storage of their own.
        Self { network: self.network.valid(), layout: None }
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
        self.network.collect_devices(devices)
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
        self.network.visit(visitor);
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
