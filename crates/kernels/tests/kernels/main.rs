//! The kernels against `f64` arithmetic, for each instruction set of this machine. What is built from
//! them is tested against Burn in `stoke-nn` and `stoke-compile`.

mod layouts;
mod products;
mod sort;

use proptest::prelude::*;
use stoke_kernels::{
    Activation, AdamStep, Finish, Function, Isa, Matrix, Packed, Reduction, Right, Spread, Start,
    adamw, column_sums, floats_of_bytes, map, matmul, matmul_then, packed_cols, reduce,
    sum_of_squares,
};

fn for_each_isa(test: impl Fn(&str)) {
    for isa in Isa::available() {
        isa.scope(|| test(isa.name()));
    }
}

/// Values in [-1, 1] with no pattern that a wrong index could share.
fn noise(len: usize, seed: usize) -> Vec<f32> {
    (0..len).map(|i| (((i + 31 * seed) as f64).powi(2) * 0.37).sin() as f32).collect()
}

/// A spread of every finite `f32`, of both signs.
fn every_magnitude() -> Vec<f32> {
    (0..f32::MAX.to_bits()).step_by(1999).map(f32::from_bits).flat_map(|x| [x, -x]).collect()
}

fn apply(function: Function, inputs: &[f32]) -> Vec<f32> {
    let mut outputs = vec![0.0; inputs.len()];
    map(function, &mut outputs, inputs.len(), &[inputs], &[Spread::Full]);
    outputs
}

#[test]
fn logarithms_and_inverse_hyperbolic_functions_are_within_a_millionth() {
    let mut inputs = every_magnitude();
    inputs.extend([f32::INFINITY, f32::NEG_INFINITY, f32::NAN, -1.0, 1.0]);
    for_each_isa(|isa| {
        for (function, exact) in [
            (Function::Ln, f64::ln as fn(_) -> _),
            (Function::Ln1p, f64::ln_1p),
            (Function::Atanh, |x| (x.ln_1p() - (-x).ln_1p()) / 2.0),
            (Function::Acosh, |x| if x < 1.0 { f64::NAN } else { (x + (x * x - 1.0).sqrt()).ln() }),
        ] {
            for (&x, y) in inputs.iter().zip(apply(function, &inputs)) {
                let (y, exact) = (f64::from(y), exact(f64::from(x)));
                let is_close = exact.is_finite() && (y - exact).abs() <= 1e-6 * exact.abs();
                assert!(
                    is_close || y == exact || y.is_nan() && exact.is_nan(),
                    "{isa}: {function:?}({x}) = {y}"
                );
            }
        }
    });
}

#[test]
fn erf_is_within_a_millionth() {
    // Simpson's rule on the definition.
    let exact = |x: f64| {
        let weight = |at: u32| if at.is_multiple_of(400) { 1.0 } else { f64::from(2 + at % 2 * 2) };
        let terms = (0..=400).map(|at| weight(at) * (-(x * f64::from(at) / 400.0).powi(2)).exp());
        terms.sum::<f64>() * x / 1200.0 * std::f64::consts::FRAC_2_SQRT_PI
    };
    let inputs: Vec<_> = (-600..=600).map(|at| at as f32 / 100.0).collect();
    for_each_isa(|isa| {
        for (&x, y) in inputs.iter().zip(apply(Function::Erf, &inputs)) {
            assert!((f64::from(y) - exact(x.into())).abs() < 1e-6, "{isa}: erf({x}) = {y}");
        }
        let limits = apply(Function::Erf, &[f32::NEG_INFINITY, 1e30, f32::NAN]);
        assert!(limits[..2] == [-1.0, 1.0] && limits[2].is_nan(), "{isa}: {limits:?}");
    });
}

#[test]
fn the_first_nan_wins_a_maximum_and_else_the_first_largest() {
    for_each_isa(|isa| {
        for (len, inner) in [(3, 1), (16, 1), (37, 1), (3, 5), (4, 19)] {
            for place in 0..len - 1 {
                for winner in [2.0, f32::NAN] {
                    let mut row = noise(len, 0);
                    (row[place], row[len - 1]) = (winner, 2.0);
                    let [largest, found] = [Reduction::Max, Reduction::ArgMax].map(|reduction| {
                        let columns: Vec<_> = row.iter().flat_map(|&x| vec![x; inner]).collect();
                        let mut out = vec![0.0; inner];
                        reduce(reduction, &mut out, &[&columns], [len, inner]);
                        out[inner - 1]
                    });
                    assert!(
                        largest == winner || largest.is_nan() && winner.is_nan(),
                        "{isa}: {row:?}"
                    );
                    assert_eq!(found, place as f32, "{isa}: {row:?}");
                }
            }
        }
    });
}

