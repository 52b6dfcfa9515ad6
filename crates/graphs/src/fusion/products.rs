//! Puts Stoke's kernels in the place of Burn's `matmul` and `conv2d`, for `f32`.
//!
//! Burn's kernels round to TF32 on `cuda`, and for each new shape it compiles many of them to find the fastest.

use burn::backend::ir::{
    BackendIr, FloatOperationIr, ModuleOperationIr, OperationIr, TensorHandle, TensorIr,
    TensorStatus,
};
use burn::tensor::DType;
use burn_cubecl::fusion::{
    CubeFuser, CubeFusionHandle, CubeOptimization, FallbackOperation, FusedOperation,
    OptimizationProvider,
};
use burn_cubecl::tensor::CubeTensor;
use burn_cubecl::{CubeBackend, CubeDevice};
use burn_fusion::stream::Context;
use burn_fusion::{FuserProperties, FuserStatus, OperationFuser};

use super::conv::Convolution;
use super::matmul::matmul;

/// Offers to run the first operation of a block in which there is a product.
///
/// Burn runs all of a block that nobody wants by its own kernels. So what precedes a product is taken off it, one by one.
#[derive(Clone, Debug, Default)]
pub(super) struct Fuser {
    first: Option<Operation>,
    has_product: bool,
}

impl OptimizationProvider for Fuser {
    type Operation = Operation;

    fn fuser(&self, _: &CubeDevice) -> CubeFuser {
        CubeFuser::new(self.clone())
    }
}

impl OperationFuser<CubeOptimization> for Fuser {
    fn fuse(&mut self, operation: &OperationIr) {
        use ModuleOperationIr::{Conv2d, Conv2dWeightBackward, Conv2dXBackward};
        self.has_product |= matches!(
            operation,
            OperationIr::Float(_, FloatOperationIr::Matmul(_))
                | OperationIr::Module(Conv2d(_) | Conv2dWeightBackward(_) | Conv2dXBackward(_))
        );
        self.first.get_or_insert_with(|| Operation(operation.clone()));
    }

    fn finish(&mut self) -> CubeOptimization {
        CubeOptimization::new(self.first.clone().expect("a fuser that is ready has an operation"))
    }

    fn reset(&mut self) {
        *self = Self::default();
    }

    fn status(&self) -> FuserStatus {
        if self.first.is_some() { FuserStatus::Closed } else { FuserStatus::Open }
    }

    /// The lowest score, so that Burn's fusers come first.
    fn properties(&self) -> FuserProperties {
        FuserProperties { score: 1, ready: self.has_product }
    }

    fn len(&self) -> usize {
        self.first.is_some().into()
    }

    fn clone_dyn(&self) -> Box<dyn OperationFuser<CubeOptimization>> {
        Box::new(self.clone())
    }
}

#[derive(Clone, Debug)]
pub(super) struct Operation(OperationIr);

impl Operation {
    /// Gives `None` for an operation that stays Burn's.
    fn multiply(&self, context: &mut Context<CubeFusionHandle>) -> Option<()> {
        let TensorIr { id, shape, .. } = context.tensors.get(&self.0.outputs().next()?.id)?.clone();
        let mut operand = |relative| operand(context, relative);
        let product = match &self.0 {
            _ if shape.num_elements() == 0 => return None,
            OperationIr::Float(_, FloatOperationIr::Matmul(it)) => {
                matmul(operand(&it.lhs)?, operand(&it.rhs)?)
            }
            OperationIr::Module(ModuleOperationIr::Conv2d(it)) => {
                let (images, weight) = (operand(&it.x)?, operand(&it.weight)?);
                let bias = match &it.bias {
                    Some(bias) => Some(operand(bias)?),
                    None => None,
                };
                Convolution::new(&it.options, &weight, &shape)?.forward(images, weight, bias)
            }
            OperationIr::Module(ModuleOperationIr::Conv2dWeightBackward(it)) => {
                let (weight, grad) = (operand(&it.weight)?, operand(&it.output_grad)?);
                Convolution::new(&it.options, &weight, grad.meta.shape())?
                    .weight_gradient(operand(&it.x)?, grad)
            }
            OperationIr::Module(ModuleOperationIr::Conv2dXBackward(it)) => {
                let (weight, grad) = (operand(&it.weight)?, operand(&it.output_grad)?);
                Convolution::new(&it.options, &weight, grad.meta.shape())?
                    .input_gradient(weight, grad, &shape)
            }
            _ => return None,
        };
        context.handles.register_float_tensor::<CubeBackend>(&id, product);
        Some(())
    }
}

/// A tensor of the block, unless it is empty, stored in tiles or no `f32`. Burn frees it afterwards.
fn operand(context: &mut Context<CubeFusionHandle>, relative: &TensorIr) -> Option<CubeTensor> {
    let TensorIr { id, shape, dtype, .. } = context.tensors[&relative.id].clone();
    let handle = context.handles.get_handle(&id, &TensorStatus::ReadOnly);
    (dtype == DType::F32 && handle.tiles.is_none() && shape.num_elements() > 0)
        .then(|| CubeBackend::float_tensor(TensorHandle { handle, shape }))
}

impl FusedOperation for Operation {
    const NAME: &'static str = "StokeProduct";
    type State = OperationIr;

    fn num_ops_fused(&self) -> usize {
        1
    }

    fn run(
        &mut self,
        context: &mut Context<CubeFusionHandle>,
        fallback: &dyn Fn(usize) -> Box<dyn FallbackOperation>,
    ) {
        self.multiply(context).unwrap_or_else(|| fallback(0).run(context));
    }

    fn to_state(&self) -> Self::State {
        self.0.clone()
    }

    fn from_state(_: &CubeDevice, operation: Self::State) -> Self {
        Self(operation)
    }
}
