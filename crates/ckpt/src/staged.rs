//! The half of a save that waits for the disk.

use stoke_files::replace::{self, Os};

use crate::{Result, Versions};

/// A checkpoint in a temporary file, from [`Writer::stage`](crate::Writer::stage) or [`Versions::stage`].
///
/// Dropping it removes that file. Commit it before the next save to the same path, which would remove it too.
///
/// ```
/// use stoke_ckpt::{Checkpoint, Writer};
/// # let folder = tempfile::tempdir()?;
/// # let path = folder.path().join("state.safetensors");
///
/// let mut writer = Writer::new();
/// writer.part("progress", 1)?.value(&12)?;
/// let staged = writer.stage(&path)?;
/// assert!(!path.exists());
///
/// let saving = std::thread::spawn(|| staged.commit());
/// // Training goes on here.
/// saving.join().unwrap()?;
/// assert_eq!(Checkpoint::open(&path)?.part("progress", 1)?.value::<u64>()?, 12);
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[derive(Debug)]
#[must_use = "the checkpoint is not saved until it is committed"]
pub struct Staged {
    pub(crate) file: replace::Staged<'static, Os>,
    /// The versions that it is to join, and its epoch.
    pub(crate) version: Option<(Versions, u64)>,
}

impl Staged {
    /// Waits until the disk has the checkpoint, and puts it in its place.
    ///
    /// # Errors
    ///
    /// As the `save` that this is a half of.
    pub fn commit(self) -> Result<()> {
        self.file.commit()?;
        self.version.map_or(Ok(()), |(versions, epoch)| versions.tidy(&Os, epoch, f64::NAN))
    }
}
