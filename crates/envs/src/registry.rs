use std::collections::BTreeMap;
use std::fmt;
use std::sync::Arc;

use crate::{CartPole, Env, EnvConfig, EnvError, Pendulum, SyncVecEnv, TimeLimit, VecEnv, vector};

/// What the ids of Gymnasium envs begin with.
const GYM: &str = "gym:";

type Factory = Arc<dyn Fn(&EnvConfig) -> Result<Box<dyn Env>, EnvError> + Send + Sync>;

/// Makes envs by id. It is a plain value: there is no global registry.
#[derive(Clone)]
pub struct Registry {
    factories: BTreeMap<String, Factory>,
}

impl Registry {
    /// Creates a registry with no envs.
    pub fn empty() -> Self {
        Self { factories: BTreeMap::new() }
    }

    /// Creates a registry of the built-in envs, with Gymnasium's ids and time limits.
    ///
    /// | id | env | steps |
    /// |---|---|---|
    /// | `CartPole-v1` | [`CartPole`] | 500 |
    /// | `Pendulum-v1` | [`Pendulum`] | 200 |
    pub fn builtin() -> Self {
        let factories = [
            ("CartPole-v1", erase(|| TimeLimit::new(CartPole::new(), 500))),
            ("Pendulum-v1", erase(|| TimeLimit::new(Pendulum::new(), 200))),
        ];
        Self { factories: factories.map(|(id, factory)| (id.to_owned(), factory)).into() }
    }

    /// Adds an env under an id that is not yet taken.
    pub fn register<E: Env + 'static>(
        &mut self,
        id: &str,
        factory: impl Fn() -> Result<E, EnvError> + Send + Sync + 'static,
    ) -> Result<(), EnvError> {
        if self.factories.contains_key(id) {
            return Err(EnvError::DuplicateId(id.to_owned()));
        }
        self.factories.insert(id.to_owned(), erase(factory));
        Ok(())
    }

    /// The registered ids, sorted.
    pub fn ids(&self) -> impl Iterator<Item = &str> {
        self.factories.keys().map(String::as_str)
    }

    /// Makes one env. The error for an unknown id lists the known ones and names the nearest.
    pub fn make(&self, id: &str) -> Result<Box<dyn Env>, EnvError> {
        self.make_with(&EnvConfig::new(id))
    }

    /// Makes a vector env of `num_envs` copies, from 1 to [`SyncVecEnv::MAX_ENVS`].
    pub fn make_vec(&self, id: &str, num_envs: usize) -> Result<Box<dyn VecEnv>, EnvError> {
        self.make_vec_with(&EnvConfig::new(id), num_envs)
    }

    /// Makes one env with the given settings.
    pub fn make_with(&self, config: &EnvConfig) -> Result<Box<dyn Env>, EnvError> {
        if config.id.starts_with(GYM) {
            return crate::gym::make(config);
        }
        self.factory(&config.id)?(config)
    }

    /// Makes a vector env of `num_envs` copies with the given settings.
    pub fn make_vec_with(
        &self,
        config: &EnvConfig,
        num_envs: usize,
    ) -> Result<Box<dyn VecEnv>, EnvError> {
        vector::check_env_count(num_envs)?;
        if config.id.starts_with(GYM) {
            return crate::gym::make_vec(config, num_envs);
        }
        let factory = self.factory(&config.id)?;
        let envs: Result<Vec<_>, _> = (0..num_envs).map(|_| factory(config)).collect();
        Ok(Box::new(SyncVecEnv::from_boxed(envs?)?))
    }

    fn factory(&self, id: &str) -> Result<&Factory, EnvError> {
        self.factories.get(id).ok_or_else(|| EnvError::UnknownId {
            id: id.to_owned(),
            nearest: self.nearest(id).map(str::to_owned),
            known: self.ids().map(str::to_owned).collect(),
        })
    }

    fn nearest(&self, id: &str) -> Option<&str> {
        const CLOSE: f64 = 0.8;
        let id = id.to_lowercase();
        self.ids()
            .map(|known| (strsim::jaro_winkler(&id, &known.to_lowercase()), known))
            .filter(|&(likeness, _)| likeness >= CLOSE)
            .max_by(|a, b| a.0.total_cmp(&b.0))
            .map(|(_, known)| known)
    }
}

fn erase<E: Env + 'static>(
    factory: impl Fn() -> Result<E, EnvError> + Send + Sync + 'static,
) -> Factory {
    Arc::new(move |_| Ok(Box::new(factory()?)))
}

impl fmt::Debug for Registry {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_set().entries(self.ids()).finish()
    }
}
