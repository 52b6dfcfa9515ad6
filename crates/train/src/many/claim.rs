//! Claims, by which the processes that share a folder take each of its runs once.
//!
//! A claim is a lock on a file, so the system frees it when its process dies. The file holds its holder's token, and
//! at last how the run ended.

use std::fs::{self, File, TryLockError};
use std::hash::{BuildHasher, RandomState};
use std::io::{self, Seek, Write};
use std::path::PathBuf;

use anyhow::{Context, Result, anyhow, ensure};

/// The first line of an ended run's file. The error follows, if it failed.
const ENDED: &str = "ended\n";

/// What a process finds when it asks for a run.
pub(super) enum Found {
    Free(Claim),
    Taken,
    Ended(Result<()>),
}

/// The sole right to a run, until this is dropped or the process dies.
pub(super) struct Claim {
    file: File,
    path: PathBuf,
    token: String,
}

impl Claim {
    pub(super) fn ask(path: PathBuf) -> Result<Found> {
        let ask = || {
            let mut options = File::options();
            let file = options.read(true).write(true).create(true).truncate(false).open(&path)?;
            // Where locks fail, the token tells of a rival.
            if let Err(TryLockError::WouldBlock) = file.try_lock() {
                return Ok(Found::Taken);
            }
            let token = format!("{:016x}\n", RandomState::new().hash_one(std::process::id()));
            let claim = Self { file, path: path.clone(), token };
            match io::read_to_string(&claim.file)?.strip_prefix(ENDED) {
                Some("") => Ok(Found::Ended(Ok(()))),
                Some(error) => Ok(Found::Ended(Err(anyhow!("{error}")))),
                None => claim.write(&claim.token).map(|()| Found::Free(claim)),
            }
        };
        ask().with_context(|| format!("cannot use {}", path.display()))
    }

    /// Fails if another process has got the same claim, as it does where a lock holds on one host only.
    pub(super) fn ensure_held(&self) -> Result<()> {
        ensure!(
            fs::read(&self.path).is_ok_and(|found| found == self.token.as_bytes()),
            "another process has taken {} while this one held its lock. The file system's locks do not reach all \
             hosts (Lustre needs the mount option `flock`, and NFS must not have `nolock` or `local_lock`). Remove \
             the folder of that run, which both may have written to, and go on with one host",
            self.path.display()
        );
        Ok(())
    }

    /// Tells the other processes that the run has ended, and why if it failed.
    pub(super) fn end(self, failure: Option<&str>) -> Result<()> {
        self.ensure_held()?;
        self.write(&format!("{ENDED}{}", failure.unwrap_or_default()))
            .with_context(|| format!("cannot write {}", self.path.display()))
    }

    fn write(&self, text: &str) -> io::Result<()> {
        let mut file = &self.file;
        file.set_len(0)?;
        file.rewind()?;
        file.write_all(text.as_bytes())?;
        // A network file system shows other hosts only what is synced.
        file.sync_data()
    }
}

impl Drop for Claim {
    fn drop(&mut self) {
        // Closing is not enough while a child that is just being started shares the descriptor.
        let _ = self.file.unlock();
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn free(found: Result<Found>) -> Claim {
        let Ok(Found::Free(claim)) = found else { panic!("the run is not free") };
        claim
    }

    #[test]
    fn a_run_is_free_again_unless_it_has_ended() {
        let folder = tempfile::tempdir().unwrap();
        let ask = || Claim::ask(folder.path().join("seed_0"));
        let first = free(ask());
        assert!(matches!(ask(), Ok(Found::Taken)));
        drop(first);
        free(ask()).end(Some("it diverged")).unwrap();
        assert!(
            matches!(ask(), Ok(Found::Ended(Err(error))) if error.to_string() == "it diverged")
        );
    }

    #[test]
    fn a_lock_that_another_host_does_not_see_is_noticed() {
        let folder = tempfile::tempdir().unwrap();
        let ask = || Claim::ask(folder.path().join("seed_0"));
        let first = free(ask());
        first.file.unlock().unwrap();
        free(ask()).ensure_held().unwrap();
        assert!(first.end(None).unwrap_err().to_string().contains("do not reach all hosts"));
    }
}
