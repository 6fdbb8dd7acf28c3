//! A loopback address at which the server answers one command.

use std::io;
use std::net::{Ipv4Addr, SocketAddr, TcpListener};

use super::{Job, RunningCommand};

/// The ports inside a sandbox are fixed, since each has a network of its own. They lie below the range from which
/// Linux picks free ports, and are unusual, so that a project's tests keep the ones they expect.
pub const GATEWAY_ADDRESS: SocketAddr = loopback(29_517);
pub const PROXY_ADDRESS: SocketAddr = loopback(29_518);

const fn loopback(port: u16) -> SocketAddr {
    SocketAddr::new(std::net::IpAddr::V4(Ipv4Addr::LOCALHOST), port)
}

/// A listener whose address is known before its command starts, so that a variable can name it.
pub struct PendingListener {
    address: SocketAddr,
    /// Present if the command shares the server's network.
    bound: Option<TcpListener>,
}

impl PendingListener {
    /// In a sandbox with a network of its own, this is `wanted`, which nothing outside that sandbox can reach.
    /// Otherwise it is a free port of the machine, which every local user can reach.
    pub fn reserve(job: &mut Job, wanted: SocketAddr) -> io::Result<Self> {
        if let Some(sandbox) = job.sandbox.as_mut().filter(|sandbox| !sandbox.network) {
            sandbox.listen.push(wanted);
            return Ok(Self { address: wanted, bound: None });
        }
        let bound = TcpListener::bind(loopback(0))?;
        Ok(Self { address: bound.local_addr()?, bound: Some(bound) })
    }

    pub fn address(&self) -> SocketAddr {
        self.address
    }

    /// Connections that the command has already made are waiting on it.
    pub fn open(self, running: &mut RunningCommand) -> io::Result<tokio::net::TcpListener> {
        let listener = self.bound.or_else(|| running.listeners.remove(&self.address));
        let listener = listener.ok_or(io::ErrorKind::AddrNotAvailable)?;
        listener.set_nonblocking(true)?;
        tokio::net::TcpListener::from_std(listener)
    }
}
