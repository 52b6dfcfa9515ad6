//! A trained policy in the formats of other programs.

use std::path::Path;

use anyhow::{Result, anyhow};

use crate::error::bad_input;
use crate::evaluation::Evaluator;
use crate::network::Network;
use crate::statistics;

pub(crate) fn write(policy: &dyn Network, run: Evaluator, file: &Path) -> Result<()> {
    let refuse = |reason: &str| Err(bad_input(anyhow!("{} {reason}", file.display())).into());
    match file.extension().unwrap_or_default().to_ascii_lowercase().to_str() {
        Some("safetensors") if stoke_ckpt::Checkpoint::open_strict(file).is_ok() => {
            refuse("is a checkpoint; name another file")
        }
        Some("safetensors") => {
            let mut weights = policy.weights()?;
            run.statistics
                .iter()
                .try_for_each(|&it| statistics::add_to(&mut weights, it.clone()))?;
            Ok(weights.save(file)?)
        }
        #[cfg(feature = "onnx")]
        Some("onnx") => {
            let mut envs = run.settings.envs().for_evaluation(1, false)?;
            let has_mask = envs.reset(run.settings.seed())?.action_mask(0).is_some();
            let export =
                stoke_rollout::OnnxExport::new(envs.observation_space(), envs.action_space());
            let export = export.with_normalization(run.statistics).with_action_mask(has_mask);
            Ok(stoke_ckpt::write_atomic(file, policy.onnx(export, run.device)?)?)
        }
        #[cfg(not(feature = "onnx"))]
        Some("onnx") => refuse("needs a build with the feature `onnx`"),
        _ => refuse("must end in .onnx or .safetensors"),
    }
}
