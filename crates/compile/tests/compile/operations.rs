//! Sorts, scans, scatters, resampling and the rarer functions, against PyTorch's values and gradients.
//!
//! `tests/python/fixtures/operations.py` has the twin of each case.

use burn::module::Param;
use burn::tensor::IndexingUpdateOp::{Assign, Max, Min, Mul};
use burn::tensor::activation::{hard_sigmoid, softmin};
use burn::tensor::ops::{
    ConvOptions, GridSampleOptions, GridSamplePaddingMode, InterpolateMode, InterpolateOptions,
    PadMode, UnfoldOptions,
};
use burn::tensor::{Int, Tensor, TensorData, module, s};
use safetensors::SafeTensors;
use stoke_compile::{Compiled, Grads, Status, stop_gradient};
use stoke_nn::ops::{one_hot, quantile};
use stoke_rng::Rng;

use crate::{assert_close, assert_same_grads, device, floats, normal};

type Pair = [Param<Tensor<4>>; 2];

fn fixture(key: &str) -> Option<Vec<f32>> {
    let file = SafeTensors::deserialize(include_bytes!("../fixtures/operations.safetensors"));
    let numbers = file.unwrap().tensor(key).ok()?.data().as_chunks().0;
    Some(numbers.iter().map(|bytes| f32::from_le_bytes(*bytes)).collect())
}

/// Compares a function of two tensors `[2, 3, 4, 5]` with PyTorch's, and returns its plan.
#[track_caller]
fn check<const D: usize>(
    name: &str,
    function: impl Fn(Tensor<4>, Tensor<4>) -> Tensor<D>,
) -> String {
    let mut pair = ["inputs.0", "inputs.1"].map(|key| {
        let data = TensorData::new(fixture(key).unwrap(), [2, 3, 4, 5]);
        Param::from_tensor(Tensor::from_data(data, &device()))
    });
    let mut compiled = Compiled::new(|[x, y]: &Pair, (): ()| {
        let output = function(x.val(), y.val()).reshape([-1]);
        let factors = Tensor::arange(0..output.dims()[0] as i64, &output.device()).float().cos();
        ((output.clone() * factors).sum(), output)
    });
    let (output, grads) = match ["0", "1"].map(|path| fixture(&format!("{name}.{path}"))) {
        [None, None] => (compiled.forward(&pair, ()).1, Vec::new()),
        expected => {
            let ((_, output), grads) = compiled.loss(&mut pair, ());
            let found = ["0", "1"].map(|path| grads.get(path).cloned().map(floats));
            (output, found.into_iter().zip(expected).collect())
        }
    };
    assert_eq!(*compiled.status(), Status::Compiled, "{name}");

    let output = (Some(floats(output)), fixture(&format!("{name}.output")));
    for (what, (found, expected)) in ["output", "x's gradient", "y's gradient"]
        .into_iter()
        .zip([output].into_iter().chain(grads))
    {
        let [found, expected] = [found, expected].map(|values| values.unwrap_or(vec![0.0; 120]));
        assert_eq!(found.len(), expected.len(), "{name}: {what}");
        for (found, expected) in found.iter().zip(expected) {
            let is_close = (found - expected).abs() <= 1e-5 * expected.abs().max(1.0);
            assert!(is_close, "{name}: {what} has {found}, expected {expected}");
        }
    }
    compiled.plan().unwrap().to_owned()
}

/// Halves from -1 to 1, so with ties and zeros, whose gradient is that of `x`.
fn coarse(x: Tensor<4>) -> Tensor<4> {
    stop_gradient((x.clone() * 2.0).round()) / 2.0 + (x.clone() - stop_gradient(x))
}

fn ints(x: Tensor<4>) -> Tensor<4, Int> {
    (x * 50.0).int()
}

/// Odd numbers of both signs.
fn divisors(y: Tensor<4>) -> Tensor<4, Int> {
    (y * 4.0).int() * 2 + 1
}

/// Three indices along axis 2 that differ.
fn distinct(y: &Tensor<4>) -> Tensor<4, Int> {
    y.clone().argsort(2).narrow(2, 0, 3)
}

/// Indices along axis 2, of which some are the same.
fn repeated(y: &Tensor<4>) -> Tensor<4, Int> {
    (y.clone().abs() * 3.9).int().clamp_max(3)
}

/// Two different places in the first two axes.
fn coordinates(y: &Tensor<4>) -> Tensor<2, Int> {
    let lines = [y.clone().slice(s![.., 0, 0, 0]), y.clone().slice(s![0, .., 0, 0])];
    Tensor::stack(lines.map(|line| line.reshape([-1]).argsort(0).narrow(0, 0, 2)).into(), 1)
}

