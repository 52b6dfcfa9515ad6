use std::collections::HashSet;

use serde::{Deserialize, Serialize};

use crate::Media;

/// What was logged and pushed between two calls of [`Logger::step`](crate::Logger::step).
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Row {
    pub(crate) step: u64,
    pub(crate) epoch: u64,
    pub(crate) metrics: Vec<Metric>,
    #[serde(skip)]
    pub(crate) media: Vec<(String, Media)>,
}

/// One key of a [`Row`].
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Metric {
    pub(crate) key: String,
    pub(crate) value: f64,
    pub(crate) std: Option<f64>,
}

impl Row {
    /// The step that the row was closed at.
    pub fn step(&self) -> u64 {
        self.step
    }

    /// The epoch that the row was closed in.
    pub fn epoch(&self) -> u64 {
        self.epoch
    }

    /// The keys that got a value for this row, in the order in which the logger first saw them.
    pub fn metrics(&self) -> &[Metric] {
        &self.metrics
    }

    /// The histograms and images, with their keys.
    pub fn media(&self) -> impl ExactSizeIterator<Item = (&str, &Media)> {
        self.media.iter().map(|(key, media)| (key.as_str(), media))
    }

    /// The metric of this key, if it got a value for this row.
    pub fn get(&self, key: &str) -> Option<&Metric> {
        self.metrics.iter().find(|metric| metric.key == key)
    }

    /// The metrics as columns that can stand beside `step` and `epoch`: `KEY`, then `KEY_std`.
    /// A name that is taken gets underscores appended.
    pub(crate) fn columns(&self) -> Vec<(String, f64)> {
        const RESERVED: [&str; 2] = ["step", "epoch"];
        let keys = self.metrics.iter().map(Metric::key);
        let mut taken: HashSet<_> = keys.chain(RESERVED).map(String::from).collect();
        let mut claim = |mut name: String| {
            while !taken.insert(name.clone()) {
                name.push('_');
            }
            name
        };
        let mut columns = Vec::new();
        for Metric { key, value, std } in &self.metrics {
            let is_reserved = RESERVED.contains(&key.as_str());
            columns.push((if is_reserved { claim(key.clone()) } else { key.clone() }, *value));
            columns.extend(std.map(|std| (claim(format!("{key}_std")), std)));
        }
        columns
    }
}

impl Metric {
    /// The key, as it was logged.
    pub fn key(&self) -> &str {
        &self.key
    }

    /// The logged value, or the mean of the pushed ones.
    pub fn value(&self) -> f64 {
        self.value
    }

    /// The standard deviation, with divisor `n - 1`, if at least two values were pushed.
    pub fn std(&self) -> Option<f64> {
        self.std
    }
}
