//! The tree that files, overrides and presets all become.

use std::sync::Arc;

use super::Origin;
use super::error::excerpt;
use super::scalar::Scalar;

/// Children are shared, so that an alias copies nothing.
#[derive(Debug)]
pub(super) enum Node {
    Scalar(Scalar),
    List(Vec<(Origin, Arc<Node>)>),
    Map(Vec<Entry>),
}

#[derive(Clone, Debug)]
pub(super) struct Entry {
    pub(super) origin: Origin,
    pub(super) key: Scalar,
    pub(super) value: Arc<Node>,
    /// The value is merged into the map that holds this entry, so the key may be just a label.
    pub(super) is_template: bool,
}

impl Entry {
    pub(super) fn new(origin: &Origin, key: Scalar, value: impl Into<Arc<Node>>) -> Self {
        Self { origin: origin.clone(), key, value: value.into(), is_template: false }
    }
}

impl Node {
    /// A map of one key.
    pub(super) fn under(self, key: &str, origin: &Origin) -> Self {
        Self::Map(vec![Entry::new(origin, Scalar::quoted(key), self)])
    }

    pub(super) fn is_null(&self) -> bool {
        matches!(self, Self::Scalar(scalar) if scalar.is_null())
    }

    /// The entries of a map. A key with nothing after it counts as an empty map.
    pub(super) fn entries(&self) -> Option<&[Entry]> {
        match self {
            Self::Map(entries) => Some(entries),
            Self::Scalar(scalar) if scalar.is_blank() => Some(&[]),
            _ => None,
        }
    }

    /// Completes "found ..." in a message.
    pub(super) fn describe(&self) -> String {
        match self {
            Self::Scalar(scalar) if scalar.is_blank() => "nothing".into(),
            Self::Scalar(scalar) if scalar.is_quoted => format!("\"{}\"", excerpt(&scalar.text)),
            Self::Scalar(scalar) if scalar.text.eq_ignore_ascii_case("none") => {
                format!("`{}` (YAML spells it `null`)", scalar.text)
            }
            Self::Scalar(scalar) => format!("`{}`", excerpt(&scalar.text)),
            Self::List(_) => "a list".into(),
            Self::Map(_) => "a map".into(),
        }
    }
}
