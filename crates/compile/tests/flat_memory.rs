//! A process of its own, since a backward pass of any other test would tidy Burn's graph for this one.

use burn::nn::{Linear, LinearConfig};
use burn::tensor::{Device, Tensor};
use stoke_compile::Compiled;
use stoke_optim::AdamWConfig;

#[test]
fn a_loop_without_a_backward_pass_stays_flat() {
    let device = Device::flex().autodiff();
    // With a copy alive at each step, every parameter becomes a new leaf of Burn's graph.
    for keeps_a_copy in [false, true] {
        let mut layer = LinearConfig::new(2, 2).init(&device);
        let mut optim = AdamWConfig::new(1e-3).init(&layer).unwrap();
        let mut compiled = Compiled::new(|layer: &Linear, x: Tensor<2>| layer.forward(x).mean());
        let mut train = |steps| {
            for _ in 0..steps {
                let _copy = keeps_a_copy.then(|| layer.clone());
                let (_, grads) = compiled.loss(&mut layer, Tensor::ones([1, 2], &device));
                optim.step(&mut layer, grads).unwrap();
            }
        };
        train(300);
        let grown = allocation_counter::measure(|| train(3000)).bytes_current;
        assert!(grown < if keeps_a_copy { 1_000_000 } else { 1000 }, "{grown} bytes");
    }
}
