//! Networks that turn observations into a vector of features.

mod dict;
mod nature_cnn;
mod observation;
mod part;

pub use dict::{DictEncoder, DictEncoderConfig};
pub use nature_cnn::{NatureCnn, NatureCnnConfig};
pub use observation::ObservationEncoder;
pub use part::ObservationPart;
