//! What goes into a compiled function, and what comes out.

use std::collections::VecDeque;

use burn::backend::DispatchTensor;
use burn::tensor::Tensor;
use burn::tensor::kind::Basic;

/// Tensors in a structure: the inputs or the outputs of a [`Compiled`](crate::Compiled) function.
///
/// Tensors of any rank and kind are bundles, and so are tuples, arrays, vectors and options of bundles. So
/// is a `bool`, a `usize` or an `f64`.
///
/// A struct of your own packs and unpacks its fields in one order:
///
/// ```
/// use burn::tensor::{Int, Tensor};
/// use stoke_compile::{Bundle, Packed};
///
/// struct Batch {
///     states: Tensor<2>,
///     actions: Tensor<1, Int>,
/// }
///
/// impl Bundle for Batch {
///     fn pack(self, packed: &mut Packed) {
///         (self.states, self.actions).pack(packed);
///     }
///
///     fn unpack(packed: &mut Packed) -> Self {
///         let (states, actions) = Bundle::unpack(packed);
///         Self { states, actions }
///     }
/// }
/// ```
pub trait Bundle {
    /// Adds each part.
    fn pack(self, packed: &mut Packed);

    /// Takes each part back, in the same order.
    ///
    /// # Panics
    ///
    /// If it asks for other parts than were packed.
    fn unpack(packed: &mut Packed) -> Self;
}

/// The parts of a [`Bundle`], in order.
#[derive(Debug)]
pub struct Packed {
    pub(crate) tensors: VecDeque<DispatchTensor>,
    pub(crate) numbers: VecDeque<u64>,
}

const UNPACKED_MORE: &str = "a bundle unpacks more than it packed";

impl Packed {
    /// An empty bundle, with room for a usual batch.
    pub(crate) fn new() -> Self {
        Self { tensors: VecDeque::with_capacity(8), numbers: VecDeque::with_capacity(16) }
    }

    pub(crate) fn of(bundle: impl Bundle) -> Self {
        let mut packed = Self::new();
        bundle.pack(&mut packed);
        packed
    }

    pub(crate) fn clear(&mut self) {
        self.tensors.clear();
        self.numbers.clear();
    }

    /// Returns the same structure around other tensors.
    pub(crate) fn map(&self, f: impl FnMut(&DispatchTensor) -> DispatchTensor) -> Self {
        Self { tensors: self.tensors.iter().map(f).collect(), numbers: self.numbers.clone() }
    }

    fn number(&mut self) -> u64 {
        self.numbers.pop_front().expect(UNPACKED_MORE)
    }
}

impl<const D: usize, K: Basic> Bundle for Tensor<D, K> {
    fn pack(self, packed: &mut Packed) {
        packed.tensors.push_back(self.into_dispatch());
    }

    fn unpack(packed: &mut Packed) -> Self {
        Self::from_dispatch(packed.tensors.pop_front().expect(UNPACKED_MORE))
    }
}

macro_rules! numbers {
    ($($type:ty: $to_bits:expr, $from_bits:expr;)*) => {$(
        impl Bundle for $type {
            fn pack(self, packed: &mut Packed) {
                packed.numbers.push_back($to_bits(self));
            }

            fn unpack(packed: &mut Packed) -> Self {
                $from_bits(packed.number())
            }
        }
    )*};
}
numbers! {
    bool: u64::from, |bits| bits != 0;
    usize: |count| count as u64, |bits| bits as usize;
    f64: f64::to_bits, f64::from_bits;
}

impl<T: Bundle> Bundle for Option<T> {
    fn pack(self, packed: &mut Packed) {
        self.is_some().pack(packed);
        self.into_iter().for_each(|part| part.pack(packed));
    }

    fn unpack(packed: &mut Packed) -> Self {
        bool::unpack(packed).then(|| T::unpack(packed))
    }
}

impl<T: Bundle> Bundle for Vec<T> {
    fn pack(self, packed: &mut Packed) {
        self.len().pack(packed);
        self.into_iter().for_each(|part| part.pack(packed));
    }

    fn unpack(packed: &mut Packed) -> Self {
        (0..usize::unpack(packed)).map(|_| T::unpack(packed)).collect()
    }
}

impl<T: Bundle, const N: usize> Bundle for [T; N] {
    fn pack(self, packed: &mut Packed) {
        self.into_iter().for_each(|part| part.pack(packed));
    }

    fn unpack(packed: &mut Packed) -> Self {
        std::array::from_fn(|_| T::unpack(packed))
    }
}

impl Bundle for () {
    fn pack(self, _: &mut Packed) {}

    fn unpack(_: &mut Packed) -> Self {}
}

macro_rules! tuples {
    ($(($($type:ident $field:tt),*))*) => {$(
        impl<$($type: Bundle),*> Bundle for ($($type,)*) {
            fn pack(self, packed: &mut Packed) {
                $(self.$field.pack(packed);)*
            }

            fn unpack(packed: &mut Packed) -> Self {
                ($($type::unpack(packed),)*)
            }
        }
    )*};
}
tuples! {
    (A 0, B 1)
    (A 0, B 1, C 2)
    (A 0, B 1, C 2, D 3)
    (A 0, B 1, C 2, D 3, E 4)
    (A 0, B 1, C 2, D 3, E 4, F 5)
    (A 0, B 1, C 2, D 3, E 4, F 5, G 6)
    (A 0, B 1, C 2, D 3, E 4, F 5, G 6, H 7)
}

pub(crate) fn without_autodiff(tensor: &DispatchTensor) -> DispatchTensor {
    stoke_backend::AnyTensor::detached(tensor.clone()).dispatch().clone()
}
