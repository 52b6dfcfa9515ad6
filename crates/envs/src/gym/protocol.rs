//! The messages between the bridge and a worker. All numbers are little-endian.
//!
//! A message is a `u64` length and that many bytes. The first request is the setup, in JSON, and
//! its reply a [`Hello`]. Every later request begins with a command:
//!
//! | command | then, for each env | reply, for each env |
//! |---|---|---|
//! | [`RESET`] | `u8` whether to seed, `u64` seed | observation |
//! | [`STEP`] | the bytes of the action's leaves | `f64` reward, `u8` terminated, `u8` truncated, observation; and another observation if the env then reset itself |
//! | [`RENDER`] | one `i32` index in all | nothing, or `i32` width, `i32` height and the pixels |
//!
//! A PettingZoo env has an action for each of its agents, and a part of the reply for each: the step if the agent is in the
//! game. If it is not, or has just left, or all are reset, a `u8` follows that tells whether it enters, and if so an observation.
//!
//! An observation is the bytes of its leaves; an `i32` count of info values, each an `i32` length,
//! a name and an `f64`; and the action mask's `i32` length (-1 for none) and bytes.
//!
//! A reply begins with a status. Any but 0 is followed by the `i32` index of the env within the
//! worker (-1 for none) and a message.

use serde::Deserialize;
use serde_json::Value;
use stoke_spaces::{MultiBinary, MultiDiscrete, Sample, Space};

use crate::{Error, Frame, Observation, Result, Step};

pub(super) const RESET: u8 = 0;
pub(super) const STEP: u8 = 1;
pub(super) const RENDER: u8 = 2;

const OK: u8 = 0;
const BAD_CONFIG: u8 = 2;
const NOT_INSTALLED: u8 = 3;

/// What a worker says of the envs that it has made.
#[derive(Deserialize, PartialEq)]
pub(super) struct Hello {
    pub(super) observations: Description,
    pub(super) actions: Description,
    /// Those of a PettingZoo env.
    pub(super) agents: Vec<String>,
    pub(super) warnings: Vec<String>,
    pub(super) versions: Vec<(String, String)>,
}

/// A Gymnasium space.
#[derive(Deserialize, PartialEq)]
#[serde(tag = "type", rename_all = "snake_case")]
pub(super) enum Description {
    Dict {
        members: Vec<(String, Description)>,
    },
    Tuple {
        members: Vec<(String, Description)>,
    },
    MultiDiscrete {
        nvec: Vec<usize>,
        start: Vec<i64>,
        shape: Vec<usize>,
    },
    MultiBinary {
        shape: Vec<usize>,
    },
    /// A Box or a Discrete, as [`Space`] saves them.
    #[serde(untagged)]
    Saved(Value),
}

impl Description {
    pub(super) fn to_space(&self, path: &str) -> Result<Space> {
        let spaces = |members: &[(String, Self)]| -> Result<Vec<_>, _> {
            members.iter().map(|(key, member)| member.to_space(&format!("{path}.{key}"))).collect()
        };
        let invalid = |error: &dyn std::error::Error| {
            Error::InvalidConfig(format!("the space of {path} is not supported: {error}"))
        };
        match self {
            Self::Dict { members } => {
                Space::ordered_dict(members.iter().map(|(key, _)| key).zip(spaces(members)?))
            }
            Self::Tuple { members } => Space::tuple(spaces(members)?),
            Self::MultiDiscrete { nvec, start, shape } => {
                MultiDiscrete::new(nvec, start, shape).map(Space::MultiDiscrete)
            }
            Self::MultiBinary { shape } => MultiBinary::new(shape).map(Space::MultiBinary),
            Self::Saved(saved) => {
                return Space::deserialize(saved).map_err(|error| invalid(&error));
            }
        }
        .map_err(|error| invalid(&error))
    }
}

