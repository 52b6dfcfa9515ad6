//! Reading JSON Lines, CSV, the sinks that people read, and fields.

use std::collections::BTreeMap;
use std::fs::{self, File};

use serde::Serialize;
use serde_json::json;
use stoke_log::{Csv, JsonLines, Logger, Row, Table, Tracing};
use tempfile::{NamedTempFile, tempdir};

use crate::{INF, lines};

/// Two rows, of which the second brings new keys with values that are not finite.
fn train(mut logger: Logger) -> [Row; 2] {
    logger.log("loss", 0.123456789);
    let first = logger.step(10, 1);
    [10, 20, 30].into_iter().for_each(|value| logger.push("x", value));
    logger.log("nan", f64::NAN);
    logger.log("high", INF);
    logger.log("low", -INF);
    [first, logger.step(20, 2)]
}

fn traced(action: impl FnOnce()) -> String {
    let file = NamedTempFile::new().unwrap();
    let subscriber = tracing_subscriber::fmt()
        .with_ansi(false)
        .without_time()
        .with_writer(file.reopen().unwrap());
    tracing::subscriber::with_default(subscriber.finish(), action);
    fs::read_to_string(file).unwrap()
}

#[test]
fn json_lines_read_back_as_the_rows_that_were_written() {
    let file = NamedTempFile::new().unwrap();
    let rows = train(Logger::new().with_sink(JsonLines::create(&file).unwrap()));
    let mut logger = Logger::new().with_sink(JsonLines::resume(&file, 20).unwrap());
    [1, 3, 5].into_iter().for_each(|value| logger.push("x", value));
    logger.log("x_std", 7);
    logger.log("alone_std", 8);
    let rows = [&rows[..], &[logger.step(30, 3)]].concat();
    assert_eq!(format!("{:?}", JsonLines::read(&file).unwrap()), format!("{rows:?}"));
}

#[test]
fn reading_passes_over_a_torn_line_and_names_a_bad_one() {
    let file = NamedTempFile::new().unwrap();
    let read = |tail: &[u8]| {
        fs::write(&file, ["\u{feff}{\"step\":1,\"epoch\":1}\r\n \r\n".as_bytes(), tail].concat())
            .unwrap();
        JsonLines::read(&file)
    };
    let line = r#"{"step":2,"epoch":1,"ü":-1.5e-7,"b":"NaN"}"#.as_bytes();
    for len in 0..=line.len() {
        for zeros in [&b""[..], b"\0\0"] {
            let count = if len == line.len() && zeros.is_empty() { 2 } else { 1 };
            let rows = read(&[&line[..len], zeros].concat()).map_err(|error| error.to_string());
            assert_eq!(rows.map(|rows| rows.len()), Ok(count), "cut at {len}");
        }
    }
    for bad in ["{\"step\":2,\n", "{\"step\":2,\"a\":\"x\"}", "{\"a\":1}\n", "[1]\n", "words"] {
        let error = read(bad.as_bytes()).unwrap_err().to_string();
        assert!(error.contains("line 3:"), "{error}");
    }
}

const CSV: &str = "step,epoch,loss,x,x_std,nan,high,low\n\
                   10,1,0.123456789,,,,,\n\
                   20,2,,20.0,10.0,NaN,inf,-inf\n";

#[test]
fn csv_gains_columns_and_is_never_overwritten() {
    let folder = tempdir().unwrap();
    let path = folder.path().join("run/metrics.csv");
    train(Logger::new().with_sink(Csv::create(&path).unwrap()));
    assert!(Csv::create(&path).is_err());
    assert_eq!(fs::read_to_string(&path).unwrap(), CSV);

    fs::write(&path, "task,score\n1,2").unwrap();
    assert!(Csv::resume(&path, 0).unwrap_err().to_string().contains("metrics.csv"));
    assert_eq!(fs::read_to_string(&path).unwrap(), "task,score\n1,2");
}

