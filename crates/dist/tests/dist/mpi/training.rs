//! Data-parallel training, against one process on the joined batch.

use std::hash::{DefaultHasher, Hash, Hasher};
use std::ops::Range;

use burn::module::Param;
use burn::nn::{BatchNormConfig, Linear, LinearConfig};
use burn::tensor::{DType, Tensor, TensorData};
use stoke_backend::{Grads, Stateful};
use stoke_nn::{Activation, Mlp, MlpConfig};
use stoke_optim::AdamWConfig;
use stoke_rng::{Rng, derive_seed};

use super::{assert_fails, on_ranks};
use crate::{device, unit, values, weights};

/// The rows of each rank's batch.
const ROWS: usize = 8;

fn mlp(seed: u64) -> Mlp {
    // Large enough that four ranks reduce in shares, and small enough that two do not.
    let config = MlpConfig::new(4, 1).with_hidden([96, 96]).with_activation(Activation::Tanh);
    config.init(&device(), &mut Rng::new(seed)).unwrap()
}

/// The gradients of the mean squared error on the joined batches of `ranks` at `step`.
fn gradients(model: &Mlp, step: u64, ranks: Range<usize>) -> Grads {
    let batch = |rank| {
        let mut rng = Rng::new(derive_seed(step, rank as u64));
        (0..ROWS * 4).map(move |_| rng.normal() as f32)
    };
    let shape = [ranks.len() * ROWS, 4];
    let data = TensorData::new(ranks.flat_map(batch).collect(), shape);
    let x = Tensor::<2>::from_data(data, &device());
    let loss = (model.forward(x.clone()) - x.sum_dim(1).sin()).square().mean();
    Grads::of(model, &loss.backward())
}

fn flat(grads: &Grads) -> Vec<f32> {
    grads.iter().flat_map(|(_, grad)| values(grad)).collect()
}

fn digest(values: &[f32]) -> u64 {
    let mut hasher = DefaultHasher::new();
    values.iter().for_each(|value| value.to_bits().hash(&mut hasher));
    hasher.finish()
}

/// The largest difference, as a share of the largest expected value.
fn relative_error(found: &[f32], expected: &[f32]) -> f32 {
    assert_eq!(found.len(), expected.len());
    let errors = found.iter().zip(expected).map(|(a, b)| (a - b).abs());
    let largest = expected.iter().map(|x| x.abs()).max_by(f32::total_cmp).unwrap();
    errors.max_by(f32::total_cmp).unwrap() / largest
}

#[test]
#[ignore = "needs MPI"]
fn averaged_gradients_are_those_of_the_joined_batch() {
    on_ranks("training::averaged_gradients_are_those_of_the_joined_batch", &[2, 4], |world| {
        let model = mlp(0);
        let joined = flat(&gradients(&model, 0, 0..world.size()));
        let mut grads = gradients(&model, 0, world.rank()..world.rank() + 1);
        assert!(relative_error(&flat(&grads), &joined) > 1e-2);
        world.average_gradients(&model, &mut grads).unwrap();
        let error = relative_error(&flat(&grads), &joined);
        assert!(error <= 1e-6, "{error}");
        digest(&flat(&grads))
    });
}

#[test]
#[ignore = "needs MPI"]
fn all_ranks_and_launches_reach_the_same_weights() {
    let test = "training::all_ranks_and_launches_reach_the_same_weights";
    let digests = on_ranks(test, &[2, 4, 4], |world| {
        let (mut model, mut alone) = (mlp(world.rank() as u64), mlp(0));
        world.broadcast_state(&mut model).unwrap();
        let config = AdamWConfig::new(1e-3).with_max_grad_norm(0.5);
        let (mut optim, mut optim_alone) =
            (config.clone().init(&model).unwrap(), config.init(&alone).unwrap());
        for step in 0..100 {
            let mut grads = gradients(&model, step, world.rank()..world.rank() + 1);
            world.average_gradients(&model, &mut grads).unwrap();
            optim.step(&mut model, grads).unwrap();
            if world.is_root() {
                let grads = gradients(&alone, step, 0..world.size());
                optim_alone.step(&mut alone, grads).unwrap();
            }
        }
        if world.is_root() {
            assert!(relative_error(&weights(&model), &weights(&mlp(0))) > 1e-2);
            assert!(relative_error(&weights(&model), &weights(&alone)) < 1e-4);
        }

        world.broadcast_state(&mut optim_alone).unwrap();
        assert_eq!(optim_alone.steps(), 100);
        digest(&weights(&model))
    });
    if let [two, four, four_again] = &digests[..] {
        assert_eq!(four, four_again);
        assert_ne!(two, four);
    }
}

