//! The last eight bytes of a checkpoint: the XXH3-64 of all the bytes before them.

use std::fs::File;
use std::io::{self, Read, Seek, Write};

use xxhash_rust::xxh3::Xxh3Default;

pub(crate) const LEN: usize = size_of::<u64>();

/// Small enough to stay in cache between being copied and being hashed.
const CHUNK: usize = 256 << 10;

/// Passes bytes on, counting and hashing them.
pub(crate) struct Summing<W> {
    out: W,
    hash: Xxh3Default,
    written: usize,
}

impl<W: Write> Summing<W> {
    pub(crate) fn new(out: W) -> Self {
        Self { out, hash: Xxh3Default::new(), written: 0 }
    }

    pub(crate) fn written(&self) -> usize {
        self.written
    }

    /// Appends the checksum.
    pub(crate) fn finish(mut self) -> io::Result<()> {
        self.out.write_all(&self.hash.digest().to_le_bytes())
    }
}

impl<W: Write> Write for Summing<W> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        let count = self.out.write(&bytes[..bytes.len().min(CHUNK)])?;
        self.hash.update(&bytes[..count]);
        self.written += count;
        Ok(count)
    }

    fn flush(&mut self) -> io::Result<()> {
        self.out.flush()
    }
}

/// Reads the whole file, and tells whether it ends in its checksum.
pub(crate) fn holds(mut file: &File) -> io::Result<bool> {
    let Some(mut left) = file.metadata()?.len().checked_sub(LEN as u64) else {
        return Ok(false);
    };
    file.rewind()?;
    let mut hash = Xxh3Default::new();
    let mut buffer = vec![0; CHUNK];
    while left > 0 {
        let chunk = &mut buffer[..left.min(CHUNK as u64) as usize];
        file.read_exact(chunk)?;
        hash.update(chunk);
        left -= chunk.len() as u64;
    }
    let mut stored = [0; LEN];
    file.read_exact(&mut stored)?;
    Ok(hash.digest() == u64::from_le_bytes(stored))
}
