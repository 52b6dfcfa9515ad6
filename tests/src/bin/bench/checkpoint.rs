//! Saving and loading a stack of Linear layers.

use anyhow::{Result, ensure};
use burn::nn::{Initializer, Linear, LinearConfig};
use burn::tensor::Device;
use clap::{Args, ValueEnum};
use stoke_ckpt::Writer;

use crate::memory::memory_kb;
use crate::timing::{median_of_few, timed};

/// A layer of this width takes 25 MB.
const WIDTH: usize = 2500;

#[derive(Debug, Args)]
pub(crate) struct Checkpoint {
    contender: Contender,
    operation: Operation,
    /// The number of layers, of 25 MB each.
    #[arg(long)]
    layers: usize,
}

#[derive(Clone, Copy, Debug, ValueEnum)]
enum Contender {
    Stoke,
}

#[derive(Clone, Copy, Debug, ValueEnum)]
enum Operation {
    /// A safe save over an earlier one, with its checksum, backup and fsyncs.
    Save,
    /// Verifying a cached file, and loading it into the model.
    Load,
}

impl Checkpoint {
    /// The seconds that the operation takes. It fails if that needs more extra memory than one layer
    /// and 64 MB.
    pub(crate) fn time(&self, device: &Device) -> Result<f64> {
        let config = LinearConfig::new(WIDTH, WIDTH)
            .with_initializer(Initializer::Uniform { min: -1.0, max: 1.0 });
        let mut model: Vec<Linear> = (0..self.layers).map(|_| config.init(device)).collect();
        let (before, folder) = (stoke_ckpt::digest(&model)?, tempfile::tempdir()?);
        let (resident, path) = (memory_kb("VmRSS:"), folder.path().join("model.safetensors"));
        let save = |model: &Vec<Linear>| {
            let mut writer = Writer::new();
            writer.part("model", 1)?.state(model)?;
            Ok(writer.save(&path)?)
        };
        save(&model)?;
        let seconds = median_of_few(|| match self.operation {
            Operation::Save => timed(|| save(&model)),
            Operation::Load => timed(|| {
                Ok(stoke_ckpt::Checkpoint::open(&path)?.part("model", 1)?.load_into(&mut model)?)
            }),
        })?;
        ensure!(stoke_ckpt::digest(&model)? == before, "the weights changed");
        if let Some((peak, resident)) = memory_kb("VmHWM:").zip(resident) {
            let extra = (peak - resident) / 1000;
            ensure!(extra < 25 + 64, "it took {extra} MB of extra memory");
        }
        Ok(seconds)
    }
}
