use std::fmt::Display;
use std::time::{Duration, Instant};
use std::{iter, thread};

use crate::{Error, Result, Shutdown};

/// A signal handler cannot wake a thread portably, so a wait looks at the request this often.
const POLL: Duration = Duration::from_millis(10);

/// Repeats an operation until it succeeds, waiting twice as long after each failure.
///
/// ```
/// use std::time::Duration;
/// use stoke_run::{Retry, Shutdown};
///
/// let retry = Retry::attempts(5)?.with_backoff(Duration::from_millis(1), Duration::from_secs(1))?;
/// let mut answers = [Err("busy"), Err("busy"), Ok(7)].into_iter();
/// assert_eq!(retry.run(&Shutdown::new(), || answers.next().unwrap()), Ok(7));
/// # Ok::<(), stoke_run::Error>(())
/// ```
#[derive(Clone, Debug)]
#[doc(alias = "try_until_no_except")]
pub struct Retry {
    attempts: Option<u64>,
    first: Duration,
    longest: Duration,
}

impl Retry {
    /// Tries without limit. The waits grow from 0.1 to 30 seconds.
    pub fn forever() -> Self {
        Self { attempts: None, first: Duration::from_millis(100), longest: Duration::from_secs(30) }
    }

    /// Tries at most `attempts` times in all, with the waits of [`forever`](Self::forever).
    ///
    /// # Errors
    ///
    /// If `attempts` is zero.
    pub fn attempts(attempts: u64) -> Result<Self> {
        if attempts == 0 {
            return Err(Error::invalid("attempts", "expected at least 1, found 0"));
        }
        Ok(Self { attempts: Some(attempts), ..Self::forever() })
    }

    /// Sets the first wait and the longest. Equal values give a constant wait.
    ///
    /// # Errors
    ///
    /// If `first` is longer than `longest`.
    pub fn with_backoff(self, first: Duration, longest: Duration) -> Result<Self> {
        if first > longest {
            let reason = format!("expected at most the longest wait, {longest:?}, found {first:?}");
            return Err(Error::invalid("first", reason));
        }
        Ok(Self { first, longest, ..self })
    }

    /// Calls `operation` at least once. A failure that will be retried is a `tracing` warning.
    ///
    /// # Errors
    ///
    /// The last error, when the attempts are used up or a stop is requested, which also cuts a
    /// wait short.
    pub fn run<T, E: Display>(
        &self,
        shutdown: &Shutdown,
        mut operation: impl FnMut() -> Result<T, E>,
    ) -> Result<T, E> {
        let mut waits = self.waits();
        loop {
            let error = match operation() {
                Ok(value) => return Ok(value),
                Err(error) => error,
            };
            let Some(wait) = waits.next().filter(|_| !shutdown.is_requested()) else {
                return Err(error);
            };
            tracing::warn!("{error}; trying again in {wait:?}");
            let start = Instant::now();
            while !shutdown.is_requested() && start.elapsed() < wait {
                thread::sleep(wait.saturating_sub(start.elapsed()).min(POLL));
            }
            if shutdown.is_requested() {
                return Err(error);
            }
        }
    }

    /// The waits between the attempts.
    fn waits(&self) -> impl Iterator<Item = Duration> {
        iter::successors(Some(self.first), |wait| Some(wait.saturating_mul(2).min(self.longest)))
            .zip(1..)
            .take_while(|&(_, made)| self.attempts.is_none_or(|limit| made < limit))
            .map(|(wait, _)| wait)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn waits_double_up_to_the_longest_and_never_overflow() {
        let secs = Duration::from_secs;
        let retry = Retry::attempts(6).unwrap().with_backoff(secs(1), secs(5)).unwrap();
        assert_eq!(retry.waits().collect::<Vec<_>>(), [1, 2, 4, 5, 5].map(secs));
        let retry = Retry::forever().with_backoff(secs(1), Duration::MAX).unwrap();
        assert_eq!(retry.waits().nth(1000), Some(Duration::MAX));
    }
}
