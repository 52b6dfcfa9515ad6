//! TD3+BC (Fujimoto and Gu, 2021) learns Pendulum from a file of arrays, such as `record-pendulum` writes. An env
//! only judges the result. The arguments are the file, and perhaps the number of updates.

#![expect(clippy::print_stdout, reason = "this is a program")]

use burn::{module::Module, tensor::Tensor};
use stoke_compile::Compiled;
use stoke_nn::{Mlp, MlpConfig, Target, distribution::SquashedGaussian, loss::mse, ops};
use stoke_optim::AdamWConfig;
use stoke_rollout::{Collector, Policy, PolicyInput, PolicyOutput, ReplayBatch, ReplayBuffer};
use stoke_rollout::{TransitionArrays, evaluate};
use stoke_spaces::{Sample, Space};

type Result<T> = std::result::Result<T, Box<dyn std::error::Error>>;
type Critics = [Mlp; 2];

/// Both critics learn the lesser of the targets' values, at an action that noise has smoothed.
fn critic_loss(
    critics: &Critics,
    targets: &Target<(Mlp, Critics)>,
    (batch, noise): (ReplayBatch, Tensor<2>),
) -> Tensor<1> {
    let ((actor, twins), noise) = (&**targets, (noise * 0.2).clamp(-0.5, 0.5));
    let action = actor.forward(batch.next_observations.clone()).tanh() + noise;
    let next = ops::concat(batch.next_observations, action.clamp(-1.0, 1.0));
    let [a, b] = twins.each_ref().map(|critic| critic.forward(next.clone()));
    let goal = batch.rewards + batch.discounts * ops::minimum(a, b);
    let taken = ops::concat(batch.observations, batch.actions);
    mse(critics[0].forward(taken.clone()), goal.clone()) + mse(critics[1].forward(taken), goal)
}

/// The actor seeks value, on the scale of its mean size, and stays near the data's actions.
fn actor_loss(actor: &Mlp, critic: &Mlp, batch: ReplayBatch) -> Tensor<1> {
    let actions = actor.forward(batch.observations.clone()).tanh();
    let values = critic.forward(ops::concat(batch.observations, actions.clone()));
    let scale = ops::stop_gradient(values.clone().abs().mean());
    mse(actions, batch.actions) - values.mean() * 2.5 / scale
}

struct Acting(Mlp);

impl Policy for Acting {
    fn forward(&self, input: &PolicyInput) -> stoke_rollout::Result<PolicyOutput> {
        let mean = self.0.forward(input.observations());
        Ok(PolicyOutput::new(SquashedGaussian::new(mean.clone(), mean.zeros_like())?))
    }
}

/// Adds the file's transitions, and returns the mean return of its episodes.
fn load(path: &str, space: &Space, buffer: &mut ReplayBuffer) -> Result<f32> {
    let bytes = std::fs::read(path)?;
    let file = safetensors::SafeTensors::deserialize(&bytes)?;
    let floats = |name: &str| -> Result<Sample> {
        let array = file.tensor(name)?;
        let values = array.data().as_chunks().0.iter().map(|it| f32::from_le_bytes(*it));
        Ok(Sample::new(&values.collect::<Vec<_>>(), array.shape())?)
    };
    let flags =
        |name| file.tensor(name).map(|it| Vec::from_iter(it.data().iter().map(|&it| it > 0)));
    let (before, _) = space.rows_of(&floats("observations")?)?;
    let (after, _) = space.rows_of(&floats("next_observations")?)?;
    let (actions, rewards) = (floats("actions")?, floats("rewards")?);
    let (terminated, truncated) = (flags("terminations")?, flags("truncations")?);
    let arrays = TransitionArrays::new(&before, actions.as_slice()?, rewards.as_slice()?, &after);
    buffer.extend(arrays.with_ends(&terminated, &truncated))?;
    let episodes = terminated.iter().zip(&truncated).filter(|(a, b)| **a || **b).count();
    Ok(rewards.as_slice::<f32>()?.iter().sum::<f32>() / episodes as f32)
}

fn main() -> Result<()> {
    let mut args = std::env::args().skip(1);
    let path = args.next().ok_or("name a safetensors file")?;
    let updates: u64 = args.next().map_or(Ok(30_000), |count| count.parse())?;
    let device = stoke_nn::backend::auto_device()?.autodiff();
    let mut rng = stoke_nn::backend::seed(&device, 0);

    let (seen, done) =
        (Space::uniform_box(-8_f32, 8.0, &[3])?, Space::uniform_box(-1_f32, 1.0, &[1])?);
    let mut buffer = ReplayBuffer::for_spaces(&seen, &done, 10_000_000, &device)?;
    println!("data: {:.1}", load(&path, &seen, &mut buffer)?);

    let mut mlp = |inputs| MlpConfig::new(inputs, 1).with_hidden([64, 64]).init(&device, &mut rng);
    let mut online = (mlp(3)?, [mlp(4)?, mlp(4)?]);
    let (mut targets, adam) = (Target::new(&online), AdamWConfig::new(1e-3).with_weight_decay(0.0));
    let (mut actor_optim, mut critic_optim) = (adam.init(&online.0)?, adam.init(&online.1)?);
    let (mut judge, mut improve) = (Compiled::new(critic_loss), Compiled::new(actor_loss));
    for update in 1..=updates {
        let batch = buffer.sample(256, 1, 0.99, &mut rng)?;
        let noise = ops::normal_like(&batch.actions, &mut rng);
        let (_, grads) = judge.loss((&mut online.1, &targets), (batch.clone(), noise));
        critic_optim.step(&mut online.1, grads)?;
        if update.is_multiple_of(2) {
            let (_, grads) = improve.loss((&mut online.0, &online.1[0]), batch);
            actor_optim.step(&mut online.0, grads)?;
            targets.soft_update(&online, 0.005)?;
        }
    }

    let envs = stoke_envs::Registry::builtin().make_vec("Pendulum-v1", 50)?;
    let played = evaluate(&Acting(online.0.valid()), Collector::new(envs, &device, 1)?, 100)?;
    println!("policy: {:.1}", played.iter().map(|it| it.total_reward).sum::<f64>() / 100.0);
    Ok(())
}
