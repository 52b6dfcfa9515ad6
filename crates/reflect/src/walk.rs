//! Visiting and replacing a module's tensors by dotted path.

use std::collections::BTreeMap;
use std::fmt::Debug;

use burn::backend::ops::FloatTensorOps;
use burn::backend::{
    AutodiffBackend, Dispatch, DispatchAutodiffContext, DispatchTensor, TensorMetadata,
};
use burn::module::{Module, ModuleMapper, ModuleVisitor, Param, ParamId, ParameterValue};
use burn::tensor::kind::Autodiff;
use burn::tensor::{Bool, DType, Device, Float, Gradients, Int, Shape, Tensor};

use crate::layers::{self, is_buffer};
use crate::{AnyTensor, ParamKind, Role};

/// Where a walk is.
#[derive(Debug)]
pub struct Place {
    path: String,
    /// The type names of all frames, end to end.
    types: String,
    frames: Vec<Frame>,
}

/// One step of a path.
#[derive(Debug)]
struct Frame {
    path_start: usize,
    type_start: usize,
    in_buffer: bool,
}

impl Place {
    /// The dotted path from the root module.
    pub fn path(&self) -> &str {
        &self.path
    }

    /// The type of the nearest struct or enum, and its field or variant that leads here. Vectors,
    /// arrays and tuples in between are passed over.
    pub fn owner(&self) -> (&str, &str) {
        let mut type_end = self.types.len();
        for frame in self.frames.iter().rev() {
            if frame.type_start < type_end {
                let rest = self.path[frame.path_start..].trim_start_matches('.');
                return (
                    &self.types[frame.type_start..type_end],
                    rest.split('.').next().unwrap_or(rest),
                );
            }
            type_end = frame.type_start;
        }
        ("", "")
    }

    /// Whether a struct or enum of this type lies on the way here.
    pub fn is_within(&self, owner: &str) -> bool {
        let ends =
            self.frames.iter().skip(1).map(|frame| frame.type_start).chain([self.types.len()]);
        self.frames.iter().zip(ends).any(|(frame, end)| self.types[frame.type_start..end] == *owner)
    }

    /// The kind of the parameter here.
    pub fn kind(&self) -> Option<ParamKind> {
        let (owner, field) = self.owner();
        layers::kind(owner, field)
    }

    fn new() -> Self {
        // Roomy, so that a walk rarely grows them.
        let text = || String::with_capacity(96);
        Self { path: text(), types: text(), frames: Vec::with_capacity(12) }
    }

    fn enter(&mut self, field: &str, container: &str) {
        // Burn writes "Struct:Linear" or "Enum:Head", and a bare "Vec", "Array" or "Tuple".
        let owner = container
            .strip_prefix("Struct:")
            .or_else(|| container.strip_prefix("Enum:"))
            .unwrap_or("");
        let in_buffer = self.in_buffer() || is_buffer(owner, field);
        self.frames.push(Frame {
            path_start: self.path.len(),
            type_start: self.types.len(),
            in_buffer,
        });
        if !self.path.is_empty() {
            self.path.push('.');
        }
        self.path.push_str(field);
        self.types.push_str(owner);
    }

    fn exit(&mut self) {
        if let Some(frame) = self.frames.pop() {
            self.path.truncate(frame.path_start);
            self.types.truncate(frame.type_start);
        }
    }

    fn in_buffer(&self) -> bool {
        self.frames.last().is_some_and(|frame| frame.in_buffer)
    }

    fn float_leaf<const D: usize>(&self, param: &Param<Tensor<D>>) -> Leaf<'_> {
        let role = match () {
            _ if self.in_buffer() => Role::Buffer,
            _ if param.is_require_grad() => Role::Trainable,
            _ => Role::Frozen,
        };
        Leaf { place: self, id: param.id, role }
    }

    /// Integers and booleans cannot be learnt, so they are buffers wherever they are.
    fn discrete_leaf(&self, id: ParamId) -> Leaf<'_> {
        Leaf { place: self, id, role: Role::Buffer }
    }
}

