//! One serde value as a JSON file or stream.

use std::io::{self, Read, Write};
use std::path::{Path, PathBuf};

use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::{Error, Result, json};
use stoke_files::replace::{self, Disk, Os};

const SUFFIX: &str = "json";
const MAX_BYTES: u64 = 1 << 30;
/// The most that `serde_json` reads.
const MAX_DEPTH: usize = 127;

/// Saves `value` as [`json`] does, so NaN and the infinities survive, and as safely as
/// [`write_atomic`](crate::write_atomic). A path without a suffix gets `.json`. Returns the path.
///
/// ```
/// use stoke_ckpt::{load_value, save_value};
/// # let folder = tempfile::tempdir()?;
///
/// let path = folder.path().join("stats/bounds");
/// assert!(save_value(&path, &[0.5, f64::INFINITY])?.ends_with("stats/bounds.json"));
/// assert_eq!(load_value::<Vec<f64>>(&path)?, [0.5, f64::INFINITY]);
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
///
/// # Errors
///
/// If a file operation fails, JSON cannot express the value, or it takes more than 1 GiB or 127
/// levels of nesting.
#[doc(alias = "save_to_pkl")]
pub fn save_value<T: Serialize + ?Sized>(path: impl AsRef<Path>, value: &T) -> Result<PathBuf> {
    let path = with_default_suffix(path.as_ref());
    save_on(&Os, &path, value)?;
    Ok(path)
}

/// Loads what [`save_value`] saved for `path`. If there is no such file, a path without a suffix is
/// tried as it is, and one with a suffix is tried with `.json` added.
///
/// # Errors
///
/// If there is no such file, it is larger than 1 GiB, or it does not hold a `T`.
#[doc(alias = "load_from_pkl")]
pub fn load_value<T: DeserializeOwned>(path: impl AsRef<Path>) -> Result<T> {
    let path = path.as_ref();
    let names = [with_default_suffix(path), path.into(), path.with_added_extension(SUFFIX)];
    load_on(&Os, names.iter().find(|name| name.is_file()).unwrap_or(&names[0]))
}

/// [`save_value`] to a stream, which is flushed.
///
/// ```
/// let mut bytes = Vec::new();
/// stoke_ckpt::write_value(&mut bytes, &f32::NAN)?;
/// assert!(stoke_ckpt::read_value::<f32>(&bytes[..])?.is_nan());
/// # Ok::<(), stoke_ckpt::Error>(())
/// ```
///
/// # Errors
///
/// If the stream fails, or [`save_value`] would refuse the value.
pub fn write_value<T: Serialize + ?Sized>(mut out: impl Write, value: &T) -> Result<()> {
    let written = out.write_all(encode(value)?.as_bytes()).and_then(|()| out.flush());
    written.map_err(|cause| Error::Stream { action: "write", cause })
}

/// [`load_value`] from a stream, which is read to its end.
///
/// # Errors
///
/// If the stream fails, is longer than 1 GiB, or does not hold exactly one `T`.
pub fn read_value<T: DeserializeOwned>(input: impl Read) -> Result<T> {
    let text = read_text(input).map_err(|cause| Error::Stream { action: "read", cause })?;
    Ok(json::from_str(&text)?)
}

/// Replaces the file at `path` with `bytes`, creating its folders. Whenever the process or the machine dies, the file is whole:
/// old or new. No backup is kept.
///
/// # Errors
///
/// If a file operation fails, or `path` names something other than a regular file.
pub fn write_atomic(path: impl AsRef<Path>, bytes: impl AsRef<[u8]>) -> Result<()> {
    Ok(stoke_files::write_atomic(path, bytes)?)
}

pub(crate) fn save_on<T: Serialize + ?Sized>(
    disk: &impl Disk,
    path: &Path,
    value: &T,
) -> Result<()> {
    let text = encode(value).map_err(in_file("save", path))?;
    Ok(replace::replace_on(disk, path, |out| out.write_all(text.as_bytes()))?)
}

pub(crate) fn load_on<T: DeserializeOwned>(disk: &impl Disk, path: &Path) -> Result<T> {
    let text = disk.open(path).and_then(|file| {
        check_size(file.metadata()?.len())?;
        read_text(file)
    });
    json::from_str(&text.map_err(Error::io("read", path))?).map_err(in_file("read", path))
}

pub(crate) fn is_absent(error: &Error) -> bool {
    matches!(error, Error::Io { cause, .. } if cause.kind() == io::ErrorKind::NotFound)
}

fn with_default_suffix(path: &Path) -> PathBuf {
    if path.extension().is_some() { path.into() } else { path.with_added_extension(SUFFIX) }
}

fn in_file<E: std::fmt::Display>(action: &str, path: &Path) -> impl FnOnce(E) -> Error {
    move |error| Error::Json { reason: format!("cannot {action} {}: {error}", path.display()) }
}

/// Refuses what could not be read back.
fn encode<T: Serialize + ?Sized>(value: &T) -> Result<String> {
    let text = json::to_string(value)? + "\n";
    check_size(text.len() as u64).map_err(|error| Error::Json { reason: error.to_string() })?;
    if depth(&text) > MAX_DEPTH {
        return Err(Error::Json { reason: format!("more than {MAX_DEPTH} levels of nesting") });
    }
    Ok(text)
}

/// How deeply valid JSON is nested.
fn depth(text: &str) -> usize {
    let (mut level, mut deepest, mut in_string) = (0, 0, false);
    let mut bytes = text.bytes();
    while let Some(byte) = bytes.next() {
        match byte {
            b'\\' => _ = bytes.next(),
            b'"' => in_string = !in_string,
            b'[' | b'{' if !in_string => level += 1,
            b']' | b'}' if !in_string => level -= 1,
            _ => {}
        }
        deepest = deepest.max(level);
    }
    deepest
}

fn read_text(input: impl Read) -> io::Result<String> {
    let text = io::read_to_string(input.take(MAX_BYTES + 1))?;
    check_size(text.len() as u64)?;
    Ok(text)
}

fn check_size(bytes: u64) -> io::Result<()> {
    if bytes > MAX_BYTES {
        return Err(io::Error::new(io::ErrorKind::FileTooLarge, "the value is larger than 1 GiB"));
    }
    Ok(())
}
