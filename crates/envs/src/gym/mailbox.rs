//! Memory shared with a worker, through which short messages go while their receiver polls.
//!
//! The socket's system calls take longer than a step of a simple env. Each direction has a slot:
//!
//! | offset | holds | written by |
//! |---|---|---|
//! | 0 | a `u32`: whether the receiver polls | the receiver |
//! | 4 | a `u32`: the message's length, or 0 | the sender, after the message; the receiver clears it |
//! | 8 | the message | the sender |
//!
//! A sender may post just as its receiver stops polling. So a receiver that sleeps on the socket also looks here ten times a second.
//! Python has no memory fences, so this needs the ordered stores of x86-64.

use std::fs::File;
use std::io::{self, IoSlice};
use std::mem::MaybeUninit;
use std::os::fd::AsFd;
use std::sync::atomic::Ordering::SeqCst;

use rustix::fs::{MemfdFlags, memfd_create};
use rustix::net::{SendAncillaryBuffer, SendAncillaryMessage, SendFlags, sendmsg};
use vm_memory::{Bytes, FileOffset, MmapRegion, VolatileMemory, VolatileSlice};

use super::process::Socket;

const SLOT_BYTES: usize = 8192;
/// The slots' numbers.
const REQUEST: usize = 0;
const REPLY: usize = 1;
/// The offsets within a slot.
const POLLS: usize = 0;
const LENGTH: usize = 4;
const MESSAGE: usize = 8;

pub(super) struct Mailbox(MmapRegion);

impl Mailbox {
    /// Makes one, and sends its descriptor with the socket's first byte.
    pub(super) fn new(socket: &Socket) -> io::Result<Self> {
        let file = File::from(memfd_create("stoke-mailbox", MemfdFlags::CLOEXEC)?);
        file.set_len(2 * SLOT_BYTES as u64)?;
        let mut room = [MaybeUninit::uninit(); rustix::cmsg_space!(ScmRights(1))];
        let (descriptors, mut control) = ([file.as_fd()], SendAncillaryBuffer::new(&mut room));
        control.push(SendAncillaryMessage::ScmRights(&descriptors));
        sendmsg(socket, &[IoSlice::new(&[0])], &mut control, SendFlags::empty())?;
        let memory = MmapRegion::from_file(FileOffset::new(file, 0), 2 * SLOT_BYTES);
        memory.map(Self).map_err(io::Error::other)
    }

    /// Posts a request, if the worker polls and there is room. It tells whether it has.
    pub(super) fn post(&self, request: &[u8]) -> bool {
        let slot = self.slot(REQUEST);
        request.len() <= SLOT_BYTES - MESSAGE
            && matches!(slot.load::<u32>(POLLS, SeqCst), Ok(1))
            && slot.write_slice(request, MESSAGE).is_ok()
            && slot.store(request.len() as u32, LENGTH, SeqCst).is_ok()
    }

    /// Moves the reply to `reply`, if one has been posted. It tells whether it has.
    pub(super) fn take(&self, reply: &mut Vec<u8>) -> bool {
        let slot = self.slot(REPLY);
        let Ok(length @ 1..) = slot.load::<u32>(LENGTH, SeqCst) else { return false };
        reply.resize((length as usize).min(SLOT_BYTES - MESSAGE), 0);
        slot.read_slice(reply, MESSAGE).is_ok() && slot.store(0_u32, LENGTH, SeqCst).is_ok()
    }

    /// Tells the worker whether it may post its replies.
    pub(super) fn set_polling(&self, polls: bool) {
        self.slot(REPLY).store(u32::from(polls), POLLS, SeqCst).expect("a slot is aligned");
    }

    fn slot(&self, number: usize) -> VolatileSlice<'_> {
        self.0.get_slice(number * SLOT_BYTES, SLOT_BYTES).expect("the memory has both slots")
    }
}
