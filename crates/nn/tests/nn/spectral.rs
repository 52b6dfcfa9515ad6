//! The singular vectors as buffers.

use burn::module::Module;
use burn::tensor::Tensor;
use stoke_backend::{Role, count_parameters, members};
use stoke_nn::{Init, Mlp, MlpConfig, SpectralLayers};
use stoke_rng::Rng;

use crate::{device, values};

fn layer() -> Mlp {
    let config = MlpConfig::new(40, 30).with_spectral_norm(SpectralLayers::All);
    config.init(&device(), &mut Rng::new(0)).unwrap()
}

#[test]
fn only_a_layer_in_training_mode_iterates() {
    let iterates = |mlp: Mlp| {
        let before = values(&mlp, "layers.0.v");
        mlp.forward(Tensor::<2>::ones([1, 40], &device()));
        values(&mlp, "layers.0.v") != before
    };
    assert!(iterates(layer()) && iterates(layer().valid().train()));
    assert!(!iterates(layer().valid()) && !iterates(layer().freeze()));
}

#[test]
fn the_vectors_are_buffers() {
    assert_eq!(count_parameters(&layer()), 40 * 30 + 30);
    let buffers = members(&layer()).into_iter().filter(|member| member.role == Role::Buffer);
    assert_eq!(buffers.map(|member| member.path).collect::<Vec<_>>(), ["layers.0.u", "layers.0.v"]);
}

#[test]
fn initialising_again_sets_the_raw_weight_and_estimates_the_vectors() {
    let mut mlp = layer();
    Init::Orthogonal(3.0).apply(&mut mlp, &mut Rng::new(1)).unwrap();
    let norm = |values: Vec<f32>| values.iter().map(|x| x * x).sum::<f32>().sqrt();
    assert!((norm(values(&mlp, "layers.0.weight")) - 3.0 * 30f32.sqrt()).abs() < 1e-4);
    // All 30 singular values are 3, and so 1 after normalising. Stale vectors would give less than 3.
    let effective = mlp.valid().forward(Tensor::<2>::eye(40, &device()));
    assert!((norm(effective.try_into_vec_as().unwrap()) - 30f32.sqrt()).abs() < 1e-4);
}
