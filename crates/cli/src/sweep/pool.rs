//! Runs side by side, each in a `stoke resume` process of its own.
//!
//! A run's folder is the only record of how far it got, so starting a run, going on with it and
//! finding it finished are one operation. A child stops when its standard input closes, which also
//! happens when this process is killed.

use std::fs::{self, File};
use std::num::NonZero;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, ExitCode, ExitStatus, Stdio};
use std::time::Duration;
use std::{env, io, thread};

use anyhow::{Context, Result, anyhow};
use signal_hook::consts::SIGTERM;
use stoke_run::{RunFolder, Shutdown};

use crate::console;
use crate::settings::Settings;

const POLL: Duration = Duration::from_millis(10);
/// What the latest child wrote to stderr.
const LOG_FILE: &str = "stderr.log";

/// Each run comes back with the key that it was added under.
pub(super) struct Pool<K> {
    jobs: usize,
    program: PathBuf,
    shutdown: Shutdown,
    runs: Vec<(K, Run)>,
}

struct Run {
    folder: PathBuf,
    /// Its share of the cores, unless its settings name one.
    threads: Option<usize>,
    child: Option<Child>,
    has_waited: bool,
}

impl<K> Pool<K> {
    pub(super) fn new(jobs: usize) -> Result<Self> {
        let program = env::current_exe().context("cannot find the stoke executable")?;
        Ok(Self { jobs, program, shutdown: Shutdown::on_signals()?, runs: Vec::new() })
    }

    pub(super) fn has_room(&self) -> bool {
        self.runs.len() < self.jobs && !self.shutdown.is_requested()
    }

    /// Creates the run in `folder`, unless it is there.
    pub(super) fn add(&mut self, key: K, folder: PathBuf, settings: &Settings) -> Result<()> {
        match RunFolder::create(&folder, &settings.to_yaml()?) {
            Ok(_) | Err(stoke_run::Error::HoldsRun { .. }) => {}
            Err(error) => return Err(error.into()),
        }
        let cores = thread::available_parallelism().map_or(1, NonZero::get);
        let threads = settings.run.threads.is_none().then_some((cores / self.jobs).clamp(1, 1024));
        self.runs.push((key, Run { folder, threads, child: None, has_waited: false }));
        Ok(())
    }

    /// Waits for a run to finish or fail. There is none if the pool is empty, or after a signal.
    pub(super) fn wait(&mut self) -> Option<(K, Result<()>)> {
        while !self.runs.is_empty() && !self.shutdown.is_requested() {
            for index in 0..self.runs.len() {
                let outcome = self.runs[index].1.poll(&self.program).transpose();
                // Ctrl-C ends the children too, and that is no failure of theirs.
                if let Some(outcome) = outcome.filter(|_| !self.shutdown.is_requested()) {
                    return Some((self.runs.remove(index).0, outcome));
                }
            }
            thread::sleep(POLL);
        }
        None
    }

    /// Lets the runs save and end. Gives the exit code if a signal asked for that.
    pub(super) fn close(self) -> Option<ExitCode> {
        let code = self.shutdown.exit_code()?;
        drop(self);
        console::note("stopped and saved; run the same command again to go on");
        Some(code.into())
    }
}

impl<K> Drop for Pool<K> {
    fn drop(&mut self) {
        let mut children: Vec<_> = self.runs.drain(..).filter_map(|(_, run)| run.child).collect();
        children.iter_mut().for_each(|child| child.stdin = None);
        for mut child in children {
            // This fails only if the child is gone already.
            let _ = child.wait();
        }
    }
}

impl Run {
    /// Takes the next step without blocking. It is `Some` once the run is finished.
    fn poll(&mut self, program: &Path) -> Result<Option<()>> {
        let status = match self.child.as_mut().map(Child::try_wait).transpose()? {
            Some(None) => return Ok(None),
            status => status.flatten(),
        };
        self.child = None;
        let is_over = match RunFolder::open(&self.folder) {
            Ok(folder) => folder.is_over(),
            // The child of a killed sweep holds the lock until it has saved.
            Err(stoke_run::Error::Locked { .. }) => {
                if !std::mem::replace(&mut self.has_waited, true) {
                    let folder = self.folder.display();
                    console::note(format_args!("waiting for another process to leave {folder}"));
                }
                return Ok(None);
            }
            Err(error) => return Err(error.into()),
        };
        match status {
            _ if is_over => return Ok(Some(())),
            Some(status) => return Err(self.failure(status)),
            None => self.child = Some(self.spawn(program).context("cannot start the run")?),
        }
        Ok(None)
    }

    fn spawn(&self, program: &Path) -> io::Result<Child> {
        Command::new(program)
            .args(["resume", "--stop-with-stdin"])
            .args(self.threads.map(|threads| format!("--threads={threads}")))
            .arg("--")
            .arg(&self.folder)
            .stdin(Stdio::piped())
            .stdout(Stdio::null())
            .stderr(File::create(self.folder.join(LOG_FILE))?)
            .spawn()
    }

    fn failure(&self, status: ExitStatus) -> anyhow::Error {
        let file = self.folder.join(LOG_FILE);
        let log = fs::read(&file).unwrap_or_default();
        match String::from_utf8_lossy(&log).lines().find_map(|line| line.strip_prefix("error: ")) {
            Some(message) => anyhow!("{message}"),
            None => anyhow!("it ended with {status}; see {}", file.display()),
        }
    }
}

/// The child's half: when standard input closes, stops this process as SIGTERM does.
pub(crate) fn stop_with_stdin() {
    thread::spawn(|| {
        // The run's handlers go first, or ours would swallow a signal that comes before them.
        thread::sleep(Duration::from_millis(200));
        let signals = Shutdown::on_signals().unwrap_or_default();
        // An error means that the parent is gone, too.
        let _ = io::copy(&mut io::stdin(), &mut io::sink());
        // After Ctrl-C the run is saving already, and a second signal would cut that short.
        if !signals.is_requested()
            && let Err(error) = signal_hook::low_level::raise(SIGTERM)
        {
            tracing::warn!("cannot stop with the sweep: {error}");
        }
    });
}
