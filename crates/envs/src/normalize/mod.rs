//! Running normalisation of observations and rewards.

mod statistics;

use serde::{Deserialize, Serialize};
use serde_json::Value;
pub use statistics::{Moments, Normalization, NormalizeConfig, Scaling};
use stoke_spaces::{Batch, Space};

use crate::{Call, Error, Frame, Result, VecEnv, VecStep, leaves};

/// Normalises a vector env's observations and rewards, as Stable-Baselines3's `VecNormalize` does.
///
/// Every `Box` leaf that is not `u8` becomes `f32`, in final observations too. So does a leaf of `u8` that is no
/// image, unless [`NormalizeConfig::bytes`] is off. All other leaves pass through, [`Episode`](crate::Episode)s keep
/// their raw returns, and paused envs do not count. A value that is not finite would spoil the statistics for good, so
/// it is an error.
///
/// ```
/// use stoke_envs::{Normalize, NormalizeConfig, Registry, VecEnv};
///
/// let registry = Registry::builtin();
/// let mut config = NormalizeConfig::default();
/// config.observations = true;
/// let mut training = Normalize::new(registry.make_vec("Pendulum-v1", 8)?, config)?;
/// training.reset(0)?;
///
/// let learnt = training.normalization().unwrap().clone(); // Save this with the agent.
/// let mut evaluation = Normalize::frozen(registry.make_vec("Pendulum-v1", 1)?, learnt)?;
/// evaluation.reset(1)?;
/// assert_eq!(evaluation.normalization(), training.normalization());
/// # Ok::<(), stoke_envs::Error>(())
/// ```
#[derive(Debug)]
#[doc(alias = "VecNormalize")]
pub struct Normalize {
    envs: Box<dyn VecEnv>,
    statistics: Normalization,
    frozen: bool,
    /// Each env's discounted return so far.
    returns: Vec<f64>,
    space: Space,
    last: VecStep,
    /// One leaf's elements.
    wide: Vec<f64>,
}

#[derive(Serialize, Deserialize)]
struct Saved {
    normalization: Normalization,
    returns: Vec<f64>,
    envs: Value,
}

impl Normalization {
    /// The space of `raw` observations once they are normalised.
    ///
    /// # Errors
    ///
    /// If the statistics are of another space.
    pub fn space(&self, raw: &Space) -> Result<Space> {
        self.check_fits(&Self::new(raw, self.config)?)?;
        self.config.changing(raw, |_| true)
    }

    /// Normalises raw observations into `out`, which has as many rows and the space of a [`Normalize`].
    ///
    /// # Errors
    ///
    /// If either is of another space than the statistics are.
    pub fn apply(&self, raw: &Batch, out: &mut Batch) -> Result<()> {
        let sizes = |batch: &Batch| -> Vec<usize> {
            batch.leaves().map(|leaf| leaf.row_shape().iter().product()).collect()
        };
        let (found, own) = (sizes(raw), &self.observations);
        let fits = |(size, (_, moments)): (&usize, &(_, Option<Moments>))| {
            moments.as_ref().is_none_or(|it| it.width() == *size)
        };
        if raw.len() != out.len()
            || found != sizes(out)
            || found.len() != own.len()
            || !found.iter().zip(own).all(fits)
        {
            return Err(Error::InvalidState("the observations do not fit the statistics".into()));
        }
        self.write(raw, out, &mut Vec::new())
    }

    fn write(&self, raw: &Batch, out: &mut Batch, wide: &mut Vec<f64>) -> Result<()> {
        for ((from, to), (path, moments)) in
            raw.leaves().zip(out.leaves_mut()).zip(&self.observations)
        {
            if let Some(moments) = moments {
                leaves::widen(from, wide)?;
                let to = to.as_mut_slice::<f32>()?;
                match self.raw.contains(path) {
                    true => to.iter_mut().zip(&*wide).for_each(|(to, &from)| *to = from as f32),
                    false => moments.standardise(wide, self.scaling(), to),
                }
            } else {
                to.clear();
                to.append(from)?;
            }
        }
        Ok(())
    }
}

impl Normalize {
    /// Wraps training envs, and learns the statistics from them. A reset or restore comes next.
    pub fn new(envs: Box<dyn VecEnv>, config: NormalizeConfig) -> Result<Self> {
        let statistics = Normalization::new(envs.observation_space(), config)?;
        let space = config.changing(envs.observation_space(), |_| true)?;
        let last = VecStep::new(&space, envs.action_space(), envs.num_envs());
        let returns = vec![0.0; envs.num_envs()];
        Ok(Self { envs, statistics, frozen: false, returns, space, last, wide: Vec::new() })
    }

    /// Wraps evaluation envs: the statistics stay as they are, and rewards are raw.
    ///
    /// # Errors
    ///
    /// If the statistics are of another observation space.
    pub fn frozen(envs: Box<dyn VecEnv>, normalization: Normalization) -> Result<Self> {
        let fresh = Self::new(envs, normalization.config)?;
        normalization.check_fits(&fresh.statistics)?;
        Ok(Self { statistics: normalization, frozen: true, ..fresh })
    }

