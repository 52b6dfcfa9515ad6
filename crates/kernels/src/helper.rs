//! Helper threads, for jobs of a few microseconds and more.
//!
//! Waking a thread takes longer than half a small MLP does. So a helper watches for work while it keeps coming, and
//! sleeps otherwise. A caller never waits for one to turn up: it takes back what is still on offer. And a helper that
//! finds its core in demand stays away for a while, so that runs which share cores do not spin in each other's way.
//!
//! A caller gets the same helpers from job to job, so each finds its share of the weights in its own cache.

use std::any::Any;
use std::num::NonZero;
use std::panic::{self, AssertUnwindSafe};
use std::sync::atomic::Ordering::{AcqRel, Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicBool, AtomicPtr};
use std::sync::{LazyLock, Mutex, OnceLock};
use std::thread::{self, Thread};
use std::time::{Duration, Instant};
use std::{hint, ptr};

use smallvec::SmallVec;

use crate::backoff::Backoff;
use crate::{Isa, parallel};

/// How long a helper watches after its last job.
const PATIENCE: Duration = Duration::from_micros(500);
/// A yield that takes this long let another thread work, such as an env's worker, whose next turn watching would delay.
const SHARED: Duration = Duration::from_micros(10);
/// A yield that takes this long lost the core to another thread.
const DISPLACED: Duration = Duration::from_micros(250);
/// The shortest and the longest time that a displaced helper stays away.
const ABSENCE: (Duration, Duration) = (Duration::from_millis(1), Duration::from_millis(100));
/// The multiply-adds of a job that calls an absent helper back: nearly half a millisecond.
const LONG_JOB: usize = 1 << 24;
/// Looks at a flag between two yields: some ten microseconds.
const SPINS: usize = 512;
const MOST_HELPERS: usize = 255;

static CORES: LazyLock<usize> =
    LazyLock::new(|| thread::available_parallelism().map_or(1, NonZero::get));
static HELPERS: [Helper; MOST_HELPERS] = [const { Helper::new() }; MOST_HELPERS];

thread_local!(static BACKOFF: Backoff = const { Backoff::new() });

/// A value on cache lines that it shares with no other.
#[repr(align(128))]
pub(crate) struct Apart<T>(pub(crate) T);

struct Helper {
    /// A [`Job`], or null. The helper reads it all the time.
    offer: Apart<AtomicPtr<()>>,
    /// Whether a caller has it for a job.
    is_hired: AtomicBool,
    is_parked: AtomicBool,
    /// The helper's thread, which starts with its first offer.
    thread: OnceLock<Option<Thread>>,
}

/// One part of a call. It lives in the frame of [`fan_out`], and belongs to whoever takes the offer.
#[repr(align(128))]
struct Job<'a> {
    work: &'a (dyn Fn(usize) + Sync),
    isa: Isa,
    part: usize,
    panic: Mutex<Option<Box<dyn Any + Send>>>,
    is_done: AtomicBool,
}

/// Calls `work` once with each number below `parts`: with 0 on this thread, and with the others beside it as far as
/// helpers are there. A kernel that `work` calls stays on its thread. All parts take about as long as `cost` multiply-adds.
pub(crate) fn fan_out(parts: usize, cost: usize, work: &(dyn Fn(usize) + Sync)) {
    let is_alone = BACKOFF.with(|backoff| backoff.is_on(Instant::now));
    let (isa, threads) = (Isa::current(), if is_alone { 1 } else { parallel::threads() });
    let job =
        |part| Job { work, isa, part, panic: Default::default(), is_done: AtomicBool::new(false) };
    let jobs: SmallVec<[_; 4]> = (0..parts).map(job).collect();
    // Callers that run side by side share the cores among them.
    let free = HELPERS.iter().take(threads.max(*CORES) - 1).filter(|helper| helper.hire());
    let hired: SmallVec<[_; 16]> = free.take(parts.min(threads).saturating_sub(1)).collect();
    let (own, offered) = jobs.split_at(parts - hired.len());
    let is_long = cost >= LONG_JOB;
    let start = (is_long && !hired.is_empty()).then(Instant::now);

    // Nothing may unwind until the jobs are back, since the helpers may be using this frame.
    hired.iter().zip(offered).for_each(|(helper, job)| helper.offer(job, is_long));
    own.iter().for_each(Job::run);
    let timing = start.map(|start| (start, start.elapsed()));
    let mut was_taken_back = false;
    for (helper, job) in hired.iter().zip(offered) {
        if helper.take_offer().is_some() {
            job.run();
            job.is_done.store(true, Relaxed);
            was_taken_back = true;
        }
    }
    for (helper, job) in hired.iter().zip(offered) {
        while spin(|| job.is_done.load(Acquire).then_some(())).is_none() {
            thread::yield_now();
        }
        helper.is_hired.store(false, Release);
    }
    if let Some((start, own_time)) = timing {
        let end = Instant::now();
        let was_late = was_taken_back || end - start > 2 * own_time;
        BACKOFF.with(|backoff| backoff.note(start, end, was_late));
    }
    if let Some(payload) = jobs.into_iter().find_map(|job| job.panic.into_inner().ok()?) {
        panic::resume_unwind(payload);
    }
}

