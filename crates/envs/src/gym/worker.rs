//! Requests to one worker and its replies, with an error for every way that it can go silent.

use std::io::{BufReader, ErrorKind, Read, Write};
use std::net::Shutdown;
use std::ops::Range;
use std::thread;
use std::time::{Duration, Instant};

use super::mailbox::Mailbox;
use super::process::{Connection, Process, Socket};
use super::protocol::Reader;
use crate::{Error, Result};

/// How often a wait looks at the process. Counting these rather than reading a clock means that
/// time spent suspended does not run down the timeout.
const TICK: Duration = Duration::from_millis(100);
/// How long a wait looks for the reply before it sleeps. Waking a core can take longer than a step.
const POLLING: Duration = Duration::from_millis(1);
/// How long envs may take to close.
const CLOSING: Duration = Duration::from_secs(5);
const MAX_REPLY_BYTES: u64 = 1 << 32;

pub(super) struct Worker {
    /// The indices of its envs.
    pub(super) envs: Range<usize>,
    pub(super) timeout: Duration,
    process: Process,
    socket: BufReader<Socket>,
    mailbox: Mailbox,
    /// Whether the socket is non-blocking, as it is while replies come quickly.
    pub(super) polls: bool,
    request: Vec<u8>,
    reply: Vec<u8>,
    /// Why the worker is gone.
    failure: Option<String>,
}

impl Worker {
    pub(super) fn new(
        envs: Range<usize>,
        timeout: Duration,
        (process, (socket, mailbox)): (Process, Connection),
    ) -> Result<Self> {
        socket.set_read_timeout(Some(TICK)).map_err(Error::other)?;
        socket.set_write_timeout(Some(TICK)).map_err(Error::other)?;
        let socket = BufReader::with_capacity(1 << 16, socket);
        let (request, reply) = (Vec::new(), Vec::new());
        Ok(Self {
            envs,
            timeout,
            process,
            socket,
            mailbox,
            polls: false,
            request,
            reply,
            failure: None,
        })
    }

    /// Sends the request that `write` appends to a buffer.
    pub(super) fn send(&mut self, write: impl FnOnce(&mut Vec<u8>) -> Result<()>) -> Result<()> {
        self.request.clear();
        self.request.extend([0; 8]);
        write(&mut self.request)?;
        if self.failure.is_none() && self.mailbox.post(&self.request[8..]) {
            return Ok(());
        }
        let length = self.request.len() as u64 - 8;
        self.request[..8].copy_from_slice(&length.to_le_bytes());
        self.transfer(self.request.len(), |this, at| {
            this.socket.get_mut().write(&this.request[at..])
        })
    }

    /// Waits for the reply to the last request.
    pub(super) fn receive(&mut self) -> Result<Reader<'_>> {
        let (mut header, mut was_posted, start) = ([0; 8], false, Instant::now());
        self.transfer(header.len(), |this, at| {
            was_posted = this.mailbox.take(&mut this.reply);
            if was_posted { Ok(header.len()) } else { this.socket.read(&mut header[at..]) }
        })?;
        self.set_polling(start.elapsed() < POLLING)?;
        if !was_posted {
            self.read_reply(u64::from_le_bytes(header))?;
        }
        Reader::open(&self.reply, self.envs.start)
    }

    fn read_reply(&mut self, length: u64) -> Result<()> {
        if length >= MAX_REPLY_BYTES {
            return Err(self.fail(&format!("sent {length} bytes at once; the limit is 4 GiB")));
        }
        self.reply.resize(length as usize, 0);
        self.transfer(self.reply.len(), |this, at| this.socket.read(&mut this.reply[at..]))
    }

    /// Moves `length` bytes by calling `part` with the number moved so far.
    fn transfer(
        &mut self,
        length: usize,
        mut part: impl FnMut(&mut Self, usize) -> std::io::Result<usize>,
    ) -> Result<()> {
        if let Some(failure) = &self.failure {
            return Err(Error::Worker(failure.clone()));
        }
        let (mut moved, mut waited, mut exited) = (0, Duration::ZERO, false);
        let start = Instant::now();
        while moved < length {
            match part(self, moved).map_err(|error| error.kind()) {
                Ok(count @ 1..) => moved += count,
                Err(ErrorKind::Interrupted) => {}
                Err(ErrorKind::WouldBlock) if self.polls => {
                    self.set_polling(start.elapsed() < POLLING)?;
                    thread::yield_now();
                }
                Err(ErrorKind::WouldBlock | ErrorKind::TimedOut) if !exited => {
                    // A process that an env forked keeps the socket of a dead worker open.
                    exited = self.process.has_exited();
                    waited += TICK;
                    if waited >= self.timeout && !exited {
                        return Err(self.fail(&format!(
                            "did not answer in {:?} and was killed; STOKE_GYM_TIMEOUT sets the \
                             seconds to wait",
                            self.timeout
                        )));
                    }
                }
                _ => {
                    return Err(match self.process.stop(CLOSING) {
                        Some(status) => self.fail(&format!("died ({status})")),
                        None => self.fail("closed its connection and was killed"),
                    });
                }
            }
        }
        Ok(())
    }

    fn set_polling(&mut self, polls: bool) -> Result<()> {
        if polls != self.polls {
            self.mailbox.set_polling(polls);
            self.socket.get_ref().set_nonblocking(polls).map_err(Error::other)?;
            self.polls = polls;
        }
        Ok(())
    }

    #[cold]
    fn fail(&mut self, what: &str) -> Error {
        self.process.stop(Duration::ZERO);
        let envs = match (self.envs.start, self.envs.end - 1) {
            (first, last) if first == last => format!("env {first}"),
            (first, last) => format!("envs {first} to {last}"),
        };
        let mut failure = format!("the Python worker of {envs} {what}");
        let output = self.process.last_output();
        if !output.is_empty() {
            failure = format!("{failure}. It last printed:\n{output}");
        }
        self.failure = Some(failure.clone());
        Error::Worker(failure)
    }

    /// Hangs up, and answers all later requests with another worker's `failure`.
    pub(super) fn abandon(&mut self, failure: &str) {
        self.hang_up();
        self.failure.get_or_insert_with(|| failure.to_owned());
    }

    /// Tells the worker to close its envs and exit.
    pub(super) fn hang_up(&self) {
        // It fails only if the worker is gone.
        let _ = self.socket.get_ref().shutdown(Shutdown::Both);
    }
}

impl Drop for Worker {
    fn drop(&mut self) {
        self.hang_up();
        self.process.stop(CLOSING);
    }
}
