use std::thread;
use std::time::Duration;

use stoke_run::{Retry, Shutdown};

use crate::assert_says;

/// Runs an operation that returns the number of its call, as an error before call `works_at`.
fn run(retry: Retry, wait: Duration, shutdown: &Shutdown, works_at: u32) -> Result<u32, u32> {
    let mut calls = 0;
    retry.with_backoff(wait, wait).unwrap().run(shutdown, || {
        calls += 1;
        if calls < works_at { Err(calls) } else { Ok(calls) }
    })
}

#[test]
fn it_ends_with_the_first_success_or_the_last_error() {
    let (never, attempts) = (Shutdown::new(), |n| Retry::attempts(n).unwrap());
    assert_eq!(run(attempts(3), Duration::ZERO, &never, 3), Ok(3));
    assert_eq!(run(attempts(3), Duration::ZERO, &never, 4), Err(3));
    assert_eq!(run(attempts(1), Duration::MAX, &never, 2), Err(1));
    assert_eq!(run(Retry::forever(), Duration::ZERO, &never, 1000), Ok(1000));
    assert_says(Retry::attempts(0), "at least 1");
    assert_says(Retry::forever().with_backoff(Duration::MAX, Duration::ZERO), "`first`");
}

#[test]
fn a_stop_request_ends_an_endless_wait() {
    let shutdown = Shutdown::new();
    let clone = shutdown.clone();
    let waiter = thread::spawn(move || run(Retry::forever(), Duration::MAX, &clone, 2));
    thread::sleep(Duration::from_millis(30));
    shutdown.request();
    assert_eq!(waiter.join().unwrap(), Err(1));
    assert_eq!(shutdown.exit_code(), None);
    assert_eq!(run(Retry::forever(), Duration::MAX, &shutdown, 1), Ok(1));
}
