//! Binary choices of which some are forced.

use burn::tensor::Tensor;
use stoke_nn::distribution::Bernoulli;
use stoke_rng::Rng;

use crate::device;

#[test]
fn a_forced_choice_is_certain_and_gets_no_gradient() {
    let floats = |tensor: Tensor<1>| tensor.try_into_vec_as::<f32>().unwrap();
    let logits = Tensor::<2>::from_floats([[9.0, 3f32.ln(), -9.0]], &device()).require_grad();
    let allowed = Tensor::<2>::from_floats([[1.0, 0.0, 1.0, 1.0, 0.0, 1.0]], &device());
    let choices =
        Bernoulli::new(logits.clone()).unwrap().with_mask(allowed.greater_elem(0.5)).unwrap();
    assert_eq!(floats(choices.mode().flatten(0, 1)), [0.0, 1.0, 1.0]);
    let drawn = floats(choices.sample(&mut Rng::new(0)).flatten(0, 1));
    assert_eq!([drawn[0], drawn[2]], [0.0, 1.0]);

    // What is left is one coin that shows 1 three times in four.
    let log_prob = choices.log_prob(choices.mode());
    let gradient = logits.grad(&log_prob.clone().backward()).unwrap().flatten(0, 1);
    let entropy = -(0.75 * 0.75f32.ln() + 0.25 * 0.25f32.ln());
    let found = [floats(log_prob), floats(choices.entropy()), floats(gradient)].concat();
    for (found, expected) in found.iter().zip([0.75f32.ln(), entropy, 0.0, 0.25, 0.0]) {
        assert!((found - expected).abs() < 1e-6, "{found} is not {expected}");
    }
}
