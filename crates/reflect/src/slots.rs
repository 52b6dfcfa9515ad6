//! A module's tensors by number.
//!
//! What runs in every update learns a module's paths once, by a [walk](crate::walk), and then knows each
//! parameter and buffer by its *slot*: its place in that walk. A [`Fingerprint`] tells whether that still holds.

use burn::backend::ops::FloatTensorOps;
use burn::backend::{DeviceOps, Dispatch, DispatchAutodiffContext, DispatchTensor, TensorMetadata};
use burn::module::{Flag, Module, ModuleMapper, ModuleVisitor, Param, ParamId};
use burn::tensor::{Bool, Int, Tensor};
use stoke_host::dispatch;
use xxhash_rust::xxh3::xxh3_64_with_seed;

/// A hash of all about some modules and tensors but their values: paths, types, parameter ids, shapes,
/// dtypes, devices, and what trains.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct Fingerprint(u64);

impl Fingerprint {
    /// Adds a number.
    pub fn add(&mut self, number: u64) {
        self.0 = xxh3_64_with_seed(&number.to_le_bytes(), self.0);
    }

    /// Adds another fingerprint.
    pub fn add_part(&mut self, part: Self) {
        self.add(part.0);
    }

    /// Adds a tensor.
    pub fn add_tensor(&mut self, tensor: &DispatchTensor) {
        let (shape, dtype) = (tensor.shape(), tensor.dtype());
        self.0 = xxh3_64_with_seed(bytemuck::cast_slice(&shape), self.0);
        let has_autodiff = tensor.autodiff != DispatchAutodiffContext::Disabled;
        let trains = has_autodiff && dtype.is_float() && Dispatch::float_is_require_grad(tensor);
        self.add(u64::from(has_autodiff) + u64::from(trains));
        // Asking for the device takes as long as all the rest, so the usual case goes without.
        if !stoke_host::holds(tensor) {
            let device = tensor.device().id();
            self.add(u64::from(device.type_id) << 32 | u64::from(device.index_id));
            self.add_name(dtype.name());
        }
    }

    /// Adds a module, and shows `each` the tensor of every slot in turn.
    pub fn add_module(&mut self, module: &impl Module, mut each: impl FnMut(&DispatchTensor)) {
        module.visit(&mut Scanner { fingerprint: self, each: &mut each });
    }

    /// The fingerprint of one module, as [`add_module`](Self::add_module) makes it.
    pub fn of(module: &impl Module, each: impl FnMut(&DispatchTensor)) -> Self {
        let mut fingerprint = Self::default();
        fingerprint.add_module(module, each);
        fingerprint
    }

    fn add_name(&mut self, name: &str) {
        self.0 = xxh3_64_with_seed(name.as_bytes(), self.0);
    }
}

struct Scanner<'a> {
    fingerprint: &'a mut Fingerprint,
    each: &'a mut dyn FnMut(&DispatchTensor),
}

impl Scanner<'_> {
    fn slot(&mut self, id: ParamId, tensor: &DispatchTensor) {
        self.fingerprint.add(id.val());
        self.fingerprint.add_tensor(tensor);
        (self.each)(tensor);
    }
}

impl ModuleVisitor for Scanner<'_> {
    fn enter_module(&mut self, name: &str, container: &str) {
        self.fingerprint.add_name(container);
        self.fingerprint.add_name(name);
    }

    fn exit_module(&mut self, _: &str, _: &str) {
        self.fingerprint.0 = !self.fingerprint.0;
    }

    fn visit_float<const D: usize>(&mut self, param: &Param<Tensor<D>>) {
        self.slot(param.id, dispatch(param));
    }

    fn visit_int<const D: usize>(&mut self, param: &Param<Tensor<D, Int>>) {
        self.slot(param.id, dispatch(param));
    }

    fn visit_bool<const D: usize>(&mut self, param: &Param<Tensor<D, Bool>>) {
        self.slot(param.id, dispatch(param));
    }

    fn visit_flag(&mut self, flag: &Param<Flag>) {
        self.fingerprint.add(flag.is_enabled().into());
    }
}

