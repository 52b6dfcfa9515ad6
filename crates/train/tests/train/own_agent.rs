//! Mistakes in an algorithm of a user's.

use burn::tensor::Device;
use serde::{Deserialize, Serialize};
use stoke_agents::{Agent, AgentResult, Episodes, Ppo, PpoConfig, Start};
use stoke_ckpt::{Checkpoint, Writer};
use stoke_log::Logger;
use stoke_rng::Rng;
use stoke_rollout::Collector;
use stoke_spaces::Space;
use stoke_train::{Catalog, Layers, Run, Shutdown, World};

#[derive(Clone, Default, Serialize, Deserialize)]
struct Config {
    steps: u64,
    seed: u64,
}

/// It never starts.
enum Seeded {}

impl Agent for Seeded {
    const NAME: &'static str = "seeded";
    type Config = Config;
    type Policy = <Ppo as Agent>::Policy;

    fn preset(_: &str) -> Config {
        Config::default()
    }
    fn new_policy(
        _: &Config,
        _: &Space,
        _: &Space,
        _: &Device,
        _: &mut Rng,
    ) -> AgentResult<Self::Policy> {
        Err("no policy".into())
    }
    fn start(_: Config, _: Start) -> AgentResult<Self> {
        Err("no agent".into())
    }
    fn advance(&mut self, _: &mut Logger) -> AgentResult<Episodes> {
        match *self {}
    }
    fn save<'a>(&'a self, _: &mut Writer<'a>) -> AgentResult<()> {
        match *self {}
    }
    fn restore(&mut self, _: &Checkpoint) -> AgentResult<()> {
        match *self {}
    }
    fn policy(&self) -> &Self::Policy {
        match *self {}
    }
    fn policy_mut(&mut self) -> &mut Self::Policy {
        match *self {}
    }
    fn collector(&self) -> &Collector {
        match *self {}
    }
    fn updates(&self) -> u64 {
        match *self {}
    }
}

#[test]
fn a_setting_with_the_name_of_one_of_the_run_is_named() {
    let (mut catalog, mut layers) = (Catalog::builtin(), Layers::new());
    catalog.register::<Seeded>().unwrap();
    layers.text("mine", "{algo: seeded, env: CartPole-v1}").unwrap();
    let error = catalog.settings(&layers).unwrap_err().to_string();
    assert!(
        error.contains("`seed` is a setting of every run") && error.contains("seeded"),
        "{error}"
    );
}

/// PPO, whose `restore` asks for the saved parts only if `ASKS`, and takes nothing from them.
struct Forgetful<const ASKS: bool>(Ppo);

impl<const ASKS: bool> Agent for Forgetful<ASKS> {
    const NAME: &'static str = "forgetful";
    type Config = PpoConfig;
    type Policy = <Ppo as Agent>::Policy;

    fn preset(env: &str) -> PpoConfig {
        PpoConfig::preset(env)
    }
    fn new_policy(
        config: &PpoConfig,
        observations: &Space,
        actions: &Space,
        device: &Device,
        rng: &mut Rng,
    ) -> AgentResult<Self::Policy> {
        <Ppo as Agent>::new_policy(config, observations, actions, device, rng)
    }
    fn start(config: PpoConfig, start: Start) -> AgentResult<Self> {
        Ppo::start(config, start).map(Self)
    }
    fn advance(&mut self, logger: &mut Logger) -> AgentResult<Episodes> {
        self.0.advance(logger)
    }
    fn save<'a>(&'a self, writer: &mut Writer<'a>) -> AgentResult<()> {
        Agent::save(&self.0, writer)
    }
    fn restore(&mut self, checkpoint: &Checkpoint) -> AgentResult<()> {
        if ASKS {
            checkpoint.parts().for_each(|_| {});
        }
        Ok(())
    }
    fn policy(&self) -> &Self::Policy {
        Agent::policy(&self.0)
    }
    fn policy_mut(&mut self) -> &mut Self::Policy {
        Agent::policy_mut(&mut self.0)
    }
    fn collector(&self) -> &Collector {
        Agent::collector(&self.0)
    }
    fn updates(&self) -> u64 {
        self.0.updates()
    }
}

#[test]
fn an_agent_that_does_not_inherit_the_statistics_is_refused_their_file() {
    let (folder, mut catalog, mut layers) =
        (tempfile::tempdir().unwrap(), crate::catalog(), Layers::new());
    let [first, second] = ["first", "second"].map(|name| folder.path().join(name));
    crate::train(crate::PPO, &first);
    catalog.register::<Forgetful<false>>().unwrap();
    layers.text("mine", "{algo: forgetful, env: Mine-v0, device: cpu}").unwrap();
    let settings = catalog.settings(layers.set_value("init_from", &first).unwrap()).unwrap();
    let error = format!("{:?}", Run::new(settings, &second, &World::single()).unwrap_err());
    assert!(error.contains("the `inherit` of forgetful does not take them"), "{error}");
}

/// The error of resuming a finished run of this agent, which must leave it finished.
fn error_of_resume<A: Agent>() -> String {
    let (mut catalog, mut layers, world) = (Catalog::builtin(), Layers::new(), World::single());
    catalog.register::<A>().unwrap();
    let yaml = "{algo: forgetful, env: CartPole-v1, device: cpu, steps: 16, num_envs: 1, rollout_steps: 16, batch_size: 16,
        update_epochs: 1, eval_episodes: 1, policy: {hidden: [4]}}";
    let settings = catalog.settings(layers.text("mine", yaml).unwrap()).unwrap();
    let folder = tempfile::tempdir().unwrap();
    Run::new(settings, folder.path(), &world).unwrap().train(&Shutdown::new(), |_| {}).unwrap();

    let mut longer = Layers::new();
    let error = Run::resume(&catalog, folder.path(), longer.set("steps=32").unwrap(), &world);
    assert!(folder.path().join("summary.json").exists());
    error.unwrap_err().to_string()
}

#[test]
fn a_restore_that_forgets_a_part_or_the_step_is_refused() {
    let unread = error_of_resume::<Forgetful<false>>();
    assert!(unread.ends_with("what its `save` wrote: on_policy, optimizer"), "{unread}");
    let behind = error_of_resume::<Forgetful<true>>();
    assert!(behind.contains("is of step 16") && behind.contains("at step 0"), "{behind}");
}
