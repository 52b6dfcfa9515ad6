//! Passing serde values between ranks.

use std::any::type_name;
use std::fmt::Display;

use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::link::Link;
use crate::{Error, Result, World};

impl World {
    /// Rank 0's `value`, on every rank. The others' are dropped, so they may pass `None` or any
    /// placeholder. Collective.
    ///
    /// Values travel as MessagePack, which keeps every bit of floats and of 128-bit integers. As in
    /// JSON, `Some(None)` and `Some(())` arrive as `None`. Rank 0 gets what arrives too, so all agree.
    ///
    /// # Errors
    ///
    /// If the ranks' types differ, or the value cannot be serialised and read back.
    pub fn broadcast<T: Serialize + DeserializeOwned>(&self, value: T) -> Result<T> {
        self.collective(value, |link, value| {
            let own = if self.is_root() { encode(&value) } else { Ok(Vec::new()) };
            decode(&link.broadcast(&format!("broadcast of {}", type_name::<T>()), own)?)
        })
    }

    /// Each rank's `value`, in rank order, on every rank. They travel as in
    /// [`broadcast`](Self::broadcast), and may differ in length. Collective.
    ///
    /// # Errors
    ///
    /// If the ranks' types differ, or a value cannot be serialised and read back.
    pub fn all_gather<T: Serialize + DeserializeOwned>(&self, value: T) -> Result<Vec<T>> {
        self.collective(vec![value], |link, own| link.gather_values("all_gather", &own[0]))
    }
}

impl Link<'_> {
    /// Each rank's value.
    pub(crate) fn gather_values<T>(&self, call: &str, own: &T) -> Result<Vec<T>>
    where
        T: Serialize + DeserializeOwned,
    {
        let all = self.all_gather(&format!("{call} of {}", type_name::<T>()), encode(own))?;
        all.iter().map(|bytes| decode(bytes)).collect()
    }
}

pub(crate) fn encode<T: Serialize>(value: &T) -> Result<Vec<u8>> {
    // Without the fields' names, serde's tags and `skip_serializing_if` could not be read back.
    rmp_serde::to_vec_named(value).map_err(|cause| refused::<T>(&cause))
}

pub(crate) fn decode<T: DeserializeOwned>(bytes: &[u8]) -> Result<T> {
    rmp_serde::from_slice(bytes).map_err(|cause| refused::<T>(&cause))
}

fn refused<T>(cause: &dyn Display) -> Error {
    Error::Value { type_name: type_name::<T>(), cause: cause.to_string() }
}
