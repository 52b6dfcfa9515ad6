use std::io;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};

use signal_hook::consts::{SIGINT, SIGTERM};
use signal_hook::flag;

use crate::{Error, Result};

/// A request to stop, which a loop checks wherever it can stop safely. Clones share the request.
///
/// ```
/// let shutdown = stoke_run::Shutdown::on_signals()?;
/// let mut steps = 0;
/// while !shutdown.is_requested() {
///     steps += 1;
///     if steps == 3 {
///         shutdown.request(); // or Ctrl-C
///     }
/// }
/// assert_eq!((steps, shutdown.exit_code()), (3, None));
/// # Ok::<(), stoke_run::Error>(())
/// ```
#[derive(Clone, Debug, Default)]
#[doc(alias = "GracefulKiller")]
pub struct Shutdown {
    requested: Arc<AtomicBool>,
    /// Zero until a signal arrives.
    exit_code: Arc<AtomicUsize>,
}

impl Shutdown {
    /// Installs no handler, so only [`request`](Self::request) asks for a stop.
    pub fn new() -> Self {
        Self::default()
    }

    /// Makes the first SIGINT or SIGTERM ask for a stop. A second one ends the process at once,
    /// with code 130 or 143, unless it follows within a quarter of a second: GNU `timeout` sends its signal twice.
    /// SIGUSR1, which `mpirun` and Slurm pass on as a warning, asks for a stop as
    /// SIGTERM does, and never ends the process. The handlers stay for the life of the process.
    ///
    /// # Errors
    ///
    /// If the system refuses a handler.
    pub fn on_signals() -> Result<Self> {
        let shutdown = Self::new();
        shutdown.install().map_err(|cause| Error::Signal { cause })?;
        Ok(shutdown)
    }

    fn install(&self) -> io::Result<()> {
        // Apart from `requested`, so that one signal after `request` still lets the program save.
        let is_armed = Arc::new(AtomicBool::new(false));
        for (signal, code) in [(SIGINT, 130u8), (SIGTERM, 143)] {
            // Actions run in this order, so the first signal finds `is_armed` unset.
            flag::register_conditional_shutdown(signal, code.into(), is_armed.clone())?;
            #[cfg(not(unix))]
            flag::register(signal, is_armed.clone())?;
            flag::register_usize(signal, self.exit_code.clone(), code.into())?;
        }
        #[cfg(unix)]
        {
            flag::register_usize(signal_hook::consts::SIGUSR1, self.exit_code.clone(), 143)?;
            let mut signals = signal_hook::iterator::Signals::new([SIGINT, SIGTERM])?;
            std::thread::Builder::new().name("stoke-signals".into()).spawn(move || {
                signals.forever().next();
                std::thread::sleep(std::time::Duration::from_millis(250));
                is_armed.store(true, Ordering::SeqCst);
            })?;
        }
        Ok(())
    }

    /// Asks for a stop. This does not count as a signal.
    pub fn request(&self) {
        self.requested.store(true, Ordering::SeqCst);
    }

    /// Whether a stop was asked for. This is cheap enough for every step.
    pub fn is_requested(&self) -> bool {
        self.requested.load(Ordering::SeqCst) || self.exit_code().is_some()
    }

    /// The code to exit with if a signal asked for the stop: 130 for SIGINT, else 143.
    pub fn exit_code(&self) -> Option<u8> {
        u8::try_from(self.exit_code.load(Ordering::SeqCst)).ok().filter(|&code| code != 0)
    }
}
