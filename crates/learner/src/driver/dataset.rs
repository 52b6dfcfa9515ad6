//! Reads the arrays of an offline run.

use std::collections::BTreeMap;
use std::fmt::Display;
use std::path::{Path, PathBuf};

use burn::tensor::{self, TensorData};
use stoke_ckpt::Weights;
use stoke_envs::{Moments, Normalization, VecEnv};
use stoke_metrics::RunningMoments;
use stoke_rollout::{ReplayBuffer, TransitionArrays};
use stoke_spaces::{Batch, DType, Space};
use xxhash_rust::xxh3::Xxh3;

use crate::{Error, Result};

/// How far past -1 or 1 a rescaled action may lie for rounding.
const SLACK: f64 = 1e-4;

/// Transitions as an env gave and took them.
pub(super) struct Dataset {
    path: PathBuf,
    /// Before and after each step.
    observations: [Batch; 2],
    /// The arrays of the first, by their keys in the space.
    leaves: BTreeMap<String, TensorData>,
    actions: Vec<f64>,
    rewards: Vec<f32>,
    /// Whether each step terminated, and whether it was truncated.
    ends: [Vec<bool>; 2],
    /// A hash of all arrays.
    pub(super) digest: String,
}

/// A file that is being read.
struct Reader<'a> {
    path: &'a Path,
    file: Weights,
    rows: usize,
    hash: Xxh3,
}

fn invalid(path: &Path, fault: impl Display) -> Error {
    Error::Invalid(format!("{}: {fault}", path.display()))
}

impl Reader<'_> {
    /// An array with `width` numbers for each step.
    fn array(&mut self, key: &str, width: usize) -> Result<TensorData> {
        let data = self.file.tensor(key)?;
        if data.shape().first() != Some(&self.rows) || data.num_elements() != self.rows * width {
            let (shape, rows) = (data.shape().to_vec(), self.rows);
            return Err(invalid(
                self.path,
                format!("`{key}` has the shape {shape:?}, and needs {rows} rows of {width}"),
            ));
        }
        self.hash.update(data.as_bytes());
        Ok(data)
    }

    fn observations(
        &mut self,
        name: &str,
        space: &Space,
    ) -> Result<(Batch, BTreeMap<String, TensorData>)> {
        let (mut batch, mut arrays) = (Batch::zeros(space, self.rows), BTreeMap::new());
        for ((path, _), leaf) in space.leaves().into_iter().zip(batch.leaves_mut()) {
            let key = if path.is_empty() { name.to_owned() } else { format!("{name}.{path}") };
            let data = self.array(&key, leaf.row_shape().iter().product())?;
            let (found, wanted) = (data.shape().to_vec(), leaf.row_shape());
            let dtype = match leaf.dtype() {
                DType::F32 => tensor::DType::F32,
                DType::F64 => tensor::DType::F64,
                DType::U8 => tensor::DType::U8,
                DType::U16 => tensor::DType::U16,
                DType::U32 => tensor::DType::U32,
                DType::U64 => tensor::DType::U64,
                DType::I8 => tensor::DType::I8,
                DType::I16 => tensor::DType::I16,
                DType::I32 => tensor::DType::I32,
                _ => tensor::DType::I64,
            };
            let converted = data.clone().convert_dtype(dtype);
            let is_transposed = found.len() > 2 && found[1..] != *wanted;
            if is_transposed || !dtype.is_float() && !converted.iter::<f64>().eq(data.iter::<f64>())
            {
                return Err(invalid(
                    self.path,
                    format!(
                        "`{key}` does not hold the env's {} of the shape {wanted:?}",
                        dtype.name()
                    ),
                ));
            }
            leaf.as_mut_bytes()
                .map_err(stoke_rollout::Error::from)?
                .copy_from_slice(converted.as_bytes());
            arrays.insert(path, converted);
        }
        Ok((batch, arrays))
    }
}

