use std::cell::Cell;
use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::collections::btree_map::Entry;
use std::fmt;
use std::io::{self, Write};
use std::path::Path;

use serde::Serialize;

use crate::checksum::Summing;
use crate::finite::FiniteOnly;
use crate::header::{ArrayInfo, Header, PartInfo};
use crate::{DType, Error, Result, Staged, json};
use stoke_files::replace::{self, Disk, Os};

/// Collects the parts of a checkpoint, then streams them to a file. It copies no array.
///
/// The file's bytes depend only on the contents, not on the order in which they were added.
#[derive(Debug, Default)]
pub struct Writer<'a> {
    parts: BTreeMap<String, PartWriter<'a>>,
    is_finite_only: bool,
}

/// A part of a checkpoint that is being put together. [`Writer::part`] makes one.
#[derive(Debug)]
pub struct PartWriter<'a> {
    name: String,
    version: u32,
    json: Option<String>,
    arrays: BTreeMap<String, LazyArray<'a>>,
}

type Fill<'a> = Box<dyn FnOnce(&mut dyn Write) -> io::Result<()> + 'a>;

struct LazyArray<'a> {
    dtype: DType,
    shape: Vec<usize>,
    len: usize,
    fill: Fill<'a>,
}

impl<'a> Writer<'a> {
    /// Starts a checkpoint with no parts.
    pub fn new() -> Self {
        Self::default()
    }

    /// Adds an empty part. Raise `version` whenever the meaning of its contents changes.
    ///
    /// # Errors
    ///
    /// If the name is empty, contains a dot or is taken.
    pub fn part(&mut self, name: &str, version: u32) -> Result<&mut PartWriter<'a>> {
        if name.is_empty() || name.contains('.') {
            return Err(Error::invalid(name, "a part's name must not be empty or contain a dot"));
        }
        let Entry::Vacant(entry) = self.parts.entry(name.into()) else {
            return Err(Error::invalid(name, "there is already a part of this name"));
        };
        let arrays = BTreeMap::new();
        Ok(entry.insert(PartWriter { name: name.into(), version, json: None, arrays }))
    }

    /// Makes a save fail with [`Error::NotFinite`] if an array of `f32`s or `f64`s holds NaN or an infinity. The
    /// file that is there then stays, so a diverged run keeps its last good state.
    #[must_use]
    pub fn finite_only(self) -> Self {
        Self { is_finite_only: true, ..self }
    }

    /// Whether a part of this name has been added.
    pub fn has_part(&self, name: &str) -> bool {
        self.parts.contains_key(name)
    }

    /// Adds the parts of `other`, each as `group/name`, so that one file can hold several agents.
    /// [`Checkpoint::group`](crate::Checkpoint::group) reads them.
    ///
    /// # Errors
    ///
    /// If `group` has a dot, or a name is taken.
    pub fn add_group(&mut self, group: &str, other: Self) -> Result<()> {
        for (name, PartWriter { version, json, arrays, .. }) in other.parts {
            let part = self.part(&format!("{group}/{name}"), version)?;
            (part.json, part.arrays) = (json, arrays);
        }
        Ok(())
    }

    /// Writes the checkpoint to `path`, creating its folders. The file that was there becomes
    /// `NAME.bk`, unless it is damaged and there is a backup already.
    ///
    /// ```
    /// use stoke_ckpt::{Checkpoint, DType, Writer};
    /// # let folder = tempfile::tempdir()?;
    /// # let path = folder.path().join("state.safetensors");
    ///
    /// let mut writer = Writer::new();
    /// writer.part("progress", 1)?.value(&12_u64)?.array("screen", DType::U8, &[2, 3], &[0; 6])?;
    /// writer.save(&path)?;
    ///
    /// let checkpoint = Checkpoint::open(&path)?;
    /// assert_eq!(checkpoint.part("progress", 1)?.array("screen")?.shape(), [2, 3]);
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    ///
    /// # Errors
    ///
    /// If a file operation or a lazy array fails, or the values take more than 100 MB as JSON.
    /// `path` then holds the whole old checkpoint or the whole new one.
    pub fn save(self, path: impl AsRef<Path>) -> Result<()> {
        self.save_on(&Os, path.as_ref())
    }

    /// The first half of [`save`](Self::save): it writes a temporary file, and does not wait for the disk.
    /// Another thread can [commit](Staged::commit) that while training goes on.
    ///
    /// # Errors
    ///
    /// As [`save`](Self::save). The file at `path` is unchanged.
    pub fn stage(self, path: impl AsRef<Path>) -> Result<Staged> {
        Ok(Staged { file: self.stage_on(&Os, path.as_ref())?, version: None })
    }

    pub(crate) fn save_on(self, disk: &impl Disk, path: &Path) -> Result<()> {
        Ok(self.stage_on(disk, path)?.commit()?)
    }

    fn stage_on<'d, D: Disk>(self, disk: &'d D, path: &Path) -> Result<replace::Staged<'d, D>> {
        let mut header = Header::default();
        let mut arrays = Vec::new();
        for (name, part) in self.parts {
            arrays.extend(part.arrays.into_iter().map(|(key, array)| (name.clone(), key, array)));
            let info = PartInfo { version: part.version, json: part.json, ..PartInfo::default() };
            header.parts.insert(name, info);
        }
        // With the widest elements first, every array is aligned and needs no padding.
        arrays.sort_by_key(|(_, _, array)| Reverse(array.dtype.size()));

        let (mut fills, fault) = (Vec::new(), &Cell::new(None));
        let mut offset = 0;
        for (part, key, LazyArray { dtype, shape, len, fill }) in arrays {
            let name = format!("{part}.{key}");
            let info = ArrayInfo { dtype, shape, offset, len };
            header.parts.entry(part).or_default().arrays.insert(key, info);
            offset = (offset.checked_add(len).filter(|&end| isize::try_from(end).is_ok()))
                .ok_or_else(|| Error::invalid(&name, "the checkpoint is too large"))?;
            let fill: Fill = match (self.is_finite_only, name.clone()) {
                (true, name) => Box::new(move |out| {
                    let on_fault =
                        |value| fault.set(Some(Error::NotFinite { name: name.clone(), value }));
                    fill(&mut FiniteOnly::new(out, dtype, &on_fault))
                }),
                (false, _) => fill,
            };
            fills.push((name, len, fill));
        }
        let header = header.encode(offset)?;
        let staged = replace::Staged::new(disk, path, crate::checksum::holds, |out| {
            stream(out, &header, fills)
        })
        .map_err(Error::from);
        fault.take().map_or(staged, Err)
    }
}

