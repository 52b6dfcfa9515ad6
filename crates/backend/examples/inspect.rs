//! Lists a module's tensors and gradients by path: `cargo run -p stoke-backend --example inspect [DEVICE]`.

#![expect(clippy::print_stdout, reason = "this is a program")]

use burn::module::Module;
use burn::nn::{BatchNorm, BatchNormConfig, Linear, LinearConfig};
use burn::tensor::{Distribution, Tensor};
use stoke_backend::{Grads, count_parameters, members};

#[derive(Module, Debug)]
struct Net {
    norm: BatchNorm,
    heads: Vec<Linear>,
}

fn main() -> stoke_backend::Result<()> {
    let device =
        stoke_backend::device(&std::env::args().nth(1).unwrap_or("auto".into()))?.autodiff();
    let (_, seed) = stoke_backend::seed_randomly(&device);
    println!("on {}, with seed {seed}", stoke_backend::device_name(&device));

    let heads = [2, 1].map(|outputs| LinearConfig::new(4, outputs).init(&device)).into();
    let net = Net { norm: BatchNormConfig::new(4).init(&device), heads };
    let input = Tensor::<2>::random([8, 4], Distribution::Default, &device);
    let grads =
        Grads::of(&net, &net.heads[0].forward(net.norm.forward(input)).square().mean().backward());

    for member in members(&net) {
        if let Some(shape) = &member.shape {
            let note = if grads.get(&member.path).is_some() { ", with a gradient" } else { "" };
            println!(
                "{:20} {:?} of {}, {:?}{note}",
                member.path,
                member.role,
                member.owner,
                &shape[..]
            );
        }
    }
    println!("{} parameters, gradient norm {:.3}", count_parameters(&net), grads.norm());
    Ok(())
}
