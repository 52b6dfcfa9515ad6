//! From a file's bytes to text.

use std::fs::File;
use std::io::Read;
use std::path::Path;

use encoding_rs::{Encoding, UTF_8, UTF_16BE, UTF_16LE};

use crate::{Error, Origin};

const MAX_LEN: usize = 1 << 20;

pub(crate) fn check_len(len: usize, origin: &Origin) -> Result<(), Error> {
    if len > MAX_LEN {
        return Err(origin.error(format!("a config may have at most {} MiB", MAX_LEN >> 20)));
    }
    Ok(())
}

pub(crate) fn read(path: &Path, origin: &Origin) -> Result<String, Error> {
    let mut bytes = Vec::new();
    File::open(path)
        .and_then(|file| file.take(MAX_LEN as u64 + 1).read_to_end(&mut bytes))
        .map_err(|cause| Error::Io { path: path.into(), cause })?;
    check_len(bytes.len(), origin)?;
    decode(&bytes, origin)
}

/// YAML and JSON may be in UTF-32, and in UTF-16 with no byte-order mark. Their zero bytes tell which.
fn decode(bytes: &[u8], origin: &Origin) -> Result<String, Error> {
    let not_text = || origin.error("this is not text in UTF-8, UTF-16 or UTF-32");
    let unmarked = match bytes {
        [0, 0, ..] => return utf32(bytes, u32::from_be_bytes).ok_or_else(not_text),
        [_, _, 0, 0, ..] => return utf32(bytes, u32::from_le_bytes).ok_or_else(not_text),
        [0, _, ..] => UTF_16BE,
        [_, 0, ..] => UTF_16LE,
        _ => UTF_8,
    };
    match unmarked.decode(bytes) {
        (text, _, false) => Ok(text.into_owned()),
        (_, encoding, _) if encoding == UTF_8 => {
            let breaks =
                bytes[..Encoding::utf8_valid_up_to(bytes)].iter().filter(|&&it| it == b'\n');
            Err(origin
                .on_line(breaks.count() + 1)
                .error("this is not UTF-8; save the file as UTF-8"))
        }
        _ => Err(not_text()),
    }
}

/// The one encoding that `encoding_rs` lacks.
fn utf32(bytes: &[u8], unit: fn([u8; 4]) -> u32) -> Option<String> {
    let (units, []) = bytes.as_chunks() else { return None };
    units.iter().copied().map(unit).map(char::from_u32).collect()
}
