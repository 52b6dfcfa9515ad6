//! The episodes that end during an agent's step.

use stoke_dist::World;
use stoke_envs::Episode;
use stoke_rollout::Collector;

use crate::Result;

/// The episodes that ended during one step of an agent.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Episodes {
    ended: Vec<(u64, Episode)>,
    infos: Vec<(String, f64)>,
}

impl Episodes {
    /// Each episode, with the step count at its end.
    pub fn iter(&self) -> impl ExactSizeIterator<Item = (u64, &Episode)> {
        self.ended.iter().map(|(step, episode)| (*step, episode))
    }

    /// The `info` values that the envs gave as the episodes ended. An episode may lack a name that others have.
    pub fn infos(&self) -> impl ExactSizeIterator<Item = (&str, f64)> {
        self.infos.iter().map(|(name, value)| (name.as_str(), *value))
    }

    /// Adds those that the collector's last step ended, [as they are reported](stoke_envs::VecStep::reported_episodes).
    pub fn add(&mut self, collector: &Collector) {
        let outcome = collector.envs().last_step();
        for episode in outcome.reported_episodes() {
            self.ended.push((collector.steps(), episode));
            let infos = outcome.info(episode.env).iter();
            self.infos.extend(infos.map(|(name, value)| (name.to_owned(), value)));
        }
    }

    /// The episodes of all ranks, which step `envs` envs each in lockstep, with their envs and steps counted over all.
    ///
    /// # Errors
    ///
    /// If the ranks cannot reach each other.
    pub fn gather(mut self, world: &World, envs: usize) -> Result<Self> {
        for (step, episode) in &mut self.ended {
            *step *= world.size() as u64;
            episode.env += world.rank() * envs;
        }
        let mut all = Self::default();
        for (ended, infos) in world.all_gather((self.ended, self.infos))? {
            all.ended.extend(ended);
            all.infos.extend(infos);
        }
        all.ended.sort_by_key(|(step, _)| *step);
        Ok(all)
    }
}
