//! Tests of stoke-envs through its public API.

mod agents;
mod check;
mod classic;
mod normalize;
mod support;
mod threads;
mod wrappers;
mod registry;
mod vector;
mod atari;
mod gym;
mod gym_failures;
mod gym_support;
