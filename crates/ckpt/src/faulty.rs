use std::cell::{Cell, RefCell};
use std::fs::File;
use std::io;
use std::path::{Path, PathBuf};

use stoke_files::replace::{Disk, Os};

/// A disk that fails at one operation. If `fatal`, it does nothing after that, as after a kill.
#[derive(Default)]
pub(crate) struct Faulty {
    pub(crate) fail_at: Option<usize>,
    pub(crate) fatal: bool,
    pub(crate) no_links: bool,
    pub(crate) failed: Cell<Option<&'static str>>,
    pub(crate) calls: RefCell<Vec<&'static str>>,
}

impl Faulty {
    fn call(&self, name: &'static str) -> io::Result<()> {
        let mut calls = self.calls.borrow_mut();
        let fails_now = self.fail_at == Some(calls.len());
        calls.push(name);
        if fails_now {
            self.failed.set(Some(name));
        }
        if fails_now || self.fatal && self.failed.get().is_some() {
            return Err(io::Error::new(io::ErrorKind::StorageFull, "injected"));
        }
        Ok(())
    }
}

impl Disk for Faulty {
    fn list_files(&self, folder: &Path) -> io::Result<Vec<PathBuf>> {
        self.call("list_files").and_then(|()| Os.list_files(folder))
    }

    fn open(&self, path: &Path) -> io::Result<File> {
        self.call("open").and_then(|()| Os.open(path))
    }

    fn create_folder(&self, path: &Path) -> io::Result<()> {
        self.call("create_folder").and_then(|()| Os.create_folder(path))
    }

    fn create(&self, path: &Path) -> io::Result<File> {
        self.call("create").and_then(|()| Os.create(path))
    }

    /// Every write is short.
    fn write(&self, file: &File, bytes: &[u8]) -> io::Result<usize> {
        self.call("write").and_then(|()| Os.write(file, &bytes[..bytes.len().min(200)]))
    }

    fn sync(&self, _: &File) -> io::Result<()> {
        self.call("sync")
    }

    fn link(&self, from: &Path, to: &Path) -> io::Result<()> {
        self.call("link")?;
        if self.no_links { Err(io::ErrorKind::Unsupported.into()) } else { Os.link(from, to) }
    }

    fn rename(&self, from: &Path, to: &Path) -> io::Result<()> {
        self.call("rename").and_then(|()| Os.rename(from, to))
    }

    fn remove(&self, path: &Path) -> io::Result<()> {
        self.call("remove").and_then(|()| Os.remove(path))
    }

    fn sync_folder(&self, _: &Path) -> io::Result<()> {
        self.call("sync_folder")
    }
}
