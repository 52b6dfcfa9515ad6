//! A graph as lists of kernel calls on fixed places in memory.
//!
//! Tiled work is dealt to two *lanes*, each with an arena of its own. They run side by side where there is a
//! second thread, and else in turn. The shapes alone decide the cut, so the number of threads changes no bit.

mod arena;
mod kernel;
mod lower;
mod replay;
mod rows;

use std::ops::Range;
use std::sync::Arc;

use kernel::Kernel;
pub(crate) use replay::Workspace;

#[derive(Debug, Default)]
pub(crate) struct Plan {
    stages: Vec<Stage>,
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
    /// These write to the shared arena.
    Whole(Vec<Step>),
    Tiled {
        lanes: [Lane; 2],
        is_worth_a_thread: bool,
    },
}

#[derive(Debug, Default)]
struct Lane {
    /// These write to the lane's arena.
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
    kernel: Kernel,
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