/// A parameter or a buffer.
#[derive(Clone, Copy, Debug)]
pub struct Leaf<'a> {
    /// Where it is.
    pub place: &'a Place,
    /// Equal for tied weights.
    pub id: ParamId,
    /// What it is.
    pub role: Role,
}

/// A leaf's tensor as the module holds it, with its place in the autodiff graph.
#[derive(Clone, Copy, Debug)]
pub struct Held<'a>(&'a dyn Stored);

/// A tensor of any rank and kind, borrowed: a clone costs several allocations.
trait Stored: Debug {
    fn layout(&self) -> (Shape, DType);
    fn location(&self) -> Device;
    fn dispatch(&self) -> DispatchTensor;
    fn gradient(&self, gradients: &Gradients) -> Option<AnyTensor>;
}

macro_rules! impl_stored {
    ($kind:ty, $gradient:expr) => {
        impl<const D: usize> Stored for Tensor<D, $kind> {
            fn layout(&self) -> (Shape, DType) {
                (self.shape(), self.dtype())
            }

            fn location(&self) -> Device {
                self.device()
            }

            fn dispatch(&self) -> DispatchTensor {
                self.clone().into_dispatch()
            }

            fn gradient(&self, gradients: &Gradients) -> Option<AnyTensor> {
                let gradient: fn(&Self, &Gradients) -> Option<Self> = $gradient;
                gradient(self, gradients).map(AnyTensor::from)
            }
        }
    };
}
impl_stored!(Float, Tensor::grad);
impl_stored!(Int, |_, _| None);
impl_stored!(Bool, |_, _| None);

impl Held<'_> {
    /// The shape and the dtype.
    pub fn layout(self) -> (Shape, DType) {
        self.0.layout()
    }

    /// The device, without autodiff.
    pub fn device(self) -> Device {
        self.0.location().without_autodiff()
    }

    /// The values alone.
    pub fn value(self) -> AnyTensor {
        AnyTensor::detached(self.0.dispatch())
    }

    pub(crate) fn grad(self, gradients: &Gradients) -> Option<AnyTensor> {
        self.0.gradient(gradients)
    }

    pub(crate) fn is_autodiff(self) -> bool {
        self.0.location().is_autodiff()
    }

    /// A float leaf, for calls that ignore the rank.
    pub(crate) fn tracked(self) -> Tensor<1> {
        Tensor::from_dispatch(self.0.dispatch())
    }
}

/// Calls `leaf` on every parameter and buffer, in the order of the fields.
pub fn visit(module: &impl Module, leaf: impl FnMut(Leaf, Held)) {
    visit_all(module, |_| {}, leaf);
}

/// [`visit`], and calls `enter` on each field or element on the way.
pub(crate) fn visit_all(
    module: &impl Module,
    mut enter: impl FnMut(&Place),
    mut leaf: impl FnMut(Leaf, Held),
) {
    module.visit(&mut Visitor { place: Place::new(), enter: &mut enter, leaf: &mut leaf });
}

struct Visitor<'a> {
    place: Place,
    enter: &'a mut dyn FnMut(&Place),
    leaf: &'a mut dyn FnMut(Leaf, Held),
}

impl ModuleVisitor for Visitor<'_> {
    fn enter_module(&mut self, name: &str, container: &str) {
        self.place.enter(name, container);
        (self.enter)(&self.place);
    }

    fn exit_module(&mut self, _: &str, _: &str) {
        self.place.exit();
    }

    fn visit_float<const D: usize>(&mut self, param: &Param<Tensor<D>>) {
        (self.leaf)(self.place.float_leaf(param), Held(&**param));
    }

    fn visit_int<const D: usize>(&mut self, param: &Param<Tensor<D, Int>>) {
        (self.leaf)(self.place.discrete_leaf(param.id), Held(&**param));
    }

    fn visit_bool<const D: usize>(&mut self, param: &Param<Tensor<D, Bool>>) {
        (self.leaf)(self.place.discrete_leaf(param.id), Held(&**param));
    }
}

