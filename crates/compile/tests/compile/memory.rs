//! What a replay allocates.

use burn::nn::{Linear, LinearConfig};
use burn::tensor::Tensor;
use stoke_compile::Compiled;
use stoke_rng::Rng;

use crate::{device, floats, normal};

/// A pair of layers, applied `depth` times.
fn forward((first, last): &Pair, (x, depth): (Tensor<2>, usize)) -> Tensor<1> {
    (0..depth).fold(x, |x, _| last.linear.forward(first.linear.forward(x).tanh())).square().mean()
}

type Pair = (Layer, Layer);

#[derive(burn::module::Module, Debug)]
struct Layer {
    linear: Linear,
}

fn pair() -> Pair {
    let layer = || Layer { linear: LinearConfig::new(64, 64).init(&device()) };
    (layer(), layer())
}

#[test]
fn a_snapshot_allocates_nothing() {
    let (pair, batch) = (pair(), normal([256, 64], &mut Rng::new(0)));
    let mut snapshot = Compiled::new(forward).snapshot(&pair, (batch.clone(), 3)).unwrap();
    let batch = floats(batch);
    let mut run = || assert!(snapshot.run(&[&batch], |outputs| outputs[0][0]).unwrap() > 0.0);
    run();
    assert_eq!(allocation_counter::measure(run).count_total, 0);
}

#[test]
fn a_pure_replay_allocates_only_the_handles_that_it_returns() {
    for (rows, depth) in [(4, 1), (256, 5)] {
        let (mut layer, batch) = (pair().0, normal([rows, 64], &mut Rng::new(0)));
        let mut compiled = Compiled::new(|layer: &Layer, x: Tensor<2>| {
            (0..depth).fold(x, |x, _| layer.linear.forward(x).tanh()).mean()
        })
        .assume_pure(true);
        (0..3).for_each(|_| drop(compiled.loss(&mut layer, batch.clone())));
        // The strides of the loss and of two gradients, and the list of those.
        assert_eq!(
            allocation_counter::measure(|| drop(compiled.loss(&mut layer, batch))).count_total,
            4
        );
    }
}