impl Dataset {
    pub(super) fn open(path: &Path, envs: &dyn VecEnv) -> Result<Self> {
        let file = Weights::open(path)?;
        let rows = file.tensor("rewards")?.num_elements();
        if rows == 0 {
            return Err(invalid(path, "it holds no step"));
        }
        let (reader, space) =
            (&mut Reader { path, file, rows, hash: Xxh3::new() }, envs.observation_space());
        let ((before, leaves), (after, _)) = (
            reader.observations("observations", space)?,
            reader.observations("next_observations", space)?,
        );
        let width = Batch::zeros(envs.action_space(), 0)
            .leaves()
            .map(|leaf| leaf.row_shape().iter().product::<usize>())
            .sum();
        let actions = reader.array("actions", width)?.iter().collect();
        let rewards = reader.array("rewards", 1)?.iter().collect();
        let mut flags = |key| {
            Ok::<_, Error>(reader.array(key, 1)?.iter::<f32>().map(|flag| flag != 0.0).collect())
        };
        let ends = [flags("terminations")?, flags("truncations")?];
        let digest = format!("{:032x}", reader.hash.digest128());
        Ok(Self {
            path: path.to_owned(),
            observations: [before, after],
            leaves,
            actions,
            rewards,
            ends,
            digest,
        })
    }

    pub(super) fn len(&self) -> usize {
        self.rewards.len()
    }

    /// The statistics of its observations, for the leaves that `untrained` has.
    pub(super) fn statistics(&self, untrained: &Normalization) -> Result<Normalization> {
        let moments = |(path, _): (&str, &Moments)| {
            let data = &self.leaves[path];
            let mut columns = vec![RunningMoments::default(); data.num_elements() / self.len()];
            let width = columns.len();
            data.iter::<f64>().enumerate().for_each(|(at, value)| columns[at % width].push(value));
            let mean = columns.iter().filter_map(RunningMoments::mean).collect();
            let variance = columns.iter().filter_map(RunningMoments::population_variance).collect();
            (path.to_owned(), Moments { count: self.len() as f64, mean, variance })
        };
        let adopted = untrained.adopt(
            untrained.observations().map(moments).collect(),
            untrained.scaling(),
            None,
        );
        adopted.map_err(|error| invalid(&self.path, error))
    }

    /// Adds its transitions, with their actions as a policy gives them.
    pub(super) fn fill(
        self,
        buffer: &mut ReplayBuffer,
        space: &Space,
        is_squashed: bool,
    ) -> Result<()> {
        // Each element's offset and scale.
        let frames: Vec<(f64, f64)> = match space {
            Space::Box(bounds) if is_squashed => {
                let bounds = bounds.low().into_iter().zip(bounds.high());
                bounds
                    .map(|(low, high)| {
                        ((low + high) / 2.0, ((high - low) / 2.0).max(f64::MIN_POSITIVE))
                    })
                    .collect()
            }
            Space::Discrete(space) => vec![(space.start() as f64, 1.0)],
            Space::MultiDiscrete(space) => {
                space.start().iter().map(|&start| (start as f64, 1.0)).collect()
            }
            _ => vec![(0.0, 1.0)],
        };
        let mut actions = Vec::with_capacity(self.actions.len());
        for (&action, (offset, scale)) in self.actions.iter().zip(frames.iter().cycle()) {
            let own = (action - offset) / scale;
            if is_squashed && own.abs() > 1.0 + SLACK {
                return Err(invalid(
                    &self.path,
                    format!("its action {action} lies outside the env's {space}"),
                ));
            }
            actions.push(if is_squashed { own.clamp(-1.0, 1.0) } else { own } as f32);
        }
        let ([before, after], [terminated, truncated]) = (&self.observations, &self.ends);
        let arrays = TransitionArrays::new(before, &actions, &self.rewards, after)
            .with_ends(terminated, truncated);
        buffer.extend(arrays).map_err(|error| invalid(&self.path, error))
    }
}
