//! The trials of a sweep, the best first.

use serde_json::json;
use stoke_sweep::{Goal, Trial};

use crate::error::{Error, Result};

/// The trials of a [`Search`](crate::Search) with their scores, the best first. Equal trials stay in the order of
/// their numbers, and failed ones come last.
#[derive(Debug)]
pub struct Ranking(Vec<(Trial, Result<f64>)>);

impl Ranking {
    pub(super) fn new(mut rows: Vec<(Trial, Result<f64>)>, goal: Goal) -> Self {
        let sign = if goal == Goal::Maximize { -1.0 } else { 1.0 };
        let loss = |score: &Result<f64>| score.as_ref().map_or(0.0, |score| sign * score);
        rows.sort_by_key(|(trial, _)| trial.number());
        rows.sort_by(|(_, a), (_, b)| {
            a.is_err().cmp(&b.is_err()).then(loss(a).total_cmp(&loss(b)))
        });
        Self(rows)
    }

    /// Each trial, with its score or why it has none.
    pub fn iter(&self) -> impl Iterator<Item = (&Trial, Result<f64, &Error>)> {
        self.0.iter().map(|(trial, score)| (trial, score.as_ref().copied()))
    }

    /// `None` means that every trial failed.
    pub fn best(&self) -> Option<&Trial> {
        self.0.first().filter(|(_, score)| score.is_ok()).map(|(trial, _)| trial)
    }

    /// One object a line, with every digit.
    pub(super) fn json_lines(&self) -> anyhow::Result<String> {
        let line = |(trial, score): &(Trial, Result<f64>)| {
            let mut line = json!({ "trial": trial.number(), "parameters": trial.to_json() });
            match score {
                Ok(score) => line["score"] = stoke_ckpt::json::to_value(score)?,
                Err(error) => line["error"] = error.to_string().into(),
            }
            Ok(format!("{line}\n"))
        };
        self.0.iter().map(line).collect()
    }
}
