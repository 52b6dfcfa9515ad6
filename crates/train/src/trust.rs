//! The user's consent to the code that an env's settings name.
//!
//! A stranger can write anything into a run, so consent is kept outside it: in the user's data folder, as one file
//! for the settings, and one for the settings in a working folder. Only the second lets Python import from there.

use std::path::PathBuf;
use std::sync::Once;
use std::{env, fs};

use anyhow::{Result, anyhow};
use etcetera::BaseStrategy;
use serde_json::{Value, json};
use stoke_envs::{Call, EnvConfig};
use xxhash_rust::xxh3::xxh3_128;

use crate::error::bad_input;

/// The variable by which a parent process hands its consent to a child, in case it could not be stored.
pub(crate) const VARIABLE: &str = "STOKE_TRUSTED";

/// The settings of an env that [name code](EnvConfig::names_code).
#[derive(PartialEq)]
pub(crate) struct Code(Value);

/// Where the modules that stored settings name may come from.
#[derive(PartialEq)]
pub(crate) enum Reach {
    Installed,
    WorkingFolder,
}

impl Code {
    /// What only some runs have is left out of the others, whose consent then holds from earlier releases.
    pub(crate) fn of(training: &EnvConfig, evaluation: &EnvConfig) -> Option<Self> {
        let EnvConfig { id, kwargs, wrappers, trusted_calls, .. } = training;
        let mut code = json!({ "env": id, "env_kwargs": kwargs, "env_wrappers": wrappers });
        if evaluation.kwargs != *kwargs {
            code["eval_env_kwargs"] = json!(evaluation.kwargs);
        }
        if evaluation.wrappers != *wrappers {
            code["eval_env_wrappers"] = json!(evaluation.wrappers);
        }
        if !trusted_calls.is_empty() {
            code["env_schedule"] = json!(trusted_calls);
        }
        code.sort_all_objects();
        (training.names_code() || evaluation.names_code()).then_some(Self(code))
    }

    /// Stores the user's consent.
    pub(crate) fn allow(&self) {
        store([self.0.to_string(), self.here()]);
    }

    /// Refuses code that the user has never allowed, and shows it.
    pub(crate) fn ensure_allowed(&self) -> Result<Reach> {
        let here = self.here();
        if is_stored(&here) || env::var(VARIABLE).is_ok_and(|given| given == here) {
            return Ok(Reach::WorkingFolder);
        }
        if is_stored(&self.0.to_string()) {
            return Ok(Reach::Installed);
        }
        let settings = self.0.as_object().into_iter().flatten();
        let shown: Vec<_> = settings.map(|(key, value)| format!("  {key}: {value}")).collect();
        Err(bad_input(anyhow!(
            "the stored settings name code or files that you have not used before:\n{}\nThey can run any program as \
             you. If you trust whoever wrote them, pass --trust, or call `Catalog::trust_stored_code`",
            shown.join("\n")
        ))
        .into())
    }

    /// The entry for these settings in the working folder.
    pub(crate) fn here(&self) -> String {
        format!("{} in {:?}", self.0, env::current_dir().unwrap_or_default())
    }
}

/// Stores the user's consent to a call of their callback's, so that a resume may make it again.
pub(crate) fn allow_call(call: &Call) {
    store(call.names_code().then(|| entry_of(call)));
}

pub(crate) fn is_call_allowed(call: &Call) -> bool {
    is_stored(&entry_of(call))
}

fn entry_of(call: &Call) -> String {
    let mut entry = json!({ "call": call.clone().without_plain_values() });
    entry.sort_all_objects();
    entry.to_string()
}

/// A run goes on if this fails.
fn store(entries: impl IntoIterator<Item = String>) {
    static WARNED: Once = Once::new();
    let mut new = entries.into_iter().filter(|entry| !is_stored(entry));
    let write = |entry: String| anyhow::Ok(stoke_ckpt::write_atomic(file_of(&entry)?, entry)?);
    if let Err(error) = new.try_for_each(write) {
        WARNED.call_once(|| {
            tracing::warn!("playing or resuming this run will need --trust: {error:#}")
        });
    }
}

fn file_of(entry: &str) -> Result<PathBuf> {
    let folder = etcetera::choose_base_strategy()?.data_dir().join("stoke/trusted");
    Ok(folder.join(format!("{:032x}", xxh3_128(entry.as_bytes()))))
}

/// The contents decide, since the hash in the file's name could be forged.
fn is_stored(entry: &str) -> bool {
    file_of(entry).is_ok_and(|file| fs::read_to_string(file).is_ok_and(|stored| stored == entry))
}
