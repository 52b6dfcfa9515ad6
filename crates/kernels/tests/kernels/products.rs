//! Matrix products, each of which takes a way that suits its shapes and its zeros.

use proptest::prelude::*;
use stoke_kernels::{Finish, Matrix, Packed, Right, Start, matmul_then, packed_cols};

use crate::{assert_close, for_each_isa, noise, size};

/// A product of `m` by `k` and `k` by `n`, and how its operands lie in memory.
#[derive(Clone, Copy, Debug, Default)]
struct Case {
    sizes: [usize; 3],
    transposes_left: bool,
    transposes_right: bool,
    packs: bool,
    /// Whether most of the left operand is zero.
    is_sparse: bool,
}

impl Case {
    fn of(sizes: [usize; 3]) -> Self {
        Self { sizes, ..Self::default() }
    }

    /// Holds the product against `f64` arithmetic, with each start and finish.
    fn check(self) {
        let [m, k, n] = self.sizes;
        let a = if self.is_sparse { mostly_zeros(m * k) } else { noise(m * k, 1) };
        let (b, bias, before, other) =
            (noise(k * n, 2), noise(n, 3), noise(m * n, 4), noise(m * n, 5));
        let (left, left_at) = view(&a, [m, k], self.transposes_left);
        let (right, right_at) = view(&b, [k, n], self.transposes_right);
        let dot = |at| (0..k).map(|inner| left_at(at / n, inner) * right_at(inner, at % n)).sum();
        let dots: Vec<f64> = (0..m * n).map(dot).collect();
        let exact = |at: usize, start: Start, finish: Finish| {
            let first = match start {
                Start::Zero => 0.0,
                Start::Bias(bias) => bias[at % n],
                Start::Output => before[at],
            };
            let (sum, y) = (f64::from(first) + dots[at], f64::from(other[at]));
            match finish {
                Finish::Nothing => sum,
                Finish::Add(_) => sum + y,
                Finish::Relu => sum.max(0.0),
                Finish::ReluSlope(_) => sum * f64::from(y > 0.0),
                Finish::TanhSlope(_) => sum * (1.0 - y * y),
            }
        };
        let with_operand = [Finish::Add, Finish::ReluSlope, Finish::TanhSlope].map(|it| it(&other));
        for_each_isa(|isa| {
            let mut room = vec![f32::NAN; k * packed_cols(n)];
            let right = match self.packs && k > 0 {
                true => Right::Packed(Packed::write(&mut room, right)),
                false => right.into(),
            };
            for finish in [Finish::Nothing, Finish::Relu].into_iter().chain(with_operand) {
                for start in [Start::Zero, Start::Bias(&bias), Start::Output] {
                    let expected: Vec<_> = (0..m * n).map(|at| exact(at, start, finish)).collect();
                    let mut out = before.clone();
                    matmul_then(&mut out, left, right, start, finish);
                    assert_close(isa, &out, &expected);
                }
            }
        });
    }
}

/// `values` as a matrix, and as a function of a row and a column.
fn view(
    values: &[f32],
    [rows, cols]: [usize; 2],
    is_transposed: bool,
) -> (Matrix<'_>, impl Fn(usize, usize) -> f64) {
    let (matrix, [down, across]) = match is_transposed {
        true => (Matrix::new(values, cols, rows).t(), [1, rows]),
        false => (Matrix::new(values, rows, cols), [cols, 1]),
    };
    (matrix, move |row, col| values[row * down + col * across].into())
}

/// A quarter of the values are not zero, and have either sign.
fn mostly_zeros(len: usize) -> Vec<f32> {
    let kept = noise(len, 1).into_iter().zip(noise(len, 6));
    kept.map(|(value, key)| value * f32::from(key > 0.7)).collect()
}

/// The rows of `a` times a matrix of `n` columns.
fn product(a: &[f32], b: &[f32], n: usize) -> Vec<f32> {
    let k = b.len() / n;
    let (left, right) = (Matrix::new(a, a.len() / k, k), Matrix::new(b, k, n));
    let mut out = vec![0.0; a.len() / k * n];
    matmul_then(&mut out, left, right.into(), Start::Bias(&noise(n, 3)), Finish::Nothing);
    out
}

proptest! {
    #[test]
    fn matmul_equals_the_sum_of_products(
        sizes in [size(), size(), size()],
        transposes_left: bool,
        transposes_right: bool,
        packs: bool,
    ) {
        Case { transposes_left, transposes_right, packs, ..Case::of(sizes) }.check();
    }
}

