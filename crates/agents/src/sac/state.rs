//! Saving an agent between two steps.

use burn::module::Module;
use stoke_ckpt::{Checkpoint, Writer};

use super::learner::Learner;
use crate::{Result, Sac};

/// Runs `$body` for each part of a [`Learner`], with its name and a reference to it.
macro_rules! each_part {
    ($learner:expr, |$name:ident, $part:ident| $body:expr) => {{
        let Learner { actor: (policy, log_ent_coef), actor_optimizer, critics, critic_optimizer, target, .. } = $learner;
        each_part!(@ $name, $part, $body; policy log_ent_coef actor_optimizer critics critic_optimizer target);
    }};
    (@ $name:ident, $part:ident, $body:expr; $($field:ident)*) => {$({
        let ($name, $part) = (stringify!($field), $field);
        $body;
    })*};
}

impl<A: Module, C: Module> Sac<A, C> {
    /// Adds all that training depends on, as the parts `policy`, `log_ent_coef`, `actor_optimizer`,
    /// `critics`, `critic_optimizer`, `target` and `experience`. The settings are not among it.
    ///
    /// # Errors
    ///
    /// If `writer` has such a part already.
    pub fn save<'a>(&'a self, writer: &mut Writer<'a>) -> Result<()> {
        each_part!(&self.learner, |name, part| writer.part(name, 1)?.state(part)?);
        self.experience.save(writer)
    }

    /// Goes on from what [`save`](Self::save) wrote, as [`Ppo::restore`](crate::Ppo::restore) does.
    ///
    /// # Errors
    ///
    /// If a part is missing or does not fit. The networks and the optimisers are unchanged then.
    pub fn restore(&mut self, checkpoint: &Checkpoint) -> Result<()> {
        each_part!(&self.learner, |name, part| checkpoint.part(name, 1)?.check(part)?);
        self.experience.restore(checkpoint)?;
        each_part!(&mut self.learner, |name, part| checkpoint.part(name, 1)?.load_into(part)?);
        Ok(())
    }
}
