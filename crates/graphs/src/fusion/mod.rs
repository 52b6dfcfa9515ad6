//! Changes Burn's fusion for every tensor on `wgpu` and `cuda`: a `gather` is never fused, and `matmul` and `conv2d` are Stoke's.

mod conv;
mod indexing;
mod matmul;
mod products;

use std::sync::LazyLock;

use burn::BurnConfig;
use burn_cubecl::cubecl::config::RuntimeConfig;
use burn_cubecl::fusion::{self, RegistryError};
use burn_cubecl_fusion::optim::elemwise::{ElementWiseFuser, ElemwiseOptimization};
use burn_cubecl_fusion::optim::nhwc_relayout::{NHWCRelayoutFuser, NHWCRelayoutOptimization};
use burn_cubecl_fusion::optim::reduce::{ReduceFuser, ReduceOptimization, ReduceSettings};
use burn_cubecl_fusion::optim::reduce_broadcasted::{
    ReduceBroadcastedFuser, ReduceBroadcastedOptimization,
};

use indexing::register_without_indexing;

/// Makes the change once for the process, and tells whether that was in time: before the first operation on a GPU.
pub fn set_up_fusion() -> bool {
    static WAS_IN_TIME: LazyLock<bool> = LazyLock::new(|| {
        fuse_in_order();
        replace_fusers().is_ok()
    });
    *WAS_IN_TIME
}

/// Lets Burn grow one kernel at a time. With several, a read makes it run what is left of the others by its own `matmul`.
fn fuse_in_order() {
    let config = BurnConfig::from_current_dir().override_from_env();
    // Its fields are private.
    let changed = serde_json::to_value(config).and_then(|mut config| {
        config["fusion"]["beam_search"]["max_blocks"] = 1.into();
        serde_json::from_value(config)
    });
    BurnConfig::try_set(changed.expect("a config reads what it writes"));
}

fn replace_fusers() -> Result<(), RegistryError> {
    fusion::BUILTIN_NAMES.into_iter().try_for_each(fusion::remove)?;
    register_without_indexing::<ElemwiseOptimization>(|device| {
        Box::new(ElementWiseFuser::new(device))
    })?;
    register_without_indexing::<ReduceOptimization>(|device| {
        Box::new(ReduceFuser::new(device, ReduceSettings::Always))
    })?;
    register_without_indexing::<ReduceBroadcastedOptimization>(|device| {
        Box::new(ReduceBroadcastedFuser::new(device))
    })?;
    register_without_indexing::<NHWCRelayoutOptimization>(|device| {
        Box::new(NHWCRelayoutFuser::new(device))
    })?;
    fusion::register(products::Fuser::default())
}
