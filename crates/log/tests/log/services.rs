//! TensorBoard and W&B, judged by their own Python packages.

use std::io::{BufRead, BufReader};
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::{env, fs, io};

use serde_json::{Value, json};
use stoke_log::{Logger, TensorBoard, Wandb, WandbConfig};
use tempfile::tempdir;

use crate::INF;

const OFFLINE: [(&str, &str); 5] = [
    ("WANDB_MODE", "offline"),
    ("WANDB_ERROR_REPORTING", "false"),
    ("WANDB_X_DISABLE_STATS", "true"),
    ("WANDB_X_DISABLE_META", "true"),
    ("WANDB_X_DISABLE_MACHINE_INFO", "true"),
];

fn python() -> Command {
    let mut command = Command::new(env::var_os("STOKE_PYTHON").unwrap_or("python3".into()));
    command.envs(OFFLINE);
    command
}

fn read_back(service: &str, dir: &Path) -> Value {
    let program = include_str!("read_back.py");
    let output = python().args(["-c", program, service]).arg(dir).output().unwrap();
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    serde_json::from_slice(&output.stdout).unwrap()
}

/// Logs `loss` as the epoch's number at step `100 * epoch`, and odd values in epoch 2 alone.
fn train(logger: &mut Logger, epochs: impl Iterator<Item = u64>) {
    for epoch in epochs {
        logger.log("loss", epoch);
        if epoch == 2 {
            logger.log("nan", f64::NAN);
            logger.log("high", INF);
            logger.log("low", -INF);
            [1, 3, 5].into_iter().for_each(|value| logger.push("ü/x", value));
        }
        logger.step(100 * epoch, epoch);
        logger.flush();
    }
}

fn train_board(dir: &Path, from: u64, to: u64) -> PathBuf {
    let sink = TensorBoard::resume(dir, 100 * from).unwrap();
    train(&mut Logger::new().with_sink(sink), from + 1..=to);
    fs::read_dir(dir).unwrap().next().unwrap().unwrap().path()
}

#[test]
fn tensorboard_resumes_from_a_kill_at_any_byte() {
    let folder = tempdir().unwrap();
    let path = train_board(folder.path(), 0, 2);
    let checkpoint = fs::read(&path).unwrap();
    let whole = fs::read(train_board(folder.path(), 2, 4)).unwrap();
    for len in checkpoint.len()..=whole.len() {
        for zeros in [0, 64] {
            fs::write(&path, [&whole[..len], &vec![0; zeros]].concat()).unwrap();
            TensorBoard::resume(folder.path(), 200).unwrap();
            assert_eq!(fs::read(&path).unwrap(), checkpoint, "cut at {len}");
        }
    }
}

#[test]
#[ignore = "needs Python"]
fn tensorboard_reads_every_value_once_across_torn_files() {
    let folder = tempdir().unwrap();
    let tear = |path: PathBuf| {
        let bytes = fs::read(&path).unwrap();
        fs::write(path, &bytes[..bytes.len() - 5]).unwrap();
    };
    tear(train_board(folder.path(), 0, 0));
    tear(train_board(folder.path(), 0, 4));
    tear(train_board(folder.path(), 2, 4));
    train_board(folder.path(), 3, 4);
    let counting = json!([[100, "1.0"], [200, "2.0"], [300, "3.0"], [400, "4.0"]]);
    let expected = json!({
        "epoch": counting, "loss": counting, "ü/x": [[200, "3.0"]], "ü/x_std": [[200, "2.0"]],
        "nan": [[200, "nan"]], "high": [[200, "inf"]], "low": [[200, "-inf"]],
    });
    assert_eq!(read_back("tensorboard", folder.path()), expected);
}

#[test]
#[ignore = "needs Python"]
fn tensorboard_reads_histograms_and_images() {
    let (folder, mut logger) = (tempdir().unwrap(), Logger::new());
    logger.log_histogram("h", (0..100).map(|at| f64::from(at * at)).chain([f64::NAN, INF]));
    logger.log_image("i", &[1, 2, 3, 4, 5, 6], [1, 2, 3]).unwrap();
    for shape in [[1, 1, 3], [1, 3, 2], [0, 2, 3], [usize::MAX, 2, 3]] {
        assert!(logger.log_image("i", &[0; 6], shape).is_err());
    }
    logger.with_sink(TensorBoard::resume(folder.path(), 0).unwrap()).step(7, 1);
    let expected = json!({
        "totals": [0.0, 9801.0, 100.0, 328_350.0], "is_numpys": true,
        "image": [7, 1, 2], "pixels": [[[1, 2, 3], [4, 5, 6]]],
    });
    assert_eq!(read_back("media", folder.path()), expected);
}

