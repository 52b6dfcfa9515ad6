//! The messages between the bridge and a worker. All numbers are little-endian.
//!
//! On the socket, a message is a `u64` length and that many bytes. The first byte of all comes with the
//! [mailbox](super::mailbox), which short messages may take in its place. The first request is the setup, in JSON, and
//! its reply a [`Hello`]. Every later request begins with a command:
//!
//! | command | then, for each env | reply, for each env |
//! |---|---|---|
//! | [`RESET`] | [`Start`]: a `u8` kind and a `u64` seed | observation, unless it is skipped |
//! | [`STEP`] | the bytes of the action's leaves | `f64` reward, `u8` terminated, `u8` truncated, observation; and another observation if the env then reset itself |
//! | [`RENDER`] | one `i32` index in all | nothing, or `i32` width, `i32` height and the pixels |
//! | [`CALL`] | a [`Call`](crate::Call) | its result |
//! | [`SAVE`] | the bytes that it may take | its journal |
//! | [`RESTORE`] | its journal, and the seconds allowed | null, or why it needs a reset |
//!
//! The last three have a JSON list in each direction, with an element for each env.
//!
//! A PettingZoo env has an action for each of its agents, and a part of the reply for each: the step if the agent is in the
//! game. If it is not, or has just left, or all are reset, an [`Entry`] follows as a `u8`, and an observation if it enters.
//! The envs of a vector env have entries too.
//!
//! An observation is the bytes of its leaves; an `i32` count of info values, an `f64` for each, and then an `i32` length
//! and a name for each; and the action mask's `i32` length (-1 for none) and bytes.
//!
//! A reply begins with a status. Any but 0 is followed by the `i32` index of the env within the
//! worker (-1 for none) and a message.

use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::Value;
use stoke_spaces::{Sample, Space};

use crate::{Error, Frame, Observation, Result, Step};

pub(super) const RESET: u8 = 0;
pub(super) const STEP: u8 = 1;
pub(super) const RENDER: u8 = 2;
pub(super) const CALL: u8 = 3;
pub(super) const SAVE: u8 = 4;
pub(super) const RESTORE: u8 = 5;

/// The bits of the NaN that stands for an info value which this env lacks.
const NOT_GIVEN: u64 = u64::MAX;

const OK: u8 = 0;
const BAD_CONFIG: u8 = 2;
const NOT_INSTALLED: u8 = 3;

/// What a worker says of the envs that it has made.
#[derive(Deserialize, PartialEq)]
pub(super) struct Hello {
    pub(super) observations: Description,
    pub(super) actions: Description,
    /// The agents of a PettingZoo env.
    #[serde(default)]
    pub(super) agents: Vec<String>,
    /// Whether an [`Entry`] precedes each episode.
    #[serde(default)]
    pub(super) has_entries: bool,
    pub(super) warnings: Vec<String>,
    pub(super) versions: Vec<(String, String)>,
}

/// What becomes of an agent that is not in the middle of an episode.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Entry {
    Absent,
    /// The agent is among the first of a new game.
    Starts,
    /// The agent enters a game that is under way.
    Joins,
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
    /// A leaf, as [`Space`] saves it.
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
            Self::Saved(saved) => {
                return Space::deserialize(saved).map_err(|error| invalid(&error));
            }
        }
        .map_err(|error| invalid(&error))
    }
}

/// What a reset does to one env.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Start {
    Unseeded,
    Seeded(u64),
    Skipped,
}

impl Start {
    pub(super) fn write(self, out: &mut Vec<u8>) -> Result<()> {
        let (kind, seed) = match self {
            Self::Unseeded => (0, 0),
            Self::Seeded(seed) => (1, seed),
            Self::Skipped => (2, 0),
        };
        out.push(kind);
        out.extend(u64::to_le_bytes(seed));
        Ok(())
    }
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

    pub(super) fn json<T: DeserializeOwned>(&mut self) -> Result<T> {
        serde_json::from_slice(self.rest()).map_err(|_| malformed())
    }

    pub(super) fn entry(&mut self) -> Result<Entry> {
        let [entry] = self.array()?;
        let entries = [Entry::Absent, Entry::Starts, Entry::Joins];
        entries.get(usize::from(entry)).copied().ok_or_else(malformed)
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
        let count = self.size()?;
        for &value in self.bytes(count * size_of::<f64>())?.as_chunks().0 {
            let length = self.size()?;
            let name = str::from_utf8(self.bytes(length)?).map_err(|_| malformed())?;
            match u64::from_le_bytes(value) {
                NOT_GIVEN => {}
                bits => out.info_mut().set(name, f64::from_bits(bits)),
            }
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
pub(super) fn malformed() -> Error {
    Error::Worker("a Python worker sent a malformed reply".into())
}
