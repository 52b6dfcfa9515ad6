//! Running other programs, in named and timed steps.

use std::process::{Command, ExitStatus, Stdio};
use std::time::Instant;

use anyhow::{Context, Result, ensure};

/// Does `work`, and prints its name and how long it took.
pub(crate) fn step<T>(name: &str, work: impl FnOnce() -> Result<T>) -> Result<T> {
    eprintln!("==> {name}");
    let start = Instant::now();
    let result = work();
    let outcome = if result.is_ok() { "ok" } else { "FAILED" };
    eprintln!("==> {name}: {outcome} in {:.1} s", start.elapsed().as_secs_f64());
    result
}

/// Runs a command to its end, where failure is an error that names the command.
pub(crate) trait Run {
    /// Shows the command's output.
    fn run(&mut self) -> Result<()>;

    /// Returns the command's standard output, trimmed, and shows its standard error.
    fn read(&mut self) -> Result<String>;
}

impl Run for Command {
    fn run(&mut self) -> Result<()> {
        let status = self.status().with_context(|| format!("cannot start `{}`", spell(self)))?;
        check(self, status)
    }

    fn read(&mut self) -> Result<String> {
        let output = self.stderr(Stdio::inherit()).output();
        let output = output.with_context(|| format!("cannot start `{}`", spell(self)))?;
        check(self, output.status)?;
        Ok(String::from_utf8_lossy(&output.stdout).trim().to_owned())
    }
}

fn check(command: &Command, status: ExitStatus) -> Result<()> {
    ensure!(status.success(), "`{}` failed ({status})", spell(command));
    Ok(())
}

fn spell(command: &Command) -> String {
    let words = [command.get_program()].into_iter().chain(command.get_args());
    words.map(|word| word.to_string_lossy()).collect::<Vec<_>>().join(" ")
}
