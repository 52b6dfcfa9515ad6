//! The program that holds the command.

use std::ffi::{OsStr, OsString};
use std::path::Path;
use std::process::Command;
use std::{env, io};

/// The command's arguments, and how to start it again. For a Rust program, [`run`](crate::run) knows both.
#[derive(Clone, Debug)]
pub struct Program {
    pub(crate) arguments: Vec<OsString>,
    launcher: Vec<OsString>,
}

impl Program {
    /// A program that `launcher` starts, such as an interpreter with a script. The first of its `arguments` is its name.
    pub fn new(arguments: Vec<OsString>, launcher: Vec<OsString>) -> Self {
        Self { arguments, launcher }
    }

    pub(crate) fn this() -> Self {
        Self::new(env::args_os().collect(), Vec::new())
    }

    pub(crate) fn name(&self) -> &OsStr {
        self.arguments.first().and_then(|first| Path::new(first).file_stem()).unwrap_or_default()
    }

    /// What makes a process of it, which has no arguments yet.
    pub(crate) fn starter(&self) -> io::Result<impl Fn() -> Command + use<>> {
        let (executable, rest) = match self.launcher.split_first() {
            Some((first, rest)) => (first.into(), rest.to_vec()),
            None => (env::current_exe()?, Vec::new()),
        };
        Ok(move || {
            let mut command = Command::new(&executable);
            command.args(&rest);
            command
        })
    }
}
