//! The mailbox on systems other than Linux on x86-64, where every message takes the socket.

use std::io::{self, Write};

use super::process::Socket;

pub(super) struct Mailbox;

#[allow(clippy::ptr_arg, reason = "it has the signatures of the real one")]
impl Mailbox {
    pub(super) fn new(mut socket: &Socket) -> io::Result<Self> {
        socket.write_all(&[0]).map(|()| Self)
    }

    pub(super) fn post(&self, _: &[u8]) -> bool {
        false
    }

    pub(super) fn take(&self, _: &mut Vec<u8>) -> bool {
        false
    }

    pub(super) fn set_polling(&self, _: bool) {}
}
