//! That agents learn from each kind of observation, with each kind of action, and with memory.

use burn::module::Module;
use burn::tensor::Device;
use rand::RngExt;
use stoke_agents::{Dqn, DqnConfig, Ppo, PpoConfig};
use stoke_backend::Stateful;
use stoke_ckpt::{Checkpoint, Writer, digest};
use stoke_envs::{Env, Error, Observation, Step, SyncVecEnv};
use stoke_rng::Rng;
use stoke_rollout::{Collector, evaluate};
use stoke_spaces::{MultiDiscrete, Sample, Space};

/// Shows two secret bits at its first step, and pays 1 for the right answer at its last.
#[derive(Clone)]
struct Quiz {
    observations: Space,
    actions: Space,
    length: u64,
    show: fn([bool; 2], &mut Observation),
    is_right: fn([bool; 2], &Sample) -> bool,
    /// The generator, the secret and the steps taken.
    state: (Rng, [bool; 2], u64),
}

/// The first bit, as a vector, to be repeated as a Discrete action.
fn quiz() -> Quiz {
    Quiz {
        observations: Space::uniform_box(-1f32, 1.0, &[2]).unwrap(),
        actions: Space::discrete(2).unwrap(),
        length: 1,
        show: |bits, out| out.set(&bits.map(|bit| if bit { 1f32 } else { -1.0 })).unwrap(),
        is_right: |bits, action| action.as_discrete().unwrap() == i64::from(bits[0]),
        state: (Rng::new(0), [false; 2], 0),
    }
}

impl Env for Quiz {
    fn observation_space(&self) -> Space {
        self.observations.clone()
    }

    fn action_space(&self) -> Space {
        self.actions.clone()
    }

    fn reset(&mut self, seed: Option<u64>, out: &mut Observation) -> Result<(), Error> {
        let mut rng = seed.map_or(self.state.0.clone(), Rng::new);
        let bits = [rng.random(), rng.random()];
        self.state = (rng, bits, 0);
        (self.show)(bits, out);
        Ok(())
    }

    fn step(&mut self, action: &Sample, out: &mut Observation) -> Result<Step, Error> {
        *out.sample_mut() = Sample::zeros(&self.observations);
        self.state.2 += 1;
        let is_last = self.state.2 == self.length;
        Ok(Step::new((is_last && (self.is_right)(self.state.1, action)).into())
            .with_terminated(is_last))
    }

    fn save(&self) -> Option<serde_json::Value> {
        serde_json::to_value(&self.state).ok()
    }

    fn restore(&mut self, state: &serde_json::Value) -> Result<(), Error> {
        self.state = serde_json::from_value(state.clone()).map_err(Error::other)?;
        Ok(())
    }
}

fn envs(quiz: &Quiz) -> Box<SyncVecEnv> {
    Box::new(SyncVecEnv::new(vec![quiz.clone(); 16]).unwrap())
}

fn agent(quiz: &Quiz, change: impl FnOnce(&mut PpoConfig)) -> Ppo {
    let mut config = PpoConfig::default();
    (config.num_envs, config.rollout_steps, config.batch_size, config.update_epochs) =
        (16, 4, 64, 4);
    (config.steps, config.lr, config.sequence_length, config.policy.hidden) =
        (1280, 3e-3, 4, Some(vec![32]));
    change(&mut config);
    Ppo::new(config, envs(quiz), &Device::flex().autodiff(), Rng::new(0)).unwrap()
}

/// The share of right answers after training.
fn score(quiz: &Quiz, change: impl FnOnce(&mut PpoConfig)) -> f64 {
    let mut agent = agent(quiz, change);
    while !agent.is_finished() {
        agent.step().unwrap();
    }
    let collector = Collector::new(envs(quiz), &Device::flex(), 1).unwrap();
    evaluate(&agent.policy().valid(), collector, 96)
        .unwrap()
        .iter()
        .map(|episode| episode.total_reward)
        .sum::<f64>()
        / 96.0
}

/// Lights the upper or the lower half of a square image with one channel.
fn light(upper: bool, image: &mut Sample) {
    let pixels = image.as_mut_slice::<u8>().unwrap();
    let half = pixels.len() / 2;
    pixels[..half].fill(if upper { 255 } else { 0 });
    pixels[half..].fill(if upper { 0 } else { 255 });
}

fn few_pixels(config: &mut PpoConfig) {
    (config.steps, config.lr, config.rollout_steps, config.update_epochs) = (640, 1e-3, 2, 2);
}

