//! Tests of stoke-spaces through its public API.

mod batches;
mod encoding;
mod gymnasium;
mod masks;
mod nested;
mod saving;
mod spaces;
