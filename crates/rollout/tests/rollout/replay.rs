//! The replay buffer, against the definition of an n-step return.

#![expect(clippy::print_stdout, reason = "a study reports its figures")]

use std::collections::BTreeSet;

use burn::tensor::{Device, Tensor};
use proptest::prelude::*;
use stoke_ckpt::{Checkpoint, DType, Writer};
use stoke_envs::{Env, Error, Observation, Pendulum, Step};
use stoke_nn::distribution::{Categorical, Gaussian};
use stoke_rng::Rng;
use stoke_rollout::{
    ActionChoice, Collector, Policy, PolicyInput, PolicyOutput, ReplayBatch, ReplayBuffer, Result,
    Transition,
};
use stoke_spaces::{Sample, Space};

use crate::collector;

/// Step `t` of its life pays `t`. It shows `t` under `clock`, and a stack of four frames under `screen`.
#[derive(Clone, Copy, Debug)]
struct Film {
    side: usize,
    channels_last: bool,
    length: i64,
    terminates: bool,
    time: i64,
}

impl Film {
    /// The screen at `time`, in an episode that began at `start`.
    fn screen(&self, time: i64, start: i64) -> Vec<u8> {
        let pixels = self.side * self.side;
        let value = |at: usize| {
            let (place, pixel) =
                if self.channels_last { (at % 4, at / 4) } else { (at / pixels, at % pixels) };
            ((time + place as i64 - 3).max(start) * 7 + start + pixel as i64) as u8
        };
        (0..4 * pixels).map(value).collect()
    }

    fn show(&self, start: i64, out: &mut Observation) -> Result<(), Error> {
        out.sample_mut().get_mut("clock")?.set(&[self.time])?;
        Ok(out.sample_mut().get_mut("screen")?.set(&self.screen(self.time, start))?)
    }
}

impl Env for Film {
    fn observation_space(&self) -> Space {
        let shape =
            if self.channels_last { [self.side, self.side, 4] } else { [4, self.side, self.side] };
        let (clock, screen) =
            (Space::uniform_box(0, i64::MAX, &[1]), Space::uniform_box(0u8, 255, &shape));
        Space::dict([("clock", clock.unwrap()), ("screen", screen.unwrap())]).unwrap()
    }

    fn action_space(&self) -> Space {
        Space::discrete(2).unwrap()
    }

    fn reset(&mut self, _: Option<u64>, out: &mut Observation) -> Result<(), Error> {
        self.show(self.time, out)
    }

    fn step(&mut self, _: &Sample, out: &mut Observation) -> Result<Step, Error> {
        let before = self.time;
        self.time += 1;
        self.show(before - before % self.length, out)?;
        let ends = self.time % self.length == 0;
        Ok(Step::new(before as f64).with_terminated(ends && self.terminates).with_truncated(ends))
    }
}

/// Takes action 1 at odd times.
struct Parity;

impl Policy for Parity {
    fn forward(&self, input: &PolicyInput) -> Result<PolicyOutput> {
        let odd = input.observations().narrow(1, 0, 1) % 2.0;
        Ok(PolicyOutput::new(Categorical::new(Tensor::cat(
            vec![1.0 - odd.clone(), odd.clone()],
            1,
        ))?))
    }
}

fn fill(collector: &mut Collector, buffer: &mut ReplayBuffer, steps: usize) {
    for _ in 0..steps {
        collector.step(&Parity, ActionChoice::Mode, &mut [buffer]).unwrap();
    }
}

fn columns(batch: ReplayBatch) -> [Vec<f32>; 5] {
    let ReplayBatch { observations, actions, rewards, next_observations, discounts, .. } = batch;
    [observations, actions, rewards, next_observations, discounts]
        .map(|tensor| tensor.try_into_vec_as().unwrap())
}

proptest! {
    #![proptest_config(ProptestConfig::with_cases(32))]

    #[test]
    fn samples_are_the_latest_transitions_with_their_n_step_returns(
        length in 1..7i64, terminates: bool, channels_last: bool, steps in 1..30i64, kept in 1..12i64, n in 1..5i64,
    ) {
        let film = Film { side: 5, channels_last, length, terminates, time: 0 };
        let mut collector = collector([film; 2]);
        let mut buffer = ReplayBuffer::new(&collector, 2 * kept as usize).unwrap();
        fill(&mut collector, &mut buffer, steps as usize);
        let [before, actions, rewards, after, discounts] = columns(buffer.sample(200, n as usize, 0.5, &mut Rng::new(0)).unwrap());

        let mut times = BTreeSet::new();
        for (row, (before, after)) in before.chunks(101).zip(after.chunks(101)).enumerate() {
            let time = before[0] as i64;
            let start = time - time % length;
            let end = (time + n).min(start + length).min(steps);
            let seen = |time: i64| -> Vec<f32> { [time as f32].into_iter().chain(film.screen(time, start).into_iter().map(f32::from)).collect() };
            prop_assert_eq!((before, after), (&seen(time)[..], &seen(end)[..]));
            let reward: f32 = (time..end).map(|at| at as f32 * 0.5f32.powi((at - time) as i32)).sum();
            let discount = if terminates && end == start + length { 0.0 } else { 0.5f32.powi((end - time) as i32) };
            prop_assert_eq!([actions[row], rewards[row], discounts[row]], [(time % 2) as f32, reward, discount]);
            times.insert(time);
        }
        prop_assert_eq!(times, ((steps - kept).max(0)..steps).collect::<BTreeSet<_>>());
    }
}

fn atari(channels_last: bool) -> Film {
    Film { side: 84, channels_last, length: 200, terminates: true, time: 0 }
}

