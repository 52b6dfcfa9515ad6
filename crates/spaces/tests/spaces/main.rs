//! Tests of stoke-spaces through its public API.

mod batches;
mod saving;
mod spaces;
