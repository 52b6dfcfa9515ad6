//! A file of either kind that holds weights.

use std::path::Path;

use crate::{Checkpoint, Error, Result, Weights};

/// What a file holds, for a program that takes both Stoke's checkpoints and PyTorch's files.
#[derive(Debug)]
pub enum Contents {
    /// One of Stoke's checkpoints.
    Checkpoint(Checkpoint),
    /// One of PyTorch's files, or a plain safetensors file.
    Weights(Weights),
}

impl Contents {
    /// Opens this very file, and never its backup.
    ///
    /// # Errors
    ///
    /// If it cannot be read as either.
    pub fn open(file: impl AsRef<Path>) -> Result<Self> {
        match Checkpoint::open_strict(&file) {
            Err(Error::Damaged { path, reason }) => Weights::open(file)
                .map(Self::Weights)
                .map_err(|other| Error::Damaged { path, reason: format!("{reason}\n{other}") }),
            opened => opened.map(Self::Checkpoint),
        }
    }
}