#[test]
fn each_frame_is_held_once_and_a_checkpoint_goes_on_the_same() {
    for channels_last in [false, true] {
        let mut collector = collector([atari(channels_last)]);
        let [mut buffer, mut loaded] = [(); 2].map(|()| ReplayBuffer::new(&collector, 50).unwrap());
        fill(&mut collector, &mut buffer, 210);
        assert!(buffer.saved_len() < 56 * 84 * 84, "{}", buffer.saved_len());

        let folder = tempfile::tempdir().unwrap();
        let (path, mut writer) = (folder.path().join("state"), Writer::new());
        let part = writer.part("replay", 1).unwrap();
        part.lazy_array("bytes", DType::U8, &[buffer.saved_len()], |out| buffer.write_to(out))
            .unwrap();
        writer.save(&path).unwrap();
        let checkpoint = Checkpoint::open(&path).unwrap();
        loaded
            .read_from(checkpoint.part("replay", 1).unwrap().array("bytes").unwrap().reader())
            .unwrap();

        for _ in 0..20 {
            collector.step(&Parity, ActionChoice::Mode, &mut [&mut buffer, &mut loaded]).unwrap();
        }
        let sample =
            |buffer: &ReplayBuffer| columns(buffer.sample(16, 3, 0.9, &mut Rng::new(1)).unwrap());
        assert!(sample(&loaded) == sample(&buffer));
    }
}

#[test]
fn a_return_never_spans_steps_that_the_buffer_did_not_see() {
    let mut collector = collector([Film { side: 5, ..atari(false) }]);
    let mut buffer = ReplayBuffer::new(&collector, 9).unwrap();
    assert!(buffer.sample(1, 1, 0.5, &mut Rng::new(0)).is_err());
    fill(&mut collector, &mut buffer, 1);
    collector.step(&Parity, ActionChoice::Mode, &mut []).unwrap();
    fill(&mut collector, &mut buffer, 1);
    assert_eq!(columns(buffer.sample(20, 3, 0.5, &mut Rng::new(0)).unwrap())[4], [0.5; 20]);
}

#[test]
fn a_damaged_stream_is_refused_or_harmless() {
    let mut collector = collector([Film { side: 1, length: 3, ..atari(false) }]);
    let (mut buffer, mut bytes) = (ReplayBuffer::new(&collector, 4).unwrap(), Vec::new());
    fill(&mut collector, &mut buffer, 7);
    buffer.write_to(&mut bytes).unwrap();
    for at in 0..bytes.len() {
        let mut copy = buffer.clone();
        assert!(copy.read_from(&bytes[..at]).is_err());
        let mut changed = bytes.clone();
        changed[at] ^= 1;
        // A changed pixel or reward cannot be told here; the checkpoint's checksum does that.
        let _ = copy.read_from(&changed[..]);
        assert!(copy.is_empty() || copy.sample(8, 2, 0.5, &mut Rng::new(0)).is_ok());
    }
}

#[test]
fn a_stream_whose_unstacked_observations_share_a_frame_is_refused() {
    let (space, seen) = (Space::discrete(9).unwrap(), [7, 8].map(Sample::discrete));
    let mut buffer = ReplayBuffer::for_spaces(&space, &space, 4, &Device::flex()).unwrap();
    buffer.add(Transition::new(&seen[0], &[0.0], 0.0, &seen[1])).unwrap();
    let mut bytes = Vec::new();
    buffer.write_to(&mut bytes).unwrap();

    // The two frames, and then the frame of each observation.
    let tail = [7_u64, 8, 0, 1].map(u64::to_le_bytes).concat();
    let at = bytes.windows(tail.len()).position(|window| window == tail).unwrap();
    bytes[at + 24] = 0;
    let error = buffer.read_from(&bytes[..]).unwrap_err().to_string();
    assert!(error.contains("the frame of another"), "{error}");
}

#[test]
#[cfg(target_os = "linux")]
#[ignore = "a long study"]
fn release_check_100_000_atari_transitions_fit_in_800_mb() {
    let mut collector = collector([atari(false); 4]);
    let mut buffer = ReplayBuffer::new(&collector, 100_000).unwrap();
    fill(&mut collector, &mut buffer, 35_000);
    let status = std::fs::read_to_string("/proc/self/status").unwrap();
    let peak = status.lines().find_map(|line| line.strip_prefix("VmHWM:")).unwrap();
    let peak = peak.trim_end_matches("kB").trim().parse::<u64>().unwrap() * 1024 / 1_000_000;
    println!("the process peaks at {peak} MB with {} transitions", buffer.len());
    assert!(buffer.len() == 100_000 && peak < 800);
}

/// Asks for a torque of 5, where Pendulum takes at most 2.
struct Eager;

impl Policy for Eager {
    fn forward(&self, input: &PolicyInput) -> Result<PolicyOutput> {
        let mean = Tensor::<2>::full([1, 1], 5.0, &input.observations().device());
        Ok(PolicyOutput::new(Gaussian::new(mean.clone(), mean.zeros_like())?))
    }
}

#[test]
fn it_holds_the_action_that_the_env_took() {
    let mut collector = collector([Pendulum::new()]);
    let mut buffer = ReplayBuffer::new(&collector, 4).unwrap();
    collector.step(&Eager, ActionChoice::Mode, &mut [&mut buffer]).unwrap();
    let batch = buffer.sample(1, 1, 0.9, &mut Rng::new(0)).unwrap();
    assert_eq!(batch.actions.into_scalar::<f32>(), 2.0);
}
