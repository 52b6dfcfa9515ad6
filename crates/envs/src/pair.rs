use stoke_rng::derive_seed;

use crate::{Env, EnvConfig, Error, Registry, Result, VecEnv};

/// Envs to train on and an env to evaluate on, already reset with separate seeds.
///
/// ```
/// use stoke_envs::{EnvConfig, EnvPair, Registry};
///
/// let mut envs = EnvPair::new(&Registry::builtin(), &EnvConfig::new("Acrobot-v1"), 8, 0)?;
/// assert_eq!(envs.training.last_step().observations().len(), 8);
/// assert!(envs.evaluation.render(0)?.is_some());
/// # Ok::<(), stoke_envs::Error>(())
/// ```
#[derive(Debug)]
#[doc(alias = "env_id_to_envs")]
#[non_exhaustive]
pub struct EnvPair {
    /// The envs to train on.
    pub training: Box<dyn VecEnv>,
    /// One env, made with [`evaluation`](EnvConfig::evaluation) and [`render`](EnvConfig::render) on.
    pub evaluation: Box<dyn VecEnv>,
    /// What `training` was reset with.
    pub training_seed: u64,
    /// What `evaluation` was reset with. Reset with it again to evaluate on the same episodes.
    pub evaluation_seed: u64,
}

impl EnvPair {
    /// Makes `num_envs` training envs and one evaluation env of the id in `config`.
    pub fn new(
        registry: &Registry,
        config: &EnvConfig,
        num_envs: usize,
        seed: u64,
    ) -> Result<Self> {
        let make = |evaluation: bool, num_envs, seed| {
            let render = evaluation || config.render;
            let config = EnvConfig { evaluation, render, ..config.clone() };
            let mut envs = registry.make_vec_with(&config, num_envs)?;
            envs.reset(seed)?;
            Ok::<_, Error>(envs)
        };
        let [training_seed, evaluation_seed] = [0, 1].map(|role| derive_seed(seed, role));
        Ok(Self {
            training: make(false, num_envs, training_seed)?,
            evaluation: make(true, 1, evaluation_seed)?,
            training_seed,
            evaluation_seed,
        })
    }

    /// Does the same with a factory, as [`Registry::register_with`] takes, in place of an id.
    pub fn from_factory<E: Env + 'static>(
        factory: impl Fn(&EnvConfig) -> Result<E> + Send + Sync + 'static,
        config: &EnvConfig,
        num_envs: usize,
        seed: u64,
    ) -> Result<Self> {
        let mut registry = Registry::empty();
        registry.register_with(&config.id, factory)?;
        Self::new(&registry, config, num_envs, seed)
    }
}