impl Job<'_> {
    /// Runs the job, and never unwinds.
    fn run(&self) {
        let work = || parallel::part(self.isa, || (self.work)(self.part));
        if let Err(payload) = panic::catch_unwind(AssertUnwindSafe(work))
            && let Ok(mut panic) = self.panic.lock()
        {
            *panic = Some(payload);
        }
    }
}

impl Helper {
    const fn new() -> Self {
        Self {
            offer: Apart(AtomicPtr::new(ptr::null_mut())),
            is_hired: AtomicBool::new(false),
            is_parked: AtomicBool::new(false),
            thread: OnceLock::new(),
        }
    }

    fn hire(&self) -> bool {
        !self.is_hired.swap(true, Acquire)
    }

    fn offer(&'static self, job: &Job, is_long: bool) {
        self.offer.0.store(ptr::from_ref(job).cast_mut().cast(), Release);
        let start = || {
            let helper = thread::Builder::new().name("stoke-helper".into()).spawn(|| self.serve());
            helper.ok().map(|helper| helper.thread().clone())
        };
        if let Some(thread) = self.thread.get_or_init(start)
            && (is_long || self.is_parked.load(Relaxed))
        {
            thread.unpark();
        }
    }

    fn is_offered(&self) -> bool {
        !self.offer.0.load(Relaxed).is_null()
    }

    fn take_offer(&self) -> Option<*const Job<'static>> {
        let offer = self.is_offered().then(|| self.offer.0.swap(ptr::null_mut(), AcqRel))?;
        (!offer.is_null()).then_some(offer.cast_const().cast())
    }

    fn serve(&self) {
        let (mut last_job, mut last_return) = (Instant::now(), Instant::now());
        let mut absence = ABSENCE.0;
        loop {
            if let Some(job) = spin(|| self.take_offer()) {
                // SAFETY: this thread took the offer, so `fan_out` leaves the job and all that it borrows alive until
                // `is_done` is set. The job is `Sync`, and is not touched after that.
                unsafe {
                    (*job).run();
                    (*job).is_done.store(true, Release);
                }
                last_job = Instant::now();
                continue;
            }
            let before = Instant::now();
            thread::yield_now();
            let away = before.elapsed();
            let is_in_the_way = away > SHARED && !self.is_offered();
            if away > DISPLACED {
                // Twice as long each time that it is displaced soon after its return.
                let is_crowded = before - last_return < 4 * ABSENCE.0;
                absence = if is_crowded { ABSENCE.1.min(2 * absence) } else { ABSENCE.0 };
                thread::park_timeout(absence);
                last_return = Instant::now();
            } else if is_in_the_way || before - last_job > PATIENCE {
                // An offer that misses this flag is taken back, and the next one wakes the helper.
                self.is_parked.store(true, Relaxed);
                thread::park();
                self.is_parked.store(false, Relaxed);
                last_job = Instant::now();
            }
        }
    }
}

fn spin<T>(mut look: impl FnMut() -> Option<T>) -> Option<T> {
    (0..SPINS).find_map(|_| look().or_else(|| (hint::spin_loop(), None).1))
}

#[cfg(test)]
mod tests {
    use std::sync::atomic::AtomicU32;

    use super::*;

    fn with_threads(threads: usize, f: impl FnOnce() + Send) {
        rayon::ThreadPoolBuilder::new().num_threads(threads).build().unwrap().install(f);
    }

    #[test]
    fn each_part_runs_once_whoever_calls() {
        let count = |threads| {
            let counts = [const { AtomicU32::new(0) }; 5];
            let add = |part: usize| {
                counts[part].fetch_add((0..20).map(hint::black_box).sum(), Relaxed);
            };
            with_threads(threads, || (0..10_000).for_each(|_| fan_out(5, 0, &add)));
            assert_eq!(counts.map(AtomicU32::into_inner), [190 * 10_000; 5]);
        };
        thread::scope(|scope| {
            [2, 3, 8]
                .map(|threads| scope.spawn(move || count(threads)))
                .map(|it| it.join().unwrap())
        });
    }

    #[test]
    fn a_panic_in_any_part_reaches_the_caller() {
        for failing in 0..3 {
            let work = |part| {
                assert_ne!(part, failing);
                thread::sleep(Duration::from_millis(5));
            };
            with_threads(3, || assert!(panic::catch_unwind(|| fan_out(3, 0, &work)).is_err()));
        }
    }
}
