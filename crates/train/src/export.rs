//! A trained policy in the formats of other programs.

use std::path::Path;

use anyhow::{Result, anyhow};

use crate::error::bad_input;
use crate::frozen::Frozen;
use crate::{init_from, statistics};

pub(crate) fn write(run: &Frozen, file: &Path) -> Result<()> {
    let policy = run.network();
    let refuse = |reason: &str| Err(bad_input(anyhow!("{} {reason}", file.display())).into());
    match file.extension().unwrap_or_default().to_ascii_lowercase().to_str() {
        Some("safetensors") if stoke_ckpt::Checkpoint::open_strict(file).is_ok() => {
            refuse("is a checkpoint; name another file")
        }
        Some("safetensors") => {
            let mut weights = policy.weights()?;
            run.statistics.iter().try_for_each(|it| statistics::add_to(&mut weights, it))?;
            let settings = init_from::exported_settings(&run.settings.to_json());
            Ok(weights.save_with_metadata(file, &[(init_from::EXPORTED_SETTINGS, &settings)])?)
        }
        #[cfg(feature = "onnx")]
        Some("onnx") => {
            let keys = &run.settings.to_json()["policy"]["critic_only"];
            let keys: Vec<String> = serde::Deserialize::deserialize(keys).unwrap_or_default();
            let export =
                stoke_rollout::OnnxExport::new(&run.spaces.observations, &run.spaces.actions)
                    .with_normalization(run.statistics.as_ref())
                    .without_keys(&keys)
                    .with_action_mask(run.spaces.has_mask);
            Ok(stoke_ckpt::write_atomic(file, policy.onnx(export, &run.device)?)?)
        }
        #[cfg(not(feature = "onnx"))]
        Some("onnx") => refuse("needs a build with the feature `onnx`"),
        _ => refuse("must end in .onnx or .safetensors"),
    }
}