#[test]
#[ignore = "needs MPI"]
fn a_missing_gradient_counts_as_zero() {
    on_ranks("training::a_missing_gradient_counts_as_zero", &[4], |world| {
        let layers = vec![unit(1.0), unit(1.0), unit(1.0)];
        // Ranks 0 and 1 use the first layer, rank 2 the second, and rank 3 none.
        let mut grads = match layers[..2].get(world.rank().saturating_sub(1)) {
            Some(layer) => {
                let input = Tensor::<2>::full([1, 1], world.rank() as f32 + 1.0, &device());
                Grads::of(&layers, &layer.forward(input).sum().backward())
            }
            None => Grads::default(),
        };
        world.average_gradients(&layers, &mut grads).unwrap();
        let found: Vec<_> = grads.iter().map(|(path, grad)| (path, values(grad)[0])).collect();
        assert_eq!(
            found,
            [("0.bias", 0.5), ("0.weight", 0.75), ("1.bias", 0.25), ("1.weight", 0.75)]
        );

        let mut none = Grads::default();
        world.average_gradients(&layers, &mut none).unwrap();
        assert!(none.is_empty());
    });
}

#[test]
#[ignore = "needs MPI"]
fn gradients_keep_their_precision() {
    on_ranks("training::gradients_keep_their_precision", &[2], |world| {
        let (tiny, rank) = (2_f64.powi(-40), world.rank() as f64);
        let cases = [(DType::F16, 1.0), (DType::F32, 1.0), (DType::F64, tiny)];
        for count in 1..=cases.len() {
            let mut grads = Grads::default();
            for (dtype, step) in &cases[..count] {
                let data = TensorData::from([1.0 + rank * step]).convert_dtype(*dtype);
                let grad = stoke_backend::AnyTensor::from_data(data, &device()).unwrap();
                grads.insert(dtype.name(), grad).unwrap();
            }
            world.average_gradients(&unit(0.0), &mut grads).unwrap();
            for (dtype, step) in &cases[..count] {
                let expected = TensorData::from([1.0 + step / 2.0]).convert_dtype(*dtype);
                assert_eq!(grads.get(dtype.name()).unwrap().to_data().unwrap(), expected);
            }
        }
    });
}

#[test]
#[ignore = "needs MPI"]
fn state_is_copied_only_between_equal_structures() {
    on_ranks("training::state_is_copied_only_between_equal_structures", &[3], |world| {
        let normed = |rank: usize| {
            let norm = BatchNormConfig::new(1).init(&device());
            norm.running_mean.update(Tensor::full([1], rank as f32 + 5.0, &device()));
            (unit(rank as f32 + 1.0), norm)
        };
        let mut model = normed(world.rank());
        world.broadcast_state(&mut model).unwrap();
        assert_eq!(weights(&model), weights(&normed(0)));
        let state = model.state_dict();
        assert_eq!(values(state.get("1.running_mean").unwrap().as_tensor().unwrap()), [5.0]);

        let inputs = if world.rank() == 2 { 2 } else { 1 };
        let mut layer = LinearConfig::new(inputs, 1).init(&device());
        let before = weights(&layer);
        let wider = "on rank 2: `weight` is f32 [2, 1], expected f32 [1, 1]";
        assert_fails(world.broadcast_state(&mut layer), wider);
        assert_eq!(weights(&layer), before);

        let loss = layer.forward(Tensor::<2>::ones([1, inputs], &device())).sum();
        let mut grads = Grads::of(&layer, &loss.backward());
        let narrower = "on rank 0: `weight` is f32 [1, 1], expected f32 [2, 1]";
        assert_fails(world.average_gradients(&layer, &mut grads), narrower);
        assert_eq!(flat(&grads), vec![1.0; inputs + 1]);

        let bias = (world.rank() != 1).then(|| Param::from_data([0_f32], &device()));
        let mut layer = Linear { bias, ..unit(0.0) };
        assert_fails(world.broadcast_state(&mut layer), "on rank 1: `bias` is missing");
    });
}
