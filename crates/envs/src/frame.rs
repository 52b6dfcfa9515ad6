use std::fmt;

use crate::{Error, Result};

/// A picture of an env.
#[derive(Clone, PartialEq, Eq)]
#[non_exhaustive]
pub struct Frame {
    /// Pixels in a row.
    pub width: usize,
    /// Rows.
    pub height: usize,
    /// The red, green and blue bytes of each pixel, row by row from the top left.
    pub rgb: Vec<u8>,
}

impl Frame {
    /// Creates a frame of at least one pixel, from three bytes a pixel.
    pub fn new(width: usize, height: usize, rgb: Vec<u8>) -> Result<Self> {
        let bytes = width.checked_mul(height).and_then(|pixels| pixels.checked_mul(3));
        if rgb.is_empty() || bytes != Some(rgb.len()) {
            return Err(Error::InvalidConfig(format!(
                "a frame needs at least one pixel and 3 bytes for each, \
                 but {width} x {height} pixels came with {} bytes",
                rgb.len()
            )));
        }
        Ok(Self { width, height, rgb })
    }
}

impl fmt::Debug for Frame {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Frame({} x {})", self.width, self.height)
    }
}
