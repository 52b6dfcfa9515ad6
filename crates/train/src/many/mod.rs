//! Many runs in one folder: one for each seed, or for each trial of a sweep.

mod claim;
mod defaults;
mod folder;
mod format_1;
mod pool;
mod ranking;
mod schedule;
mod score;
mod search;
mod seeds;
mod trial;

pub use folder::is_in_use;
pub use pool::Jobs;
pub use ranking::Ranking;
pub use search::Search;
pub use seeds::SeedRuns;
