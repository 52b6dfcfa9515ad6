//! One step of a plan: a kernel, with the places of its output and its arguments.

use std::hint::select_unpredictable;
use std::ops::Range;

use smallvec::SmallVec;

use super::{Area, Kernel, Span};

#[derive(Debug)]
pub(super) struct KernelCall {
    kernel: usize,
    out: Range<usize>,
    /// Whether a lane's step writes to the kept arena, and not to the scratch arena.
    pub(super) is_kept: bool,
    args: SmallVec<[Argument; 4]>,
}

/// A [`Span`] as an index into a table of slices. A plan has too many steps for the processor to predict a branch in each.
#[derive(Debug)]
struct Argument {
    /// Whether the table is that of the sources, and not that of the arenas.
    is_source: bool,
    slice: usize,
    range: Range<usize>,
}

/// What a step reads besides the arena that it writes to.
#[derive(Clone, Copy, Default)]
pub(super) struct Readable<'a> {
    pub(super) sources: &'a [&'a [f32]],
    pub(super) shared: &'a [f32],
    pub(super) private: &'a [f32],
    pub(super) other: &'a [f32],
}

impl KernelCall {
    pub(super) fn new(kernel: usize, out: Range<usize>, is_kept: bool, args: Vec<Span>) -> Self {
        // The arenas are numbered as `run` lists them.
        let argument = |Span { area, range }| {
            let (slice, range) = match area {
                Area::Source(at) => (at, range),
                Area::Shared => (0, range),
                Area::Private => (1, range),
                Area::Other => (2, range),
                Area::Own if range.start < out.start => (3, range),
                Area::Own => (4, range.start - out.end..range.end - out.end),
            };
            Argument { is_source: matches!(area, Area::Source(_)), slice, range }
        };
        let args = args.into_iter().map(argument).collect();
        Self { kernel, out, is_kept, args }
    }

    /// Runs the kernel, which writes to `own`. `None` means that it gave up.
    #[inline(always)]
    pub(super) fn run(
        &self,
        kernels: &[Kernel],
        own: &mut [f32],
        readable: Readable,
    ) -> Option<()> {
        let (before, rest) = own.split_at_mut(self.out.start);
        let (out, after) = rest.split_at_mut(self.out.len());
        let arenas = [readable.shared, readable.private, readable.other, before, after];
        let args = self.args.iter().map(
            #[inline(always)]
            |Argument { is_source, slice, range }| {
                &select_unpredictable(*is_source, readable.sources, &arenas)[*slice][range.clone()]
            },
        );
        kernels[self.kernel].run(out, args)
    }
}
