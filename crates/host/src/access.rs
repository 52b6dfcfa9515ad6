//! Two things that Burn's types allow and its API does not offer.

#![expect(unsafe_code, reason = "each block has its argument")]

use burn::backend::DispatchTensor;
use burn::tensor::Tensor;
use burn::tensor::kind::{Basic, BridgeTensor};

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
    use std::sync::Arc;
    use std::sync::atomic::{Ordering, fence};

    let (start, end) = leaf.primitive().layout().contiguous_offsets()?;
    let storage = leaf.primitive().data_arc();
    if Arc::strong_count(&storage) != 2 || Arc::weak_count(&storage) != 0 {
        return None;
    }
    // It pairs with the release by which another thread let go of the storage.
    fence(Ordering::Acquire);
    // SAFETY: besides the handle here, which is not used again, only `leaf` has one. That keeps the
    // storage alive, and is borrowed mutably for as long as the result. This is `Arc::get_mut`.
    let bytes = unsafe { &mut *Arc::as_ptr(&storage).cast_mut() };
    bytemuck::cast_slice_mut(bytes).get_mut(start..end)
}
