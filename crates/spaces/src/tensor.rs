//! Batches onto a device.

use burn::tensor::{DType as TensorType, Device, Int, Tensor, TensorData};

use crate::{Batch, DType, Error, Result, Sample, Space};

impl Space {
    /// [Encodes](Self::encode) a batch as `[rows, flat_size]` on a device.
    ///
    /// However many keys there are, the floats go there in one transfer. Boxes of `u8`, such as images, go
    /// in one more, as bytes, and become floats on the device with their scale unchanged.
    ///
    /// # Errors
    ///
    /// As [`encode`](Self::encode).
    pub fn encode_on(&self, batch: &Batch, device: &Device) -> Result<Tensor<2>> {
        let (rows, mut floats) = (batch.len(), Vec::new());
        let leaves = match self {
            Self::Tuple(_) | Self::Dict(_) => self.leaves(),
            _ if is_bytes(self) => self.leaves(),
            _ => Vec::new(),
        };
        if rows == 0 || !leaves.iter().any(|(_, leaf)| is_bytes(leaf) && leaf.flat_size() > 0) {
            self.encode(batch, &mut floats)?;
            return Ok(Tensor::from_data(
                TensorData::new(floats, [rows, self.flat_size()]),
                device,
            ));
        }

        // With no rows, this checks the keys, shapes and dtypes alone.
        self.encode(&batch.select(0..0)?, &mut floats)?;
        let (mut bytes, mut columns) = (Vec::new(), Vec::new());
        for ((_, space), leaf) in leaves.iter().zip(batch.leaves()) {
            let start = if is_bytes(space) { bytes.len() } else { floats.len() };
            if is_bytes(space) {
                bytes.extend_from_slice(leaf.as_bytes()?);
            } else if space.encode(leaf, &mut floats).is_err() {
                // The same fault, with the path of its key.
                self.encode(batch, &mut Vec::new())?;
            }
            columns.push((is_bytes(space), start, space.flat_size()));
        }
        let len = floats.len();
        let floats =
            (len > 0).then(|| Tensor::<1>::from_data(TensorData::new(floats, [len]), device));
        let bytes = Some(bytes_as_floats(bytes, device));
        let column = |(is_bytes, start, width): (bool, usize, usize)| {
            let source = if is_bytes { &bytes } else { &floats }.clone().filter(|_| width > 0)?;
            Some(source.narrow(0, start, rows * width).reshape([rows, width]))
        };
        let mut columns: Vec<_> = columns.into_iter().filter_map(column).collect();
        Ok(if columns.len() == 1 { columns.remove(0) } else { Tensor::cat(columns, 1) })
    }

    /// Encodes [arrays](Self::rows_of) with `D - 1` leading dimensions, as `[leading dimensions.., flat_size]`.
    ///
    /// ```
    /// use stoke_spaces::{Sample, Space};
    /// # let device = burn::tensor::Device::flex();
    ///
    /// let seen = Sample::new(&[0_i64; 32 * 8], &[32, 8])?; // [time, envs]
    /// assert_eq!(Space::discrete(5)?.encode_arrays_on(&seen, &device)?.dims(), [32, 8, 5]);
    /// # Ok::<(), stoke_spaces::Error>(())
    /// ```
    ///
    /// # Errors
    ///
    /// As [`rows_of`](Self::rows_of) and [`encode`](Self::encode), or if there are more or fewer leading dimensions.
    pub fn encode_arrays_on<const D: usize>(
        &self,
        arrays: &Sample,
        device: &Device,
    ) -> Result<Tensor<D>> {
        let (batch, mut shape) = self.rows_of(arrays)?;
        if shape.len() + 1 != D {
            return Err(Error::Leading { expected: D.saturating_sub(1), found: shape });
        }
        shape.push(self.flat_size());
        Ok(self.encode_on(&batch, device)?.reshape(burn::tensor::Shape::from(shape)))
    }
}

fn is_bytes(space: &Space) -> bool {
    matches!(space, Space::Box(space) if space.dtype() == DType::U8)
}

/// The result may be up to three values longer.
fn bytes_as_floats(mut bytes: Vec<u8>, device: &Device) -> Tensor<1> {
    let len = bytes.len();
    if device.supports_dtype(TensorType::U8) {
        return Tensor::<1, Int>::from_data(
            TensorData::new(bytes, [len]),
            (device, TensorType::U8),
        )
        .float();
    }
    // Shaders have no bytes, so four travel in each integer.
    bytes.resize(len.next_multiple_of(4), 0);
    let words: Vec<_> = bytes.as_chunks().0.iter().map(|word| i32::from_le_bytes(*word)).collect();
    let words = Tensor::<1, Int>::from_data(
        TensorData::new(words, [len.div_ceil(4)]),
        (device, TensorType::I32),
    );
    let parts = [0, 8, 16, 24].map(|shift| {
        words.clone().bitwise_right_shift_scalar(shift).bitwise_and_scalar(0xff).float()
    });
    Tensor::stack::<2>(parts.into(), 1).flatten(0, 1)
}
