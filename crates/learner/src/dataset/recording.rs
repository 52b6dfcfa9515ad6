//! Writes what is played as a data set.

use std::path::Path;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use burn::tensor::TensorData;
use stoke_ckpt::Weights;
use stoke_envs::{Episode, VecEnv, VecStep};
use stoke_spaces::{Batch, Space};

use super::{data_of, key_of};
use crate::checks::require;
use crate::{AgentResult, Result};

/// The steps that some envs take, kept in memory until they are [saved](Self::save) for an [`Offline`](crate::Offline) algorithm.
///
/// The file is safetensors, with a row for each step in `observations`, `actions`, `rewards`, `next_observations`,
/// `terminations` and `truncations`. All are as the env gives and takes them, and a Dict's are `observations.KEY`.
#[derive(Debug)]
pub struct Recording {
    spaces: [Space; 2],
    tracks: Arc<Mutex<Vec<Track>>>,
}

/// The steps of one env.
#[derive(Debug)]
struct Track {
    before: Batch,
    actions: Batch,
    after: Batch,
    rewards: Vec<f32>,
    /// Whether each step terminated, and whether it was truncated.
    ends: Vec<[bool; 2]>,
    /// The first step of the episode that is going on.
    start: usize,
    /// The steps of each episode that has ended.
    episodes: Vec<std::ops::Range<usize>>,
}

impl Track {
    fn new([observations, actions]: &[Space; 2]) -> Self {
        let (before, after, actions) =
            (Batch::new(observations), Batch::new(observations), Batch::new(actions));
        let (rewards, ends, episodes) = Default::default();
        Self { before, actions, after, rewards, ends, start: 0, episodes }
    }
}

fn locked(tracks: &Mutex<Vec<Track>>) -> MutexGuard<'_, Vec<Track>> {
    tracks.lock().unwrap_or_else(PoisonError::into_inner)
}

impl Recording {
    /// A recording of `envs`, and the envs to step in their place.
    ///
    /// # Errors
    ///
    /// If they are games of several agents, or their actions have several parts.
    pub fn of(envs: Box<dyn VecEnv>) -> Result<(Self, Box<dyn VecEnv>)> {
        let spaces = [envs.observation_space().clone(), envs.action_space().clone()];
        require(envs.agents().is_empty(), "a recorded env", "of one agent", envs.agents())?;
        let is_plain = !matches!(spaces[1], Space::Dict(_) | Space::Tuple(_));
        require(is_plain, "recorded actions", "no Dict or Tuple", format_args!("{}", spaces[1]))?;
        let tracks =
            Arc::new(Mutex::new((0..envs.num_envs()).map(|_| Track::new(&spaces)).collect()));
        Ok((Self { spaces, tracks: Arc::clone(&tracks) }, Box::new(Recorded { envs, tracks })))
    }

    /// Writes, for each of `episodes`, the next whole episode of its env.
    ///
    /// # Errors
    ///
    /// If there is none, or the file cannot be written.
    pub fn save(&self, episodes: &[Episode], path: impl AsRef<Path>) -> AgentResult<()> {
        let (tracks, mut all) = (locked(&self.tracks), Track::new(&self.spaces));
        for (env, track) in tracks.iter().enumerate() {
            let count = episodes.iter().filter(|episode| episode.env == env).count();
            for steps in track.episodes.iter().take(count) {
                all.before.append_rows(&track.before, steps.clone())?;
                all.actions.append_rows(&track.actions, steps.clone())?;
                all.after.append_rows(&track.after, steps.clone())?;
                all.rewards.extend(&track.rewards[steps.clone()]);
                all.ends.extend(&track.ends[steps.clone()]);
            }
        }
        let (rows, mut file) = (all.rewards.len(), Weights::default());
        if rows == 0 {
            return Err("no episode has ended, so there is nothing to record".into());
        }
        for (name, batch) in [("observations", all.before), ("next_observations", all.after)] {
            for ((path, _), leaf) in self.spaces[0].leaves().into_iter().zip(batch.leaves()) {
                file.insert(&key_of(name, &path), data_of(leaf)?)?;
            }
        }
        file.insert("actions", data_of(&all.actions)?)?;
        file.insert("rewards", TensorData::new(all.rewards, [rows]))?;
        for (at, key) in ["terminations", "truncations"].into_iter().enumerate() {
            file.insert(
                key,
                TensorData::new(all.ends.iter().map(|ends| ends[at]).collect(), [rows]),
            )?;
        }
        Ok(file.save(path)?)
    }
}

struct Recorded {
    envs: Box<dyn VecEnv>,
    tracks: Arc<Mutex<Vec<Track>>>,
}

impl VecEnv for Recorded {
    fn num_envs(&self) -> usize {
        self.envs.num_envs()
    }

    fn observation_space(&self) -> &Space {
        self.envs.observation_space()
    }

    fn action_space(&self) -> &Space {
        self.envs.action_space()
    }

    fn reset(&mut self, seed: u64) -> stoke_envs::Result<&VecStep> {
        locked(&self.tracks).iter_mut().for_each(|track| track.start = track.rewards.len());
        self.envs.reset(seed)
    }

    fn step(&mut self, actions: &Batch) -> stoke_envs::Result<&VecStep> {
        let (mut tracks, last) = (locked(&self.tracks), self.envs.last_step());
        let active: Vec<_> = (0..tracks.len()).filter(|&env| !last.is_paused(env)).collect();
        let before = last.observations().clone();
        let outcome = self.envs.step(actions)?;
        for env in active {
            let track = &mut tracks[env];
            track.before.append_rows(&before, [env])?;
            track.actions.append_rows(actions, [env])?;
            track.rewards.push(outcome.rewards()[env]);
            track.ends.push([outcome.terminated()[env], outcome.truncated()[env]]);
            match outcome.episodes().iter().position(|episode| episode.env == env) {
                None => track.after.append_rows(outcome.observations(), [env])?,
                Some(row) => {
                    track.after.append_rows(outcome.final_observations(), [row])?;
                    track.episodes.push(track.start..track.rewards.len());
                    track.start = track.rewards.len();
                }
            }
        }
        Ok(outcome)
    }

    fn last_step(&self) -> &VecStep {
        self.envs.last_step()
    }
}
