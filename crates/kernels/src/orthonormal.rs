//! Gram-Schmidt, arranged so that nearly all its work is matrix products.

use crate::{Matrix, Start, matmul, sum_of_squares};

/// Makes the rows of a Gaussian `matrix`, each `cols` long, orthonormal: the Q of a QR decomposition whose R has
/// a positive diagonal. There must be no more rows than columns, and they must be independent.
pub fn orthonormalise_rows(matrix: &mut [f32], cols: usize) {
    if matrix.is_empty() {
        return;
    }
    assert!(matrix.len().is_multiple_of(cols) && matrix.len() / cols <= cols);
    // One pass leaves an error that grows with the condition number. A second starts from a nearly
    // orthogonal matrix, and leaves only rounding. A large one that is four times as wide as it is
    // tall has a condition number near 3 to begin with.
    let rows = matrix.len() / cols;
    let passes = if rows >= 32 && cols >= 4 * rows { 1 } else { 2 };
    for _ in 0..passes {
        pass(matrix, cols);
    }
}

fn pass(matrix: &mut [f32], cols: usize) {
    let rows = matrix.len() / cols;
    if rows == 1 {
        let scale = sum_of_squares(matrix).sqrt().max(1e-30).recip() as f32;
        return matrix.iter_mut().for_each(|x| *x *= scale);
    }
    let (done, rest) = (rows / 2, rows - rows / 2);
    let (basis, others) = matrix.split_at_mut(done * cols);
    pass(basis, cols);
    let basis = Matrix::new(basis, done, cols);
    let mut overlap = vec![0.0; rest * done];
    matmul(&mut overlap, Matrix::new(others, rest, cols), basis.t(), Start::Zero);
    overlap.iter_mut().for_each(|x| *x = -*x);
    matmul(others, Matrix::new(&overlap, rest, done), basis, Start::Output);
    pass(others, cols);
}
