//! Reinforcement-learning environments: the [`Env`] trait, classic control, wrappers and vector envs.
//!
//! A [`Registry`] makes envs by id: built-in ones, your own, and with `gym:` any of Gymnasium's.
//! [`EnvPair`] makes those for training and evaluation together, and [`Normalize`] rescales them.
//!
//! # Step several envs at once
//!
//! An env resets in the step that ends its episode, so the loop never stops to reset.
//!
//! ```
//! use stoke_envs::{Registry, VecEnv};
//! use stoke_spaces::Batch;
//!
//! let mut envs = Registry::builtin().make_vec("CartPole-v1", 4)?;
//! let push_left = Batch::zeros(envs.action_space(), 4);
//! let mut returns = Vec::new();
//!
//! envs.reset(7)?;
//! for _ in 0..15 {
//!     let step = envs.step(&push_left)?;
//!     assert_eq!(step.observations().as_slice::<f32>()?.len(), 4 * 4);
//!     returns.extend(step.episodes().iter().map(|episode| episode.total_reward));
//! }
//! assert_eq!(returns.len(), 4);
//! # Ok::<(), stoke_envs::Error>(())
//! ```
//!
//! # Configure, wrap and render
//!
//! ```
//! use stoke_envs::{EnvConfig, FrameStack, Registry, RescaleAction, ThreadedVecEnv, VecEnv};
//!
//! let config = EnvConfig::new("Pendulum-v1").with_kwarg("g", 3.7);
//! let registry = Registry::builtin();
//! let make = |_| FrameStack::new(RescaleAction::new(registry.make_with(&config)?, -1.0, 1.0)?, 4);
//! let mut envs = ThreadedVecEnv::new((0..8).map(make).collect::<Result<_, _>>()?, 2)?;
//!
//! assert_eq!(envs.reset(0)?.observations().row_shape(), [4, 3]);
//! assert_eq!(envs.render(0)?.map(|frame| frame.width), Some(500));
//! # Ok::<(), stoke_envs::Error>(())
//! ```
//!
//! # Write, check and register your own
//!
//! ```
//! use stoke_envs::{Env, Observation, Registry, Result, Step, TimeLimit, VecEnv, check_env};
//! use stoke_spaces::{Sample, Space};
//!
//! /// Walk right to reach cell 5.
//! struct Corridor {
//!     cell: i64,
//! }
//!
//! impl Env for Corridor {
//!     fn observation_space(&self) -> Space {
//!         Space::discrete(6).unwrap()
//!     }
//!
//!     fn action_space(&self) -> Space {
//!         Space::discrete(2).unwrap()
//!     }
//!
//!     fn reset(&mut self, _seed: Option<u64>, out: &mut Observation) -> Result<()> {
//!         self.cell = 0;
//!         out.set(&[self.cell])
//!     }
//!
//!     fn step(&mut self, action: &Sample, out: &mut Observation) -> Result<Step> {
//!         self.cell = (self.cell + 2 * action.as_discrete()? - 1).max(0);
//!         out.set(&[self.cell])?;
//!         out.info_mut().set("distance", (5 - self.cell) as f64);
//!         Ok(Step::new(-1.0).with_terminated(self.cell == 5))
//!     }
//! }
//!
//! let report = check_env(|| Ok(Corridor { cell: 0 }));
//! assert!(report.is_ok(), "{report}");
//!
//! let mut registry = Registry::builtin();
//! registry.register("Corridor-v0", || TimeLimit::new(Corridor { cell: 0 }, 20))?;
//! assert_eq!(registry.make_vec("Corridor-v0", 2)?.reset(0)?.observations().len(), 2);
//! # Ok::<(), stoke_envs::Error>(())
//! ```

mod agents;
mod atari;
mod call;
mod check;
mod classic;
mod config;
mod env;
mod error;
mod frame;
mod gym;
mod leaves;
mod normalize;
mod observation;
mod pair;
mod registry;
mod schedule;
mod state;
mod vector;
mod wrappers;

pub use agents::{Classes, agent_class, shuffled_within_classes};
pub use atari::AtariConfig;
pub use call::Call;
pub use check::{CheckReport, check_env};
pub use classic::{Acrobot, CartPole, MountainCar, MountainCarContinuous, Pendulum};
pub use config::{EnvConfig, ReplayLimits};
pub use env::{Env, Step};
pub use error::{Error, Result};
pub use frame::Frame;
pub use gym::{PythonCaller, PythonWrapper};
pub use normalize::{Moments, Normalization, Normalize, NormalizeConfig, Scaling};
pub use observation::{Info, Observation};
pub use pair::EnvPair;
pub use registry::Registry;
pub use schedule::{EnvSchedule, Scheduled};
pub use vector::{Episode, SyncVecEnv, ThreadedVecEnv, VecEnv, VecStep};
pub use wrappers::{
    ChannelOrder, ClipAction, EpisodeStatistics, FrameStack, RescaleAction, TimeLimit,
};
