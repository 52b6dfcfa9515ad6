//! A graph as lists of kernel calls on fixed places in memory.
//!
//! Tiled work is dealt to *lanes*. They run side by side as far as there are threads, and else in turn. The shapes alone
//! decide the cut, so the number of threads changes no bit.
//!
//! | arena | one for each | holds |
//! |---|---|---|
//! | shared | plan | whole values |
//! | kept | lane | its sums, and its rows of what later stages read |
//! | scratch | thread | the values of one tile |
//! | private | thread | transposed and packed weights |

mod arena;
mod call;
mod kernel;
mod lower;
mod product;
mod replay;
mod rows;
mod tiles;

use std::ops::Range;
use std::sync::Arc;

use call::KernelCall;
use kernel::Kernel;
pub(crate) use replay::Workspace;

#[derive(Debug, Default)]
pub(crate) struct Plan {
    stages: Vec<Stage>,
    /// The steps that lay weights out for the lanes. Each thread takes them for itself, in its private arena, since
    /// that is quicker than fetching the results from another core's cache.
    private: Vec<KernelCall>,
    /// Tiles of one height share theirs.
    kernels: Vec<Kernel>,
    results: Vec<Outcome>,
    /// The rows of each lane.
    lanes: Vec<Range<usize>>,
    /// The constants' places in the shared arena, and their bits.
    constants: Vec<(Range<usize>, Arc<[u32]>)>,
    shared_len: usize,
    kept_len: usize,
    scratch_len: usize,
    private_len: usize,
    /// The multiply-adds of its products and convolutions.
    pub(crate) multiply_adds: usize,
    /// A line for each kernel, for people to read.
    pub(crate) listing: String,
}

#[derive(Debug)]
enum Stage {
    /// Steps that write to the shared arena.
    Whole(Vec<KernelCall>),
    Tiled {
        /// The steps of each lane.
        lanes: Vec<Vec<KernelCall>>,
        /// What later stages need as a whole value, and its place in the shared arena.
        joins: Vec<(Parts, Range<usize>)>,
        /// Roughly, in multiply-adds.
        work: usize,
    },
}

/// A value of which each lane holds a part, at the same place of its kept arena.
#[derive(Clone, Copy, Debug)]
struct Parts {
    start: usize,
    /// Whether the parts are terms of a sum, and not rows.
    is_sum: bool,
}

/// Where a result lies when the plan has run.
#[derive(Debug)]
enum Outcome {
    Whole(Span),
    /// A result in the lanes' parts. It is put together only where the caller wants it, which saves a copy.
    InLanes(Parts),
}

/// Where a value lies.
#[derive(Clone, Debug)]
struct Span {
    area: Area,
    range: Range<usize>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
enum Area {
    Source(usize),
    /// The arena that the step writes to.
    Own,
    /// The scratch arena for a step that writes to the kept one, and the other way round.
    Other,
    /// The shared arena, as a lane sees it.
    Shared,
    /// The private arena of the thread that runs a lane.
    Private,
}
