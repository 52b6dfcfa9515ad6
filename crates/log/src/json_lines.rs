use std::fs::File;
use std::io;
use std::path::Path;

use serde::Deserialize;
use serde::ser::{Serialize, SerializeMap, Serializer};

use crate::file::{Records, named};
use crate::{Row, Sink};

/// Writes one JSON object a line: `step`, `epoch`, then each key, and `KEY_std` where there is one.
///
/// NaN and the infinities are the strings `"NaN"`, `"inf"` and `"-inf"`. A name that is taken, as
/// by a metric called `step`, gets an underscore appended. Each row goes to the operating system at
/// once, so a killed process loses no row that it had finished.
#[derive(Debug)]
pub struct JsonLines(Records);

impl JsonLines {
    /// Starts a log at `path`, creating its folders.
    ///
    /// # Errors
    ///
    /// If the file cannot be created, or already has contents.
    pub fn create(path: impl AsRef<Path>) -> io::Result<Self> {
        Records::create(path.as_ref()).map(Self)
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
            |line: &str| stoke_files::json::from_str(line).is_ok_and(|line: Line| line.step > step);
        let file = crate::rewind(path, is_later).map_err(|error| named("resume", path, error))?;
        Records::new(file, path).map(Self)
    }

    /// Reads a log back, with each `KEY_std` as the standard deviation of its `KEY`.
    ///
    /// Blank lines, CRLF, a byte order mark and a last line that a kill cut short are passed over. A
    /// line without `epoch` is in epoch 0.
    ///
    /// # Errors
    ///
    /// If the file cannot be read, or a line is not an object of numbers with a `step`, or is longer
    /// than 64 MiB. The message gives the line's number.
    pub fn read(path: impl AsRef<Path>) -> io::Result<Vec<Row>> {
        let mut rows = Vec::new();
        crate::read::each_row(path.as_ref(), |row| rows.push(row)).map(|()| rows)
    }
}

impl Sink for JsonLines {
    fn write(&mut self, row: &Row) -> io::Result<()> {
        let line = stoke_files::json::to_string(&Flat(row)).map_err(io::Error::other)? + "\n";
        self.0.append(line.as_bytes())
    }

    fn flush(&mut self) -> io::Result<()> {
        self.0.sync()
    }

    fn file(&self) -> Option<&File> {
        Some(self.0.file())
    }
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
