//! Files of `torch.save` and of safetensors.

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::io::{self, Read, Seek, SeekFrom, Write};
use std::path::Path;
use std::sync::{Arc, Mutex, PoisonError};

use pytorch_reader::{DType as TorchType, PytorchReader};
use serde_json::json;

use super::Lazy;
use crate::header::{is_checkpoint, read_layout};
use crate::reader::open_regular;
use crate::{DType, Error};

type Tensors = BTreeMap<String, Lazy>;

fn invalid(reason: impl ToString) -> io::Error {
    io::Error::new(io::ErrorKind::InvalidData, reason.to_string())
}

pub(super) fn read(path: &Path) -> io::Result<Tensors> {
    let mut start = Vec::new();
    open_regular(path)?.take(9).read_to_end(&mut start)?;
    // A header's length is far below 2^32, and JSON follows it.
    let tensors = match start[..] {
        [_, _, _, _, 0, 0, 0, 0, b'{'] => read_safetensors(path)?,
        _ => read_pickle(path)?,
    };
    if tensors.is_empty() { Err(invalid("it holds no tensor")) } else { Ok(tensors) }
}

fn read_pickle(path: &Path) -> io::Result<Tensors> {
    let reader = PytorchReader::new(path).map_err(|error| {
        invalid(format!("it is neither safetensors nor a whole file of torch.save: {error}"))
    })?;
    let lazy = |tensor: pytorch_reader::Tensor| {
        let (key, dtype, shape, read) = tensor.into_parts();
        macro_rules! same_name {
            ($($name:ident)*) => { match dtype { $(TorchType::$name => DType::$name,)* } };
        }
        let dtype = same_name!(Bool U8 I8 U16 I16 U32 I32 U64 I64 F16 BF16 F32 F64);
        (key, Lazy { dtype, shape, read: Arc::new(read) })
    };
    Ok(reader.into_tensors().into_values().map(lazy).collect())
}

fn read_safetensors(path: &Path) -> io::Result<Tensors> {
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
        let (file, (start, end)) = (Arc::clone(&file), info.data_offsets);
        let read = move || {
            let mut file = file.lock().unwrap_or_else(PoisonError::into_inner);
            let mut bytes = vec![0; end - start];
            file.seek(SeekFrom::Start(data_start + start as u64))?;
            file.read_exact(&mut bytes).map(|()| bytes)
        };
        Ok((key, Lazy { dtype, shape: info.shape.clone(), read: Arc::new(read) }))
    };
    layout.tensors().into_iter().map(lazy).collect()
}

pub(super) fn write(tensors: &Tensors, out: &mut dyn Write) -> io::Result<()> {
    // With the widest elements first, every tensor is aligned.
    let mut ordered: Vec<_> = tensors.iter().collect();
    ordered.sort_by_key(|(_, tensor)| Reverse(tensor.dtype.size()));
    let (mut header, mut end) = (json!({ "__metadata__": { "format": "pt" } }), 0);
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
