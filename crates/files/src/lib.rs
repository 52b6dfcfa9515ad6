//! What every file that Stoke stores needs: [`write_atomic`] replaces one so that a crash leaves it whole, and
//! [`json`] keeps NaN and infinity.

mod error;
pub mod json;
pub mod replace;

pub use error::{Error, Result};
pub use replace::write_atomic;
