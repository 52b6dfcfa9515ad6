//! Saving an agent between two steps.

use burn::module::Module;
use serde::{Deserialize, Serialize};
use stoke_ckpt::{Checkpoint, Writer};
use stoke_rng::Rng;
use stoke_rollout::CollectorState;

use crate::error::require;
use crate::{Ppo, Result};

/// The part `ppo`, version 1.
#[derive(Serialize, Deserialize)]
struct Saved {
    steps: u64,
    updates: u64,
    ranks: Vec<Rank>,
}

#[derive(Serialize, Deserialize)]
struct Rank {
    rng: Rng,
    collector: CollectorState,
}

impl<P: Module> Ppo<P> {
    /// Adds all that training depends on, as the parts `policy`, `optimizer` and `ppo`. The settings are
    /// not among it. With several ranks all must call this, and each writer gets the state of all.
    ///
    /// # Errors
    ///
    /// If `writer` has such a part already.
    pub fn save<'a>(&'a self, writer: &mut Writer<'a>) -> Result<()> {
        let own = Rank { rng: self.rng.clone(), collector: self.collector.save() };
        let saved =
            Saved { steps: self.steps, updates: self.updates, ranks: self.world.all_gather(own)? };
        writer.part("policy", 1)?.state(&self.learner.policy)?;
        writer.part("optimizer", 1)?.state(&self.learner.optimizer)?;
        writer.part("ppo", 1)?.value(&saved)?;
        Ok(())
    }

    /// Goes on from what [`save`](Self::save) wrote, on any device. On the `cpu` device, with the same
    /// build, instruction set and settings, and envs that can save their state, it gives the same bits as
    /// an agent that never stopped.
    ///
    /// # Errors
    ///
    /// If a part is missing or does not fit, or another number of ranks saved it. The policy and the
    /// optimiser are unchanged then.
    pub fn restore(&mut self, checkpoint: &Checkpoint) -> Result<()> {
        let (policy, optimizer) = (checkpoint.part("policy", 1)?, checkpoint.part("optimizer", 1)?);
        let Saved { steps, updates, mut ranks } = checkpoint.part("ppo", 1)?.value()?;
        let (now, then) = (self.world.size(), ranks.len());
        let found = format_args!("{now}, and was {then}");
        require(now == then, "the number of ranks", "that of the checkpoint", found)?;
        let own = ranks.swap_remove(self.world.rank());
        policy.check(&self.learner.policy)?;
        optimizer.check(&self.learner.optimizer)?;
        self.collector.restore(&own.collector)?;
        optimizer.load_into(&mut self.learner.optimizer)?;
        policy.load_into(&mut self.learner.policy)?;
        (self.rng, self.steps, self.updates) = (own.rng, steps, updates);
        Ok(())
    }
}
