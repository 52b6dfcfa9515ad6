//! Saving an agent between two steps.

use burn::module::Module;
use serde::{Deserialize, Serialize};
use stoke_ckpt::{Checkpoint, Writer};
use stoke_rng::Rng;
use stoke_rollout::CollectorState;

use crate::{Ppo, Result};

/// The part `ppo`, version 1.
#[derive(Serialize, Deserialize)]
struct Saved {
    rng: Rng,
    updates: u64,
    collector: CollectorState,
}

impl<P: Module> Ppo<P> {
    /// Adds all that training depends on, as the parts `policy`, `optimizer` and `ppo`. The settings are
    /// not among it.
    ///
    /// # Errors
    ///
    /// If `writer` has such a part already.
    pub fn save<'a>(&'a self, writer: &mut Writer<'a>) -> Result<()> {
        writer.part("policy", 1)?.state(&self.policy)?;
        writer.part("optimizer", 1)?.state(&self.optimizer)?;
        let saved = Saved {
            rng: self.rng.clone(),
            updates: self.updates,
            collector: self.collector.save(),
        };
        writer.part("ppo", 1)?.value(&saved)?;
        Ok(())
    }

    /// Goes on from what [`save`](Self::save) wrote, on any device. On the `cpu` device, with the same
    /// build, instruction set and settings, and envs that can save their state, it gives the same bits as
    /// an agent that never stopped.
    ///
    /// # Errors
    ///
    /// If a part is missing or does not fit. The policy and the optimiser are unchanged then.
    pub fn restore(&mut self, checkpoint: &Checkpoint) -> Result<()> {
        let (policy, optimizer) = (checkpoint.part("policy", 1)?, checkpoint.part("optimizer", 1)?);
        let saved: Saved = checkpoint.part("ppo", 1)?.value()?;
        policy.check(&self.policy)?;
        optimizer.check(&self.optimizer)?;
        self.collector.restore(&saved.collector)?;
        optimizer.load_into(&mut self.optimizer)?;
        policy.load_into(&mut self.policy)?;
        (self.rng, self.updates) = (saved.rng, saved.updates);
        Ok(())
    }
}
