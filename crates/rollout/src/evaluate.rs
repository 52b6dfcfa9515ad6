//! Plays whole episodes.

use std::ops::ControlFlow;

use stoke_envs::Episode;

use crate::{ActionChoice, Collector, Policy, Result};

/// Plays `episodes` episodes with the policy's likeliest actions, in a newly made collector.
///
/// Each environment has an equal quota. Taking the first episodes to end instead would favour the
/// short ones. The episodes must end: see [`evaluate_within`].
///
/// An env that runs out of tasks pauses, and leaves the rest of its quota unplayed. So `usize::MAX` plays
/// every task of a finite list once.
///
/// ```
/// # use stoke_rollout::*;
/// # use stoke_nn::{Mlp, MlpConfig, distribution::Categorical};
/// # struct Actor(Mlp);
/// # impl Policy for Actor {
/// #     fn forward(&self, input: &PolicyInput) -> Result<PolicyOutput> {
/// #         Ok(PolicyOutput::new(Categorical::new(self.0.forward(input.observations()))?))
/// #     }
/// # }
/// # let device = stoke_backend::device("cpu")?;
/// # let mut rng = stoke_backend::seed(&device, 0);
/// let policy = Actor(MlpConfig::new(4, 2).init(&device, &mut rng)?); // `[envs, 4]` to the logits, `[envs, 2]`
/// let envs = stoke_envs::Registry::builtin().make_vec("CartPole-v1", 8)?;
/// let episodes = evaluate(&policy, Collector::new(envs, &device, 0)?, 20)?;
/// assert_eq!(episodes.len(), 20);
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
///
/// # Errors
///
/// As [`Collector::step`].
pub fn evaluate(
    policy: &impl Policy,
    collector: Collector,
    episodes: usize,
) -> Result<Vec<Episode>> {
    let played =
        evaluate_within(policy, collector, ActionChoice::Mode, episodes, u64::MAX, |_| {
            ControlFlow::Continue(())
        })?;
    Ok(played.map(|played| played.episodes).unwrap_or_default())
}

/// The episodes of [`evaluate_within`].
#[derive(Clone, Debug, Default, PartialEq)]
#[non_exhaustive]
pub struct Played {
    /// Those that ended.
    pub episodes: Vec<Episode>,
    /// The returns so far of those that were cut.
    pub cut: Vec<f64>,
}

/// [`evaluate`], which acts by `choice` and cuts an episode after `max_steps`. After each step, `watch` sees how many episodes are done,
/// and can break off. That gives `None`.
///
/// Only a reset of all envs gets past a cut, and that starts a finite list of tasks again. So with `usize::MAX`
/// episodes it ends there instead.
///
/// # Errors
///
/// As [`Collector::step`].
pub fn evaluate_within(
    policy: &impl Policy,
    mut collector: Collector,
    mut choice: ActionChoice,
    episodes: usize,
    max_steps: u64,
    mut watch: impl FnMut(usize) -> ControlFlow<()>,
) -> Result<Option<Played>> {
    let (count, mut played) = (collector.envs().num_envs(), Played::default());
    let mut quotas: Vec<_> =
        (0..count).map(|env| episodes / count + usize::from(env < episodes % count)).collect();
    // The return and the length of each env's episode. One that was cut has none, until all start again.
    let mut running = vec![Some((0.0, 0)); count];
    // An agent that is out of its game may be back in the next. It is waited for through ten games of each of the others.
    let patience = 10 * count * usize::from(!collector.envs().agents().is_empty());
    let (mut games_waited, mut steps_waited) = (0, 0);
    loop {
        let actors = collector.active().to_vec();
        if actors.iter().any(|&env| quotas[env] > 0) {
            (games_waited, steps_waited) = (0, 0);
            if !actors.iter().any(|&env| quotas[env] > 0 && running[env].is_some()) {
                if episodes == usize::MAX {
                    return Ok(Some(played));
                }
                collector.restart()?;
                running.fill(Some((0.0, 0)));
                continue;
            }
        } else if actors.is_empty()
            || quotas.iter().all(|&quota| quota == 0)
            || games_waited >= patience
            || steps_waited >= max_steps
        {
            return Ok(Some(played));
        }
        games_waited += collector.step(policy, choice.again(), &mut [])?.len();
        steps_waited += 1;
        let outcome = collector.envs().last_step();
        for episode in outcome.episodes().iter().filter(|it| running[it.env].is_some()) {
            if let Some(left) = quotas[episode.env].checked_sub(1) {
                quotas[episode.env] = left;
                played.episodes.push(*episode);
            }
        }
        for env in actors {
            let Some((total, length)) = running[env].filter(|_| quotas[env] > 0) else { continue };
            let (total, length) = (total + f64::from(outcome.rewards()[env]), length + 1);
            let has_ended = outcome.terminated()[env] || outcome.truncated()[env];
            running[env] = if has_ended {
                Some((0.0, 0))
            } else {
                Some((total, length)).filter(|_| length < max_steps)
            };
            if running[env].is_none() {
                quotas[env] -= 1;
                played.cut.push(total);
            }
        }
        if watch(played.episodes.len() + played.cut.len()).is_break() {
            return Ok(None);
        }
    }
}
