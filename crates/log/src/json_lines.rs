use std::fs::{self, File};
use std::io::{self, Seek, SeekFrom, Write};
use std::path::{Path, PathBuf};

use serde::Deserialize;
use serde::ser::{Serialize, SerializeMap, Serializer};

use crate::{Row, Sink};

/// Writes one JSON object a line: `step`, `epoch`, then each key, and `KEY_std` where there is one.
///
/// NaN and the infinities are the strings `"NaN"`, `"inf"` and `"-inf"`. A name that is taken, as
/// by a metric called `step`, gets an underscore appended. Each row goes to the operating system at
/// once, so a killed process loses no row that it had finished.
#[derive(Debug)]
pub struct JsonLines {
    file: File,
    path: PathBuf,
    /// Where the last whole line ends.
    len: u64,
}

impl JsonLines {
    /// Starts a log at `path`, creating its folders.
    ///
    /// # Errors
    ///
    /// If the file cannot be created, or already has contents.
    pub fn create(path: impl AsRef<Path>) -> io::Result<Self> {
        let path = path.as_ref();
        let file = create_empty(path).map_err(|error| named("create", path, error))?;
        Ok(Self { file, path: path.into(), len: 0 })
    }

    /// Goes on with the file of a run that resumes at `step`, or creates it. Rows of later steps are
    /// removed, and so is a line that a kill cut short.
    ///
    /// # Errors
    ///
    /// If a file operation fails.
    pub fn resume(path: impl AsRef<Path>, step: u64) -> io::Result<Self> {
        #[derive(Deserialize)]
        struct Line {
            step: u64,
        }
        let path = path.as_ref();
        let is_later =
            |line: &str| stoke_ckpt::json::from_str(line).is_ok_and(|line: Line| line.step > step);
        let mut file =
            crate::rewind(path, is_later).map_err(|error| named("resume", path, error))?;
        Ok(Self { len: file.stream_position()?, file, path: path.into() })
    }

    fn append(&mut self, line: &[u8]) -> io::Result<()> {
        if let Err(error) = self.file.write_all(line) {
            // A full disk can take half a line, which would spoil the next one too.
            let _ = self.file.set_len(self.len);
            let _ = self.file.seek(SeekFrom::Start(self.len));
            return Err(error);
        }
        self.len += line.len() as u64;
        Ok(())
    }
}

impl Sink for JsonLines {
    fn write(&mut self, row: &Row) -> io::Result<()> {
        let line = stoke_ckpt::json::to_string(&Flat(row)).map_err(io::Error::other)? + "\n";
        self.append(line.as_bytes()).map_err(|error| named("write", &self.path, error))
    }

    fn flush(&mut self) -> io::Result<()> {
        self.file.sync_data().map_err(|error| named("sync", &self.path, error))
    }
}

fn create_empty(path: &Path) -> io::Result<File> {
    path.parent().map_or(Ok(()), fs::create_dir_all)?;
    let file = File::options().write(true).create(true).truncate(false).open(path)?;
    if file.metadata()?.len() > 0 {
        return Err(io::Error::new(io::ErrorKind::AlreadyExists, "it exists and is not empty"));
    }
    Ok(file)
}

fn named(action: &str, path: &Path, error: io::Error) -> io::Error {
    io::Error::new(error.kind(), format!("cannot {action} {}: {error}", path.display()))
}

struct Flat<'a>(&'a Row);

impl Serialize for Flat<'_> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let mut map = serializer.serialize_map(None)?;
        map.serialize_entry("step", &self.0.step)?;
        map.serialize_entry("epoch", &self.0.epoch)?;
        for (name, value) in self.0.columns() {
            map.serialize_entry(&name, &value)?;
        }
        map.end()
    }
}
