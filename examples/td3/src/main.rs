//! TD3 (Fujimoto et al., 2018) on an environment of its own: `cargo run -p stoke-td3 -- DIR`.
//! Kill it and run it again, and it goes on from its last checkpoint to the same weights.

#![expect(clippy::print_stdout, reason = "this is a program")]

mod slider;

use std::path::Path;

use burn::module::Module;
use burn::tensor::{Device, Tensor};
use stoke_ckpt::{Checkpoint, DType, Writer};
use stoke_compile::Compiled;
use stoke_envs::{SyncVecEnv, TimeLimit};
use stoke_log::{JsonLines, Logger};
use stoke_nn::distribution::Gaussian;
use stoke_nn::{Activation, Mlp, MlpConfig, Target, backend, loss, ops};
use stoke_optim::AdamWConfig;
use stoke_rollout::{
    ActionChoice, Collector, Policy, PolicyInput, PolicyOutput, ReplayBatch, ReplayBuffer,
};

use slider::Slider;

type Result<T> = std::result::Result<T, Box<dyn std::error::Error>>;

const STEPS: u64 = 1000;
const WARMUP: u64 = 200;

/// Noise of this standard deviation around `mean`.
fn around(mean: Tensor<2>, std: f32) -> stoke_nn::Result<Gaussian> {
    Gaussian::new(mean.clone(), mean.full_like(std.ln()))
}

/// A deterministic actor, as a policy whose samples explore and whose mode does not.
struct Exploring(Mlp);

impl Policy for Exploring {
    fn forward(&self, input: &PolicyInput) -> stoke_rollout::Result<PolicyOutput> {
        Ok(PolicyOutput::new(around(self.0.forward(input.observations()), 0.1)?))
    }
}

type Targets = (Target<Mlp>, Target<[Mlp; 2]>);

/// Both critics learn the lesser of the targets' values, at an action that `noise` has smoothed.
fn critic_loss(
    critics: &[Mlp; 2],
    (actor, twins): &Targets,
    (batch, noise): (ReplayBatch, Tensor<2>),
) -> Tensor<1> {
    let action = actor.forward(batch.next_observations.clone()) + noise.clamp(-0.5, 0.5);
    let next = ops::concat(batch.next_observations, action.clamp(-1.0, 1.0));
    let [a, b] = twins.each_ref().map(|critic| critic.forward(next.clone()));
    let goal = batch.rewards + batch.discounts * ops::minimum(a, b);

    let taken = ops::concat(batch.observations, batch.actions);
    let [a, b] = critics.each_ref().map(|q| loss::mse(q.forward(taken.clone()), goal.clone()));
    a + b
}

fn actor_loss(actor: &Mlp, critic: &Mlp, observations: Tensor<2>) -> Tensor<1> {
    let chosen = actor.forward(observations.clone());
    -critic.forward(ops::concat(observations, chosen)).mean()
}

fn collector(device: &Device, seed: u64) -> Result<Collector> {
    let envs = SyncVecEnv::new(vec![TimeLimit::new(Slider::new(), 20)?])?;
    Ok(Collector::new(Box::new(envs), device, seed)?)
}