    /// Frozen statistics learn nothing, but the clip would hide an infinity, so the check stays.
    fn learn_observations(&mut self) -> Result<()> {
        let raw = self.envs.last_step();
        let leaves = raw.observations().leaves().zip(&mut self.statistics.observations);
        for (batch, (path, moments)) in leaves {
            let Some(moments) = moments else { continue };
            leaves::widen(batch, &mut self.wide)?;
            let rows = self.wide.chunks_exact(moments.width().max(1)).enumerate();
            for (env, row) in rows.filter(|&(env, _)| !raw.is_paused(env)) {
                if let Some(x) = row.iter().find(|&&x| !(x as f32).is_finite()) {
                    let at = if path.is_empty() { String::new() } else { format!(" at {path:?}") };
                    let problem = format!("cannot normalise an observation that holds {x}{at}");
                    return Err(Error::other(problem).in_env(env));
                }
                if !self.frozen {
                    moments.push(row);
                }
            }
        }
        Ok(())
    }

    fn learn_returns(&mut self) -> Result<()> {
        let raw = self.envs.last_step();
        for (env, (total, &reward)) in self.returns.iter_mut().zip(raw.rewards()).enumerate() {
            let ended = raw.terminated()[env] || raw.truncated()[env];
            if !reward.is_finite() {
                let problem = format!("cannot normalise a reward of {reward}");
                return Err(Error::other(problem).in_env(env));
            }
            // `last` is still the step before, after which the env acted unless it was paused.
            if !self.last.is_paused(env) {
                let discounted = *total * self.statistics.config.gamma + f64::from(reward);
                self.statistics.returns.push(&[discounted]);
                *total = if ended { 0.0 } else { discounted };
            }
        }
        Ok(())
    }

    fn scales_rewards(&self) -> bool {
        self.statistics.config.returns && !self.frozen
    }

    /// Writes the envs' latest step, normalised.
    fn publish(&mut self) -> Result<&VecStep> {
        let (raw, clip) = (self.envs.last_step(), self.statistics.config.clip);
        let scale = self.scales_rewards().then(|| self.statistics.returns.scale());
        let out = self.last.mirror(raw)?;
        for (from, to) in [
            (raw.observations(), out.observations),
            (raw.final_observations(), out.final_observations),
        ] {
            self.statistics.write(from, to, &mut self.wide)?;
        }
        if let Some(scale) = scale {
            for reward in out.rewards {
                *reward = (f64::from(*reward) / scale).clamp(-clip, clip) as f32;
            }
        }
        Ok(&self.last)
    }
}

impl VecEnv for Normalize {
    fn num_envs(&self) -> usize {
        self.envs.num_envs()
    }

    fn agents(&self) -> &[String] {
        self.envs.agents()
    }

    fn observation_space(&self) -> &Space {
        &self.space
    }

    fn action_space(&self) -> &Space {
        self.envs.action_space()
    }

    fn reset(&mut self, seed: u64) -> Result<&VecStep> {
        self.envs.reset(seed)?;
        self.returns.fill(0.0);
        self.learn_observations()?;
        self.publish()
    }

    fn step(&mut self, actions: &Batch) -> Result<&VecStep> {
        self.envs.step(actions)?;
        self.learn_observations()?;
        if self.scales_rewards() {
            self.learn_returns()?;
        }
        self.publish()
    }

    fn last_step(&self) -> &VecStep {
        &self.last
    }

    fn call(&mut self, call: &Call) -> Result<Vec<Value>> {
        self.envs.call(call)
    }

    /// Holds the statistics even if the envs cannot save their state.
    fn save(&self) -> Value {
        let (normalization, returns) = (self.statistics.clone(), self.returns.clone());
        crate::state::save(Saved { normalization, returns, envs: self.envs.save() })
            .unwrap_or_default()
    }

    fn restore(&mut self, state: &Value) -> Result<bool> {
        let Saved { normalization, returns, envs } = crate::state::read(state)?;
        normalization.check_fits(&self.statistics)?;
        if returns.len() != self.returns.len() {
            let (saved, own) = (returns.len(), self.returns.len());
            return Err(Error::InvalidState(format!("it is of {saved} envs, not {own}")));
        }
        let goes_on = self.envs.restore(&envs)?;
        (self.statistics, self.returns) = (normalization, returns);
        if goes_on {
            self.envs.last_step().restarted().iter().for_each(|&env| self.returns[env] = 0.0);
            self.publish()?;
        }
        Ok(goes_on)
    }

    fn render(&mut self, env: usize) -> Result<Option<Frame>> {
        self.envs.render(env)
    }

    fn versions(&self) -> Vec<(String, String)> {
        self.envs.versions()
    }

    fn normalization(&self) -> Option<&Normalization> {
        Some(&self.statistics)
    }

    fn set_normalization(&mut self, statistics: &Normalization) -> Result<()> {
        statistics.check_fits(&self.statistics)?;
        self.statistics.clone_from(statistics);
        self.publish().map(drop)
    }

    fn unnormalized(&self) -> Option<&dyn VecEnv> {
        Some(&*self.envs)
    }
}
