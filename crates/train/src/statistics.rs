//! Normalisation statistics in files: a checkpoint's part, or tensors with the names of `VecNormalize`'s fields.

use std::collections::BTreeMap;

use anyhow::Result;
use burn::tensor::TensorData;
use stoke_ckpt::{Checkpoint, Weights};
use stoke_envs::{Moments, Normalization};

/// The part of a checkpoint, version 1.
pub(crate) const PART: &str = "normalization";

pub(crate) fn of_checkpoint(checkpoint: &Checkpoint) -> Result<Option<Normalization>> {
    Ok(checkpoint.has_part(PART).then(|| checkpoint.part(PART, 1)?.value()).transpose()?)
}

pub(crate) fn is_key(key: &str) -> bool {
    key.starts_with("obs_rms.") || key.starts_with("ret_rms.")
}

pub(crate) fn of_weights(weights: &Weights) -> Result<BTreeMap<String, Moments>> {
    let read = |name: &str| {
        let floats =
            |field| weights.tensor(&format!("{name}.{field}")).map(|it| it.iter().collect());
        let count = weights.value(&format!("{name}.count"))?;
        Ok((name.to_owned(), Moments { count, mean: floats("mean")?, variance: floats("var")? }))
    };
    let keys = weights.iter().map(|(key, ..)| key).filter(|key| is_key(key));
    keys.filter_map(|key| key.strip_suffix(".mean")).map(read).collect()
}

pub(crate) fn add_to(weights: &mut Weights, mut statistics: Normalization) -> Result<()> {
    for (name, Moments { count, mean, variance }) in statistics.moments_mut() {
        for (field, values) in [("mean", mean), ("var", variance), ("count", &mut vec![*count])] {
            weights.insert(&format!("{name}.{field}"), TensorData::from(&values[..]))?;
        }
    }
    Ok(())
}
