//! Which rate and decay each parameter gets.

use serde::{Deserialize, Serialize};

use crate::error::non_negative;
use crate::{AdamWConfig, Error, Result};

/// A subtree of a model with a learning rate or a weight decay of its own.
///
/// Whole segments of a path match: `enc` holds `enc.weight` and leaves `enc2.weight` alone. Where
/// groups nest, each setting comes from the innermost one that has it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Group {
    path: String,
    lr: Option<f64>,
    weight_decay: Option<f64>,
}

impl Group {
    /// The module or parameter at this dotted path.
    pub fn new(path: impl Into<String>) -> Self {
        Self { path: path.into(), lr: None, weight_decay: None }
    }

    /// Sets the group's learning rate. The optimiser's schedule multiplies it too.
    #[must_use]
    pub fn with_lr(self, lr: f64) -> Self {
        Self { lr: Some(lr), ..self }
    }

    /// Sets the decay of the group's weights. A bias, a norm's scale, an embedding or a bare
    /// parameter takes it only if the group's path is its own.
    #[must_use]
    pub fn with_weight_decay(self, weight_decay: f64) -> Self {
        Self { weight_decay: Some(weight_decay), ..self }
    }

    /// Refuses impossible settings, and a path under which none of `paths` lies.
    pub(crate) fn check<'a>(&self, mut paths: impl Iterator<Item = &'a str>) -> Result<()> {
        non_negative("a group's lr", self.lr.unwrap_or_default())?;
        non_negative("a group's weight_decay", self.weight_decay.unwrap_or_default())?;
        if paths.any(|path| self.holds(path)) {
            Ok(())
        } else {
            Err(Error::EmptyGroup(self.path.clone()))
        }
    }

    fn holds(&self, path: &str) -> bool {
        path.strip_prefix(&self.path).is_some_and(|rest| rest.is_empty() || rest.starts_with('.'))
    }
}

/// What the groups come to for one parameter.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Assigned {
    /// If it is not the optimiser's.
    pub(crate) lr: Option<f64>,
    pub(crate) weight_decay: f64,
}

impl Assigned {
    /// For the parameter at `paths`, of which tied weights have several.
    pub(crate) fn new(config: &AdamWConfig, paths: &[&str], is_weight: bool) -> Self {
        let innermost = |has: fn(&Group) -> bool| {
            let holding =
                config.groups.iter().filter(|group| paths.iter().any(|path| group.holds(path)));
            holding.filter(|group| has(group)).max_by_key(|group| group.path.split('.').count())
        };
        let decay = innermost(|group| group.weight_decay.is_some());
        let is_named = decay.is_some_and(|group| paths.contains(&group.path.as_str()));
        let weight_decay =
            decay.and_then(|group| group.weight_decay).unwrap_or(config.weight_decay);
        Self {
            lr: innermost(|group| group.lr.is_some()).and_then(|group| group.lr),
            weight_decay: if is_weight || is_named || config.decay_everything {
                weight_decay
            } else {
                0.0
            },
        }
    }
}

/// One parameter's settings, as [`AdamW::params`](crate::AdamW::params) lists them.
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub struct ParamSettings<'a> {
    /// Its dotted path; for tied weights, the first.
    pub path: &'a str,
    /// Its learning rate, before the schedule.
    pub lr: f64,
    /// Its weight decay.
    pub weight_decay: f64,
}
