#![doc = include_str!("../README.md")]

mod activation;
mod batch_norm;
mod batch_renorm;
pub mod distribution;
mod dropout;
mod encoder;
mod error;
mod estimate;
mod fused;
mod init;
pub mod loss;
mod mlp;
mod multiply;
pub mod ops;
mod recurrent;
mod spectral;
mod target;

pub use activation::Activation;
pub use batch_norm::BatchNorm;
pub use batch_renorm::{BatchRenorm, BatchRenormConfig};
pub use dropout::Dropout;
pub use encoder::{
    DictEncoder, DictEncoderConfig, NatureCnn, NatureCnnConfig, ObservationEncoder, ObservationPart,
};
pub use error::{Error, Result};
pub use init::{Init, init_lstm, init_lstm_uniform};
pub use mlp::{Mlp, MlpConfig, SpectralLayers};
pub use multiply::Multiply;
pub use recurrent::Recurrent;
pub use spectral::{SpectralConv2d, SpectralLinear, SpectralNormConfig};
pub use stoke_backend as backend;
pub use stoke_rng::Rng;
pub use target::Target;
