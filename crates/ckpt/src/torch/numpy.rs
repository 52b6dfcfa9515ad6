//! NumPy's arrays and scalars, whose bytes lie inside the pickle.

use std::io;

use serde_json::Value;

use super::pickle::{Call, Id, Object, Pickle};
use super::{Lazy, invalid, storage};
use crate::{DType, json};

const DTYPES: [(&str, DType); 12] = [
    ("b1", DType::Bool),
    ("u1", DType::U8),
    ("u2", DType::U16),
    ("u4", DType::U32),
    ("u8", DType::U64),
    ("i1", DType::I8),
    ("i2", DType::I16),
    ("i4", DType::I32),
    ("i8", DType::I64),
    ("f2", DType::F16),
    ("f4", DType::F32),
    ("f8", DType::F64),
];

/// The type that NumPy spells so, without its byte order.
pub(super) fn dtype_of(code: &str) -> Option<DType> {
    DTYPES.iter().find(|(own, _)| *own == code).map(|it| it.1)
}

/// The array that `call` would make, if it is one of real numbers.
pub(super) fn array(pickle: &Pickle, call: &Call) -> Option<io::Result<Lazy>> {
    let state = call.state.map_or(&[][..], |state| pickle.list(state));
    let name = pickle.text(call.callee).rsplit('.').next()?;
    let (data, dtype, shape, by_columns, axes) = match (name, pickle.list(call.args), state) {
        ("_reconstruct", _, &[_, shape, dtype, by_columns, data]) => {
            (data, dtype, shape, matches!(pickle[by_columns], Object::Bool(true)), None)
        }
        ("_frombuffer", &[data, dtype, shape, order, ref axes @ ..], _) => {
            let order = pickle.text(order);
            (data, dtype, shape, order == "F", axes.first().filter(|_| order == "K"))
        }
        _ => return None,
    };
    let (dtype, bytes) = elements(pickle, dtype, data, usize::MAX)?;
    let sizes = |id| pickle.list(id).iter().map(|it| pickle.size(*it)).collect::<Option<Vec<_>>>();
    let array = sizes(shape).and_then(|mut shape| {
        let mut axes = axes.map_or_else(|| Some((0..shape.len()).collect()), |id| sizes(*id))?;
        if by_columns {
            shape.reverse();
            axes.reverse();
        }
        storage::dense(dtype, &shape, &axes, bytes)
    });
    Some(array.ok_or_else(|| invalid("an array's bytes do not fill its shape")))
}

/// A scalar, such as the `np.float64` of a mean return.
pub(super) fn scalar(pickle: &Pickle, dtype: Id, data: Id) -> Option<Value> {
    let (dtype, bytes) = elements(pickle, dtype, data, 9)?;
    match dtype {
        DType::F64 => json::to_value(&f64::from_le_bytes(bytes.try_into().ok()?)).ok(),
        DType::F32 => json::to_value(&f64::from(f32::from_le_bytes(bytes.try_into().ok()?))).ok(),
        DType::I64 => Some(i64::from_le_bytes(bytes.try_into().ok()?).into()),
        DType::I32 => Some(i32::from_le_bytes(bytes.try_into().ok()?).into()),
        DType::Bool => Some((bytes == [1]).into()),
        _ => None,
    }
}

/// The type of the elements, and at most `most` of their bytes, little-endian.
fn elements(pickle: &Pickle, dtype: Id, data: Id, most: usize) -> Option<(DType, Vec<u8>)> {
    let first_arg = |call: &Call| pickle.list(call.args).first().map(|arg| pickle.text(*arg));
    let Object::Call(described) = &pickle[dtype] else { return None };
    let dtype = dtype_of(first_arg(described)?)?;
    let order = pickle.text(*pickle.list(described.state?).get(1)?);
    let mut bytes: Vec<u8> = match &pickle[data] {
        Object::Bytes(bytes) => bytes[..bytes.len().min(most)].to_vec(),
        // Before protocol 3, bytes are a call that encodes Latin-1.
        Object::Call(call) => {
            first_arg(call).unwrap_or_default().chars().take(most).map(|it| it as u8).collect()
        }
        _ => return None,
    };
    if order == ">" {
        bytes.chunks_mut(dtype.size()).for_each(<[u8]>::reverse);
    }
    Some((dtype, bytes))
}
