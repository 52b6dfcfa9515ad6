//! Tests of the `stoke` command, run as a user runs it.

#[cfg(unix)]
mod algorithms;
mod ckpt;
#[cfg(unix)]
mod classes;
mod datasets;
#[cfg(any(feature = "wgpu", feature = "tch"))]
mod devices;
mod gym;
mod learning;
#[cfg(unix)]
mod own_envs;
mod published_returns;
#[cfg(unix)]
mod python_resume;
mod ranks;
mod released;
mod report;
mod research_envs;
#[cfg(unix)]
mod resume;
#[cfg(target_os = "linux")]
mod shared_folders;
#[cfg(all(target_os = "linux", feature = "mpi"))]
mod slurm;
#[cfg(unix)]
mod sweep;
mod train;
#[cfg(unix)]
mod trust;

use std::fs;
use std::path::Path;
use std::process::{Command, Output};

use serde_json::Value;
use tempfile::TempDir;

/// A working folder for the command.
struct Sandbox(TempDir);

impl Sandbox {
    fn new() -> Self {
        Self(tempfile::tempdir().unwrap())
    }

    /// One with the module `research`, whose envs are as researchers write them.
    fn with_research_envs() -> Self {
        let sandbox = Self::new();
        fs::write(sandbox.path().join("research.py"), include_str!("research.py")).unwrap();
        sandbox
    }

    fn path(&self) -> &Path {
        self.0.path()
    }

    /// The command with these arguments, which are split at spaces.
    fn command(&self, args: &str) -> Command {
        let mut command = Command::new(env!("CARGO_BIN_EXE_stoke"));
        command.args(args.split_whitespace()).current_dir(self.path());
        // Each sandbox is another user, who has trusted no code.
        command.env("XDG_DATA_HOME", self.path().join(".data"));
        command
    }

    fn output(&self, args: &str) -> Output {
        self.command(args).output().unwrap()
    }

    /// What a command that must succeed prints.
    #[track_caller]
    fn run(&self, args: &str) -> String {
        let output = self.output(args);
        assert!(output.status.success(), "stoke {args}: {}", text(&output.stderr));
        text(&output.stdout)
    }

    /// Runs a command that must fail with this code and say this.
    #[track_caller]
    fn fails(&self, args: &str, code: i32, expected: &str) {
        let output = self.output(args);
        let message = text(&output.stderr);
        assert_eq!(output.status.code(), Some(code), "stoke {args}: {message}");
        assert!(message.contains(expected), "stoke {args}: {message:?} lacks {expected:?}");
    }

    #[track_caller]
    fn read(&self, file: &str) -> String {
        fs::read_to_string(self.path().join(file)).unwrap()
    }

    #[track_caller]
    fn summary(&self, run: &str) -> Value {
        serde_json::from_str(&self.read(&format!("{run}/summary.json"))).unwrap()
    }

    /// The mean return of a run's last evaluation.
    #[track_caller]
    fn evaluation(&self, run: &str) -> f64 {
        self.summary(run)["eval_return_mean"].as_f64().unwrap()
    }

    /// Trains into the folder `run`, which must be compiled, score the same when it is loaded, and export.
    #[track_caller]
    fn train_score_and_export(&self, args: &str) {
        let result = self.run(&format!("train {args} --out run"));
        assert_eq!(self.summary("run")["compiled"], true, "{args}");
        assert_eq!(self.run("eval run"), result);
        assert_eq!(self.run("export run policy.onnx"), "wrote policy.onnx\n");
    }

    /// Runs a script that must succeed.
    #[track_caller]
    fn python(&self, script: &str) {
        let mut command =
            Command::new(std::env::var("STOKE_PYTHON").expect("STOKE_PYTHON is not set"));
        let output = command.args(["-c", script]).current_dir(self.path()).output().unwrap();
        assert!(output.status.success(), "{}", text(&output.stderr));
    }

    fn metrics(&self, run: &str) -> Vec<Value> {
        let text = self.read(&format!("{run}/metrics.jsonl"));
        text.lines().map(|line| serde_json::from_str(line).unwrap()).collect()
    }
}

fn text(bytes: &[u8]) -> String {
    String::from_utf8_lossy(bytes).into_owned()
}
