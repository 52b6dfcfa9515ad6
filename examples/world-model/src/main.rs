//! Learns to tell rewards and the ends of episodes from frames, as the model of DIAMOND (Alonso et al., 2024)
//! does: `cargo run --release -p stoke-world-model -- DIR`. Kill it and run it again, and it goes on from its
//! last epoch to the same weights.

#![expect(clippy::print_stdout, reason = "this is a program")]

mod data;
mod model;

use std::path::Path;

use burn::tensor::Tensor;
use burn::tensor::activation::log_softmax;
use stoke_ckpt::{Best, Checkpoint, Versions, Writer};
use stoke_compile::Compiled;
use stoke_metrics::DeviceConfusionMatrix;
use stoke_nn::{Rng, backend};
use stoke_optim::{AdamWConfig, Group, Schedule};

use data::{Batch, Play};
use model::{CLASSES, WorldModel};

type Result<T> = std::result::Result<T, Box<dyn std::error::Error>>;

const EPOCHS: u64 = 8;

/// The sum of both heads' cross-entropies.
fn loss(model: &WorldModel, (frames, actions, starts, classes): Batch) -> Tensor<1> {
    let heads = model.forward(frames, actions, starts).into_iter().zip(classes);
    let terms = heads
        .map(|(logits, truth)| -log_softmax(logits, 1).gather(1, truth.reshape([-1, 1])).mean());
    Tensor::cat(terms.collect(), 0).sum()
}

/// Trains up to the epoch `until`, each of which has `batches`, and returns the digest of the weights.
fn train(dir: &Path, batches: u64, until: u64) -> Result<String> {
    let device = backend::auto_device()?.autodiff();
    let mut rng = backend::seed(&device, 0);
    let mut model = WorldModel::new(&device);
    let play = Play::new(40 * batches as usize, &mut rng)?;
    let held_out = Play::new(10 * batches as usize, &mut rng)?.sample(
        batches as usize,
        &device,
        &mut Rng::new(1),
    );

    // Weights decay, and biases, norms and embeddings do not. The heads have settings of their own.
    let mut optim = AdamWConfig::new(1e-3)
        .with_weight_decay(0.01)
        .with_group(Group::new("heads").with_weight_decay(0.0))
        .with_schedule(Schedule::warmup(batches).then(Schedule::cosine((EPOCHS - 1) * batches)))
        .with_max_grad_norm(1.0)
        .init(&model)?;
    let versions = Versions::new(dir).with_rotation(3, Some(1))?.with_best(Best::Highest);
    let mut done = 0;
    if let Some((epoch, path)) = versions.list()?.pop() {
        let checkpoint = Checkpoint::open(path)?;
        checkpoint.part("model", 1)?.load_into(&mut model)?;
        checkpoint.part("optimizer", 1)?.load_into(&mut optim)?;
        (rng, done) = (checkpoint.part("rng", 1)?.value()?, epoch);
    }

    let mut update = Compiled::new(loss);
    let mut predict = Compiled::new(|model: &WorldModel, (frames, actions, starts, _): Batch| {
        model.forward(frames, actions, starts)
    });
    for epoch in done + 1..=until {
        for _ in 0..batches {
            let (_, grads) = update.loss(&mut model, play.sample(8, &device, &mut rng));
            optim.step(&mut model, grads)?;
        }
        println!("epoch {epoch}: the update {}", update.status());
        let (logits, mut end_f1) = (predict.forward(&model, held_out.clone()), 0.0);
        for (head, name) in ["reward", "end"].into_iter().enumerate() {
            let mut confusion = DeviceConfusionMatrix::new(CLASSES[head], &device)?;
            confusion.add_logits(logits[head].clone(), held_out.3[head].clone().flatten(0, 1))?;
            let it = confusion.take()?;
            println!(
                "  {name}: precision {:.2?}, recall {:.2?}, F1 {:.2?}",
                it.precision(),
                it.recall(),
                it.f1()
            );
            end_f1 = it.f1()[1];
        }

        let mut writer = Writer::new();
        writer.part("model", 1)?.state(&model)?;
        writer.part("optimizer", 1)?.state(&optim)?;
        writer.part("rng", 1)?.value(&rng)?;
        versions.save_with_metric(epoch, writer, end_f1)?;
    }
    Ok(stoke_ckpt::digest(&model)?)
}

fn main() -> Result<()> {
    let dir = std::env::args_os().nth(1).ok_or("name a folder for the checkpoints")?;
    println!("weights {}", train(dir.as_ref(), 200, EPOCHS)?);
    Ok(())
}

#[test]
fn it_resumes_to_the_same_weights() -> Result<()> {
    let (whole, parts) = (tempfile::tempdir()?, tempfile::tempdir()?);
    let halfway = train(parts.path(), 2, 1)?;
    let end = train(parts.path(), 2, 2)?;
    assert!(end != halfway && end == train(whole.path(), 2, 2)?);
    Ok(())
}

#[test]
#[ignore = "a long study"]
fn release_check_it_learns_to_see_a_fall() -> Result<()> {
    let dir = tempfile::tempdir()?;
    train(dir.path(), 200, EPOCHS)?;
    // One step in 22 is a fall, so guessing scores at most 0.09.
    let (_, f1) =
        Versions::new(dir.path()).with_best(Best::Highest).best()?.ok_or("no best epoch")?;
    assert!(f1 > 0.7, "{f1}");
    Ok(())
}
