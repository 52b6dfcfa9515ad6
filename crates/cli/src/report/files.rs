//! Scores from run folders and files.

use std::collections::HashSet;
use std::fs::File;
use std::io::Read;
use std::path::Path;

use anyhow::{Context, Result, bail, ensure};
use serde::Deserialize;
use serde::de::{Deserializer, Error, MapAccess, Visitor};
use serde_json::Value;
use stoke_run::RunFolder;

use super::run::Run;
use super::sheet;
use crate::runs;

const MAX_BYTES: u64 = 4 << 20;

pub(super) fn read(path: &Path) -> Result<Vec<Run>> {
    if path.is_dir() {
        return runs::find(path)?.iter().map(|folder| summary(folder)).collect();
    }
    let text = text(path)?;
    let is_json = text.trim_start().starts_with(['{', '[']);
    let is_named_json = path.extension().is_some_and(|end| end.eq_ignore_ascii_case("json"));
    let first = text.trim_start().lines().next().unwrap_or_default();
    ensure!(is_json || !is_named_json, "JSON starts with `{{`, and this with `{first:.40}`");
    let runs = if is_json { json(&text)? } else { sheet::read(&text)? };
    ensure!(!runs.is_empty(), "it has no scores");
    Ok(runs)
}

fn summary(folder: &Path) -> Result<Run> {
    #[derive(Deserialize)]
    struct Summary {
        algo: String,
        env: String,
        eval_return_mean: f64,
    }
    let path = folder.join("summary.json");
    ensure!(
        path.exists() && RunFolder::is_over_at(folder) != Some(false),
        "the run in {} is not finished; `stoke resume` finishes it",
        folder.display()
    );
    let summary: Summary =
        stoke_ckpt::json::from_str(&text(&path)?).with_context(|| path.display().to_string())?;
    Ok(Run { algorithm: Some(summary.algo), task: summary.env, score: summary.eval_return_mean })
}

/// UTF-8, or UTF-16 with its byte-order mark, as spreadsheets save "Unicode text".
fn text(path: &Path) -> Result<String> {
    let mut bytes = Vec::new();
    File::open(path)?.take(MAX_BYTES + 1).read_to_end(&mut bytes)?;
    ensure!(
        bytes.len() as u64 <= MAX_BYTES,
        "it is larger than the limit of {} MiB",
        MAX_BYTES >> 20
    );
    let (text, _, is_malformed) = encoding_rs::UTF_8.decode(&bytes);
    ensure!(
        !is_malformed && !text.contains('\0'),
        "it is not text in UTF-8 or UTF-16; save it as CSV UTF-8"
    );
    Ok(text.trim_start_matches('\u{feff}').replace("\r\n", "\n").replace('\r', "\n"))
}

/// `{"task": [scores]}`, or one such object for each algorithm.
fn json(text: &str) -> Result<Vec<Run>> {
    let mut runs = Vec::new();
    let top = serde_json::from_str::<Entries<Value>>(text)?.0;
    let algorithms = match top.iter().all(|(_, value)| value.is_object()) {
        true => serde_json::from_str::<Entries<Entries<Value>>>(text)?
            .0
            .into_iter()
            .map(|(name, tasks)| (Some(name), tasks.0))
            .collect(),
        false => vec![(None, top)],
    };
    for (algorithm, tasks) in algorithms {
        for (task, value) in tasks {
            let scores = value.as_array().map_or(std::slice::from_ref(&value), Vec::as_slice);
            ensure!(!scores.is_empty(), "`{task}` has no score");
            for score in scores {
                let Some(score) = score.as_f64() else {
                    bail!("the score `{:.40}` of `{task}` is not a number", score.to_string());
                };
                runs.push(Run { algorithm: algorithm.clone(), task: task.clone(), score });
            }
        }
    }
    Ok(runs)
}

/// An object whose keys are distinct. A map would keep only the last of two.
struct Entries<T>(Vec<(String, T)>);

impl<'de, T: Deserialize<'de>> Deserialize<'de> for Entries<T> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_map(Self(Vec::new()))
    }
}

impl<'de, T: Deserialize<'de>> Visitor<'de> for Entries<T> {
    type Value = Self;

    fn expecting(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        f.write_str(r#"an object such as {"task": [scores]}"#)
    }

    fn visit_map<A: MapAccess<'de>>(mut self, mut map: A) -> Result<Self, A::Error> {
        let mut seen = HashSet::new();
        while let Some(key) = map.next_key::<String>()? {
            if !seen.insert(key.clone()) {
                return Err(A::Error::custom(format_args!("`{key}` is given twice")));
            }
            let value = map
                .next_value()
                .map_err(|error| A::Error::custom(format_args!("in `{key}`: {error}")))?;
            self.0.push((key, value));
        }
        Ok(self)
    }
}
