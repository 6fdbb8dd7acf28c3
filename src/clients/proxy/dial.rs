//! Finding an allowed host's addresses, and connecting to one that passes the checks of an `http` step.

use std::io;
use std::net::{SocketAddr, ToSocketAddrs};
use std::sync::Arc;
use std::time::Duration;

use tokio::net::TcpStream;
use tokio::sync::Semaphore;
use tokio::task::JoinSet;
use tokio::time::timeout;

use crate::clients::http::{TIMEOUT, usable_addresses};
use crate::domain::hosts::destination::Destination;
use crate::domain::network::{BlockedAddress, Networks};

/// A lookup takes a thread and cannot be cancelled.
const MAX_LOOKUPS: usize = 8;
const ADDRESSES_OF_EACH_FAMILY: usize = 3;
/// How long one address is tried alone before the next is tried beside it.
const HEAD_START: Duration = Duration::from_millis(250);

#[derive(Debug, thiserror::Error)]
pub(super) enum DialError {
    #[error(transparent)]
    Blocked(#[from] BlockedAddress),
    #[error(transparent)]
    Unreachable(#[from] io::Error),
}

pub(super) struct Dialer {
    networks: Networks,
    lookups: Arc<Semaphore>,
}

impl Dialer {
    pub fn new(networks: Networks) -> Self {
        Self { networks, lookups: Arc::new(Semaphore::new(MAX_LOOKUPS)) }
    }

    /// The name is looked up once, so it cannot lead elsewhere after its addresses were checked.
    pub async fn dial(&self, destination: &Destination) -> Result<TcpStream, DialError> {
        let attempt = async {
            let addresses = usable_addresses(self.look_up(destination).await?, &self.networks)?;
            Ok::<_, DialError>(first_to_answer(addresses).await?)
        };
        timeout(TIMEOUT, attempt).await.map_err(io::Error::from)?
    }

    async fn look_up(&self, destination: &Destination) -> io::Result<Vec<SocketAddr>> {
        if let Some(address) = destination.address() {
            return Ok(vec![SocketAddr::new(address, destination.port())]);
        }
        let permit = self.lookups.clone().acquire_owned().await.map_err(io::Error::other)?;
        let name = (destination.host(), destination.port());
        let look_up = move || {
            let _permit = permit;
            name.to_socket_addrs().map(Vec::from_iter)
        };
        tokio::task::spawn_blocking(look_up).await?
    }
}

/// IPv4 and IPv6 take turns, so a machine on which one of them leads nowhere loses little time.
async fn first_to_answer(addresses: Vec<SocketAddr>) -> io::Result<TcpStream> {
    let is_preferred = |address: &&SocketAddr| address.is_ipv4() == addresses[0].is_ipv4();
    let (preferred, others): (Vec<SocketAddr>, Vec<SocketAddr>) = addresses.iter().partition(is_preferred);
    let turns = (0..ADDRESSES_OF_EACH_FAMILY).flat_map(|turn| [preferred.get(turn), others.get(turn)]);
    let mut waiting = Vec::from_iter(turns.flatten().copied()).into_iter();

    let (mut attempts, mut failure) = (JoinSet::new(), io::Error::other("its name has no address"));
    loop {
        if let Some(address) = waiting.next() {
            attempts.spawn(TcpStream::connect(address));
        }
        let Ok(ended) = timeout(HEAD_START, attempts.join_next()).await else { continue };
        let Some(ended) = ended else { return Err(failure) };
        match ended? {
            Ok(server) => return server.set_nodelay(true).map(|()| server),
            Err(error) => failure = error,
        }
    }
}
