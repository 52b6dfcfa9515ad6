//! Writes 250 episodes of middling Pendulum play to the safetensors file that its argument names.
//! Half of the time the actions are random, and else those of a controller that pumps energy and then balances.

use rand::RngExt;
use safetensors::{Dtype, tensor::TensorView};
use stoke::prelude::{Registry, Rng};
use stoke::spaces::Batch;

const STEPS: usize = 250 * 200;

fn control(seen: &[f32]) -> f32 {
    let (height, angle, speed) = (seen[0], seen[1].atan2(seen[0]), seen[2]);
    let missing_energy = 15.0 * (1.0 - height) - speed * speed / 2.0;
    let push = if height > 0.85 { -5.0 * angle - speed } else { missing_energy * speed };
    push.clamp(-1.0, 1.0)
}

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let path = std::env::args_os().nth(1).ok_or("name a safetensors file")?;
    let (mut env, mut rng) = (Registry::builtin().make_vec("Pendulum-v1", 1)?, Rng::new(0));
    let mut torque = Batch::zeros(env.action_space(), 1);
    let [mut before, mut actions, mut rewards, mut after, mut truncated] =
        [(); 5].map(|()| Vec::<u8>::new());
    env.reset(0)?;
    for _ in 0..STEPS {
        let seen = env.last_step().observations();
        before.extend(seen.as_bytes()?);
        let action =
            if rng.random() { control(seen.as_slice()?) } else { rng.random_range(-1.0..1.0) };
        torque.set(&[2.0 * action])?;
        let outcome = env.step(&torque)?;
        let is_over = outcome.truncated()[0];
        after.extend(
            if is_over { outcome.final_observations() } else { outcome.observations() }
                .as_bytes()?,
        );
        actions.extend((2.0 * action).to_le_bytes());
        rewards.extend(outcome.rewards()[0].to_le_bytes());
        truncated.push(is_over.into());
    }
    let arrays = [
        ("observations", TensorView::new(Dtype::F32, vec![STEPS, 3], &before)?),
        ("actions", TensorView::new(Dtype::F32, vec![STEPS, 1], &actions)?),
        ("rewards", TensorView::new(Dtype::F32, vec![STEPS], &rewards)?),
        ("next_observations", TensorView::new(Dtype::F32, vec![STEPS, 3], &after)?),
        ("terminations", TensorView::new(Dtype::BOOL, vec![STEPS], &[0; STEPS])?),
        ("truncations", TensorView::new(Dtype::BOOL, vec![STEPS], &truncated)?),
    ];
    Ok(safetensors::serialize_to_file(arrays, None, path.as_ref())?)
}
