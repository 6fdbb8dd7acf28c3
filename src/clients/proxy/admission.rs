//! The one way out of a sandbox: each request for a host is judged, connected and recorded here.

use std::net::IpAddr;

use hyper::StatusCode;
use parking_lot::Mutex;
use tokio::net::TcpStream;

use super::dial::{DialError, Dialer};
use crate::domain::hosts::HostPattern;
use crate::domain::hosts::contacts::{HostContact, HostLog, HostMask, HostOutcome};
use crate::domain::hosts::destination::Destination;
use crate::domain::network::{BlockedAddress, Networks};
use crate::domain::time::Clock;

/// What one attempt of a command may reach, and what it has asked for.
pub struct Proxy {
    allowed: Vec<HostPattern>,
    dialer: Dialer,
    mask: HostMask,
    clock: Clock,
    log: Mutex<HostLog>,
}

/// The proxy's own answer, in place of a host's.
pub(super) struct Refusal {
    pub status: StatusCode,
    /// For the status line, which is all that most programs show of a refused tunnel.
    pub phrase: &'static str,
    pub text: String,
}

impl Refusal {
    fn forbidden(phrase: &'static str, host: &str, why: impl std::fmt::Display) -> Self {
        Self { status: StatusCode::FORBIDDEN, phrase, text: format!("Sluicegate refused {host}: {why}.\n") }
    }

    pub fn unreachable(host: &str, cause: impl std::fmt::Display) -> Self {
        let text = format!("Sluicegate allows {host}, but could not reach it: {cause}.\n");
        Self { status: StatusCode::BAD_GATEWAY, phrase: "Bad Gateway", text }
    }

    pub fn full(connections: usize) -> Self {
        let text =
            format!("Sluicegate allows a command {connections} connections at once. Close some first.\n");
        Self { status: StatusCode::SERVICE_UNAVAILABLE, phrase: "Too Many Connections", text }
    }

    pub fn as_http(&self) -> String {
        let (status, phrase, text, length) = (self.status.as_u16(), self.phrase, &self.text, self.text.len());
        format!(
            "HTTP/1.1 {status} {phrase}\r\nContent-Type: text/plain\r\nContent-Length: {length}\r\n\
             Connection: close\r\n\r\n{text}"
        )
    }
}

/// A request that is recorded when it is dropped. A command cannot hide a lookup by hanging up before it ends.
struct Entry<'a> {
    proxy: &'a Proxy,
    host: String,
    port: Option<u16>,
    outcome: HostOutcome,
    address: Option<IpAddr>,
}

impl Drop for Entry<'_> {
    fn drop(&mut self) {
        let (host, now) = (Some(std::mem::take(&mut self.host)), self.proxy.clock.now());
        let (port, outcome, address) = (self.port, self.outcome, self.address);
        self.proxy.log.lock().add(HostContact {
            host,
            port,
            outcome,
            address,
            count: 1,
            first_at: now,
            last_at: now,
        });
    }
}

impl Entry<'_> {
    fn block(&mut self, blocked: BlockedAddress) -> Refusal {
        let (outcome, address, phrase) = match blocked {
            BlockedAddress::NotPublic(address) => {
                (HostOutcome::PrivateAddress, address, "Forbidden: not in egress.allowedNetworks")
            }
            BlockedAddress::Never(address) => (HostOutcome::ForbiddenAddress, address, "Forbidden"),
        };
        (self.outcome, self.address) = (outcome, Some(address));
        Refusal::forbidden(phrase, &self.host, blocked)
    }
}

impl Proxy {
    pub fn new(allowed: Vec<HostPattern>, networks: Networks, mask: HostMask, clock: Clock) -> Self {
        Self { allowed, dialer: Dialer::new(networks), mask, clock, log: Mutex::default() }
    }

    /// What the attempt has asked for so far.
    pub fn log(&self) -> HostLog {
        self.log.lock().clone()
    }

    /// `host` is as the command wrote it. A name that is not allowed is never looked up.
    pub(super) async fn connect(&self, host: &str, port: Option<u16>) -> Result<TcpStream, Refusal> {
        let destination = port.and_then(|port| Destination::new(host, port));
        let known_as = destination.as_ref().map_or_else(|| host.to_owned(), Destination::host);
        let host = self.mask.apply(host, &known_as);
        let mut entry = Entry { proxy: self, host, port, outcome: HostOutcome::Unreachable, address: None };

        let Some(destination) = destination else {
            entry.outcome = HostOutcome::Malformed;
            let why = "write the host as a name or as a usual IP address, with a port from 1 to 65535";
            return Err(Refusal::forbidden("Forbidden", &entry.host, why));
        };
        if let Some(address) = destination.address().filter(|_| destination.pattern().is_none()) {
            return Err(entry.block(BlockedAddress::Never(address)));
        }
        if !destination.is_allowed_by(&self.allowed) {
            entry.outcome = HostOutcome::NotAllowed;
            let why = "it is not in the command's allowedHosts; an admin can allow it on the run's page";
            let asked = format!("{}:{}", entry.host, destination.port());
            return Err(Refusal::forbidden("Forbidden: not in allowedHosts", &asked, why));
        }
        match self.dialer.dial(&destination).await {
            Ok(server) => {
                entry.outcome = HostOutcome::Contacted;
                Ok(server)
            }
            Err(DialError::Blocked(blocked)) => Err(entry.block(blocked)),
            Err(DialError::Unreachable(cause)) => Err(Refusal::unreachable(&entry.host, cause)),
        }
    }
}
