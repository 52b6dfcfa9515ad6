//! Holds Stoke against PyTorch on one device. The fixtures are compiled in, so the binary can be copied
//! to a host with a GPU.

#![expect(clippy::print_stdout, reason = "this is a program")]

mod changes;
mod checkpoint;
mod distributions;
mod experience;
mod fixture;
mod fusion;
mod graphs;
mod init;
mod layers;
mod metrics;
mod networks;
mod products;
mod spaces;
mod state;
mod tolerance;
mod training;

use std::panic::{self, AssertUnwindSafe};
use std::time::Instant;

use anyhow::{Result, anyhow, ensure};
use burn::tensor::Device;
use clap::Parser;
use serde_json::{Value, json};
use stoke_backend::Error;

/// Holds Stoke against PyTorch on one device.
#[derive(Debug, Parser)]
struct Options {
    /// cpu, wgpu, tch, tch-cuda and so on. There is no fallback to another.
    device: String,
    /// Run only the cases whose name contains this.
    #[arg(default_value = "")]
    filter: String,
    /// Run no case, and print as JSON what the device is, or why it is missing.
    #[arg(long)]
    describe: bool,
}

/// A name, and a check on an autodiff device.
type Case = (&'static str, fn(&Device) -> Result<()>);

macro_rules! cases {
    ($($module:ident: $($case:ident)*;)*) => {
        &[$($((concat!(stringify!($module), "::", stringify!($case)), $module::$case),)*)*]
    };
}

const CASES: &[Case] = cases! {
    state: host_round_trip gradient_norm_and_clipping;
    init: orthogonal bounds_and_variance lstm same_weights_as_on_the_cpu;
    products: are_exact convolutions_equal_the_cpus a_sort_is_part_of_a_graph;
    fusion: indexed_columns_broadcast random_programs_equal_the_cpus;
    networks: mlp_variants spectral_conv spectral_by_hand zero_spectral_weight target_update dict_encoder;
    distributions: categorical multi_categorical bernoulli gaussian squashed_gaussian sampling extremes;
    layers: episode_starts batch_norm dropout;
    checkpoint: loads_to_and_from_the_cpu;
    spaces: encoding_on_the_device_equals_that_on_the_host;
    metrics: confusion_matrix;
    training: follows_pytorch follows_pytorch_after_moving_from_the_cpu;
    graphs: a_hundred_updates a_large_update_equals_the_cpus integers_and_settings losses_and_forward_passes draws_and_reads_are_not_repeated;
    changes: whatever_is_read_counts an_upload_is_not_frozen a_detach_behind_a_zero_weight_counts;
    experience: minibatches_and_rounds_equal_those_of_the_cpu drawn_actions_have_their_distributions_log_probabilities;
};

/// On another device, these would run none of Stoke's code.
const CPU_CASES: &[Case] = cases! {
    layers: convolutions pooling_and_resizing norms attention_and_embeddings whole_sequences;
};

fn main() -> Result<()> {
    let options = Options::parse();
    if options.describe {
        println!("{}", describe(&options.device)?);
        return Ok(());
    }
    let device = stoke_backend::device(&options.device)?;
    let name = stoke_backend::device_name(&device);
    println!("device: {name} ({device:?})");
    stoke_backend::adapter_name(&device).inspect(|adapter| println!("adapter: {adapter}"));
    stoke_backend::tf32_use(&name).inspect(|operations| println!("TF32: {operations}"));
    let device = device.autodiff();

    let (mut ran, mut failed) = (0, 0);
    let own = if stoke_backend::instruction_set(&device).is_some() { CPU_CASES } else { &[] };
    for (name, case) in CASES.iter().chain(own).filter(|(name, _)| name.contains(&options.filter)) {
        let start = Instant::now();
        let outcome = panic::catch_unwind(AssertUnwindSafe(|| case(&device)));
        match outcome.unwrap_or_else(|_| Err(anyhow!("it panicked"))) {
            Ok(()) => println!("ok     {name} ({:.1} s)", start.elapsed().as_secs_f64()),
            Err(error) => {
                println!("FAILED {name}: {error:#}");
                failed += 1;
            }
        }
        ran += 1;
    }
    device.sync()?;
    ensure!(ran > 0, "no case has `{}` in its name", options.filter);
    ensure!(failed == 0, "{failed} of {ran} cases failed");
    println!("all {ran} cases passed");
    Ok(())
}

fn describe(name: &str) -> Result<Value> {
    match stoke_backend::device(name) {
        Ok(device) => Ok(json!({
            "adapter": stoke_backend::adapter_name(&device),
            "is_gpu": stoke_backend::is_gpu(&device),
        })),
        Err(error @ Error::MissingDevice { .. }) => Ok(json!({ "missing": error.to_string() })),
        Err(error) => Err(error.into()),
    }
}
