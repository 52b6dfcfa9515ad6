//! Which kind a file is, and safetensors in and out.

use std::cmp::Reverse;
use std::io::{self, Read, Write};
use std::path::Path;
use std::sync::{Arc, Mutex};

use serde_json::{Value, json};

use super::{Lazy, Tensors, invalid, reader_at, saved};
use crate::header::{is_checkpoint, read_layout};
use crate::reader::open_regular;
use crate::{DType, Error};

/// The tensors, and the plain values.
pub(super) fn read(path: &Path) -> io::Result<(Tensors, Value)> {
    let mut start = Vec::new();
    open_regular(path)?.take(9).read_to_end(&mut start)?;
    let neither = |error| {
        invalid(format!("it is neither safetensors nor a whole file of torch.save: {error}"))
    };
    let (tensors, values) = match start[..] {
        // A header's length is far below 2^32, and JSON follows it.
        [_, _, _, _, 0, 0, 0, 0, b'{', ..] => read_safetensors(path)?,
        [b'P', b'K', ..] => saved::read_zip(open_regular(path)?).map_err(neither)?,
        _ => saved::read_stream(open_regular(path)?).map_err(neither)?,
    };
    if tensors.is_empty() { Err(invalid("it holds no tensor")) } else { Ok((tensors, values)) }
}

fn read_safetensors(path: &Path) -> io::Result<(Tensors, Value)> {
    let file = open_regular(path)?;
    let (layout, data_start) = read_layout(&file, path).map_err(|error| match error {
        Error::Damaged { reason, .. } => invalid(reason),
        Error::Io { cause, .. } => cause,
        other => invalid(other),
    })?;
    if is_checkpoint(&layout) {
        return Err(invalid("it is a Stoke checkpoint, whose layouts are not PyTorch's"));
    }
    let file = Arc::new(Mutex::new(file));
    let lazy = |(key, info): (String, &safetensors::tensor::TensorInfo)| {
        let dtype = DType::from_safetensors(info.dtype)
            .ok_or_else(|| invalid(format!("`{key}` has the unknown type {}", info.dtype)))?;
        let (start, end) = info.data_offsets;
        let read = reader_at(&file, data_start + start as u64, end - start);
        Ok((key, Lazy::new(dtype, info.shape.clone(), read)))
    };
    let tensors = layout.tensors().into_iter().map(lazy).collect::<io::Result<_>>()?;
    Ok((tensors, json!(layout.metadata())))
}

pub(super) fn write(
    tensors: &Tensors,
    notes: &[(&str, &str)],
    out: &mut dyn Write,
) -> io::Result<()> {
    // With the widest elements first, every tensor is aligned.
    let mut ordered: Vec<_> = tensors.iter().collect();
    ordered.sort_by_key(|(_, tensor)| Reverse(tensor.dtype.size()));
    let (mut header, mut end) = (json!({ "__metadata__": { "format": "pt" } }), 0);
    notes.iter().for_each(|(key, text)| header["__metadata__"][key] = json!(text));
    for (key, Lazy { dtype, shape, .. }) in &ordered {
        if header.get(key).is_some() {
            return Err(invalid(format!("safetensors reserves the key `{key}`")));
        }
        let start = end;
        end += dtype.size() * shape.iter().product::<usize>();
        header[key] =
            json!({ "dtype": dtype.to_string(), "shape": shape, "data_offsets": [start, end] });
    }
    let mut header = header.to_string().into_bytes();
    header.resize(header.len().next_multiple_of(8), b' ');
    out.write_all(&(header.len() as u64).to_le_bytes())?;
    out.write_all(&header)?;
    ordered.into_iter().try_for_each(|(_, tensor)| out.write_all(&(tensor.read)()?))
}