#[test]
fn sorts() {
    check("sort", |x, _| x.sort(3));
    check("sort_descending", |x, _| x.sort_descending(1));
    check("sort_with_indices", |x, y| {
        let (values, indices) = x.sort_with_indices(2);
        values * y.gather(2, indices)
    });
    check("argsort", |x, _| x.argsort_descending(3).float());
    check("sort_of_ties", |x, _| coarse(x).sort(3));
    check("sort_of_a_long_line", |x, y| Tensor::cat(vec![x, y], 0).reshape([-1]).sort(0));
    check("topk", |x, _| x.topk(2, 2));
    check("topk_with_indices", |x, _| {
        let (values, indices) = x.topk_with_indices(3, 3);
        values * indices.float()
    });
    check("argtopk", |x, _| x.argtopk(2, 3).float());
    check("median", |x, _| x.median(2));
    check("quantile", |x, _| quantile(x, &[0.0, 0.05, 0.5, 0.9, 1.0], 2));
}

#[test]
fn cumulative_operations_and_products() {
    check("cumsum", |x, _| x.clone().cumsum(3) + x.cumsum(0));
    check("cumprod", |x, _| coarse(x.clone()).cumprod(3) + x.cumprod(1));
    check("cummax", |x, _| coarse(x).cummax(3));
    check("cummin", |x, _| coarse(x).cummin(2));
    check("prod_dim", |x, _| coarse(x).prod_dim(3));
    check("prod", |x, _| (x * 0.3 + 1.0).prod());
    check("max_abs", |x, _| x.clone().max_abs_dim(2) * x.max_abs().unsqueeze());
}

#[test]
fn element_wise_functions() {
    check("tan", |x, _| x.tan());
    check("asin", |x, _| x.asin());
    check("acos", |x, _| x.acos());
    check("atan", |x, _| (x * 3.0).atan());
    check("sinh", |x, _| (x * 3.0).sinh());
    check("cosh", |x, _| (x * 3.0).cosh());
    check("asinh", |x, _| (x * 3.0).asinh());
    check("acosh", |x, _| (x + 2.0).acosh());
    check("atanh", |x, _| x.atanh());
    check("atan2", Tensor::atan2);
    check("hypot", Tensor::hypot);
    check("powi", |x, y| x.powi(repeated(&y).float()));
    check("cross", |x, y| x.cross(y, 1));
    check("softmin", |x, _| softmin(x, 2));
    check("hard_sigmoid", |x, _| hard_sigmoid(x * 5.0, 1.0 / 6.0, 0.5));
    check("is_finite", |x, _| coarse(x).log().is_finite().float());
    check("remainder", |x, y| (x * 3.0).remainder(y));
    check("remainder_scalar", |x, _| x.clone().remainder_scalar(0.3) + x.remainder_scalar(-0.4));
    check("fmod", |x, y| (x.clone() * 3.0).fmod(y) + x.fmod_scalar(0.3));
}

#[test]
fn integer_arithmetic() {
    check("int_div", |x, y| (ints(x) / divisors(y)).float());
    check("int_div_scalar", |x, _| ints(x).div_scalar(-7).float());
    check("int_remainder", |x, y| {
        (ints(x.clone()).remainder(divisors(y)).mul_scalar(10) + ints(x).remainder_scalar(-7))
            .float()
    });
    check("int_mean", |x, _| ints(x).mean_dim(3).float());
    check("int_power", |x, y| {
        (ints(x.clone()).powi(repeated(&y)) + ints(x).powi_scalar(3)).float()
    });
    check("int_scans", |x, y| (ints(x).cumsum(2) + divisors(y).cumprod(3)).float());
    check("int_sort", |x, _| ints(x).sort(3).float());
    check("int_matmul", |x, y| ints(x).matmul(ints(y).transpose()).float());
}

#[test]
fn scatters() {
    check("scatter_assign", |x, y| x.scatter(2, distinct(&y), y.narrow(2, 0, 3), Assign));
    check("scatter_mul", |x, y| x.scatter(2, distinct(&y), coarse(y).narrow(2, 0, 3), Mul));
    check("scatter_max", |x, y| x.scatter(2, distinct(&y), y.narrow(2, 0, 3), Max));
    check("scatter_min", |x, y| x.scatter(2, distinct(&y), y.narrow(2, 0, 3), Min));
    check("select_assign", |x, y| {
        let indices = distinct(&y).slice(s![0, 0, .., 0]).reshape([3]);
        x.select_assign(2, indices, y.narrow(2, 0, 3), Assign)
    });
    check("gather_nd", |x, y| x.gather_nd::<2, 3>(coordinates(&y)));
    check("scatter_nd", |x, y| {
        x.scatter_nd(coordinates(&y), y.narrow(1, 0, 1).squeeze_dim::<3>(1), Assign)
    });
    check("one_hot", |x, y| one_hot(y.argmax(3).squeeze_dim::<3>(3), 5) * x);
}

