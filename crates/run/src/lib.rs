//! What a training program needs around its loop.
//!
//! - [`RunFolder`] creates, locks and finishes a run's folder.
//! - [`Shutdown`] turns SIGINT and SIGTERM into a request to stop, and [`Retry`] repeats what fails.
//! - [`worker_seeds`] and [`Samplers`] give workers their seeds, indices and devices.
//! - [`Prompt`] asks for a choice or a run's name.
//!
//! [`config`] reads typed settings from presets, YAML or JSON files and `KEY=VALUE` overrides, and
//! writes them back.
//!
//! ```
//! use serde::{Deserialize, Serialize};
//! use stoke_run::config::{self, Layers};
//!
//! #[derive(Serialize, Deserialize)]
//! struct Settings {
//!     steps: u64,
//!     lr: f64,
//!     hidden: Vec<usize>,
//! }
//!
//! let preset = Settings { steps: 1000, lr: 3e-4, hidden: vec![64, 64] };
//! let settings = Layers::new().text("ppo.yaml", "steps: 1e6")?.set("lr=1e-5")?.load(&preset)?;
//! assert_eq!(config::to_yaml(&settings)?, "steps: 1000000\nlr: 1.0e-5\nhidden: [64, 64]\n");
//! # Ok::<(), config::Error>(())
//! ```

pub mod config;
mod error;
mod folder;
mod prompt;
mod retry;
mod samplers;
mod shutdown;

pub use error::{Error, Result};
pub use folder::RunFolder;
pub use prompt::Prompt;
pub use retry::Retry;
pub use samplers::{Mode, SamplerArgs, Samplers, worker_seeds};
pub use shutdown::Shutdown;
