//! The bridge to Gymnasium and PettingZoo: envs in Python worker processes, whose source is in `python/`.

mod output;
mod pool;
mod process;
mod protocol;
mod single;
mod vector;
mod worker;
mod wrapper;

pub use wrapper::PythonWrapper;

use crate::{Env, EnvConfig, Error, Result, VecEnv};

/// What the ids of Gymnasium's envs begin with, and those of PettingZoo's.
const GYM: &str = "gym:";
const PETTINGZOO: &str = "pettingzoo:";

/// Whether the env of this id runs in Python.
pub(crate) fn is_bridged(id: &str) -> bool {
    id.starts_with(GYM) || id.starts_with(PETTINGZOO)
}

pub(crate) fn make_vec(config: &EnvConfig, num_envs: usize) -> Result<Box<dyn VecEnv>> {
    Ok(Box::new(vector::GymVecEnv::new(config, num_envs)?))
}

pub(crate) fn make(config: &EnvConfig) -> Result<Box<dyn Env>> {
    if config.id.starts_with(PETTINGZOO) {
        return Err(Error::InvalidConfig(format!(
            "{} has several agents, so make a vector env of it",
            config.id
        )));
    }
    Ok(Box::new(single::GymEnv::new(config)?))
}
