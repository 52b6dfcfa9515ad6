//! JSON in which NaN and the infinities survive.
//!
//! `serde_json` writes them as `null`. These functions write the strings `"NaN"`, `"inf"` and
//! `"-inf"`, and read those back into `f32` and `f64`, with no attributes on your types. Every
//! other float comes back with the same bits.
//!
//! ```
//! use stoke_files::json;
//!
//! let bounds = vec![f32::NEG_INFINITY, 0.1, f32::INFINITY];
//! let text = json::to_string(&bounds)?;
//! assert_eq!(text, r#"["-inf",0.1,"inf"]"#);
//! assert_eq!(json::from_str::<Vec<f32>>(&text)?, bounds);
//! # Ok::<(), stoke_files::Error>(())
//! ```
//!
//! # Limits
//!
//! Reading refuses more than 127 levels of nesting. A `String` or a [`Value`] keeps the three
//! spellings as text, except inside `#[serde(flatten)]`, `tag` or `untagged`: serde does not say
//! which type it wants there, so they are taken for floats.

mod de;
mod ser;

use std::fmt::Display;

use serde::de::DeserializeOwned;
use serde::{Deserializer, Serialize};
use serde_json::Value;

use crate::{Error, Result};

/// Writes `value` on one line.
///
/// # Errors
///
/// If JSON cannot express it, as with a map whose keys are lists.
pub fn to_string<T: Serialize + ?Sized>(value: &T) -> Result<String> {
    serde_json::to_string(&ser::Spelled(value)).map_err(error)
}

/// Writes `value` indented, with no newline at the end.
///
/// # Errors
///
/// As [`to_string`].
pub fn to_string_pretty<T: Serialize + ?Sized>(value: &T) -> Result<String> {
    serde_json::to_string_pretty(&ser::Spelled(value)).map_err(error)
}

/// Turns `value` into a JSON tree.
///
/// # Errors
///
/// As [`to_string`].
pub fn to_value<T: Serialize + ?Sized>(value: &T) -> Result<Value> {
    serde_json::to_value(ser::Spelled(value)).map_err(error)
}

/// Reads a `T` from text, which may begin with a byte-order mark.
///
/// # Errors
///
/// If the text is not JSON or not a `T`. The message names the key and the line.
pub fn from_str<T: DeserializeOwned>(text: &str) -> Result<T> {
    let mut reader = serde_json::Deserializer::from_str(text.trim_start_matches('\u{feff}'));
    let value = read(&mut reader)?;
    reader.end().map_err(error)?;
    Ok(value)
}

/// Reads a `T` from a JSON tree.
///
/// # Errors
///
/// If the tree is not a `T`. The message names the key.
pub fn from_value<T: DeserializeOwned>(value: &Value) -> Result<T> {
    read(value)
}

fn read<'de, T: DeserializeOwned>(reader: impl Deserializer<'de>) -> Result<T> {
    serde_path_to_error::deserialize(de::Spelled(reader)).map_err(error)
}

fn error(cause: impl Display) -> Error {
    Error::Json { reason: cause.to_string() }
}

fn spell(value: f64) -> Option<&'static str> {
    match value {
        f64::INFINITY => Some("inf"),
        f64::NEG_INFINITY => Some("-inf"),
        _ => value.is_nan().then_some("NaN"),
    }
}

fn unspell(text: &str) -> Option<f64> {
    [f64::NAN, f64::INFINITY, f64::NEG_INFINITY].into_iter().find(|&x| spell(x) == Some(text))
}
