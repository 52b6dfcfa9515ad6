//! Tests of stoke-envs through its public API.

mod agents;
mod atari;
mod check;
mod classic;
mod gym;
mod gym_failures;
mod gym_support;
mod habits;
mod normalize;
mod registry;
mod support;
mod threads;
mod vector;
mod wrappers;
