use std::any::type_name;
use std::fs::File;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::{fmt, io};

use crate::Row;

/// A place that rows go to.
///
/// An error never stops training. The logger warns through `tracing` about a sink's first error,
/// and keeps offering it rows, in case it recovers.
pub trait Sink: Send {
    /// Takes one row.
    ///
    /// # Errors
    ///
    /// If the row was not recorded. The message should name the file or service.
    fn write(&mut self, row: &Row) -> io::Result<()>;

    /// Makes the rows so far survive a crash.
    ///
    /// # Errors
    ///
    /// If they may not.
    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }

    /// The file that has the rows so far, if all that [`flush`](Self::flush) does is to sync it. Another thread can then do that.
    fn file(&self) -> Option<&File> {
        None
    }
}

/// A sink whose errors become one warning.
pub(crate) struct Guarded {
    sink: Box<dyn Sink>,
    warning: Arc<Warning>,
}

struct Warning {
    sink: &'static str,
    is_given: AtomicBool,
}

impl Warning {
    fn give_on_error(&self, result: io::Result<()>) {
        if let Err(error) = result
            && !self.is_given.swap(true, Ordering::Relaxed)
        {
            tracing::warn!(sink = self.sink, "a log sink failed and may miss rows: {error}");
        }
    }
}

impl Guarded {
    pub(crate) fn new<S: Sink + 'static>(sink: S) -> Self {
        let warning = Warning { sink: type_name::<S>(), is_given: AtomicBool::new(false) };
        Self { sink: Box::new(sink), warning: Arc::new(warning) }
    }

    pub(crate) fn attempt(&mut self, action: impl FnOnce(&mut dyn Sink) -> io::Result<()>) {
        self.warning.give_on_error(action(&mut *self.sink));
    }

    /// Flushes the sink, or returns the call that will.
    pub(crate) fn flush_later(&mut self) -> Option<impl FnOnce() + Send + use<>> {
        let Some(Ok(file)) = self.sink.file().map(File::try_clone) else {
            self.attempt(|sink| sink.flush());
            return None;
        };
        let warning = self.warning.clone();
        Some(move || warning.give_on_error(file.sync_data()))
    }
}

impl fmt::Debug for Guarded {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.warning.sink)
    }
}
