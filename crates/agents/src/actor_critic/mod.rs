//! PPO's default policy.

mod config;

use burn::module::{Module, Param};
use burn::nn::{Lstm, LstmState};
use burn::tensor::Tensor;
use stoke_nn::distribution::{Bernoulli, Categorical, Gaussian, MultiCategorical};
use stoke_nn::{Mlp, Recurrent};
use stoke_rollout::{
    ActionDistribution, Error, ObservationEncoder, Policy, PolicyInput, PolicyOutput, Result,
};

pub use config::ActorCriticConfig;

/// Separate actor and critic networks, made by [`ActorCriticConfig`].
///
/// Images pass through a Nature CNN that the two share. With `lstm`, each has an LSTM before its MLP.
#[derive(Module, Debug)]
pub struct ActorCritic {
    encoder: ObservationEncoder,
    /// The actor's and the critic's, or none.
    lstms: Vec<Lstm>,
    actor: Mlp,
    critic: Mlp,
    /// `[1, actions]`, for continuous actions.
    log_std: Option<Param<Tensor<2>>>,
    #[module(skip)]
    choices: Choices,
}

/// What the actor's outputs mean where there is no `log_std`.
#[derive(Clone, Debug)]
enum Choices {
    One,
    /// With the classes of each.
    Several(Vec<usize>),
    Binary,
}

impl ActorCritic {
    fn act(&self, features: Tensor<2>, input: &PolicyInput) -> Result<ActionDistribution> {
        let output = self.actor.forward(features);
        let distribution: ActionDistribution = match (&self.log_std, &self.choices) {
            (Some(log_std), _) => Gaussian::new(output, log_std.val())?.into(),
            (None, Choices::One) => Categorical::new(output)?.into(),
            (None, Choices::Several(classes)) => MultiCategorical::new(output, classes)?.into(),
            (None, Choices::Binary) => Bernoulli::new(output)?.into(),
        };
        distribution.with_mask(input.action_mask())
    }

    /// What the actor's and the critic's MLPs take, and the new memory.
    fn recall(&self, input: &PolicyInput) -> Result<([Tensor<2>; 2], Option<Tensor<2>>)> {
        let features = self.encoder.forward(input.observations())?;
        let [actor, critic] = &self.lstms[..] else {
            return Ok(([features.clone(), features], None));
        };
        let (rows, size) = (features.dims()[0], self.memory_size());
        let fits = |[sequences, width]: [usize; 2]| {
            width == size && sequences > 0 && rows.is_multiple_of(sequences)
        };
        let Some((memory, starts)) =
            input.memory().zip(input.starts()).filter(|(memory, _)| fits(memory.dims()))
        else {
            return Err(Error::Invalid(format!(
                "the policy needs a memory of {size} for each sequence"
            )));
        };
        let (sequences, width) = (memory.dims()[0], actor.d_hidden);
        let inputs = features.reshape([(rows / sequences) as i64, sequences as i64, -1]);
        let starts = starts.clone().reshape([rows / sequences, sequences]);
        // The memory is the actor's cell and hidden state, and then the critic's.
        let part = |at: usize| memory.clone().narrow(1, at * width, width);
        let [(for_actor, actor), (for_critic, critic)] =
            [(actor, 0), (critic, 2)].map(|(lstm, at)| {
                lstm.unroll(inputs.clone(), starts.clone(), LstmState::new(part(at), part(at + 1)))
            });
        let memory = Tensor::cat(vec![actor.cell, actor.hidden, critic.cell, critic.hidden], 1);
        Ok(([for_actor, for_critic].map(|outputs| outputs.flatten(0, 1)), Some(memory)))
    }
}

impl Policy for ActorCritic {
    fn forward(&self, input: &PolicyInput) -> Result<PolicyOutput> {
        let ([for_actor, for_critic], memory) = self.recall(input)?;
        let mut output = PolicyOutput::new(self.act(for_actor, input)?);
        (output.value, output.memory) = (Some(self.critic.forward(for_critic)), memory);
        Ok(output)
    }

    fn distribution(&self, input: &PolicyInput) -> Result<ActionDistribution> {
        let ([for_actor, _], _) = self.recall(input)?;
        self.act(for_actor, input)
    }

    fn value(&self, input: &PolicyInput) -> Result<Tensor<2>> {
        let ([_, for_critic], _) = self.recall(input)?;
        Ok(self.critic.forward(for_critic))
    }

    fn memory_size(&self) -> usize {
        self.lstms.iter().map(|lstm| 2 * lstm.d_hidden).sum()
    }

    fn is_pure(&self) -> bool {
        true
    }
}
