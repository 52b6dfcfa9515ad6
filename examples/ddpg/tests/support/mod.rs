//! What the examples' tests share: each example is the whole command.

use std::fs;
use std::path::Path;
use std::process::{Command, Stdio};
use std::time::Duration;

use stoke::serde_json::{self, Value};
use tempfile::TempDir;

/// An example's program, in a folder of its own.
pub(crate) struct Program(&'static str, TempDir);

impl Program {
    pub(crate) fn new(program: &'static str) -> Self {
        Self(program, tempfile::tempdir().unwrap())
    }

    pub(crate) fn folder(&self) -> &Path {
        self.1.path()
    }

    fn command(&self, args: &str) -> Command {
        let mut command = Command::new(self.0);
        command.args(args.split_whitespace()).current_dir(self.folder());
        command
    }

    /// What a command prints that must succeed, with no warning that an update runs eagerly.
    #[track_caller]
    pub(crate) fn run(&self, args: &str) -> String {
        let output = self.command(args).output().unwrap();
        let messages = String::from_utf8_lossy(&output.stderr);
        assert!(output.status.success() && !messages.contains("WARN"), "{args}: {messages}");
        String::from_utf8(output.stdout).unwrap()
    }

    pub(crate) fn summary(&self, run: &str) -> Value {
        serde_json::from_slice(&fs::read(self.folder().join(run).join("summary.json")).unwrap())
            .unwrap()
    }

    /// Trains, and returns the final return. The run must be compiled, score the same when it is loaded, export, and end with
    /// the same bits after a kill.
    #[track_caller]
    pub(crate) fn train_whole_and_killed(&self, train: &str) -> f64 {
        let (result, whole) = (self.run(&format!("{train} --out whole")), self.summary("whole"));
        assert_eq!(whole["compiled"], true);
        assert_eq!(self.run("eval whole"), result);
        assert_eq!(self.run("export whole policy.onnx"), "wrote policy.onnx\n");

        let mut child =
            self.command(&format!("{train} --out killed")).stderr(Stdio::null()).spawn().unwrap();
        while !self.folder().join("killed/checkpoints/state.safetensors.bk").exists() {
            assert_eq!(child.try_wait().unwrap(), None);
            std::thread::sleep(Duration::from_millis(1));
        }
        child.kill().unwrap();
        assert!(!child.wait().unwrap().success());
        self.run("resume killed");
        assert_eq!(self.summary("killed")["weights_hash"], whole["weights_hash"]);
        whole["eval_return_mean"].as_f64().unwrap()
    }
}
