//! Steps, saved state, and the traps that Burn's own optimisers set.

use burn::module::{Lora, Module};
use burn::nn::{Linear, LinearConfig};
use burn::tensor::Tensor;
use stoke_backend::{Entry, Grads, Stateful};
use stoke_optim::{AdamW, AdamWConfig, Error, Schedule};

use crate::{device, unit};

fn grads(layers: &Vec<Linear>) -> Grads {
    let output =
        layers.iter().fold(Tensor::<2>::ones([1, 1], &device()), |x, layer| layer.forward(x));
    Grads::of(layers, &output.square().sum().backward())
}

fn step(optim: &mut AdamW, layers: &mut Vec<Linear>) -> Result<(), Error> {
    let grads = grads(layers);
    optim.step(layers, grads)
}

fn weight(layer: &Linear) -> f32 {
    layer.weight.val().into_scalar()
}

#[test]
fn the_first_step_has_pytorchs_defaults() {
    let mut model = vec![unit()];
    let mut optim = AdamWConfig::new(0.5).init(&model).unwrap();
    // A gradient as small as eps is halved, which tells 1e-8 from Burn's 1e-5.
    let mut grads = grads(&model);
    grads.scale(1e-8 / 4.0);
    optim.step(&mut model, grads).unwrap();
    assert!((weight(&model[0]) - (1.0 - 0.5 * 0.01 - 0.25)).abs() < 1e-6);
}

#[test]
fn tied_weights_are_updated_once_and_stay_tied() {
    let mut model = vec![unit(); 2];
    let mut optim = AdamWConfig::new(0.125).with_weight_decay(0.0).init(&model).unwrap();
    step(&mut optim, &mut model).unwrap();
    assert_eq!([weight(&model[0]), weight(&model[1])], [0.875; 2]);
    assert_eq!((model[0].weight.id, optim.params().count()), (model[1].weight.id, 2));
}

#[test]
fn a_frozen_clone_before_its_source_does_not_take_the_update() {
    let online = unit();
    let mut model = vec![online.valid(), online];
    let mut optim = AdamWConfig::new(0.125).with_weight_decay(0.0).init(&model).unwrap();
    step(&mut optim, &mut model).unwrap();
    assert_eq!([weight(&model[0]), weight(&model[1])], [1.0, 0.875]);
}

#[test]
fn a_reparameterisation_survives_a_step() {
    let mut model = vec![unit().apply_lora(Lora::new(1, 1.0))];
    let mut optim = AdamWConfig::new(0.1).init(&model).unwrap();
    step(&mut optim, &mut model).unwrap();
    assert_eq!(model[0].weight.base().into_scalar::<f32>(), 1.0);
    assert_ne!(weight(&model[0]), 1.0);
}

#[test]
fn state_goes_by_path_to_a_model_with_other_ids() {
    let config = AdamWConfig::new(0.1).with_warmup(4);
    let (mut model, mut resumed) = (vec![unit(), unit()], vec![unit(), unit()]);
    let (mut optim, mut resumed_optim) =
        (config.init(&model).unwrap(), config.init(&resumed).unwrap());
    (0..2).for_each(|_| step(&mut optim, &mut model).unwrap());
    resumed.load_state_dict(&model.state_dict()).unwrap();
    resumed_optim.load_state_dict(&optim.state_dict()).unwrap();
    assert_eq!((resumed_optim.steps(), resumed_optim.lr()), (2, 0.05));
    for _ in 0..3 {
        step(&mut optim, &mut model).unwrap();
        step(&mut resumed_optim, &mut resumed).unwrap();
    }
    assert_eq!(weight(&resumed[0]), weight(&model[0]));

    let mut smaller = config.init(&vec![unit()]).unwrap();
    let error = smaller.load_state_dict(&optim.state_dict()).unwrap_err().to_string();
    assert!(error.contains("`state.1.weight.exp_avg` is unexpected"), "{error}");
    let mut state = optim.state_dict();
    state.insert("step", Entry::Int(-1));
    assert!(optim.load_state_dict(&state).is_err());
    assert_eq!((smaller.steps(), optim.steps()), (0, 5));
}

