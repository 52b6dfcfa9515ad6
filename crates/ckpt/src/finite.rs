//! Looks at the floats of an array on their way to a file.

use std::io::{self, Write};

use crate::DType;

/// Passes bytes on, and fails at the first float among them that is not finite.
pub(crate) struct FiniteOnly<'a> {
    out: &'a mut dyn Write,
    dtype: DType,
    /// The start of a float whose end is still to come.
    partial: Vec<u8>,
    on_fault: &'a dyn Fn(f64),
}

impl<'a> FiniteOnly<'a> {
    pub(crate) fn new(out: &'a mut dyn Write, dtype: DType, on_fault: &'a dyn Fn(f64)) -> Self {
        Self { out, dtype, partial: Vec::new(), on_fault }
    }

    fn check(&self, bytes: &[u8]) -> io::Result<()> {
        let fault = match self.dtype {
            DType::F32 => first_fault(bytes, |it| f32::from_le_bytes(it).into()),
            DType::F64 => first_fault(bytes, f64::from_le_bytes),
            _ => None,
        };
        fault.map_or(Ok(()), |value| {
            (self.on_fault)(value);
            Err(io::ErrorKind::InvalidData.into())
        })
    }
}

fn first_fault<const N: usize>(bytes: &[u8], float: impl Fn([u8; N]) -> f64) -> Option<f64> {
    let floats = || bytes.as_chunks().0.iter().map(|bytes| float(*bytes));
    // The first pass has no branch, and so is vectorised.
    let are_finite = floats().fold(true, |all, x| all & x.is_finite());
    if are_finite { None } else { floats().find(|x| !x.is_finite()) }
}

impl Write for FiniteOnly<'_> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        let size = self.dtype.size();
        let (end, rest) = bytes.split_at(((size - self.partial.len()) % size).min(bytes.len()));
        self.partial.extend_from_slice(end);
        if self.partial.len() == size {
            self.check(&self.partial)?;
            self.partial.clear();
        }
        self.check(rest)?;
        self.partial.extend_from_slice(&rest[rest.len() - rest.len() % size..]);
        self.out.write_all(bytes).map(|()| bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        self.out.flush()
    }
}
