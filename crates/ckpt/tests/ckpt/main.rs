//! Tests of the public API.

mod backup;
mod damage;
mod format;
mod value;
mod versions;

use std::fs;
use std::path::Path;

use stoke_ckpt::{Checkpoint, DType, Writer};

/// Saves a small checkpoint that can be told from others by its generation.
fn save(path: &Path, generation: u8) {
    let bytes = [generation; 24];
    let mut writer = Writer::new();
    let part = writer.part("state", 1).unwrap();
    part.value(&generation).unwrap().array("layer.w", DType::F32, &[2, 3], &bytes).unwrap();
    writer.save(path).unwrap();
}

fn generation(checkpoint: Checkpoint) -> u8 {
    checkpoint.part("state", 1).unwrap().value().unwrap()
}

/// Builds a file from the format's description, without the writer.
fn assemble(header: &str, data: &[u8]) -> Vec<u8> {
    let mut bytes = [&(header.len() as u64).to_le_bytes(), header.as_bytes(), data].concat();
    bytes.extend(xxhash_rust::xxh3::xxh3_64(&bytes).to_le_bytes());
    bytes
}

fn listing(folder: impl AsRef<Path>) -> Vec<String> {
    let entries = fs::read_dir(folder).unwrap();
    let mut names: Vec<_> =
        entries.map(|e| e.unwrap().file_name().into_string().unwrap()).collect();
    names.sort();
    names
}

#[track_caller]
fn assert_says<T: std::fmt::Debug>(result: Result<T, stoke_ckpt::Error>, expected: &str) {
    let message = result.unwrap_err().to_string();
    assert!(message.contains(expected), "{message:?} lacks {expected:?}");
}
