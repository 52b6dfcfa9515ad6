//! Keeps `gather` and `select` out of Burn's fused kernels.
//!
//! Where such a kernel broadcasts their result, as in `x - q.gather(1, actions)`, it takes the indices of other rows, and
//! after the last row whatever lies in memory.

use std::marker::PhantomData;

use burn::backend::ir::{BaseOperationIr, OperationIr};
use burn_cubecl::CubeDevice;
use burn_cubecl::fusion::{
    self, CubeFuser, CubeOptimization, FusedOperation, OptimizationProvider, RegistryError,
};
use burn_fusion::{FuserProperties, FuserStatus, OperationFuser};

type AnyFuser = Box<dyn OperationFuser<CubeOptimization>>;

/// Registers one of Burn's fusers, which makes an `O`, so that it stops before an operation with indices.
pub(super) fn register_without_indexing<O: FusedOperation>(
    make: fn(CubeDevice) -> AnyFuser,
) -> Result<(), RegistryError> {
    fusion::register(Provider::<O>(make, PhantomData))
}

struct Provider<O>(fn(CubeDevice) -> AnyFuser, PhantomData<fn() -> O>);

impl<O: FusedOperation> OptimizationProvider for Provider<O> {
    type Operation = O;

    fn fuser(&self, device: &CubeDevice) -> CubeFuser {
        CubeFuser::new(Fuser { inner: self.0(device.clone()), has_stopped: false })
    }
}

struct Fuser {
    inner: AnyFuser,
    has_stopped: bool,
}

impl OperationFuser<CubeOptimization> for Fuser {
    fn fuse(&mut self, operation: &OperationIr) {
        use OperationIr::{BaseBool, BaseFloat, BaseInt};
        if let BaseFloat(base) | BaseInt(base) | BaseBool(base) = operation {
            self.has_stopped |=
                matches!(base, BaseOperationIr::Gather(_) | BaseOperationIr::Select(_));
        }
        if !self.has_stopped {
            self.inner.fuse(operation);
        }
    }

    fn finish(&mut self) -> CubeOptimization {
        self.inner.finish()
    }

    fn reset(&mut self) {
        self.inner.reset();
        self.has_stopped = false;
    }

    fn status(&self) -> FuserStatus {
        if self.has_stopped { FuserStatus::Closed } else { self.inner.status() }
    }

    fn properties(&self) -> FuserProperties {
        self.inner.properties()
    }

    fn len(&self) -> usize {
        self.inner.len()
    }

    fn clone_dyn(&self) -> AnyFuser {
        Box::new(Self { inner: self.inner.clone_dyn(), has_stopped: self.has_stopped })
    }
}