/// Runs the test `name` again in a process whose environment keeps W&B offline and inside `dir`.
fn trainer(name: &str, role: &str, dir: &Path) -> Command {
    let mut command = Command::new(env::current_exe().unwrap());
    command.args(["--exact", &format!("services::{name}"), "--include-ignored", "--nocapture"]);
    command.envs(OFFLINE).env("TRAINER_ROLE", role).current_dir(dir);
    command.envs(["CONFIG", "CACHE", "DATA"].map(|kind| (format!("WANDB_{kind}_DIR"), dir)));
    command.stdin(Stdio::piped()).stdout(Stdio::null()).stderr(Stdio::piped());
    command
}

/// What a trainer warns about, a line each.
fn warnings(trainer: &mut Command) -> Vec<String> {
    let output = trainer.output().unwrap();
    let text = String::from_utf8(output.stderr).unwrap();
    assert!(output.status.success(), "{text}");
    text.lines().map(String::from).collect()
}

/// Trains, if this process is a [`trainer`].
fn is_trainer() -> bool {
    let Ok(role) = env::var("TRAINER_ROLE") else { return false };
    tracing_subscriber::fmt().with_writer(io::stderr).init();
    let project = if role == "refused" { "no/slashes" } else { "project" };
    let config = WandbConfig::new(project, "run").with_name("name").with_entity("team");
    let config = config.with_config(json!({"gamma": 0.5}));
    let config = if role == "resumed" { config.with_resume_step(100) } else { config };
    let mut logger = Logger::new().with_sink_or_warn(Wandb::start(config));
    train(&mut logger, if role == "resumed" { 2..=4 } else { 1..=3 });
    if role == "killed" {
        // The rows have reached the child once it marks the step after the last.
        let mark = || fs::read_to_string("run/wandb-step.txt").unwrap_or_default();
        while !mark().ends_with(" 301\n") {
            logger.flush(); // A failure warns, and the test then kills this process.
            std::thread::sleep(std::time::Duration::from_millis(20));
        }
        io::Write::write_all(&mut io::stderr(), b"trained\n").unwrap();
        io::stdin().read_line(&mut String::new()).unwrap();
    }
    logger.log("final", 7);
    logger.step(400, 4);
    true
}

#[test]
#[ignore = "needs Python"]
fn wandb_holds_every_row_once_across_a_kill() {
    const NAME: &str = "wandb_holds_every_row_once_across_a_kill";
    if is_trainer() {
        return;
    }
    let folder = tempdir().unwrap();
    let mut killed = trainer(NAME, "killed", folder.path()).spawn().unwrap();
    let said = BufReader::new(killed.stderr.take().unwrap()).lines().next();
    killed.kill().unwrap();
    killed.wait().unwrap();
    assert_eq!(said.unwrap().unwrap(), "trained");
    assert_eq!(warnings(&mut trainer(NAME, "resumed", folder.path())), [""; 0]);

    let dir = folder.path().join("run");
    let id = fs::read_to_string(dir.join("wandb-id.txt")).unwrap();
    let run = json!([id.trim(), "project", "team", "name", ["0.5"]]);
    let history = json!([
        {"_step": "100.0", "epoch": "1.0", "loss": "1.0"},
        {
            "_step": "200.0", "epoch": "2.0", "loss": "2.0", "ü/x": "3.0", "ü/x_std": "2.0",
            "nan": "nan", "high": "inf", "low": "-inf",
        },
        {"_step": "300.0", "epoch": "3.0", "loss": "3.0"},
        {"_step": "400.0", "epoch": "4.0", "loss": "4.0", "final": "7.0"},
    ]);
    let expected = json!({"runs": [run, run], "history": history, "exits": [0, 0]});
    assert_eq!(read_back("wandb", &dir), expected);
}

#[test]
fn a_missing_interpreter_warns_once_and_says_what_to_install() {
    if is_trainer() {
        return;
    }
    let folder = tempdir().unwrap();
    let name = "a_missing_interpreter_warns_once_and_says_what_to_install";
    let absent = folder.path().join("absent-python");
    let said = warnings(trainer(name, "new", folder.path()).env("STOKE_PYTHON", absent));
    let words = ["WARN", "absent-python", "pip install wandb", "STOKE_PYTHON"];
    assert!(said.len() == 1 && words.iter().all(|word| said[0].contains(word)), "{said:?}");
}

#[test]
#[cfg(unix)]
#[ignore = "needs Python"]
fn a_missing_or_refusing_sdk_warns_once() {
    const NAME: &str = "a_missing_or_refusing_sdk_warns_once";
    if is_trainer() {
        return;
    }
    let folder = tempdir().unwrap();
    let said = warnings(&mut trainer(NAME, "refused", folder.path()));
    assert!(said.len() == 1 && said[0].contains("no/slashes"), "{said:?}");

    let bare = folder.path().join("bare");
    assert!(python().args(["-m", "venv", "--without-pip"]).arg(&bare).status().unwrap().success());
    let mut without_sdk = trainer(NAME, "new", folder.path());
    without_sdk.env("STOKE_PYTHON", bare.join("bin/python")).env_remove("PYTHONPATH");
    let said = warnings(&mut without_sdk);
    assert!(said.len() == 1 && said[0].contains("lacks the package wandb"), "{said:?}");
}
