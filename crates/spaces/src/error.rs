use crate::DType;

/// Why a space could not be built, or a value does not fit.
///
/// An operation that returns one has changed nothing.
#[derive(Clone, Debug, PartialEq, thiserror::Error)]
#[non_exhaustive]
pub enum SpaceError {
    /// The space is empty, too large, or has impossible bounds.
    #[error("invalid space: {0}")]
    InvalidSpace(String),
    /// The elements have another type.
    #[error("expected elements of type {expected}, found {found}")]
    DType {
        /// The type needed.
        expected: DType,
        /// The type given.
        found: DType,
    },
    /// A sample, or a batch's rows, have another shape.
    #[error("expected shape {expected:?}, found {found:?}")]
    Shape {
        /// The shape needed.
        expected: Vec<usize>,
        /// The shape given.
        found: Vec<usize>,
    },
    /// There are too many or too few elements for a shape.
    #[error("{found} elements do not match shape {shape:?}")]
    Length {
        /// The shape to fill.
        shape: Vec<usize>,
        /// The number of elements given.
        found: usize,
    },
    /// A value is NaN or lies outside its space.
    #[error("{value}{} is outside {low}..={high}", place(*row, *element))]
    OutOfRange {
        /// The value, as text.
        value: String,
        /// Its lowest allowed value, as text.
        low: String,
        /// Its highest allowed value, as text.
        high: String,
        /// Its row, if it is in a batch.
        row: Option<usize>,
        /// Its row-major position within the sample, unless the sample is a scalar.
        element: Option<usize>,
    },
    /// A batch has no such row.
    #[error("there is no row {row} in a batch of {len}")]
    NoSuchRow {
        /// The row asked for.
        row: usize,
        /// The batch's length.
        len: usize,
    },
    /// An encoded batch does not fit in memory.
    #[error("{rows} rows of {flat_size} features do not fit in memory")]
    TooLarge {
        /// The batch's length.
        rows: usize,
        /// The features in each row.
        flat_size: usize,
    },
}

fn place(row: Option<usize>, element: Option<usize>) -> String {
    match (row, element) {
        (Some(row), Some(element)) => format!(" in row {row}, element {element},"),
        (Some(row), None) => format!(" in row {row}"),
        (None, Some(element)) => format!(" in element {element}"),
        (None, None) => String::new(),
    }
}
