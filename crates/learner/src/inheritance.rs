//! What a run takes over from a file, besides its policy.

use burn::module::Module;
use stoke_ckpt::Contents;
use stoke_envs::Normalization;
use stoke_rollout::Collector;

use crate::Result;

/// The file of a run's `init_from`, for [`Agent::inherit`](crate::Agent::inherit).
#[derive(Debug)]
pub struct Inheritance {
    contents: Contents,
    statistics: Option<Normalization>,
}

impl Inheritance {
    /// A run makes its own; this is for a loop or a test of yours. `statistics` are those that the training envs
    /// should have.
    pub fn new(contents: Contents, statistics: Option<Normalization>) -> Self {
        Self { contents, statistics }
    }

    /// Gives the training envs the file's statistics, if both have some.
    ///
    /// # Errors
    ///
    /// If those do not fit the envs.
    pub fn normalize(&self, collector: &mut Collector) -> Result<()> {
        Ok(self.statistics.iter().try_for_each(|it| collector.set_normalization(it))?)
    }

    /// Loads the checkpoint's part of this name, or the weights under it. If the file has none that fits, `module`
    /// stays as it is, with a warning.
    pub fn load(&self, name: &str, module: &mut impl Module) {
        let loaded = match &self.contents {
            Contents::Checkpoint(file) => file.part(name, 1).and_then(|it| it.load_into(module)),
            Contents::Weights(file) => file.subtree(name).and_then(|it| it.load_into(module)),
        };
        if let Err(error) = loaded {
            tracing::warn!("`{name}` starts untrained: {error}");
        }
    }
}
