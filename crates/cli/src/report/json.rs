//! Scores in JSON: nested objects, or a list of records.

use std::collections::{BTreeSet, HashSet};

use anyhow::{Context, Result, bail, ensure};
use serde::Deserialize;
use serde::de::{Deserializer, Error, MapAccess, Visitor};
use serde_json::Value;

use super::headings::{Heading, check_task};
use super::number::Decimal;
use super::run::Run;
use super::table::{Row, Table};
use crate::args::{Columns, Reading};
use crate::text;

pub(super) fn read(text: &str, reading: &Reading) -> Result<Vec<Run>> {
    if let Ok(scores) = serde_json::from_str::<Vec<f64>>(text) {
        let run = |score| Run { algorithm: None, task: None, seed: None, score };
        return Ok(scores.into_iter().map(run).collect());
    }
    if text.trim_start().starts_with('[') {
        return records(text::json(text)?)?.runs(reading);
    }
    let mut leaves = Vec::new();
    gather(&text::json(text)?, &mut Vec::new(), &mut leaves)?;
    let depth = leaves.first().map_or(0, |(keys, _)| keys.len());
    ensure!(
        leaves.iter().all(|(keys, _)| keys.len() == depth),
        "its scores are not all nested equally deep"
    );

    // The levels of keys that are no runs. A key above a list of scores is none.
    let is_of_runs = |level: usize| {
        let is_last = level + 1 == depth;
        let looks_so = leaves.iter().all(|(keys, _)| Heading::of(&keys[level]) == Heading::Run);
        let may_be = !is_last || depth > 1 && leaves.iter().all(|(_, value)| !value.is_array());
        may_be && (looks_so || is_last && reading.columns == Some(Columns::Runs))
    };
    let (algorithm, task) = match Vec::from_iter((0..depth).filter(|&level| !is_of_runs(level)))[..]
    {
        [] => (None, 0),
        [task] => (None, task),
        [task, algorithm] if reading.columns == Some(Columns::Algorithms) => {
            (Some(algorithm), task)
        }
        [algorithm, task] => (Some(algorithm), task),
        _ => bail!(
            "beside an algorithm and a task, its keys must look like runs, as `seed 3` does; or pass `--columns runs`"
        ),
    };
    let mut runs = Vec::new();
    for (keys, value) in &leaves {
        let (algorithm, task) = (algorithm.map(|level| keys[level].clone()), &keys[task]);
        // Beside scores alone, a task may be called `Random`.
        if depth > 1 || Heading::of(task) != Heading::Summary {
            check_task(task)?;
        }
        let scores = value.as_array().map_or(std::slice::from_ref(value), Vec::as_slice);
        ensure!(!scores.is_empty(), "`{task}` has no score");
        for score in scores {
            let no_number =
                || format!("the score `{:.40}` of `{task}` is not a number", score.to_string());
            let score = score.as_f64().with_context(no_number)?;
            runs.push(Run {
                algorithm: algorithm.clone(),
                task: Some(task.clone()),
                seed: None,
                score,
            });
        }
    }
    Ok(runs)
}

/// Each value that is no object, with the keys that lead to it.
fn gather(
    object: &Entries<Node>,
    keys: &mut Vec<String>,
    leaves: &mut Vec<(Vec<String>, Value)>,
) -> Result<()> {
    ensure!(keys.len() < 3, "its objects are nested more than 3 deep");
    for (key, node) in object.distinct()? {
        ensure!(key.len() <= 1000, "a key is longer than 1000 bytes");
        keys.push(key.clone());
        match node {
            Node::Object(inner) => gather(inner, keys, leaves)?,
            Node::Leaf(value) => leaves.push((keys.clone(), value.clone())),
        }
        keys.pop();
    }
    Ok(())
}

fn records(records: Vec<Entries<Value>>) -> Result<Table> {
    let keys: BTreeSet<_> =
        records.iter().flat_map(|record| &record.0).map(|(key, _)| key).collect();
    ensure!(keys.len() <= 200, "its records have more than 200 keys");
    let mut rows = Vec::new();
    for (number, record) in (1..).zip(&records) {
        let entries = record.distinct()?;
        let cell = |key: &&String| match entries.iter().find(|(own, _)| own == *key) {
            None | Some((_, Value::Null)) => String::new(),
            Some((_, Value::String(text))) => text.trim().to_owned(),
            Some((_, other)) => other.to_string(),
        };
        rows.push(Row { number, cells: keys.iter().map(cell).collect() });
    }
    Ok(Table {
        noun: "record",
        header: keys.into_iter().cloned().collect(),
        rows,
        decimal: Decimal::Unknown,
    })
}

#[derive(Deserialize)]
#[serde(untagged)]
enum Node {
    Object(Entries<Node>),
    Leaf(Value),
}

/// An object. A map would keep only the last of two equal keys.
struct Entries<T>(Vec<(String, T)>);

impl<T> Entries<T> {
    fn distinct(&self) -> Result<&[(String, T)]> {
        let mut seen = HashSet::new();
        match self.0.iter().find(|(key, _)| !seen.insert(key)) {
            Some((key, _)) => bail!("`{key}` is given twice"),
            None => Ok(&self.0),
        }
    }
}

impl<'de, T: Deserialize<'de>> Deserialize<'de> for Entries<T> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_map(Self(Vec::new()))
    }
}

impl<'de, T: Deserialize<'de>> Visitor<'de> for Entries<T> {
    type Value = Self;

    fn expecting(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        f.write_str(r#"an object such as {"task": "Pong", "score": 21}"#)
    }

    fn visit_map<A: MapAccess<'de>>(mut self, mut map: A) -> Result<Self, A::Error> {
        while let Some(key) = map.next_key::<String>()? {
            let value = map
                .next_value()
                .map_err(|error| A::Error::custom(format_args!("in `{key}`: {error}")))?;
            self.0.push((key, value));
        }
        Ok(self)
    }
}