#[test]
fn it_learns_from_pixels() {
    let observations = Space::uniform_box(0u8, 255, &[36, 36, 1]).unwrap();
    let quiz = Quiz { observations, show: |bits, out| light(bits[0], out.sample_mut()), ..quiz() };
    assert!(
        stoke_backend::members(agent(&quiz, few_pixels).policy())
            .iter()
            .any(|member| member.owner == "Conv2d")
    );
    assert_eq!(score(&quiz, few_pixels), 1.0);
}

#[test]
fn dqn_learns_from_pixels() {
    let observations = Space::uniform_box(0u8, 255, &[1, 36, 36]).unwrap();
    let quiz = Quiz { observations, show: |bits, out| light(bits[0], out.sample_mut()), ..quiz() };
    let mut config = DqnConfig::default();
    (config.num_envs, config.steps, config.train_every, config.lr) = (16, 1120, 16, 1e-3);
    let mut agent = Dqn::new(config, envs(&quiz), &Device::flex().autodiff(), Rng::new(0)).unwrap();
    while !agent.is_finished() {
        agent.step().unwrap();
    }
    let collector = Collector::new(envs(&quiz), &Device::flex(), 1).unwrap();
    let episodes = evaluate(&agent.policy().valid(), collector, 32).unwrap();
    assert!(episodes.iter().all(|episode| episode.total_reward == 1.0));
}

#[test]
fn it_learns_from_an_image_and_a_vector_in_a_dict() {
    let camera = Space::uniform_box(0u8, 255, &[1, 36, 36]).unwrap();
    let sign = Space::uniform_box(-1f32, 1.0, &[32]).unwrap();
    let quiz = Quiz {
        observations: Space::dict([("camera", camera), ("sign", sign)]).unwrap(),
        actions: Space::multi_binary(2).unwrap(),
        show: |bits, out| {
            light(bits[0], out.sample_mut().get_mut("camera").unwrap());
            out.sample_mut()
                .get_mut("sign")
                .unwrap()
                .set(&[if bits[1] { 1f32 } else { -1.0 }; 32])
                .unwrap();
        },
        is_right: |bits, action| action.as_slice::<u8>().unwrap() == bits.map(u8::from),
        ..quiz()
    };
    assert_eq!(
        score(&quiz, |config| (config.steps, config.lr, config.update_epochs) = (1920, 5e-4, 2)),
        1.0
    );
}

#[test]
fn it_learns_several_choices_and_keeps_to_a_mask() {
    let quiz = Quiz {
        actions: MultiDiscrete::new(&[3, 2], &[-1, 5], &[2]).unwrap().into(),
        show: |bits, out| {
            (quiz().show)(bits, out);
            out.set_action_mask(&[false, true, true, true, true]);
        },
        is_right: |bits, action| {
            let action = action.as_slice::<i64>().unwrap();
            assert_ne!(action[0], -1);
            action == [i64::from(bits[0]), 5 + i64::from(bits[1])]
        },
        ..quiz()
    };
    assert_eq!(score(&quiz, |_| {}), 1.0);
}

#[test]
fn only_the_lstm_recalls() {
    let quiz = Quiz { length: 3, ..quiz() };
    let with = |lstm| {
        move |config: &mut PpoConfig| {
            (config.steps, config.lr, config.policy.lstm) = (2560, 1e-2, lstm)
        }
    };
    assert_eq!(score(&quiz, with(Some(8))), 1.0);
    assert!(score(&quiz, with(None)) < 0.7);
}

/// PyTorch's LSTM of 16 starts within ±1/4.
#[test]
fn lstms_start_as_pytorchs() {
    let agent = agent(&quiz(), |config| config.policy.lstm = Some(16));
    let lstms = agent.policy().state_dict().into_iter();
    let values = lstms.filter(|(path, _)| path.starts_with("lstms.")).flat_map(|(_, entry)| {
        entry.as_tensor().unwrap().to_data().unwrap().iter::<f32>().collect::<Vec<_>>()
    });
    assert!((0.24..=0.25).contains(&values.fold(0.0, f32::max)));
}

#[test]
fn a_recurrent_agent_resumes_in_mid_episode() {
    let (quiz, folder) = (Quiz { length: 3, ..quiz() }, tempfile::tempdir().unwrap());
    let [mut first, mut second] =
        [(); 2].map(|()| agent(&quiz, |config| config.policy.lstm = Some(4)));
    first.step().unwrap();
    let (path, mut writer) = (folder.path().join("state"), Writer::new());
    first.save(&mut writer).unwrap();
    writer.save(&path).unwrap();
    second.restore(&Checkpoint::open(&path).unwrap()).unwrap();
    assert_eq!(second.step().unwrap(), first.step().unwrap());
    assert_eq!(digest(second.policy()).unwrap(), digest(first.policy()).unwrap());
}
