//! The settings that a folder's runs have where the user names no others.

use anyhow::Result;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};
use stoke_config::Layers;

use crate::catalog::Catalog;
use crate::changes::changes;
use crate::first_release;
use crate::settings::Settings;

/// The settings that each run finds for itself. `log_every` follows the run's `steps`.
const OF_EACH_RUN: [&str; 3] = ["seed", "threads", "log_every"];

/// Every setting, once for each algorithm and env of a folder. They stand in for the presets, which may be retuned.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(super) struct Defaults(Vec<Map<String, Value>>);

impl Defaults {
    /// Adds `settings`, unless their algorithm and env have defaults already.
    pub(super) fn add(&mut self, mut settings: Map<String, Value>) {
        let name = |key| settings.get(key).and_then(Value::as_str);
        if let (Some(algo), Some(env)) = (name("algo"), name("env"))
            && self.find(algo, env).is_none()
        {
            settings.retain(|key, _| !OF_EACH_RUN.contains(&key.as_str()));
            self.0.push(settings);
        }
    }

    /// Adds a preset of `catalog` likewise. An algorithm that is unknown or faulty is left for its runs to report.
    pub(super) fn add_preset(&mut self, catalog: &Catalog, algo: &str, env: &str) {
        if let Ok(Value::Object(preset)) = catalog.preset(algo, env) {
            self.add(preset);
        }
    }

    /// The layers to go beneath `layers`: the defaults of the algorithm and the env that those name.
    pub(super) fn beneath(&self, layers: &Layers) -> Result<Layers> {
        let names = layers.get::<String>("algo")?.zip(layers.get::<String>("env")?);
        let found = names.as_ref().and_then(|(algo, env)| Some((algo, env, self.find(algo, env)?)));
        let Some((algo, env, settings)) = found else { return Ok(Layers::new()) };
        let mut beneath = first_release::newer_settings(algo, env)?;
        beneath.text("the defaults in plan.json", &serde_json::to_string(settings)?)?;
        Ok(beneath)
    }

    /// The settings of a new run in the folder.
    pub(super) fn resolve(&self, catalog: &Catalog, layers: &Layers) -> Result<Settings> {
        ready(catalog.resolve_over(&self.beneath(layers)?, layers)?, catalog, layers)
    }

    /// [`resolve`](Self::resolve) without what the file of `init_from` implies, which stays closed.
    pub(super) fn resolve_plain(&self, catalog: &Catalog, layers: &Layers) -> Result<Settings> {
        ready(catalog.resolve(self.beneath(layers)?.extend(layers))?, catalog, layers)
    }

    fn find(&self, algo: &str, env: &str) -> Option<&Map<String, Value>> {
        let algo = Value::from(algo.to_ascii_lowercase());
        let env = Value::from(env);
        (self.0.iter()).find(|settings| {
            settings.get("algo") == Some(&algo) && settings.get("env") == Some(&env)
        })
    }
}

/// `settings` for a new run. Code that the folder's defaults have added to the user's `layers` needs consent.
fn ready(settings: Settings, catalog: &Catalog, layers: &Layers) -> Result<Settings> {
    let is_own =
        catalog.resolve(layers).is_ok_and(|own| own.envs().code() == settings.envs().code());
    Settings { needs_consent: !is_own && catalog.needs_consent(), ..settings }.for_new_run(1)
}

/// Warns if `layers` would give a run in a new folder other settings than `kept`, which they gave in this one.
pub(super) fn warn_of_kept(catalog: &Catalog, layers: &Layers, kept: &Settings) {
    let Ok(fresh) = catalog.resolve_new(layers).and_then(|fresh| fresh.for_new_run(1)) else {
        return;
    };
    let (kept, fresh) = (kept.to_json(), fresh.to_json());
    let mut changed = changes(&kept, &fresh);
    changed.retain(|change| change.path != "seed");
    if !changed.is_empty() {
        let list: Vec<_> = changed.iter().map(ToString::to_string).collect();
        tracing::warn!(
            "the folder keeps the settings that it began with; for the present ones, choose another with --out: {}",
            list.join(", ")
        );
    }
}
