//! Which of a model's slots each parameter of the optimiser is, so that a step needs no path of the model.

use std::collections::{BTreeMap, HashMap};

use burn::module::Module;
use stoke_backend::Role;
use stoke_reflect::slots::Fingerprint;
use stoke_reflect::walk;

/// The match of a model's tensors to the optimiser's parameters. It holds for as long as the model has this fingerprint.
#[derive(Clone, Debug, Default)]
pub(crate) struct Binding {
    pub(crate) fingerprint: Fingerprint,
    /// One for each slot of the model: `None` for a buffer or a frozen parameter.
    pub(crate) slots: Vec<Option<Trainable>>,
    by_path: BTreeMap<String, usize>,
}

#[derive(Clone, Copy, Debug)]
pub(crate) struct Trainable {
    /// The tensor's place among the optimiser's parameters.
    pub(crate) param: usize,
    /// The first slot that is tied to it, which may be its own.
    pub(crate) leader: usize,
    pub(crate) has_followers: bool,
}

impl Binding {
    /// `params` has the place of every parameter of `model`.
    pub(crate) fn new(
        model: &impl Module,
        fingerprint: Fingerprint,
        params: &BTreeMap<String, usize>,
    ) -> Self {
        let (mut binding, mut leaders) = (Self { fingerprint, ..Self::default() }, HashMap::new());
        walk::visit(model, |leaf, _| {
            let (path, slot) = (leaf.place.path(), binding.slots.len());
            let trainable = (leaf.role == Role::Trainable).then(|| {
                let leader = *leaders.entry(leaf.id).or_insert(slot);
                if let Some(Some(leader)) = binding.slots.get_mut(leader) {
                    leader.has_followers = true;
                }
                binding.by_path.insert(path.to_owned(), slot);
                Trainable { param: params[path], leader, has_followers: false }
            });
            binding.slots.push(trainable);
        });
        binding
    }

    /// A function that finds the trainable parameter at a path. It must be asked for the paths in their order.
    pub(crate) fn finder(&self) -> impl FnMut(&str) -> Option<Trainable> {
        let mut rest = self.by_path.iter();
        move |path| self.slots[*rest.find(|(own, _)| *own == path)?.1]
    }
}
