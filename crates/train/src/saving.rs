//! The thread that waits for the disk while training goes on.

use std::panic::resume_unwind;
use std::thread::{self, JoinHandle};

use anyhow::{Context, Result};
use tracing::{Dispatch, dispatcher};

type Commit = Box<dyn FnOnce() -> Result<()> + Send>;

/// The syncs and renames that complete a checkpoint. They run in order, and end at the first that fails, so a kill
/// leaves what it would leave of a save on one thread. Dropping this waits for those that have started.
#[derive(Default)]
pub(crate) struct Saving {
    planned: Vec<Commit>,
    thread: Option<JoinHandle<Result<()>>>,
}

impl Saving {
    pub(crate) fn plan(&mut self, commit: impl FnOnce() -> Result<()> + Send + 'static) {
        self.planned.push(Box::new(commit));
    }

    pub(crate) fn start(&mut self) -> Result<()> {
        self.wait()?;
        let commits = std::mem::take(&mut self.planned);
        let run_all = || commits.into_iter().try_for_each(|commit| commit());
        // Warnings go where the run's do.
        let subscriber = dispatcher::get_default(Dispatch::clone);
        let thread = (thread::Builder::new().name("stoke-saving".into()))
            .spawn(move || dispatcher::with_default(&subscriber, run_all));
        self.thread = Some(thread.context("cannot start the thread that saves")?);
        Ok(())
    }

    /// Waits for the checkpoint that was started last.
    pub(crate) fn wait(&mut self) -> Result<()> {
        let join = |thread: JoinHandle<_>| thread.join().unwrap_or_else(|it| resume_unwind(it));
        self.thread.take().map_or(Ok(()), join)
    }

    /// Gives that checkpoint's error, if it has failed by now.
    pub(crate) fn check(&mut self) -> Result<()> {
        if self.thread.as_ref().is_some_and(JoinHandle::is_finished) { self.wait() } else { Ok(()) }
    }
}

impl Drop for Saving {
    fn drop(&mut self) {
        if let Some(Ok(Err(error))) = self.thread.take().map(JoinHandle::join) {
            tracing::warn!("the last checkpoint was not saved: {error:#}");
        }
    }
}

#[cfg(test)]
mod tests {
    use std::sync::mpsc::channel;

    use anyhow::bail;

    use super::*;

    #[test]
    fn commits_run_beside_the_caller_in_order_until_one_fails() {
        let ((open, gate), (report, done)) = (channel(), channel());
        let mut saving = Saving::default();
        saving.plan(move || Ok(gate.recv()?));
        for number in 0..4 {
            let report = report.clone();
            saving.plan(move || if number == 2 { bail!("full") } else { Ok(report.send(number)?) });
        }
        saving.start().unwrap();
        saving.check().unwrap();
        assert!(done.try_recv().is_err());

        open.send(()).unwrap();
        assert_eq!(saving.start().unwrap_err().to_string(), "full");
        assert_eq!(done.try_iter().collect::<Vec<_>>(), [0, 1]);
    }
}
