//! The tensors that stand for a call's weights and inputs while it is recorded.

use burn::backend::ir::{CustomOpIr, OperationIr, TensorIr};
use burn::backend::{
    BackendTensor, DispatchAutodiffContext, DispatchDevice, DispatchTensor, DispatchTensorKind,
    TensorMetadata,
};
use burn::tensor::{BoolStore, DType, Device};
use burn_capture::{CaptureChannel, CaptureClient};
use burn_router::{RouterClient, RouterTensor};

/// Makes tensors that have no values, so that none can be read back and taken for a constant.
///
/// One operation declares them all, which takes half the time of an `empty` for each.
pub(super) struct Placeholders {
    client: CaptureClient,
    made: Vec<TensorIr>,
}

impl Placeholders {
    /// `device` must be a capture device whose scope is open.
    pub(super) fn new(device: &Device) -> Self {
        let DispatchDevice::Capture(device) = device.as_dispatch() else {
            unreachable!("only a capture device records")
        };
        let client = burn_router::get_client::<CaptureChannel>(device);
        Self { client, made: Vec::with_capacity(32) }
    }

    pub(super) fn like(&mut self, tensor: &DispatchTensor) -> DispatchTensor {
        let (kind, dtype): (fn(_) -> _, _) = match tensor.dtype() {
            DType::Bool(_) => (BackendTensor::Bool, DType::Bool(BoolStore::U8)),
            dtype if dtype.is_float() => (BackendTensor::Float, DType::F32),
            _ => (BackendTensor::Int, DType::I64),
        };
        let (id, shape) = (self.client.create_empty_handle(), tensor.shape());
        self.made.push(TensorIr::uninit(id, shape.clone(), dtype));
        let placeholder = RouterTensor::new(id, shape, dtype, self.client.clone());
        DispatchTensor {
            kind: DispatchTensorKind::Capture(kind(placeholder)),
            autodiff: DispatchAutodiffContext::Disabled,
        }
    }

    /// The placeholders made so far, for another to declare.
    pub(super) fn take(&mut self) -> Vec<TensorIr> {
        std::mem::take(&mut self.made)
    }

    /// Ends the recording with an operation whose results they are, since Burn refuses a tensor that none has made.
    /// `others` go before the last `inputs` of them.
    pub(super) fn declare(mut self, others: Vec<TensorIr>, inputs: usize) {
        let at = self.made.len().saturating_sub(inputs);
        self.made.splice(at..at, others);
        let declaration = CustomOpIr { outputs: self.made, ..CustomOpIr::new("", &[], &[]) };
        self.client.register_op(OperationIr::Custom(declaration));
    }
}
