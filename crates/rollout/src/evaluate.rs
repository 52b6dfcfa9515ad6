//! Plays whole episodes.

use stoke_envs::Episode;

use crate::{ActionChoice, Collector, Policy, Result};

/// Plays `episodes` episodes with the policy's likeliest actions, in a newly made collector.
///
/// Each environment has an equal quota. Taking the first episodes to end instead would favour the
/// short ones. The episodes must end: wrap an endless environment in a time limit.
///
/// An env that runs out of tasks pauses, and leaves the rest of its quota unplayed. So `usize::MAX` plays
/// every task of a finite list once.
///
/// # Errors
///
/// As [`Collector::step`].
pub fn evaluate(
    policy: &impl Policy,
    mut collector: Collector,
    episodes: usize,
) -> Result<Vec<Episode>> {
    let count = collector.envs().num_envs();
    let mut quotas: Vec<_> =
        (0..count).map(|env| episodes / count + usize::from(env < episodes % count)).collect();
    let mut played = Vec::new();
    while collector.active().iter().any(|&env| quotas[env] > 0) {
        for episode in collector.step(policy, ActionChoice::Mode, &mut [])? {
            if let Some(left) = quotas[episode.env].checked_sub(1) {
                quotas[episode.env] = left;
                played.push(*episode);
            }
        }
    }
    Ok(played)
}
