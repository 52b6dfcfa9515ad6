//! Mistakes in an algorithm of a user's.

use burn::tensor::Device;
use serde::{Deserialize, Serialize};
use stoke_agents::{Agent, AgentResult, Episodes, Ppo, Start};
use stoke_ckpt::{Checkpoint, Writer};
use stoke_log::Logger;
use stoke_rng::Rng;
use stoke_rollout::Collector;
use stoke_spaces::Space;
use stoke_train::{Catalog, Layers};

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