#[test]
fn tanh_is_within_a_millionth() {
    let inputs = every_magnitude();
    for_each_isa(|isa| {
        let mut outputs = inputs.clone();
        Activation::Tanh.apply(&mut outputs);
        for (&x, &y) in inputs.iter().zip(&outputs) {
            let exact = f64::from(x).tanh();
            assert!(
                (f64::from(y) - exact).abs() <= 1e-6 * exact.abs() && y.abs() <= 1.0,
                "{isa}: tanh({x}) = {y}"
            );
        }
    });
}

#[test]
fn exp_and_sigmoid_are_within_a_millionth_over_the_whole_range() {
    let mut inputs = every_magnitude();
    inputs.extend([88.5, 88.722_83, 88.722_84, -103.0, f32::INFINITY, f32::NEG_INFINITY]);
    let least = f64::from(f32::from_bits(1));
    for_each_isa(|isa| {
        let sigmoid: fn(f64) -> f64 = |x| 1.0 / (1.0 + (-x).exp());
        for (function, exact) in [(Function::Sigmoid, sigmoid), (Function::Exp, f64::exp)] {
            for (&x, y) in inputs.iter().zip(apply(function, &inputs)) {
                let exact = exact(f64::from(x));
                let is_right = match exact as f32 {
                    f32::INFINITY => y == f32::INFINITY,
                    _ => (f64::from(y) - exact).abs() <= 1e-6 * exact + least / 2.0,
                };
                assert!(is_right, "{isa}: {function:?}({x}) = {y}");
            }
            assert!(apply(function, &[f32::NAN])[0].is_nan(), "{isa}: {function:?}");
        }
    });
}

#[test]
fn nan_stays_nan_and_infinities_reach_their_limits() {
    use Activation::{Elu, LeakyRelu, Relu, Tanh};
    const INF: f32 = f32::INFINITY;
    for_each_isa(|isa| {
        for (activation, limits) in
            [(Relu, [0.0, INF]), (LeakyRelu, [-INF, INF]), (Tanh, [-1.0, 1.0]), (Elu, [-1.0, INF])]
        {
            let mut values = [-INF, INF, f32::NAN].repeat(7);
            activation.apply(&mut values);
            assert!(
                values.chunks(3).all(|y| y[..2] == limits && y[2].is_nan()),
                "{isa} {activation:?}: {values:?}"
            );
        }
        let values = apply(Function::Exp, &[-INF, INF, f32::NAN].repeat(7));
        assert!(
            values.chunks(3).all(|y| y[..2] == [0.0, INF] && y[2].is_nan()),
            "{isa}: {values:?}"
        );
    });
}

#[track_caller]
fn assert_close(isa: &str, got: &[f32], expected: &[f64]) {
    assert_eq!(got.len(), expected.len());
    for (got, want) in got.iter().zip(expected) {
        assert!((f64::from(*got) - want).abs() < 1e-4, "{isa}: {got} != {want}");
    }
}

/// Sizes around the edges of registers, tiles and blocks.
fn size() -> impl Strategy<Value = usize> {
    prop_oneof![6 => 0..20usize, 3 => 20..100usize, 1 => 250..290usize]
}

proptest! {
    #[test]
    fn column_sums_add_the_rows(rows in size(), cols in size()) {
        let values = noise(rows * cols, 0);
        let sum = |col| (0..rows).map(|row| f64::from(values[row * cols + col])).sum();
        let expected: Vec<f64> = (0..cols).map(sum).collect();
        for_each_isa(|isa| {
            let mut sums = vec![f32::NAN; cols];
            column_sums(&mut sums, &values);
            assert_close(isa, &sums, &expected);
        });
    }
}

