//! Stable-Baselines3's `VecNormalize`: what a zip shows of it, and the file of its statistics.

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use serde_json::Value;
use stoke_ckpt::Weights;

use crate::statistics::Statistics;

const FILES: [&str; 2] = ["vecnormalize.pkl", "vec_normalize.pkl"];
const SEEN: &str = "_last_obs";
const RAW: &str = "_last_original_obs";

/// Whether the model was trained under one, if its file shows that.
pub(super) fn shown_by(zip: &Weights, is_on_policy: bool) -> Option<bool> {
    let has = |key| zip.value::<Value>(key).is_ok_and(|it| !it.is_null());
    match is_on_policy {
        true => (has(RAW) || has(SEEN)).then(|| has(RAW)),
        // The off-policy algorithms keep a raw observation with or without it.
        false => saw_what_no_env_gave(zip).filter(|&saw| saw),
    }
}

/// Whether the policy's last observation has another dtype than the env's own, or has left bounds that that keeps.
fn saw_what_no_env_gave(zip: &Weights) -> Option<bool> {
    let [seen, raw, space] = [SEEN, RAW, "observation_space"].map(|key| zip.unpickle(key).ok());
    let (seen, raw, space) = (seen?, raw?, space?);
    let is_changed = |key: &str| {
        let [seen, raw] = [&seen, &raw].map(|it| it.tensor(key).ok());
        let (seen, raw) = (seen?, raw?);
        let [low, high] = ["low", "high"].map(|bound| {
            space.tensor(bound).or_else(|_| space.tensor(&format!("spaces.{key}.{bound}"))).ok()
        });
        let (low, high) = (low?, high?);
        let bounds: Vec<(f64, f64)> = low.iter().zip(high.iter()).collect();
        let [is_seen_within, is_raw_within] = [&seen, &raw].map(|rows| {
            let mut values = rows.iter::<f64>().zip(bounds.iter().cycle());
            values.all(|(value, &(low, high))| (low..=high).contains(&value))
        });
        Some(seen.dtype() != raw.dtype() || is_raw_within && !is_seen_within)
    };
    Some(seen.iter().any(|(key, ..)| is_changed(key) == Some(true)))
}

/// The statistics that Stable-Baselines3 or RL Zoo has saved beside the file of a model.
pub(super) fn beside(model: &Path) -> Result<Option<Statistics>> {
    let Some(file) = find(&std::path::absolute(model)?)? else { return Ok(None) };
    tracing::info!("the statistics of {} come from {}", model.display(), file.display());
    let statistics = Statistics::of_vec_normalize(&Weights::open_pickle(&file)?);
    statistics.map(Some).with_context(|| format!("{} is no `VecNormalize`", file.display()))
}

fn find(model: &Path) -> Result<Option<PathBuf>> {
    let (Some(folder), Some(stem)) = (model.parent(), model.file_stem()) else { return Ok(None) };
    let within = |folder: &Path| FILES.map(|name| folder.join(name)).to_vec();
    // `CheckpointCallback` writes `rl_model_9_steps.zip` and `rl_model_vecnormalize_9_steps.pkl`.
    let callback = stem.to_str().and_then(|stem| stem.strip_suffix("_steps")?.rsplit_once('_'));
    let callback = callback
        .map(|(prefix, steps)| folder.join(format!("{prefix}_vecnormalize_{steps}_steps.pkl")));
    // RL Zoo's folder has the env's id for a name, which its `best_model.zip` has not.
    let is_env_id = |path: &PathBuf| {
        let version = path.to_str().and_then(|path| path.rsplit_once("-v"));
        version.is_some_and(|(_, number)| number.parse::<u32>().is_ok())
    };
    let entries = fs::read_dir(folder).into_iter().flatten().flatten().map(|entry| entry.path());
    let of_envs = entries.filter(is_env_id).flat_map(|it| within(&it)).collect();

    for mut files in [Vec::from_iter(callback), within(&folder.join(stem)), within(folder), of_envs]
    {
        files.retain(|file| file.is_file());
        files.sort();
        ensure!(files.len() < 2, "its statistics could be any of {files:?}; leave only its own");
        if let Some(file) = files.pop() {
            return Ok(Some(file));
        }
    }
    Ok(None)
}
