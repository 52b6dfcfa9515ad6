//! Networks that turn observations into a vector of features.

mod dict;
mod nature_cnn;

pub use dict::{DictEncoder, DictEncoderConfig};
pub use nature_cnn::{NatureCnn, NatureCnnConfig};
