#![doc = include_str!("../README.md")]

mod activation;
pub mod distribution;
mod encoder;
mod error;
mod fused;
mod init;
pub mod loss;
mod mlp;
mod multiply;
pub mod ops;
mod spectral;
mod target;

pub use activation::Activation;
pub use encoder::{DictEncoder, DictEncoderConfig, NatureCnn, NatureCnnConfig};
pub use error::{Error, Result};
pub use init::{Init, init_lstm};
pub use mlp::{Mlp, MlpConfig, SpectralLayers};
pub use multiply::Multiply;
pub use spectral::{SpectralConv2d, SpectralLinear, SpectralNormConfig};
pub use stoke_backend as backend;
pub use stoke_rng::Rng;
pub use target::Target;
