//! The sweep file.

use std::path::Path;

use serde::{Serialize, Serializer};
use serde_json::{Map, Value};
use stoke_config::Layers;

use crate::fields::{Fields, Numeral, Reading, expected};
use crate::grid::Grid;
use crate::parameter::{self, Parameter};
use crate::{Error, Result};

const ACTED_ON: [&str; 4] = ["method", "metric", "parameters", "run_cap"];

/// Keys that tell W&B what to launch and where to file it.
const PASSED_OVER: [&str; 9] = [
    "apiVersion",
    "command",
    "controller",
    "description",
    "entity",
    "kind",
    "name",
    "program",
    "project",
];

/// A checked sweep file: W&B's, in YAML or JSON, or a bare map of parameters.
///
/// `method`, `metric`, `parameters` and `run_cap` take effect. `program`, `command`, `name` and the
/// like are passed over, `early_terminate` with a warning through `tracing`, and any other key is an
/// error. It serialises as a sweep file of the keys that take effect.
#[derive(Clone, Debug)]
pub struct SweepConfig {
    document: Map<String, Value>,
    pub(crate) method: Method,
    pub(crate) metric: Option<Metric>,
    pub(crate) parameters: Vec<Parameter>,
    run_cap: Option<u64>,
}

#[derive(Clone, Debug)]
pub(crate) enum Method {
    Grid(Grid),
    Random,
    Bayes,
}

#[derive(Clone, Debug)]
pub(crate) struct Metric {
    name: String,
    goal: Goal,
    pub(crate) target: Option<f64>,
}

/// Which scores are better.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Goal {
    /// Lower ones.
    Minimize,
    /// Higher ones.
    Maximize,
}

impl SweepConfig {
    /// Reads a sweep file.
    ///
    /// # Errors
    ///
    /// If the file is unreadable, malformed or past a [limit](stoke_config#limits), or if a key
    /// or a parameter is wrong. The message names it.
    pub fn from_file(path: impl AsRef<Path>) -> Result<Self> {
        Self::read(Layers::new().file(path)?)
    }

    /// Reads the text of a sweep file.
    ///
    /// # Errors
    ///
    /// As [`from_file`](Self::from_file).
    pub fn from_text(text: &str) -> Result<Self> {
        Self::read(Layers::new().text("the sweep", text)?)
    }

    /// The name of the `metric`, if the file has one.
    pub fn metric(&self) -> Option<&str> {
        self.metric.as_ref().map(|metric| metric.name.as_str())
    }

    /// The metric's `goal`. As in W&B, it is to minimise unless the file says otherwise, which it must for a return.
    pub fn goal(&self) -> Goal {
        self.metric.as_ref().map_or(Goal::Minimize, |metric| metric.goal)
    }

    /// The lesser of `run_cap` and a grid's size, up to `u64::MAX`. `None` if there is neither.
    pub fn max_trials(&self) -> Option<u64> {
        match &self.method {
            Method::Grid(grid) => Some(grid.len().min(self.run_cap.unwrap_or(u64::MAX))),
            Method::Random | Method::Bayes => self.run_cap,
        }
    }

    fn read(layers: &Layers) -> Result<Self> {
        let document = effective_keys(layers.load(&Map::new())?)?;
        let given = |key| document.get(key).filter(|value| !value.is_null());
        let missing = || Error::key("parameters", "the sweep has none");
        let parameters = parameter::read_all(given("parameters").ok_or_else(missing)?.clone())?;
        let metric = given("metric").cloned().map(Metric::read).transpose();
        let metric = metric.map_err(|reason| Error::key("metric", reason))?;
        let run_cap = given("run_cap").map(read_run_cap).transpose()?;
        let method =
            given("method").map_or(Ok(Method::Random), |name| Method::read(name, &parameters))?;
        if matches!(method, Method::Bayes) && metric.is_none() {
            return Err(Error::key("metric", "`bayes` needs one, with its `name` and `goal`"));
        }
        Ok(Self { document, method, metric, parameters, run_cap })
    }
}

impl Serialize for SweepConfig {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        self.document.serialize(serializer)
    }
}

/// Keeps the keys that take effect, and puts a bare map under `parameters`.
fn effective_keys(mut document: Map<String, Value>) -> Result<Map<String, Value>> {
    let is_bare = !document.contains_key("parameters")
        && !document.get("method").is_some_and(Value::is_string);
    if is_bare {
        return Ok(Map::from_iter([("parameters".into(), document.into())]));
    }
    if document.remove("early_terminate").is_some() {
        tracing::warn!(
            "the sweep's key `early_terminate` has no effect: every trial runs to its end"
        );
    }
    document.retain(|key, _| !PASSED_OVER.contains(&key.as_str()));
    match document.keys().find(|key| !ACTED_ON.contains(&key.as_str())) {
        Some(key) => Err(Error::key(
            key,
            format!("a sweep has no such key; those that take effect are {}", ACTED_ON.join(", ")),
        )),
        None => Ok(document),
    }
}

fn read_run_cap(value: &Value) -> Result<u64> {
    let cap = Numeral::of(value).and_then(Numeral::whole).filter(|&cap| cap > 0);
    let wrong = || Error::key("run_cap", expected("a whole number above 0", value));
    cap.map(i64::unsigned_abs).ok_or_else(wrong)
}

impl Method {
    fn read(name: &Value, parameters: &[Parameter]) -> Result<Self> {
        match name.as_str().unwrap_or_default().trim().to_ascii_lowercase().as_str() {
            "grid" => Grid::new(parameters).map(Self::Grid),
            "random" => Ok(Self::Random),
            "bayes" => Ok(Self::Bayes),
            _ => Err(Error::key("method", expected("`grid`, `random` or `bayes`", name))),
        }
    }
}

/// Whether a metric of this name is one that nobody minimises without saying so.
fn is_of_returns(name: &str) -> bool {
    let name = name.to_lowercase();
    ["return", "reward", "ep_rew", "success"].iter().any(|word| name.contains(word))
}

impl Metric {
    fn read(value: Value) -> Reading<Self> {
        let mut fields = Fields::of(value, "{name: loss, goal: minimize}")?;
        let name = fields.text("name")?.ok_or("`name` is missing")?;
        let goal = match fields.text("goal")?.map(|goal| goal.trim().to_lowercase()).as_deref() {
            None if is_of_returns(&name) => {
                return Err(format!(
                    "`{name}` has no `goal`, and the default would pick the lowest. Add `goal: maximize`, or `goal: minimize`"
                ));
            }
            None | Some("minimize" | "minimise") => Goal::Minimize,
            Some("maximize" | "maximise") => Goal::Maximize,
            Some(other) => {
                return Err(expected("the goal `minimize` or `maximize`", &other.into()));
            }
        };
        let target = fields.number("target")?.map(Numeral::float);
        if fields.take("impute").is_some_and(|impute| impute != "worst") {
            tracing::warn!(
                "the metric's `impute` has no effect: a failed trial counts as the worst"
            );
        }
        fields.finish("a metric")?;
        Ok(Self { name, goal, target })
    }
}
