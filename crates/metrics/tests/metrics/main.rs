//! Tests of stoke-metrics through its public API.

mod advantages;
mod atari;
mod confusion;
mod iqm;
mod moments;
mod reference;
mod scores;

#[track_caller]
fn assert_close(found: Option<f64>, expected: f64, tolerance: f64) {
    assert!(
        found.is_some_and(|x| (x - expected).abs() <= tolerance),
        "{found:?} is not {expected}"
    );
}
