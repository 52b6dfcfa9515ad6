//! A build with neither `wgpu` nor `cuda` has no hardware graphs.

use burn::backend::DispatchTensor;
use burn::tensor::Device;

type Groups = Vec<Vec<DispatchTensor>>;

/// Whether the device can record a [`Graph`].
pub fn has_graphs(_: &Device) -> bool {
    false
}

/// There is no fusion to change.
pub fn set_up_fusion() -> bool {
    true
}

/// A function's launches. This build can record none.
#[derive(Debug)]
pub enum Graph {}

impl Graph {
    /// Fails.
    ///
    /// # Errors
    ///
    /// Always.
    pub fn record(
        _sources: &[DispatchTensor],
        _carried: usize,
        _function: &mut dyn FnMut(Vec<DispatchTensor>) -> Option<Groups>,
    ) -> Result<(Self, Groups), String> {
        Err("this build has no hardware graphs".into())
    }

    /// There is no graph to call this on.
    pub fn replay(&mut self, _sources: &[DispatchTensor]) -> Groups {
        match *self {}
    }
}
