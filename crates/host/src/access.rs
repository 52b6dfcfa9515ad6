//! Things that Burn's types allow and its API does not offer.

#![expect(unsafe_code, reason = "each block has its argument")]

use std::ops::{Deref, Range};
use std::ptr::NonNull;
use std::sync::Arc;

use burn::backend::DispatchTensor;
use burn::tensor::kind::{Basic, BridgeTensor};
use burn::tensor::{Bytes, Tensor};

/// A slice of a tensor's storage, which it shares. `Bytes` would find its memory by a virtual call at each use.
#[derive(Clone, Debug)]
pub(crate) struct SharedSlice {
    storage: Arc<Bytes>,
    values: NonNull<[f32]>,
}

// SAFETY: it stands for a shared borrow of `storage`, which is `Send` and `Sync`.
unsafe impl Send for SharedSlice where Arc<Bytes>: Send {}
// SAFETY: as for `Send`.
unsafe impl Sync for SharedSlice where Arc<Bytes>: Sync {}

impl SharedSlice {
    pub(crate) fn new(storage: Arc<Bytes>, range: Range<usize>) -> Self {
        // Empty storage need not be aligned for floats.
        let values: &[f32] =
            if range.is_empty() { &[] } else { &bytemuck::cast_slice(&storage)[range] };
        Self { values: values.into(), storage }
    }

    /// The slice at `range` within this one.
    pub(crate) fn part(&self, range: Range<usize>) -> Self {
        Self { storage: Arc::clone(&self.storage), values: self[range].into() }
    }

    #[cfg(feature = "flex")]
    pub(crate) fn into_storage(self) -> Arc<Bytes> {
        self.storage
    }
}

impl Deref for SharedSlice {
    type Target = [f32];

    #[inline]
    fn deref(&self) -> &[f32] {
        // SAFETY: the slice was borrowed from what `storage` points to. Nothing can change or drop that while this handle lives.
        unsafe { self.values.as_ref() }
    }
}

/// What `into_dispatch` gives, borrowed. The clone that it would need allocates twice.
pub fn dispatch<const D: usize, K: Basic>(tensor: &Tensor<D, K>) -> &DispatchTensor {
    const {
        assert!(size_of::<Tensor<D, K>>() == size_of::<BridgeTensor>());
        assert!(align_of::<Tensor<D, K>>() == align_of::<BridgeTensor>());
    }
    // SAFETY: a tensor has a field of this type, which `into_bridge` moves out. The sizes are equal, so
    // that field is the whole tensor.
    unsafe { &*std::ptr::from_ref(tensor).cast::<BridgeTensor>() }.as_parts().1
}

/// The values of a leaf of the autodiff graph, if no other tensor shares them.
///
/// Burn lends a leaf's primitive only to read. Taking it out makes the parameter a new leaf, and
/// registering that costs more than a small parameter's whole step.
#[cfg(feature = "flex")]
pub(crate) fn leaf_values(
    leaf: &mut burn::backend::tensor::FloatTensor<burn::backend::Autodiff<burn::backend::Flex>>,
) -> Option<&mut [f32]> {
    use std::sync::atomic::{Ordering, fence};

    let range = crate::flex::dense_range(leaf.primitive().layout())?;
    let storage = leaf.primitive().data_arc();
    if Arc::strong_count(&storage) != 2 || Arc::weak_count(&storage) != 0 {
        return None;
    }
    // It pairs with the release by which another thread let go of the storage.
    fence(Ordering::Acquire);
    // SAFETY: besides the handle here, which is not used again, only `leaf` has one. That keeps the
    // storage alive, and is borrowed mutably for as long as the result. This is `Arc::get_mut`.
    let bytes = unsafe { &mut *Arc::as_ptr(&storage).cast_mut() };
    bytemuck::cast_slice_mut(bytes).get_mut(range)
}
