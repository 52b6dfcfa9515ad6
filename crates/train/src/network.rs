//! A policy that is a module too, behind a face that hides its type.

use anyhow::Result;
use burn::module::Module;
use stoke_ckpt::Weights;
use stoke_rollout::Policy;

pub(crate) trait Network: Policy {
    fn weights(&self) -> Result<Weights>;
    #[cfg(feature = "onnx")]
    fn onnx(
        &self,
        export: stoke_rollout::OnnxExport,
        device: &burn::tensor::Device,
    ) -> Result<Vec<u8>>;
}

impl<P: Policy + Module> Network for P {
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
