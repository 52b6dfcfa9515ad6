//! Random play in CartPole, as frames.

use burn::tensor::{Device, Int, Tensor, TensorData};
use rand::RngExt;
use stoke_envs::{Env, EnvConfig, Observation, Registry};
use stoke_nn::Rng;
use stoke_spaces::Sample;

use crate::Result;

/// The pixels along each side of a frame.
pub(crate) const SIDE: usize = 16;
const STEPS: usize = 8;

/// Each is `[time, sequences, ..]`: the frames before and after a step, its action, whether it starts an
/// episode, and the classes of its reward's sign and of its end.
pub(crate) type Batch = (Tensor<5>, Tensor<2, Int>, Tensor<2>, [Tensor<2, Int>; 2]);

struct Transition {
    frames: Vec<f32>,
    action: i64,
    starts: bool,
    classes: [i64; 2],
}

/// Transitions in the order in which they happened.
pub(crate) struct Play(Vec<Transition>);

impl Play {
    pub(crate) fn new(steps: usize, rng: &mut Rng) -> Result<Self> {
        // With this, a fall is rewarded with -1, and every other step with 0.
        let config = EnvConfig::new("CartPole-v1").with_kwarg("sutton_barto_reward", true);
        let mut env = Registry::builtin().make_with(&config)?;
        let (mut seen, mut transitions) = (Observation::new(&env.observation_space()), Vec::new());
        while transitions.len() < steps {
            env.reset(Some(rng.random()), &mut seen)?;
            let (mut before, mut starts) = (look(&mut env)?, true);
            loop {
                let action = rng.random_range(0..2);
                let step = env.step(&Sample::discrete(action), &mut seen)?;
                let (after, sign) = (look(&mut env)?, step.reward.clamp(-1.0, 1.0) as i64);
                let (frames, classes) =
                    ([&before[..], &after].concat(), [sign + 1, step.terminated.into()]);
                transitions.push(Transition { frames, action, starts, classes });
                if step.is_done() {
                    break;
                }
                (before, starts) = (after, false);
            }
        }
        Ok(Self(transitions))
    }

    pub(crate) fn sample(&self, sequences: usize, device: &Device, rng: &mut Rng) -> Batch {
        let firsts: Vec<_> =
            (0..sequences).map(|_| rng.random_range(0..self.0.len() - STEPS)).collect();
        let rows =
            || (0..STEPS).flat_map(|step| firsts.iter().map(move |first| &self.0[first + step]));
        let integers = |of: &dyn Fn(&Transition) -> i64| {
            Tensor::<2, Int>::from_data(
                TensorData::new(rows().map(of).collect(), [STEPS, sequences]),
                device,
            )
        };
        let frames = rows().flat_map(|row| row.frames.clone()).collect();
        (
            Tensor::from_data(TensorData::new(frames, [STEPS, sequences, 2, SIDE, SIDE]), device),
            integers(&|row| row.action),
            integers(&|row| row.starts.into()).float(),
            [0, 1].map(|head| integers(&|row| row.classes[head])),
        )
    }
}

/// The middle of the picture, in which a pixel is the darkness of ten by ten.
fn look(env: &mut impl Env) -> Result<Vec<f32>> {
    let frame = env.render()?.ok_or("the env draws nothing")?;
    let mut pixels = vec![0.0; SIDE * SIDE];
    for (row, line) in frame.rgb.chunks(3 * frame.width).skip(160).take(10 * SIDE).enumerate() {
        for (col, rgb) in line.chunks(3).skip(220).take(10 * SIDE).enumerate() {
            pixels[row / 10 * SIDE + col / 10] += f32::from(255 - rgb[2]) / 255.0 / 50.0;
        }
    }
    Ok(pixels)
}
