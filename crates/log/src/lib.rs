//! A training logger and its sinks.
//!
//! [`Logger::log`] records one value and [`Logger::push`] gathers many. [`Logger::step`] turns them
//! into a [`Row`] and hands it to every [`Sink`].
//!
//! | Sink | Rows go to |
//! |---|---|
//! | [`JsonLines`], [`Csv`] | a text file |
//! | [`TensorBoard`] | an event file |
//! | [`Wandb`] | Weights & Biases, through its Python SDK |
//! | [`Table`] | a terminal, or any writer |
//! | [`Tracing`] | the `tracing` subscriber |
//!
//! A row can hold [histograms](Logger::log_histogram) and [images](Logger::log_image) too, which TensorBoard shows.
//! NaN and infinity survive every sink. A sink that fails warns once, and training goes on.
//!
//! # Write `metrics.jsonl`
//!
//! ```
//! use stoke_log::{JsonLines, Logger};
//! # let folder = tempfile::tempdir()?;
//! # let path = folder.path().join("metrics.jsonl");
//!
//! let mut logger = Logger::new().with_sink(JsonLines::create(&path)?);
//! for episode_return in [10.0, 20.0, 30.0] {
//!     logger.push("return", episode_return);
//! }
//! logger.log("loss", f32::NAN);
//! logger.step(256, 1);
//!
//! let line = r#"{"step":256,"epoch":1,"return":20.0,"return_std":10.0,"loss":"NaN"}"#;
//! assert_eq!(std::fs::read_to_string(&path)?.trim_end(), line);
//! # Ok::<(), std::io::Error>(())
//! ```
//!
//! # Save and restore
//!
//! A logger is a serde value. It saves everything but its sinks, so attach those again.
//!
//! ```
//! use stoke_files::json;
//! use stoke_log::Logger;
//!
//! let mut logger = Logger::new();
//! logger.push("return", 10);
//!
//! let mut restored: Logger = json::from_str(&json::to_string(&logger)?)?;
//! restored.push("return", 30);
//! assert_eq!(restored.step(256, 1).get("return").map(|metric| metric.value()), Some(20.0));
//! # Ok::<(), stoke_files::Error>(())
//! ```

mod csv;
mod fields;
mod file;
mod json_lines;
mod logger;
mod media;
mod number;
#[cfg(feature = "plot")]
pub mod plot;
mod read;
mod rewind;
mod row;
mod sink;
mod tally;
mod tensorboard;
mod text;
mod wandb;

pub use csv::Csv;
pub use json_lines::JsonLines;
pub use logger::Logger;
pub use media::{Histogram, Image, Media};
pub use number::Number;
pub use rewind::rewind;
pub use row::{Metric, Row};
pub use sink::Sink;
pub use tensorboard::TensorBoard;
pub use text::{Table, Tracing};
pub use wandb::{Wandb, WandbConfig};
