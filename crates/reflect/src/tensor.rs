//! A tensor whose rank is known only at run time.

use burn::backend::ops::{BoolTensorOps, FloatTensorOps, IntTensorOps};
use burn::backend::{
    AutodiffBackend, Dispatch, DispatchAutodiffContext, DispatchTensor, TensorMetadata,
};
use burn::tensor::kind::{Autodiff, TensorKind};
use burn::tensor::{Bool, DType, Device, Float, Int, Shape, Tensor, TensorData};

use crate::{Error, Result};

/// A float, integer or boolean tensor of any rank, on a device and outside any autodiff graph.
///
/// A clone shares the data, as with [`Tensor`].
#[derive(Clone, Debug)]
pub struct AnyTensor(pub(crate) DispatchTensor);

impl<const D: usize, K: Autodiff> From<Tensor<D, K>> for AnyTensor {
    fn from(tensor: Tensor<D, K>) -> Self {
        Self::detached(tensor.into_dispatch())
    }
}

/// Evaluates `$body` with `$K` standing for the tensor kind of `$dtype`.
macro_rules! with_kind {
    ($dtype:expr, $K:ident => $body:expr) => {
        match Kind::of($dtype) {
            Kind::Float => {
                type $K = Float;
                $body
            }
            Kind::Int => {
                type $K = Int;
                $body
            }
            Kind::Bool => {
                type $K = Bool;
                $body
            }
        }
    };
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Kind {
    Float,
    Int,
    Bool,
}

impl Kind {
    pub(crate) fn of(dtype: DType) -> Self {
        match dtype {
            DType::Bool(_) => Self::Bool,
            _ if dtype.is_int() || dtype.is_uint() => Self::Int,
            _ => Self::Float,
        }
    }
}

impl AnyTensor {
    /// The values of a tensor of Burn's dispatch layer.
    #[doc(hidden)]
    pub fn detached(tensor: DispatchTensor) -> Self {
        Self(match Kind::of(tensor.dtype()) {
            _ if tensor.autodiff == DispatchAutodiffContext::Disabled => tensor,
            Kind::Float if matches!(tensor.dtype(), DType::QFloat(_)) => Dispatch::q_inner(tensor),
            Kind::Float => Dispatch::inner(tensor),
            Kind::Int => Dispatch::int_inner(tensor),
            Kind::Bool => Dispatch::bool_inner(tensor),
        })
    }

    /// The tensor of Burn's dispatch layer inside.
    #[doc(hidden)]
    pub fn dispatch(&self) -> &DispatchTensor {
        &self.0
    }

    /// The elements of an `f32` tensor on the `cpu` device, to be changed in place. They are copied first
    /// if another tensor shares them.
    #[doc(hidden)]
    pub fn host_values_mut(&mut self) -> Option<&mut [f32]> {
        stoke_host::values_mut(&mut self.0)
    }

    /// Puts host data on a device, with its shape and its dtype. (`Tensor::from_data` converts to
    /// the device's default dtype.)
    ///
    /// # Errors
    ///
    /// If the device has no such dtype.
    pub fn from_data(data: TensorData, device: &Device) -> Result<Self> {
        let device = device.clone().without_autodiff();
        // How a boolean is stored is each device's own affair.
        let dtype =
            if data.dtype().is_bool() { device.settings().bool_dtype.into() } else { data.dtype() };
        if !holds(&device, dtype) {
            return Err(Error::Tensor(format!(
                "{device:?} has no tensors of dtype {}",
                dtype.name()
            )));
        }
        let (data, device) = (data.convert_dtype(dtype), device.as_dispatch());
        Ok(Self(match Kind::of(dtype) {
            Kind::Float => Dispatch::float_from_data(data, device),
            Kind::Int => Dispatch::int_from_data(data, device),
            Kind::Bool => Dispatch::bool_from_data(data, device),
        }))
    }

    /// Copies the tensor to the host, with its shape and its dtype. This waits for the device.
    ///
    /// # Errors
    ///
    /// If the device has failed.
    pub fn to_data(&self) -> Result<TensorData> {
        let (shape, dtype) = (self.shape(), self.dtype());
        if shape.num_elements() == 0 {
            return Ok(TensorData::from_bytes_vec(Vec::new(), shape, dtype));
        }
        with_kind!(dtype, K => Tensor::<1, K>::from_dispatch(self.0.clone()).try_into_data())
            // LibTorch returns all integers as i64.
            .map(|data| data.convert_dtype(dtype))
            .map_err(|error| {
                Error::Tensor(format!("cannot read a tensor from {:?}: {error}", self.device()))
            })
    }

    /// The elements in row-major order, if they lie like that in host memory and need no copy.
    #[doc(hidden)]
    pub fn host_bytes(&self) -> Option<&[u8]> {
        stoke_host::values(&self.0).map(bytemuck::cast_slice)
    }

    /// The tensor of rank `D` and kind `K` that this is.
    ///
    /// # Errors
    ///
    /// If it has another rank or kind.
    pub fn to_tensor<const D: usize, K: Autodiff>(&self) -> Result<Tensor<D, K>> {
        if self.0.rank() != D || with_kind!(self.dtype(), Own => Own::KIND != K::KIND) {
            let (kind, found) = (K::name(), self.describe());
            return Err(Error::Tensor(format!(
                "expected a tensor of rank {D} and kind {kind}, found {found}"
            )));
        }
        Ok(Tensor::from_dispatch(self.0.clone()))
    }

    /// The tensor on another device, which may be another backend's.
    #[must_use]
    pub fn to_device(self, device: &Device) -> Self {
        let device = device.clone().without_autodiff();
        if self.device() == device {
            return self;
        }
        with_kind!(self.dtype(), K => Tensor::<1, K>::from_dispatch(self.0).to_device(&device).into())
    }

    /// The length of each dimension.
    pub fn shape(&self) -> Shape {
        self.0.shape()
    }

    /// The type of the elements.
    pub fn dtype(&self) -> DType {
        self.0.dtype()
    }

    /// The device that holds the tensor.
    pub fn device(&self) -> Device {
        Device::new(self.0.device())
    }

    pub(crate) fn describe(&self) -> String {
        describe(&self.shape(), self.dtype())
    }

    /// Returns this tensor on the device of `other`, and in its precision if both are floats or integers.
    #[must_use]
    pub fn like(self, other: &Self) -> Self {
        let tensor = match Kind::of(other.dtype()) {
            kind if self.dtype() == other.dtype() || Kind::of(self.dtype()) != kind => self.0,
            Kind::Float => Dispatch::float_cast(self.0, other.dtype().into()),
            Kind::Int => Dispatch::int_cast(self.0, other.dtype().into()),
            Kind::Bool => self.0,
        };
        Self(tensor).to_device(&other.device())
    }

    /// A float tensor's elements in one row, on which code can work whatever the rank.
    ///
    /// # Panics
    ///
    /// If it holds no floats.
    pub fn flat(self) -> Tensor<1> {
        let len = self.shape().num_elements();
        Tensor::from_dispatch(Dispatch::float_reshape(self.0, [len].into()))
    }

    /// The inverse of [`flat`](Self::flat).
    ///
    /// # Panics
    ///
    /// If `shape` has another number of elements.
    pub fn from_flat(flat: Tensor<1>, shape: Shape) -> Self {
        Self(Dispatch::float_reshape(Self::from(flat).0, shape))
    }

    /// The elements of float tensors of one dtype and device, end to end. They must not all be empty.
    #[doc(hidden)]
    pub fn join(tensors: impl IntoIterator<Item = Self>) -> Tensor<1> {
        let filled = tensors.into_iter().filter(|tensor| tensor.shape().num_elements() > 0);
        let mut parts: Vec<_> = filled.map(Self::flat).collect();
        if parts.len() == 1 { parts.remove(0) } else { Tensor::cat(parts, 0) }
    }

    /// The length of a row, in what [`join_rows`](Self::join_rows) gives.
    pub(crate) const ROW: usize = 1024;

    /// [`join`](Self::join), with zeros up to a whole row if there are many. A GPU then reads them in vectors, and can
    /// reduce all rows at once.
    #[doc(hidden)]
    pub fn join_rows(tensors: impl IntoIterator<Item = Self>) -> Tensor<1> {
        let tensors: Vec<_> = tensors.into_iter().collect();
        let len: usize = tensors.iter().map(|tensor| tensor.shape().num_elements()).sum();
        let missing = len.next_multiple_of(Self::ROW) - len;
        let zeros = (len > 16 * Self::ROW && missing > 0)
            .then(|| Tensor::<1>::zeros([missing], (&tensors[0].device(), tensors[0].dtype())));
        Self::join(tensors.into_iter().chain(zeros.map(Self::from)))
    }

    /// The part of a [joined](Self::join) tensor that starts at element `start`.
    #[doc(hidden)]
    pub fn part(joined: &Tensor<1>, start: usize, shape: Shape) -> Self {
        match shape.num_elements() {
            0 => Self(Dispatch::float_empty(
                shape,
                joined.device().as_dispatch(),
                joined.dtype().into(),
            )),
            len => Self::from_flat(joined.clone().narrow(0, start, len), shape),
        }
    }
}

pub(crate) fn describe(shape: &[usize], dtype: DType) -> String {
    format!("{} {shape:?}", dtype.name())
}

/// Whether the device has tensors of this dtype.
fn holds(device: &Device, dtype: DType) -> bool {
    // No backend's types can be named here, so its variant is read from the device's `Debug` form.
    let is = |variant| format!("{device:?}").contains(variant);
    match dtype {
        // Burn's answer for MPS is wrong about this one, and for LibTorch it covers only floats.
        DType::F64 if cfg!(target_os = "macos") && is("Mps") => false,
        DType::I64 | DType::I32 | DType::I16 | DType::I8 | DType::U8 | DType::Bool(_) => {
            device.supports_dtype(dtype) || is("LibTorch")
        }
        _ => device.supports_dtype(dtype),
    }
}