#[test]
fn scatters_to_the_same_index_twice() {
    check("repeated_mul", |x, y| y.clone().scatter(2, repeated(&y), coarse(x), Mul));
    check("repeated_max", |x, y| coarse(y.clone()).scatter(2, repeated(&y), coarse(x), Max));
}

#[test]
fn a_grouped_conv1d_whose_stride_leaves_an_element_over() {
    check("grouped_conv1d", |x, y| {
        let weight = y.reshape([-1]).narrow(0, 0, 36).reshape([6, 2, 3]);
        module::conv1d(x.reshape([3, 4, 10]), weight, None, ConvOptions::new([2], [0], [1], 2))
    });
}

#[test]
fn a_shift_of_images_repeats_no_index() {
    let plan = check("shift", |x, y| {
        let offsets = (y.slice(s![.., 0, 0, ..2]).abs() * 4.9).int().clamp_max(4);
        let places = |len| Tensor::<1, Int>::arange(0..len, &x.device());
        let rows = places(4).reshape([1, 1, 4, 1]) + offsets.clone().narrow(3, 0, 1);
        let cols = places(5).reshape([1, 1, 1, 5]) + offsets.narrow(3, 1, 1);
        let padded = x.pad([(2, 2), (2, 2)], PadMode::Edge);
        padded.gather(2, rows.expand([2, 3, 4, 9])).gather(3, cols.repeat(&[1, 3, 4, 1]))
    });
    let is_large = |line: &str| line.contains("[2, 3, ") && line.contains("Broadcast");
    assert!(!plan.lines().any(is_large), "{plan}");
}

#[test]
fn indices_that_are_broadcast_in_any_way_gather_as_in_eager_burn() {
    let (rng, shape) = (&mut Rng::new(0), [3, 2, 35, 4]);
    let mut table = Param::from_tensor(normal(shape, rng));
    for (axis, kept) in (0..4).flat_map(|axis| (0..16).map(move |kept| (axis, kept))) {
        let lean: [_; 4] =
            std::array::from_fn(|at| if kept & (1 << at) > 0 { shape[at] } else { 1 });
        let indices = (normal(lean, rng).abs() * 2.0).int().clamp_max(shape[axis] as i32 - 1);
        let function = |table: &Param<Tensor<4>>, indices: Tensor<4, Int>| {
            let picks = table.val().gather(axis, indices.expand(shape));
            ((picks.clone() * table.val()).sum(), picks)
        };
        let mut compiled = Compiled::new(function);
        let ((_, found), grads) = compiled.loss(&mut table, indices.clone());
        assert_eq!(*compiled.status(), Status::Compiled);
        let ((loss, expected), what) =
            (function(&table, indices), format!("{lean:?} along {axis}"));
        assert_close(&what, found, expected);
        assert_same_grads(&what, &grads, &Grads::of(&table, &loss.backward()));
    }
}

#[test]
fn windows() {
    check("unfold", |x, _| x.unfold::<5, _>(2, 3, 1));
    check("unfold_with_gaps", |x, _| x.unfold::<5, _>(3, 2, 3));
    check("unfold4d", |x, _| {
        module::unfold4d(x, [2, 3], UnfoldOptions::new([1, 2], [1, 2], [2, 1]))
    });
}

#[test]
fn resizing() {
    for mode in [InterpolateMode::Bilinear, InterpolateMode::Bicubic] {
        for corners in [false, true] {
            let options = InterpolateOptions::new(mode.clone()).with_align_corners(corners);
            check(&format!("resize_{mode:?}_{corners}").to_lowercase(), |x, _| {
                module::interpolate(x, options.clone().with_output_size([7, 3]))
            });
        }
    }
}

#[test]
fn grid_sampling() {
    use GridSamplePaddingMode::{Border, Reflection, Zeros};
    for mode in [InterpolateMode::Bilinear, InterpolateMode::Nearest] {
        for padding in [Zeros, Border, Reflection] {
            for corners in [false, true] {
                let options = GridSampleOptions::new(mode.clone())
                    .with_padding_mode(padding)
                    .with_align_corners(corners);
                check(&format!("sample_{mode:?}_{padding:?}_{corners}").to_lowercase(), |x, y| {
                    x.grid_sample_2d(y.reshape([2, 6, 5, 2]) * 1.7, options.clone())
                });
            }
        }
    }
}
