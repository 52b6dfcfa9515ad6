//! Copies a tensor to a place in an arena.

use burn::tensor::DType;
use burn_cubecl::cubecl;
use burn_cubecl::cubecl::calculate_cube_count_elemwise;
use burn_cubecl::cubecl::prelude::*;
use burn_cubecl::cubecl::std::tensor::{TensorHandle, copy_into};
use burn_cubecl::tensor::CubeTensor;

/// Four words, which a thread moves at once.
type Quad = Vector<u32, Const<4>>;
const QUAD_BYTES: usize = 16;

/// One kernel. `to` is contiguous.
pub(super) fn copy(from: CubeTensor, to: CubeTensor) {
    let (client, bytes) = (to.client.clone(), to.meta.num_elements() * to.elem_size());
    if !from.is_contiguous() || !bytes.is_multiple_of(QUAD_BYTES) {
        let dtype = TensorHandle::from(to.clone()).dtype;
        return copy_into(&client, from.binding(), to.binding(), dtype);
    }
    // Burn's kernel takes any strides, and is several times slower on a large tensor.
    let [from, to] = [from, to].map(|CubeTensor { client, device, handle, .. }| {
        CubeTensor::new_contiguous(client, device, [bytes / 4].into(), handle, DType::U32)
    });
    let threads = CubeDim::new(&client, bytes / QUAD_BYTES);
    copy_quads::launch(
        &client,
        calculate_cube_count_elemwise(&client, bytes / QUAD_BYTES, threads),
        threads,
        from.required_address_type().max(to.required_address_type()),
        from.into_tensor_arg(),
        to.into_tensor_arg(),
    );
}

#[cube(launch, address_type = "dynamic")]
fn copy_quads(from: &Tensor<Quad>, to: &mut Tensor<Quad>) {
    if ABSOLUTE_POS < to.shape(0) / 4 {
        to[ABSOLUTE_POS] = from[ABSOLUTE_POS];
    }
}
