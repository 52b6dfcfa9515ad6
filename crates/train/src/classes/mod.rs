//! Games whose classes of agent each have a policy.
//!
//! Each class that learns has an agent of the run's algorithm, with its own copies of the game. In those, the other classes are
//! part of the env. So any algorithm serves, and none knows of the others.

mod cast;
mod league;
mod lineup;
mod seats;
mod table;

pub(crate) use cast::{Cast, SharedCast};
pub(crate) use league::League;
pub(crate) use lineup::{Lineup, Role};
pub(crate) use table::{Manner, Table};

/// What a class's keys begin with in the log.
pub(crate) fn log_prefix(class: Option<&str>) -> String {
    class.map(|class| format!("{class}/")).unwrap_or_default()
}
