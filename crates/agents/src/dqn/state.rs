//! Saving an agent between two steps.

use burn::module::Module;
use stoke_ckpt::{Checkpoint, Writer};

use crate::{Dqn, Result};

impl<Q: Module> Dqn<Q> {
    /// Adds all that training depends on, as the parts `policy`, `target`, `optimizer` and
    /// `experience`. The settings are not among it.
    ///
    /// # Errors
    ///
    /// If `writer` has such a part already.
    pub fn save<'a>(&'a self, writer: &mut Writer<'a>) -> Result<()> {
        writer.part("policy", 1)?.state(&self.learner.policy.0)?;
        writer.part("target", 1)?.state(&self.learner.target)?;
        writer.part("optimizer", 1)?.state(&self.learner.optimizer)?;
        self.experience.save(writer)
    }

    /// Goes on from what [`save`](Self::save) wrote, as [`Ppo::restore`](crate::Ppo::restore) does.
    ///
    /// # Errors
    ///
    /// If a part is missing or does not fit. The networks and the optimisers are unchanged then.
    pub fn restore(&mut self, checkpoint: &Checkpoint) -> Result<()> {
        let part = |name| checkpoint.part(name, 1);
        let (network, target, optimizer) = (part("policy")?, part("target")?, part("optimizer")?);
        network.check(&self.learner.policy.0)?;
        target.check(&self.learner.target)?;
        optimizer.check(&self.learner.optimizer)?;
        self.experience.restore(checkpoint)?;
        optimizer.load_into(&mut self.learner.optimizer)?;
        target.load_into(&mut self.learner.target)?;
        Ok(network.load_into(&mut self.learner.policy.0)?)
    }
}
