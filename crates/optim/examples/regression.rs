//! Fits a plane, with warm-up, accumulation and clipping: `cargo run -p stoke-optim --example regression`.

#![expect(clippy::print_stdout, reason = "this is a program")]

use burn::nn::LinearConfig;
use burn::tensor::{Distribution, Tensor};
use stoke_backend::Grads;
use stoke_optim::{AdamWConfig, Schedule};

const BATCHES: u32 = 2;

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let device = stoke_backend::auto_device()?.autodiff();
    stoke_backend::seed(&device, 0);
    let mut model = LinearConfig::new(2, 1).init(&device);
    let mut optim = AdamWConfig::new(0.1)
        .with_schedule(Schedule::warmup(20).then(Schedule::cosine(180)))
        .with_max_grad_norm(1.0)
        .init(&model)?;
    optim.params().for_each(|param| println!("{param:?}"));

    while optim.steps() < 200 {
        let mut grads = Grads::default();
        for _ in 0..BATCHES {
            let x = Tensor::<2>::random([32, 2], Distribution::Normal(0.0, 1.0), &device);
            let y = x.clone().matmul(Tensor::from_floats([[2.0], [-3.0]], &device)) + 0.5;
            let loss = (model.forward(x) - y).square().mean();
            grads.accumulate(Grads::of(&model, &loss.backward()))?;
        }
        grads.scale(1.0 / f64::from(BATCHES));
        optim.step(&mut model, grads)?;
    }
    println!("weights, near 2 and -3: {:?}", model.weight.val().try_into_vec_as::<f32>()?);
    Ok(())
}
