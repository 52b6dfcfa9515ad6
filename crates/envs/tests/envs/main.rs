//! Tests of stoke-envs through its public API.

mod agents;
mod atari;
mod calls;
mod check;
mod classic;
mod gym;
mod gym_failures;
mod gym_support;
mod habits;
mod meant;
mod normalize;
mod registry;
mod resume;
mod support;
mod teams;
mod threads;
mod vector;
mod vector_envs;
mod wrappers;
