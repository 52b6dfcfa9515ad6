//! Advantages and returns over `[time, envs]`, of slices here and of tensors in [`tensor`].
//!
//! A terminated step has no future. A truncated one, and the last of each env, bootstrap from their next value.
//! No estimate reaches into the next episode.

pub mod tensor;

use crate::error::fraction;
use crate::{Error, Result};

/// What happened. Each slice is `[time, envs]`: element `t * envs + e` is step `t` of env `e`.
#[derive(Clone, Copy, Debug)]
pub struct Steps<'a> {
    /// The number of envs.
    pub envs: usize,
    /// The rewards.
    pub rewards: &'a [f32],
    /// The value of the observation that each step led to. At an episode's end that is its final one.
    pub next_values: &'a [f32],
    /// Whether each step reached a terminal state. Its next value is not looked at then.
    pub terminated: &'a [bool],
    /// Whether its episode was cut short there.
    pub truncated: &'a [bool],
}

/// Generalised advantage estimates (Schulman et al., 2016), `[time, envs]`. `values` are those of the observations
/// before the steps.
///
/// ```
/// use stoke_rollout::returns::{Steps, gae};
///
/// // Three steps of one env, whose episode a time limit cuts after the second.
/// let steps = Steps {
///     envs: 1,
///     rewards: &[1.0, 1.0, 1.0],
///     next_values: &[0.0, 10.0, 0.0],
///     terminated: &[false; 3],
///     truncated: &[false, true, false],
/// };
/// assert_eq!(gae(steps, &[0.0; 3], 0.5, 1.0)?, [4.0, 6.0, 1.0]);
/// # Ok::<(), stoke_rollout::Error>(())
/// ```
///
/// # Errors
///
/// If the shapes differ, or `gamma` or `lambda` is outside [0, 1].
pub fn gae(steps: Steps, values: &[f32], gamma: f64, lambda: f64) -> Result<Vec<f32>> {
    steps.check(values.len())?;
    let [gamma, lambda] = [fraction("gamma", gamma)?, fraction("lambda", lambda)?];
    let mut advantages = vec![0.0; values.len()];
    for at in (0..values.len()).rev() {
        let later = steps.successor(at).map_or(0.0, |next| advantages[next]);
        advantages[at] = steps.one_step(at, gamma) - values[at] + gamma * lambda * later;
    }
    Ok(advantages)
}

/// The lambda-returns, `[time, envs]`: each step's reward, and a discounted blend of its next value with the next
/// step's return, of which `lambda` is the share.
///
/// # Errors
///
/// As [`gae`].
pub fn lambda_returns(steps: Steps, gamma: f64, lambda: f64) -> Result<Vec<f32>> {
    steps.check(steps.rewards.len())?;
    let [gamma, lambda] = [fraction("gamma", gamma)?, fraction("lambda", lambda)?];
    let mut returns = vec![0.0; steps.rewards.len()];
    for at in (0..returns.len()).rev() {
        let surplus = steps.successor(at).map_or(0.0, |next| returns[next] - steps.next_values[at]);
        returns[at] = steps.one_step(at, gamma) + gamma * lambda * surplus;
    }
    Ok(returns)
}

/// The discounted rewards of up to `n` steps, and the discounted value after them, `[time, envs]`.
///
/// # Errors
///
/// If the shapes differ, `gamma` is outside [0, 1], or `n` is zero.
pub fn n_step_returns(steps: Steps, gamma: f64, n: usize) -> Result<Vec<f32>> {
    steps.check(steps.rewards.len())?;
    let (gamma, further) = (fraction("gamma", gamma)?, further_steps(n)?);
    let from = |mut at: usize| {
        let (mut total, mut discount) = (0.0, 1.0);
        for _ in 0..further {
            let Some(next) = steps.successor(at) else { break };
            (total, discount, at) = (total + discount * steps.rewards[at], discount * gamma, next);
        }
        total + discount * steps.one_step(at, gamma)
    };
    Ok((0..steps.rewards.len()).map(from).collect())
}

impl Steps<'_> {
    fn one_step(&self, at: usize, gamma: f32) -> f32 {
        self.rewards[at] + if self.terminated[at] { 0.0 } else { gamma * self.next_values[at] }
    }

    /// The next step of the same episode.
    fn successor(&self, at: usize) -> Option<usize> {
        let ends = self.terminated[at] || self.truncated[at];
        Some(at + self.envs).filter(|&next| !ends && next < self.rewards.len())
    }

    fn check(&self, len: usize) -> Result<()> {
        let Self { envs, rewards, next_values, terminated, truncated } = *self;
        let lengths = [rewards.len(), next_values.len(), terminated.len(), truncated.len()];
        if envs > 0 && len.is_multiple_of(envs) && lengths == [len; 4] {
            return Ok(());
        }
        Err(Error::Invalid(format!(
            "rewards, next values, terminated and truncated must each be {len} long, in whole steps of {envs} envs, \
             but are {lengths:?}"
        )))
    }
}

fn further_steps(n: usize) -> Result<usize> {
    n.checked_sub(1)
        .ok_or_else(|| Error::Invalid("an n-step return needs an n of at least 1".into()))
}
