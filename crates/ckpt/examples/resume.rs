//! A training loop of your own that can be killed at any instant, and resumes to the same bits:
//! `cargo run -p stoke-ckpt --example resume -- FILE`.

#![expect(clippy::print_stdout, reason = "this is a program")]

use burn::module::Module;
use burn::nn::{Dropout, DropoutConfig, Linear, LinearConfig};
use burn::tensor::{Distribution, Tensor};
use rand::Rng as _;
use stoke_backend::Grads;
use stoke_ckpt::{Checkpoint, Writer};
use stoke_optim::AdamWConfig;

#[derive(Module, Debug)]
struct Model {
    dropout: Dropout,
    layer: Linear,
}

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let path = std::env::args().nth(1).ok_or("name a checkpoint file")?;
    let device = stoke_backend::device("cpu")?.autodiff();
    let mut rng = stoke_backend::seed(&device, 0);
    let mut model = Model {
        dropout: DropoutConfig::new(0.1).init(),
        layer: LinearConfig::new(8, 1).init(&device),
    };
    let mut optim = AdamWConfig::new(1e-2).with_warmup(100).init(&model)?;

    if let Some(checkpoint) = Checkpoint::open_if_present(&path)? {
        checkpoint.part("model", 1)?.load_into(&mut model)?;
        checkpoint.part("optimizer", 1)?.load_into(&mut optim)?;
        rng = checkpoint.part("rng", 1)?.value()?;
        println!("resuming at step {}", optim.steps());
    }

    while optim.steps() < 20_000 {
        // The device's generator cannot be saved, so it follows the one that can.
        device.seed(rng.next_u64());
        let input = Tensor::<2>::random([32, 8], Distribution::Default, &device);
        let error = model.layer.forward(model.dropout.forward(input.clone())) - input.sum_dim(1);
        let grads = Grads::of(&model, &error.square().mean().backward());
        optim.step(&mut model, grads)?;

        if optim.steps().is_multiple_of(500) {
            let mut writer = Writer::new();
            writer.part("model", 1)?.state(&model)?;
            writer.part("optimizer", 1)?.state(&optim)?;
            writer.part("rng", 1)?.value(&rng)?;
            writer.save(&path)?;
        }
    }
    println!("weights {}", stoke_ckpt::digest(&model)?);
    Ok(())
}