#[test]
fn a_large_matrix_is_packed_alike_by_any_number_of_threads() {
    let (rows, cols) = (1001, 531);
    let (values, mut unit) = (noise(rows * cols, 1), vec![0.0; rows]);
    unit[7] = 1.0;
    let by_columns: Vec<_> = values[7..].iter().step_by(rows).copied().collect();
    let cases = [
        (Matrix::new(&values, rows, cols), &values[7 * cols..8 * cols]),
        (Matrix::new(&values, cols, rows).t(), &by_columns[..]),
    ];
    for threads in [1, 2, 5] {
        let pool = rayon::ThreadPoolBuilder::new().num_threads(threads).build().unwrap();
        let check = |isa: &str| {
            for (matrix, row) in cases {
                let (mut room, mut out) =
                    (vec![f32::NAN; rows * packed_cols(cols)], vec![0.0; cols]);
                let packed = Right::Packed(Packed::write(&mut room, matrix));
                matmul_then(
                    &mut out,
                    Matrix::new(&unit, 1, rows),
                    packed,
                    Start::Zero,
                    Finish::Nothing,
                );
                assert!(out == row, "{isa}, on {threads} threads");
            }
        };
        pool.install(|| for_each_isa(check));
    }
}

#[test]
fn bytes_become_floats() {
    for len in [0, 5, 70_001] {
        let (bytes, mut floats) = (Vec::from_iter((0..=250).cycle().take(len)), vec![-1.0; len]);
        floats_of_bytes(&mut floats, &bytes);
        assert!(floats.iter().enumerate().all(|(at, &float)| float == (at % 251) as f32));
    }
}

#[test]
fn a_few_rows_by_a_large_matrix_equal_the_sum_of_products() {
    let (m, k, n) = (7, 1001, 531);
    let (a, b) = (noise(m * k, 1), noise(k * n, 2));
    for_each_isa(|isa| {
        let (mut out, right) = (vec![f32::NAN; m * n], Matrix::new(&b, k, n).into());
        matmul_then(&mut out, Matrix::new(&a, m, k), right, Start::Bias(&b[..n]), Finish::Relu);
        for (at, got) in out.iter().enumerate() {
            let term = |p| f64::from(a[at / n * k + p]) * f64::from(b[p * n + at % n]);
            let want = (f64::from(b[at % n]) + (0..k).map(term).sum::<f64>()).max(0.0);
            assert!((f64::from(*got) - want).abs() < 1e-3, "{isa}: {got} != {want}");
        }
    });
}

#[test]
fn threads_change_no_bit() {
    let (m, k, n) = (515, 300, 530);
    let (a, b) = (noise(m * k, 1), noise(k * n, 2));
    let run = |threads| {
        rayon::ThreadPoolBuilder::new().num_threads(threads).build().unwrap().install(|| {
            let mut out = vec![0.0; m * n];
            matmul(&mut out, Matrix::new(&a, m, k), Matrix::new(&b, k, n), Start::Bias(&b[..n]));
            Activation::Tanh.apply(&mut out);
            (sum_of_squares(&out), out)
        })
    };
    let alone = run(1);
    assert!([2, 3, 8].into_iter().all(|threads| run(threads) == alone));
}

#[test]
fn sum_of_squares_neither_overflows_nor_underflows() {
    for_each_isa(|isa| {
        for x in [1e-30f32, 1.0, 1e20] {
            let ratio = sum_of_squares(&[x; 37]) / (37.0 * f64::from(x).powi(2));
            assert!((ratio - 1.0).abs() < 1e-6, "{isa}: {x}");
        }
    });
}

#[test]
fn moments_without_a_gradient_decay_to_exactly_zero() {
    let step = AdamStep {
        grad_scale: 1.0,
        shrink: 1.0,
        mean_weight: 0.1,
        square_weight: 0.1,
        step_size: 1e-3,
        root_correction: 1.0,
        eps: 1e-8,
    };
    let (mut out, mut mean, mut square) = ([0.0], [-1.0], [1.0]);
    for _ in 0..1000 {
        adamw(&mut out, &mut mean, &mut square, &[0.0], step);
    }
    assert_eq!((mean, square), ([0.0], [0.0]));
}

#[test]
fn a_sum_adds_its_terms_in_order_on_any_number_of_threads() {
    for (len, threads) in [(1, 1), (5000, 1), (70_001, 3)] {
        let terms = [1, 2, 3].map(|seed| noise(len, seed));
        let (mut out, slices) = (vec![f32::NAN; len], terms.each_ref().map(Vec::as_slice));
        let pool = rayon::ThreadPoolBuilder::new().num_threads(threads).build().unwrap();
        pool.install(|| stoke_kernels::sum(&mut out, &slices));
        assert!((0..len).all(|at| out[at] == terms[0][at] + terms[1][at] + terms[2][at]));
    }
}
