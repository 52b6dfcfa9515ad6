//! Stoke's own layers and distributions, in their training form.

use burn::module::{Module, Param};
use burn::nn::conv::{Conv2d, Conv2dConfig};
use burn::nn::pool::MaxPool2dConfig;
use burn::nn::{BatchNormConfig, GroupNorm, GroupNormConfig, PaddingConfig2d};
use burn::tensor::Tensor;
use burn::tensor::activation::{relu, silu};
use stoke_backend::{Stateful, deep_clone, with_generator};
use stoke_compile::{Compiled, Status};
use stoke_nn::distribution::{
    Bernoulli, Categorical, Gaussian, MultiCategorical, SquashedGaussian,
};
use stoke_nn::{Activation, BatchNorm, Mlp, MlpConfig, SpectralLayers, Target, loss};
use stoke_optim::AdamWConfig;
use stoke_rng::Rng;

use crate::net::{COMPILED, call};
use crate::{assert_close, assert_same_grads, device, floats, normal};

/// Trains a compiled and an eager twin side by side, which must stay alike.
fn assert_trains_alike(
    config: MlpConfig,
    function: fn(&(Mlp, Target<Mlp>), Tensor<2>) -> Tensor<1>,
) {
    let rng = &mut Rng::new(0);
    let [network, other] = [(); 2].map(|()| config.init(&device(), rng).unwrap());
    let module = (network, Target::new(&other));
    let mut twins = [true, false].map(|is_on| {
        let optim = AdamWConfig::new(1e-3).with_eps(1e-3).init(&module).unwrap();
        (deep_clone(&module), Compiled::new(function).with_compiling(is_on), optim, Rng::new(1))
    });
    for _ in 0..3 {
        let batch = normal([9, 5], rng);
        let [found, expected] = twins.each_mut().map(|(module, compiled, optim, masks)| {
            let (loss, grads) =
                with_generator(masks, || compiled.loss(&mut *module, batch.clone()));
            optim.step(module, grads.clone()).unwrap();
            module.1.soft_update(&module.0, 0.1).unwrap();
            (loss, grads, module.state_dict())
        });
        assert_eq!(*twins[0].1.status(), Status::Compiled, "{config:?}");
        assert_close("loss", found.0, expected.0);
        assert_same_grads("gradient", &found.1, &expected.1);
        for ((path, found), (_, expected)) in found.2.iter().zip(expected.2.iter()) {
            assert_close(
                path,
                found.as_tensor().unwrap().clone(),
                expected.as_tensor().unwrap().clone(),
            );
        }
    }
}

fn config() -> MlpConfig {
    MlpConfig::new(5, 6).with_hidden([11, 7])
}

#[test]
fn every_kind_of_mlp_compiles_with_its_target() {
    use Activation::*;
    let activations = [Identity, Relu, LeakyRelu, Tanh, Elu, Silu, Gelu, Mish]
        .map(|it| config().with_activation(it));
    let others = [
        config().with_layer_norm(true).with_multiplier(0.5),
        config().with_layer_norm(true).with_dropout(0.3),
        config().with_spectral_norm(SpectralLayers::Chosen(vec![0, 1, 2])).with_power_iterations(2),
    ];
    for config in activations.into_iter().chain(others) {
        assert_trains_alike(config, |(network, target), x| {
            loss::huber(network.forward(x.clone()) * 3.0, target.forward(x))
        });
    }
}

#[test]
fn outside_a_lent_generator_dropout_still_draws_anew() {
    let mut network = config().with_dropout(0.5).init(&device(), &mut Rng::new(0)).unwrap();
    let mut compiled = Compiled::new(|network: &Mlp, x: Tensor<2>| network.forward(x));
    let batch = normal([9, 5], &mut Rng::new(0));
    let [a, b] = [(); 2].map(|()| floats(compiled.loss(&mut network, batch.clone()).0));
    assert_eq!(*compiled.status(), Status::Compiled);
    assert_ne!(a, b);
}

