//! The stopwatch. `tests/python/bench/timing.py` works the same way.

use std::time::{Duration, Instant};

use anyhow::Result;

const WARM_UP: Duration = Duration::from_millis(250);
const CHUNK: Duration = Duration::from_millis(50);
const CHUNKS: usize = 21;

/// The seconds that one call takes: after a warm-up, the median over chunks of calls.
pub(crate) fn median_seconds(mut operation: impl FnMut() -> Result<()>) -> Result<f64> {
    median_of(|| timed(&mut operation))
}

pub(crate) fn timed(operation: impl FnOnce() -> Result<()>) -> Result<Duration> {
    let start = Instant::now();
    operation()?;
    Ok(start.elapsed())
}

/// [`median_seconds`] of a call that times a part of itself.
pub(crate) fn median_of(mut call: impl FnMut() -> Result<Duration>) -> Result<f64> {
    let mut mean_over = |span: Duration| -> Result<f64> {
        let (mut total, mut calls) = (Duration::ZERO, 0.0);
        while total < span {
            total += call()?;
            calls += 1.0;
        }
        Ok(total.as_secs_f64() / calls)
    };
    mean_over(WARM_UP)?;
    let mut means = (0..CHUNKS).map(|_| mean_over(CHUNK)).collect::<Result<Vec<_>>>()?;
    means.sort_by(f64::total_cmp);
    Ok(means[CHUNKS / 2])
}

/// The median of five calls that time themselves, for slow operations.
pub(crate) fn median_of_few(mut call: impl FnMut() -> Result<Duration>) -> Result<f64> {
    let mut times = (0..5).map(|_| call()).collect::<Result<Vec<_>>>()?;
    times.sort();
    Ok(times[2].as_secs_f64())
}
