//! The keys of a struct, as its `Deserialize` declares them.

use std::any::type_name;

use serde::de::{self, DeserializeOwned, Deserializer, Visitor};

use crate::Error;

type Names = &'static [&'static str];

pub(crate) fn of<T: DeserializeOwned>() -> Result<Names, Error> {
    let mut fields = None;
    // The probe fails on purpose, once it has been told the fields.
    let _ = T::deserialize(Probe(&mut fields));
    fields.ok_or_else(|| Error::Settings {
        reason: format!("`{}` must be a struct with no flattened field", type_name::<T>()),
    })
}

pub(crate) fn shared_key(key: &str) -> Error {
    Error::Settings { reason: format!("both types of the pair have the key `{key}`") }
}

struct Probe<'a>(&'a mut Option<Names>);

impl<'de> Deserializer<'de> for Probe<'_> {
    type Error = de::value::Error;

    fn deserialize_any<V: Visitor<'de>>(self, _: V) -> Result<V::Value, Self::Error> {
        Err(de::Error::custom("a probe has no value"))
    }

    fn deserialize_struct<V>(self, _: &str, fields: Names, v: V) -> Result<V::Value, Self::Error>
    where
        V: Visitor<'de>,
    {
        *self.0 = Some(fields);
        self.deserialize_any(v)
    }

    fn deserialize_newtype_struct<V>(self, _: &str, visitor: V) -> Result<V::Value, Self::Error>
    where
        V: Visitor<'de>,
    {
        visitor.visit_newtype_struct(self)
    }

    serde::forward_to_deserialize_any! {
        bool i8 i16 i32 i64 i128 u8 u16 u32 u64 u128 f32 f64 char str string bytes byte_buf option
        unit unit_struct seq tuple tuple_struct map enum identifier ignored_any
    }
}
