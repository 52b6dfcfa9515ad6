//! Reinforcement-learning environments: the [`Env`] trait, classic control and vector envs.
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
//! # Ok::<(), stoke_envs::EnvError>(())
//! ```
//!
//! # Write and register your own
//!
//! ```
//! use stoke_envs::{Env, EnvError, Observation, Registry, Step, TimeLimit, VecEnv};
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
//!     fn reset(&mut self, _seed: Option<u64>, out: &mut Observation) -> Result<(), EnvError> {
//!         self.cell = 0;
//!         out.set(&[self.cell])
//!     }
//!
//!     fn step(&mut self, action: &Sample, out: &mut Observation) -> Result<Step, EnvError> {
//!         self.cell = (self.cell + 2 * action.as_discrete()? - 1).max(0);
//!         out.set(&[self.cell])?;
//!         out.info_mut().set("distance", (5 - self.cell) as f64);
//!         Ok(Step::new(-1.0).with_terminated(self.cell == 5))
//!     }
//! }
//!
//! let mut registry = Registry::builtin();
//! registry.register("Corridor-v0", || TimeLimit::new(Corridor { cell: 0 }, 20))?;
//! assert_eq!(registry.make_vec("Corridor-v0", 2)?.reset(0)?.observations().len(), 2);
//! # Ok::<(), EnvError>(())
//! ```

mod atari;
mod agents;
mod classic;
mod pair;
mod config;
mod env;
mod error;
mod frame;
mod gym;
mod observation;
mod registry;
mod state;
mod check;
mod leaves;
mod normalize;
mod wrappers;
mod vector;

pub use atari::AtariConfig;
pub use agents::{get_agent_class, shuffled_within_classes};
pub use classic::{Acrobot, CartPole, MountainCar, MountainCarContinuous, Pendulum};
pub use pair::EnvPair;
pub use config::EnvConfig;
pub use env::{Env, Step};
pub use error::EnvError;
pub use frame::Frame;
pub use observation::{Info, Observation};
pub use registry::Registry;
pub use check::{CheckReport, check_env};
pub use normalize::{Normalization, Normalize, NormalizeConfig};
pub use wrappers::{ChannelOrder, ClipAction, EpisodeStatistics, FrameStack, RescaleAction, TimeLimit};
pub use vector::{Episode, SyncVecEnv, ThreadedVecEnv, VecEnv, VecStep};
