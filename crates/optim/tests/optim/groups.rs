//! Which parameters decay, and at which rate they learn.

use burn::module::{Module, Param};
use burn::nn::attention::{MultiHeadAttention, MultiHeadAttentionConfig};
use burn::nn::conv::{Conv1d, Conv1dConfig};
use burn::nn::gru::{Gru, GruConfig};
use burn::nn::{BatchNorm, BatchNormConfig, Embedding, EmbeddingConfig, Linear};
use burn::tensor::Tensor;
use stoke_optim::{AdamWConfig, Error, Group};

use crate::{device, unit};

#[derive(Module, Debug)]
struct Model {
    enc: Vec<Linear>,
    enc2: Linear,
    bias_net: Option<Linear>,
    conv: Conv1d,
    gru: Gru,
    attention: MultiHeadAttention,
    norm: BatchNorm,
    words: Embedding,
    weight: Param<Tensor<2>>,
}

fn model() -> Model {
    let device = &device();
    Model {
        enc: vec![unit(), unit()],
        enc2: unit(),
        bias_net: Some(unit()),
        conv: Conv1dConfig::new(1, 1, 1).init(device),
        gru: GruConfig::new(1, 1, true).init(device),
        attention: MultiHeadAttentionConfig::new(2, 1).init(device),
        norm: BatchNormConfig::new(1).init(device),
        words: EmbeddingConfig::new(2, 2).init(device),
        weight: Param::from_data([[0f32]], device),
    }
}

fn settings(config: &AdamWConfig, path: &str) -> (f64, f64) {
    let optim = config.init(&model()).unwrap();
    optim
        .params()
        .find(|param| param.path == path)
        .map(|param| (param.lr, param.weight_decay))
        .unwrap()
}

#[test]
fn only_the_weights_of_layers_decay() {
    let optim = AdamWConfig::new(1.0).init(&model()).unwrap();
    for param in optim.params() {
        let decays = param.path.ends_with(".weight") && param.path != "words.weight";
        assert_eq!(param.weight_decay, if decays { 0.01 } else { 0.0 }, "{}", param.path);
    }
    // Fifteen layers with a weight and a bias, the norm's two, and two more.
    assert_eq!(optim.params().count(), 34);
    assert_eq!(
        settings(&AdamWConfig::new(1.0).with_decay_on_everything(), "norm.beta"),
        (1.0, 0.01)
    );
}

#[test]
fn groups_match_whole_segments_and_the_innermost_wins() {
    let config = AdamWConfig::new(1.0)
        .with_group(Group::new("enc.1").with_weight_decay(0.3))
        .without_decay("enc")
        .with_group(Group::new("enc").with_lr(2.0))
        .with_group(Group::new("weight").with_weight_decay(0.5));
    for (path, expected) in [
        ("enc.0.weight", (2.0, 0.0)),
        ("enc.1.weight", (2.0, 0.3)),
        ("enc.1.bias", (2.0, 0.0)),
        ("enc2.weight", (1.0, 0.01)),
        ("weight", (1.0, 0.5)),
    ] {
        assert_eq!(settings(&config, path), expected, "{path}");
    }
}

#[test]
fn impossible_settings_are_errors() {
    let base = || AdamWConfig::new(1.0);
    for path in ["en", "enc.2", "", "norm.running_mean"] {
        assert_eq!(
            base().without_decay(path).init(&model()).unwrap_err(),
            Error::EmptyGroup(path.into())
        );
    }
    for config in [
        AdamWConfig::new(f64::NAN),
        base().with_betas(0.9, 1.0),
        base().with_eps(-1.0),
        base().with_max_grad_norm(-1.0),
        base().with_group(Group::new("enc").with_lr(-1.0)),
    ] {
        assert!(matches!(config.init(&model()), Err(Error::Invalid { .. })), "{config:?}");
    }
    assert_eq!(base().init(&Vec::<Linear>::new()).unwrap_err(), Error::NoParameters);
}
