//! TD3 (Fujimoto et al., 2018). It explores with noise before the actor's `tanh`.

use burn::{module::Module, tensor::Device, tensor::Tensor};
use stoke_agents::{Agent, AgentResult as Result, Episodes, Experience, ExperienceConfig, Start};
use stoke_ckpt::{Checkpoint, Writer};
use stoke_compile::{Compiled, Status};
use stoke_nn::{Mlp, MlpConfig, Rng, Target, distribution::SquashedGaussian, loss::mse, ops};
use stoke_optim::{AdamW, AdamWConfig};
use stoke_rollout::{ActionChoice, Collector, Policy, PolicyInput, PolicyOutput, ReplayBatch};
use stoke_spaces::Space;

#[derive(Clone, serde::Serialize, serde::Deserialize)]
pub(crate) struct Config {
    steps: u64,
    lr: f64,
    tau: f64,
    hidden: Vec<usize>,
    replay: ExperienceConfig,
}

#[derive(Module, Debug)]
pub(crate) struct Actor {
    mlp: Mlp,
}

impl Policy for Actor {
    fn forward(&self, input: &PolicyInput) -> stoke_rollout::Result<PolicyOutput> {
        let mean = self.mlp.forward(input.observations());
        Ok(PolicyOutput::new(SquashedGaussian::new(mean.clone(), mean.full_like(0.2f32.ln()))?))
    }
}

type Critics = [Mlp; 2];
type Targets = Target<(Actor, Critics)>;
type Inputs = (ReplayBatch, Tensor<2>);

/// Both critics learn the lesser of the targets' values, at an action that noise has smoothed.
fn critic_loss(critics: &Critics, targets: &Targets, (batch, noise): Inputs) -> Tensor<1> {
    let ((actor, twins), noise) = (&**targets, (noise * 0.2).clamp(-0.5, 0.5));
    let action = actor.mlp.forward(batch.next_observations.clone()).tanh() + noise;
    let next = ops::concat(batch.next_observations, action.clamp(-1.0, 1.0));
    let [a, b] = twins.each_ref().map(|critic| critic.forward(next.clone()));
    let goal = batch.rewards + batch.discounts * ops::minimum(a, b);
    let taken = ops::concat(batch.observations, batch.actions);
    mse(critics[0].forward(taken.clone()), goal.clone()) + mse(critics[1].forward(taken), goal)
}

fn actor_loss(actor: &Actor, critic: &Mlp, seen: Tensor<2>) -> Tensor<1> {
    -critic.forward(ops::concat(seen.clone(), actor.mlp.forward(seen).tanh())).mean()
}

pub(crate) struct Td3 {
    tau: f64,
    networks: ((Actor, Critics), Targets),
    optimizers: [AdamW; 2],
    critic_loss: Compiled<fn(&Critics, &Targets, Inputs) -> Tensor<1>>,
    actor_loss: Compiled<fn(&Actor, &Mlp, Tensor<2>) -> Tensor<1>>,
    experience: Experience,
}

impl Agent for Td3 {
    const NAME: &'static str = "td3";
    type Config = Config;
    type Policy = Actor;

    fn preset(_env: &str) -> Config {
        Config { steps: 20_000, lr: 1e-3, tau: 0.01, hidden: vec![64; 2], replay: <_>::default() }
    }

    fn new_policy(
        it: &Config,
        seen: &Space,
        done: &Space,
        device: &Device,
        rng: &mut Rng,
    ) -> Result<Actor> {
        let config = MlpConfig::new(seen.flat_size(), done.flat_size());
        Ok(Actor { mlp: config.with_hidden(it.hidden.clone()).init(device, rng)? })
    }

    fn start(config: Config, Start { envs, device, mut rng, .. }: Start) -> Result<Self> {
        let (seen, done) = (envs.observation_space(), envs.action_space());
        let actor = Self::new_policy(&config, seen, done, &device, &mut rng)?;
        let mlp = MlpConfig::new(seen.flat_size() + done.flat_size(), 1).with_hidden(config.hidden);
        let online = (actor, [mlp.init(&device, &mut rng)?, mlp.init(&device, &mut rng)?]);
        let adam = AdamWConfig::new(config.lr).with_weight_decay(0.0);
        Ok(Self {
            tau: config.tau,
            optimizers: [adam.init(&online.0)?, adam.init(&online.1)?],
            networks: (online.clone(), Target::new(&online)),
            critic_loss: Compiled::new(critic_loss),
            actor_loss: Compiled::new(actor_loss),
            experience: Experience::new(config.replay, config.steps, envs, &device, rng)?,
        })
    }

    fn advance(&mut self, logger: &mut stoke_log::Logger) -> Result<Episodes> {
        let Self { networks: (online, targets), experience, optimizers, .. } = self;
        let (episodes, due) =
            experience.collect(&online.0.valid(), |_, rng| ActionChoice::Sample(rng))?;
        for _ in 0..due {
            let batch = experience.sample()?;
            let noise = ops::normal_like(&batch.actions, experience.rng_mut());
            let (seen, inputs) = (batch.observations.clone(), (batch, noise));
            let (loss, grads) = self.critic_loss.loss((&mut online.1, &*targets), inputs);
            optimizers[1].step(&mut online.1, grads)?;
            logger.push("losses/qf_loss", loss.into_scalar::<f64>());
            if experience.updates().is_multiple_of(2) {
                let (_, grads) = self.actor_loss.loss((&mut online.0, &online.1[0]), seen);
                optimizers[0].step(&mut online.0, grads)?;
                targets.soft_update(online, self.tau)?;
            }
        }
        Ok(episodes)
    }

    fn save<'a>(&'a self, writer: &mut Writer<'a>) -> Result<()> {
        writer.part("networks", 1)?.state(&self.networks)?;
        writer.part("actor_optimizer", 1)?.state(&self.optimizers[0])?;
        writer.part("critic_optimizer", 1)?.state(&self.optimizers[1])?;
        Ok(self.experience.save(writer)?)
    }

    fn restore(&mut self, saved: &Checkpoint) -> Result<()> {
        saved.part("networks", 1)?.load_into(&mut self.networks)?;
        saved.part("actor_optimizer", 1)?.load_into(&mut self.optimizers[0])?;
        saved.part("critic_optimizer", 1)?.load_into(&mut self.optimizers[1])?;
        Ok(self.experience.restore(saved)?)
    }

    fn inherit(&mut self, from: &stoke_agents::Inheritance) -> Result<()> {
        self.networks.1.hard_update(&self.networks.0)?;
        Ok(self.experience.inherit(from)?)
    }

    fn policy(&self) -> &Actor {
        &self.networks.0.0
    }

    fn policy_mut(&mut self) -> &mut Actor {
        &mut self.networks.0.0
    }

    fn collector(&self) -> &Collector {
        self.experience.collector()
    }

    fn updates(&self) -> u64 {
        self.experience.updates()
    }

    fn compile_status(&self) -> Option<&Status> {
        Some(self.critic_loss.status())
    }
}
