//! Initialisers.

mod module;

use burn::module::Param;
use burn::nn::Linear;
use burn::tensor::{Device, Tensor, TensorData};
use rand::RngExt;
use serde::{Deserialize, Serialize};
use stoke_kernels::orthonormalise_rows;
use stoke_rng::Rng;

pub use module::{init_lstm, init_lstm_uniform};

use crate::error::{Result, require};

/// The most elements in one weight: 8 GiB of `f32`.
const MAX_WEIGHTS: usize = i32::MAX as usize;

/// How the weights and biases of a layer are drawn. They are drawn on the host from your generator, so
/// one seed gives the same weights on every backend.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Init {
    /// PyTorch's default: weights and biases uniform within `1 / sqrt(fan_in)`.
    #[default]
    Uniform,
    /// A random orthogonal matrix times this gain, and zero biases.
    Orthogonal(f64),
    /// Normal with variance `2 / fan_in` (He et al.), and zero biases.
    KaimingNormal,
    /// Uniform within `sqrt(6 / (fan_in + fan_out))` (Glorot and Bengio), and zero biases.
    XavierUniform,
}

/// The sizes of a weight in PyTorch's layout, `[outputs, inputs, kernel]`.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Fans {
    pub(crate) outputs: usize,
    pub(crate) inputs: usize,
    pub(crate) kernel: usize,
}

impl Fans {
    pub(crate) fn linear(inputs: usize, outputs: usize) -> Self {
        Self { outputs, inputs, kernel: 1 }
    }

    fn fan_in(self) -> usize {
        self.inputs * self.kernel
    }

    /// Refuses a layer that is empty or too large.
    pub(crate) fn check(self, name: &str) -> Result<()> {
        let len = self.outputs.saturating_mul(self.inputs).saturating_mul(self.kernel);
        let expected = format_args!("a layer of 1 to {MAX_WEIGHTS} weights");
        require(
            (1..=MAX_WEIGHTS).contains(&len),
            name,
            expected,
            format_args!("{} x {}", self.inputs.saturating_mul(self.kernel), self.outputs),
        )
    }
}

impl Init {
    pub(crate) fn check(self) -> Result<()> {
        require(
            !matches!(self, Self::Orthogonal(gain) if !gain.is_finite()),
            "init",
            "given a finite gain",
            self,
        )
    }

    /// A weight of `outputs` rows.
    pub(crate) fn weight(self, fans: Fans, rng: &mut Rng) -> Vec<f32> {
        let (rows, cols) = (fans.outputs, fans.fan_in());
        match self {
            Self::Uniform => uniform(rows * cols, (cols as f64).sqrt().recip(), rng),
            Self::KaimingNormal => normal(rows * cols, (2.0 / cols as f64).sqrt(), rng),
            Self::XavierUniform => {
                uniform(rows * cols, (6.0 / (cols + rows * fans.kernel) as f64).sqrt(), rng)
            }
            Self::Orthogonal(gain) => {
                let mut wide = normal(rows * cols, 1.0, rng);
                orthonormalise_rows(&mut wide, rows.max(cols));
                wide.iter_mut().for_each(|x| *x *= gain as f32);
                if rows <= cols { wide } else { transposed(&wide, cols) }
            }
        }
    }

    pub(crate) fn bias(self, len: usize, fans: Fans, rng: &mut Rng) -> Vec<f32> {
        match self {
            Self::Uniform => uniform(len, (fans.fan_in() as f64).sqrt().recip(), rng),
            _ => vec![0.0; len],
        }
    }

    /// A Linear layer with a bias. `fans` has been checked.
    pub(crate) fn linear(self, fans: Fans, device: &Device, rng: &mut Rng) -> Linear {
        let weight = transposed(&self.weight(fans, rng), fans.outputs);
        let bias = self.bias(fans.outputs, fans, rng);
        Linear {
            weight: param(weight, [fans.inputs, fans.outputs], device),
            bias: Some(param(bias, [fans.outputs], device)),
        }
    }
}

pub(crate) fn param<const D: usize>(
    values: Vec<f32>,
    shape: [usize; D],
    device: &Device,
) -> Param<Tensor<D>> {
    Param::from_data(TensorData::new(values, shape), device)
}

fn uniform(len: usize, bound: f64, rng: &mut Rng) -> Vec<f32> {
    (0..len).map(|_| (bound * (2.0 * rng.random::<f64>() - 1.0)) as f32).collect()
}

pub(crate) fn normal(len: usize, std: f64, rng: &mut Rng) -> Vec<f32> {
    (0..len).map(|_| (std * rng.normal()) as f32).collect()
}

/// The transpose of a matrix of `rows` rows. Burn's Linear stores `[inputs, outputs]`.
pub(crate) fn transposed(matrix: &[f32], rows: usize) -> Vec<f32> {
    let cols = matrix.len().checked_div(rows).unwrap_or(0);
    let mut out = vec![0.0; matrix.len()];
    // A cache line of rows at a time, so that both sides are read and written in whole lines.
    for first in (0..rows).step_by(16) {
        for col in 0..cols {
            for row in first..rows.min(first + 16) {
                out[col * rows + row] = matrix[row * cols + col];
            }
        }
    }
    out
}
