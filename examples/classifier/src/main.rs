//! Learns which of three rings a point lies in: `cargo run -p stoke-classifier -- DIR`.
//! Kill it and run it again, and it goes on from its last epoch to the same weights.

#![expect(clippy::print_stdout, reason = "this is a program")]

use std::path::Path;

use burn::module::Module;
use burn::nn::loss::CrossEntropyLossConfig;
use burn::tensor::{Device, Int, Tensor};
use stoke_ckpt::{Best, Checkpoint, Versions, Writer};
use stoke_metrics::{Average, DeviceConfusionMatrix};
use stoke_nn::{MlpConfig, Rng, backend};
use stoke_optim::{AdamWConfig, Grads, Group, Schedule};
use stoke_spaces::{Batch, Space};

type Result<T> = std::result::Result<T, Box<dyn std::error::Error>>;

const EPOCHS: u64 = 8;
const BATCHES: u64 = 50;

/// Points of a square, `[count, 2]`, and their rings, `[count]`.
fn draw(count: usize, device: &Device, rng: &mut Rng) -> Result<(Tensor<2>, Tensor<1, Int>)> {
    let square = Space::uniform_box(-1f32, 1.0, &[2])?;
    let samples: Vec<_> = (0..count).map(|_| square.sample(rng)).collect();
    let points = square.encode_on(&Batch::stack(&samples)?, device)?;
    let rings = (points.clone().square().sum_dim(1) * 2.4).clamp_max(2.0).int().squeeze_dim(1);
    Ok((points, rings))
}

/// Trains up to the epoch `until`, and returns the digest of the weights.
fn train(dir: &Path, until: u64) -> Result<String> {
    let device = backend::auto_device()?.autodiff();
    let mut rng = backend::seed(&device, 0);
    let config = MlpConfig::new(2, 3).with_hidden([32, 32]).with_layer_norm(true);
    let mut model = config.init(&device, &mut rng)?;
    // Biases and norms do not decay, and the last layer has settings of its own.
    let mut optim = AdamWConfig::new(1e-2)
        .with_weight_decay(0.05)
        .with_group(Group::new("layers.2").with_lr(2e-2).with_weight_decay(0.0))
        .with_schedule(Schedule::warmup(BATCHES).then(Schedule::cosine((EPOCHS - 1) * BATCHES)))
        .init(&model)?;

    let versions = Versions::new(dir).with_rotation(3, Some(1))?.with_best(Best::Highest);
    let mut done = 0;
    if let Some((epoch, path)) = versions.list()?.pop() {
        let checkpoint = Checkpoint::open(path)?;
        checkpoint.part("model", 1)?.load_into(&mut model)?;
        checkpoint.part("optimizer", 1)?.load_into(&mut optim)?;
        (rng, done) = (checkpoint.part("rng", 1)?.value()?, epoch);
    }

    let loss = CrossEntropyLossConfig::new().init(&device);
    let (test_points, test_rings) = draw(1000, &device, &mut Rng::new(1))?;
    let mut confusion = DeviceConfusionMatrix::new(3, &device)?;
    for epoch in done + 1..=until {
        for _ in 0..BATCHES {
            let (points, rings) = draw(64, &device, &mut rng)?;
            let grads = Grads::of(&model, &loss.forward(model.forward(points), rings).backward());
            optim.step(&mut model, grads)?;
        }
        confusion.add_logits(model.valid().forward(test_points.clone()), test_rings.clone())?;
        let matrix = confusion.take()?;
        let f1 = matrix.mean_f1(Average::Macro);
        println!("epoch {epoch}: F1 {f1:.3}, recall {:.2?}", matrix.recall());

        let mut writer = Writer::new();
        writer.part("model", 1)?.state(&model)?;
        writer.part("optimizer", 1)?.state(&optim)?;
        writer.part("rng", 1)?.value(&rng)?;
        versions.save_with_metric(epoch, writer, f1)?;
    }
    Ok(stoke_ckpt::digest(&model)?)
}

fn main() -> Result<()> {
    let dir = std::env::args_os().nth(1).ok_or("name a folder for the checkpoints")?;
    println!("weights {}", train(dir.as_ref(), EPOCHS)?);
    Ok(())
}

#[test]
fn it_learns_rotates_and_resumes() -> Result<()> {
    let (whole, parts) = (tempfile::tempdir()?, tempfile::tempdir()?);
    train(parts.path(), 4)?;
    assert_eq!(train(parts.path(), EPOCHS)?, train(whole.path(), EPOCHS)?);

    let versions = Versions::new(whole.path()).with_best(Best::Highest);
    let (best, f1) = versions.best()?.ok_or("no best epoch")?;
    assert!(f1 > 0.9, "{f1}");
    let kept = versions.list()?.into_iter().map(|(epoch, _)| epoch);
    assert!(kept.eq(std::collections::BTreeSet::from([6, best, EPOCHS])));
    Ok(())
}