#[test]
fn a_loss_and_a_forward_pass_of_one_module_have_plans_of_their_own() {
    let mut network = config().with_dropout(0.5).init(&device(), &mut Rng::new(0)).unwrap();
    let mut compiled = Compiled::new(|network: &Mlp, x: Tensor<2>| network.forward(x));
    let batch = normal([9, 5], &mut Rng::new(0));
    for _ in 0..3 {
        let expected = network.valid().forward(batch.clone().without_autodiff());
        assert_close("output", compiled.forward(&network, batch.clone()), expected);
        assert_eq!(compiled.loss(&mut network, batch.clone()).1.iter().count(), 6);
        assert_eq!(*compiled.status(), Status::Compiled);
    }
}

#[test]
fn a_parameter_whose_part_is_sliced_off_has_a_gradient_of_zeros() {
    let mut pair = [(); 2].map(|()| config().init(&device(), &mut Rng::new(0)).unwrap());
    let function = |pair: &[Mlp; 2], x: Tensor<2>| {
        Tensor::cat(pair.iter().map(|it| it.forward(x.clone())).collect(), 1).narrow(1, 6, 6).sum()
    };
    let (batch, mut compiled) = (normal([9, 5], &mut Rng::new(0)), Compiled::new(function));
    let expected = Compiled::new(function).with_compiling(false).loss(&mut pair, batch.clone()).1;
    assert_same_grads("gradient", &compiled.loss(&mut pair, batch).1, &expected);
    assert_eq!((compiled.status(), expected.iter().count()), (&Status::Compiled, 12));
}

#[test]
fn a_critics_input_gets_a_gradient_only_in_its_actions() {
    const FEATURES: usize = 23;
    let rng = &mut Rng::new(0);
    for (width, actions_come_first) in [(1, false), (3, false), (6, true)] {
        let actor = MlpConfig::new(FEATURES, width).init(&device(), rng).unwrap();
        let critic = MlpConfig::new(FEATURES + width, 1).with_hidden([11]);
        let mut networks = (actor, [(); 2].map(|()| critic.init(&device(), rng).unwrap()));
        let function = |(actor, [first, second]): &(Mlp, [Mlp; 2]), states: Tensor<2>| {
            let mut parts = vec![states.clone(), actor.forward(states).tanh()];
            parts.rotate_left(actions_come_first.into());
            let input = Tensor::cat(parts, 1);
            let values = first.forward(input.clone()) + second.forward(input.clone());
            // A reader that is no product gives its gradient in all columns.
            values.sum() + input.narrow(1, 2, FEATURES + width - 2).sin().sum()
        };
        let mut compiled = Compiled::new(function);
        assert_eq!(
            call(&mut compiled, function, &mut networks, normal([9, FEATURES], rng)),
            COMPILED
        );
        let (plan, whole) =
            (compiled.plan().unwrap(), format!("[9, {}] = Product", FEATURES + width));
        assert!(!plan.contains(&whole), "{plan}");
    }
}

#[test]
fn images_are_not_transposed_between_layers() {
    let conv = |inputs| {
        Conv2dConfig::new([inputs, 8], [3, 3]).with_padding(PaddingConfig2d::Same).init(&device())
    };
    let norm = |groups| GroupNormConfig::new(groups, 8).init(&device());
    let mut layers = (
        [conv(3), conv(8)],
        [norm(1), norm(4)],
        BatchNorm::from(BatchNormConfig::new(8).init(&device())),
    );
    type Layers = ([Conv2d; 2], [GroupNorm; 2], BatchNorm);
    let function = |([first, second], [whole, grouped], batch_norm): &Layers, x: Tensor<4>| {
        let x = silu(whole.forward(first.forward(x)));
        let x = MaxPool2dConfig::new([2, 2]).init().forward(batch_norm.forward(x));
        let x = x.clone() + second.forward(relu(grouped.forward(x)));
        x.mean_dim(3).mean_dim(2).sin().sum()
    };
    let (images, mut twin) = (normal([5, 3, 10, 14], &mut Rng::new(0)), deep_clone(&layers));
    let [mut compiled, mut eager] =
        [true, false].map(|is_on| Compiled::new(function).with_compiling(is_on));
    let (found, expected) =
        (compiled.loss(&mut layers, images.clone()), eager.loss(&mut twin, images.clone()));
    assert_same_grads("gradient", &found.1, &expected.1);
    let of_images = |line: &&str| line.contains("Permute") && line.contains(" [5, ");
    let plan = compiled.plan().unwrap();
    assert_eq!(plan.lines().filter(of_images).count(), 1, "{plan}");

    assert_close(
        "evaluation",
        compiled.forward(&layers, images.clone()),
        eager.forward(&twin, images),
    );
    assert_eq!(*compiled.status(), Status::Compiled);
}

