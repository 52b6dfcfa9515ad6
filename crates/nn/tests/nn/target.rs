//! Target networks, and the traps that Burn's clones set for them.

use burn::module::{Module, Param};
use burn::nn::{BatchNormConfig, Dropout, DropoutConfig, Linear, LinearConfig};
use burn::tensor::Tensor;
use stoke_backend::{Grads, count_parameters};
use stoke_nn::{MlpConfig, Target};
use stoke_rng::Rng;

use crate::{assert_says, device, values};

fn constant(value: f32) -> Linear {
    Linear { weight: Param::from_data([[value]], &device()), bias: None }
}

#[test]
fn tau_is_the_share_of_the_online_network() {
    let (source, mut target) = (constant(0.0), Target::new(&constant(0.0)));
    let (mut follower, copy) = (Target::new(&source), target.clone());
    target.soft_update(&constant(1.0), 0.005).unwrap();
    assert_eq!(values(&target, "target.weight"), [0.005]);
    // Neither a clone nor the source changes with a target.
    follower.soft_update(&constant(1.0), 0.5).unwrap();
    assert_eq!([values(&*copy, "weight"), values(&source, "weight")], [[0.0]; 2]);
}

#[test]
fn a_bad_update_changes_nothing() {
    let mlp = |hidden: &[usize]| {
        MlpConfig::new(2, 1)
            .with_hidden(hidden.to_vec())
            .init(&device(), &mut Rng::new(hidden.len() as u64))
            .unwrap()
    };
    let mut target = Target::new(&mlp(&[3]));
    assert_says(
        target.soft_update(&mlp(&[4]), 0.5),
        "`layers.0.weight` is f32 [2, 4], expected f32 [2, 3]",
    );
    assert_says(target.hard_update(&mlp(&[3, 1])), "`layers.2.weight` is unexpected");
    assert_says(target.hard_update(&mlp(&[])), "`layers.1.weight` is missing");
    for tau in [-0.1, 1.1, f64::NAN] {
        assert_says(target.soft_update(&mlp(&[3]), tau), "`tau`");
    }
    assert_eq!(values(&*target, "layers.0.weight"), values(&mlp(&[3]), "layers.0.weight"));
}

#[test]
fn statistics_are_copied_up_to_date_and_never_shared() {
    let online = BatchNormConfig::new(1).init(&device());
    let mut target = Target::new(&online);
    let batch = Tensor::<2>::from_floats([[4.0], [6.0]], &device());
    online.forward(batch.clone());
    target.forward(batch);
    assert_eq!(target.running_mean.value_sync().into_scalar::<f32>(), 0.0);
    target.soft_update(&online, 0.01).unwrap();
    assert_eq!(values(&*target, "running_mean"), [0.5]);
}

#[derive(Module, Debug)]
struct Net {
    layer: Linear,
    dropout: Dropout,
}

#[derive(Module, Debug)]
struct Agent {
    target: Target<Net>,
    online: Net,
}

#[test]
fn a_target_inside_a_module_never_trains() {
    // Its parameters are still lazy when the target is made.
    let online = Net {
        layer: LinearConfig::new(2, 50).init(&device()),
        dropout: DropoutConfig::new(0.5).init(),
    };
    let agent = Agent { target: Target::new(&online), online }.valid().train().unfreeze();
    assert_ne!(agent.target.layer.weight.id, agent.online.layer.weight.id);
    assert_eq!(count_parameters(&agent), 150);
    assert!(agent.to_string().contains("Target"));

    let run =
        |net: &Net| net.dropout.forward(net.layer.forward(Tensor::<2>::ones([1, 2], &device())));
    assert_eq!(run(&agent.target).into_data(), run(&agent.online.valid()).into_data());
    let grads = Grads::of(&agent, &(run(&agent.online) + run(&agent.target)).sum().backward());
    assert_eq!(
        grads.iter().map(|(path, _)| path).collect::<Vec<_>>(),
        ["online.layer.bias", "online.layer.weight"]
    );
}
