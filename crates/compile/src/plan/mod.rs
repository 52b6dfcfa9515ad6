//! A graph as lists of kernel calls on fixed places in memory.
//!
//! Tiled work is dealt to *lanes*, each of which writes to an arena of its own. They run side by side as far
//! as there are threads, and else in turn. The shapes alone decide the cut, so the number of threads changes no bit.

mod arena;
mod kernel;
mod lower;
mod product;
mod replay;
mod rows;
mod tiles;

use std::ops::Range;
use std::sync::Arc;

use kernel::Kernel;
pub(crate) use replay::Workspace;

#[derive(Debug, Default)]
pub(crate) struct Plan {
    stages: Vec<Stage>,
    /// Tiles of one height share theirs.
    kernels: Vec<Kernel>,
    results: Vec<Span>,
    /// Their places in the shared arena, and their bits.
    constants: Vec<(Range<usize>, Arc<[u32]>)>,
    shared_len: usize,
    lane_len: usize,
    /// A line for each kernel, for people to read.
    pub(crate) listing: String,
}

#[derive(Debug)]
enum Stage {
    /// Steps that write to the shared arena.
    Whole(Vec<Step>),
    Tiled {
        lanes: Vec<Lane>,
        /// Roughly, in multiply-adds.
        work: usize,
    },
}

#[derive(Debug, Default)]
struct Lane {
    /// The steps, which write to the lane's arena.
    steps: Vec<Step>,
    /// What later stages need of that arena.
    deliveries: Vec<Delivery>,
}

#[derive(Debug)]
struct Delivery {
    from: Range<usize>,
    /// In the shared arena.
    to: Range<usize>,
    adds: bool,
}

#[derive(Debug)]
struct Step {
    kernel: usize,
    out: Range<usize>,
    args: Vec<Span>,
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
    /// The shared arena, as a lane sees it.
    Shared,
}
