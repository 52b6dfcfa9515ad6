//! Samples and batches as serde sees them.

use serde::ser::SerializeStruct;
use serde::{Deserialize, Deserializer, Serialize, Serializer, de};

use crate::array::Array;
use crate::keys::Keys;
use crate::number::Numbers;
use crate::tree::{Node, Tree};
use crate::values::Values;
use crate::{Batch, DType, Sample};

/// A leaf has the first three fields, and a batch's shape starts with its length. A Dict is a list
/// of pairs, because not every format keeps the order of a map.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Saved<T> {
    dtype: Option<DType>,
    shape: Option<Vec<usize>>,
    values: Option<Numbers>,
    tuple: Option<Vec<T>>,
    dict: Option<Vec<(String, T)>>,
}

impl<T: Tree> Saved<T> {
    fn read(self, batched: bool) -> Result<T, Box<dyn std::error::Error>> {
        let node = match (self.dtype, self.shape, self.values, self.tuple, self.dict) {
            (Some(dtype), Some(shape), Some(values), None, None) => {
                let (&rows, shape) = match batched {
                    true => {
                        shape.split_first().ok_or("a batch's shape must start with its length")?
                    }
                    false => (&1, &shape[..]),
                };
                Node::Leaf(Array::new(
                    rows,
                    shape,
                    Values::from_numbers(dtype, values.as_slice())?,
                )?)
            }
            (None, None, None, Some(parts), None) if batched && parts.is_empty() => {
                Node::Branch(Keys::tuple(0), parts)
            }
            (None, None, None, Some(parts), None) => Node::branch(Keys::tuple(parts.len()), parts)?,
            (None, None, None, None, Some(entries)) => {
                let (keys, parts) = Keys::dict(entries, false)?;
                Node::branch(keys, parts)?
            }
            _ => return Err("expected `dtype`, `shape` and `values`, or `tuple`, or `dict`".into()),
        };
        node.check_rows(node.rows())?;
        Ok(T::wrap(node))
    }
}

fn write<T: Serialize, S: Serializer>(
    node: &Node<T>,
    batched: bool,
    serializer: S,
) -> Result<S::Ok, S::Error> {
    let fields = if let Node::Leaf(_) = node { 3 } else { 1 };
    let mut saved = serializer.serialize_struct("Saved", fields)?;
    match node {
        Node::Leaf(array) => {
            let shape = [batched.then_some(array.rows).as_slice(), &array.shape].concat();
            saved.serialize_field("dtype", &array.values.dtype())?;
            saved.serialize_field("shape", &shape)?;
            saved.serialize_field("values", &array.values.to_numbers())?;
        }
        Node::Branch(keys, parts) if keys.is_tuple() => saved.serialize_field("tuple", parts)?,
        Node::Branch(keys, parts) => {
            saved.serialize_field("dict", &Vec::from_iter(keys.names().iter().zip(parts)))?;
        }
    }
    saved.end()
}

impl Serialize for Sample {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        write(&self.0, false, serializer)
    }
}

impl<'de> Deserialize<'de> for Sample {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        Saved::deserialize(deserializer)?.read(false).map_err(de::Error::custom)
    }
}

impl Serialize for Batch {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        self.0.check_rows(self.len()).map_err(serde::ser::Error::custom)?;
        write(&self.0, true, serializer)
    }
}

impl<'de> Deserialize<'de> for Batch {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        Saved::deserialize(deserializer)?.read(true).map_err(de::Error::custom)
    }
}
