//! One program, whose backend is chosen by the features in `Cargo.toml`.

use burn::nn::{Linear, LinearConfig};
use burn::tensor::{Device, Tensor};
use stoke_backend::Stateful;
use stoke_nn::{Activation, MlpConfig, Rng};

/// `tanh` of one layer: by Stoke's MLP, and by Burn's own operations.
fn both_ways(device: &Device) -> [Vec<f32>; 2] {
    let config = MlpConfig::new(1, 1).with_hidden([]).with_output_activation(Activation::Tanh);
    let mlp = config.init(device, &mut Rng::new(0)).unwrap();
    let mut linear: Linear = LinearConfig::new(1, 1).init(device);
    linear.load_state_dict(&mlp.state_dict().subtree("layers.0")).unwrap();

    // Whole powers of two make the product exact, so that only `tanh` can differ.
    let powers: Vec<_> = (-12..4).flat_map(|n| [2f32.powi(n), -2f32.powi(n)]).collect();
    let input = Tensor::<1>::from_floats(&powers[..], device).unsqueeze_dim::<2>(1);
    [mlp.forward(input.clone()), linear.forward(input).tanh()]
        .map(|output| output.try_into_vec_as().unwrap())
}

#[test]
fn the_chosen_backend_works_and_flex_is_fused() {
    let flex = cfg!(any(feature = "flex", feature = "backend-only", feature = "mixed"));
    let name = match (cfg!(feature = "tch"), cfg!(feature = "wgpu")) {
        (true, _) if !flex => "tch",
        (_, true) if !flex => "wgpu",
        _ => "cpu",
    };
    let device = stoke_backend::device(name).unwrap().autodiff();
    let [stoke, burn] = both_ways(&device);
    assert!(stoke.iter().zip(&burn).all(|(a, b)| (a - b).abs() < 1e-5), "{stoke:?} {burn:?}");
    if name == "cpu" {
        assert!(stoke_backend::instruction_set(&device).is_some());
        assert_ne!(stoke, burn, "the fused tanh rounds otherwise than Burn's");
    }
}
