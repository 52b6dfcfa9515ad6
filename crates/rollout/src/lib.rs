#![doc = include_str!("../README.md")]

mod actions;
mod bundles;
mod choice;
mod collector;
mod compiled;
mod deciding;
mod distribution;
mod draw;
mod encoder;
mod error;
mod evaluate;
mod finite;
mod host;
mod interval;
mod memory;
mod on_policy;
#[cfg(feature = "onnx")]
mod onnx;
mod parcel;
mod player;
mod policy;
mod preprocessor;
mod replay;
pub mod returns;
mod seen;
mod storage;

#[doc(hidden)]
pub use actions::WIDEST_ACTION;
pub use choice::ActionChoice;
pub use collector::{Collector, CollectorState};
pub use compiled::CompiledPolicy;
pub use distribution::ActionDistribution;
pub use encoder::ObservationEncoder;
pub use error::{Error, Result};
pub use evaluate::{Played, evaluate, evaluate_within};
pub use interval::Interval;
#[doc(hidden)]
pub use memory::require_memory;
pub use on_policy::{Minibatch, Rollout, RolloutStorage, Selection};
#[cfg(feature = "onnx")]
pub use onnx::OnnxExport;
pub use player::Player;
pub use policy::{Policy, PolicyInput, PolicyOutput};
pub use preprocessor::Preprocessor;
pub use replay::{
    EpisodeEnds, Prioritized, ReplayBatch, ReplayBuffer, ReplaySequences, Transition,
    TransitionArrays,
};
pub use storage::{Storage, Transitions};
