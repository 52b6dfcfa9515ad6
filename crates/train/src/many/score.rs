//! A finished run's value of the sweep's metric.

use std::collections::BTreeSet;
use std::fmt;
use std::path::Path;

use anyhow::{Context, Result, bail, ensure};
use serde_json::{Map, Value};
use stoke_log::{JsonLines, Metric};

use super::folder::read_json;
use crate::run_files::SUMMARY_FILE;

/// The value in `summary.json`, or else the last one in `metrics.jsonl`.
pub(super) fn read(run: &Path, metric: &str) -> Result<f64> {
    let summary: Map<String, Value> =
        read_json(&run.join(SUMMARY_FILE))?.context("the run has no summary.json")?;
    let score: f64 = match summary.get(metric) {
        Some(value) => stoke_ckpt::json::from_value(value)
            .with_context(|| format!("`{metric}` is not a number"))?,
        None => last_logged(run, metric, &summary)?,
    };
    ensure!(!score.is_nan(), "`{metric}` is NaN");
    Ok(score)
}

/// A run has `failed.txt`, with the cause, for as long as it fails.
pub(super) fn note_failure(run: &Path, score: &crate::Result<f64>) -> Result<()> {
    let file = run.join("failed.txt");
    match score {
        Err(error) => stoke_ckpt::write_atomic(file, format!("{error}\n"))?,
        Ok(_) if file.exists() => std::fs::remove_file(file)?,
        Ok(_) => {}
    }
    Ok(())
}

fn last_logged(run: &Path, metric: &str, summary: &Map<String, Value>) -> Result<f64> {
    let rows = JsonLines::read(run.join("metrics.jsonl")).context("cannot read metrics.jsonl")?;
    if let Some(last) = rows.iter().rev().find_map(|row| row.get(metric)) {
        return Ok(last.value());
    }
    let logged: BTreeSet<_> = rows.iter().flat_map(|row| row.metrics()).map(Metric::key).collect();
    let numbers = summary.iter().filter(|(_, value)| value.is_number());
    let known: Vec<_> = numbers.map(|(key, _)| key.as_str()).chain(logged).collect();
    let likeness = |key: &&&str| (strsim::jaro_winkler(metric, key) * 1e6) as u32;
    let nearest = known.iter().max_by_key(likeness).unwrap_or(&"");
    let known = known.join(", ");
    bail!(NoMetric(format!(
        "the run has no metric `{metric}`; it has {known}; the nearest is `{nearest}`"
    )))
}

#[derive(Debug)]
pub(super) struct NoMetric(String);

impl fmt::Display for NoMetric {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}
