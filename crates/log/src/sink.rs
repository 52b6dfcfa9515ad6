use std::any::type_name;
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
}

/// A sink whose errors become one warning.
pub(crate) struct Guarded {
    sink: Box<dyn Sink>,
    name: &'static str,
    warned: bool,
}

impl Guarded {
    pub(crate) fn new<S: Sink + 'static>(sink: S) -> Self {
        Self { sink: Box::new(sink), name: type_name::<S>(), warned: false }
    }

    pub(crate) fn attempt(&mut self, action: impl FnOnce(&mut dyn Sink) -> io::Result<()>) {
        if let Err(error) = action(&mut *self.sink)
            && !self.warned
        {
            self.warned = true;
            tracing::warn!(sink = self.name, "a log sink failed and may miss rows: {error}");
        }
    }
}

impl fmt::Debug for Guarded {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.name)
    }
}
