//! `matmul` in full `f32`, for any strides and any broadcast of the batch.
//!
//! The shapes alone choose among four sizes of tile, so no product is tuned.

use burn::backend::calculate_matmul_output;
use burn::backend::ops::FloatTensorOps;
use burn::tensor::DType;
use burn_cubecl::cubecl::prelude::*;
use burn_cubecl::cubecl::server::CubeCountSelection;
use burn_cubecl::ops::numeric::empty_device_contiguous_dtype;
use burn_cubecl::tensor::CubeTensor;
use burn_cubecl::{CubeBackend, cubecl};

/// A block of threads is a square with this side.
const SIDE: usize = 16;
const THREADS: usize = SIDE * SIDE;
/// The elements of each operand that a thread fetches in one turn.
const FETCHES: usize = 4;
/// The blocks that keep a large GPU busy.
const ENOUGH_BLOCKS: usize = 128;
/// The least terms of a sum that are worth a block of their own.
const LEAST_TERMS: usize = 256;

/// The product of two tensors that are not empty.
pub(super) fn matmul(left: CubeTensor, right: CubeTensor) -> CubeTensor {
    let shape = calculate_matmul_output(left.meta.shape(), right.meta.shape())
        .expect("Burn has checked the shapes");
    let (last, client) = (shape.len() - 1, left.client.clone());
    let (rows, columns, terms) = (shape[last - 1], shape[last], left.meta.shape()[last]);
    let matrices = shape.num_elements() / (rows * columns);
    let tiles = |span: usize| matrices * rows.div_ceil(SIDE * span) * columns.div_ceil(SIDE * span);
    // A weight's gradient has few elements and long sums, which are split among blocks.
    let most_parts = (terms / LEAST_TERMS).max(1);
    let suits = |&span: &usize| {
        SIDE * span <= rows.min(columns).next_power_of_two()
            && tiles(span) * most_parts >= ENOUGH_BLOCKS
    };
    let span = [8, 4, 2].into_iter().find(suits).unwrap_or(1);
    let parts = if tiles(span) < ENOUGH_BLOCKS { 2 * ENOUGH_BLOCKS / tiles(span) } else { 1 };
    let parts = if terms > 2 * LEAST_TERMS { parts.min(most_parts) } else { 1 };

    let split = [parts].into_iter().chain(shape.iter().copied()).collect::<Vec<_>>();
    let out = empty_device_contiguous_dtype(
        client.clone(),
        left.device.clone(),
        split.into(),
        DType::F32,
    );
    let widest = |a: AddressType, b: &CubeTensor| a.max(b.required_address_type());
    multiply::launch(
        &client,
        CubeCountSelection::new(&client, (parts * tiles(span)) as u32).cube_count(),
        CubeDim::new_1d(THREADS as u32),
        [&left, &right, &out].into_iter().fold(AddressType::U32, widest),
        left.into_tensor_arg(),
        right.into_tensor_arg(),
        out.clone().into_tensor_arg(),
        span,
    );
    let sum = if parts > 1 { CubeBackend::float_sum_dim(out, 0) } else { out };
    CubeBackend::float_reshape(sum, shape)
}

/// One operand's matrix as a tile sees it: lines, which are rows on the left and columns on the right, of terms.
#[derive(CubeType)]
struct Panel {
    /// The place of the tile's first line.
    start: usize,
    /// The lines from there on.
    lines: usize,
    line_stride: usize,
    term_stride: usize,
}

#[cube]
impl Panel {
    /// The line and the term of one of this thread's elements. Neighbouring threads read neighbouring addresses.
    fn place(&self, fetch: usize, #[comptime] width: usize) -> (usize, usize) {
        let depth = comptime![FETCHES * THREADS / width];
        let (at, is_across) = (UNIT_POS as usize + fetch * THREADS, self.term_stride == 1);
        (select(is_across, at / depth, at % width), select(is_across, at % depth, at / width))
    }

    /// Reads this thread's elements of the terms from `first` on. Those past the edges are zero.
    fn fetch(
        &self,
        tensor: &Tensor<f32>,
        first: usize,
        end: usize,
        fetched: &mut Array<f32>,
        #[comptime] width: usize,
    ) {
        #[unroll]
        for fetch in 0..FETCHES {
            let (line, term) = self.place(fetch, width);
            let is_inside = line < self.lines && first + term < end;
            let at = self.start + line * self.line_stride + (first + term) * self.term_stride;
            fetched[fetch] = select(is_inside, tensor[select(is_inside, at, 0)], 0.0f32);
        }
    }

