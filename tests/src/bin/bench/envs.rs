//! Stepping envs, and encoding their observations.

use std::hint::black_box;

use anyhow::Result;
use clap::{Args, ValueEnum};
use stoke_envs::{EnvConfig, Registry};
use stoke_rng::Rng;
use stoke_spaces::{Batch, Space};

use crate::timing::median_seconds;

/// Calls are timed in groups, so that reading the clock does not count.
const STEPS: u32 = 64;

#[derive(Clone, Copy, Debug, ValueEnum)]
enum Contender {
    Stoke,
}

#[derive(Debug, Args)]
pub(crate) struct Envs {
    contender: Contender,
    /// The env's id.
    id: String,
    /// The envs side by side.
    #[arg(long)]
    count: usize,
}

impl Envs {
    /// The seconds that one step of one env takes, with random actions that were drawn before.
    pub(crate) fn time(&self, rng: &mut Rng) -> Result<f64> {
        let mut config = EnvConfig::new(&self.id);
        // Gymnasium's pipeline has no such step.
        config.atari.fire_on_reset = false;
        let mut envs = Registry::builtin().make_vec_with(&config, self.count)?;
        let actions = (0..STEPS)
            .map(|_| random_batch(envs.action_space(), self.count, rng))
            .collect::<Result<Vec<_>>>()?;
        envs.reset(0)?;
        let seconds = median_seconds(|| {
            Ok(actions.iter().try_for_each(|actions| envs.step(actions).map(drop))?)
        })?;
        Ok(seconds / f64::from(STEPS) / self.count as f64)
    }
}

#[derive(Debug, Args)]
pub(crate) struct Encode {
    contender: Contender,
}

impl Encode {
    /// The seconds that stacking and encoding 256 small Dict observations takes.
    pub(crate) fn time(&self, rng: &mut Rng) -> Result<f64> {
        let vector = || Space::uniform_box(-1f32, 1.0, &[3]);
        let keys = [
            ("position", vector()?),
            ("velocity", vector()?),
            ("mode", Space::discrete(4)?),
            ("flags", Space::multi_binary(2)?),
        ];
        let space = Space::dict(keys)?;
        let samples: Vec<_> = (0..256).map(|_| space.sample(rng)).collect();
        median_seconds(|| {
            let mut encoded = Vec::new();
            space.encode(&Batch::stack(&samples)?, &mut encoded)?;
            black_box(encoded);
            Ok(())
        })
    }
}

fn random_batch(space: &Space, rows: usize, rng: &mut Rng) -> Result<Batch> {
    let mut batch = Batch::new(space);
    (0..rows).try_for_each(|_| batch.push(&space.sample(rng)))?;
    Ok(batch)
}
