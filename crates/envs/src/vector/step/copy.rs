//! Filling a step from those of other vector envs.

use stoke_spaces::Batch;

use super::VecStep;
use crate::{Episode, Result};

/// The parts of a step that a wrapper rewrites.
pub(crate) struct Rewritable<'a> {
    pub(crate) observations: &'a mut Batch,
    pub(crate) final_observations: &'a mut Batch,
    pub(crate) rewards: &'a mut [f32],
}

impl VecStep {
    /// Becomes the steps of `parts` end to end. Together they have as many envs as this.
    pub(crate) fn join<'a>(&mut self, parts: impl Iterator<Item = &'a Self>) -> Result<()> {
        self.forget();
        self.observations.clear();
        for part in parts {
            self.copy_outcomes(self.observations.len(), part);
            self.observations.append(&part.observations)?;
            self.final_observations.append(&part.final_observations)?;
        }
        Ok(())
    }

    /// Copies all of `source` but its observations, and gives as many rows to write those to.
    pub(crate) fn mirror(&mut self, source: &Self) -> Result<Rewritable<'_>> {
        self.forget();
        self.copy_outcomes(0, source);
        let Self { observations, final_observations, rewards, episodes, .. } = self;
        final_observations.append_rows(observations, episodes.iter().map(|episode| episode.env))?;
        Ok(Rewritable { observations, final_observations, rewards })
    }

    fn forget(&mut self) {
        self.episodes.clear();
        self.final_observations.clear();
        self.restarted.clear();
        self.num_paused = 0;
    }

    fn copy_outcomes(&mut self, first: usize, part: &Self) {
        let range = first..first + part.envs.len();
        self.rewards[range.clone()].copy_from_slice(&part.rewards);
        self.terminated[range.clone()].copy_from_slice(&part.terminated);
        self.truncated[range.clone()].copy_from_slice(&part.truncated);
        for (own, theirs) in self.envs[range].iter_mut().zip(&part.envs) {
            own.info.copy_from(&theirs.info);
            own.mask.set(theirs.mask.get());
            own.final_mask.set(theirs.final_mask.get());
            (own.total_reward, own.length) = (theirs.total_reward, theirs.length);
            (own.paused, own.joined) = (theirs.paused, theirs.joined);
        }
        let shifted = |episode: &Episode| Episode { env: first + episode.env, ..*episode };
        self.episodes.extend(part.episodes.iter().map(shifted));
        self.restarted.extend(part.restarted.iter().map(|env| first + env));
        self.num_paused += part.num_paused;
        self.counts_games = part.counts_games;
    }
}
