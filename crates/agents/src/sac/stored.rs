//! Checkpoints in which one optimiser stepped both the actor and the entropy's weight.

use stoke_backend::{StateDict, Stateful};
use stoke_ckpt::Checkpoint;
use stoke_learner::{Result, State};
use stoke_optim::AdamW;

use crate::{SacAlgorithm, SacNetworks};

/// Restores from a checkpoint of either form.
pub(super) fn restore(
    sac: &mut SacAlgorithm<impl SacNetworks>,
    checkpoint: &Checkpoint,
) -> Result<()> {
    if checkpoint.has_part("ent_coef_optimizer") {
        return sac.restore_state(checkpoint);
    }
    let part = |name| checkpoint.part(name, 1);
    part("policy")?.load_into(sac.actor.module_mut())?;
    part("log_ent_coef")?.load_into(sac.log_alpha.module_mut())?;
    part("actor_optimizer")?
        .load_into(&mut Joint([sac.actor.optimizer_mut(), sac.log_alpha.optimizer_mut()]))?;
    part("critics")?.load_into(sac.critics.module_mut())?;
    part("critic_optimizer")?.load_into(sac.critics.optimizer_mut())?;
    Ok(part("target")?.load_into(&mut sac.target)?)
}

/// The optimisers of two modules, with the state of one optimiser of the pair.
struct Joint<'a>([&'a mut AdamW; 2]);

/// The path that an entry of optimiser number `at` has in the pair's. The step and the rate are those of both.
fn joint_path(at: usize, path: &str) -> String {
    match path.strip_prefix("state.") {
        Some(rest) => format!("state.{at}.{}", rest.trim_start_matches('.')),
        None => path.to_owned(),
    }
}

impl Stateful for Joint<'_> {
    fn state_dict(&self) -> StateDict {
        let entries = |(at, optimizer): (usize, &&mut AdamW)| {
            optimizer
                .state_dict()
                .into_iter()
                .map(move |(path, entry)| (joint_path(at, &path), entry))
        };
        self.0.iter().enumerate().flat_map(entries).collect()
    }

    fn load_partial(&mut self, state: &StateDict) -> stoke_backend::Result<()> {
        self.state_dict().check_partial(state)?;
        self.0.iter_mut().enumerate().try_for_each(|(at, optimizer)| {
            let own = |(path, _): (String, _)| {
                state.get(&joint_path(at, &path)).map(|entry| (path, entry.clone()))
            };
            optimizer.load_partial(&optimizer.state_dict().into_iter().filter_map(own).collect())
        })
    }
}
