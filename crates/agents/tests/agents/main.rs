//! Tests of the public API.

mod compiled;
mod critic_only;
mod fixture;
mod off_policy;
mod ppo;
mod probes;
mod sb3;
mod tasks;
