//! Checkpoints that survive a crash, in the safetensors format.
//!
//! A checkpoint is one file of named *parts*. A part has a version, and holds arrays by dotted
//! path, one serde value, or both. [`Writer`] saves a checkpoint and [`Checkpoint`] reads one.
//!
//! # Save and load
//!
//! ```
//! use stoke_ckpt::{Checkpoint, DType, Writer};
//! # let folder = tempfile::tempdir()?;
//! # let path = folder.path().join("state.safetensors");
//!
//! let bias = [0.5f32, -1.0].map(f32::to_le_bytes);
//! let mut writer = Writer::new();
//! writer.part("model", 1)?.array("head.bias", DType::F32, &[2], bias.as_flattened())?;
//! writer.part("best_return", 1)?.value(&f64::NEG_INFINITY)?;
//! writer.save(&path)?;
//!
//! let checkpoint = Checkpoint::open(&path)?;
//! assert_eq!(checkpoint.part("best_return", 1)?.value::<f64>()?, f64::NEG_INFINITY);
//!
//! let array = checkpoint.part("model", 1)?.array("head.bias")?;
//! let mut bytes = vec![0; array.byte_len()];
//! array.read_into(&mut bytes)?;
//! assert_eq!(bytes, bias.as_flattened());
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```
//!
//! # Save more than fits in memory twice
//!
//! A lazy array produces its bytes while the file is written, in as many pieces as it likes.
//!
//! ```
//! use stoke_ckpt::{DType, Writer};
//! # let folder = tempfile::tempdir()?;
//!
//! let frames = vec![[0u8; 84 * 84]; 10];
//! let mut writer = Writer::new();
//! writer.part("replay", 1)?.lazy_array("frames", DType::U8, &[10, 84, 84], |out| {
//!     frames.iter().try_for_each(|frame| out.write_all(frame))
//! })?;
//! writer.save(folder.path().join("replay.safetensors"))?;
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```
//!
//! # Epochs and single values
//!
//! [`Versions`] keeps a checkpoint for each epoch and thins them out. [`save_value`] saves one serde
//! value by itself.
//!
//! # Crash safety
//!
//! Wherever a save fails or is killed, the path holds the whole old checkpoint or the whole new
//! one. The one before stays as `NAME.bk`, and [`Checkpoint::open`] turns to it if the file fails
//! its checksum. [`write_atomic`] replaces any other file in the same way, without a backup.

mod checksum;
#[cfg(feature = "tensor")]
mod contents;
#[cfg(test)]
mod crash_tests;
mod dtype;
mod error;
#[cfg(test)]
mod faulty;
mod finite;
mod header;
mod reader;
mod staged;
#[cfg(feature = "tensor")]
mod tensor;
#[cfg(feature = "tensor")]
mod torch;
mod value;
mod versions;
mod writer;

#[cfg(feature = "tensor")]
pub use contents::Contents;
pub use dtype::DType;
pub use error::{Error, Result};
pub use reader::{Array, Checkpoint, Part};
pub use staged::Staged;
pub use stoke_files::json;
#[cfg(feature = "tensor")]
pub use tensor::digest;
#[cfg(feature = "tensor")]
pub use torch::{TorchOptimizer, Weights};
pub use value::{load_value, read_value, save_value, write_atomic, write_value};
pub use versions::{Best, Versions, save_import_info};
pub use writer::{PartWriter, Writer};
