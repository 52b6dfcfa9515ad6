//! The defaults of a folder whose `plan.json` is of format 1, which stored none.

use std::fs;
use std::path::Path;

use anyhow::Result;
use serde_json::{Map, Value};
use stoke_config::Layers;
use stoke_sweep::Trial;

use super::defaults::Defaults;
use super::folder::{TRIAL, TRIAL_FILE, read_json};

/// The parameters that say which defaults these are, and which file has shaped them.
const NAMING: [&str; 3] = ["algo", "env", "init_from"];

/// The settings of the first run of each algorithm and env in `folder`.
pub(super) fn defaults(folder: &Path, plan: &Value) -> Result<Defaults> {
    let mut defaults = Defaults::default();
    match plan.as_object() {
        // The plan of seeds is what their first run began with.
        Some(settings) if !settings.contains_key("sweep") => defaults.add(settings.clone()),
        _ => trials(folder)?.into_iter().for_each(|settings| defaults.add(settings)),
    }
    Ok(defaults)
}

/// Each trial's settings without its own parameters, in order. Those with `init_from` come last, since its file
/// has decided their widths.
fn trials(folder: &Path) -> Result<Vec<Map<String, Value>>> {
    let mut found = Vec::new();
    for entry in fs::read_dir(folder)? {
        let entry = entry?;
        let config = entry.path().join("config.yaml");
        if entry.file_name().to_string_lossy().starts_with(TRIAL)
            && config.exists()
            && let Some(trial) = read_json::<Trial>(&entry.path().join(TRIAL_FILE))?
        {
            let mut settings = Layers::new().file(config)?.load(&Map::new())?;
            let mut parameters = trial.load(&Map::new())?;
            parameters.retain(|key, _| !NAMING.contains(&key.as_str()));
            remove(&mut settings, &parameters);
            let has_file = settings.get("init_from").is_some_and(Value::is_string);
            found.push(((has_file, trial.number()), settings));
        }
    }
    found.sort_by_key(|(order, _)| *order);
    Ok(found.into_iter().map(|(_, settings)| settings).collect())
}

/// Removes the values that `parameters` have set. Maps merge, so a later trial's map might not replace them all.
fn remove(settings: &mut Map<String, Value>, parameters: &Map<String, Value>) {
    for (key, value) in parameters {
        match (settings.get_mut(key), value) {
            (Some(Value::Object(inner)), Value::Object(parameters)) => remove(inner, parameters),
            _ => drop(settings.remove(key)),
        }
    }
}
