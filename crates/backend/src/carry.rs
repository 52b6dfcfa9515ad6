//! What an update carries from one call to the next.

use burn::backend::DispatchTensor;
use burn::module::Module;
use burn::tensor::Tensor;
use burn::tensor::kind::Autodiff;

use crate::slots::{self, Fingerprint};
use crate::{AnyTensor, walk};

/// The state that an update changes, listed so that a GPU can replay the update without running its code. See `Update`
/// in `stoke-compile`.
///
/// A module with its optimiser, `(model, optim)`, is one already.
pub trait Carried {
    /// Shows `carrier` every module, tensor and count that an update reads or changes, always in one order.
    fn carry(&mut self, carrier: &mut Carrier);
}

impl<M: Module, C: Carried> Carried for (M, C) {
    fn carry(&mut self, carrier: &mut Carrier) {
        carrier.module(&mut self.0);
        self.1.carry(carrier);
    }
}

/// Reads or replaces the parts of a [`Carried`] state.
#[derive(Debug)]
pub struct Carrier {
    contents: Contents,
    purpose: Purpose,
}

/// Why a state is gone through.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Purpose {
    /// To read it before an update.
    Prepare,
    /// To read it.
    Read,
    /// To read it, and find out about running statistics, which is slow.
    Inspect,
    /// To replace its tensors and counts.
    Write,
}

/// A state's parts in order.
#[derive(Clone, Debug, Default)]
pub struct Contents {
    /// Of all but the values.
    pub fingerprint: Fingerprint,
    /// They have no autodiff.
    pub tensors: Vec<DispatchTensor>,
    /// The host's counters.
    pub counts: Vec<u64>,
    /// Known only after [`Purpose::Inspect`].
    pub has_running_state: bool,
}

impl Contents {
    /// Reads a state.
    pub fn of(state: &mut impl Carried, purpose: Purpose) -> Self {
        let mut carrier = Carrier { contents: Self::default(), purpose };
        state.carry(&mut carrier);
        carrier.contents
    }

    /// Gives a state of this fingerprint these tensors and counts.
    pub fn write(mut self, state: &mut impl Carried) {
        self.tensors.reverse();
        self.counts.reverse();
        state.carry(&mut Carrier { contents: self, purpose: Purpose::Write });
    }

    fn next_tensor(&mut self) -> AnyTensor {
        AnyTensor(self.tensors.pop().expect("a state shows the same parts each time"))
    }
}

impl Carrier {
    /// A module's parameters and buffers.
    pub fn module(&mut self, module: &mut impl Module) {
        let contents = &mut self.contents;
        if self.purpose == Purpose::Write {
            let new = |_, old| walk::revalue(old, |_| contents.next_tensor());
            return slots::map_in_place(module, |_| true, new);
        }
        let Contents { fingerprint, tensors, has_running_state, .. } = contents;
        fingerprint
            .add_module(module, |tensor| tensors.push(AnyTensor::detached(tensor.clone()).0));
        *has_running_state |= self.purpose == Purpose::Inspect && slots::has_running_state(module);
    }

    /// A tensor without autodiff.
    pub fn tensor<const D: usize, K: Autodiff>(&mut self, tensor: &mut Tensor<D, K>) {
        let mut any = AnyTensor::from(tensor.clone());
        self.any_tensor(&mut any);
        *tensor = Tensor::from_dispatch(any.0);
    }

    /// A tensor of any rank and kind.
    pub fn any_tensor(&mut self, tensor: &mut AnyTensor) {
        if self.purpose == Purpose::Write {
            *tensor = self.contents.next_tensor();
        } else {
            self.contents.fingerprint.add_tensor(&tensor.0);
            self.contents.tensors.push(tensor.0.clone());
        }
    }

    /// A counter on the host, which each update advances by one or leaves alone. A replay advances it as the recorded
    /// update did. The update's tensors must not depend on its value.
    pub fn count(&mut self, count: &mut u64) {
        match self.purpose {
            Purpose::Write => *count = self.contents.counts.pop().unwrap_or(*count),
            _ => self.contents.counts.push(*count),
        }
    }

    /// A number that decides what an update does. Each of its values gets a graph of its own.
    pub fn setting(&mut self, number: u64) {
        self.contents.fingerprint.add(number);
    }

    /// Whether an update comes next. That is the time to put numbers of the host's, such as a learning rate, into tensors.
    pub fn is_preparing(&self) -> bool {
        self.purpose == Purpose::Prepare
    }
}
