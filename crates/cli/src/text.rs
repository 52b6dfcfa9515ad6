//! Users' files as text, and their names for runs.

use std::fs::File;
use std::io::Read;
use std::path::Path;

use anyhow::{Result, ensure};

/// UTF-8, or UTF-16 with its byte-order mark, as spreadsheets save "Unicode text".
pub(crate) fn read(path: &Path, most_mib: u64) -> Result<String> {
    let mut bytes = Vec::new();
    File::open(path)?.take((most_mib << 20) + 1).read_to_end(&mut bytes)?;
    ensure!(bytes.len() as u64 <= most_mib << 20, "it is larger than the limit of {most_mib} MiB");
    let (text, _, is_malformed) = encoding_rs::UTF_8.decode(&bytes);
    ensure!(
        !is_malformed && !text.contains('\0'),
        "it is not text in UTF-8 or UTF-16; save it as CSV UTF-8"
    );
    Ok(text.trim_start_matches('\u{feff}').replace("\r\n", "\n").replace('\r', "\n"))
}

/// What stands before a run's number.
pub(crate) const RUN_WORDS: [&str; 8] =
    ["seed", "run", "trial", "rep", "score", "return", "s", "r"];

/// Whether it is a whole number, perhaps after one of [`RUN_WORDS`], as in `seed 3` and `Run_2`.
pub(crate) fn names_a_run(name: &str) -> bool {
    let word = name.trim_end_matches(|c: char| c.is_ascii_digit());
    let is_numbered = word.len() < name.len();
    let word = word.trim_matches([' ', '_', '-', '=', '#']).to_lowercase();
    is_numbered && (word.is_empty() || RUN_WORDS.contains(&&word[..]))
}
