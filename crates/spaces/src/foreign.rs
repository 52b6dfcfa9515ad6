//! The element types of Gymnasium's spaces that Stoke holds in others.

use serde::{Deserialize, Serialize};

use crate::Space;

/// The element type that a space has in Gymnasium, where its samples here have a wider one.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
#[expect(missing_docs, reason = "each is the type of its name")]
pub enum ForeignDType {
    Bool,
    F16,
    I8,
    I16,
    I32,
    U8,
    U16,
    U32,
    U64,
}

/// A leaf's [`ForeignDType`]. It changes no sample, so spaces that differ only in it are equal.
#[derive(Clone, Copy, Debug, Default, Eq, Serialize, Deserialize)]
#[serde(transparent)]
pub(crate) struct Foreign(Option<ForeignDType>);

impl Foreign {
    pub(crate) fn is_none(&self) -> bool {
        self.0.is_none()
    }
}

impl PartialEq for Foreign {
    fn eq(&self, _: &Self) -> bool {
        true
    }
}

impl Space {
    /// The type that a Python env has for this leaf, if that is a Box of `bool` or `float16`, or a Discrete or a
    /// MultiDiscrete that is not of `int64`. Serde keeps it as `foreign_dtype`, and `==` ignores it.
    pub fn foreign_dtype(&self) -> Option<ForeignDType> {
        match self {
            Self::Discrete(space) => space.foreign_dtype.0,
            Self::Box(space) => space.foreign_dtype.0,
            Self::MultiDiscrete(space) => space.foreign_dtype.0,
            _ => None,
        }
    }
}
