//! SIMD loops over `f32` slices, behind Stoke's compiled plans and fused Burn operations.
//!
//! This crate is internal: its API may change in any release.
//!
//! # Determinism
//!
//! With one [`Isa`], a result depends only on the inputs. Jobs spread over as many threads as rayon's current
//! pool has, and are cut so that the number of threads never changes the order of a sum.
//!
//! # Panics
//!
//! Every function panics if the lengths of its slices disagree. Callers check shapes first.

mod activation;
mod backoff;
mod helper;
mod index;
mod isa;
mod map;
mod math;
mod matmul;
pub mod mlp;
mod norm;
mod optim;
mod orthonormal;
mod parallel;
mod reduce;
mod scan;
mod simd;
mod sort;
mod strided;

pub use activation::Activation;
pub use index::{Combine, Indexing};
pub use isa::Isa;
pub use map::{Function, Spread, add, floats_of_bytes, map, sum};
pub use matmul::{
    FEW_ROWS, Finish, Matrix, Packed, Patches, Right, Slide, Start, TILE_ROWS, matmul, matmul_then,
    needs_no_packing, packed_cols,
};
pub use mlp::LayerGrads;
pub use norm::{standardize, standardize_slope};
pub use optim::{AdamStep, adamw, lerp, sum_of_squares};
pub use orthonormal::orthonormalise_rows;
pub use parallel::{concat, copy, spread, threads};
pub use reduce::{Reduction, add_sums, column_sums, reduce};
pub use scan::{Scan, scan};
pub use sort::argsort;
pub use strided::{Axis, StridedCopy};
