//! Confusion matrices, running moments, IQM and bootstrap intervals for reinforcement learning.
//!
//! A statistic that too few samples leave undefined is `None`, except that a classification score
//! of 0/0 is 0. A NaN among the samples is never hidden: it makes the statistic NaN, or [`Scores`]
//! refuses it.
//!
//! # Report a benchmark with intervals
//!
//! ```
//! use stoke_metrics::{AtariGame, Bootstrap, Scores};
//!
//! let raw = [("ALE/Pong-v5", vec![14.6, 20.0, 3.0]), ("ms_pacman", vec![1500.0, 2100.0])];
//! let scores = Scores::new(raw.map(|(id, runs)| {
//!     let game = AtariGame::find(id).expect("a game of Atari 100k");
//!     (game.name.to_owned(), runs.into_iter().map(|score| game.normalize(score)).collect())
//! }))?;
//!
//! let bootstrap = Bootstrap::new(0);
//! let iqm = scores.estimate(&bootstrap)?.iqm;
//! let (low, high) = iqm.interval.expect("some task has several runs");
//! assert!(low < iqm.value && iqm.value < high);
//!
//! // One run in five is above the human's score.
//! assert_eq!(scores.profile(&[1.0], &bootstrap)?[0].value, 0.2);
//! # Ok::<(), stoke_metrics::Error>(())
//! ```
//!
//! # Score a classifier over an epoch
//!
//! ```
//! use stoke_metrics::{Average, ConfusionMatrices, ConfusionMatrix};
//!
//! let mut batch = ConfusionMatrix::new(2)?;
//! batch.add(&[0, 1, 1, 1], &[0, 0, 1, 1])?; // the predictions, then the truth
//! assert_eq!(batch.recall(), [0.5, 1.0]);
//! assert_eq!(batch.mean_recall(Average::Macro), 0.75);
//!
//! let mut epoch = ConfusionMatrices::new();
//! epoch.add("end", &batch)?;
//! assert_eq!(epoch.metrics()[0], ("classification_metrics/end_precision_class_0".into(), 1.0));
//! # Ok::<(), stoke_metrics::Error>(())
//! ```
//!
//! # Summarise returns
//!
//! ```
//! use stoke_metrics::{RunningMoments, iqm};
//!
//! let returns = [1.0, 2.0, 3.0, 4.0, 100.0];
//! let moments: RunningMoments = returns.into_iter().collect();
//! assert_eq!(moments.mean(), Some(22.0));
//! assert_eq!(iqm(&returns), Some(3.0));
//! ```
//!
//! # Track each feature of an observation
//!
//! ```
//! use stoke_metrics::FeatureMoments;
//!
//! let mut moments = FeatureMoments::new(2);
//! moments.push_rows(&[1.0_f32, 10.0, 3.0, 30.0])?;
//! assert_eq!(moments.features()[1].mean(), Some(20.0));
//! # Ok::<(), stoke_metrics::Error>(())
//! ```
//!
//! # Normalise a minibatch of advantages
//!
//! ```
//! let mut advantages = [2.0, 4.0, 6.0];
//! stoke_metrics::normalize_advantages(&mut advantages);
//! assert_eq!(advantages, [-1.0, 0.0, 1.0]);
//! ```

mod advantages;
mod aggregates;
mod atari;
mod bootstrap;
mod confusion;
mod error;
mod features;
mod improvement;
mod iqm;
mod matrices;
mod moments;
mod resample;
mod scores;
#[cfg(feature = "tensor")]
mod tensor;

pub use advantages::{explained_variance, normalize_advantages};
pub use aggregates::Aggregates;
pub use atari::{ATARI_100K_GAMES, AtariGame};
pub use bootstrap::{Bootstrap, Estimate};
pub use confusion::{Average, ConfusionMatrix};
pub use error::{Error, Result};
pub use features::FeatureMoments;
pub use iqm::iqm;
pub use matrices::ConfusionMatrices;
pub use moments::RunningMoments;
pub use scores::Scores;
#[cfg(feature = "tensor")]
pub use tensor::DeviceConfusionMatrix;
