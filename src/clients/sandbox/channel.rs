//! What the server and the launcher inside a sandbox say to each other, over a pair of sockets.

use std::io::{self, IoSlice, IoSliceMut};
use std::mem::MaybeUninit;
use std::net::SocketAddr;
use std::os::fd::{AsFd, BorrowedFd, OwnedFd};

use rustix::io::retry_on_intr;
use rustix::net::{
    RecvAncillaryBuffer, RecvAncillaryMessage, RecvFlags, SendAncillaryBuffer, SendAncillaryMessage,
    SendFlags, recvmsg, sendmsg,
};
use serde::{Deserialize, Serialize};

use super::limits::Gauge;
use crate::domain::commands::Limits;

const MAX_DESCRIPTORS: usize = 2;

/// What the launcher is to do. It has no `Debug`, because `env` holds secrets.
///
/// The variables travel here because on a command line anyone could read them, and in the environment of
/// bubblewrap or the launcher one such as `LD_PRELOAD` would act before the command is confined.
#[derive(Serialize, Deserialize)]
pub struct Launch {
    pub program: String,
    pub arguments: Vec<String>,
    pub env: Vec<(String, String)>,
    pub listen: Vec<SocketAddr>,
    pub limits: Limits,
}

/// What the launcher tells the server. The channel closes when the command has taken the launcher's place.
#[derive(Serialize, Deserialize)]
pub enum Report {
    /// Comes with the descriptor of the listener.
    Listening(SocketAddr),
    /// Comes with the descriptor of the gauge.
    Gauge(Gauge),
    /// All is ready. If nothing follows, the command is running.
    Starting,
    NoProgram,
    /// The program is there, and the system would not start it.
    NotStarted(String),
    /// The sandbox could not be made ready.
    Failed(String),
}

/// Sends a short message and up to two descriptors.
pub fn send(socket: impl AsFd, bytes: &[u8], descriptors: &[BorrowedFd<'_>]) -> io::Result<()> {
    let mut space = [MaybeUninit::uninit(); rustix::cmsg_space!(ScmRights(MAX_DESCRIPTORS))];
    let mut control = SendAncillaryBuffer::new(&mut space);
    if !descriptors.is_empty() && !control.push(SendAncillaryMessage::ScmRights(descriptors)) {
        return Err(io::Error::other("a message has too many descriptors"));
    }
    let sent = retry_on_intr(|| sendmsg(&socket, &[IoSlice::new(bytes)], &mut control, SendFlags::NOSIGNAL))?;
    if sent == bytes.len() { Ok(()) } else { Err(io::ErrorKind::WriteZero.into()) }
}

/// Appends what has arrived, and returns the number of bytes, which is 0 once the other side has closed.
pub fn receive(socket: impl AsFd, bytes: &mut Vec<u8>, descriptors: &mut Vec<OwnedFd>) -> io::Result<usize> {
    let mut space = [MaybeUninit::uninit(); rustix::cmsg_space!(ScmRights(MAX_DESCRIPTORS))];
    let mut control = RecvAncillaryBuffer::new(&mut space);
    let mut buffer = [0; 1024];
    let received = retry_on_intr(|| {
        recvmsg(&socket, &mut [IoSliceMut::new(&mut buffer)], &mut control, RecvFlags::CMSG_CLOEXEC)
    })?;
    for message in control.drain() {
        if let RecvAncillaryMessage::ScmRights(arrived) = message {
            descriptors.extend(arrived);
        }
    }
    bytes.extend_from_slice(&buffer[..received.bytes]);
    Ok(received.bytes)
}
