//! The products of a first layer, a hidden one and a head, each of which takes a way of its own.

use stoke_kernels::{Finish, Matrix, Start, matmul_then};

use crate::{assert_close, for_each_isa, noise};

/// Holds a product of these sizes against `f64` arithmetic, with each start and finish.
fn check([m, k, n]: [usize; 3], transposes_right: bool) {
    let (a, b, bias) = (noise(m * k, 1), noise(k * n, 2), noise(n, 3));
    let (before, other) = (noise(m * n, 4), noise(m * n, 5));
    let (right, [row_stride, col_stride]) = match transposes_right {
        true => (Matrix::new(&b, n, k).t(), [1, k]),
        false => (Matrix::new(&b, k, n), [n, 1]),
    };
    let exact = |at: usize, start: Start, finish: Finish| {
        let (row, col, y) = (at / n, at % n, f64::from(other[at]));
        let term = |inner| {
            f64::from(a[row * k + inner]) * f64::from(b[inner * row_stride + col * col_stride])
        };
        let first = match start {
            Start::Zero => 0.0,
            Start::Bias(bias) => bias[col],
            Start::Output => before[at],
        };
        let sum = f64::from(first) + (0..k).map(term).sum::<f64>();
        match finish {
            Finish::Nothing => sum,
            Finish::Add(_) => sum + y,
            Finish::Relu => sum.max(0.0),
            Finish::ReluSlope(_) => sum * f64::from(y > 0.0),
            Finish::TanhSlope(_) => sum * (1.0 - y * y),
        }
    };
    let with_operand = [Finish::Add, Finish::ReluSlope, Finish::TanhSlope].map(|it| it(&other));
    for finish in [Finish::Nothing, Finish::Relu].into_iter().chain(with_operand) {
        for start in [Start::Zero, Start::Bias(&bias), Start::Output] {
            let expected: Vec<_> = (0..m * n).map(|at| exact(at, start, finish)).collect();
            for_each_isa(|isa| {
                let mut out = before.clone();
                matmul_then(&mut out, Matrix::new(&a, m, k), right.into(), start, finish);
                assert_close(isa, &out, &expected);
            });
        }
    }
}

#[test]
fn a_short_inner_index_gives_the_sum_of_products() {
    for depth in 1..=5 {
        check([1, depth, 64], false);
        check([7, depth, 128], false);
        check([7, depth, 64], true);
    }
}

#[test]
fn a_few_columns_give_the_sum_of_products() {
    for cols in 1..=5 {
        for [rows, depth] in [[1, 16], [7, 37], [8, 64]] {
            check([rows, depth, cols], false);
            check([rows, depth, cols], true);
        }
    }
}

#[test]
fn a_wide_layer_gives_the_sum_of_products_whether_it_is_packed_or_not() {
    for cols in [256, 288] {
        check([20, 100, cols], false);
    }
}

#[test]
fn a_row_has_the_same_bits_in_a_batch_of_any_size() {
    const ROWS: usize = 2048;
    for [k, n] in [[3, 64], [37, 2]] {
        let (a, b, bias) = (noise(ROWS * k, 1), noise(k * n, 2), noise(n, 3));
        let first_row = |rows: usize| {
            let (mut out, left) = (vec![0.0; rows * n], Matrix::new(&a[..rows * k], rows, k));
            let right = Matrix::new(&b, k, n).into();
            matmul_then(&mut out, left, right, Start::Bias(&bias), Finish::Nothing);
            out[..n].to_vec()
        };
        for_each_isa(|isa| assert_eq!(first_row(1), first_row(ROWS), "{isa}"));
    }
}
