//! From a file's bytes to text.

use std::fs::File;
use std::io::Read;
use std::path::Path;

use super::{Error, Origin};

const MAX_LEN: usize = 1 << 20;

pub(super) fn check_len(len: usize, origin: &Origin) -> Result<(), Error> {
    if len > MAX_LEN {
        return Err(origin.error(format!("a config may have at most {} MiB", MAX_LEN >> 20)));
    }
    Ok(())
}

pub(super) fn read(path: &Path, origin: &Origin) -> Result<String, Error> {
    let mut bytes = Vec::new();
    File::open(path)
        .and_then(|file| file.take(MAX_LEN as u64 + 1).read_to_end(&mut bytes))
        .map_err(|cause| Error::Io { path: path.into(), cause })?;
    check_len(bytes.len(), origin)?;
    decode(&bytes, origin)
}

/// Tells the encoding as the YAML specification does: by a byte-order mark, or by the zero bytes
/// of an ASCII first character.
fn decode(bytes: &[u8], origin: &Origin) -> Result<String, Error> {
    let text = match bytes {
        [0, 0, 0xfe, 0xff, ..] | [0, 0, 0, _, ..] => utf32(bytes, u32::from_be_bytes),
        [0xff, 0xfe, 0, 0, ..] | [_, 0, 0, 0, ..] => utf32(bytes, u32::from_le_bytes),
        [0xfe, 0xff, ..] | [0, _, ..] => utf16(bytes, u16::from_be_bytes),
        [0xff, 0xfe, ..] | [_, 0, ..] => utf16(bytes, u16::from_le_bytes),
        _ => {
            return str::from_utf8(bytes).map(String::from).map_err(|error| {
                let breaks = bytes[..error.valid_up_to()].iter().filter(|&&byte| byte == b'\n');
                origin
                    .on_line(breaks.count() + 1)
                    .error("this is not UTF-8; save the file as UTF-8")
            });
        }
    };
    text.ok_or_else(|| origin.error("this is not text in UTF-8, UTF-16 or UTF-32"))
}

fn utf16(bytes: &[u8], unit: fn([u8; 2]) -> u16) -> Option<String> {
    let (units, []) = bytes.as_chunks() else { return None };
    char::decode_utf16(units.iter().copied().map(unit)).map(Result::ok).collect()
}

fn utf32(bytes: &[u8], unit: fn([u8; 4]) -> u32) -> Option<String> {
    let (units, []) = bytes.as_chunks() else { return None };
    units.iter().copied().map(unit).map(char::from_u32).collect()
}
