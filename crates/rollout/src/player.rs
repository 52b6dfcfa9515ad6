//! Acts on observations that you bring.

use burn::tensor::Device;
use stoke_spaces::{Batch, Sample, Space};

use crate::actions::{Limits, flat_width, unflatten};
use crate::draw::Chosen;
use crate::finite::{first_fault, in_batch};
use crate::host::{shaped_memory, to_host};
use crate::seen::Seen;
use crate::{ActionChoice, Error, Policy, Preprocessor, Result};

/// A policy in one episode at a time, with no env of Stoke's: it takes an observation, and gives the action that a
/// [`Collector`](crate::Collector) would send. It keeps a recurrent policy's memory in between.
#[derive(Debug)]
pub struct Player<P> {
    policy: P,
    preprocessor: Preprocessor,
    actions: Space,
    /// Empty at the start of an episode.
    memory: Vec<f32>,
}

impl<P: Policy> Player<P> {
    /// For a policy in its `valid()` form, which lives on `device`.
    pub fn new(policy: P, observations: &Space, actions: &Space, device: &Device) -> Self {
        let preprocessor = Preprocessor::new(observations, device);
        Self { policy, preprocessor, actions: actions.clone(), memory: Vec::new() }
    }

    /// The policy.
    pub fn policy(&self) -> &P {
        &self.policy
    }

    /// Forgets the last episode.
    pub fn start_episode(&mut self) {
        self.memory.clear();
    }

    /// A member of the action space, and one that `mask` allows if there is one.
    ///
    /// # Errors
    ///
    /// If the observation, the mask or the policy does not fit the spaces, or the observation or the action is not finite.
    /// The memory is unchanged then.
    pub fn act(
        &mut self,
        observation: &Sample,
        mask: Option<&[bool]>,
        mut choice: ActionChoice,
    ) -> Result<Sample> {
        let (space, size, action_masks) =
            (&self.actions, self.policy.memory_size(), mask.unwrap_or_default());
        if mask.is_some_and(|mask| mask.len() != space.flat_size()) {
            return Err(Error::Invalid(format!(
                "a mask of {} does not fit {space}",
                action_masks.len()
            )));
        }
        let (starts, observations) = (&[self.memory.is_empty()], &Batch::stack([observation])?);
        if let Some((_, value)) = in_batch(observations) {
            return Err(Error::Invalid(format!("the observation holds {value}")));
        }
        let memory = if starts[0] { &vec![0.0; size] } else { &self.memory };
        let seen = Seen { observations, memory, memory_size: size, starts, action_masks };
        let output = self.policy.forward(&seen.on_device(&self.preprocessor)?)?;

        let (mut chosen, mut actions) = (Chosen::default(), Batch::zeros(space, 1));
        choice.choose(
            &output.distribution,
            space,
            action_masks,
            [1, flat_width(space)],
            &mut chosen,
        )?;
        if let Some((_, value)) = first_fault(&chosen.actions, |x| x) {
            return Err(Error::Invalid(format!("the policy's action is {value}")));
        }
        if chosen.is_squashed {
            Limits::of(space).stretch(space, &mut chosen.actions)?;
        }
        unflatten(space, &chosen.actions, &mut actions)?;
        self.memory =
            shaped_memory(output.memory, [1, size])?.map_or(Ok(Vec::new()), |it| to_host(&it))?;
        Ok(actions.to_sample(0)?)
    }
}
