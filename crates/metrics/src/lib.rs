//! Running moments and aggregate statistics for reinforcement learning.
//!
//! A statistic that too few samples leave undefined is `None`. A NaN among the samples is never
//! hidden: it makes the statistic NaN.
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
//! # Ok::<(), stoke_metrics::MetricsError>(())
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
mod error;
mod features;
mod iqm;
mod moments;

pub use advantages::{explained_variance, normalize_advantages};
pub use error::MetricsError;
pub use features::FeatureMoments;
pub use iqm::iqm;
pub use moments::RunningMoments;
