use std::collections::HashMap;
use std::fs::{self, File};
use std::io::{self, Seek, SeekFrom};
use std::path::Path;

use crate::file::{Records, named, open};
use crate::{Row, Sink};

const FIRST_HEADER: &[u8] = b"step,epoch\n";

/// Writes a table with the columns of [`JsonLines`](crate::JsonLines), and an empty cell where a
/// row has no value. NaN and the infinities are `NaN`, `inf` and `-inf`.
///
/// A key may appear late. The file is then replaced by a wider one in a single step, so a kill loses
/// no row. A name that a spreadsheet could take for a formula gets an apostrophe in front.
#[derive(Debug)]
pub struct Csv {
    records: Records,
    /// The position of each heading after `step` and `epoch`.
    columns: HashMap<String, usize>,
}

impl Csv {
    /// Starts a table at `path`, creating its folders.
    ///
    /// # Errors
    ///
    /// If the file cannot be created, or already has contents.
    pub fn create(path: impl AsRef<Path>) -> io::Result<Self> {
        let mut records = Records::create(path.as_ref())?;
        records.append(FIRST_HEADER)?;
        Ok(Self { records, columns: HashMap::new() })
    }

    /// Goes on with the file of a run that resumes at `step`, or creates it. Rows of later steps are
    /// removed, and so is a line that a kill cut short.
    ///
    /// # Errors
    ///
    /// If a file operation fails, or the file is some other table, which is then left as it is.
    pub fn resume(path: impl AsRef<Path>, step: u64) -> io::Result<Self> {
        let path = path.as_ref();
        open(path)
            .and_then(|_| Self::rewrite(path, step, Vec::new()))
            .map_err(|error| named("resume", path, error))
    }

    /// Replaces the file by its whole rows up to `last_step`, with the columns `added`.
    fn rewrite(path: &Path, last_step: u64, added: Vec<String>) -> io::Result<Self> {
        let old = fs::read(path)?;
        let (mut headings, body) = split_header(&old)?;
        headings.extend(added);
        let width = headings.len();

        let mut header = ::csv::Writer::from_writer(Vec::new());
        header.write_record(&headings)?;
        let mut new = header.into_inner().map_err(|error| error.into_error())?;
        for line in body.split_inclusive(|&byte| byte == b'\n') {
            // After a power cut, what was not yet on the disk can read as zeros.
            if !line.ends_with(b"\n") || line.contains(&0) {
                break;
            }
            let line = line.trim_ascii();
            if line.is_empty() {
                continue;
            }
            let mut cells = line.split(|&byte| byte == b',');
            let step = String::from_utf8_lossy(cells.next().unwrap_or_default());
            if step.trim_matches('"').parse().is_ok_and(|step: u64| step > last_step) {
                break;
            }
            new.extend(line);
            new.extend((1 + cells.count()..width).map(|_| b','));
            new.push(b'\n');
        }

        let columns: HashMap<_, _> = headings.into_iter().skip(2).zip(0..).collect();
        if columns.len() + 2 < width {
            return Err(io::Error::new(io::ErrorKind::InvalidData, "two columns have one name"));
        }
        stoke_files::write_atomic(path, new).map_err(io::Error::other)?;
        let mut file = File::options().write(true).open(path)?;
        file.seek(SeekFrom::End(0))?;
        Ok(Self { records: Records::new(file, path)?, columns })
    }
}

impl Sink for Csv {
    fn write(&mut self, row: &Row) -> io::Result<()> {
        let values: Vec<_> =
            row.columns().into_iter().map(|(name, value)| (heading(name), value)).collect();
        let headings = values.iter().map(|(heading, _)| heading);
        let added: Vec<_> = headings.filter(|h| !self.columns.contains_key(*h)).cloned().collect();
        if !added.is_empty() {
            let path = self.records.path();
            *self = Self::rewrite(path, u64::MAX, added)
                .map_err(|error| named("add a column to", path, error))?;
        }
        let mut cells = vec![String::new(); self.columns.len()];
        for (heading, value) in values {
            let column = self.columns.get(&heading).ok_or_else(|| {
                named("write", self.records.path(), io::Error::other("its header was changed"))
            })?;
            cells[*column] = format!(",{value:?}");
        }
        let mut line = format!("{},{}", row.step, row.epoch);
        line.extend(cells.iter().map(|cell| if cell.is_empty() { "," } else { cell }));
        line.push('\n');
        self.records.append(line.as_bytes())
    }

    fn flush(&mut self) -> io::Result<()> {
        self.records.sync()
    }

    fn file(&self) -> Option<&File> {
        Some(self.records.file())
    }
}

/// A name that already starts with an apostrophe gets another, so that names stay distinct.
fn heading(name: String) -> String {
    let is_risky = name.starts_with(['=', '+', '-', '@', '\'']) || name.trim_start() != name;
    if is_risky { format!("'{name}") } else { name }
}

fn split_header(bytes: &[u8]) -> io::Result<(Vec<String>, &[u8])> {
    let is_unfinished = FIRST_HEADER.starts_with(bytes) || bytes.iter().all(|&byte| byte == 0);
    let bytes = if is_unfinished { FIRST_HEADER } else { bytes };
    let bytes = bytes.strip_prefix("\u{feff}".as_bytes()).unwrap_or(bytes);
    let mut reader = ::csv::Reader::from_reader(bytes);
    let headings: Vec<_> = reader.headers()?.iter().map(String::from).collect();
    if !headings.iter().take(2).eq(["step", "epoch"]) {
        let why = "its first columns are not `step` and `epoch`, with a comma between";
        return Err(io::Error::new(io::ErrorKind::InvalidData, why));
    }
    Ok((headings, &bytes[reader.position().byte() as usize..]))
}
