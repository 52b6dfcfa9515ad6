//! The bridge to Gymnasium and PettingZoo: envs in Python worker processes, whose source is in `python/`.

mod caller;
#[cfg_attr(not(all(target_os = "linux", target_arch = "x86_64")), path = "no_mailbox.rs")]
mod mailbox;
mod output;
mod pool;
mod process;
mod protocol;
mod resume;
mod single;
mod vector;
mod worker;
mod wrapper;

pub use caller::PythonCaller;
use serde::Serialize;
pub use wrapper::PythonWrapper;

use crate::{Env, EnvConfig, Error, Result, VecEnv};

/// The kinds of Python env, as their ids begin.
#[derive(Clone, Copy, PartialEq, Serialize)]
#[serde(rename_all = "lowercase")]
pub(crate) enum Kind {
    Gym,
    Vector,
    Envpool,
    Pettingzoo,
}

impl Kind {
    /// The kind and the rest of an id, if that is a Python env's.
    pub(crate) fn split(id: &str) -> Option<(Self, &str)> {
        let (prefix, name) = id.split_once(':')?;
        let kind = match prefix {
            "gym" => Self::Gym,
            "vector" => Self::Vector,
            "envpool" => Self::Envpool,
            "pettingzoo" => Self::Pettingzoo,
            _ => return None,
        };
        Some((kind, name))
    }

    /// Whether this id stands for an object of a [`PythonCaller`].
    pub(crate) fn is_callers(id: &str) -> bool {
        Self::split(id).is_some_and(|(_, name)| name.starts_with(caller::OWN))
    }

    /// Whether the env of this id holds many, and steps them itself.
    pub(crate) fn is_vector(id: &str) -> bool {
        matches!(Self::split(id), Some((Self::Vector | Self::Envpool, _)))
    }
}

pub(crate) fn make_vec(
    config: &EnvConfig,
    caller: Option<&PythonCaller>,
    num_envs: usize,
) -> Result<Box<dyn VecEnv>> {
    let fixed = caller.and_then(|caller| caller.num_envs).filter(|_| config.evaluation);
    Ok(Box::new(vector::GymVecEnv::new(config, caller, fixed.unwrap_or(num_envs))?))
}

pub(crate) fn make(config: &EnvConfig, caller: Option<&PythonCaller>) -> Result<Box<dyn Env>> {
    let several = match Kind::split(&config.id) {
        Some((Kind::Gym, _)) => return Ok(Box::new(single::GymEnv::new(config, caller)?)),
        Some((Kind::Pettingzoo, _)) => "agents",
        _ => "envs",
    };
    Err(Error::InvalidConfig(format!(
        "{} has several {several}, so make a vector env of it",
        config.id
    )))
}
