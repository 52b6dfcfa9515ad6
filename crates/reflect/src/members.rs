//! What a module holds.

use std::cell::RefCell;
use std::collections::{HashMap, HashSet};

use burn::module::{Flag, Module, ModuleMapper, Param, ParamId, ParameterValue};
use burn::tensor::{Bool, Int, Shape, Tensor};

use crate::walk::{self, Place};
use crate::{ParamKind, Role};

/// A nested module, a parameter or a buffer.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Member {
    /// The dotted path from the root, such as `layers.0.weight`. An enum adds its variant's name.
    pub path: String,
    /// The type of the nearest struct or enum that holds it, such as `Linear`.
    pub owner: String,
    /// What it is.
    pub role: Role,
    /// A tensor's shape.
    pub shape: Option<Shape>,
    /// What it is to its layer, if that is [known](crate::layers::declare_parameter).
    pub kind: Option<ParamKind>,
}

/// Lists every nested module, parameter and buffer, in the order of the fields.
pub fn members(module: &impl Module) -> Vec<Member> {
    let found = RefCell::new(Vec::<Member>::new());
    let member = |place: &Place, role, shape| Member {
        path: place.path().to_owned(),
        owner: place.owner().0.to_owned(),
        role,
        shape,
        kind: place.kind(),
    };
    walk::visit_all(
        module,
        |place| found.borrow_mut().push(member(place, Role::Module, None)),
        |leaf, held| {
            // A walk enters a field before it knows that the field is a tensor.
            let mut found = found.borrow_mut();
            found.pop_if(|last| last.path == leaf.place.path());
            found.push(member(leaf.place, leaf.role, Some(held.layout().0)));
        },
    );
    found.into_inner()
}

/// Counts the elements of all parameters, frozen ones too. Unlike Burn's `num_params`, it leaves
/// buffers out and counts tied weights once.
pub fn count_parameters(module: &impl Module) -> usize {
    let (mut seen, mut count) = (HashSet::new(), 0);
    walk::visit(module, |leaf, held| {
        if leaf.role != Role::Buffer && seen.insert((leaf.id, leaf.role)) {
            count += held.layout().0.num_elements();
        }
    });
    count
}

/// A copy that is a model of its own: equal values, fresh parameter ids, and its own buffers and
/// gradients. Weights that are tied stay tied within the copy.
///
/// Burn's `clone` gives a second handle to the same model instead: the ids are equal, BatchNorm's
/// statistics are shared, and freezing a clone before the first forward pass freezes both.
pub fn deep_clone<M: Module>(module: &M) -> M {
    let mut autodiff = false;
    walk::visit(module, |_, held| autodiff |= held.is_autodiff());
    // `valid` and `train` both draw lazy parameters, and give running statistics storage of their own.
    let copy = if autodiff { module.clone().train() } else { module.valid() };
    let copy = copy.map(&mut FreshIds(HashMap::new()));
    walk::map(copy, |leaf| (leaf.role == Role::Trainable).then_some(()), |(), value| value)
}

struct FreshIds(HashMap<ParamId, ParamId>);

impl FreshIds {
    fn renew<T: ParameterValue>(&mut self, mut param: Param<T>) -> Param<T> {
        param.id = *self.0.entry(param.id).or_default();
        param
    }
}

impl ModuleMapper for FreshIds {
    fn map_float<const D: usize>(&mut self, param: Param<Tensor<D>>) -> Param<Tensor<D>> {
        self.renew(param)
    }

    fn map_int<const D: usize>(&mut self, param: Param<Tensor<D, Int>>) -> Param<Tensor<D, Int>> {
        self.renew(param)
    }

    fn map_bool<const D: usize>(
        &mut self,
        param: Param<Tensor<D, Bool>>,
    ) -> Param<Tensor<D, Bool>> {
        self.renew(param)
    }

    fn map_flag(&mut self, flag: Param<Flag>) -> Param<Flag> {
        self.renew(flag)
    }
}
