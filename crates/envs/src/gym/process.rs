//! Starting a Python process that cannot outlive this one.

use std::ffi::OsString;
use std::process::{Child, Command, ExitStatus};
use std::time::{Duration, Instant};
use std::{env, io, thread};

pub(super) use self::os::Socket;
use super::mailbox::Mailbox;
use super::output::Output;
use crate::{Error, PythonCaller, Result};

const BOOT: &str = include_str!("python/boot.py");
macro_rules! sources {
    ($($module:ident)*) => {
        [$((stringify!($module), include_str!(concat!("python/", stringify!($module), ".py")))),*]
    };
}
const MODULES: &[(&str, &str)] = &sources!(
    arguments atari batch caller calls classes codec errors find generators host journal
    lasting mailbox make masks plain rows serve snapshots team vectors waiting wrappers
);

/// Searches the working folder last if at all, so that it offers a user's modules but shadows no package.
const PROGRAM: &str = "import os, sys; \
    sys.version_info >= (3, 10) or sys.exit('Stoke needs Python 3.10 or later'); \
    sys.path[:] = filter(None, sys.path); \
    os.environ.pop('STOKE_WORKER_SAFE_PATH') == 'true' or sys.path.append(''); \
    exec(os.environ.pop('STOKE_WORKER_BOOT'))";

/// The ways to a worker.
pub(super) type Connection = (Socket, Mailbox);

/// A Python process, in a process group apart from the terminal's.
pub(super) struct Process {
    python: Child,
    /// Kills the group when its input closes, which happens however this process ends. As a
    /// process of its own, it works while an env is stuck in C with the interpreter's lock.
    watchdog: Child,
    output: Output,
}

impl Process {
    /// Starts a worker, and returns it with the connection that it serves. With `safe_path` it imports nothing from the working folder.
    pub(super) fn start(
        caller: Option<&PythonCaller>,
        safe_path: bool,
    ) -> Result<(Self, Connection)> {
        let own = caller.map(|caller| caller.interpreter.clone().into());
        let names =
            match own.or_else(|| env::var_os("STOKE_PYTHON")).filter(|name| !name.is_empty()) {
                Some(name) => vec![name],
                None => vec!["python3".into(), "python".into()],
            };
        let mut problems = Vec::new();
        for name in &names {
            match Self::start_with(name, safe_path) {
                Ok(started) => return Ok(started),
                Err(error) => problems.push(format!("{}: {error}", name.display())),
            }
        }
        Err(Error::NotInstalled(format!(
            "cannot start Python ({}); install Python 3.10 or later, run `pip install gymnasium`, \
             and set STOKE_PYTHON to that interpreter",
            problems.join("; ")
        )))
    }

    fn start_with(interpreter: &OsString, safe_path: bool) -> io::Result<(Self, Connection)> {
        let (output, printed) = Output::new()?;
        let mut command = Command::new(interpreter);
        command.args(["-u", "-c", PROGRAM]).stdout(printed.try_clone()?).stderr(printed);
        command.env("STOKE_WORKER_BOOT", BOOT).env("PYTHONIOENCODING", "utf-8:backslashreplace");
        command.env("STOKE_WORKER_SAFE_PATH", safe_path.to_string());
        // Each module has a variable of its own, since Linux limits one to 128 KiB.
        command
            .envs(MODULES.iter().map(|(name, text)| (format!("STOKE_WORKER_MODULE_{name}"), text)));
        // The workers fill the cores already, and the order of a set of strings is to be the same in each run.
        for (name, value) in [("OMP_NUM_THREADS", "1"), ("PYTHONHASHSEED", "0")] {
            command.env(name, env::var_os(name).unwrap_or(value.into()));
        }
        let (python, watchdog, connection) = os::spawn(command)?;
        Ok((Self { python, watchdog, output }, connection))
    }

    pub(super) fn has_exited(&mut self) -> bool {
        !matches!(self.python.try_wait(), Ok(None))
    }

    /// Lets the process exit until `grace` is over, and then kills it and all that it started.
    /// Returns its status if it did exit by itself.
    pub(super) fn stop(&mut self, grace: Duration) -> Option<ExitStatus> {
        wait_for(grace, || self.has_exited());
        let status = self.python.try_wait().ok().flatten();
        // These fail only for a process that is gone. Waiting closes the watchdog's input.
        let _ = self.python.kill();
        let _ = self.watchdog.wait();
        let _ = self.python.wait();
        status
    }

    /// The last lines that a stopped process printed.
    pub(super) fn last_output(&self) -> String {
        wait_for(Duration::from_secs(1), || self.output.has_ended());
        self.output.last_lines()
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        self.stop(Duration::ZERO);
    }
}

fn wait_for(limit: Duration, mut done: impl FnMut() -> bool) {
    let start = Instant::now();
    while !done() && start.elapsed() < limit {
        thread::sleep(Duration::from_millis(2));
    }
}

#[cfg(unix)]
mod os {
    use std::io;
    use std::os::fd::OwnedFd;
    pub(crate) use std::os::unix::net::UnixStream as Socket;
    use std::os::unix::process::CommandExt;
    use std::process::{Child, Command, Stdio};

    use super::{Connection, Mailbox};

    const WATCHDOG: &str = "trap '' HUP INT TERM USR1; read -r _; kill -s KILL 0";

    /// Returns the command's process, its watchdog, and a socket joined to its standard input.
    pub(super) fn spawn(mut command: Command) -> io::Result<(Child, Child, Connection)> {
        let (ours, theirs) = Socket::pair()?;
        let mailbox = Mailbox::new(&ours)?;
        let mut watchdog = Command::new("/bin/sh")
            .args(["-c", WATCHDOG])
            .stdin(Stdio::piped())
            .stdout(Stdio::null())
            .stderr(Stdio::null())
            .process_group(0)
            .spawn()?;
        match command.stdin(OwnedFd::from(theirs)).process_group(watchdog.id() as i32).spawn() {
            Ok(python) => Ok((python, watchdog, (ours, mailbox))),
            Err(error) => watchdog.wait().and(Err(error)),
        }
    }
}

#[cfg(not(unix))]
mod os {
    use std::io;
    pub(crate) use std::net::TcpStream as Socket;
    use std::process::{Child, Command};

    pub(super) fn spawn(_: Command) -> io::Result<(Child, Child, super::Connection)> {
        let problem = "the Gymnasium bridge needs Linux, macOS or WSL";
        Err(io::Error::new(io::ErrorKind::Unsupported, problem))
    }
}
