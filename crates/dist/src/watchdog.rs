//! Ends a process that waits too long for other ranks. MPI's own calls wait for ever.

use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::thread;
use std::time::{Duration, Instant};

const LOOK_EVERY: Duration = Duration::from_millis(200);

#[derive(Debug, Default)]
pub(crate) struct Watchdog(Mutex<State>);

#[derive(Debug, Default)]
struct State {
    limit: Option<Duration>,
    waiting_since: Option<Instant>,
}

impl Watchdog {
    fn state(&self) -> MutexGuard<'_, State> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub(crate) fn set_limit(self: &Arc<Self>, limit: Duration, rank: usize) {
        if self.state().limit.replace(limit).is_some() {
            return;
        }
        let watchdog = Arc::clone(self);
        thread::spawn(move || {
            loop {
                thread::sleep(LOOK_EVERY);
                let State { limit, waiting_since } = *watchdog.state();
                if let Some(limit) =
                    limit.filter(|&limit| waiting_since.is_some_and(|it| it.elapsed() > limit))
                {
                    tracing::error!(
                        "rank {rank} has waited {limit:?} for another rank, and ends the job"
                    );
                    std::process::exit(1);
                }
            }
        });
    }

    pub(crate) fn watch<T>(&self, wait: impl FnOnce() -> T) -> T {
        self.state().waiting_since = Some(Instant::now());
        let result = wait();
        self.state().waiting_since = None;
        result
    }
}
