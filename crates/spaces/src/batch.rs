use crate::array::Array;
use crate::keys::Keys;
use crate::tree::{Node, Tree};
use crate::values::typed;
use crate::walk::nested;
use crate::{DType, Element, Error, Result, Sample, Space};

/// Samples of one shape and type, stored end to end in their own type: images stay `u8`.
///
/// A batch of nested samples has such a column for each leaf. Columns that are given different
/// lengths through [`get_mut`](Self::get_mut) make the batch's other methods return an error.
///
/// Like a `Vec`, a batch keeps its memory when it is cleared, so refilling it does not allocate.
/// Writes check shape and type; [`Space::check_batch`] checks bounds.
///
/// ```
/// use stoke_spaces::{Batch, Sample, Space};
///
/// let space = Space::uniform_box(0_u8, 255, &[2])?;
/// let mut batch = Batch::zeros(&space, 2);
/// batch.write_row(1, &Sample::vector(&[3_u8, 4]))?;
/// batch.push(&Sample::vector(&[5_u8, 6]))?;
/// assert_eq!(batch.select([2, 1])?.as_slice::<u8>()?, [5, 6, 3, 4]);
/// # Ok::<(), stoke_spaces::Error>(())
/// ```
#[derive(Clone, Debug, PartialEq)]
pub struct Batch(pub(crate) Node<Self>);

nested!(Batch);

impl Batch {
    /// Creates an empty batch for samples of `space`.
    pub fn new(space: &Space) -> Self {
        Self::zeros(space, 0)
    }

    /// Creates `len` rows of zeros, which the space may not contain.
    pub fn zeros(space: &Space, len: usize) -> Self {
        space.zeros(len)
    }

