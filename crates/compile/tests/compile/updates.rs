//! Whole updates against the same ones in eager Burn.

use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use burn::module::Module;
use burn::nn::{Linear, LinearConfig};
use burn::tensor::Tensor;
use proptest::prelude::*;
use rand::RngExt;
use stoke_backend::{StateDict, Stateful};
use stoke_compile::{Carried, Carrier, Grads, Status, Update};
use stoke_nn::loss::mse;
use stoke_nn::{Activation, BatchNorm, Mlp, MlpConfig, SpectralLayers, Target};
use stoke_optim::{AdamW, AdamWConfig, AnyError, Trained};
use stoke_rng::Rng;

use crate::{assert_close, device, normal};

type Result<T> = std::result::Result<T, AnyError>;
type Function<'a> = &'a dyn Fn(&mut State, Tensor<2>) -> Result<Tensor<1>>;

#[derive(Module, Debug)]
struct Normed {
    network: Mlp,
    norm: BatchNorm,
}

impl Normed {
    fn forward(&self, x: Tensor<2>) -> Tensor<2> {
        self.norm.forward(self.network.forward(x))
    }
}

struct State {
    first: Trained<Mlp>,
    second: Trained<Normed>,
    target: Target<Mlp>,
    average: Tensor<2>,
    count: Option<u64>,
}

impl Carried for State {
    fn carry(&mut self, carrier: &mut Carrier) {
        self.first.carry(carrier);
        self.second.carry(carrier);
        self.target.carry(carrier);
        carrier.tensor(&mut self.average);
        self.count.iter_mut().for_each(|count| carrier.value(count));
    }
}

impl State {
    fn new(count: Option<u64>) -> Self {
        let (config, rng) = (
            MlpConfig::new(3, 3).with_hidden([5]).with_activation(Activation::Tanh),
            &mut Rng::new(0),
        );
        let first = config.init(&device(), rng).unwrap();
        let network = config.with_spectral_norm(SpectralLayers::All).init(&device(), rng).unwrap();
        let norm = burn::nn::BatchNormConfig::new(3).init(&device()).into();
        // With a large epsilon, Adam does not turn the rounding of a gradient near zero into a whole step.
        let adam = AdamWConfig::new(0.05).with_eps(0.1);
        Self {
            target: Target::new(&first),
            first: Trained::new(first, &adam).unwrap(),
            second: Trained::new(Normed { network, norm }, &adam).unwrap(),
            average: Tensor::zeros([1, 3], &device().without_autodiff()),
            count,
        }
    }

    fn dicts(&self) -> [StateDict; 4] {
        let Self { first, second, target, .. } = self;
        [
            first.module().state_dict(),
            second.module().state_dict(),
            target.state_dict(),
            first.optimizer().state_dict(),
        ]
    }
}

/// Runs some updates on the kernels, as Burn's operations and eagerly, and returns the first two statuses.
fn compare(function: Function, count: Option<u64>, is_pure: bool) -> [Status; 2] {
    let train = |compiles: bool, is_interpreted: bool| {
        let update = Update::new(&device(), function).with_compiling(compiles).assume_pure(is_pure);
        let mut update = if is_interpreted { update.interpreted_on(&device()) } else { update };
        let (mut state, rng) = (State::new(count), &mut Rng::new(1));
        let outputs =
            (0..4).map(|_| update.run(&mut state, normal([6, 3], rng)).unwrap()).collect();
        (Tensor::cat(outputs, 0), state, update.status().clone())
    };
    let (expected, eager, _) = train(false, false);
    [false, true].map(|is_interpreted| {
        let (outputs, state, status) = train(true, is_interpreted);
        assert_close("the outputs", outputs, expected.clone());
        assert_close("the average", state.average.clone(), eager.average.clone());
        assert_eq!(state.count, eager.count);
        for (found, expected) in state.dicts().iter().zip(&eager.dicts()) {
            for ((path, found), (_, expected)) in found.iter().zip(expected.iter()) {
                match found.as_tensor().zip(expected.as_tensor()) {
                    Some((found, expected)) => assert_close(path, found.clone(), expected.clone()),
                    None => assert_eq!(format!("{found:?}"), format!("{expected:?}"), "{path}"),
                }
            }
        }
        status
    })
}

const COMPILED: [Status; 2] = [Status::Compiled, Status::Compiled];