    /// Stores them by term. One element of padding spreads a line over the banks.
    fn share(&self, fetched: &Array<f32>, shared: &mut Shared<[f32]>, #[comptime] width: usize) {
        #[unroll]
        for fetch in 0..FETCHES {
            let (line, term) = self.place(fetch, width);
            shared[term * (width + 1) + line] = fetched[fetch];
        }
    }
}

/// A block makes one tile of one part of the sums, and each thread `span` by `span` of its elements. `out` is contiguous,
/// and has the parts along an axis in front.
#[cube(launch, address_type = "dynamic")]
fn multiply(
    left: &Tensor<f32>,
    right: &Tensor<f32>,
    out: &mut Tensor<f32>,
    #[comptime] span: usize,
) {
    let width = comptime![SIDE * span];
    let depth = comptime![FETCHES * THREADS / width];
    let last = left.rank() - 1;
    let (rows, columns, terms) = (left.shape(last - 1), right.shape(last), left.shape(last));
    let (down, across) = (rows.div_ceil(width), columns.div_ceil(width));
    let (top, front) = (CUBE_POS / across % down * width, CUBE_POS % across * width);
    let matrix = CUBE_POS / across / down;

    let mut part = matrix;
    let mut left_start = top * left.stride(last - 1);
    let mut right_start = front * right.stride(last);
    for back in 2..left.rank() {
        let axis = last - back;
        let index = part % out.shape(axis + 1);
        left_start += index % left.shape(axis) * left.stride(axis);
        right_start += index % right.shape(axis) * right.stride(axis);
        part /= out.shape(axis + 1);
    }
    let left_panel = Panel {
        start: left_start,
        lines: rows - top,
        line_stride: left.stride(last - 1),
        term_stride: left.stride(last),
    };
    let right_panel = Panel {
        start: right_start,
        lines: columns - front,
        line_stride: right.stride(last),
        term_stride: right.stride(last - 1),
    };

    let share = terms.div_ceil(out.shape(0));
    let (mut first, end) = (part * share, min((part + 1) * share, terms));
    let (row, column) = (UNIT_POS as usize / SIDE, UNIT_POS as usize % SIDE);
    let mut left_shared = Shared::<[f32]>::new_slice(comptime![depth * (width + 1)]);
    let mut right_shared = Shared::<[f32]>::new_slice(comptime![depth * (width + 1)]);
    let mut left_fetched = Array::<f32>::new(FETCHES);
    let mut right_fetched = Array::<f32>::new(FETCHES);
    let mut sums = Array::<f32>::new(comptime![span * span]);
    #[unroll]
    for at in 0..comptime![span * span] {
        sums[at] = 0.0f32;
    }
    left_panel.fetch(left, first, end, &mut left_fetched, width);
    right_panel.fetch(right, first, end, &mut right_fetched, width);
    while first < end {
        left_panel.share(&left_fetched, &mut left_shared, width);
        right_panel.share(&right_fetched, &mut right_shared, width);
        sync_cube();
        // The next terms are on their way while these are multiplied.
        first += depth;
        left_panel.fetch(left, first, end, &mut left_fetched, width);
        right_panel.fetch(right, first, end, &mut right_fetched, width);
        for term in 0..depth {
            #[unroll]
            for i in 0..span {
                let factor = left_shared[term * (width + 1) + row + i * SIDE];
                #[unroll]
                for j in 0..span {
                    let other = right_shared[term * (width + 1) + column + j * SIDE];
                    sums[i * span + j] = fma(factor, other, sums[i * span + j]);
                }
            }
        }
        sync_cube();
    }

    #[unroll]
    for i in 0..span {
        #[unroll]
        for j in 0..span {
            let (y, x) = (top + row + i * SIDE, front + column + j * SIDE);
            // A launch may have more blocks than tiles.
            if y < rows && x < columns && part < out.shape(0) {
                out[(matrix * rows + y) * columns + x] = sums[i * span + j];
            }
        }
    }
}
