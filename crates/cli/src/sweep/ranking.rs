//! The trials of a sweep, the best first.

use anyhow::Result;
use serde_json::{Value, json};
use stoke_sweep::{Goal, Trial};

use crate::table;

pub(super) struct Ranking<'a> {
    metric: &'a str,
    rows: Vec<(Trial, Result<f64>)>,
}

impl<'a> Ranking<'a> {
    /// Equal trials stay in the order of their numbers, and failed ones come last.
    pub(super) fn new(mut rows: Vec<(Trial, Result<f64>)>, metric: &'a str, goal: Goal) -> Self {
        let sign = if goal == Goal::Maximize { -1.0 } else { 1.0 };
        let loss = |score: &Result<f64>| score.as_ref().map_or(0.0, |score| sign * score);
        rows.sort_by_key(|(trial, _)| trial.number());
        rows.sort_by(|(_, a), (_, b)| {
            a.is_err().cmp(&b.is_err()).then(loss(a).total_cmp(&loss(b)))
        });
        Self { metric, rows }
    }

    pub(super) fn best(&self) -> Option<&Trial> {
        self.rows.first().filter(|(_, score)| score.is_ok()).map(|(trial, _)| trial)
    }

    /// It has a column for each parameter in which the trials differ.
    pub(super) fn table(&self) -> String {
        let mut parameters = Vec::<(String, Vec<&Value>)>::new();
        for (trial, _) in &self.rows {
            for (column, (name, value)) in trial.parameters().enumerate() {
                match parameters.get_mut(column) {
                    Some((_, values)) => values.push(value),
                    None => parameters.push((name, vec![value])),
                }
            }
        }
        parameters.retain(|(_, values)| values.iter().any(|value| *value != values[0]));

        let names = parameters.iter().map(|(name, _)| name.as_str());
        let heading = ["Rank", "Trial", self.metric].into_iter().chain(names);
        let mut lines = vec![heading.map(|name| name.escape_debug().to_string()).collect()];
        for (index, (trial, score)) in self.rows.iter().enumerate() {
            let (rank, score) = match score {
                Ok(score) => ((index + 1).to_string(), number(*score)),
                Err(_) => ("-".into(), "failed".into()),
            };
            let values = parameters.iter().filter_map(|(_, values)| values.get(index).copied());
            let first = [rank, trial.number().to_string(), score];
            lines.push(first.into_iter().chain(values.map(cell)).collect());
        }
        table::align(&lines)
    }

    /// One object a line, with every digit.
    pub(super) fn json_lines(&self) -> Result<String> {
        let line = |(trial, score): &(Trial, Result<f64>)| {
            let mut line = json!({ "trial": trial.number(), "parameters": trial.to_json() });
            match score {
                Ok(score) => line["score"] = stoke_ckpt::json::to_value(score)?,
                Err(error) => line["error"] = format!("{error:#}").into(),
            }
            Ok(format!("{line}\n"))
        };
        self.rows.iter().map(line).collect()
    }
}

fn cell(value: &Value) -> String {
    match (value, value.as_f64()) {
        (Value::String(text), _) => text.escape_debug().to_string(),
        (_, Some(float)) if value.is_f64() => number(float),
        _ => value.to_string(),
    }
}

/// Six significant digits.
pub(super) fn number(value: f64) -> String {
    format!("{:?}", format!("{value:.5e}").parse().unwrap_or(value))
}
