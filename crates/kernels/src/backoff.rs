//! The back-off of a caller whose helper threads come late, as they do when other runs fill the cores.
//!
//! Two threads spend more processor time on a job than one does. That is a loss where they have to take turns with others.

use std::cell::Cell;
use std::time::{Duration, Instant};

const LONGEST: Duration = Duration::from_millis(300);

/// When a caller works alone. One late helper costs nothing, and each further one doubles the time.
pub(crate) struct Backoff {
    /// How long the caller works alone after the next late helper.
    next: Cell<Duration>,
    until: Cell<Option<Instant>>,
}

impl Backoff {
    pub(crate) const fn new() -> Self {
        Self { next: Cell::new(Duration::ZERO), until: Cell::new(None) }
    }

    /// Whether the caller works alone. It reads the clock only during a back-off.
    pub(crate) fn is_on(&self, now: impl FnOnce() -> Instant) -> bool {
        self.until.update(|until| until.filter(|&until| now() < until));
        self.until.get().is_some()
    }

    /// Notes a job that had helpers from `start` to `end`.
    pub(crate) fn note(&self, start: Instant, end: Instant, was_late: bool) {
        if was_late {
            self.until.set(Some(end + self.next.get()));
            self.next.update(|next| LONGEST.min(2 * next + (end - start)));
        } else {
            self.next.update(|next| next.saturating_sub(end - start));
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn it_doubles_while_helpers_are_late_and_ends_when_they_are_not() {
        let (backoff, clock) = (Backoff::new(), Cell::new(Instant::now()));
        let wait = |millis| clock.update(|now| now + Duration::from_millis(millis));
        let millis_alone_after_a_job = |was_late| {
            let start = clock.get();
            wait(10);
            backoff.note(start, clock.get(), was_late);
            (0..).take_while(|_| backoff.is_on(|| clock.get())).map(|_| wait(1)).count()
        };
        assert_eq!([true, false, true, false].map(millis_alone_after_a_job), [0; 4]);
        assert_eq!([true; 7].map(millis_alone_after_a_job), [0, 10, 30, 70, 150, 300, 300]);
        assert_eq!([false; 30].map(millis_alone_after_a_job), [0; 30]);
        assert_eq!(millis_alone_after_a_job(true), 0);
    }
}
