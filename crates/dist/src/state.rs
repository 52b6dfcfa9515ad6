//! Giving every rank the same weights.

use std::collections::BTreeMap;

use burn::tensor::{DType, TensorData};
use serde::{Deserialize, Serialize};
use stoke_backend::{AnyTensor, Entry, Mismatch, StateDict, Stateful};

use crate::values::{decode, encode};
use crate::{Result, World};

const CALL: &str = "broadcast_state";

/// An [`Entry`] on the host.
#[derive(Serialize, Deserialize)]
enum Sent {
    Tensor(TensorData),
    Int(i64),
    Float(f64),
}

impl World {
    /// Makes a module's weights and buffers, or an optimiser's state, equal to rank 0's. Each tensor
    /// stays on its own device. Collective.
    ///
    /// # Errors
    ///
    /// If any rank's paths, shapes or precisions differ from rank 0's. No rank is changed then.
    pub fn broadcast_state(&self, target: &mut impl Stateful) -> Result<()> {
        self.collective((), |link, ()| {
            let own = target.state_dict();
            let packed = if self.is_root() { pack(&own) } else { Ok(Vec::new()) };
            let packed = link.broadcast(CALL, packed)?;
            let state = link.agree(CALL, unpack(&packed, &own))?;
            link.agree(CALL, target.load_state_dict(&state).map_err(Into::into))
        })
    }
}

impl Sent {
    fn of(entry: &Entry) -> Result<Self> {
        Ok(match entry {
            Entry::Tensor(tensor) => Self::Tensor(tensor.to_data()?),
            Entry::Int(value) => Self::Int(*value),
            Entry::Float(value) => Self::Float(*value),
        })
    }

    fn layout(&self) -> (Vec<usize>, DType) {
        match self {
            Self::Tensor(data) => (data.shape().to_vec(), data.dtype()),
            Self::Int(_) => (Vec::new(), DType::I64),
            Self::Float(_) => (Vec::new(), DType::F64),
        }
    }

    /// The entry that takes the place of `own`, if this fits there without rounding.
    fn replacing(self, own: &Entry) -> Result<Option<Entry>> {
        let (shape, dtype) = self.layout();
        // How a boolean is stored is each device's own affair.
        let is_same_dtype = dtype == own.dtype() || (dtype.is_bool() && own.dtype().is_bool());
        Ok(match (self, own) {
            _ if shape != own.shape() || !is_same_dtype => None,
            (Self::Tensor(data), Entry::Tensor(own)) => {
                Some(Entry::Tensor(AnyTensor::from_data(data, &own.device())?))
            }
            (Self::Tensor(_), _) => None,
            (Self::Int(value), _) => Some(Entry::Int(value)),
            (Self::Float(value), _) => Some(Entry::Float(value)),
        })
    }
}

fn pack(state: &StateDict) -> Result<Vec<u8>> {
    let entries = state.iter().map(|(path, entry)| Ok((path, Sent::of(entry)?)));
    encode(&entries.collect::<Result<BTreeMap<_, _>>>()?)
}

/// Rank 0's state on the devices of `own`, or how `own` differs from it.
fn unpack(packed: &[u8], own: &StateDict) -> Result<StateDict> {
    let mut entries: BTreeMap<String, Sent> = decode(packed)?;
    let (mut state, mut mismatch) = (StateDict::new(), Mismatch::default());
    for (path, own) in own.iter() {
        let Some(sent) = entries.remove(path) else {
            mismatch.unexpected.push(path.to_owned());
            continue;
        };
        let (shape, dtype) = sent.layout();
        if let Some(entry) = sent.replacing(own)? {
            state.insert(path, entry);
        } else {
            mismatch.add_misshapen(
                path,
                describe(&shape, dtype),
                describe(&own.shape(), own.dtype()),
            );
        }
    }
    mismatch.missing.extend(entries.into_keys());
    mismatch.into_result().map_err(stoke_backend::Error::from)?;
    Ok(state)
}

pub(crate) fn describe(shape: &[usize], dtype: DType) -> String {
    format!("{} {shape:?}", dtype.name())
}
