//! Tests of the public API.

mod baselines;
mod compiled;
mod critic_only;
mod fixture;
mod goals;
mod off_policy;
mod ppo;
mod probes;
mod sb3;
mod tasks;
