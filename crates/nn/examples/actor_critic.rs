//! SAC's networks and its value target: `cargo run -p stoke-nn --example actor_critic`.

#![expect(clippy::print_stdout, reason = "this is a program")]

use burn::tensor::{Distribution, Tensor};
use stoke_nn::distribution::SquashedGaussian;
use stoke_nn::{Init, MlpConfig, SpectralLayers, Target};

const OBSERVATIONS: usize = 3;
const ACTIONS: usize = 1;

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let device = stoke_backend::auto_device()?.autodiff();
    let mut rng = stoke_backend::seed(&device, 7);

    let actor = MlpConfig::new(OBSERVATIONS, 2 * ACTIONS)
        .with_hidden([64, 64])
        .with_init(Init::Orthogonal(1.0))
        .init(&device, &mut rng)?;
    let critic = MlpConfig::new(OBSERVATIONS + ACTIONS, 1)
        .with_width_and_depth(64, 2)
        .with_spectral_norm(SpectralLayers::Chosen(vec![1]))
        .init(&device, &mut rng)?;
    let mut target = Target::new(&critic);

    let next = Tensor::<2>::random([4, OBSERVATIONS], Distribution::Default, &device);
    let output = actor.forward(next.clone());
    let policy = SquashedGaussian::new(
        output.clone().narrow(1, 0, ACTIONS),
        output.narrow(1, ACTIONS, ACTIONS),
    )?;
    let (actions, log_prob) = policy.rsample(&mut rng);
    let value =
        target.forward(Tensor::cat(vec![next, actions], 1)).squeeze_dim::<1>(1) - log_prob * 0.2;
    println!("soft values: {:?}", value.try_into_vec_as::<f32>()?);

    // After each of the critic's updates:
    target.soft_update(&critic, 0.005)?;
    Ok(())
}
