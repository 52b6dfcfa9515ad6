//! Tests of the public API.

mod ppo;
mod tasks;
