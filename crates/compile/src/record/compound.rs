//! The operations that are one in a recording, and several nodes in Burn's autodiff graph.
//!
//! Each is run by Burn on tensors of ones, so that its routes are Burn's own and not a table's.

use burn::backend::ir::{
    ActivationOperationIr, FloatOperationIr, ModuleOperationIr, NumericOperationIr, OperationIr,
    TensorIr,
};
use burn::backend::ops::{
    ActivationOps, BoolTensorOps, FloatTensorOps, IntTensorOps, ModuleOps, UnfoldOptions,
};
use burn::backend::{Dispatch, DispatchTensor};
use burn::tensor::{DType, Device, TensorId};
use stoke_host::Tape;

use super::Routes;

/// The routes from the result to each operand, or `None` for an operation of one node.
pub(super) fn routes(operation: &OperationIr) -> Option<Vec<(TensorId, Routes)>> {
    let mut leaves = Leaves::default();
    let result = match operation {
        OperationIr::NumericFloat(_, operation) => leaves.numeric(operation)?,
        OperationIr::Activation(operation) => leaves.activation(operation)?,
        OperationIr::Module(operation) => leaves.layer(operation)?,
        OperationIr::Float(_, FloatOperationIr::GridSample2d(op)) => {
            let (image, grid) = (leaves.of(&op.tensor), leaves.of(&op.grid));
            Dispatch::float_grid_sample_2d(image, grid, op.options.clone().into())
        }
        _ => return None,
    };
    let (_, tape) = Tape::backward(result)?;
    Some(leaves.ids.into_iter().zip(Routes::on_tape(&tape, &leaves.nodes)).collect())
}

/// The operands of one operation.
#[derive(Default)]
struct Leaves {
    ids: Vec<TensorId>,
    nodes: Vec<Option<u64>>,
}

impl Leaves {
    fn of(&mut self, operand: &TensorIr) -> DispatchTensor {
        let device: Device = stoke_backend::device("cpu").expect("plans run there").autodiff();
        let (shape, dtypes, device) =
            (operand.shape.clone(), device.settings(), device.as_dispatch());
        let leaf = match operand.dtype {
            DType::Bool(_) => Dispatch::bool_zeros(shape, device, dtypes.bool_dtype),
            dtype if dtype.is_float() => {
                let ones = Dispatch::float_ones(shape, device, dtypes.float_dtype);
                Dispatch::float_set_require_grad(ones, true)
            }
            _ => Dispatch::int_ones(shape, device, dtypes.int_dtype),
        };
        self.ids.push(operand.id);
        self.nodes.push(Tape::node(&leaf));
        leaf
    }

    fn numeric(&mut self, operation: &NumericOperationIr) -> Option<DispatchTensor> {
        use NumericOperationIr as Numeric;
        let (low, high) = (0.0.into(), 1.0.into());
        Some(match operation {
            Numeric::Pad(op) => {
                Dispatch::float_pad(self.of(&op.input), &op.padding, op.mode.into())
            }
            Numeric::Clamp(op) => Dispatch::float_clamp(self.of(&op.tensor), low, high),
            Numeric::ClampMin(op) => Dispatch::float_clamp_min(self.of(&op.lhs), low),
            Numeric::ClampMax(op) => Dispatch::float_clamp_max(self.of(&op.lhs), high),
            Numeric::SumDims(op) => Dispatch::float_sum_dims(self.of(&op.input), &op.axes),
            Numeric::Max(op) => Dispatch::float_max(self.of(&op.input)),
            Numeric::Min(op) => Dispatch::float_min(self.of(&op.input)),
            Numeric::MaxAbs(op) => Dispatch::float_max_abs(self.of(&op.input)),
            Numeric::MaxAbsDim(op) => Dispatch::float_max_abs_dim(self.of(&op.input), op.axis),
            Numeric::Powi(op) => Dispatch::float_powi(self.of(&op.lhs), self.of(&op.rhs)),
            Numeric::TopKWithIndices(op) => {
                let (x, indices) = (self.of(&op.tensor), op.out_indices.dtype.into());
                Dispatch::float_topk_with_indices(x, op.dim, op.k, indices).0
            }
            _ => return None,
        })
    }

    fn activation(&mut self, operation: &ActivationOperationIr) -> Option<DispatchTensor> {
        use ActivationOperationIr as Activation;
        let half = 0.5.into();
        Some(match operation {
            Activation::LeakyRelu(op) => Dispatch::leaky_relu(self.of(&op.lhs), half),
            Activation::PRelu(op) => Dispatch::prelu(self.of(&op.lhs), self.of(&op.rhs)),
            Activation::HardSigmoid(op) => Dispatch::hard_sigmoid(self.of(&op.tensor), half, half),
            Activation::Softmax(op) => Dispatch::softmax(self.of(&op.input), op.axis),
            Activation::LogSoftmax(op) => Dispatch::log_softmax(self.of(&op.input), op.axis),
            Activation::Softmin(op) => Dispatch::softmin(self.of(&op.input), op.axis),
            _ => return None,
        })
    }

    fn layer(&mut self, operation: &ModuleOperationIr) -> Option<DispatchTensor> {
        use ModuleOperationIr as Module;
        Some(match operation {
            Module::LayerNorm(op) => {
                let beta = op.beta.as_ref().map(|beta| self.of(beta));
                Dispatch::layer_norm(self.of(&op.input), self.of(&op.gamma), beta, 1.0)
            }
            Module::BatchNorm(op) => {
                let [x, gamma, beta, mean, variance] =
                    [&op.x, &op.gamma, &op.beta, &op.mean, &op.variance].map(|it| self.of(it));
                Dispatch::batch_norm(x, gamma, beta, mean, variance, 1.0)
            }
            Module::Unfold4d(op) => {
                let options = &op.options;
                let options = UnfoldOptions::new(options.stride, options.padding, options.dilation);
                Dispatch::unfold4d(self.of(&op.x), op.kernel_size, options)
            }
            Module::Attention(op) => {
                let [query, key, value] = [&op.query, &op.key, &op.value].map(|it| self.of(it));
                let [mask, bias] =
                    [&op.mask, &op.attn_bias].map(|it| it.as_ref().map(|it| self.of(it)));
                let mut options: burn::backend::ops::AttentionModuleOptions =
                    op.options.clone().into();
                options.softcap = options.softcap.and(Some(1.0));
                Dispatch::attention(query, key, value, mask, bias, options)
            }
            _ => return None,
        })
    }
}