fn stream(out: &mut dyn Write, header: &[u8], fills: Vec<(String, usize, Fill)>) -> io::Result<()> {
    let mut out = Summing::new(out);
    out.write_all(header)?;
    for (name, len, fill) in fills {
        let named = |kind, reason| io::Error::new(kind, format!("array `{name}`: {reason}"));
        let start = out.written();
        fill(&mut out).map_err(|error| named(error.kind(), error.to_string()))?;
        let given = out.written() - start;
        if given != len {
            return Err(named(io::ErrorKind::InvalidInput, wrong_length(len, given)));
        }
    }
    out.finish()
}

impl<'a> PartWriter<'a> {
    /// Stores the part's one value, as the [`json`] module writes it.
    ///
    /// # Errors
    ///
    /// If the part has a value already, or JSON cannot express this one.
    pub fn value<T: Serialize + ?Sized>(&mut self, value: &T) -> Result<&mut Self> {
        if self.json.is_some() {
            return Err(Error::invalid(&self.name, "the part already has a value"));
        }
        self.json = Some(json::to_string(value).map_err(|e| Error::invalid(&self.name, e))?);
        Ok(self)
    }

    /// Adds an array whose bytes are borrowed until the save.
    ///
    /// # Errors
    ///
    /// If `path` is taken, or `bytes` is not as long as `dtype` and `shape` say.
    pub fn array(
        &mut self,
        path: &str,
        dtype: DType,
        shape: &[usize],
        bytes: &'a [u8],
    ) -> Result<&mut Self> {
        let len = self.byte_len(path, dtype, shape)?;
        if bytes.len() != len {
            return Err(self.invalid(path, wrong_length(len, bytes.len())));
        }
        self.lazy_array(path, dtype, shape, move |out| out.write_all(bytes))
    }

    /// Adds an array whose bytes `fill` writes during the save, so that only one array at a time
    /// has to be in host memory. The save fails unless it writes exactly the array's bytes.
    ///
    /// # Errors
    ///
    /// If `path` is taken, or the array's size overflows.
    pub fn lazy_array(
        &mut self,
        path: &str,
        dtype: DType,
        shape: &[usize],
        fill: impl FnOnce(&mut dyn Write) -> io::Result<()> + 'a,
    ) -> Result<&mut Self> {
        if self.arrays.contains_key(path) {
            return Err(self.invalid(path, "there is already an array at this path".into()));
        }
        let len = self.byte_len(path, dtype, shape)?;
        let array = LazyArray { dtype, shape: shape.into(), len, fill: Box::new(fill) };
        self.arrays.insert(path.into(), array);
        Ok(self)
    }

    fn byte_len(&self, path: &str, dtype: DType, shape: &[usize]) -> Result<usize> {
        let len = shape.iter().try_fold(dtype.size(), |len, &dim| len.checked_mul(dim));
        len.ok_or_else(|| self.invalid(path, format!("the shape {shape:?} is too large")))
    }

    fn invalid(&self, path: &str, reason: String) -> Error {
        Error::invalid(&format!("{}.{path}", self.name), reason)
    }
}

fn wrong_length(expected: usize, given: usize) -> String {
    format!("its type and shape call for {expected} bytes, but {given} were given")
}

impl fmt::Debug for LazyArray<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}{:?}", self.dtype, self.shape)
    }
}