/// Trains up to the step `until`, and returns the mean return of 20 episodes.
fn train(dir: &Path, until: u64) -> Result<f64> {
    let device = backend::auto_device()?.autodiff();
    let mut rng = backend::seed(&device, 0);
    let mlp = |inputs| MlpConfig::new(inputs, 1).with_hidden([32, 32]);
    let mut actor = mlp(1).with_output_activation(Activation::Tanh).init(&device, &mut rng)?;
    let mut critics = [mlp(2).init(&device, &mut rng)?, mlp(2).init(&device, &mut rng)?];
    let mut targets = (Target::new(&actor), Target::new(&critics));
    let adam = AdamWConfig::new(3e-3).with_weight_decay(0.0);
    let (mut actor_optim, mut critic_optim) = (adam.init(&actor)?, adam.init(&critics)?);
    let (mut critic_update, mut actor_update) =
        (Compiled::new(critic_loss), Compiled::new(actor_loss));
    let mut envs = collector(&device, 0)?;
    let mut replay = ReplayBuffer::new(&envs, 10_000)?;

    let path = dir.join("state.safetensors");
    if let Some(saved) = Checkpoint::open_if_present(&path)? {
        saved.part("actor", 1)?.load_into(&mut actor)?;
        saved.part("critics", 1)?.load_into(&mut critics)?;
        saved.part("targets", 1)?.load_into(&mut targets)?;
        saved.part("actor_optim", 1)?.load_into(&mut actor_optim)?;
        saved.part("critic_optim", 1)?.load_into(&mut critic_optim)?;
        envs.restore(&saved.part("envs", 1)?.value()?)?;
        replay.read_from(saved.part("replay", 1)?.array("bytes")?.reader())?;
        rng = saved.part("rng", 1)?.value()?;
    }
    let rows = JsonLines::resume(dir.join("metrics.jsonl"), envs.steps())?;
    let mut logger = Logger::new().with_sink(rows);

    for step in envs.steps() + 1..=until {
        let choice = match step {
            ..=WARMUP => ActionChoice::EpsilonGreedy(1.0, &mut rng),
            _ => ActionChoice::Sample(&mut rng),
        };
        for episode in envs.step(&Exploring(actor.valid()), choice, &mut [&mut replay])? {
            logger.push("charts/episodic_return", episode.total_reward);
        }

        if step > WARMUP {
            let batch = replay.sample(64, 1, 0.9, &mut rng)?;
            let observations = batch.observations.clone();
            let noise = around(batch.actions.zeros_like(), 0.2)?.sample(&mut rng);
            let (_, grads) = critic_update.loss((&mut critics, &targets), (batch, noise));
            critic_optim.step(&mut critics, grads)?;

            if step.is_multiple_of(2) {
                let (_, grads) = actor_update.loss((&mut actor, &critics[0]), observations);
                actor_optim.step(&mut actor, grads)?;
                targets.0.soft_update(&actor, 0.02)?;
                targets.1.soft_update(&critics, 0.02)?;
            }
        }

        if step.is_multiple_of(250) {
            logger.step(step, step / 250);
            logger.flush();
            let mut writer = Writer::new();
            writer.part("actor", 1)?.state(&actor)?;
            writer.part("critics", 1)?.state(&critics)?;
            writer.part("targets", 1)?.state(&targets)?;
            writer.part("actor_optim", 1)?.state(&actor_optim)?;
            writer.part("critic_optim", 1)?.state(&critic_optim)?;
            writer.part("envs", 1)?.value(&envs.save())?;
            let (part, len) = (writer.part("replay", 1)?, replay.saved_len());
            part.lazy_array("bytes", DType::U8, &[len], |out| replay.write_to(out))?;
            writer.part("rng", 1)?.value(&rng)?;
            writer.save(&path)?;
        }
    }

    println!(
        "the critics' update {}, and the actor's {}",
        critic_update.status(),
        actor_update.status()
    );
    let episodes = stoke_rollout::evaluate(&Exploring(actor.valid()), collector(&device, 1)?, 20)?;
    Ok(episodes.iter().map(|episode| episode.total_reward).sum::<f64>() / 20.0)
}

fn main() -> Result<()> {
    let dir = std::env::args_os().nth(1).ok_or("name a folder for the run")?;
    println!("return {:.2}", train(dir.as_ref(), STEPS)?);
    Ok(())
}

#[test]
fn it_learns_and_resumes() -> Result<()> {
    let report = stoke_envs::check_env(|| TimeLimit::new(Slider::new(), 20));
    assert!(report.is_ok(), "{report}");

    let (whole, parts) = (tempfile::tempdir()?, tempfile::tempdir()?);
    let mean = train(whole.path(), STEPS)?;
    // Standing still gives -10 on average, and the best policy -0.6.
    assert!(mean > -2.0, "{mean}");
    train(parts.path(), 600)?;
    assert_eq!(train(parts.path(), STEPS)?, mean);
    let log = |dir: &Path| std::fs::read(dir.join("metrics.jsonl"));
    assert_eq!(log(parts.path())?, log(whole.path())?);
    Ok(())
}
