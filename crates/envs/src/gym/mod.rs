//! The bridge to Gymnasium.

use crate::{Env, EnvConfig, EnvError, VecEnv};

pub(crate) fn make_vec(config: &EnvConfig, _num_envs: usize) -> Result<Box<dyn VecEnv>, EnvError> {
    config.atari.validate()?;
    Err(EnvError::other("no bridge"))
}

pub(crate) fn make(_config: &EnvConfig) -> Result<Box<dyn Env>, EnvError> {
    Err(EnvError::other("no bridge"))
}
