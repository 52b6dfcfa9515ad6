//! Tests of the public API.

mod folder;
#[cfg(unix)]
mod process;
mod prompt;
mod retry;
mod samplers;

#[track_caller]
fn assert_says<T: std::fmt::Debug>(result: Result<T, impl ToString>, expected: &str) {
    let message = result.unwrap_err().to_string();
    assert!(message.contains(expected), "{message:?} lacks {expected:?}");
}