/// Steps, soft updates and forward passes in a random order. Each takes values from before or after any of the others.
fn random_update(seed: u64, state: &mut State, x: Tensor<2>) -> Result<Tensor<1>> {
    let (rng, mut values) = (&mut Rng::new(seed), vec![x]);
    for _ in 0..9 {
        let [a, b] = [(); 2].map(|()| values[rng.random_range(0..values.len())].clone());
        let new = match rng.random_range(0..8) {
            0 => state.first.forward(a),
            1 => state.second.forward(a).tanh(),
            2 => state.target.forward(a) + state.average.clone(),
            3 => {
                let loss = |first: &Mlp| {
                    let y = first.forward(a);
                    Ok((mse(state.second.forward(y.clone()), b), y))
                };
                state.first.minimize(loss)?.1
            }
            4 => {
                let noisy = a + values[0].clone();
                state
                    .second
                    .minimize(|second| Ok(mse(second.forward(noisy), b.clone())))?
                    .unsqueeze()
                    * b
            }
            5 => state.target.soft_update(&state.first, 0.3).map(|()| a)?,
            6 => {
                state.average = state.average.clone() * 0.5 + a.without_autodiff().mean_dim(0);
                b
            }
            _ => a * b.sin(),
        };
        values.push(new);
    }
    Ok(Tensor::cat(values, 0).mean())
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 48, failure_persistence: None, max_shrink_iters: 0, rng_seed: prop::test_runner::RngSeed::Fixed(0), ..ProptestConfig::default() })]

    #[test]
    fn any_order_of_steps_gives_eager_burns_state(seed: u64, is_pure: bool) {
        prop_assert_eq!(compare(&|state, x| random_update(seed, state, x), None, is_pure), COMPILED);
    }
}

/// A pure update keeps the weights in a list from the second call in which no one has read them.
#[test]
fn a_module_that_is_read_between_updates_has_the_current_weights() {
    let function = |state: &mut State, x: Tensor<2>| {
        let target = state.target.forward(x.clone()) + 1.0;
        let loss = state.first.minimize(|first| Ok(mse(first.forward(x), target)))?;
        state.target.soft_update(&state.first, 0.3)?;
        Ok::<_, AnyError>(loss)
    };
    let train = |compiles: bool| {
        let mut update =
            Update::new(&device(), function).with_compiling(compiles).assume_pure(true);
        let (mut state, rng, mut copies) = (State::new(None), &mut Rng::new(1), Vec::new());
        for call in 0..24 {
            update.run(&mut state, normal([6, 3], rng)).unwrap();
            match call {
                3 | 4 | 23 => {
                    copies.extend([state.first.module().clone(), (*state.target).clone()])
                }
                8 => *state.first.module_mut() = copies[0].clone(),
                12 => state.target.hard_update(&state.first).unwrap(),
                // A step in eager Burn needs its gradients to reach the parameters.
                18 => drop(function(&mut state, normal([6, 3], rng)).unwrap()),
                _ => {}
            }
        }
        assert_eq!(*update.status() == Status::Compiled, compiles);
        let x = normal([6, 3], rng);
        Tensor::cat(copies.iter().map(|it| it.valid().forward(x.clone())).collect(), 0)
    };
    assert_close("the copies' outputs", train(true), train(false));
}

#[test]
fn a_carried_value_changes_once_a_call_and_steers_it() {
    let function = |state: &mut State, x: Tensor<2>| {
        let count = state.count.as_mut().map_or(0, |count| std::mem::replace(count, *count + 1));
        let loss = state
            .first
            .minimize(|first| Ok(first.forward(x).square().mean() * (count + 1) as f64))?;
        if count % 2 == 1 {
            state.target.soft_update(&state.first, 1.0 / (count + 1) as f64)?;
        }
        Ok(loss)
    };
    assert_eq!(compare(&function, Some(0), true), COMPILED);
}

#[test]
fn weights_may_be_changed_after_a_step() {
    let function = |state: &mut State, x: Tensor<2>| {
        state.first.minimize(|first| Ok(first.forward(x.clone()).mean()))?;
        *state.first.module_mut() = state.first.module().clone().map(&mut Halve);
        state.target.soft_update(&state.first, 0.5)?;
        Ok(state.target.forward(x).mean())
    };
    assert_eq!(compare(&function, None, false), COMPILED);
}

struct Halve;

