//! What a training program needs around its loop.
//!
//! - [`RunFolder`] creates, locks and finishes a run's folder.
//! - [`Shutdown`] turns SIGINT and SIGTERM into a request to stop, and [`Retry`] repeats what fails.
//! - [`worker_seeds`] and [`Samplers`] give workers their seeds, indices and devices.
//! - [`Prompt`] asks for a choice or a run's name.
//! - [`config`] is `stoke-config`, which reads the settings that a folder stores.

mod error;
mod folder;
mod name;
mod prompt;
mod retry;
mod samplers;
mod shutdown;

pub use error::{Error, Result};
pub use folder::RunFolder;
pub use name::folder_name;
pub use prompt::Prompt;
pub use retry::Retry;
pub use samplers::{Mode, SamplerArgs, Samplers, worker_seeds};
pub use shutdown::Shutdown;
pub use stoke_config as config;
