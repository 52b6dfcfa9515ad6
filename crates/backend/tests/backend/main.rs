//! Tests of `stoke-backend` on the CPU.

mod fused;
mod modules;
