//! Weights & Biases, through its Python SDK.

mod config;

use std::fs::{self, File};
use std::hash::{BuildHasher, RandomState};
use std::io::{self, BufRead, BufReader, Write};
use std::path::{self, Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::sync::mpsc::{self, Receiver, SyncSender, TrySendError};
use std::time::{Duration, Instant, SystemTime};
use std::{env, thread};

use serde_json::json;

pub use self::config::WandbConfig;
use crate::file::named;
use crate::{Row, Sink};

/// The first line keeps the current folder, which may hold a `wandb`, from shadowing modules.
const PROGRAM: &str =
    concat!("import sys; sys.path[:] = filter(None, sys.path)\n", include_str!("feed.py"));
const READY: &str = "stoke-wandb ready";
const ERROR: &str = "stoke-wandb error ";
const INSTALL: &str = "install Python 3.10 or later, run `pip install wandb`, and set STOKE_PYTHON to that interpreter";
const START_TIME: Duration = Duration::from_secs(30);
/// The child ends itself this long after its input closes.
const FINISH_TIME: Duration = Duration::from_secs(55);
const DROP_TIME: Duration = Duration::from_secs(60);
const QUEUED_ROWS: usize = 16_384;

/// Sends rows to Weights & Biases: `epoch`, each key, and `KEY_std` where there is one.
///
/// The official SDK runs in a child process, under the interpreter in `STOKE_PYTHON` or else
/// `python3`. Writing a row only queues it, and neither that nor a flush ever waits. Rows of one
/// step are merged, and steps must not decrease.
///
/// Dropping the sink finishes the run, which takes at most 60 seconds. If this process is killed
/// instead, the child finishes the run and ends within the same time.
#[derive(Debug)]
pub struct Wandb {
    child: Child,
    lines: Option<SyncSender<String>>,
    replies: Receiver<String>,
    /// The file with what the child prints.
    output: PathBuf,
    has_failed: bool,
}

impl Wandb {
    /// Starts the child and checks that it has the SDK. Connecting to W&B goes on in the background,
    /// so a failure there, such as a missing API key, is the error of a later write.
    ///
    /// # Errors
    ///
    /// If Python or its package `wandb` is missing, Python does not answer in 30 seconds, the
    /// hyperparameters are not an object, or the folder cannot be written.
    pub fn start(config: WandbConfig) -> io::Result<Self> {
        if !(config.config.is_object() || config.config.is_null()) {
            let why = "a W&B run's config must be a JSON object";
            return Err(io::Error::new(io::ErrorKind::InvalidInput, why));
        }
        let dir = fs::create_dir_all(&config.dir)
            .and_then(|()| path::absolute(&config.dir))
            .map_err(|error| named("create", &config.dir, error))?;
        let mut sink = Self::spawn(&dir)?;
        let settings = json!({
            "id": run_id(&dir.join("wandb-id.txt"), config.resume_step.is_some())?,
            "project": config.project,
            "name": config.name,
            "entity": config.entity,
            "config": config.config,
            "first_step": config.resume_step.unwrap_or(0),
        });
        sink.send(settings.to_string())?;
        Ok(sink)
    }

    fn spawn(dir: &Path) -> io::Result<Self> {
        let output = dir.join("wandb-output.txt");
        let printed = File::options().create(true).append(true).open(&output);
        let printed = printed.map_err(|error| named("create", &output, error))?;
        let python = env::var_os("STOKE_PYTHON").filter(|name| !name.is_empty());
        let python = python.unwrap_or_else(|| "python3".into());
        let unusable = |kind, why: &str| {
            io::Error::new(
                kind,
                format!("cannot run W&B in {}: {why}; {INSTALL}", python.display()),
            )
        };

        let mut command = Command::new(&python);
        command.args(["-u", "-c", PROGRAM]).arg(dir).arg(FINISH_TIME.as_secs().to_string());
        command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(printed);
        // Ctrl-C then reaches only the trainer, which still has its last rows to send.
        #[cfg(unix)]
        std::os::unix::process::CommandExt::process_group(&mut command, 0);
        let mut child = command.spawn().map_err(|e| unusable(e.kind(), &e.to_string()))?;

        let mut stdin = child.stdin.take().expect("it is piped");
        let stdout = BufReader::new(child.stdout.take().expect("it is piped"));
        let (lines, queued) = mpsc::sync_channel::<String>(QUEUED_ROWS);
        let (reply, replies) = mpsc::channel();
        let mut sink = Self { child, lines: Some(lines), replies, output, has_failed: true };
        thread::Builder::new().name("wandb-rows".into()).spawn(move || {
            queued.into_iter().try_for_each(|line| stdin.write_all((line + "\n").as_bytes()))
        })?;
        thread::Builder::new().name("wandb-replies".into()).spawn(move || {
            let lines = stdout.split(b'\n').map_while(Result::ok);
            lines
                .map(|line| String::from_utf8_lossy(&line).trim().to_owned())
                .filter(|line| line == READY || line.starts_with(ERROR))
                .try_for_each(|line| reply.send(line.replacen(ERROR, "", 1)))
        })?;

        let reply = sink.replies.recv_timeout(START_TIME);
        if reply.as_deref() != Ok(READY) {
            let _ = sink.child.kill();
            let why = reply.unwrap_or(format!("it did not answer (see {})", sink.output.display()));
            return Err(unusable(io::ErrorKind::NotFound, &why));
        }
        sink.has_failed = false;
        Ok(sink)
    }

    fn send(&mut self, line: String) -> io::Result<()> {
        match self.lines.as_ref().map(|lines| lines.try_send(line)) {
            Some(Ok(())) => Ok(()),
            Some(Err(TrySendError::Full(_))) => Err(self.failure("it cannot keep up")),
            _ => Err(self.failure("its process has ended")),
        }
    }

    /// Reports what has gone wrong in the child so far.
    fn check(&mut self) -> io::Result<()> {
        if let Ok(why) = self.replies.try_recv() {
            return Err(self.failure(&why));
        }
        match self.child.try_wait()? {
            Some(status) if !status.success() => {
                Err(self.failure(&format!("its process ended with {status}")))
            }
            _ => Ok(()),
        }
    }

    fn failure(&mut self, why: &str) -> io::Error {
        self.has_failed = true;
        io::Error::other(format!("cannot log to W&B: {why} (see {})", self.output.display()))
    }

    fn finish(&mut self) -> io::Result<()> {
        self.lines = None;
        let deadline = Instant::now() + DROP_TIME;
        while self.child.try_wait()?.is_none() {
            if Instant::now() >= deadline {
                self.child.kill()?;
                self.child.wait()?;
                return Err(self.failure("the run did not finish in time"));
            }
            thread::sleep(Duration::from_millis(10));
        }
        self.check()
    }
}

impl Sink for Wandb {
    fn write(&mut self, row: &Row) -> io::Result<()> {
        let line = stoke_files::json::to_string(&(row.step, row.epoch, row.columns()));
        let sent = self.send(line.map_err(io::Error::other)?);
        self.check().and(sent)
    }

    fn flush(&mut self) -> io::Result<()> {
        self.check()
    }
}

impl Drop for Wandb {
    fn drop(&mut self) {
        let was_reported = self.has_failed;
        if let Err(error) = self.finish()
            && !was_reported
        {
            tracing::warn!("a log sink failed and may miss rows: {error}");
        }
    }
}

/// The id at `path` for a run that resumes. Otherwise, or if there is none, a new one, saved there.
fn run_id(path: &Path, resumes: bool) -> io::Result<String> {
    if resumes {
        match fs::read_to_string(path) {
            Ok(id) if !id.trim().is_empty() => return Ok(id.trim().into()),
            Err(error) if error.kind() != io::ErrorKind::NotFound => {
                return Err(named("read", path, error));
            }
            _ => {}
        }
    }
    let id = format!("{:016x}", RandomState::new().hash_one(SystemTime::now()));
    stoke_files::write_atomic(path, format!("{id}\n")).map_err(io::Error::other)?;
    Ok(id)
}
