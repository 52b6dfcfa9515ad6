//! The archives of `numpy.savez` and `numpy.savez_compressed`.

use std::io::{self, Read};
use std::sync::{Arc, Mutex, PoisonError};

use npyz::{NpyHeader, Order};
use zip::ZipArchive;

use super::numpy::dtype_of;
use super::saved::Source;
use super::storage::{self, MAX_BYTES};
use super::{Lazy, Tensors, invalid};

/// The arrays of real numbers. Any other, such as one of pickled objects, is left out.
pub(super) fn read(archive: ZipArchive<impl Source>) -> io::Result<Tensors> {
    let (count, archive, mut tensors) =
        (archive.len(), Arc::new(Mutex::new(archive)), Tensors::new());
    for index in 0..count {
        let mut opened = archive.lock().unwrap_or_else(PoisonError::into_inner);
        let mut entry = opened.by_index(index)?;
        let Some(key) = entry.name()?.strip_suffix(".npy").map(str::to_owned) else { continue };
        let header = NpyHeader::from_reader(&mut entry)?;
        let npyz::DType::Plain(code) = header.dtype() else { continue };
        let code = code.to_string();
        let Some(dtype) = dtype_of(&code[1..]) else { continue };
        let shape: Vec<_> = header.shape().iter().map(|&len| len as usize).collect();
        let len =
            header.shape().iter().fold(dtype.size() as u64, |len, &side| len.saturating_mul(side));
        if len > MAX_BYTES {
            return Err(invalid(format!("`{key}` has more than {MAX_BYTES} bytes")));
        }
        let (mut stored, mut axes) = (shape.clone(), Vec::from_iter(0..shape.len()));
        if header.order() == Order::Fortran {
            stored.reverse();
            axes.reverse();
        }

        let archive = Arc::clone(&archive);
        let read = move || {
            let mut opened = archive.lock().unwrap_or_else(PoisonError::into_inner);
            let (mut entry, mut bytes) = (opened.by_index(index)?, Vec::new());
            NpyHeader::from_reader(&mut entry)?;
            // Reading to the end has the archive's checksum compared.
            entry.take(len + 1).read_to_end(&mut bytes)?;
            if code.starts_with('>') {
                bytes.chunks_mut(dtype.size()).for_each(<[u8]>::reverse);
            }
            let array = storage::dense(dtype, &stored, &axes, bytes);
            (array.ok_or_else(|| invalid("an array's bytes do not fill its shape"))?.read)()
        };
        tensors.insert(key, Lazy::new(dtype, shape, read));
    }
    Ok(tensors)
}
