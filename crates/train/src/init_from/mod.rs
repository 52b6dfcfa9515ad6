//! The setting `init_from`: a policy's first weights, and what they need in order to act as they did.

mod features;
mod implied;
mod options;
mod sb3;
mod vec_normalize;

use std::path::Path;

use anyhow::{Context, Result, anyhow, bail, ensure};
pub(crate) use implied::{EXPORTED_SETTINGS, exported_settings};
use sb3::Sb3;
use stoke_ckpt::{Contents, Weights, json};
use stoke_envs::{Normalization, VecEnv};
use stoke_learner::{Agent, Inheritance};

use crate::run_files::{POLICY, file_or_state};
use crate::statistics::{self, Statistics};

/// The file of `init_from`. PyTorch's weights have the names of Stoke's policies here.
pub(crate) struct Origin {
    name: String,
    contents: Contents,
    sb3: Option<Sb3>,
    statistics: Option<Statistics>,
}

impl Origin {
    pub(crate) fn open(path: &Path) -> Result<Self> {
        let file = file_or_state(path);
        let contents = Contents::open(&file)?;
        Self::read(&file, contents).with_context(|| file.display().to_string())
    }

    fn read(file: &Path, mut contents: Contents) -> Result<Self> {
        let (sb3, statistics) = match &mut contents {
            Contents::Checkpoint(checkpoint) => {
                (None, statistics::of_checkpoint(checkpoint)?.as_ref().map(Statistics::of))
            }
            Contents::Weights(weights) => {
                let mut statistics = Statistics::of_weights(weights)?;
                let sb3 = sb3::translate(weights)?;
                statistics = Statistics::of_weights(weights)?.or(statistics);
                if let Some(sb3) = &sb3
                    && statistics.is_none()
                    && sb3.was_normalized != Some(false)
                {
                    statistics = vec_normalize::beside(file)?;
                }
                (sb3, statistics)
            }
        };
        Ok(Self { name: file.display().to_string(), contents, sb3, statistics })
    }

    pub(crate) fn load_into<A: Agent>(self, agent: &mut A) -> Result<()> {
        let name = self.name.clone();
        self.load(agent).context(name)
    }

    fn load<A: Agent>(mut self, agent: &mut A) -> Result<()> {
        let envs = agent.collector().envs();
        if let (Some(sb3), Contents::Weights(weights)) = (&self.sb3, &mut self.contents) {
            let own = Weights::of(agent.policy())?;
            options::check_actions(envs.action_space())?;
            features::rearrange(weights, sb3, self.statistics.as_ref(), envs, &own)?;
        }
        // An error of this waits for the weights', which says more where neither fits.
        let wanted = self.normalization::<A>(envs);
        match &self.contents {
            Contents::Checkpoint(file) => file.part(POLICY, 1)?.load_into(agent.policy_mut())?,
            Contents::Weights(weights) => {
                let loaded = self.policy(weights)?.load_into(agent.policy_mut());
                loaded.map_err(|error| match &self.sb3 {
                    Some(sb3) => sb3.explain(&error, A::NAME),
                    None => anyhow!(error).context(format!("the weights do not fit {}", A::NAME)),
                })?;
            }
        }
        let wanted = wanted?;
        let inheritance = Inheritance::new(self.contents, wanted.clone());
        agent.inherit(&inheritance).map_err(anyhow::Error::from_boxed)?;
        ensure!(
            wanted.is_none() || agent.collector().envs().normalization() == wanted.as_ref(),
            "its policy needs its statistics, and the `inherit` of {} does not take them",
            A::NAME
        );
        Ok(())
    }

    fn policy(&self, weights: &Weights) -> Result<Weights> {
        let is_other = |key: &str| {
            statistics::is_key(key) || self.sb3.is_some() && key.starts_with("critics.")
        };
        Ok(weights.clone().map_keys(|key| (!is_other(key)).then(|| key.to_owned()))?)
    }

    /// The statistics that the training envs should have, if the file changes them.
    fn normalization<A: Agent>(&self, envs: &dyn VecEnv) -> Result<Option<Normalization>> {
        let Some(Statistics { mut observations, scaling, returns }) = self.statistics.clone()
        else {
            return Ok(None);
        };
        let own = envs.normalization();
        if !observations.is_empty() && !own.is_some_and(|own| own.config().observations) {
            // An algorithm with the usual setting got it from the file, so the user has turned it off.
            ensure!(
                json::to_value(&A::preset(""))?.get(implied::NORMALIZES).is_some(),
                "its policy takes normalised observations, and these settings of {} leave them raw",
                A::NAME
            );
            observations.clear();
        }
        let Some(own) = own
            .filter(|it| !observations.is_empty() || returns.is_some() && it.returns().is_some())
        else {
            return Ok(None);
        };
        // Stoke's own policies divide small boards of bytes by 255, unless they normalise them.
        let raw = envs.unnormalized().unwrap_or(envs).observation_space();
        for (path, leaf) in raw.leaves() {
            if self.sb3.is_none()
                && leaf.pixels().is_some_and(|pixels| pixels.are_bytes)
                && own.observation_moments(&path).is_some()
                && !(observations.is_empty() || observations.contains_key(&path))
                && self.saved_settings()?.is_none()
            {
                bail!(
                    "it has no statistics for the bytes of `{path}`; set `normalize_bytes=false`"
                );
            }
        }
        Ok(Some(own.adopt(observations, scaling, returns)?))
    }
}
