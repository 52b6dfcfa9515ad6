//! The setting `init_from`: a policy's first weights, and what they need in order to act as they did.

mod implied;
mod sb3;

use std::collections::BTreeMap;
use std::path::Path;

use anyhow::{Context, Result, ensure};
use stoke_agents::{Agent, Inheritance};
use stoke_ckpt::{Contents, Weights};
use stoke_envs::{Moments, Normalization};

use crate::run_files::{POLICY, file_or_state};
use crate::statistics;

/// The file. PyTorch's weights have the names of Stoke's policies here.
pub(crate) struct Origin {
    name: String,
    contents: Contents,
    sb3: Option<&'static sb3::Kind>,
}

impl Origin {
    pub(crate) fn open(path: &Path) -> Result<Self> {
        let file = file_or_state(path);
        let name = file.display().to_string();
        let (contents, sb3) = match Contents::open(&file)? {
            Contents::Weights(weights) => {
                let (weights, kind) = sb3::translate(weights).with_context(|| name.clone())?;
                (Contents::Weights(weights), kind)
            }
            checkpoint => (checkpoint, None),
        };
        Ok(Self { name, contents, sb3 })
    }

    pub(crate) fn load_into<A: Agent>(self, agent: &mut A) -> Result<()> {
        match &self.contents {
            Contents::Checkpoint(file) => file.part(POLICY, 1)?.load_into(agent.policy_mut())?,
            Contents::Weights(weights) => {
                let loaded = self.policy(weights)?.load_into(agent.policy_mut());
                loaded.with_context(|| match self.sb3 {
                    Some(kind) => {
                        format!("Stable-Baselines3's {} does not fit {}", kind.algo, A::NAME)
                    }
                    None => format!("the weights do not fit {}", A::NAME),
                })?;
            }
        }
        let (name, envs) = (&self.name, agent.collector().envs());
        let has_cnn =
            matches!(&self.contents, Contents::Weights(it) if it.subtree("encoder").is_ok());
        let is_sorted = envs.observation_space().leaves().iter().is_sorted_by_key(|it| &it.0);
        ensure!(
            is_sorted || !has_cnn || self.sb3.is_none(),
            "{name} joins an image with the other keys in their Dict's order, and Stoke sorts them"
        );

        let (mut theirs, mut ours) = (self.moments()?, envs.normalization().cloned());
        let offered = theirs.len();
        for (key, own) in ours.iter_mut().flat_map(Normalization::moments_mut) {
            theirs.remove(&key).into_iter().for_each(|moments| *own = moments);
        }
        let wanted = ours.filter(|_| theirs.len() < offered);
        let inheritance = Inheritance::new(self.contents, wanted.clone());
        agent
            .inherit(&inheritance)
            .map_err(anyhow::Error::from_boxed)
            .with_context(|| name.clone())?;
        if wanted.is_some() && agent.collector().envs().normalization() != wanted.as_ref() {
            tracing::warn!("{} does not `inherit` the statistics of {name}", A::NAME);
        }
        Ok(())
    }

    fn policy(&self, weights: &Weights) -> Result<Weights> {
        let is_other = |key: &str| {
            statistics::is_key(key) || self.sb3.is_some() && key.starts_with("critics.")
        };
        Ok(weights.clone().map_keys(|key| (!is_other(key)).then(|| key.to_owned()))?)
    }

    /// By the names of [`Normalization::moments_mut`].
    fn moments(&self) -> Result<BTreeMap<String, Moments>> {
        match &self.contents {
            Contents::Weights(weights) => statistics::of_weights(weights),
            Contents::Checkpoint(checkpoint) => {
                let mut saved = statistics::of_checkpoint(checkpoint)?;
                let all = saved.iter_mut().flat_map(Normalization::moments_mut);
                Ok(all.map(|(key, moments)| (key, moments.clone())).collect())
            }
        }
    }
}