pub(super) fn write_seed(seed: Option<u64>, out: &mut Vec<u8>) {
    out.push(seed.is_some().into());
    out.extend(seed.unwrap_or(0).to_le_bytes());
}

pub(super) fn write_action(action: &Sample, out: &mut Vec<u8>) -> Result<()> {
    for leaf in action.leaves() {
        out.extend_from_slice(leaf.as_bytes()?);
    }
    Ok(())
}

/// The part of a reply that is still to be read.
pub(super) struct Reader<'a>(&'a [u8]);

impl<'a> Reader<'a> {
    /// Reads the status of a reply from the worker whose envs start at `first_env`.
    pub(super) fn open(reply: &'a [u8], first_env: usize) -> Result<Self> {
        let mut reader = Self(reply);
        let [status] = reader.array()?;
        if status == OK {
            return Ok(reader);
        }
        let env = reader.count()?;
        let message = String::from_utf8_lossy(reader.rest()).into_owned();
        let error = match status {
            BAD_CONFIG => Error::InvalidConfig(message),
            NOT_INSTALLED => Error::NotInstalled(message),
            _ => Error::Python(message),
        };
        Err(match env {
            Some(env) => error.in_env(first_env + env),
            None => error,
        })
    }

    pub(super) fn hello(&mut self) -> Result<Hello> {
        serde_json::from_slice(self.rest()).map_err(|_| malformed())
    }

    pub(super) fn flag(&mut self) -> Result<bool> {
        self.array().map(|[flag]| flag != 0)
    }

    pub(super) fn step(&mut self) -> Result<Step> {
        let reward = f64::from_le_bytes(self.array()?);
        let [terminated, truncated] = self.array()?;
        Ok(Step::new(reward).with_terminated(terminated != 0).with_truncated(truncated != 0))
    }

    pub(super) fn sample(&mut self, out: &mut Sample) -> Result<()> {
        for leaf in out.leaves_mut() {
            let bytes = leaf.as_mut_bytes()?;
            bytes.copy_from_slice(self.bytes(bytes.len())?);
        }
        Ok(())
    }

    /// Reads the info and the action mask, by way of the buffer `mask`.
    pub(super) fn extras(&mut self, mask: &mut Vec<bool>, out: &mut Observation) -> Result<()> {
        for _ in 0..self.size()? {
            let length = self.size()?;
            let name = str::from_utf8(self.bytes(length)?).map_err(|_| malformed())?;
            out.info_mut().set(name, f64::from_le_bytes(self.array()?));
        }
        if let Some(length) = self.count()? {
            mask.clear();
            mask.extend(self.bytes(length)?.iter().map(|&allowed| allowed != 0));
            out.set_action_mask(mask);
        }
        Ok(())
    }

    pub(super) fn frame(&mut self) -> Result<Option<Frame>> {
        if self.0.is_empty() {
            return Ok(None);
        }
        Frame::new(self.size()?, self.size()?, self.rest().to_vec()).map(Some)
    }

    /// Checks that nothing is left over.
    pub(super) fn finish(self) -> Result<()> {
        if self.0.is_empty() { Ok(()) } else { Err(malformed()) }
    }

    pub(super) fn bytes(&mut self, length: usize) -> Result<&'a [u8]> {
        self.0.split_off(..length).ok_or_else(malformed)
    }

    fn rest(&mut self) -> &'a [u8] {
        std::mem::take(&mut self.0)
    }

    fn array<const N: usize>(&mut self) -> Result<[u8; N]> {
        self.bytes(N)?.try_into().map_err(|_| malformed())
    }

    fn count(&mut self) -> Result<Option<usize>> {
        Ok(i32::from_le_bytes(self.array()?).try_into().ok())
    }

    fn size(&mut self) -> Result<usize> {
        self.count()?.ok_or_else(malformed)
    }
}

#[cold]
fn malformed() -> Error {
    Error::Worker("a Python worker sent a malformed reply".into())
}
