//! All that decides a run.

use std::fmt;
use std::sync::Arc;
use std::time::Duration;

use anyhow::ensure;
use burn::tensor::Device;
use stoke_agents::Start;
use stoke_dist::World;
use stoke_envs::Registry;

use crate::algorithm::{Learner, Recipe};
use crate::envs::Envs;
use crate::error::{Result, failed};
use crate::run_settings::RunSettings;

/// A run's settings, from [`Catalog::settings`](crate::Catalog::settings). The run's own keys and its algorithm's
/// share the top level.
#[derive(Clone)]
pub struct Settings {
    pub(crate) run: RunSettings,
    pub(crate) recipe: Arc<dyn Recipe>,
    pub(crate) registry: Registry,
    /// The algorithms that run on several ranks.
    pub(crate) on_ranks: Vec<&'static str>,
    /// Where they may not suit the file of `init_from`.
    pub(crate) doubts: Vec<String>,
}

impl Settings {
    /// The algorithm's name.
    pub fn algo(&self) -> &str {
        &self.run.algo
    }

    /// The env's id.
    pub fn env(&self) -> &str {
        &self.run.env
    }

    /// The seed, which was drawn if no layer gave one.
    pub fn seed(&self) -> u64 {
        self.run.seed
    }

    /// The env steps of the whole run.
    pub fn steps(&self) -> u64 {
        self.recipe.steps()
    }

    /// The episodes of an evaluation.
    pub fn eval_episodes(&self) -> usize {
        self.run.eval_episodes
    }

    /// Every setting, as `config.yaml` has them.
    ///
    /// # Errors
    ///
    /// If an algorithm's settings cannot be written as YAML.
    pub fn to_yaml(&self) -> Result<String> {
        self.recipe.to_yaml(&self.run).map_err(failed)
    }

    /// Every setting, as a JSON object.
    pub fn to_json(&self) -> serde_json::Value {
        self.run.beside(self.recipe.fields())
    }

    pub(crate) fn warn_of_doubts(&self) {
        self.doubts.iter().for_each(|doubt| tracing::warn!("{doubt}"));
    }

    pub(crate) fn envs(&self) -> Envs<'_> {
        Envs { run: &self.run, registry: &self.registry }
    }

    /// For a run that has not begun, and may be resumed from another working folder.
    pub(crate) fn for_new_run(mut self, ranks: usize) -> anyhow::Result<Self> {
        self.run.init_from = self.run.init_from.map(std::path::absolute).transpose()?;
        self.run.ranks = ranks;
        self.run.check_new()?;
        Ok(self)
    }

    /// This rank's agent at its first step, and its device.
    pub(crate) fn start(&self, world: &World) -> anyhow::Result<(Box<dyn Learner>, Device)> {
        let ranks = world.size();
        ensure!(
            ranks == 1 || self.on_ranks.contains(&self.algo()),
            "only {} runs on several ranks, and there are {ranks}",
            self.on_ranks.join(" or ")
        );
        if let Some(threads) = self.run.threads
            && rayon::ThreadPoolBuilder::new().num_threads(threads).build_global().is_err()
            && rayon::current_num_threads() != threads
        {
            let started = rayon::current_num_threads();
            tracing::warn!(
                "`threads` is {threads}, but this process has started {started} already"
            );
        }
        world.exit_after_waiting(Duration::from_secs(self.run.rank_timeout_seconds));
        let device = match crate::seat::own().filter(|_| ranks == 1) {
            Some(seat) => {
                stoke_backend::devices(&self.run.device).map(|all| all[seat % all.len()].clone())?
            }
            None => world.device(&self.run.device)?,
        };
        let device = device.autodiff();
        let rng = stoke_backend::seed(&device, self.run.seed);
        let envs = self.envs().for_training(self.recipe.num_envs().div_ceil(ranks))?;
        let mut start = Start::new(envs, device.clone(), rng);
        start.world = world.clone();
        Ok((self.recipe.start(start)?, device))
    }

    /// Whether the steps are taken, or every env has run out of tasks. One rank of several cannot end alone.
    pub(crate) fn is_finished(&self, agent: &dyn Learner) -> bool {
        agent.steps() >= self.steps()
            || self.run.ranks == 1 && agent.collector().active().is_empty()
    }
}

impl fmt::Debug for Settings {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Settings({})", self.to_json())
    }
}
