//! `check_agent` passes what resumes, and finds what does not.

use stoke_envs::Registry;
use stoke_learner::{AgentResult, Context, OffPolicyAgent, OffPolicyConfig, Result, check_agent};
use stoke_rollout::ReplayBatch;

use crate::device;
use crate::off_policy::Asking;
use crate::spy::{Config, Script, Spy};

fn check<S: Script<Driver = OffPolicyConfig>>(learning_starts: u64) -> Result<()> {
    let mut config = Config::<OffPolicyConfig>::default();
    (config.steps, config.learning_starts, config.batch_size) = (22, learning_starts, 8);
    check_agent::<OffPolicyAgent<Spy<S>>>(&config, &Registry::builtin(), "Pendulum-v1", &device())
}

/// Its loss depends on a field that is skipped.
struct Forgetful;

impl Script for Forgetful {
    type Driver = OffPolicyConfig;
    type Batch = ReplayBatch;
    const IS_PURE: bool = false;

    fn update(spy: &mut Spy<Self>, batch: ReplayBatch, _: &Context) -> AgentResult<()> {
        spy.imitate(batch.observations, batch.actions / spy.unsaved).map(drop)
    }
}

#[test]
fn state_that_is_not_saved_is_found() {
    check::<Asking<true>>(2).unwrap();
    check::<Asking<false>>(2).unwrap();
    let error = check::<Forgetful>(2).unwrap_err().to_string();
    assert!(error.contains("state that it does not save"), "{error}");
}

#[test]
fn a_check_without_updates_does_not_pass() {
    assert!(check::<Forgetful>(15).unwrap_err().to_string().contains("makes no update"));
}
