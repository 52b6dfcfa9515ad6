use std::io;
use std::path::{Path, PathBuf};

/// The result of this crate's functions.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// Why a save or a load failed. The message is complete: it includes any cause.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// A file operation failed.
    #[error("cannot {action} {path}: {cause}")]
    #[non_exhaustive]
    Io {
        /// The operation, such as `write`.
        action: &'static str,
        /// The file or folder.
        path: PathBuf,
        /// What the operating system reported.
        cause: io::Error,
    },
    /// The file was cut short or changed, or never was a checkpoint.
    #[error("{path} is damaged or is not a Stoke checkpoint: {reason}")]
    #[non_exhaustive]
    Damaged {
        /// The file.
        path: PathBuf,
        /// The check that it failed.
        reason: String,
    },
    /// Neither a checkpoint nor its backup can be read.
    #[error("{file}; its backup is of no use either: {backup}")]
    #[non_exhaustive]
    BackupFailed {
        /// What is wrong with the checkpoint.
        file: Box<Error>,
        /// What is wrong with the backup.
        backup: Box<Error>,
    },
    /// The file is whole, but its format is newer than this release.
    #[error("{path} has format version {found}, and this release reads up to version {supported}")]
    #[non_exhaustive]
    NewerFormat {
        /// The file.
        path: PathBuf,
        /// The file's format version.
        found: u32,
        /// The newest version that can be read.
        supported: u32,
    },
    /// A part is newer than the code that asked for it.
    #[error(
        "part `{part}` of {path} has version {found}, and this release reads up to version {supported}"
    )]
    #[non_exhaustive]
    NewerPart {
        /// The file.
        path: PathBuf,
        /// The part's name.
        part: String,
        /// The part's version.
        found: u32,
        /// The newest version that can be read.
        supported: u32,
    },
    /// The file lacks a part, an array or a value.
    #[error("{path} has no {what}")]
    #[non_exhaustive]
    Missing {
        /// The file.
        path: PathBuf,
        /// What was asked for.
        what: String,
    },
    /// A part's value or array does not fit the type or the buffer given for it.
    #[error("cannot read `{name}` from {path}: {reason}")]
    #[non_exhaustive]
    Mismatch {
        /// The file.
        path: PathBuf,
        /// The name of the part or the array.
        name: String,
        /// What was found, and what was expected.
        reason: String,
    },
    /// A writer that takes only finite numbers met another.
    #[error("`{name}` holds {value}, and was not saved")]
    #[non_exhaustive]
    NotFinite {
        /// The part and the path of the array.
        name: String,
        /// The first such number.
        value: f64,
    },
    /// Something given to a [`Writer`](crate::Writer) cannot go into a checkpoint.
    #[error("cannot save `{name}`: {reason}")]
    #[non_exhaustive]
    Invalid {
        /// The name of the part or the array.
        name: String,
        /// The rule that it breaks.
        reason: String,
    },
    /// A stream failed.
    #[error("cannot {action} the stream: {cause}")]
    #[non_exhaustive]
    Stream {
        /// `read` or `write`.
        action: &'static str,
        /// What the stream reported.
        cause: io::Error,
    },
    /// A setting is out of range.
    #[error("invalid `{name}`: {reason}")]
    #[non_exhaustive]
    Setting {
        /// The setting.
        name: &'static str,
        /// What was given, and what was expected.
        reason: &'static str,
    },
    /// An epoch was saved, but its metric was not recorded or older epochs were not removed.
    #[error("{saved} is saved, but the rotation failed: {cause}")]
    #[non_exhaustive]
    Rotation {
        /// The new checkpoint, which is whole.
        saved: PathBuf,
        /// What failed.
        cause: Box<Error>,
    },
    /// A function of [`json`](crate::json) failed.
    #[error("{reason}")]
    #[non_exhaustive]
    Json {
        /// What went wrong, and at which key.
        reason: String,
    },
}

impl From<stoke_files::Error> for Error {
    fn from(error: stoke_files::Error) -> Self {
        match error {
            stoke_files::Error::Io { action, path, cause } => Self::Io { action, path, cause },
            stoke_files::Error::Json { reason } => Self::Json { reason },
        }
    }
}

impl Error {
    /// An argument for `map_err` that names the operation and its file.
    pub(crate) fn io(action: &'static str, path: &Path) -> impl FnOnce(io::Error) -> Self {
        move |cause| Self::Io { action, path: path.into(), cause }
    }

    pub(crate) fn invalid(name: &str, reason: impl ToString) -> Self {
        Self::Invalid { name: name.into(), reason: reason.to_string() }
    }
}
