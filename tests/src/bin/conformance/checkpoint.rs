//! Checkpoints across backends.

use anyhow::{Result, ensure};
use burn::tensor::{Device, Tensor};
use stoke_backend::Grads;
use stoke_ckpt::{Checkpoint, Weights, Writer, digest};
use stoke_nn::{Mlp, MlpConfig, SpectralLayers};
use stoke_optim::{AdamW, AdamWConfig};
use stoke_rng::Rng;

fn trained(device: &Device, steps: u64) -> Result<(Mlp, AdamW)> {
    let config = MlpConfig::new(5, 3).with_hidden([4]).with_spectral_norm(SpectralLayers::First);
    let mut model = config.init(device, &mut Rng::new(steps))?;
    let mut optim = AdamWConfig::new(0.01).init(&model)?;
    for _ in 0..steps {
        let grads = Grads::of(
            &model,
            &model.forward(Tensor::<2>::ones([6, 5], device)).square().mean().backward(),
        );
        optim.step(&mut model, grads)?;
    }
    Ok((model, optim))
}

pub(crate) fn loads_to_and_from_the_cpu(device: &Device) -> Result<()> {
    let (cpu, folder) = (stoke_backend::device("cpu")?.autodiff(), tempfile::tempdir()?);
    let path = folder.path().join("state.safetensors");
    for (from, to) in [(device, &cpu), (&cpu, device)] {
        let ((model, optim), (mut loaded, mut loaded_optim)) = (trained(from, 2)?, trained(to, 0)?);
        let mut writer = Writer::new();
        writer.part("model", 1)?.state(&model)?;
        writer.part("optimizer", 1)?.state(&optim)?;
        writer.save(&path)?;

        let checkpoint = Checkpoint::open_strict(&path)?;
        checkpoint.part("model", 1)?.load_into(&mut loaded)?;
        checkpoint.part("optimizer", 1)?.load_into(&mut loaded_optim)?;
        ensure!(digest(&loaded)? == digest(&model)?, "the model changed");
        ensure!(digest(&loaded_optim)? == digest(&optim)?, "the optimiser changed");
        // The step refuses tensors that are on another device.
        let grads =
            Grads::of(&loaded, &loaded.forward(Tensor::<2>::ones([6, 5], to)).mean().backward());
        loaded_optim.step(&mut loaded, grads)?;

        Weights::of(&model)?.load_into(&mut loaded)?;
        ensure!(digest(&loaded)? == digest(&model)?, "the model changed in PyTorch's layout");
    }
    Ok(())
}