/// Shows `each` the tensor of every slot in turn.
pub fn visit(module: &impl Module, mut each: impl FnMut(&DispatchTensor)) {
    module.visit(&mut Visitor(&mut each));
}

struct Visitor<'a>(&'a mut dyn FnMut(&DispatchTensor));

impl ModuleVisitor for Visitor<'_> {
    fn visit_float<const D: usize>(&mut self, param: &Param<Tensor<D>>) {
        (self.0)(dispatch(param));
    }

    fn visit_int<const D: usize>(&mut self, param: &Param<Tensor<D, Int>>) {
        (self.0)(dispatch(param));
    }

    fn visit_bool<const D: usize>(&mut self, param: &Param<Tensor<D, Bool>>) {
        (self.0)(dispatch(param));
    }
}

/// Whether the module has a `RunningState`. No visitor tells one from a frozen parameter, but clones share it.
pub fn has_running_state(module: &impl Module) -> bool {
    let copy = module.valid();
    let before = Fingerprint::of(&copy, |_| {});
    let mark = |_, tensor: DispatchTensor| match tensor.dtype().is_float() {
        true => Tensor::<1>::from_dispatch(tensor).autodiff().into_dispatch(),
        false => tensor,
    };
    drop(map(copy.clone(), |_| true, mark));
    Fingerprint::of(&copy, |_| {}) != before
}

/// Gives each slot for which `wanted` holds the tensor `change(slot, old tensor)`, which must be of the old
/// one's shape and kind. The old tensor is moved out, so it has no other owner unless a clone is alive.
pub fn map<M: Module>(
    module: M,
    wanted: impl Fn(usize) -> bool,
    mut change: impl FnMut(usize, DispatchTensor) -> DispatchTensor,
) -> M {
    module.map(&mut Mapper { next: 0, wanted: &wanted, change: &mut change })
}

/// [`map`] of a module that is only borrowed. It is moved out meanwhile, so a panic aborts the process.
pub fn map_in_place<M: Module>(
    module: &mut M,
    wanted: impl Fn(usize) -> bool,
    change: impl FnMut(usize, DispatchTensor) -> DispatchTensor,
) {
    replace_with::replace_with_or_abort(module, |module| map(module, wanted, change));
}

struct Mapper<'a> {
    next: usize,
    wanted: &'a dyn Fn(usize) -> bool,
    change: &'a mut dyn FnMut(usize, DispatchTensor) -> DispatchTensor,
}

macro_rules! map_slot {
    ($method:ident, $tensor:ty) => {
        fn $method<const D: usize>(&mut self, param: Param<$tensor>) -> Param<$tensor> {
            let slot = self.next;
            self.next += 1;
            if !(self.wanted)(slot) {
                return param;
            }
            param.map(|old| Tensor::from_dispatch((self.change)(slot, old.into_dispatch())))
        }
    };
}

impl ModuleMapper for Mapper<'_> {
    map_slot!(map_float, Tensor<D>);
    map_slot!(map_int, Tensor<D, Int>);
    map_slot!(map_bool, Tensor<D, Bool>);
}

/// Gives each slot a new parameter of the same id, which holds `new(old tensor)`. Unlike [`map`], this clones no tensor.
pub fn replace<M: Module>(module: M, new: &mut dyn FnMut(&DispatchTensor) -> DispatchTensor) -> M {
    module.map(&mut Replacer(new))
}

struct Replacer<'a>(&'a mut dyn FnMut(&DispatchTensor) -> DispatchTensor);

macro_rules! replace_slot {
    ($method:ident, $tensor:ty) => {
        fn $method<const D: usize>(&mut self, param: Param<$tensor>) -> Param<$tensor> {
            Param::initialized(param.id, Tensor::from_dispatch((self.0)(dispatch(&param))))
        }
    };
}

impl ModuleMapper for Replacer<'_> {
    replace_slot!(map_float, Tensor<D>);
    replace_slot!(map_int, Tensor<D, Int>);
    replace_slot!(map_bool, Tensor<D, Bool>);
}
