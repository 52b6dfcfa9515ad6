use serde::de::DeserializeOwned;
use serde_json::{Map, Value};

use crate::{AtariConfig, Error, PythonWrapper, Result};

/// Which env a [`Registry`](crate::Registry) is to make, and how.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct EnvConfig {
    /// A registered id, `gym:` and a Gymnasium id, or `pettingzoo:` and a module that has `parallel_env`.
    pub id: String,
    /// The env's keyword arguments, as for `gymnasium.make`. Every env takes `max_episode_steps`.
    pub kwargs: Map<String, Value>,
    /// What to put around a Python env, innermost first.
    pub wrappers: Vec<PythonWrapper>,
    /// Seeds Python's global generators before an env is made, for one whose constructor draws from them.
    pub seed: Option<u64>,
    /// Whether the env is for evaluation rather than training.
    pub evaluation: bool,
    /// Whether the env will be asked to render. Built-in envs always can.
    pub render: bool,
    /// The threads or processes of a vector env. `None` gives registered envs one thread, and
    /// lets the Gymnasium bridge choose.
    pub workers: Option<usize>,
    /// The preprocessing of an Atari game. Other envs ignore it.
    pub atari: AtariConfig,
}

impl EnvConfig {
    /// The default settings for the env `id`.
    pub fn new(id: impl Into<String>) -> Self {
        Self { id: id.into(), ..Self::default() }
    }

    /// Sets a keyword argument.
    #[must_use]
    pub fn with_kwarg(mut self, name: &str, value: impl Into<Value>) -> Self {
        self.kwargs.insert(name.to_owned(), value.into());
        self
    }

    /// Reads the keyword arguments into a factory's own type. Errors name the argument; give the
    /// type `#[serde(deny_unknown_fields)]` so that a misspelt one is an error too.
    pub fn parse_kwargs<T: DeserializeOwned>(&self) -> Result<T> {
        serde_path_to_error::deserialize(&self.kwargs).map_err(|error| {
            Error::InvalidConfig(format!("invalid keyword argument for {}: {error}", self.id))
        })
    }
}
