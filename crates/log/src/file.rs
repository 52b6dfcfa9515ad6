//! What the sinks that write files have in common.

use std::fs::{self, File};
use std::io::{self, Seek, SeekFrom, Write};
use std::path::{Path, PathBuf};

/// A file that grows by whole records.
#[derive(Debug)]
pub(crate) struct Records {
    file: File,
    path: PathBuf,
    /// Where the last whole record ends.
    len: u64,
}

impl Records {
    /// Goes on at the position of `file`.
    pub(crate) fn new(mut file: File, path: &Path) -> io::Result<Self> {
        Ok(Self { len: file.stream_position()?, file, path: path.into() })
    }

    /// Starts a file and its folders, unless it already has contents.
    pub(crate) fn create(path: &Path) -> io::Result<Self> {
        let create = || {
            let file = open(path)?;
            if file.metadata()?.len() > 0 {
                let kind = io::ErrorKind::AlreadyExists;
                return Err(io::Error::new(kind, "it exists and is not empty"));
            }
            Self::new(file, path)
        };
        create().map_err(|error| named("create", path, error))
    }

    pub(crate) fn path(&self) -> &Path {
        &self.path
    }

    pub(crate) fn file(&self) -> &File {
        &self.file
    }

    pub(crate) fn append(&mut self, record: &[u8]) -> io::Result<()> {
        if let Err(error) = self.file.write_all(record) {
            // A full disk can take half a record, which would spoil the next one too.
            let _ = cut(&mut self.file, self.len);
            return Err(named("write", &self.path, error));
        }
        self.len += record.len() as u64;
        Ok(())
    }

    pub(crate) fn sync(&self) -> io::Result<()> {
        self.file.sync_data().map_err(|error| named("sync", &self.path, error))
    }
}

/// Opens a file for reading and writing, or creates it and its folders.
pub(crate) fn open(path: &Path) -> io::Result<File> {
    path.parent().map_or(Ok(()), fs::create_dir_all)?;
    File::options().read(true).write(true).create(true).truncate(false).open(path)
}

/// Keeps `len` bytes, and moves to their end.
pub(crate) fn cut(file: &mut File, len: u64) -> io::Result<()> {
    file.set_len(len)?;
    file.seek(SeekFrom::Start(len)).map(drop)
}

pub(crate) fn named(action: &str, path: &Path, error: io::Error) -> io::Error {
    io::Error::new(error.kind(), format!("cannot {action} {}: {error}", path.display()))
}
