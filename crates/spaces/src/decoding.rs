//! Rows of `f32` back to batches.

use crate::array::Array;
use crate::space::Structure;
use crate::tree::Node;
use crate::values::{Arithmetic, typed};
use crate::{Batch, Discrete, Error, Result, Space};

impl Space {
    /// Turns `[rows, flat_size]` features back into a batch, as Gymnasium's `unflatten` does.
    ///
    /// A box's elements are cast to its type, whatever its bounds; integers round towards zero.
    /// What `f32` cannot hold exactly, such as most integers above 2²⁴, comes back rounded.
    ///
    /// # Errors
    ///
    /// If there are too many or too few features, those of a discrete value are not one 1 among
    /// zeros, a binary one is neither 0 nor 1, or an integer type has no such number.
    pub fn decode(&self, features: &[f32], rows: usize) -> Result<Batch> {
        let stride = self.flat_size();
        if rows.checked_mul(stride) != Some(features.len()) {
            return Err(Error::Length { shape: vec![rows, stride], found: features.len() });
        }
        self.decode_columns(&Table { features, rows, stride }, 0)
    }

    fn decode_columns(&self, table: &Table<'_>, offset: usize) -> Result<Batch> {
        let mut array = match self.layout() {
            Structure::Leaf(shape, dtype) => Array::zeros(table.rows, shape, dtype),
            Structure::Nested(parts) => {
                return parts.try_build(|i| {
                    parts.spaces[i].decode_columns(table, offset + parts.offsets[i])
                });
            }
        };
        let (width, dtype) = (array.width, array.values.dtype());
        for (row, features) in table.features.chunks_exact(table.stride.max(1)).enumerate() {
            let (features, span) = (&features[offset..][..self.flat_size()], array.span(row)?);
            let decoded = match self {
                Self::Discrete(space) => {
                    hot([*space].into_iter(), features, &mut array.values.as_mut_slice()?[span])
                }
                Self::MultiDiscrete(space) => {
                    hot(space.elements(), features, &mut array.values.as_mut_slice()?[span])
                }
                Self::MultiBinary(_) => bits(features, &mut array.values.as_mut_slice()?[span]),
                _ => typed!(&mut array.values, values => (0..width).try_for_each(|i| {
                    let x = features[i];
                    values[span.start + i] = Arithmetic::from_f32(x)
                        .ok_or_else(|| format!("{dtype} cannot hold {x:?}, at element {i}"))?;
                    Ok(())
                })),
            };
            decoded.map_err(|problem| Error::Decode { row, problem })?;
        }
        Ok(Batch(Node::Leaf(array)))
    }
}

struct Table<'a> {
    features: &'a [f32],
    rows: usize,
    stride: usize,
}

fn hot(
    elements: impl Iterator<Item = Discrete>,
    mut features: &[f32],
    out: &mut [i64],
) -> Result<(), String> {
    for (i, (space, value)) in elements.zip(out).enumerate() {
        let own;
        (own, features) = features.split_at(space.n());
        let mut set = own.iter().enumerate().filter(|&(_, &x)| x != 0.0);
        match (set.next(), set.next()) {
            (Some((index, 1.0)), None) => *value = space.start() + index as i64,
            _ => return Err(format!("expected one 1 among zeros for {space}, at element {i}")),
        }
    }
    Ok(())
}

fn bits(features: &[f32], out: &mut [u8]) -> Result<(), String> {
    for (i, (&x, bit)) in features.iter().zip(out).enumerate() {
        if x != 0.0 && x != 1.0 {
            return Err(format!("expected 0 or 1, found {x:?}, at element {i}"));
        }
        *bit = x as u8;
    }
    Ok(())
}
