//! Tests that run this binary again as a child process, to send it signals.

use std::io::{self, BufRead, BufReader, Write};
use std::process::{Child, Command, Stdio};
use std::time::Duration;
use std::{env, thread};

use stoke_run::{Prompt, RunFolder, Shutdown};

use crate::assert_says;

const FOLDER: &str = "STOKE_TEST_CHILD_FOLDER";

/// Holds a run, reports a signal on stderr, and ends when its input does.
fn act_as_child(folder: &str) {
    assert_says(Prompt::terminal(), "not a terminal");
    let _run = RunFolder::create(folder, "").unwrap();
    let shutdown = Shutdown::on_signals().unwrap();
    if folder.ends_with("requested") {
        shutdown.request();
    }
    report(format!("ready {}", shutdown.is_requested()));
    thread::spawn(move || {
        while shutdown.exit_code().is_none() {
            thread::sleep(Duration::from_millis(1));
        }
        report(format!("{:?} {}", shutdown.exit_code(), shutdown.is_requested()));
    });
    io::read_to_string(io::stdin()).unwrap();
}

/// Unlike `eprintln!`, this is not captured by the test harness.
fn report(line: String) {
    io::stderr().write_all((line + "\n").as_bytes()).unwrap();
}

fn send(signal: &str, child: &Child) {
    let command = format!("kill -{signal} {}", child.id());
    assert!(Command::new("sh").args(["-c", &command]).status().unwrap().success());
}

#[test]
fn one_signal_asks_for_a_stop_and_a_second_ends_the_process_and_its_lock() {
    if let Ok(folder) = env::var(FOLDER) {
        return act_as_child(&folder);
    }
    let root = tempfile::tempdir().unwrap();
    for (name, first, asked, second, code) in [
        ("a", "INT", 130, None, Some(0)),
        ("b", "TERM", 143, None, Some(0)),
        ("c", "INT", 130, Some("INT"), Some(130)),
        ("d", "INT", 130, Some("TERM"), Some(143)),
        ("e", "TERM", 143, Some("KILL"), None),
        ("requested", "INT", 130, None, Some(0)),
    ] {
        let folder = root.path().join(name);
        let mut command = Command::new(env::current_exe().unwrap());
        command.arg("process::one_signal").env(FOLDER, &folder);
        command.stdin(Stdio::piped()).stdout(Stdio::null()).stderr(Stdio::piped());
        let mut child = command.spawn().unwrap();
        let mut lines = BufReader::new(child.stderr.take().unwrap()).lines().map(Result::unwrap);

        assert_eq!(lines.next().unwrap(), format!("ready {}", name == "requested"));
        // GNU `timeout` sends its signal twice.
        send(&format!("{first} {}; kill -{first}", child.id()), &child);
        assert_eq!(lines.next().unwrap(), format!("Some({asked}) true"));
        assert_says(RunFolder::open(&folder), "locked by another process");
        // One that comes too soon after the first is taken for its echo.
        while let Some(signal) = second.filter(|_| child.try_wait().unwrap().is_none()) {
            send(signal, &child);
            thread::sleep(Duration::from_millis(50));
        }
        assert_eq!(child.wait().unwrap().code(), code, "case {name}");
        assert!(!RunFolder::open(&folder).unwrap().is_over());
    }
}

#[test]
fn a_run_whose_folder_was_replaced_writes_nothing_into_the_newcomer() {
    let root = tempfile::tempdir().unwrap();
    let path = root.path().join("run");
    let first = RunFolder::create(&path, "seed: 1\n").unwrap();
    first.ensure_in_place().unwrap();
    std::fs::rename(&path, root.path().join("old")).unwrap();
    assert_says(first.mark_over(), "was moved");
    let second = RunFolder::create(&path, "seed: 2\n").unwrap();
    assert_says(first.set_config("seed: 1\n"), "was moved");
    assert_eq!(std::fs::read_to_string(second.config_path()).unwrap(), "seed: 2\n");
}
