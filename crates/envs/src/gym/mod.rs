//! The bridge to Gymnasium: envs in Python worker processes, whose source is in `python/`.

mod output;
mod pool;
mod process;
mod protocol;
mod single;
mod vector;
mod worker;

use crate::{Env, EnvConfig, Result, VecEnv};

pub(crate) fn make_vec(config: &EnvConfig, num_envs: usize) -> Result<Box<dyn VecEnv>> {
    Ok(Box::new(vector::GymVecEnv::new(config, num_envs)?))
}

pub(crate) fn make(config: &EnvConfig) -> Result<Box<dyn Env>> {
    Ok(Box::new(single::GymEnv::new(config)?))
}
