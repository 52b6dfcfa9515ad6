//! Arrays that hold many samples, along any leading dimensions.

use crate::array::{Array, element_count};
use crate::{Batch, Error, Result, Sample, Space};

impl Space {
    /// The samples in `arrays` as a batch, and the leading dimensions that they lay along.
    ///
    /// Each leaf of `arrays` is `[leading dimensions.., the leaf's own shape..]`, and all have the same leading
    /// dimensions, such as `[time, envs]`. The rows keep their row-major order.
    ///
    /// ```
    /// use stoke_spaces::{Sample, Space};
    ///
    /// let space = Space::discrete(2)?;
    /// let (batch, leading) = space.rows_of(&Sample::new(&[0_i64, 1, 1, 0, 0, 0], &[3, 2])?)?;
    /// assert_eq!((batch.len(), leading), (6, vec![3, 2]));
    ///
    /// let mut features = Vec::new(); // [3, 2, flat_size]
    /// space.encode(&batch, &mut features)?;
    /// assert_eq!(features[..4], [1.0, 0.0, 0.0, 1.0]);
    /// # Ok::<(), stoke_spaces::Error>(())
    /// ```
    ///
    /// # Errors
    ///
    /// If a leaf has another key, type, trailing shape or leading dimensions.
    pub fn rows_of(&self, arrays: &Sample) -> Result<(Batch, Vec<usize>)> {
        let (mut batch, mut leading) = (Batch::new(self), None::<Vec<usize>>);
        batch.0.zip(&arrays.0, &mut |column: &mut Array, array: &Array| {
            let rank = array.shape.len().saturating_sub(column.shape.len());
            let leading = leading.get_or_insert_with(|| array.shape[..rank].to_vec());
            array.check_layout(&[leading, &column.shape[..]].concat(), column.values.dtype())?;
            let too_large = Error::TooLarge { rows: usize::MAX, flat_size: column.width };
            let rows = element_count(leading).ok_or(too_large)?;
            *column = Array::new(rows, &column.shape, array.values.clone())?;
            Ok(())
        })?;
        Ok((batch, leading.unwrap_or_default()))
    }
}
