//! Tests of the public API.

mod compiled;
mod off_policy;
mod ppo;
mod probes;
mod tasks;
