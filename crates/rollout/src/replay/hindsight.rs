//! Hindsight experience replay (Andrychowicz et al., 2017), with the strategy "future".

use rand::RngExt;
use serde_json::{Map, Value};
use stoke_envs::Call;
use stoke_rng::Rng;
use stoke_spaces::{Batch, DType, Space};

use super::lane::Lane;
use super::{ReplayBatch, ReplayBuffer};
use crate::upload::Upload;
use crate::{Collector, Error, Result};

const GOALS: [&str; 2] = ["achieved_goal", "desired_goal"];
/// The fewest differing rewards that are not put down to rounding at a threshold.
const FEWEST_MISMATCHES: usize = 4;

/// How transitions of a goal env get goals that their episodes went on to reach.
///
/// The observations are a Dict with `achieved_goal` and `desired_goal`. The new rewards come from the env's
/// `compute_reward(achieved_goals, desired_goals, infos)`, as a [`Call::Query`] with empty infos. As in Stable-Baselines3, a step
/// stays terminal or not as it was.
#[derive(Clone, Copy, Debug)]
pub struct Hindsight {
    /// The places of the two goals among the leaves.
    leaves: [usize; 2],
    /// The probability of a new goal.
    share: f64,
}

impl Hindsight {
    /// Hindsight replay with so many new `goals` for each real one: the paper's k.
    ///
    /// # Errors
    ///
    /// If the collector's envs are no goal envs.
    pub fn new(collector: &mut Collector, goals: usize) -> Result<Self> {
        let raw = collector.envs().unnormalized().unwrap_or(collector.envs());
        let (space, seen) = (raw.observation_space(), raw.last_step().observations().clone());
        let places = GOALS.map(|key| space.leaves().iter().position(|(path, _)| path == key));
        let layout = |at| seen.leaves().nth(at).map(|leaf| (leaf.dtype(), leaf.row_shape()));
        let leaves = match (places, space) {
            ([Some(achieved), Some(desired)], Space::Dict(_))
                if layout(achieved) == layout(desired) =>
            {
                [achieved, desired]
            }
            _ => {
                let needed =
                    "a Dict whose `achieved_goal` and `desired_goal` are of one shape and type";
                return Err(Error::Invalid(format!("hindsight needs {needed}, and not {space}")));
            }
        };
        let hindsight = Self { leaves, share: 1.0 - 1.0 / (goals as f64 + 1.0) };
        hindsight.rewards(collector, &seen).map(|_| hindsight)
    }

    /// The single steps of `buffer` at `indices`, some with new goals and rewards.
    ///
    /// # Errors
    ///
    /// As [`ReplayBuffer::transitions`]. Also if `compute_reward` fails, or does not give the rewards that the steps did.
    pub fn transitions(
        &self,
        buffer: &ReplayBuffer,
        indices: &[usize],
        gamma: f64,
        collector: &mut Collector,
        rng: &mut Rng,
    ) -> Result<ReplayBatch> {
        let picks = buffer.places(indices)?;
        let mut steps = buffer.gather(&picks, 1, gamma)?;
        let rows: Vec<_> = (0..picks.len()).filter(|_| rng.random_bool(self.share)).collect();
        let later = |&row: &usize| {
            let (lane, at): (&Lane, _) = picks[row];
            let reached = lane.records[rng.random_range(at..lane.episode_end(at))];
            (lane, lane.place(reached.observation + 1))
        };
        let reached = buffer.observations(&Vec::from_iter(rows.iter().map(later)))?;
        let [achieved, desired] = self.leaves;
        let goals = reached.leaves().nth(achieved).map_or(Ok(&[][..]), Batch::as_bytes)?;
        for leaf in steps.observations.iter_mut().filter_map(|side| side.leaves_mut().nth(desired))
        {
            let bytes = leaf.as_mut_bytes()?;
            let len = bytes.len() / picks.len();
            for (new, row) in rows.iter().enumerate() {
                bytes[row * len..][..len].copy_from_slice(&goals[new * len..][..len]);
            }
        }

        let rewards = self.rewards(collector, &steps.observations[1])?;
        rows.iter().for_each(|&row| steps.rewards[row] = rewards[row]);
        let pairs = steps.rewards.iter().zip(rewards);
        let differing: Vec<_> =
            pairs.filter(|&(own, new)| (own - new).abs() > 1e-3 * own.abs().max(1.0)).collect();
        if let Some((own, new)) =
            differing.get(FEWEST_MISMATCHES.max((picks.len() - rows.len()) / 2))
        {
            return Err(Error::Invalid(format!(
                "the env's `compute_reward` gives {new} for a step that gave {own}. Hindsight needs a reward that depends on \
                 the two goals alone, and that no wrapper changes"
            )));
        }
        let mut upload = Upload::new(&buffer.preprocessor);
        buffer.pack(steps, &mut upload)?;
        Ok(buffer.unpack(&mut upload.send()))
    }

    /// The reward for arriving at each of these observations.
    fn rewards(&self, collector: &mut Collector, observations: &Batch) -> Result<Vec<f32>> {
        let (rows, leaves) = (observations.len(), Vec::from_iter(observations.leaves()));
        let infos = vec![Value::Object(Map::new()); rows];
        let args =
            vec![nested(leaves[self.leaves[0]])?, nested(leaves[self.leaves[1]])?, infos.into()];
        let answer = collector
            .call(&Call::Query { name: "compute_reward".into(), args })?
            .pop()
            .unwrap_or_default();
        let numbers = answer.as_array().filter(|all| all.len() == rows);
        let rewards =
            numbers.and_then(|all| all.iter().map(|it| Some(it.as_f64()? as f32)).collect());
        rewards.ok_or_else(|| {
            let shown: String = answer.to_string().chars().take(60).collect();
            Error::Invalid(format!("the env's `compute_reward` must give a finite number for each of {rows} goals, and gave {shown}"))
        })
    }
}

/// A leaf as lists within lists.
fn nested(leaf: &Batch) -> Result<Value> {
    let mut values: Vec<Value> = match leaf.dtype() {
        DType::F64 => leaf.as_slice::<f64>()?.iter().map(|&x| x.into()).collect(),
        DType::F32 => leaf.as_slice::<f32>()?.iter().map(|&x| x.into()).collect(),
        DType::I64 => leaf.as_slice::<i64>()?.iter().map(|&x| x.into()).collect(),
        _ => leaf.squash()?.as_slice::<f32>()?.iter().map(|&x| (x as i64).into()).collect(),
    };
    for &len in leaf.row_shape().iter().rev() {
        values = values.chunks(len.max(1)).map(Value::from).collect();
    }
    Ok(values.into())
}
