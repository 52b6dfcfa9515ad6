//! The call into `stoke-kernels` that does one primitive at given shapes.

use smallvec::SmallVec;
use stoke_kernels::{
    self as kernels, Axis, Combine, Function, Indexing, Matrix, Packed, Reduction, Scan, Spread,
    StridedCopy,
};

use super::product::Multiplication;
use crate::graph::{EXACT_LIMIT, Op, Window, len};
use crate::simplify::spreads;

#[derive(Debug)]
pub(super) enum Kernel {
    Exact,
    /// One copy from each argument, perhaps onto zeros.
    Copy {
        onto_zeros: bool,
        copies: Vec<StridedCopy>,
    },
    Map {
        function: Function,
        cols: usize,
        spreads: SmallVec<[Spread; 3]>,
    },
    Reduce {
        reduction: Reduction,
        dims: [usize; 2],
        adds: bool,
    },
    Scan {
        scan: Scan,
        dims: [usize; 2],
    },
    ArgSort {
        dims: [usize; 2],
        descending: bool,
    },
    Product(Multiplication),
    Pack {
        dims: [usize; 2],
        transposes: bool,
    },
    Gather(Indexing),
    Scatter(Combine, Indexing),
    Standardize {
        cols: usize,
        eps: f32,
    },
    StandardizeSlope {
        cols: usize,
        eps: f32,
    },
}

impl Kernel {
    /// The kernel of an operation. With `adds`, a sum over rows is added to what the output holds.
    pub(super) fn new(op: &Op, shape: &[usize], args: &[Vec<usize>], adds: bool) -> Self {
        let copy = |onto_zeros, from: &Window, to: &Window| Self::Copy {
            onto_zeros,
            copies: vec![strided(if onto_zeros { &args[0] } else { shape }, from, to)],
        };
        let along = |axis: usize| [args[0][axis], len(&shape[axis + 1..])];
        match *op {
            Op::Exact => Self::Exact,
            Op::Broadcast => {
                let mut from = Window::whole(&args[0]);
                let repeated = from.strides.iter_mut().zip(&args[0]).filter(|(_, len)| **len == 1);
                repeated.for_each(|(stride, _)| *stride = 0);
                copy(false, &from, &Window::whole(shape))
            }
            Op::Permute(ref axes) => {
                let whole = Window::whole(&args[0]);
                let strides = axes.iter().map(|&axis| whole.strides[axis]).collect();
                copy(false, &Window { offset: 0, strides }, &Window::whole(shape))
            }
            Op::Slice { axis, start } => {
                copy(false, &Window::whole(&args[0]).skip(axis, start), &Window::whole(shape))
            }
            Op::View(ref window) => copy(false, window, &Window::whole(shape)),
            Op::Place(ref window) => copy(true, &Window::whole(&args[0]), window),
            Op::Concat(axis) => {
                let mut to = Window::whole(shape);
                let part = |arg: &Vec<usize>| {
                    let copy = strided(arg, &Window::whole(arg), &to);
                    to = to.clone().skip(axis, arg[axis]);
                    copy
                };
                Self::Copy { onto_zeros: false, copies: args.iter().map(part).collect() }
            }
            Op::Map(function) => {
                let (cols, spreads) = spreads(shape, args).expect("other arguments were broadcast");
                Self::Map { function, cols, spreads: spreads.into() }
            }
            Op::Reduce(reduction, axis) => Self::Reduce { reduction, dims: along(axis), adds },
            Op::Scan(scan, axis) => Self::Scan { scan, dims: along(axis) },
            Op::ArgSort { axis, descending } => Self::ArgSort { dims: along(axis), descending },
            Op::Product(product) => Self::Product(Multiplication::new(product, shape, args, adds)),
            Op::Pack { transposes } => Self::Pack { dims: [args[0][0], args[0][1]], transposes },
            Op::Gather(axis) => Self::Gather(indexing(&args[0], &args[1], axis)),
            Op::Scatter(combine, axis) => Self::Scatter(combine, indexing(shape, &args[1], axis)),
            Op::Standardize(eps) => {
                Self::Standardize { cols: shape[shape.len() - 1], eps: f32::from_bits(eps) }
            }
            Op::StandardizeSlope(eps) => {
                Self::StandardizeSlope { cols: shape[shape.len() - 1], eps: f32::from_bits(eps) }
            }
            Op::Source(_) | Op::Constant(_) | Op::Reshape | Op::StopGradient | Op::Gated(_) => {
                unreachable!("{op:?} needs no kernel")
            }
        }
    }

    /// `None` means that an index is out of range or an integer too large, so that Burn has to decide.
    #[inline(always)]
    pub(super) fn run<'a>(
        &self,
        out: &mut [f32],
        all: impl ExactSizeIterator<Item = &'a [f32]>,
    ) -> Option<()> {
        if let Self::Copy { onto_zeros, copies } = self {
            if *onto_zeros {
                out.fill(0.0);
            }
            copies.iter().zip(all).for_each(|(copy, arg)| copy.run(out, arg));
            return Some(());
        }
        // Only a copy has more arguments than these.
        let (mut args, count) = ([&[][..]; 4], all.len());
        for (at, arg) in all.enumerate() {
            args[at] = arg;
        }
        let args = &args[..count];
        match *self {
            Self::Exact => {
                // Adding zero makes a negative zero positive, as an integer's is.
                out.iter_mut().zip(args[0]).for_each(|(out, x)| *out = x + 0.0);
                return args[count - 1]
                    .iter()
                    .fold(true, |all, x| all & (x.abs() < EXACT_LIMIT))
                    .then_some(());
            }
            Self::Copy { .. } => {}
            Self::Map { function, cols, ref spreads } => {
                kernels::map(function, out, cols, args, spreads);
            }
            Self::Reduce { dims, adds: true, .. } => kernels::add_sums(out, args, dims),
            Self::Reduce { reduction, dims, .. } => kernels::reduce(reduction, out, args, dims),
            Self::Scan { scan, dims } => kernels::scan(scan, out, args, dims),
            Self::ArgSort { dims, descending } => kernels::argsort(out, args[0], dims, descending),
            Self::Product(ref product) => product.run(out, args),
            Self::Pack { dims: [rows, cols], transposes } => {
                let matrix = Matrix::new(args[0], rows, cols);
                Packed::write(out, if transposes { matrix.t() } else { matrix });
            }
            Self::Gather(indexing) => return indexing.gather(out, args[0], args[1]),
            Self::Scatter(combine, indexing) => {
                return indexing.scatter(combine, out, args[0], args[1]);
            }
            Self::Standardize { cols, eps } => kernels::standardize(out, args[0], cols, eps),
            Self::StandardizeSlope { cols, eps } => {
                kernels::standardize_slope(out, args[0], args[1], cols, eps);
            }
        }
        Some(())
    }
}

fn strided(shape: &[usize], from: &Window, to: &Window) -> StridedCopy {
    let axis = |at: usize| Axis { len: shape[at], from: from.strides[at], to: to.strides[at] };
    StridedCopy::new(from.offset, to.offset, (0..shape.len()).map(axis))
}

fn indexing(table: &[usize], indices: &[usize], axis: usize) -> Indexing {
    let shared = indices[..axis].iter().rposition(|&len| len > 1).map_or(0, |last| last + 1);
    Indexing {
        len: table[axis],
        picks: indices[axis],
        inner: len(&table[axis + 1..]),
        repeats: len(&table[shared..axis]),
        runs: len(&indices[axis + 1..]),
    }
}
