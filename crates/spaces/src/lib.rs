//! Gym spaces, samples, batches and their encoding.
//!
//! A [`Space`] says what an observation or an action may be, a [`Sample`] is one such value, and a
//! [`Batch`] holds many in contiguous, typed columns, one for each leaf of a nested space. Samples
//! and batches are buffers: make them once and write into them, and nothing allocates.
//!
//! # Draw samples and encode them for a network
//!
//! ```
//! use stoke_spaces::{Batch, Discrete, Sample, Space};
//!
//! let space = Space::from(Discrete::with_start(3, -1)?);
//! assert!(space.contains(&space.sample(&mut stoke_rng::Rng::new(7))));
//!
//! let mut batch = Batch::new(&space);
//! batch.push(&Sample::discrete(0))?;
//! batch.push(&Sample::discrete(1))?;
//!
//! let mut features = Vec::new();
//! space.encode(&batch, &mut features)?;
//! assert_eq!(features, [0.0, 1.0, 0.0, 0.0, 0.0, 1.0]);
//! # Ok::<(), stoke_spaces::Error>(())
//! ```
//!
//! # Stack, encode and decode Dict observations
//!
//! ```
//! use stoke_spaces::{Batch, Sample, Space};
//!
//! let space = Space::dict([
//!     ("position", Space::uniform_box(-1.0_f32, 1.0, &[2])?),
//!     ("mode", Space::discrete(3)?),
//! ])?;
//! let mut observation = Sample::zeros(&space);
//! observation.get_mut("position")?.set(&[0.5_f32, -0.5])?;
//! observation.get_mut("mode")?.set(&[2_i64])?;
//!
//! let mut batch = Batch::new(&space);
//! batch.extend([&observation])?;
//! let mut features = Vec::new();
//! space.encode(&batch, &mut features)?;
//! // Keys are sorted, so "mode" comes first.
//! assert_eq!(features, [0.0, 0.0, 1.0, 0.5, -0.5]);
//! assert_eq!(space.decode(&features, 1)?, batch);
//!
//! observation.get_mut("mode")?.set(&[7_i64])?;
//! let error = space.check(&observation).unwrap_err();
//! assert_eq!(error.to_string(), "at `mode`: 7 is outside 0..=2");
//! # Ok::<(), stoke_spaces::Error>(())
//! ```
//!
//! # Stack, select and squash with no space
//!
//! ```
//! use stoke_spaces::{Batch, Sample};
//!
//! let step = |t| Sample::dict([("a", Sample::discrete(t)), ("b", Sample::vector(&[t * 10, 0]))]);
//! let batch = Batch::stack(&[step(1)?, step(2)?, step(3)?])?;
//! assert_eq!(batch.get("a")?.as_slice::<i64>()?, [1, 2, 3]);
//!
//! assert_eq!(batch.to_sample(1)?, step(2)?);
//! assert_eq!(batch.select(0..1)?, Batch::from(step(1)?));
//! let ends = batch.select_mask(&[true, false, true])?;
//! assert_eq!(ends, batch.select([0, 2])?);
//! assert_eq!(ends.squash()?.as_slice::<f32>()?, [1.0, 10.0, 0.0, 3.0, 30.0, 0.0]);
//! # Ok::<(), stoke_spaces::Error>(())
//! ```
//!
//! # Draw only legal actions
//!
//! ```
//! use stoke_spaces::{Mask, Space};
//!
//! let legal = Mask::Allowed(vec![false, false, true]);
//! let action = Space::discrete(3)?.sample_masked(&legal, &mut stoke_rng::Rng::new(7))?;
//! assert_eq!(action.as_discrete()?, 2);
//! # Ok::<(), stoke_spaces::Error>(())
//! ```
//!
//! # Turn a network's output into actions
//!
//! ```
//! use stoke_spaces::{Batch, Space};
//!
//! let space = Space::uniform_box(-2.0_f32, 2.0, &[1])?;
//! let mut actions = Batch::zeros(&space, 3);
//! actions.set(&[0.5_f32, -7.0, 3.0])?;
//! space.clip(&mut actions)?;
//! assert_eq!(actions.as_slice::<f32>()?, [0.5, -2.0, 2.0]);
//! # Ok::<(), stoke_spaces::Error>(())
//! ```
//!
//! # Save a space
//!
//! Non-finite floats are spelled `"NaN"`, `"inf"` and `"-inf"`, and whatever is read is checked as
//! the constructors check it. Reading needs a self-describing format, such as JSON or YAML. A Dict
//! keeps its order, and nesting deeper than [`Space::MAX_DEPTH`] is refused.
//!
//! ```
//! use stoke_spaces::Space;
//!
//! let space = Space::uniform_box(0.0, f32::INFINITY, &[2])?;
//! let json = serde_json::to_string(&space)?;
//! assert_eq!(json, r#"{"type":"box","dtype":"f32","shape":[2],"low":0.0,"high":"inf"}"#);
//! assert_eq!(serde_json::from_str::<Space>(&json)?, space);
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

mod action_mask;
mod array;
mod batch;
mod box_space;
mod composite;
mod decoding;
mod discrete;
mod encoding;
mod error;
mod foreign;
mod image;
mod keys;
mod leading;
mod multi_binary;
mod multi_discrete;
mod number;
mod sample;
mod sampling;
mod saved;
mod space;
#[cfg(feature = "tensor")]
mod tensor;
mod tree;
mod values;
mod walk;

pub use batch::Batch;
pub use box_space::BoxSpace;
pub use composite::{DictSpace, TupleSpace};
pub use discrete::Discrete;
pub use error::{Error, Result};
pub use foreign::ForeignDType;
pub use image::Pixels;
pub use multi_binary::MultiBinary;
pub use multi_discrete::MultiDiscrete;
pub use sample::Sample;
pub use sampling::Mask;
pub use space::Space;
pub use stoke_rng::Rng;
pub use values::{DType, Element};
