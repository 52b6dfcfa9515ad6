//! How ranks keep in step.
//!
//! MPI hangs or aborts when ranks make different calls, or pass different lengths. So a collective
//! starts with a meeting: an exchange of one small header, from which every rank draws the same
//! conclusion about whether to go on.

use std::hash::{DefaultHasher, Hash, Hasher};

use bytemuck::{cast_slice, cast_slice_mut};

use crate::transport::{MAX_BUFFER, Transport};
use crate::{Error, Result};

/// One rank's connection to the others, held for the length of a collective.
#[derive(Debug)]
pub(crate) struct Link<'a> {
    pub(crate) transport: &'a dyn Transport,
    pub(crate) size: usize,
    /// Room for received numbers, aligned for any of them.
    pub(crate) scratch: &'a mut Vec<u64>,
}

impl Link<'_> {
    /// Waits for every rank to make the same `call`, and returns `own` with each rank's `word` about
    /// its own. If the calls differ, or any rank brings an error, all ranks return the same error.
    pub(crate) fn meet<T>(
        &self,
        call: &str,
        own: Result<T>,
        word: impl FnOnce(&T) -> u64,
    ) -> Result<(T, Vec<u64>)> {
        let header = [digest(call), own.is_err().into(), own.as_ref().map_or(0, word)];
        let headers = self.gather_words(header);
        if let Some(rank) = headers.iter().position(|[call, ..]| *call != headers[0][0]) {
            let calls = self.gather_texts(call);
            let (expected, found) = (calls[0].clone(), calls[rank].clone());
            return Err(Error::OutOfStep { rank, expected, found });
        }
        if let Some(rank) = headers.iter().position(|[_, failed, _]| *failed != 0) {
            let cause = own.err().map_or_else(String::new, |error| error.to_string());
            return Err(Error::Rank { rank, cause: self.gather_texts(&cause).swap_remove(rank) });
        }
        Ok((own?, headers.into_iter().map(|[.., word]| word).collect()))
    }

    /// A [meeting](Self::meet) with nothing to tell but success or failure.
    pub(crate) fn agree<T>(&self, call: &str, own: Result<T>) -> Result<T> {
        Ok(self.meet(call, own, |_| 0)?.0)
    }

    /// Rank 0's bytes.
    pub(crate) fn broadcast(&self, call: &str, own: Result<Vec<u8>>) -> Result<Vec<u8>> {
        let (mut bytes, lens) = self.meet(call, own, |bytes| bytes.len() as u64)?;
        bytes.resize(lens[0] as usize, 0);
        bytes.chunks_mut(MAX_BUFFER).for_each(|piece| self.transport.broadcast(piece));
        Ok(bytes)
    }

    /// Each rank's bytes.
    pub(crate) fn all_gather(&self, call: &str, own: Result<Vec<u8>>) -> Result<Vec<Vec<u8>>> {
        let (bytes, lens) = self.meet(call, own, |bytes| bytes.len() as u64)?;
        Ok(self.gather_bytes(bytes, &lens))
    }

    fn gather_words<const N: usize>(&self, own: [u64; N]) -> Vec<[u64; N]> {
        let mut all = vec![[0; N]; self.size];
        self.transport.all_gather(cast_slice(&own), cast_slice_mut(all.as_flattened_mut()));
        all
    }

    fn gather_texts(&self, own: &str) -> Vec<String> {
        let lens = self.gather_words([own.len() as u64]);
        let all = self.gather_bytes(own.into(), lens.as_flattened());
        all.iter().map(|text| String::from_utf8_lossy(text).into_owned()).collect()
    }

    /// `lens` holds each rank's length. All are padded to the longest on the way.
    fn gather_bytes(&self, mut own: Vec<u8>, lens: &[u64]) -> Vec<Vec<u8>> {
        own.resize(lens.iter().max().map_or(0, |&len| len as usize), 0);
        let (mut all, mut received) = (vec![Vec::new(); self.size], Vec::new());
        for piece in own.chunks(MAX_BUFFER / self.size) {
            received.resize(piece.len() * self.size, 0);
            self.transport.all_gather(piece, &mut received);
            for ((bytes, piece), &len) in all.iter_mut().zip(received.chunks(piece.len())).zip(lens)
            {
                bytes.extend_from_slice(&piece[..piece.len().min(len as usize - bytes.len())]);
            }
        }
        all
    }
}

/// A hash that is the same in every process of one build.
fn digest(value: &str) -> u64 {
    let mut hasher = DefaultHasher::new();
    value.hash(&mut hasher);
    hasher.finish()
}
