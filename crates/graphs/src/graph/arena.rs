//! Tensors side by side in one buffer of a device.

use burn::backend::ir::{BackendIr, InitOperationIr, OperationIr, OperationOutput, TensorId};
use burn::backend::{
    BackendTensor, DispatchAutodiffContext, DispatchTensor, DispatchTensorKind, TensorMetadata,
};
use burn::tensor::{DType, Shape};
use burn_cubecl::cubecl::server::Handle;
use burn_cubecl::tensor::CubeTensor;
use burn_cubecl::{CubeBackend, CubeDevice};
use burn_fusion::stream::StreamId;
use burn_fusion::{FusionBackend, FusionTensor, NoOp, get_client};

use super::copy::copy;

type Fused = FusionTensor<<CubeBackend as FusionBackend>::FusionRuntime>;

fn fused(tensor: &DispatchTensor) -> Option<&Fused> {
    use BackendTensor::{Bool, Float, Int};
    match &tensor.kind {
        DispatchTensorKind::Cube(Float(tensor) | Int(tensor) | Bool(tensor)) => Some(tensor),
        _ => None,
    }
}

/// Tensors with one id have the same values.
pub(super) fn id(tensor: &DispatchTensor) -> Option<TensorId> {
    fused(tensor).map(|tensor| tensor.id)
}

pub(super) fn device(tensor: &DispatchTensor) -> Option<&CubeDevice> {
    fused(tensor).map(|tensor| tensor.client.device())
}

/// Runs what is queued for the tensor, and gives its buffer.
fn resolve(tensor: &DispatchTensor) -> CubeTensor {
    let tensor = fused(tensor).expect("the tensor fits its arena").clone();
    let client = tensor.client.clone();
    match tensor.dtype {
        dtype if dtype.is_float() => client.resolve_tensor_float::<CubeBackend>(tensor),
        dtype if dtype.is_bool() => client.resolve_tensor_bool::<CubeBackend>(tensor),
        _ => client.resolve_tensor_int::<CubeBackend>(tensor),
    }
}

/// The inverse of [`resolve`].
fn publish(tensor: CubeTensor) -> DispatchTensor {
    let (client, shape, dtype) =
        (get_client::<CubeBackend>(&tensor.device), tensor.shape(), tensor.dtype);
    // The three kinds of tensor have one kind of handle.
    let handle = CubeBackend::float_tensor_handle(tensor);
    let init = InitOperationIr::create(shape, dtype, || client.register_tensor_handle(handle));
    let tensor = client
        .register(StreamId::current(), OperationIr::Init(init), NoOp::<CubeBackend>::new())
        .output();
    let tensor = match dtype {
        dtype if dtype.is_float() => BackendTensor::Float(tensor),
        dtype if dtype.is_bool() => BackendTensor::Bool(tensor),
        _ => BackendTensor::Int(tensor),
    };
    DispatchTensor {
        kind: DispatchTensorKind::Cube(tensor),
        autodiff: DispatchAutodiffContext::Disabled,
    }
}

#[derive(Debug)]
pub(super) struct Arena {
    device: CubeDevice,
    buffer: Handle,
    /// Where each tensor starts, in bytes.
    parts: Vec<(u64, Shape, DType)>,
}

impl Arena {
    /// Room for tensors like these. They must be on `device`, without autodiff, and not empty.
    pub(super) fn new(device: &CubeDevice, like: &[DispatchTensor]) -> Result<Self, String> {
        let (client, mut parts, mut size) = (device.client(), Vec::new(), 0);
        let memory = &client.properties().memory;
        for tensor in like {
            let (shape, dtype) = (tensor.shape(), tensor.dtype());
            if self::device(tensor) != Some(device) || shape.num_elements() == 0 {
                return Err("one of its tensors is empty, quantised or on another device".into());
            }
            let bytes = (shape.num_elements() * dtype.size()) as u64;
            parts.push((size, shape, dtype));
            size += bytes.next_multiple_of(memory.alignment);
        }
        if size > memory.max_page_size {
            return Err(format!(
                "its tensors take {size} bytes, more than a buffer of the device holds"
            ));
        }
        Ok(Self {
            device: device.clone(),
            buffer: client.empty(size.max(memory.alignment) as usize),
            parts,
        })
    }

    pub(super) fn len(&self) -> usize {
        self.parts.len()
    }

    /// Whether the arena has room for just such tensors.
    pub(super) fn fits(&self, tensors: &[DispatchTensor]) -> bool {
        tensors.len() == self.len()
            && tensors.iter().zip(&self.parts).all(|(tensor, (_, shape, dtype))| {
                device(tensor) == Some(&self.device)
                    && tensor.shape() == *shape
                    && tensor.dtype() == *dtype
            })
    }

    /// Copies a tensor that [fits](Self::fits) its place.
    pub(super) fn write(&self, at: usize, tensor: &DispatchTensor) {
        copy(resolve(tensor), self.view(&self.buffer, &self.parts[at]));
    }

    /// Copies all to an arena of the same tensors.
    pub(super) fn copy_to(&self, other: &Self) {
        self.copy_into(&other.buffer);
    }

    /// The tensors themselves. They change when the arena does.
    pub(super) fn views(&self) -> Vec<DispatchTensor> {
        self.parts.iter().map(|part| publish(self.view(&self.buffer, part))).collect()
    }

    /// Copies of the tensors, made by one kernel.
    pub(super) fn snapshot(&self) -> Vec<DispatchTensor> {
        if self.parts.is_empty() {
            return Vec::new();
        }
        let buffer = self.device.client().empty(self.buffer.size() as usize);
        self.copy_into(&buffer);
        self.parts.iter().map(|part| publish(self.view(&buffer, part))).collect()
    }

    fn copy_into(&self, buffer: &Handle) {
        let words = (0, Shape::new([self.buffer.size() as usize / 4]), DType::U32);
        copy(self.view(&self.buffer, &words), self.view(buffer, &words));
    }

    fn view(&self, buffer: &Handle, (start, shape, dtype): &(u64, Shape, DType)) -> CubeTensor {
        let end = start + (shape.num_elements() * dtype.size()) as u64;
        let handle = buffer.clone().offset_start(*start).offset_end(buffer.size() - end);
        CubeTensor::new_contiguous(
            self.device.client(),
            self.device.clone(),
            shape.clone(),
            handle,
            *dtype,
        )
    }
}
