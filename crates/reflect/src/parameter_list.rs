//! A module's tensors as a list, like PyTorch's `list(module.parameters())`.
//!
//! Burn reaches a tensor only by a walk of its module, and replaces it only by building the module anew. For a small network
//! that takes a tenth of an update. So while nothing but compiled updates uses a module, its tensors are moved to a list.

use std::sync::OnceLock;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;

use burn::backend::ops::FloatTensorOps;
use burn::backend::{Dispatch, DispatchTensor, TensorMetadata};
use burn::module::Module;
use stoke_host::Array;

use crate::slots::{self, Fingerprint};

/// A module, or a [`Listable`] one. Its methods other than the first two build no module.
pub trait Parameters {
    /// The module's type.
    type Module: Module;

    /// The module.
    fn module(&self) -> &Self::Module;

    /// The module, to be changed.
    fn module_mut(&mut self) -> &mut Self::Module;

    /// As [`Fingerprint::of`].
    fn scan(&self, each: impl FnMut(&DispatchTensor)) -> Fingerprint {
        Fingerprint::of(self.module(), each)
    }

    /// As [`slots::visit`].
    fn visit_slots(&self, each: impl FnMut(&DispatchTensor)) {
        slots::visit(self.module(), each);
    }

    /// As [`slots::map_in_place`].
    fn change_slots(
        &mut self,
        wanted: impl Fn(usize) -> bool,
        change: impl FnMut(usize, DispatchTensor) -> DispatchTensor,
    ) {
        slots::map_in_place(self.module_mut(), wanted, change);
    }

    /// Moves the tensors to a list, if no one has asked for the module since the last call.
    fn list_if_unread(&mut self) {}

    /// Whether the tensors lie in a list. The module then has no `RunningState`.
    fn is_listed(&self) -> bool {
        false
    }
}

impl<M: Module> Parameters for M {
    type Module = M;

    fn module(&self) -> &M {
        self
    }

    fn module_mut(&mut self) -> &mut M {
        self
    }
}

/// A module whose tensors may lie in a list. Whoever asks for the module gets it with the current ones.
#[derive(Debug)]
pub struct Listable<M> {
    /// While there is a list, this holds stand-ins.
    module: M,
    list: Option<Box<List<M>>>,
    /// Whether the module has only `f32` tensors on the host and no `RunningState`, if that is known.
    can_be_listed: Option<bool>,
    was_read: AtomicBool,
}

#[derive(Debug)]
struct List<M> {
    tensors: Vec<DispatchTensor>,
    fingerprint: Fingerprint,
    /// The module with these tensors, once it has been asked for.
    filled: OnceLock<M>,
    /// [`fill`], so that reading the module needs no bound on its type.
    fill: fn(&M, &[DispatchTensor]) -> M,
}

fn fill<M: Module>(module: &M, tensors: &[DispatchTensor]) -> M {
    slots::map(module.clone(), |_| true, |slot, _| tensors[slot].clone())
}

impl<M> Listable<M> {
    /// Holds `module`.
    pub fn new(module: M) -> Self {
        Self { module, list: None, can_be_listed: None, was_read: AtomicBool::new(true) }
    }

    /// The module.
    pub fn get(&self) -> &M {
        self.was_read.store(true, Relaxed);
        self.current()
    }

    /// The module, to be changed.
    pub fn get_mut(&mut self) -> &mut M {
        self.unlist();
        (self.can_be_listed, self.was_read) = (None, AtomicBool::new(true));
        &mut self.module
    }

    /// The module.
    pub fn into_inner(mut self) -> M {
        self.unlist();
        self.module
    }

    fn current(&self) -> &M {
        let Some(list) = &self.list else { return &self.module };
        list.filled.get_or_init(|| (list.fill)(&self.module, &list.tensors))
    }

    fn unlist(&mut self) {
        if let Some(List { tensors, filled, fill, .. }) = self.list.take().map(|list| *list) {
            self.module = filled.into_inner().unwrap_or_else(|| fill(&self.module, &tensors));
        }
    }

    /// Ends the list if a module shares its tensors, since a change would leave that module behind.
    fn unlist_if_filled(&mut self) {
        if self.list.as_ref().is_some_and(|list| list.filled.get().is_some()) {
            self.unlist();
        }
    }
}

impl<M: Module> Parameters for Listable<M> {
    type Module = M;

    fn module(&self) -> &M {
        self.current()
    }

    fn module_mut(&mut self) -> &mut M {
        self.get_mut()
    }

    fn scan(&self, each: impl FnMut(&DispatchTensor)) -> Fingerprint {
        let Some(list) = &self.list else { return self.module.scan(each) };
        list.tensors.iter().for_each(each);
        list.fingerprint
    }

    fn visit_slots(&self, each: impl FnMut(&DispatchTensor)) {
        match &self.list {
            Some(list) => list.tensors.iter().for_each(each),
            None => self.module.visit_slots(each),
        }
    }

    fn change_slots(
        &mut self,
        wanted: impl Fn(usize) -> bool,
        mut change: impl FnMut(usize, DispatchTensor) -> DispatchTensor,
    ) {
        self.unlist_if_filled();
        let Some(list) = &mut self.list else { return self.module.change_slots(wanted, change) };
        for (slot, tensor) in list.tensors.iter_mut().enumerate().filter(|(slot, _)| wanted(*slot))
        {
            replace_with::replace_with_or_abort(tensor, |old| change(slot, old));
        }
    }

    fn list_if_unread(&mut self) {
        self.unlist_if_filled();
        let was_read = std::mem::take(self.was_read.get_mut());
        if was_read
            || self.list.is_some()
            || !*self.can_be_listed.get_or_insert_with(|| can_be_listed(&self.module))
        {
            return;
        }
        let (fingerprint, mut tensors) = (self.module.scan(|_| {}), Vec::new());
        let zero = Array::from_vec(vec![0.0], [1]).into_dispatch();
        let take = |_, tensor: DispatchTensor| {
            let stand_in = Dispatch::float_expand(zero.clone(), tensor.shape());
            tensors.push(tensor);
            stand_in
        };
        self.module.change_slots(|_| true, take);
        self.list = Some(Box::new(List { tensors, fingerprint, filled: OnceLock::new(), fill }));
    }

    fn is_listed(&self) -> bool {
        self.list.is_some()
    }
}

fn can_be_listed(module: &impl Module) -> bool {
    let mut is_on_host = true;
    slots::visit(module, |tensor| is_on_host &= stoke_host::holds(tensor));
    is_on_host && !slots::has_running_state(module)
}