#[test]
fn a_short_inner_index_gives_the_sum_of_products() {
    for depth in 1..=5 {
        Case::of([1, depth, 64]).check();
        Case::of([7, depth, 128]).check();
        Case { transposes_right: true, ..Case::of([7, depth, 64]) }.check();
    }
}

#[test]
fn a_few_columns_give_the_sum_of_products() {
    for cols in 1..=5 {
        for [rows, depth] in [[1, 16], [7, 37], [8, 64]] {
            Case::of([rows, depth, cols]).check();
            Case { transposes_right: true, ..Case::of([rows, depth, cols]) }.check();
        }
    }
}

#[test]
fn a_wide_layer_gives_the_sum_of_products_whether_it_is_packed_or_not() {
    for cols in [256, 288] {
        Case::of([20, 100, cols]).check();
    }
}

#[test]
fn a_left_operand_of_mostly_zeros_gives_the_sum_of_products() {
    for sizes in [[19, 64, 64], [20, 256, 128], [21, 128, 192], [151, 64, 64]] {
        for packs in [false, true] {
            Case { is_sparse: true, packs, ..Case::of(sizes) }.check();
        }
    }
}

#[test]
fn a_row_has_the_same_value_in_a_batch_of_any_size_on_any_threads() {
    let pools = [1, 3].map(|it| rayon::ThreadPoolBuilder::new().num_threads(it).build().unwrap());
    for (a, [k, n]) in [
        (noise(2048 * 3, 1), [3, 64]),
        (noise(2048 * 37, 1), [37, 2]),
        (mostly_zeros(200 * 128), [128, 128]),
    ] {
        let b = noise(k * n, 2);
        let check = |isa: &str| {
            let alone: Vec<_> = a.chunks(k).flat_map(|row| product(row, &b, n)).collect();
            assert!(product(&a, &b, n) == alone, "{isa}: {k} by {n}");
        };
        pools.iter().for_each(|pool| pool.install(|| for_each_isa(check)));
    }
}

#[test]
fn threads_do_not_change_the_sign_of_a_zero() {
    let [m, k, n] = [200, 128, 128];
    let (a, b, bias) = (vec![0.0; m * k], vec![1.0; k * n], vec![-0.0; n]);
    let check = |isa: &str| {
        let (mut out, right) = (vec![1.0; m * n], Matrix::new(&b, k, n).into());
        matmul_then(&mut out, Matrix::new(&a, m, k), right, Start::Bias(&bias), Finish::Nothing);
        assert!(out.iter().all(|sum| sum.to_bits() == 0), "{isa}: -0 + 0 is +0");
    };
    for threads in [1, 3] {
        let pool = rayon::ThreadPoolBuilder::new().num_threads(threads).build().unwrap();
        pool.install(|| for_each_isa(check));
    }
}

#[test]
fn zero_times_a_weight_that_is_not_finite_is_nan() {
    let ([m, k, n], [inner, col]) = ([20, 128, 128], [70, 101]);
    let mut a = mostly_zeros(m * k);
    a.chunks_mut(k).for_each(|row| row[inner] = 0.0);
    for weight in [f32::NAN, f32::INFINITY, f32::NEG_INFINITY] {
        let mut b = noise(k * n, 2);
        b[inner * n + col] = weight;
        for_each_isa(|isa| {
            for (at, value) in product(&a, &b, n).into_iter().enumerate() {
                assert_eq!(value.is_nan(), at % n == col, "{isa}: {weight} gives {value} at {at}");
            }
        });
    }
}

#[test]
fn a_lone_nan_or_subnormal_number_among_zeros_counts() {
    let ([m, k, n], [row, inner]) = ([20, 64, 64], [7, 63]);
    for value in [f32::NAN, f32::MIN_POSITIVE / 4.0] {
        let (mut a, b) = (vec![0.0; m * k], vec![2.0; k * n]);
        a[row * k + inner] = value;
        for_each_isa(|isa| {
            let (mut out, right) = (vec![1.0; m * n], Matrix::new(&b, k, n).into());
            matmul_then(&mut out, Matrix::new(&a, m, k), right, Start::Zero, Finish::Nothing);
            for (at, found) in out.into_iter().enumerate() {
                let expected = if at / n == row { 2.0 * value } else { 0.0 };
                assert!(found == expected || found.is_nan() && expected.is_nan(), "{isa}: {at}");
            }
        });
    }
}
