//! What a worker prints, which goes to `tracing` and into the error if the worker dies.

use std::collections::VecDeque;
use std::io::{self, BufRead, BufReader, PipeWriter, Read};
use std::sync::{Arc, Mutex, PoisonError};
use std::thread::{self, JoinHandle};

const MAX_LINE_BYTES: u64 = 2048;
const KEPT_LINES: usize = 20;

/// Drains a pipe, so that no amount of printing blocks the worker.
pub(super) struct Output {
    lines: Arc<Mutex<VecDeque<String>>>,
    thread: JoinHandle<()>,
}

impl Output {
    pub(super) fn new() -> io::Result<(Self, PipeWriter)> {
        let (reader, writer) = io::pipe()?;
        let lines = Arc::<Mutex<VecDeque<String>>>::default();
        let kept = Arc::clone(&lines);
        // The lines go to whoever listens to the thread that makes the envs.
        let listener = tracing::dispatcher::get_default(Clone::clone);
        let thread = thread::Builder::new().name("stoke-gym-output".into()).spawn(move || {
            let _listening = tracing::dispatcher::set_default(&listener);
            let (mut reader, mut bytes) = (BufReader::new(reader), Vec::new());
            while let Ok(1..) = reader.by_ref().take(MAX_LINE_BYTES).read_until(b'\n', &mut bytes) {
                let line = String::from_utf8_lossy(&bytes).trim_end().to_owned();
                bytes.clear();
                tracing::info!(target: "stoke_envs::python", "{line}");
                let mut kept = kept.lock().unwrap_or_else(PoisonError::into_inner);
                if kept.len() == KEPT_LINES {
                    kept.pop_front();
                }
                kept.push_back(line);
            }
        })?;
        Ok((Self { lines, thread }, writer))
    }

    /// Whether every writer has gone and all has been read.
    pub(super) fn has_ended(&self) -> bool {
        self.thread.is_finished()
    }

    pub(super) fn last_lines(&self) -> String {
        self.lines.lock().unwrap_or_else(PoisonError::into_inner).make_contiguous().join("\n")
    }
}
