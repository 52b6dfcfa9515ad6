//! Batches to rows of `f32`.

use crate::array::Array;
use crate::tree::{Node, Tree};
use crate::values::{Arithmetic, Values, typed};
use crate::{Batch, DictSpace, Discrete, Error, Result, Sample, Space, TupleSpace};

impl Space {
    /// Appends `[batch.len(), flat_size]` features to `out`, as Gymnasium's `flatten` gives them.
    ///
    /// A discrete value is one-hot at `value - start`. A box's elements are cast to `f32`, unscaled
    /// and whatever its bounds. The leaves of a nested space lie side by side, in the order of
    /// [`leaves`](Self::leaves). [`rows_of`](Self::rows_of) makes a batch of arrays with several leading
    /// dimensions, such as `[time, envs]`.
    ///
    /// ```
    /// use stoke_spaces::{Batch, Sample, Space};
    ///
    /// let batch = Batch::stack(&[Sample::discrete(2), Sample::discrete(0)])?;
    /// let mut features = Vec::new(); // [2, 3]
    /// Space::discrete(3)?.encode(&batch, &mut features)?;
    /// assert_eq!(features, [0.0, 0.0, 1.0, 1.0, 0.0, 0.0]);
    /// # Ok::<(), stoke_spaces::Error>(())
    /// ```
    ///
    /// # Errors
    ///
    /// If the batch has other keys, shapes or types, or a discrete or binary value is out of range.
    /// `out` then holds what it held before.
    #[inline]
    pub fn encode(&self, batch: &Batch, out: &mut Vec<f32>) -> Result<()> {
        if let (Self::Box(space), Node::Leaf(array)) = (self, &batch.0) {
            array.check_layout(space.shape(), space.dtype())?;
            reserve(out, array.rows, array.width)?;
            typed!(&array.values, values => out.extend(values.iter().map(|x| x.to_f32())));
            return Ok(());
        }
        self.encode_columns(&batch.0, out)
    }

    fn encode_columns(&self, node: &Node<Batch>, out: &mut Vec<f32>) -> Result<()> {
        if node.is_blank() {
            return Ok(());
        }
        let (rows, stride, before) = (node.rows(), self.flat_size(), out.len());
        self.check_layout(node, rows)?;
        reserve(out, rows, stride)?;
        out.resize(before + rows * stride, 0.0);
        self.fill(node, &mut out[before..], stride, 0).inspect_err(|_| out.truncate(before))
    }

    /// Writes this space's features, from `offset` on, in zeroed rows of `stride`.
    fn fill(
        &self,
        node: &Node<Batch>,
        out: &mut [f32],
        stride: usize,
        offset: usize,
    ) -> Result<()> {
        match self {
            Self::Discrete(space) => {
                one_hot(std::iter::once(*space), node.leaf()?, out, stride, offset)?;
            }
            Self::MultiDiscrete(space) => {
                one_hot(space.elements(), node.leaf()?, out, stride, offset)?;
            }
            Self::Box(_) => cast(node.leaf()?, out, stride, offset),
            Self::MultiBinary(space) => {
                space.check(node.leaf()?, true)?;
                cast(node.leaf()?, out, stride, offset);
            }
            Self::Tuple(TupleSpace(parts)) | Self::Dict(DictSpace(parts)) => {
                parts.zip(node, |i, part| {
                    parts.spaces[i].fill(part, out, stride, offset + parts.offsets[i])
                })?;
            }
        }
        Ok(())
    }
}

#[inline]
fn reserve(out: &mut Vec<f32>, rows: usize, flat_size: usize) -> Result<()> {
    out.try_reserve(rows.saturating_mul(flat_size)).map_err(|_| Error::TooLarge { rows, flat_size })
}

fn one_hot(
    elements: impl Iterator<Item = Discrete>,
    array: &Array,
    out: &mut [f32],
    stride: usize,
    mut offset: usize,
) -> Result<()> {
    let values = array.values.as_slice::<i64>()?;
    for (i, space) in elements.enumerate() {
        let element = (!array.shape.is_empty()).then_some(i);
        for (row, features) in out.chunks_exact_mut(stride).enumerate() {
            features[offset + space.index(values[row * array.width + i], Some(row), element)?] =
                1.0;
        }
        offset += space.n();
    }
    Ok(())
}

fn cast(array: &Array, out: &mut [f32], stride: usize, offset: usize) {
    if array.width == 0 {
        return;
    }
    typed!(&array.values, values => {
        for (features, row) in out.chunks_exact_mut(stride).zip(values.chunks_exact(array.width)) {
            for (feature, x) in features[offset..].iter_mut().zip(row) {
                *feature = x.to_f32();
            }
        }
    });
}

impl Sample {
    /// Casts all elements to `f32` and joins them in one vector, with no space and so no one-hots.
    ///
    /// A Dict's keys are taken sorted by code point, even if it is ordered.
    pub fn squash(&self) -> Vec<f32> {
        let width = self.leaves().map(|leaf| leaf.shape().iter().product::<usize>()).sum();
        let mut out = vec![0.0; width];
        squash(&self.0, &mut out, width, &mut 0);
        out
    }
}

impl Batch {
    /// [Squashes](Sample::squash) every row, which gives a batch of `f32` vectors.
    ///
    /// Columns of shapes `[B]` and `[B, 2]` give `[B, 3]`. They must have the same length.
    pub fn squash(&self) -> Result<Self> {
        let rows = self.len();
        self.0.check_rows(rows)?;
        let widths = self.leaves().map(|leaf| leaf.row_shape().iter().product());
        let (width, mut out) = (widths.fold(0, usize::saturating_add), Vec::new());
        reserve(&mut out, rows, width)?;
        out.resize(rows * width, 0.0);
        if rows > 0 {
            squash(&self.0, &mut out, width, &mut 0);
        }
        Array::new(rows, &[width], Values::F32(out)).map(Node::Leaf).map(Self)
    }
}

fn squash<T: Tree>(node: &Node<T>, out: &mut [f32], stride: usize, offset: &mut usize) {
    match node {
        Node::Leaf(array) => {
            cast(array, out, stride, *offset);
            *offset += array.width;
        }
        Node::Branch(keys, parts) => {
            keys.sorted().for_each(|i| squash(parts[i].node(), out, stride, offset));
        }
    }
}