impl burn::module::ModuleMapper for Halve {
    fn map_float<const D: usize>(
        &mut self,
        param: burn::module::Param<Tensor<D>>,
    ) -> burn::module::Param<Tensor<D>> {
        param.map(|weight| {
            let trains = weight.is_require_grad();
            (weight * 0.5).detach().set_require_grad(trains)
        })
    }
}

#[test]
fn a_gradient_that_a_recording_would_get_wrong_runs_eagerly() {
    let detached = |state: &mut State, x: Tensor<2>| {
        state.second.minimize(|second| Ok(second.forward(x.clone()).sin().mean()))?;
        state
            .first
            .minimize(|first| Ok((first.forward(x.clone()) * first.forward(x).detach()).mean()))
    };
    let from_outside = |state: &mut State, x: Tensor<2>| {
        let tracked = state.first.module().forward(x.clone());
        state.first.minimize(|first| Ok((first.forward(x) * tracked).mean()))
    };
    for status in [compare(&detached, None, true), compare(&from_outside, None, false)].concat() {
        assert!(status.to_string().contains("gradient of `layers.0"), "{status}");
    }
}

#[test]
fn what_an_update_reads_counts_at_every_call() {
    static IS_DOUBLED: AtomicBool = AtomicBool::new(false);
    let mut update = Update::new(&device(), |state: &mut State, x: Tensor<2>| -> Result<_> {
        state.average = state.average.clone() + if IS_DOUBLED.load(Relaxed) { 2.0 } else { 1.0 };
        Ok(x)
    });
    let mut state = State::new(None);
    for is_doubled in [false, false, true, false] {
        IS_DOUBLED.store(is_doubled, Relaxed);
        update.run(&mut state, Tensor::ones([1, 1], &device())).unwrap();
    }
    assert_eq!((update.status(), crate::floats(state.average)), (&Status::Compiled, vec![5.0; 3]));
}

#[test]
fn an_optimiser_that_is_stepped_by_hand_steps_once_a_call() {
    let model = LinearConfig::new(3, 1).init(&device());
    let mut state = AdamWConfig::new(0.1).init(&model).map(|optimizer| (model, optimizer)).unwrap();
    let mut update =
        Update::new(&device(), |(model, optimizer): &mut (Linear, AdamW), x: Tensor<2>| {
            let grads = Grads::of(model, &model.forward(x).mean().backward());
            optimizer.step(model, grads)
        });
    (0..3).for_each(|_| update.run(&mut state, Tensor::ones([2, 3], &device())).unwrap());
    assert_eq!(state.1.steps(), 3);
    assert!(update.status().to_string().contains("`Trained`"), "{}", update.status());
}

#[test]
fn a_step_that_fails_is_an_error() {
    let mut update = Update::new(&device(), |state: &mut State, x: Tensor<2>| {
        state.first.minimize(|_| Ok(x.mean()))
    });
    let error = update.run(&mut State::new(None), Tensor::ones([2, 3], &device())).unwrap_err();
    assert!(error.to_string().contains("no parameter has a gradient"), "{error}");
}

#[test]
fn a_backup_takes_an_update_back_and_is_spared_where_the_outputs_come_first() {
    let one_step: Function =
        &|state, x| state.first.minimize(|first| Ok(first.forward(x).square().mean()));
    let two_steps: Function = &|state, x| one_step(state, x.clone()).and(one_step(state, x));
    let values = |state: &State| {
        let tensors = state.dicts().map(|dict| {
            Vec::from_iter(
                dict.iter().filter_map(|(_, it)| Some(it.as_tensor()?.clone().flat().into_data())),
            )
        });
        (tensors, state.first.optimizer().steps())
    };
    for (function, compiles, is_spared) in
        [(one_step, true, true), (one_step, false, false), (two_steps, true, false)]
    {
        let (mut update, mut state) =
            (Update::new(&device(), function).with_compiling(compiles), State::new(None));
        let mut run = |state: &mut State, limit: f32| {
            let is_high = |loss: Tensor<1>| loss.into_scalar::<f32>() > limit;
            update.run_with_backup(state, normal([6, 3], &mut Rng::new(1)), is_high).unwrap().1
        };
        assert_eq!(run(&mut state, f32::INFINITY).is_none(), is_spared);
        let before = values(&state);
        let backup = run(&mut state, 0.0).unwrap();
        assert_ne!(values(&state), before);
        backup.restore(&mut state);
        assert_eq!(values(&state), before);
    }
}