#[test]
fn a_resumed_csv_loses_later_rows_and_a_torn_line() {
    let file = NamedTempFile::new().unwrap();
    let tails = ["30,3,1,,,,,\n", "3", "\0\0\n", ""].map(|tail| format!("{CSV}{tail}"));
    for text in tails.into_iter().chain([format!("\u{feff}{}", CSV.replace('\n', "\r\n"))]) {
        fs::write(&file, text).unwrap();
        let mut logger = Logger::new().with_sink(Csv::resume(&file, 20).unwrap());
        logger.log("x", 1e300);
        logger.step(30, 3);
        assert_eq!(fs::read_to_string(&file).unwrap(), format!("{CSV}30,3,,1e300,,,,\n"));
    }
}

#[test]
fn csv_headings_stay_text_across_a_resume() {
    let file = NamedTempFile::new().unwrap();
    fs::write(&file, "step,ep").unwrap();
    for step in [1, 2] {
        let mut logger = Logger::new().with_sink(Csv::resume(&file, step - 1).unwrap());
        ["=1+1", "'=1+1", "\t@a", "a,\"b\"\n9"].into_iter().for_each(|key| logger.log(key, -1));
        logger.step(step, 0);
    }
    let expected = "step,epoch,'=1+1,''=1+1,'\t@a,\"a,\"\"b\"\"\n9\"\n\
                    1,0,-1.0,-1.0,-1.0,-1.0\n2,0,-1.0,-1.0,-1.0,-1.0\n";
    assert_eq!(fs::read_to_string(&file).unwrap(), expected);
}

#[test]
fn the_table_lines_up() {
    let file = NamedTempFile::new().unwrap();
    let table = || Table::new(File::options().append(true).open(&file).unwrap());
    train(Logger::new().with_sink(table()));
    let mut logger = Logger::new().with_sink(table());
    logger.log("損失\n", 1.234567e-9);
    logger.step(30, 3);
    let expected = "\
+-------+---------+
| step  | 10      |
| epoch | 1       |
| loss  | 0.12346 |
+-------+---------+
+-------+---------+
| step  | 20      |
| epoch | 2       |
| x     | 20 ± 10 |
| nan   | NaN     |
| high  | inf     |
| low   | -inf    |
+-------+---------+
+--------+-----------+
| step   | 30        |
| epoch  | 3         |
| 損失\\n | 1.2346e-9 |
+--------+-----------+
";
    assert_eq!(fs::read_to_string(&file).unwrap(), expected);
}

#[test]
fn tracing_gets_one_event_a_row() {
    let events = traced(|| drop(train(Logger::new().with_sink(Tracing::new()))));
    let expected = " INFO stoke_log::row: loss=0.123456789 step=10 epoch=1\n \
        INFO stoke_log::row: x=20.0 x_std=10.0 nan=NaN high=inf low=-inf step=20 epoch=2\n";
    assert_eq!(events, expected);
}

#[test]
fn the_numbers_of_a_struct_are_logged_by_path() {
    #[derive(Serialize)]
    struct Stats {
        loss: f32,
        clipped: bool,
        name: &'static str,
        absent: Option<f64>,
        norms: BTreeMap<&'static str, [f64; 2]>,
    }
    let norms = [("actor", [-INF, 2.0])].into();
    let stats = Stats { loss: f32::NAN, clipped: true, name: "ppo", absent: None, norms };
    let lines = lines(|logger| {
        logger.log_fields("train", &stats);
        logger.log_fields("", &json!({"top": -3}));
        assert_eq!(logger.step(1, 1).metrics()[0].key(), "train/loss");
    });
    let row = json!({
        "step": 1, "epoch": 1, "train/loss": "NaN", "train/clipped": 1.0,
        "train/norms/actor/0": "-inf", "train/norms/actor/1": 2.0, "top": -3.0,
    });
    assert_eq!(lines, [row]);
}

#[test]
fn fields_that_json_cannot_express_warn_once() {
    let mut logger = Logger::new();
    let fields = BTreeMap::from([([1, 2], 3)]);
    let warnings = traced(|| (0..2).for_each(|_| logger.log_fields("pairs", &fields)));
    assert!(warnings.lines().count() == 1 && warnings.contains("pairs"), "{warnings}");
    assert!(logger.step(1, 1).metrics().is_empty());
}
