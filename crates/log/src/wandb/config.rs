use std::path::PathBuf;

use serde_json::Value;

/// Which run a [`Wandb`](crate::Wandb) sink feeds. The SDK's own environment variables, such as
/// `WANDB_API_KEY` and `WANDB_MODE`, apply as well.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct WandbConfig {
    pub(super) project: String,
    pub(super) dir: PathBuf,
    pub(super) name: Option<String>,
    pub(super) entity: Option<String>,
    pub(super) config: Value,
    pub(super) resume_step: Option<u64>,
}

impl WandbConfig {
    /// A new run in `project`, which keeps its id and its files in `dir`.
    pub fn new(project: impl Into<String>, dir: impl Into<PathBuf>) -> Self {
        let (project, dir) = (project.into(), dir.into());
        Self { project, dir, name: None, entity: None, config: Value::Null, resume_step: None }
    }

    /// Sets the name that W&B shows.
    #[must_use]
    pub fn with_name(mut self, name: impl Into<String>) -> Self {
        self.name = Some(name.into());
        self
    }

    /// Sets the user or team that owns the project.
    #[must_use]
    pub fn with_entity(mut self, entity: impl Into<String>) -> Self {
        self.entity = Some(entity.into());
        self
    }

    /// Sets the hyperparameters, as a JSON object.
    #[must_use]
    pub fn with_config(mut self, config: Value) -> Self {
        self.config = config;
        self
    }

    /// Goes on from a checkpoint at `step`, in the W&B run whose id is in the folder, or in a new one
    /// if there is none. W&B cannot take rows back, so rows of steps that it has are passed over.
    #[must_use]
    pub fn with_resume_step(mut self, step: u64) -> Self {
        self.resume_step = Some(step);
        self
    }
}
