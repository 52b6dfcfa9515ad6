//! The plain functions, against TorchRL.

use burn::module::Param;
use burn::tensor::{Bool, Device, Tensor, TensorData};
use stoke_compile::{Compiled, Status};
use stoke_rollout::returns::{Steps, gae, lambda_returns, n_step_returns, tensor};

use crate::{assert_close, floats, torchrl};

const NAMES: [&str; 3] = ["gae", "lambda_returns", "n_step_returns"];

/// The rewards, the values and the next values, which are NaN where they must not matter.
fn numbers() -> [Vec<f32>; 3] {
    let [rewards, values, mut next] = ["rewards", "values", "next_values"].map(torchrl);
    next.iter_mut()
        .zip(torchrl("terminated"))
        .filter(|(_, is)| *is)
        .for_each(|(it, _)| *it = f32::NAN);
    [rewards, values, next]
}

#[test]
fn slices_give_torchrls_estimates() {
    let ([rewards, values, next_values], [terminated, truncated]) =
        (&numbers(), &["terminated", "truncated"].map(torchrl));
    let steps = Steps { envs: 3, rewards, next_values, terminated, truncated };
    let found = [
        gae(steps, values, 0.9, 0.7),
        lambda_returns(steps, 0.9, 0.7),
        n_step_returns(steps, 0.9, 4),
    ];
    for (found, name) in found.into_iter().zip(NAMES) {
        assert_close(&found.unwrap(), &torchrl(name));
    }

    assert!(
        gae(steps, &values[3..], 0.9, 0.7).is_err() && gae(steps, values, f64::NAN, 0.7).is_err()
    );
    assert!([0, 5].iter().all(|&envs| lambda_returns(Steps { envs, ..steps }, 0.9, 0.7).is_err()));
    assert!(
        n_step_returns(steps, 0.9, 0).is_err() && n_step_returns(steps, 0.9, usize::MAX).is_ok()
    );
}

#[test]
fn tensors_give_them_too_eager_and_compiled() {
    let device = Device::flex().autodiff();
    let [rewards, values, next] =
        numbers().map(|it| Tensor::<2>::from_data(TensorData::new(it, [24, 3]), &device));
    let ends = ["terminated", "truncated"]
        .map(|name| Tensor::from_data(TensorData::new(torchrl::<bool>(name), [24, 3]), &device));
    let estimate = |rewards: &Param<Tensor<2>>,
                    (values, next_values, [terminated, truncated]): (
        Tensor<2>,
        Tensor<2>,
        [Tensor<2, Bool>; 2],
    )| {
        let steps = &tensor::Steps { rewards: rewards.val(), next_values, terminated, truncated };
        [
            tensor::gae(steps, values, 0.9, 0.7),
            tensor::lambda_returns(steps, 0.9, 0.7),
            tensor::n_step_returns(steps, 0.9, 4),
        ]
        .map(Result::unwrap)
    };
    for is_compiling in [false, true] {
        let mut function = Compiled::new(estimate).with_compiling(is_compiling);
        let (found, grads) = function.loss(
            &mut Param::from_tensor(rewards.clone()),
            (values.clone(), next.clone(), ends.clone()),
        );
        assert_eq!(*function.status() == Status::Compiled, is_compiling, "{}", function.status());
        found
            .into_iter()
            .zip(NAMES)
            .for_each(|(found, name)| assert_close(&floats(found), &torchrl(name)));
        // A first reward is in one advantage alone.
        assert_close(&floats(grads.get("").unwrap().clone().flat())[..3], &[1.0; 3]);
    }
}

#[test]
fn imagined_returns_are_discounted_by_the_chance_of_going_on() {
    let column =
        |values: [f32; 2]| Tensor::<1>::from_floats(values, &Device::flex()).unsqueeze_dim(1);
    let (rewards, next_values, continues) =
        (column([1.0, 2.0]), column([10.0, 20.0]), column([0.8, 0.5]));
    let found = tensor::soft_lambda_returns(rewards, next_values, continues, 0.5, 0.25).unwrap();
    let last = 2.0 + 0.5 * 0.5 * 20.0;
    assert_close(&floats(found), &[1.0 + 0.5 * 0.8 * (0.75 * 10.0 + 0.25 * last), last]);
}