/// Gives each leaf for which `select` has an answer the value `apply(answer, old value)`, which must
/// be of the old value's shape and kind.
///
/// A leaf keeps its id and its place in autodiff. Once a trainable one is replaced, those tied to it
/// take the very same tensor, and `select` is not asked about them.
pub fn map<M: Module, T>(
    module: M,
    select: impl FnMut(Leaf) -> Option<T>,
    apply: impl FnMut(T, AnyTensor) -> AnyTensor,
) -> M {
    module.map(&mut Mapper { place: Place::new(), select, apply, tied: BTreeMap::new() })
}

/// A tensor with the value `apply(old value)`, and the old one's place in autodiff: a new leaf, if
/// that required a gradient.
pub fn revalue(old: DispatchTensor, apply: impl FnOnce(AnyTensor) -> AnyTensor) -> DispatchTensor {
    if old.autodiff == DispatchAutodiffContext::Disabled {
        return apply(AnyTensor(old)).0;
    }
    let autodiff = old.autodiff;
    if !old.dtype().is_float() {
        return DispatchTensor { autodiff, ..apply(AnyTensor::detached(old)).0 };
    }
    let require_grad = Dispatch::float_is_require_grad(&old);
    let new =
        DispatchTensor { autodiff, ..Dispatch::from_inner(apply(AnyTensor::detached(old)).0) };
    if require_grad { Dispatch::float_set_require_grad(new, true) } else { new }
}

struct Mapper<S, A> {
    place: Place,
    select: S,
    apply: A,
    tied: BTreeMap<u64, Box<DispatchTensor>>,
}

impl<T, S: FnMut(Leaf) -> Option<T>, A: FnMut(T, AnyTensor) -> AnyTensor> Mapper<S, A> {
    fn map_discrete<const D: usize, K: Autodiff>(
        &mut self,
        param: Param<Tensor<D, K>>,
    ) -> Param<Tensor<D, K>>
    where
        Tensor<D, K>: ParameterValue,
    {
        match (self.select)(self.place.discrete_leaf(param.id)) {
            Some(answer) => param.map(|old| {
                let autodiff = old.is_autodiff();
                let new = Tensor::from_dispatch((self.apply)(answer, old.into()).0);
                if autodiff { new.autodiff() } else { new }
            }),
            None => param,
        }
    }
}

impl<T, S: FnMut(Leaf) -> Option<T>, A: FnMut(T, AnyTensor) -> AnyTensor> ModuleMapper
    for Mapper<S, A>
{
    fn enter_module(&mut self, name: &str, container: &str) {
        self.place.enter(name, container);
    }

    fn exit_module(&mut self, _: &str, _: &str) {
        self.place.exit();
    }

    fn map_float<const D: usize>(&mut self, param: Param<Tensor<D>>) -> Param<Tensor<D>> {
        let leaf = self.place.float_leaf(&param);
        let (id, trainable) = (leaf.id.val(), leaf.role == Role::Trainable);
        if trainable && let Some(shared) = self.tied.get(&id) {
            return param.map(|_| Tensor::from_dispatch((**shared).clone()));
        }
        let Some(answer) = (self.select)(leaf) else {
            return param;
        };
        param.map(|old| {
            let new = revalue(old.into_dispatch(), |old| (self.apply)(answer, old));
            if trainable {
                self.tied.insert(id, new.clone().into());
            }
            Tensor::from_dispatch(new)
        })
    }

    fn map_int<const D: usize>(&mut self, param: Param<Tensor<D, Int>>) -> Param<Tensor<D, Int>> {
        self.map_discrete(param)
    }

    fn map_bool<const D: usize>(
        &mut self,
        param: Param<Tensor<D, Bool>>,
    ) -> Param<Tensor<D, Bool>> {
        self.map_discrete(param)
    }
}
