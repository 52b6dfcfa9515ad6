//! The steps of dense networks and losses.

use burn::tensor::activation::*;
use burn::tensor::{IndexingUpdateOp, Int, Slice, Tensor, TensorData, module};
use rand::RngExt;
use rand::seq::IndexedRandom;
use stoke_compile::stop_gradient;
use stoke_rng::Rng;

/// Builds the graph of a seed. The same seed asks for the same weights in the same order.
pub(super) struct Builder<'a> {
    pub(super) rng: Rng,
    pub(super) weight: &'a mut dyn FnMut([usize; 3]) -> Tensor<3>,
    /// Whether the batch's rows may mix, which cuts a plan into more stages.
    pub(super) mixes_rows: bool,
}

impl Builder<'_> {
    fn axis(&mut self) -> usize {
        self.rng.random_range(usize::from(!self.mixes_rows)..3)
    }

    /// A weight or a function of `x` that broadcasts against `x`.
    pub(super) fn partner(&mut self, x: &Tensor<3>) -> Tensor<3> {
        let mut shape = x.dims().map(|len| if self.rng.random() { len } else { 1 });
        match self.rng.random_range(0..3) {
            0 => (x.clone() * 1.7 + 0.3).sin().mean_dim(self.axis()),
            1 => (x.clone() * 2.3).cos(),
            _ => {
                shape[0] = if self.mixes_rows { shape[0] } else { 1 };
                (self.weight)(shape)
            }
        }
    }

    pub(super) fn indices<const D: usize>(
        &mut self,
        shape: [usize; D],
        len: usize,
        like: &Tensor<3>,
    ) -> Tensor<D, Int> {
        let values = (0..shape.iter().product()).map(|_| self.rng.random_range(0..len as i32));
        Tensor::from_data(TensorData::new(values.collect(), shape), &like.device())
    }

    pub(super) fn step(&mut self, x: Tensor<3>) -> Tensor<3> {
        match self.rng.random_range(0..7) {
            0 => self.unary(x),
            1 => self.binary(x),
            2 => self.reduction(x),
            3 => self.movement(x),
            4 => self.indexed(x),
            5 => self.ordered(x),
            _ => self.layer(x),
        }
    }

    pub(super) fn unary(&mut self, x: Tensor<3>) -> Tensor<3> {
        let positive = |x: Tensor<3>| x.square() + 0.5;
        match self.rng.random_range(0..24) {
            0 => relu(x - 0.1),
            1 => x.tanh(),
            2 => sigmoid(x),
            3 => silu(x),
            4 => gelu(x),
            5 => mish(x),
            6 => elu(x.clamp_max(3.0), 0.7),
            7 => leaky_relu(x - 0.1, 0.2),
            8 => log_sigmoid(x),
            9 => x.clamp(-1.3, 0.7).exp(),
            10 => positive(x).log(),
            11 => positive(x).sqrt(),
            12 => positive(x).recip(),
            13 => positive(x.tanh()).powf_scalar(1.3),
            14 => x.tanh().powi_scalar(3),
            15 => x.erf(),
            16 => -(x - 0.1).abs().log1p(),
            17 => x.clone() * (x - 0.1).sign() / 1.5,
            18 => x.clone() * stop_gradient(x.tanh()),
            19 => x.atan().sinh(),
            20 => (x.tanh() * 0.7).asin().tan().cosh(),
            21 => (x.tanh() * 0.9).atanh().asinh(),
            22 => (positive(x.clone()) + 1.0).acosh() * (x.sin() * 0.8).acos(),
            _ => {
                let y = x.clone().tanh() * 2.3 + 0.17;
                let whole = y.clone().int().float().cast(x.dtype());
                x + (y.clone().floor() + y.clone().ceil() - y.round() + whole) * 0.2
            }
        }
    }

    fn binary(&mut self, x: Tensor<3>) -> Tensor<3> {
        let y = self.partner(&x);
        let full = y.clone().expand(x.dims());
        match self.rng.random_range(0..11) {
            0 => x + y,
            1 => y - x,
            2 => x * y.clone() + y,
            3 => x / (y.square() + 0.5),
            4 => (sigmoid(x) + 0.5).powf(full.tanh()),
            5 => x.min_pair(full),
            6 => x.clone().mask_where(x.clone().greater_equal(y).bool_and(x.lower_elem(0.9)), full),
            7 => x.clone().mask_fill(x.clone().greater(y).bool_xor(x.greater_elem(0.3)), 0.4),
            8 => x.atan2(full.square() + 0.5),
            9 => (x.tanh() - 1.1).remainder(sigmoid(full) + 2.2),
            _ => {
                let mask = x.clone().lower_equal(y).bool_not().bool_or(x.clone().is_nan());
                let count = mask.clone().any_dim(2).float()
                    + mask.clone().all_dim(1).float()
                    + mask.float();
                count.cast(x.dtype()) * x
            }
        }
    }

    fn reduction(&mut self, x: Tensor<3>) -> Tensor<3> {
        let axis = self.axis();
        match self.rng.random_range(0..9) {
            0 => x.clone() * 0.7 + x.tanh().sum_dim(axis) * 0.05,
            1 => x.clone() - x.square().mean_dim(axis).tanh(),
            2 => x.clone() - x.max_dim(axis) * 0.5,
            3 => x.clone() + x.min_dim_with_indices(axis).0 * 0.5,
            4 => softmax(x, axis) * 3.0,
            5 => log_softmax(x, axis) * 0.5,
            6 if self.mixes_rows => {
                x.clone() * (x.clone().mean() + x.max() * 0.2).tanh().unsqueeze()
            }
            7 if axis > 0 => x.mean_dim(axis),
            _ => x.clone() + x.clone().gather(axis, x.argmin(axis)) * 0.5,
        }
    }

    /// Sorts and cumulative operations. The slope keeps elements from tying, where Burn's order is unspecified.
    fn ordered(&mut self, x: Tensor<3>) -> Tensor<3> {
        let (axis, mut line) = (self.axis(), [1; 3]);
        let len = x.dims()[axis];
        line[axis] = len;
        let slope = Tensor::arange(0..len as i64, &x.device()).float().cast(x.dtype());
        let x = x + slope.reshape(line) * 0.013;
        match self.rng.random_range(0..9) {
            0 => x.sort(axis),
            1 => x.clone().sin().gather(axis, x.argsort_descending(axis)),
            2 if axis > 0 => x.topk(len.div_ceil(2), axis),
            3 => x.cumsum(axis) / (len as f64).sqrt(),
            4 => x.sin().cumprod(axis),
            5 => x.clone() + (x.sin() * 0.3 + 1.0).prod_dim(axis).tanh(),
            6 => x.cummax(axis),
            7 => x.cummin(axis),
            _ => x.clone() - x.median(axis) * 0.5,
        }
    }

    fn movement(&mut self, x: Tensor<3>) -> Tensor<3> {
        let ([rows, middle, cols], axis) = (x.dims(), self.axis());
        let len = x.dims()[axis];
        let mut slices = [Slice::full(); 3];
        let step = *[1, 1, 2, -1, -3].choose(&mut self.rng).unwrap();
        slices[axis] = Slice::new(self.rng.random_range(0..len.div_ceil(2)) as isize, None, step);
        match self.rng.random_range(0..8) {
            0 => x.swap_dims(1, 2),
            1 if self.mixes_rows => x.permute([2, 0, 1]),
            2 => x.flip([axis as isize]),
            3 => x.slice(slices),
            4 => x.clone().slice_assign(slices, x.slice(slices).tanh()),
            5 if len < 40 => {
                Tensor::cat(vec![x.clone().sin(), x.clone().narrow(axis, 0, 1), x], axis)
            }
            6 if len < 20 => x.repeat_dim(axis, 2),
            _ => x.reshape([rows, cols, middle]),
        }
    }

    fn indexed(&mut self, x: Tensor<3>) -> Tensor<3> {
        let (axis, count) = (self.axis(), self.rng.random_range(1..12));
        let (len, mut shape) = (x.dims()[axis], x.dims());
        shape[axis] = count;
        let mut lean = shape.map(|len| if self.rng.random() { len } else { 1 });
        lean[axis] = count;
        let (each, list) =
            (self.indices(lean, len, &x).expand(shape), self.indices([count], len, &x));
        match self.rng.random_range(0..6) {
            0 => x.gather(axis, each),
            1 => x.select(axis, (list * 2 + 1).clamp_max(len as i32 - 1)),
            2 => x.clone().scatter(
                axis,
                each.clone(),
                x.gather(axis, each).sin(),
                IndexingUpdateOp::Add,
            ),
            3 => {
                // Burn defines these only for indices that differ.
                use IndexingUpdateOp::{Assign, Max, Min, Mul};
                let update = *[Assign, Max, Min, Mul].choose(&mut self.rng).unwrap();
                let order = self.indices(x.dims(), 1 << 20, &x).argsort(axis);
                let picks = (x.clone().narrow(axis, 0, count.min(len)) + 0.3).cos() * 0.9;
                x.scatter(axis, order.narrow(axis, 0, count.min(len)), picks, update)
            }
            4 if axis > 0 => {
                let windows = x.unfold::<4, _>(axis, count.min(len), self.rng.random_range(1..4));
                windows.clone().sin().narrow(3, 0, 1).squeeze_dim(3)
                    + windows.mean_dim(3).squeeze_dim(3)
            }
            _ => x.clone().select_assign(
                axis,
                list.clone(),
                x.select(axis, list).sin(),
                IndexingUpdateOp::Add,
            ),
        }
    }

    pub(super) fn layer(&mut self, x: Tensor<3>) -> Tensor<3> {
        let [rows, middle, cols] = x.dims();
        let outputs = *[1, 2, 3, 7, 8, 17, 24, 37, 64].choose(&mut self.rng).unwrap();
        let scale = (cols as f64).sqrt().recip();
        let mut vector = |len| (self.weight)([1, 1, len]).reshape([len]);
        let (gamma, beta, bias) = (vector(cols), vector(cols), vector(outputs));
        let weight = (self.weight)([1, cols, outputs]) * scale;
        let matrix = |x: Tensor<3>| x.flatten::<2>(0, 1);
        let y = match self.rng.random_range(0..7) {
            0 if cols > 2 => {
                return module::layer_norm(
                    x,
                    gamma,
                    self.rng.random::<bool>().then_some(beta),
                    0.1,
                );
            }
            1 => return x.matmul(weight),
            2 => matrix(weight).transpose().matmul(matrix(x).transpose()).transpose(),
            3 => relu(module::linear(matrix(x), matrix(weight), Some(bias))),
            4 => {
                let hidden = relu(module::linear(matrix(x), matrix(weight.clone()), None) - 0.1);
                let back = hidden.matmul(matrix(weight.clone()).transpose()).tanh();
                back.matmul(matrix(weight))
            }
            _ => return module::linear(x, matrix(weight), Some(bias)),
        };
        y.reshape([rows, middle, outputs])
    }
}
