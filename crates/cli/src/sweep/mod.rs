//! Many runs from one command: `stoke sweep` and `stoke train --seeds`.

mod folder;
mod pool;
mod ranking;
mod score;
mod search;
mod seeds;
mod trial;

pub(crate) use pool::stop_with_stdin;
pub(crate) use search::command;
pub(crate) use seeds::{Seeds, train_seeds};