    /// Stacks samples, which must have the same keys, shapes and types, with no space.
    ///
    /// No samples give an empty batch with no columns. It suits every space, and takes the layout
    /// of the first thing appended to it. [`extend`](Self::extend) reuses a batch.
    pub fn stack<'a>(samples: impl IntoIterator<Item = &'a Sample>) -> Result<Self> {
        let mut batch = Self::blank();
        batch.extend(samples)?;
        Ok(batch)
    }

    fn blank() -> Self {
        Self(Node::Branch(Keys::tuple(0), Vec::new()))
    }

    /// Gives a batch with no columns those of `source`.
    #[inline]
    fn adopt<T: Tree>(&mut self, source: &Node<T>) {
        if self.0.is_blank() {
            *self = source.map(&|array| array.zeros_like(0));
        }
    }

    /// The number of rows.
    #[inline]
    pub fn len(&self) -> usize {
        self.0.rows()
    }

    /// Whether there are no rows.
    #[inline]
    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    /// The type of the elements; for a nested batch, that of its first column.
    pub fn dtype(&self) -> DType {
        self.0.dtype()
    }

    /// The shape of one row; for a nested batch, that of its first column.
    pub fn row_shape(&self) -> &[usize] {
        self.0.shape()
    }

    /// The elements of all rows, if they are of type `T`. Discrete values are `i64`.
    #[inline]
    pub fn as_slice<T: Element>(&self) -> Result<&[T]> {
        self.0.leaf()?.values.as_slice()
    }

    /// The elements of all rows to write, if they are of type `T`.
    #[inline]
    pub fn as_mut_slice<T: Element>(&mut self) -> Result<&mut [T]> {
        self.0.leaf_mut()?.values.as_mut_slice()
    }

    /// Overwrites the elements of all rows with as many of the same type.
    #[inline]
    pub fn set<T: Element>(&mut self, values: &[T]) -> Result<()> {
        self.0.leaf_mut()?.set(values)
    }

    /// The elements of one row, if they are of type `T`.
    #[inline]
    pub fn row<T: Element>(&self, row: usize) -> Result<&[T]> {
        Ok(&self.as_slice()?[self.0.leaf()?.span(row)?])
    }

    /// Copies a row into a sample of the same keys, shapes and types.
    #[inline]
    pub fn read_row(&self, row: usize, out: &mut Sample) -> Result<()> {
        if let (Node::Leaf(to), Node::Leaf(from)) = (&mut out.0, &self.0) {
            return to.copy_row(0, from, row);
        }
        self.check_row(row)?;
        out.0.write(&self.0, |to, from| to.copy_row(0, from, row))
    }

    /// Copies a row to a new sample. [`read_row`](Self::read_row) reuses one.
    pub fn to_sample(&self, row: usize) -> Result<Sample> {
        self.check_row(row)?;
        let mut sample = self.0.map(&|array| array.zeros_like(1));
        self.read_row(row, &mut sample)?;
        Ok(sample)
    }

    /// Overwrites a row with a sample of the same keys, shapes and types.
    #[inline]
    pub fn write_row(&mut self, row: usize, sample: &Sample) -> Result<()> {
        if let (Node::Leaf(to), Node::Leaf(from)) = (&mut self.0, &sample.0) {
            return to.copy_row(row, from, 0);
        }
        self.check_row(row)?;
        self.0.write(&sample.0, |to, from| to.copy_row(row, from, 0))
    }

    #[inline]
    fn check_row(&self, row: usize) -> Result<()> {
        let len = self.len();
        if row < len { Ok(()) } else { Err(Error::NoSuchRow { row, len }) }
    }

    /// Appends one row.
    #[inline]
    pub fn push(&mut self, sample: &Sample) -> Result<()> {
        if let (Node::Leaf(to), Node::Leaf(from)) = (&mut self.0, &sample.0) {
            return to.append(from);
        }
        self.adopt(&sample.0);
        self.0.write(&sample.0, Array::append)
    }

    /// Appends a row for each sample, or none if one does not fit. This is faster than pushing each.
    pub fn extend<'a>(&mut self, samples: impl IntoIterator<Item = &'a Sample>) -> Result<()> {
        let mut samples = samples.into_iter().peekable();
        let Some(&first) = samples.peek() else { return Ok(()) };
        self.grow(&first.0, |batch| {
            batch.reserve(samples.size_hint().0.min(4 * CHUNK));
            in_chunks(samples, first, |chunk| batch.append_columns(chunk))
        })
    }

    /// Appends at most [`CHUNK`] samples, a column at a time.
    fn append_columns(&mut self, samples: &[&Sample]) -> Result<()> {
        let alike = |keys: &Keys| {
            samples.iter().all(|sample| matches!(&sample.0, Node::Branch(own, _) if own == keys))
        };
        match &mut self.0 {
            Node::Leaf(array) => typed!(&mut array.values, vec => samples.iter().try_for_each(|x| {
                vec.extend_from_slice(x.0.leaf()?.view(&array.shape)?);
                array.rows += 1;
                Ok(())
            })),
            Node::Branch(keys, columns) if alike(keys) => keys.pair(keys, |i, _| {
                let parts = samples.iter().map(|sample| &sample.0.parts()[i]);
                in_chunks(parts, samples[0], |chunk| columns[i].append_columns(chunk))
            }),
            node => samples.iter().try_for_each(|sample| node.zip(&sample.0, &mut Array::append)),
        }
    }

    /// Runs `append`, which adds rows like those of `source`, and undoes it if it fails.
    fn grow<T: Tree>(
        &mut self,
        source: &Node<T>,
        append: impl FnOnce(&mut Self) -> Result<()>,
    ) -> Result<()> {
        let (blank, before) = (self.0.is_blank(), self.len());
        self.0.check_rows(before)?;
        self.adopt(source);
        let result = self.0.check_like(source).and_then(|()| append(self));
        result.inspect_err(|_| if blank { *self = Self::blank() } else { self.truncate(before) })
    }

    /// Appends all rows of `source`.
    #[inline]
    pub fn append(&mut self, source: &Self) -> Result<()> {
        match (&mut self.0, &source.0) {
            (Node::Leaf(to), Node::Leaf(from)) => to.append(from),
            (_, from) if from.is_blank() => Ok(()),
            (_, from) => self.grow(from, |batch| batch.0.zip(from, &mut Array::append)),
        }
    }

    /// Appends the given rows of `source`, in the given order.
    pub fn append_rows(
        &mut self,
        source: &Self,
        rows: impl IntoIterator<Item = usize>,
    ) -> Result<()> {
        let mut rows = rows.into_iter();
        match (&mut self.0, &source.0) {
            (Node::Leaf(to), Node::Leaf(from)) => to.append_rows(from, rows),
            (_, from) if from.is_blank() => rows.try_for_each(|row| source.check_row(row)),
            (_, from) => self.grow(from, |batch| {
                in_chunks(rows, 0, |chunk| {
                    chunk.iter().try_for_each(|&row| source.check_row(row))?;
                    batch.0.zip(from, &mut |to, from| to.append_rows(from, chunk.iter().copied()))
                })
            }),
        }
    }

    /// Copies a range or a list of rows to a new batch. [`append_rows`](Self::append_rows) reuses one.
    pub fn select(&self, rows: impl IntoIterator<Item = usize>) -> Result<Self> {
        let mut selected: Self = self.0.map(&|array| array.zeros_like(0));
        selected.append_rows(self, rows)?;
        Ok(selected)
    }

    /// Copies the rows where `mask`, which has the batch's length, is true to a new batch.
    pub fn select_mask(&self, mask: &[bool]) -> Result<Self> {
        if mask.len() != self.len() {
            return Err(Error::Rows { expected: self.len(), found: mask.len() });
        }
        self.select((0..mask.len()).filter(|&row| mask[row]))
    }

    /// Makes room for `rows` more rows.
    pub fn reserve(&mut self, rows: usize) {
        self.0.for_each_mut(&|array| {
            typed!(&mut array.values, vec => vec.reserve(rows.saturating_mul(array.width)));
        });
    }

    /// Removes all rows and keeps the memory.
    #[inline]
    pub fn clear(&mut self) {
        self.truncate(0);
    }

    #[inline]
    fn truncate(&mut self, rows: usize) {
        match &mut self.0 {
            Node::Leaf(array) => array.truncate(rows),
            nested => nested.for_each_mut(&|array| array.truncate(rows)),
        }
    }
}

const CHUNK: usize = 64;

/// Visits `items` a few at a time from a buffer on the stack, so that each column can read them.
fn in_chunks<T: Copy>(
    mut items: impl Iterator<Item = T>,
    filler: T,
    mut visit: impl FnMut(&[T]) -> Result<()>,
) -> Result<()> {
    let mut buffer = [filler; CHUNK];
    loop {
        let len = buffer.iter_mut().zip(&mut items).map(|(slot, item)| *slot = item).count();
        if len > 0 {
            visit(&buffer[..len])?;
        }
        if len < CHUNK {
            return Ok(());
        }
    }
}

impl From<Sample> for Batch {
    /// Adds a batch dimension of length one, without copying elements.
    fn from(sample: Sample) -> Self {
        Self(match sample.0 {
            Node::Leaf(array) => Node::Leaf(array),
            Node::Branch(keys, parts) => {
                Node::Branch(keys, parts.into_iter().map(Self::from).collect())
            }
        })
    }
}
