//! Which rate and decay each parameter gets.

use crate::{AdamWConfig, Group};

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
