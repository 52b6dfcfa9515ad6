//! Tests of stoke-envs through its public API.

mod classic;
mod registry;
mod vector;
