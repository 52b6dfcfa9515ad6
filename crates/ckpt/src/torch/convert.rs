//! Moves values between a module and PyTorch's layouts.

use std::collections::BTreeMap;
use std::error::Error as StdError;
use std::sync::Arc;

use burn::module::Module;
use stoke_backend::{Entry, Mismatch, StateDict, Stateful};

use super::Lazy;
use super::keys::{BATCH_COUNT, join, modernise, outline, renumber, split};
use super::links::{Link, links};
use crate::tensor::{host_data, on_device_of, write_entry};
use crate::{DType, Result};

pub(super) fn export(module: &impl Module) -> Result<BTreeMap<String, Lazy>> {
    let state = module.state_dict();
    let mut tensors = BTreeMap::new();
    for (key, Link { paths, transposed, shape, owner }) in links(module, |_| false) {
        let parts: Vec<Entry> =
            paths.values().filter_map(|path| state.get(path).cloned()).collect();
        let Some(first) = parts.first() else { continue };
        let dtype = DType::of(&key, first)?;
        let read = move || {
            let mut bytes = Vec::new();
            for part in &parts {
                let start = bytes.len();
                write_entry(part, dtype, &mut bytes)?;
                if transposed {
                    let flipped = transpose(&bytes[start..], part.shape()[0], dtype);
                    bytes[start..].copy_from_slice(&flipped);
                }
            }
            Ok(bytes)
        };
        if stoke_backend::layers::counts_batches(&owner) {
            // Burn does not count batches, and PyTorch needs the count only without momentum.
            let zero =
                Lazy { dtype: DType::I64, shape: Vec::new(), read: Arc::new(|| Ok(vec![0; 8])) };
            tensors.insert(join(split(&key).0, BATCH_COUNT), zero);
        }
        tensors.insert(key, Lazy { dtype, shape, read: Arc::new(read) });
    }
    Ok(tensors)
}

pub(super) fn import(
    tensors: &BTreeMap<String, Lazy>,
    module: &mut impl Module,
) -> Result<(), Box<dyn StdError>> {
    let keys: Vec<_> =
        tensors.keys().map(String::as_str).filter(|key| split(key).1 != BATCH_COUNT).collect();
    let outlines: Vec<_> = keys.iter().map(|key| outline(key)).collect();
    let links = links(module, |mlp| {
        let list = outline(&join(mlp, "layers.0"));
        outlines.iter().any(|key| key.starts_with(&list))
    });

    let (mut given, mut mismatch, mut pairs) = (BTreeMap::new(), Mismatch::default(), Vec::new());
    for (spelling, key) in renumber(&modernise(&keys)).into_iter().zip(keys) {
        mismatch.unexpected.extend(given.insert(spelling, key).map(str::to_owned));
    }
    let spellings = renumber(&links.keys().cloned().collect::<Vec<_>>());
    for (spelling, (own_key, link)) in spellings.iter().zip(&links) {
        match given.remove(spelling).map(|key| (key, &tensors[key])) {
            None => mismatch.missing.push(own_key.clone()),
            Some((_, tensor)) if fits(&tensor.shape, link) => pairs.push((tensor, link)),
            Some((key, tensor)) => mismatch.add_misshapen(
                key,
                format!("{:?}", link.shape),
                format!("{:?}", tensor.shape),
            ),
        }
    }
    mismatch.unexpected.extend(given.into_values().map(str::to_owned));
    mismatch.into_result()?;

    let (old, mut new) = (module.state_dict(), StateDict::new());
    for (Lazy { dtype, shape, read }, link) in pairs {
        let bytes = read()?;
        let len = bytes.len() / link.paths.len();
        for (index, path) in link.paths.values().enumerate() {
            let (old, part) =
                (old.get(path).ok_or("the module changed")?, &bytes[index * len..][..len]);
            let data = host_data(*dtype, old.shape(), |to| {
                match link.transposed {
                    true => {
                        to.copy_from_slice(&transpose(part, shape[0] / link.paths.len(), *dtype))
                    }
                    false => to.copy_from_slice(part),
                }
                Ok(())
            })?;
            new.insert(
                path,
                on_device_of(old, data).map_err(|reason| format!("`{path}` {reason}"))?,
            );
        }
    }
    Ok(module.load_state_dict(&new)?)
}

/// A vector may also stand as one row, as `log_std` does in some repositories and not in others.
fn fits(shape: &[usize], link: &Link) -> bool {
    match (shape, &link.shape[..]) {
        ([1, given], [own]) | ([given], [1, own]) if !link.transposed => given == own,
        (given, own) => given == own,
    }
}

/// The transpose of a matrix of `rows` rows.
fn transpose(bytes: &[u8], rows: usize, dtype: DType) -> Vec<u8> {
    let size = dtype.size();
    let cols = bytes.len().checked_div(rows * size).unwrap_or(0);
    let mut out = Vec::with_capacity(bytes.len());
    for col in 0..cols {
        (0..rows)
            .for_each(|row| out.extend_from_slice(&bytes[(row * cols + col) * size..][..size]));
    }
    out
}
