//! A second thread for jobs of a few microseconds.
//!
//! Waking one of rayon's threads takes longer than half a small MLP does. So one helper thread watches
//! for work while it keeps coming, and sleeps otherwise. A caller never waits for the helper to turn up:
//! it takes back what is still on offer. And a helper that finds its core in demand stays away for a
//! while, so that runs which share cores do not spin in each other's way.

use std::panic::{self, AssertUnwindSafe};
use std::sync::LazyLock;
use std::sync::atomic::Ordering::{AcqRel, Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicBool, AtomicPtr};
use std::thread::{self, Thread};
use std::time::{Duration, Instant};
use std::{hint, ptr};

use crate::{Isa, parallel};

/// How long the helper watches after its last job.
const PATIENCE: Duration = Duration::from_micros(500);
/// A yield that takes this long gave the core to another thread.
const DISPLACED: Duration = Duration::from_micros(250);
/// The shortest and the longest time that a displaced helper stays away.
const ABSENCE: (Duration, Duration) = (Duration::from_millis(1), Duration::from_millis(100));
/// Looks at a flag between two yields: some ten microseconds.
const SPINS: usize = 512;

/// A cache line of its own, as the helper reads it all the time.
#[repr(align(128))]
struct Desk {
    /// A [`Job`], or null.
    offer: AtomicPtr<()>,
    is_parked: AtomicBool,
}

static DESK: Desk =
    Desk { offer: AtomicPtr::new(ptr::null_mut()), is_parked: AtomicBool::new(false) };

static HELPER: LazyLock<Option<Thread>> = LazyLock::new(|| {
    let helper = thread::Builder::new().name("stoke-helper".into()).spawn(serve);
    helper.ok().map(|helper| helper.thread().clone())
});

/// It lives on the stack of [`join`], and belongs to whoever takes it off the desk.
#[repr(align(128))]
struct Job<'a> {
    /// It does not unwind.
    work: *mut (dyn FnMut() + Send + 'a),
    is_done: AtomicBool,
}

/// Runs `first` on this thread, and `second` beside it if the helper is there, or else after it.
pub fn join(first: impl FnOnce(), second: impl FnOnce() + Send) {
    let isa = Isa::current();
    let helper = if parallel::threads() > 1 { HELPER.as_ref() } else { None };
    let Some(helper) = helper else {
        return parallel::part(isa, || (first(), second()).1);
    };
    let (mut second, mut second_outcome) = (Some(second), Ok(()));
    let mut work = || second_outcome = second.take().map_or(Ok(()), |second| attempt(isa, second));
    let job = Job { work: &raw mut work, is_done: AtomicBool::new(false) };
    let (none, offer) = (ptr::null_mut(), ptr::from_ref(&job).cast_mut().cast());

    let is_offered = DESK.offer.compare_exchange(none, offer, Release, Relaxed).is_ok();
    if DESK.is_parked.load(Relaxed) && DESK.is_parked.swap(false, Relaxed) {
        helper.unpark();
    }
    // Nothing may unwind until the job is back, since the helper may be using this frame.
    let first_outcome = attempt(isa, first);
    if !is_offered || DESK.offer.compare_exchange(offer, none, Relaxed, Relaxed).is_ok() {
        work();
    } else {
        while spin(|| job.is_done.load(Acquire).then_some(())).is_none() {
            thread::yield_now();
        }
    }
    first_outcome.and(second_outcome).unwrap_or_else(|payload| panic::resume_unwind(payload));
}

fn attempt(isa: Isa, f: impl FnOnce()) -> thread::Result<()> {
    panic::catch_unwind(AssertUnwindSafe(|| parallel::part(isa, f)))
}

fn spin<T>(mut look: impl FnMut() -> Option<T>) -> Option<T> {
    (0..SPINS).find_map(|_| look().or_else(|| (hint::spin_loop(), None).1))
}

fn take_offer() -> Option<*const Job<'static>> {
    let is_offered = !DESK.offer.load(Relaxed).is_null();
    let offer = is_offered.then(|| DESK.offer.swap(ptr::null_mut(), AcqRel))?;
    (!offer.is_null()).then_some(offer.cast_const().cast())
}

fn serve() {
    let (mut last_job, mut last_return, mut absence) = (Instant::now(), Instant::now(), ABSENCE.0);
    loop {
        if let Some(job) = spin(take_offer) {
            // SAFETY: this thread took the job off the desk, so `join` leaves it and all that it borrows
            // alone and alive until `is_done` is set. The work is `Send`, and is not touched after that.
            unsafe {
                (*(*job).work)();
                (*job).is_done.store(true, Release);
            }
            last_job = Instant::now();
            continue;
        }
        let before = Instant::now();
        thread::yield_now();
        if before.elapsed() > DISPLACED {
            // Twice as long each time that it is displaced soon after its return.
            let is_crowded = before - last_return < 4 * ABSENCE.0;
            absence = if is_crowded { ABSENCE.1.min(2 * absence) } else { ABSENCE.0 };
            thread::sleep(absence);
            last_return = Instant::now();
        } else if before - last_job > PATIENCE {
            // An offer that misses this flag is taken back, and the next one wakes the helper.
            DESK.is_parked.store(true, Relaxed);
            thread::park();
            last_job = Instant::now();
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_side_runs_once_whoever_calls() {
        let count = || {
            let (mut firsts, mut seconds) = (0, 0);
            for _ in 0..20_000 {
                join(|| firsts += (0..20).map(hint::black_box).sum::<u32>(), || seconds += 1);
            }
            assert_eq!((firsts, seconds), (190 * 20_000, 20_000));
        };
        thread::scope(|scope| {
            [(); 3].map(|()| scope.spawn(count)).map(|caller| caller.join().unwrap())
        });
    }

    #[test]
    fn a_panic_on_either_side_reaches_the_caller() {
        let pause = || thread::sleep(Duration::from_millis(5));
        assert!(panic::catch_unwind(|| join(pause, || panic!("second"))).is_err());
        assert!(panic::catch_unwind(|| join(|| panic!("first"), pause)).is_err());
    }
}
