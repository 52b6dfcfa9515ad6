//! Cutting a log back to a checkpoint.

use std::fs::File;
use std::io::{self, BufRead, BufReader};
use std::path::Path;

use crate::file::{cut, open};

/// Opens a log of lines for a run that resumes, or creates it, and returns it ready for appending.
///
/// The file is cut before the first line that `is_later` than the checkpoint, or that a kill or a crash
/// left unfinished. Flush the log before each checkpoint, and it will hold no row twice and lack none.
///
/// # Errors
///
/// If a file operation fails.
pub fn rewind(path: impl AsRef<Path>, mut is_later: impl FnMut(&str) -> bool) -> io::Result<File> {
    let mut file = open(path.as_ref())?;
    let (mut reader, mut line, mut len) = (BufReader::new(&file), Vec::new(), 0);
    while reader.read_until(b'\n', &mut line)? > 0 {
        // After a power cut, what was not yet on the disk can read as zeros.
        if !line.ends_with(b"\n") || line.contains(&0) || is_later(&String::from_utf8_lossy(&line))
        {
            break;
        }
        len += line.len() as u64;
        line.clear();
    }
    cut(&mut file, len)?;
    Ok(file)
}
