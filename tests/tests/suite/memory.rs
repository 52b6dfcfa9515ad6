//! Memory stays flat over a long loop.

#![expect(clippy::print_stdout, reason = "a study reports its figures")]

use burn::tensor::{Device, Tensor};
use stoke_backend::Grads;
use stoke_nn::{MlpConfig, SpectralLayers, Target, loss};
use stoke_optim::AdamWConfig;
use stoke_rng::Rng;

fn resident_kb() -> u64 {
    let status = std::fs::read_to_string("/proc/self/status").unwrap();
    let line = status.lines().find_map(|line| line.strip_prefix("VmRSS:")).unwrap();
    line.trim_end_matches("kB").trim().parse().unwrap()
}

#[test]
#[ignore = "a long study"]
fn release_check_memory_is_flat_over_100_000_steps() {
    let device = Device::flex().autodiff();
    let config =
        MlpConfig::new(8, 1).with_hidden([32, 32]).with_spectral_norm(SpectralLayers::First);
    let mut critic = config.init(&device, &mut Rng::new(0)).unwrap();
    let mut target = Target::new(&critic);
    let mut optim = AdamWConfig::new(1e-3).with_max_grad_norm(1.0).init(&critic).unwrap();
    let mut run = |steps| {
        for _ in 0..steps {
            let input = Tensor::<2>::ones([16, 8], &device);
            let loss = loss::mse(critic.forward(input.clone()), target.forward(input) * 0.5 + 1.0);
            let grads = Grads::of(&critic, &loss.backward());
            optim.step(&mut critic, grads).unwrap();
            target.soft_update(&critic, 0.005).unwrap();
        }
        resident_kb()
    };
    let (early, late) = (run(1000), run(99_000));
    println!("resident memory: {early} kB after 1,000 steps, and {late} kB after 100,000");
    // A leak of one small allocation a step would be 3,000 kB.
    assert!(late < early + 500);
}
