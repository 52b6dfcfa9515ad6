//! Counts what passes between the host and a wgpu device. Uploads and reads are counted where wgpu itself logs them, and
//! kernels where CubeCL launches them. The counters are the process's, so there is one test.

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::SeqCst};

use burn::tensor::{Device, Tensor};
use burn_cubecl::cubecl::logging::{LaunchObservation, LaunchObserver};
use stoke_agents::{Agent, Dqn, DqnConfig, Ppo, PpoConfig, Sac, SacConfig, Start};
use stoke_envs::Registry;
use stoke_log::Logger;
use stoke_rng::Rng;
use tracing_subscriber::layer::{Context, Layer, SubscriberExt};

static UPLOADS: AtomicU64 = AtomicU64::new(0);
static READS: AtomicU64 = AtomicU64::new(0);
static GRAPHS: AtomicU64 = AtomicU64::new(0);
static KERNELS: AtomicU64 = AtomicU64::new(0);

struct Counter;

impl log::Log for Counter {
    fn enabled(&self, metadata: &log::Metadata) -> bool {
        metadata.target().starts_with("wgpu_core::device")
    }

    fn log(&self, record: &log::Record) {
        if log::Log::enabled(self, record.metadata()) {
            let text = record.args().to_string();
            UPLOADS.fetch_add(text.starts_with("Queue::write_buffer").into(), SeqCst);
            READS.fetch_add(text.starts_with("Buffer::map_async").into(), SeqCst);
        }
    }

    fn flush(&self) {}
}

impl LaunchObserver for Counter {
    fn launched(&self, _: &'static str) {
        KERNELS.fetch_add(1, SeqCst);
    }
}

impl<S: tracing::Subscriber> Layer<S> for Counter {
    fn on_event(&self, event: &tracing::Event<'_>, _: Context<'_, S>) {
        assert!(*event.metadata().level() > tracing::Level::WARN, "{event:?}");
        GRAPHS.fetch_add((event.metadata().target() == "stoke_compile::gpu").into(), SeqCst);
    }
}

/// The uploads, reads and graph launches of `work`, and the kernels outside those graphs.
fn count(device: &Device, work: impl FnOnce()) -> ([u64; 3], u64) {
    let now = || {
        device
            .sync()
            .map(|()| [&UPLOADS, &READS, &GRAPHS, &KERNELS].map(|it| it.load(SeqCst)))
            .unwrap()
    };
    let before = now();
    work();
    let after = now();
    ([0, 1, 2].map(|at| after[at] - before[at]), after[3] - before[3])
}

fn start<A: Agent>(config: A::Config, env: &str, device: &Device) -> A {
    let envs = Registry::builtin().make_vec(env, 4).unwrap();
    A::start(config, Start::new(envs, device.clone(), Rng::new(0))).unwrap()
}

/// The counts of one advance, after so many that all its graphs are recorded.
fn settled(agent: &mut impl Agent, device: &Device) -> ([u64; 3], u64) {
    let mut advance = || drop(agent.advance(&mut Logger::new()).unwrap());
    (0..6).for_each(|_| advance());
    count(device, advance)
}

fn ppo(device: &Device) {
    let counts = |steps: u64, epochs: u64| {
        let mut config = PpoConfig::default();
        (config.num_envs, config.batch_size, config.policy.hidden) = (4, 4, Some(vec![4]));
        (config.rollout_steps, config.update_epochs) = (steps as usize, epochs as usize);
        let (counts, kernels) = settled(&mut start::<Ppo>(config, "Pendulum-v1", device), device);
        // Besides acting and the epochs' orders: the last values go up and come back, the rollout goes up, and the statistics
        // come back.
        let updates = steps * epochs;
        let orders = if steps == 1 { 1 } else { epochs };
        assert_eq!(
            counts,
            [steps + orders + 2, steps + 2, steps + 1 + updates],
            "{steps} steps, {epochs} epochs"
        );
        kernels
    };
    let (fewer, more) = (counts(4, 1), counts(4, 3));
    counts(2, 2);
    counts(1, 3);
    // An update's rows are cut from the order and copied in, and its state is copied out. An epoch restarts the statistics.
    assert!(more - fewer <= 8 * 3 + 2 * 4, "8 updates took {} kernels", more - fewer);
}

fn off_policy<A: Agent>(config: impl Fn(u64, u64) -> A::Config, env: &str, device: &Device) {
    let mut warming_up = start::<A>(config(1000, 1), env, device);
    assert_eq!(
        settled(&mut warming_up, device),
        ([0, 0, 0], 0),
        "{} ran a network for a random action",
        A::NAME
    );
    for updates in [1, 5] {
        let mut agent = start::<A>(config(0, updates), env, device);
        assert_eq!(
            settled(&mut agent, device).0,
            [2, 1, 1 + updates],
            "{} with {updates} updates",
            A::NAME
        );
        let mut report = || {
            agent.advance(&mut Logger::new()).unwrap();
            count(device, || agent.report(&mut Logger::new()).unwrap()).0
        };
        report();
        assert_eq!(report(), [0, 1, 0]);
    }
}

#[test]
fn acting_and_updates_keep_their_data_on_the_device() {
    log::set_logger(&Counter).unwrap();
    log::set_max_level(log::LevelFilter::Trace);
    tracing::subscriber::set_global_default(tracing_subscriber::registry().with(Counter)).unwrap();
    let _kernels = LaunchObservation::new(Arc::new(Counter));
    let device = &stoke_backend::device("wgpu").unwrap().autodiff();

    let round_trip =
        || assert_eq!(Tensor::<1>::from_floats([0.0], device).exp().into_scalar::<f32>(), 1.0);
    round_trip();
    assert_eq!(count(device, round_trip), ([1, 1, 0], 1), "the counters see nothing");

    ppo(device);
    let sac = |learning_starts, gradient_steps| {
        let mut config = SacConfig::default();
        (config.num_envs, config.train_every, config.batch_size) = (4, 4, 4);
        (config.learning_starts, config.gradient_steps) = (learning_starts, gradient_steps);
        config.policy.hidden = Some(vec![4]);
        config
    };
    off_policy::<Sac>(sac, "Pendulum-v1", device);
    let dqn = |learning_starts, gradient_steps| {
        let mut config = DqnConfig::default();
        (config.num_envs, config.train_every, config.batch_size) = (4, 4, 4);
        (config.learning_starts, config.gradient_steps) = (learning_starts, gradient_steps);
        (config.initial_epsilon, config.final_epsilon, config.policy.hidden) =
            (0.0, 0.0, Some(vec![4]));
        config
    };
    off_policy::<Dqn>(dqn, "CartPole-v1", device);
}