#[test]
fn every_distribution_compiles() {
    assert_trains_alike(config(), |(network, target), x| {
        let (output, other) = (network.forward(x.clone()), target.forward(x.clone()));
        let (half, noise) =
            (|from: &Tensor<2>, at| from.clone().narrow(1, at, 3), x.narrow(1, 0, 3));
        let allowed = other.clone().greater(other.clone().min_dim(1));
        let categorical = Categorical::new(output.clone()).unwrap().with_mask(allowed).unwrap();
        let several = MultiCategorical::new(output.clone(), &[2, 4]).unwrap();
        let bernoulli = Bernoulli::new(output.clone()).unwrap();
        let gaussian = Gaussian::new(half(&output, 0), half(&output, 3)).unwrap();
        let squashed = SquashedGaussian::from_output(output).unwrap();
        let (actions, log_density) = squashed.transform(noise.clone());
        let terms = [
            categorical.log_prob(other.clone().argmax(1).squeeze_dim(1)) + categorical.entropy(),
            several.log_prob(several.mode()) + several.entropy(),
            bernoulli.log_prob(bernoulli.mode()) + bernoulli.entropy(),
            gaussian.kl(&Gaussian::new(half(&other, 0), half(&other, 3)).unwrap()).unwrap(),
            loss::clipped_surrogate(
                gaussian.log_prob(noise.clone()),
                -gaussian.entropy(),
                log_density.clone(),
                0.2,
            ),
            squashed.log_prob(noise.tanh()) + log_density + actions.sum_dim(1).squeeze_dim(1),
        ];
        terms.map(|term| term.mean() * 0.5).into_iter().reduce(Tensor::add).unwrap()
    });
}

#[test]
fn a_snapshot_keeps_the_weights_that_it_was_made_with() {
    let rng = &mut Rng::new(0);
    let (mut network, batch) = (config().init(&device(), rng).unwrap(), normal([2, 5], rng));
    let mut compiled = Compiled::new(|network: &Mlp, x: Tensor<2>| network.forward(x));
    let mut optim = AdamWConfig::new(0.1).init(&network).unwrap();
    let mut train = |network: &mut Mlp, compiled: &mut Compiled<_>| {
        let (_, grads): (Tensor<2>, _) = compiled.loss(&mut *network, batch.clone());
        optim.step(network, grads).unwrap();
    };
    train(&mut network, &mut compiled);

    let before = floats(compiled.forward(&network, batch.clone()));
    let mut snapshot = compiled.snapshot(&network, batch.zeros_like()).unwrap();
    train(&mut network, &mut compiled);
    assert_ne!(floats(compiled.forward(&network, batch.clone())), before);
    assert_eq!(
        snapshot.run(&[&floats(batch.clone())], |outputs| outputs[0].to_vec()),
        Some(before)
    );
    assert_eq!(snapshot.run(&[&[0.0; 9]], |_| ()), None);
}

#[test]
fn a_pure_elu_is_one_kernel_each_way_and_equals_its_formula() {
    let inputs = [-100.0_f32, -2.0, -1e-3, 0.0, 0.5, 3.0];
    let mut x = Param::from_tensor(Tensor::<1>::from_floats(inputs, &device()));
    // As an `Mlp` writes it.
    let function = |x: &Param<Tensor<1>>, (): ()| {
        let (x, is_positive) = (x.val(), x.val().greater_elem(0.0));
        let y =
            (x.clone().mask_fill(is_positive.clone(), 0.0).exp() - 1.0).mask_where(is_positive, x);
        (y.clone().sum(), y)
    };
    let mut compiled = Compiled::new(function).assume_pure(true);
    let ((_, y), grads) = compiled.loss(&mut x, ());
    let plan = compiled.plan().unwrap();
    assert!(plan.contains("EluSlope") && !plan.contains("Select"), "{plan}");

    let of = |f: fn(f32) -> f32| Tensor::<1>::from_floats(inputs.map(f), &device());
    assert_close("value", y, of(|x| if x > 0.0 { x } else { x.exp_m1() }));
    let (_, slope) = grads.iter().next().unwrap();
    assert_close("slope", slope.clone(), of(|x| x.min(0.0).exp()));
}
