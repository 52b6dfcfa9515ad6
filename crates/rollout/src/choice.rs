//! From a distribution to the actions that are taken.

use rand::RngExt;
use rand::seq::IteratorRandom;
use stoke_rng::Rng;
use stoke_spaces::Space;

use crate::policy::read;
use crate::{ActionDistribution, Error, Result, draw};

/// How actions are taken from a policy's distribution.
#[derive(Debug)]
#[non_exhaustive]
pub enum ActionChoice<'a> {
    /// Drawn with this generator.
    Sample(&'a mut Rng),
    /// The likeliest.
    Mode,
    /// The likeliest, but with this probability an env takes an action drawn uniformly from those that
    /// are allowed. An unbounded element of a Box is drawn from the standard normal.
    EpsilonGreedy(f64, &'a mut Rng),
    /// These flat actions, one for each [active](crate::Collector::active) env.
    Given(&'a [f32]),
}

impl ActionChoice<'_> {
    /// The flat actions, of this `shape`, and their log-probabilities if those came with them.
    pub(crate) fn choose(
        self,
        distribution: &ActionDistribution,
        space: &Space,
        masks: &[bool],
        shape @ [rows, width]: [usize; 2],
    ) -> Result<(Vec<f32>, Option<Vec<f32>>)> {
        let on_host = |actions| read("actions", actions, shape);
        let actions = match self {
            Self::Sample(rng) => match draw::on_host(distribution, shape, rng)? {
                Some((actions, log_probs)) => return Ok((actions, Some(log_probs))),
                None => distribution.sample(rng),
            },
            Self::Mode => distribution.mode(),
            Self::Given(flat) if flat.len() == rows * width => {
                return on_host(distribution.mode()).map(|_| (flat.to_vec(), None));
            }
            Self::Given(flat) => {
                let fault = format!("{} numbers are no actions of shape {shape:?}", flat.len());
                return Err(Error::Invalid(fault));
            }
            Self::EpsilonGreedy(epsilon, _) if !(0.0..=1.0).contains(&epsilon) => {
                return Err(Error::Invalid(format!(
                    "epsilon must be from 0 to 1, but is {epsilon}"
                )));
            }
            Self::EpsilonGreedy(epsilon, rng) => {
                let (mut actions, classes) = (on_host(distribution.mode())?, masks.len() / rows);
                for row in 0..rows {
                    if rng.random_bool(epsilon) {
                        let (action, mask) = (&mut actions[row * width..], &masks[row * classes..]);
                        let is_squashed = distribution.is_squashed();
                        randomise(&mut action[..width], space, &mask[..classes], is_squashed, rng);
                    }
                }
                return Ok((actions, None));
            }
        };
        Ok((on_host(actions)?, None))
    }
}

/// Draws one flat action. An empty mask allows everything.
fn randomise(action: &mut [f32], space: &Space, mask: &[bool], is_squashed: bool, rng: &mut Rng) {
    if let Space::Box(bounds) = space {
        for (x, bounds) in action.iter_mut().zip(bounds.low().into_iter().zip(bounds.high())) {
            let (low, high) = if is_squashed { (-1.0, 1.0) } else { bounds };
            let uniform = low + rng.random::<f64>() * (high - low);
            *x = if uniform.is_finite() { uniform } else { rng.normal() } as f32;
        }
        return;
    }
    let mut first_class = 0;
    for (at, x) in action.iter_mut().enumerate() {
        let classes = match space {
            Space::MultiDiscrete(space) => space.nvec()[at],
            Space::MultiBinary(_) => 2,
            _ => space.flat_size(),
        };
        let allowed = mask
            .get(first_class..first_class + classes)
            .and_then(|mask| (0..classes).filter(|&class| mask[class]).choose(rng));
        *x = allowed.unwrap_or_else(|| rng.random_range(0..classes)) as f32;
        first_class += classes;
    }
}
