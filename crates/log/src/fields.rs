//! The numbers inside a serialisable value.

use std::fmt;

use serde::Serialize;
use serde::de::{DeserializeSeed, Deserializer, Error, MapAccess, SeqAccess, Visitor};

/// Each number of `value` under its path, in the order of declaration, which a JSON tree would lose.
pub(crate) fn flatten(
    prefix: &str,
    value: &(impl Serialize + ?Sized),
) -> Result<Vec<(String, f64)>, String> {
    let text = stoke_files::json::to_string(value).map_err(|error| error.to_string())?;
    let mut found = Vec::new();
    Field { path: prefix.trim_end_matches('/').into(), found: &mut found }
        .deserialize(&mut serde_json::Deserializer::from_str(&text))
        .map_err(|error| error.to_string())?;
    Ok(found)
}

struct Field<'a> {
    path: String,
    found: &'a mut Vec<(String, f64)>,
}

impl Field<'_> {
    fn child(&mut self, name: impl fmt::Display) -> Field<'_> {
        let slash = if self.path.is_empty() { "" } else { "/" };
        Field { path: format!("{}{slash}{name}", self.path), found: self.found }
    }
}

impl<'de> DeserializeSeed<'de> for Field<'_> {
    type Value = ();

    fn deserialize<D: Deserializer<'de>>(self, deserializer: D) -> Result<(), D::Error> {
        deserializer.deserialize_any(self)
    }
}

impl<'de> Visitor<'de> for Field<'_> {
    type Value = ();

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("any JSON")
    }

    fn visit_f64<E: Error>(self, value: f64) -> Result<(), E> {
        self.found.push((self.path, value));
        Ok(())
    }

    fn visit_i64<E: Error>(self, value: i64) -> Result<(), E> {
        self.visit_f64(value as f64)
    }

    fn visit_u64<E: Error>(self, value: u64) -> Result<(), E> {
        self.visit_f64(value as f64)
    }

    fn visit_bool<E: Error>(self, value: bool) -> Result<(), E> {
        self.visit_f64(value.into())
    }

    fn visit_str<E: Error>(self, text: &str) -> Result<(), E> {
        match text {
            "NaN" => self.visit_f64(f64::NAN),
            "inf" => self.visit_f64(f64::INFINITY),
            "-inf" => self.visit_f64(f64::NEG_INFINITY),
            _ => Ok(()),
        }
    }

    fn visit_unit<E: Error>(self) -> Result<(), E> {
        Ok(())
    }

    fn visit_seq<A: SeqAccess<'de>>(mut self, mut items: A) -> Result<(), A::Error> {
        let mut index = 0usize;
        while items.next_element_seed(self.child(index))?.is_some() {
            index += 1;
        }
        Ok(())
    }

    fn visit_map<A: MapAccess<'de>>(mut self, mut map: A) -> Result<(), A::Error> {
        while let Some(name) = map.next_key::<String>()? {
            map.next_value_seed(self.child(name))?;
        }
        Ok(())
    }
}
