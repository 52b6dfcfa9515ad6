//! Tests of `stoke-backend` on the CPU.

mod modules;
