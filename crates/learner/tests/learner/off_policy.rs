//! What the off-policy driver gives an update.

use burn::tensor::Tensor;
use stoke_ckpt::{Contents, Writer, digest};
use stoke_compile::Status;
use stoke_envs::Registry;
use stoke_learner::{
    Agent, AgentResult, Context, Inheritance, OffPolicyAgent, OffPolicyConfig, Result, Stats,
};
use stoke_rng::Rng;
use stoke_rollout::{ReplayBatch, ReplaySequences};

use crate::device;
use crate::spy::{Config, Script, Spy};

fn agent<S: Script<Driver = OffPolicyConfig>>(
    change: impl FnOnce(&mut Config<OffPolicyConfig>),
) -> Result<OffPolicyAgent<Spy<S>>> {
    let mut config = Config::<OffPolicyConfig>::default();
    (config.steps, config.learning_starts, config.batch_size) = (20, 0, 512);
    change(&mut config);
    OffPolicyAgent::new(
        config,
        Registry::builtin().make_vec("Pendulum-v1", 1)?,
        &device(),
        Rng::new(0),
    )
}

fn run<S: Script<Driver = OffPolicyConfig>>(agent: &mut OffPolicyAgent<Spy<S>>) -> Vec<Stats> {
    std::iter::from_fn(|| (!agent.is_finished()).then(|| agent.step().unwrap())).collect()
}

/// Logs its schedule and its noise.
pub(crate) struct Asking<const IS_PURE: bool>;

impl<const IS_PURE: bool> Script for Asking<IS_PURE> {
    type Driver = OffPolicyConfig;
    type Batch = ReplayBatch;
    const IS_PURE: bool = IS_PURE;

    fn update(spy: &mut Spy<Self>, batch: ReplayBatch, context: &Context) -> AgentResult<()> {
        let noise = context.normal_like(&batch.observations);
        context.log("mean", noise.clone());
        context.log("square", noise.clone().square());
        context.log("remaining", context.remaining());
        if context.every(3) {
            let other = context.normal_like(&batch.observations);
            context.log("product", noise * other);
            context
                .log("loss", spy.imitate(batch.observations, context.normal_like(&batch.actions))?);
            spy.total = spy.total.clone() + 1.0;
        }
        Ok(())
    }
}

#[test]
fn periods_schedules_and_noise_are_the_same_compiled_or_not() {
    let eager = run(&mut agent::<Asking<true>>(|config| config.compile = false).unwrap());
    for (update, stats) in (1..).zip(&eager) {
        let number = |name| stats.get(name).unwrap();
        // Each is the mean of 1,536 draws.
        assert!(number("mean").abs() < 0.1 && (number("square") - 1.0).abs() < 0.15, "{stats:?}");
        assert!((number("remaining") - (1.0 - f64::from(update) / 20.0)).abs() < 1e-6);
        assert_eq!(
            stats.get("product").map(|product| product.abs() < 0.1),
            (update % 3 == 0).then_some(true)
        );
    }
    assert_ne!(eager[0].get("mean"), eager[1].get("mean"));

    let (mut pure, mut impure) =
        (agent::<Asking<true>>(|_| {}).unwrap(), agent::<Asking<false>>(|_| {}).unwrap());
    for compiled in [run(&mut pure), run(&mut impure)] {
        for (found, expected) in compiled.iter().zip(&eager) {
            assert_eq!(found.metrics().count(), expected.metrics().count());
            assert!(
                expected
                    .metrics()
                    .all(|(name, value)| (found.get(name).unwrap() - value).abs() < 1e-4),
                "{found:?}"
            );
        }
    }
    assert_eq!([pure.compile_status(), impure.compile_status()], [&Status::Compiled; 2]);
    let totals = [&pure.algorithm().total, &impure.algorithm().total];
    assert_eq!(totals.map(|total| total.clone().into_scalar::<f32>()), [6.0; 2]);
}

#[test]
fn a_reset_renews_the_networks_and_their_optimisers() {
    let mut agent = agent::<Asking<true>>(|config| config.reset_every = Some(10)).unwrap();
    let (first, mut steps) = (digest(&agent.algorithm().target).unwrap(), Vec::new());
    while !agent.is_finished() {
        agent.step().unwrap();
        steps.push(agent.algorithm().actor.optimizer().steps());
    }
    // None comes at the run's end, whose policy is evaluated.
    assert_eq!((steps[8], steps[9], steps[19]), (3, 0, 3));
    assert_ne!(digest(&agent.algorithm().target).unwrap(), first);
}

#[test]
fn a_target_starts_as_the_network_that_was_loaded() {
    let (mut trained, folder) =
        (agent::<Asking<true>>(|_| {}).unwrap(), tempfile::tempdir().unwrap());
    run(&mut trained);
    let (path, mut writer) = (folder.path().join("state"), Writer::new());
    trained.save(&mut writer).unwrap();
    writer.save(&path).unwrap();

    let mut heir = agent::<Asking<true>>(|_| {}).unwrap();
    let file = stoke_ckpt::Checkpoint::open(&path).unwrap();
    file.part("policy", 1).unwrap().load_into(heir.policy_mut()).unwrap();
    heir.inherit(&Inheritance::new(Contents::Checkpoint(file), None)).unwrap();
    assert_eq!(digest(&*heir.algorithm().target).unwrap(), digest(trained.policy()).unwrap());
}

#[test]
fn priorities_need_an_algorithm_that_gives_its_errors() {
    let error = agent::<Asking<true>>(|config| config.prioritized_replay = true)
        .unwrap()
        .step()
        .unwrap_err();
    assert!(error.to_string().contains("does not call `Context::prioritized_mean`"), "{error}");
}

/// Logs how far each step's observation is from the last step's next one, and how its actions spread around the actor's.
struct Sequences;

impl Script for Sequences {
    type Driver = OffPolicyConfig;
    type Batch = ReplaySequences;

    fn update(spy: &mut Spy<Self>, batch: ReplaySequences, context: &Context) -> AgentResult<()> {
        let ([time, count], steps) = (batch.starts.dims(), batch.steps);
        let later = steps.observations.clone().narrow(0, count, (time - 1) * count);
        context
            .log("gap", (later - steps.next_observations.narrow(0, 0, (time - 1) * count)).abs());
        context.log("time", Tensor::<1>::full([1], time as f64, &batch.starts.device()));
        context.log("spread", (steps.actions - spy.actor.act(steps.observations)?).square());
        Ok(())
    }
}

#[test]
fn sequences_follow_one_env_and_noise_has_its_deviation() {
    let change = |config: &mut Config<OffPolicyConfig>| {
        (config.steps, config.sequence_length, config.learning_starts, config.buffer_size) =
            (190, 4, 4, 180);
        (config.train_every, config.noise) = (190, 0.05);
    };
    let stats = run(&mut agent::<Sequences>(change).unwrap()).remove(0);
    assert_eq!((stats.get("gap"), stats.get("time")), (Some(0.0), Some(4.0)));
    assert!((stats.get("spread").unwrap().sqrt() - 0.05).abs() < 0.01, "{stats:?}");

    let error = agent::<Sequences>(|_| {}).unwrap_err().to_string();
    assert!(error.starts_with("`learning_starts` must be at least sequence_length"), "{error}");
}
