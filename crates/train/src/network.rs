//! A policy that is a module too, behind a face that hides its type.

use anyhow::Result;
use burn::module::Module;
use stoke_ckpt::{PartWriter, Weights};
use stoke_rollout::{CompiledPolicy, Policy};

pub(crate) trait Network: Policy + Send {
    /// A copy in evaluation mode.
    fn copy(&self) -> Box<dyn Network>;
    fn save(&self, part: &mut PartWriter) -> Result<()>;
    /// A copy in evaluation mode, which acts through compiled plans unless `compiles` is false.
    fn acting(&self, compiles: bool) -> Box<dyn Policy + Send>;
    fn weights(&self) -> Result<Weights>;
    #[cfg(feature = "onnx")]
    fn onnx(
        &self,
        export: stoke_rollout::OnnxExport,
        device: &burn::tensor::Device,
    ) -> Result<Vec<u8>>;
}

impl<P: Policy + Module + 'static> Network for P {
    fn copy(&self) -> Box<dyn Network> {
        Box::new(self.valid())
    }

    fn save(&self, part: &mut PartWriter) -> Result<()> {
        Ok(part.state(self).map(drop)?)
    }

    fn acting(&self, compiles: bool) -> Box<dyn Policy + Send> {
        let plans = CompiledPolicy::new().with_compiling(compiles).assume_pure(self.is_pure());
        Box::new(plans.own(self.valid()))
    }

    fn weights(&self) -> Result<Weights> {
        Ok(Weights::of(self)?)
    }

    #[cfg(feature = "onnx")]
    fn onnx(
        &self,
        export: stoke_rollout::OnnxExport,
        device: &burn::tensor::Device,
    ) -> Result<Vec<u8>> {
        Ok(export.to_bytes(self, device)?)
    }
}
