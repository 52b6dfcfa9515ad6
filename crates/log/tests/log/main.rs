//! Tests of the public API.

mod plot;
mod services;
mod sinks;

use std::sync::mpsc::{self, Sender};
use std::{fs, io};

use serde_json::{Value, json};
use stoke_log::{JsonLines, Logger, Row, Sink};
use tempfile::tempdir;

const INF: f64 = f64::INFINITY;

/// The lines that `train` leaves in a JSON Lines file, read while the logger is still alive.
fn lines(train: impl FnOnce(&mut Logger)) -> Vec<Value> {
    let folder = tempdir().unwrap();
    let path = folder.path().join("run/metrics.jsonl");
    let mut logger = Logger::new().with_sink(JsonLines::create(&path).unwrap());
    train(&mut logger);
    let text = fs::read_to_string(path).unwrap();
    text.lines().map(|line| serde_json::from_str(line).unwrap()).collect()
}

#[test]
fn pushed_values_become_a_mean_and_a_sample_std() {
    let mut logger = Logger::new();
    (1..=4u64).for_each(|value| logger.push("loss", value));
    let row = logger.step(1, 1);
    let loss = row.get("loss").unwrap();
    assert_eq!(loss.value(), 2.5);
    assert!((loss.std().unwrap() - (5.0f64 / 3.0).sqrt()).abs() < 1e-15);
    assert!(logger.history().is_empty());
}

#[test]
fn a_row_holds_only_what_came_since_the_last() {
    let lines = lines(|logger| {
        logger.log("lr", 1);
        logger.log("lr", 0.1);
        logger.push("return", 5);
        logger.step(10, 1);
        logger.push("return", 7);
        logger.push("late \"key\"\n", true);
        logger.step(u64::MAX, 2);
        logger.step(0, 3);
    });
    let expected = [
        json!({"step": 10, "epoch": 1, "lr": 0.1, "return": 5.0}),
        json!({"step": u64::MAX, "epoch": 2, "return": 7.0, "late \"key\"\n": 1.0}),
        json!({"step": 0, "epoch": 3}),
    ];
    assert_eq!(lines, expected);
}

#[test]
fn non_finite_values_give_what_numpy_gives() {
    let lines = lines(|logger| {
        logger.log("logged", -INF);
        for (key, values) in [("a", [INF, 1.0]), ("b", [INF, -INF]), ("c", [1.0, f64::NAN])] {
            values.into_iter().for_each(|value| logger.push(key, value));
        }
        logger.step(1, 1);
        logger.push("a", 2);
        logger.step(2, 1);
    });
    let first = json!({
        "step": 1, "epoch": 1, "logged": "-inf",
        "a": "inf", "a_std": "NaN", "b": "NaN", "b_std": "NaN", "c": "NaN", "c_std": "NaN",
    });
    assert_eq!(lines, [first, json!({"step": 2, "epoch": 1, "a": 2.0})]);
}

#[test]
fn names_that_clash_lose_no_value() {
    let lines = lines(|logger| {
        [1, 3, 5].into_iter().for_each(|value| logger.push("x", value));
        logger.log("x_std", 7);
        logger.log("step", 8);
        logger.step(1, 0);
    });
    let row = json!({"step": 1, "epoch": 0, "x": 3.0, "x_std_": 2.0, "x_std": 7.0, "step_": 8.0});
    assert_eq!(lines, [row]);
}

#[test]
fn a_restored_logger_goes_on_as_the_original() {
    let mut logger = Logger::new().with_history();
    logger.log("first", INF);
    logger.step(10, 1);
    [0.1, 0.7, 1e9].into_iter().for_each(|value| logger.push("late", value));
    logger.push("diverged", -INF);

    let saved = stoke_files::json::to_string(&logger).unwrap();
    let mut restored: Logger = stoke_files::json::from_str(&saved).unwrap();
    for logger in [&mut logger, &mut restored] {
        logger.push("late", 0.3);
        logger.step(20, 2);
    }
    assert_eq!((restored.rows(), restored.history()), (2, logger.history()));
    let with_late = restored.history().iter().filter(|row| row.get("late").is_some());
    assert_eq!(with_late.map(Row::epoch).collect::<Vec<_>>(), [2]);
}

#[test]
fn a_failing_sink_warns_once_and_stops_nothing() {
    /// Fails at the first two steps, and at every flush.
    struct Flaky(Sender<u64>);

    impl Sink for Flaky {
        fn write(&mut self, row: &Row) -> io::Result<()> {
            if row.step() < 2 {
                return Err(io::Error::other("offline"));
            }
            self.0.send(row.step()).map_err(io::Error::other)
        }

        fn flush(&mut self) -> io::Result<()> {
            Err(io::Error::other("offline"))
        }
    }

    let folder = tempdir().unwrap();
    let (warnings, metrics) = (folder.path().join("warnings"), folder.path().join("metrics"));
    let (sender, received) = mpsc::channel();
    let mut logger =
        Logger::new().with_sink(Flaky(sender)).with_sink(JsonLines::create(&metrics).unwrap());
    let subscriber = tracing_subscriber::fmt().with_writer(fs::File::create(&warnings).unwrap());
    tracing::subscriber::with_default(subscriber.finish(), || {
        for step in 0..4 {
            logger.step(step, 0);
            logger.flush();
        }
    });

    let warnings = fs::read_to_string(warnings).unwrap();
    assert_eq!(warnings.lines().count(), 1, "{warnings}");
    assert!(["WARN", "offline", "Flaky"].iter().all(|word| warnings.contains(word)), "{warnings}");
    assert_eq!(received.try_iter().collect::<Vec<_>>(), [2, 3]);
    assert_eq!(fs::read_to_string(metrics).unwrap().lines().count(), 4);
}

#[test]
fn an_existing_log_is_never_overwritten() {
    let folder = tempdir().unwrap();
    let path = folder.path().join("metrics.jsonl");
    fs::write(&path, "{}\n").unwrap();
    let error = JsonLines::create(&path).unwrap_err();
    assert_eq!(error.kind(), io::ErrorKind::AlreadyExists);
    assert!(error.to_string().contains("metrics.jsonl"), "{error}");
    assert_eq!(fs::read_to_string(&path).unwrap(), "{}\n");
}

#[test]
fn a_resumed_log_loses_later_rows_and_a_torn_line() {
    let folder = tempdir().unwrap();
    let path = folder.path().join("metrics.jsonl");
    let row = |step: u64| format!("{{\"step\":{step},\"epoch\":1}}\n");
    for tail in [row(3), "{\"step\":2,\"ep".into(), "\0\0\0\n".into(), String::new()] {
        fs::write(&path, row(1) + &row(2) + &tail).unwrap();
        Logger::new().with_sink(JsonLines::resume(&path, 2).unwrap()).step(3, 1);
        assert_eq!(fs::read_to_string(&path).unwrap(), row(1) + &row(2) + &row(3));
    }
}