#[test]
fn a_step_that_does_not_fit_names_the_path_and_changes_nothing() {
    let config = AdamWConfig::new(0.1);
    let mut optim = config.init(&vec![unit(), unit()]).unwrap();
    let wide = || vec![unit(), LinearConfig::new(1, 3).init(&device())];
    for (mut model, grads, expected) in [
        (vec![unit(), unit()], Grads::default(), "no parameter has a gradient"),
        (vec![unit()], grads(&vec![unit()]), "`1.weight` is missing"),
        (vec![unit(), unit(), unit()], grads(&vec![unit()]), "`2.weight` is unexpected"),
        (vec![unit(), unit()], grads(&vec![unit(), unit(), unit()]), "`2.weight` is unexpected"),
        (
            wide(),
            grads(&vec![unit()]),
            "`1.weight` is f32 [1, 3] on cpu, expected f32 [1, 1] on cpu",
        ),
        (vec![unit(), unit()], grads(&wide()), "`1.weight` is f32 [1, 3]"),
        (vec![unit(), unit()].valid(), grads(&vec![unit()]), "`0.weight` is frozen"),
    ] {
        let error = optim.step(&mut model, grads).unwrap_err().to_string();
        assert!(error.contains(expected), "{error:?} lacks {expected:?}");
        assert_eq!((weight(&model[0]), optim.steps()), (1.0, 0));
    }

    let mut model = vec![unit()];
    let mut optim = config.with_schedule(Schedule::from_fn(|_| -1.0)).init(&model).unwrap();
    assert!(matches!(step(&mut optim, &mut model), Err(Error::Invalid { .. })));
}

#[test]
fn a_step_of_a_large_layer_leaves_its_clones_alone() {
    let initializer = burn::nn::Initializer::Ones;
    let mut model =
        vec![LinearConfig::new(1, 1 << 17).with_initializer(initializer).init(&device())];
    let mut optim = AdamWConfig::new(0.125).with_weight_decay(0.0).init(&model).unwrap();
    let largest = |model: &Vec<Linear>| model[0].weight.val().max().into_scalar::<f32>();
    step(&mut optim, &mut model).unwrap();
    let kept = model.valid();
    step(&mut optim, &mut model).unwrap();
    assert_eq!(largest(&kept), 0.875);
    assert!((largest(&model) - 0.75).abs() < 0.01);
}

#[test]
fn a_step_leaves_copies_of_the_weights_as_they_were() {
    let mut model = vec![unit()];
    let mut optim = AdamWConfig::new(0.125).with_weight_decay(0.0).init(&model).unwrap();
    // Nothing shares the weights in this step, so it can write to them.
    step(&mut optim, &mut model).unwrap();
    for copy in [Clone::clone, Module::valid] as [fn(&Linear) -> Linear; 2] {
        let (before, copy) = (weight(&model[0]), copy(&model[0]));
        step(&mut optim, &mut model).unwrap();
        assert_eq!(weight(&copy), before);
        assert!(weight(&model[0]) < before - 0.1);
    }
    let (before, state) = (weight(&model[0]), model.state_dict());
    step(&mut optim, &mut model).unwrap();
    model.load_state_dict(&state).unwrap();
    assert_eq!(weight(&model[0]), before);
}

#[test]
fn gradients_after_a_step_are_those_of_the_new_weights() {
    let mut model = vec![unit()];
    let mut optim = AdamWConfig::new(0.125).with_weight_decay(0.0).init(&model).unwrap();
    for _ in 0..3 {
        step(&mut optim, &mut model).unwrap();
        // The weight and the bias stay equal, so each has the gradient 2 (w + w).
        let expected = 4.0 * weight(&model[0]) * 2f32.sqrt();
        assert!((grads(&model).norm() as f32 - expected).abs() < 1e-5);
    }
}
