//! Saved state as JSON.

use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::Value;

use crate::{Error, Result};

pub(crate) fn save(state: impl Serialize) -> Option<Value> {
    serde_json::to_value(state).ok()
}

pub(crate) fn read<T: DeserializeOwned>(state: &Value) -> Result<T> {
    T::deserialize(state).map_err(|error| Error::InvalidState(error.to_string()))
}
