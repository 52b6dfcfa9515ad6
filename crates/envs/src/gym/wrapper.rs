//! A Python wrapper by name.

use serde::{Deserialize, Serialize};
use serde_json::{Map, Value, json};

/// A wrapper around a Python env: a class or a function that takes the env. It is written as in RL Baselines3 Zoo, either
/// `module.Name` or `{module.Name: {keyword: value}}`.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(try_from = "Value", into = "Value")]
pub struct PythonWrapper {
    name: String,
    kwargs: Map<String, Value>,
}

impl PythonWrapper {
    /// The one of this dotted name, such as `gymnasium.wrappers.ClipReward`.
    pub fn new(name: impl Into<String>) -> Self {
        Self { name: name.into(), kwargs: Map::new() }
    }

    /// Sets a keyword argument.
    #[must_use]
    pub fn with_kwarg(mut self, name: &str, value: impl Into<Value>) -> Self {
        self.kwargs.insert(name.to_owned(), value.into());
        self
    }

    pub(crate) fn name(&self) -> &str {
        &self.name
    }

    pub(crate) fn kwargs(&self) -> &Map<String, Value> {
        &self.kwargs
    }
}

impl TryFrom<Value> for PythonWrapper {
    type Error = String;

    fn try_from(value: Value) -> Result<Self, String> {
        let only = value.as_object().filter(|map| map.len() == 1).and_then(|map| map.iter().next());
        match (&value, only) {
            (Value::String(name), _) | (_, Some((name, Value::Null))) => Ok(Self::new(name)),
            (_, Some((name, Value::Object(kwargs)))) => {
                Ok(Self { name: name.clone(), kwargs: kwargs.clone() })
            }
            _ => Err(format!(
                "a wrapper is `module.Name` or `{{module.Name: {{keyword: value}}}}`, not {value}"
            )),
        }
    }
}

impl From<PythonWrapper> for Value {
    fn from(PythonWrapper { name, kwargs }: PythonWrapper) -> Self {
        if kwargs.is_empty() { name.into() } else { json!({ name: kwargs }) }
    }
}
