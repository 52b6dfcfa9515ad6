//! Tests of stoke-sweep through its public API.

mod file;
mod grid;
mod search;

use serde_json::Value;
use stoke_sweep::SweepConfig;

#[track_caller]
fn config(text: &str) -> SweepConfig {
    SweepConfig::from_text(text).unwrap()
}

/// The values of the first trials, with seed 0.
#[track_caller]
fn trials(text: &str, count: usize) -> Vec<Value> {
    let mut sweep = config(text).init(0);
    std::iter::from_fn(|| sweep.ask()).take(count).map(|trial| trial.to_json()).collect()
}
