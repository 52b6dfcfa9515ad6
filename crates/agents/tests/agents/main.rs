//! Tests of the public API.

mod off_policy;
mod ppo;
mod probes;
mod tasks;
