//! SIMD loops over `f32` slices, behind Stoke's fused Burn operations.
//!
//! This crate is internal: its API may change in any release.
//!
//! # Determinism
//!
//! With one [`Isa`], a result depends only on the inputs. Large jobs spread over rayon's current
//! pool and short ones over a helper thread, and all are cut so that the number of threads never changes the order of a sum.
//!
//! # Panics
//!
//! Every function panics if the lengths of its slices disagree. Callers check shapes first.

mod activation;
pub mod categorical;
pub mod conv;
pub mod gaussian;
mod helper;
mod isa;
pub mod loss;
mod matmul;
pub mod mlp;
mod optim;
mod orthonormal;
mod parallel;
mod simd;

pub use activation::{Activation, exp};
pub use isa::Isa;
pub use matmul::{Matrix, Start, column_sums, matmul};
pub use mlp::LayerGrads;
pub use optim::{AdamStep, adamw, lerp, sum_of_squares};
pub use orthonormal::orthonormalise_rows;
