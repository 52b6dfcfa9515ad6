//! Reading a map key by key, so that a key which nothing reads can be refused.

use serde_json::{Map, Number, Value};

/// An error is a reason, to which the caller adds the place.
pub(crate) type Reading<T> = Result<T, String>;

/// The keys of a map that have not been read yet.
pub(crate) struct Fields(pub(crate) Map<String, Value>);

impl Fields {
    /// `example` shows the map that was expected.
    pub(crate) fn of(value: Value, example: &str) -> Reading<Self> {
        match value {
            Value::Object(map) => Ok(Self(map)),
            other => Err(expected(&format!("a map such as {example}"), &other)),
        }
    }

    pub(crate) fn has(&self, key: &str) -> bool {
        self.0.contains_key(key)
    }

    pub(crate) fn take(&mut self, key: &str) -> Option<Value> {
        self.0.remove(key)
    }

    /// Lets `alias` stand for `key`.
    pub(crate) fn alias(&mut self, alias: &str, key: &str) -> Reading<()> {
        match self.take(alias).and_then(|value| self.0.insert(key.into(), value)) {
            Some(_) => Err(format!("`{alias}` and `{key}` mean the same; give one of them")),
            None => Ok(()),
        }
    }

    pub(crate) fn text(&mut self, key: &str) -> Reading<Option<String>> {
        self.read(key, "text", |value| value.as_str().map(String::from))
    }

    pub(crate) fn number(&mut self, key: &str) -> Reading<Option<Numeral>> {
        self.read(key, "a finite number", Numeral::of)
    }

    pub(crate) fn list(&mut self, key: &str) -> Reading<Option<Vec<Value>>> {
        let list = |value: &Value| value.as_array().filter(|list| !list.is_empty()).cloned();
        self.read(key, "a list of one or more values, such as [1, 2]", list)
    }

    /// Refuses any key that is left. `owner` is what has no such key.
    pub(crate) fn finish(self, owner: &str) -> Reading<()> {
        let unknown = |key: &String| Err(format!("{owner} has no key `{}`", key.escape_debug()));
        self.0.keys().next().map_or(Ok(()), unknown)
    }

    fn read<T>(
        &mut self,
        key: &str,
        what: &str,
        of: fn(&Value) -> Option<T>,
    ) -> Reading<Option<T>> {
        let wrong = |value| format!("`{key}` must be {what}, but is {}", excerpt(value));
        self.take(key).as_ref().map(|value| of(value).ok_or_else(|| wrong(value))).transpose()
    }
}

/// A finite number, and how it is written: W&B reads `1` and `1.0` differently.
#[derive(Clone, Copy, Debug)]
pub(crate) enum Numeral {
    Integer(i64),
    Float(f64),
}

impl Numeral {
    /// A number in quotes counts, because PyYAML turns `1e-4` into text and saves it so.
    pub(crate) fn of(value: &Value) -> Option<Self> {
        let number = match value {
            Value::String(text) => text.trim().parse::<Number>().ok()?,
            other => other.as_number()?.clone(),
        };
        number.as_i64().map(Self::Integer).or_else(|| number.as_f64().map(Self::Float))
    }

    pub(crate) fn float(self) -> f64 {
        match self {
            Self::Integer(value) => value as f64,
            Self::Float(value) => value,
        }
    }

    /// The value if it is a whole number, however it is written.
    pub(crate) fn whole(self) -> Option<i64> {
        match self {
            Self::Integer(value) => Some(value),
            Self::Float(x) => (x.fract() == 0.0 && x.abs() < i64::MAX as f64).then_some(x as i64),
        }
    }
}

pub(crate) fn expected(what: &str, found: &Value) -> String {
    format!("expected {what}, found {}", excerpt(found))
}

fn excerpt(value: &Value) -> String {
    let text = value.to_string();
    match text.char_indices().nth(60) {
        Some((end, _)) => format!("{}...", &text[..end]),
        None => text,
    }
}
