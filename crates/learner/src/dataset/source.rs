//! The formats of data sets, as arrays by key.

use std::path::Path;

use burn::tensor::{DType, TensorData};
use hdf5_reader::group::Group;
use hdf5_reader::{Datatype, Hdf5File};
use stoke_ckpt::Weights;

use crate::AgentResult;

/// Where a Minari data set has its episodes, from its folder or from that of its data.
const MINARI_FILES: [&str; 2] = ["data/main_data.hdf5", "main_data.hdf5"];

pub(super) enum Source {
    /// A safetensors, PyTorch or NumPy file.
    Arrays(Weights),
    /// An HDF5 file with a row for each step in each array, as D4RL's have.
    Steps(Group),
    /// Minari's episodes. Each has one observation more than steps.
    Episodes(Vec<Group>),
}

impl Source {
    pub(super) fn open(path: &Path) -> AgentResult<Self> {
        if path.is_dir() {
            let file = MINARI_FILES.iter().map(|name| path.join(name)).find(|file| file.is_file());
            return Self::open(
                &file.ok_or("the folder is no Minari data set in the format `hdf5`")?,
            );
        }
        let is_hdf5 = |end| path.extension().is_some_and(|own| own.eq_ignore_ascii_case(end));
        if !["hdf5", "h5"].into_iter().any(is_hdf5) {
            return Ok(Self::Arrays(Weights::open(path)?));
        }
        let root = Hdf5File::open(path)?.root_group()?;
        let numbered = |group: Group| {
            Some((group.name().strip_prefix("episode_")?.parse::<u64>().ok()?, group))
        };
        let mut episodes: Vec<_> = root.groups()?.into_iter().filter_map(numbered).collect();
        episodes.sort_by_key(|(number, _)| *number);
        Ok(match episodes.is_empty() {
            true => Self::Steps(root),
            false => Self::Episodes(episodes.into_iter().map(|(_, group)| group).collect()),
        })
    }

    /// The array at this dotted key, if there is one.
    pub(super) fn array(&self, key: &str) -> AgentResult<Option<TensorData>> {
        let episodes = match self {
            Self::Arrays(file) => {
                let is_there = file.iter().any(|(own, ..)| own == key);
                return Ok(is_there.then(|| file.tensor(key)).transpose()?);
            }
            Self::Steps(root) => return array_in(root, key),
            Self::Episodes(episodes) => episodes,
        };
        let stored = key.strip_prefix("next_").unwrap_or(key);
        let (first, extra) =
            (usize::from(stored != key), usize::from(stored.starts_with("observations")));
        let (mut bytes, mut rows, mut layout) = (Vec::new(), 0, None);
        for episode in episodes {
            let Some(data) = array_in(episode, stored)? else { return Ok(None) };
            let (own, name) = (data.shape().to_vec(), episode.name());
            let Some((&len @ 1.., row)) = own.split_first() else {
                return Err(format!("{name} has no rows of `{stored}`").into());
            };
            let own_layout = (row.to_vec(), data.dtype());
            if *layout.get_or_insert_with(|| own_layout.clone()) != own_layout {
                return Err(format!(
                    "{name} has `{stored}` of another shape or type than the first"
                )
                .into());
            }
            let row_bytes = data.as_bytes().len() / len;
            bytes.extend(&data.as_bytes()[first * row_bytes..][..(len - extra) * row_bytes]);
            rows += len - extra;
        }
        Ok(layout.map(|(row, dtype)| {
            TensorData::from_bytes_vec(bytes, [vec![rows], row].concat(), dtype)
        }))
    }
}

/// Minari calls the parts of a Tuple `_index_0` and so on.
fn array_in(group: &Group, key: &str) -> AgentResult<Option<TensorData>> {
    let (name, rest) = key.split_once('.').map_or((key, None), |(name, rest)| (name, Some(rest)));
    let (groups, arrays) = group.member_names()?;
    let mut members = if rest.is_some() { groups } else { arrays }.into_iter();
    let Some(member) = members.find(|own| own == name || own.strip_prefix("_index_") == Some(name))
    else {
        return Ok(None);
    };
    if let Some(rest) = rest {
        return array_in(&group.group(&member)?, rest);
    }
    let array = group.dataset(&member)?;
    let dtype =
        dtype_of(array.dtype()).ok_or_else(|| format!("`{member}` holds no plain numbers"))?;
    let shape: Vec<_> = array.shape().iter().map(|&len| len as usize).collect();
    Ok(Some(TensorData::from_bytes_vec(array.read_native_bytes()?, shape, dtype)))
}

/// h5py stores a flag as an enum of one byte.
fn dtype_of(stored: &Datatype) -> Option<DType> {
    Some(match stored {
        Datatype::Enum { base, .. } => return dtype_of(base),
        Datatype::FloatingPoint { size: 2, .. } => DType::F16,
        Datatype::FloatingPoint { size: 4, .. } => DType::F32,
        Datatype::FloatingPoint { size: 8, .. } => DType::F64,
        Datatype::FixedPoint { size, signed, .. } => match (size, signed) {
            (1, true) => DType::I8,
            (2, true) => DType::I16,
            (4, true) => DType::I32,
            (8, true) => DType::I64,
            (1, false) => DType::U8,
            (2, false) => DType::U16,
            (4, false) => DType::U32,
            (8, false) => DType::U64,
            _ => return None,
        },
        _ => return None,
    })
}
