//! Moves values between a module and PyTorch's layouts.

use std::collections::BTreeMap;
use std::error::Error as StdError;

use burn::module::Module;
use stoke_backend::{Entry, Mismatch, StateDict, Stateful};

use super::keys::{BATCH_COUNT, join, modernise, outline, renumber, split, unwrapped};
use super::links::{Link, Style, links};
use super::{Lazy, Tensors};
use crate::tensor::{host_data, on_device_of, write_entry};
use crate::{DType, Error, Result};

pub(super) fn export(module: &impl Module) -> Result<Tensors> {
    let state = module.state_dict();
    let mut tensors = BTreeMap::new();
    let style = Style { has_list: &|_| false, stacks_attention: true };
    let links = links(module, &style).map_err(|reason| Error::invalid("the module", reason))?;
    for (key, Link { paths, transposed, shape, owner }) in links {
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
        if stoke_reflect::layers::counts_batches(&owner) {
            // Burn does not count batches, and PyTorch needs the count only without momentum.
            let zero = Lazy::new(DType::I64, Vec::new(), || Ok(vec![0; 8]));
            tensors.insert(join(split(&key).0, BATCH_COUNT), zero);
        }
        tensors.insert(key, Lazy::new(dtype, shape, read));
    }
    Ok(tensors)
}

pub(super) type Failure = Box<dyn StdError>;

pub(super) fn import(tensors: &Tensors, module: &mut impl Module) -> Result<(), Failure> {
    let (old, mut new) = (module.state_dict(), StateDict::new());
    for (key, link) in pair(tensors, module)? {
        unstack(&tensors[key], &link, str::to_owned, &old, &mut new)?;
    }
    Ok(module.load_state_dict(&new)?)
}

/// Each key with its place in `module`, if all of both are matched and have the right shapes.
pub(super) fn pair<'a>(
    tensors: &'a Tensors,
    module: &impl Module,
) -> Result<Vec<(&'a str, Link)>, Failure> {
    let keys: Vec<_> =
        tensors.keys().map(String::as_str).filter(|key| split(key).1 != BATCH_COUNT).collect();
    let outlines: Vec<_> = keys.iter().map(|key| outline(key)).collect();
    let has_list = |mlp: &str| {
        let list = outline(&join(mlp, "layers.0"));
        outlines.iter().any(|key| key.starts_with(&list) || unwrapped(key).starts_with(&list))
    };
    let stacks_attention = keys.iter().any(|key| split(key).1 == "in_proj_weight");
    let links = links(module, &Style { has_list: &has_list, stacks_attention })?;

    // A module may have a field of a wrapper's name.
    let has_such_field = links.keys().any(|key| unwrapped(key) != *key);
    let mut plain = modernise(&keys);
    plain.iter_mut().filter(|_| !has_such_field).for_each(|key| *key = unwrapped(key));
    let (mut given, mut mismatch, mut pairs) = (BTreeMap::new(), Mismatch::default(), Vec::new());
    for (spelling, key) in renumber(&plain).into_iter().zip(keys) {
        mismatch.unexpected.extend(given.insert(spelling, key).map(str::to_owned));
    }
    let spellings = renumber(&links.keys().cloned().collect::<Vec<_>>());
    for (spelling, (own_key, link)) in spellings.iter().zip(links) {
        match given.remove(spelling).map(|key| (key, &tensors[key].shape)) {
            None => mismatch.missing.push(own_key),
            Some((key, shape)) if fits(shape, &link) => pairs.push((key, link)),
            Some((key, shape)) => {
                mismatch.add_misshapen(key, format!("{:?}", link.shape), format!("{shape:?}"));
            }
        }
    }
    mismatch.unexpected.extend(given.into_values().map(str::to_owned));
    mismatch.into_result()?;
    Ok(pairs)
}

/// Adds the parts of a tensor that [`fits`] to `new`, each like the entry of `old` that `key` names for its path.
pub(super) fn unstack(
    Lazy { dtype, shape, read, .. }: &Lazy,
    link: &Link,
    key: impl Fn(&str) -> String,
    old: &StateDict,
    new: &mut StateDict,
) -> Result<(), Failure> {
    let (bytes, parts) = (read()?, link.paths.len());
    let len = bytes.len() / parts;
    for (index, key) in link.paths.values().map(|path| key(path)).enumerate() {
        let old = old.get(&key).ok_or_else(|| format!("there is no `{key}` to load into"))?;
        let part = &bytes[index * len..][..len];
        let data = host_data(*dtype, old.shape(), |to| {
            match link.transposed {
                _ if to.len() != len => return Err(Error::invalid(&key, "it has another shape")),
                true => to.copy_from_slice(&transpose(part, shape[0] / parts, *dtype)),
                false => to.copy_from_slice(part),
            }
            Ok(())
        })?;
        let entry = on_device_of(old, data).map_err(|reason| format!("`{key}` {reason}"))?;
        new.insert(key, entry);
    }
    Ok(())
}

/// A vector may also stand as one row, as `log_std` does in some repositories and not in others.
pub(super) fn fits(shape: &[usize], link: &Link) -> bool {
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
