//! Who is calling. X-Forwarded-For is anyone's to write, so it counts only as far as trusted proxies wrote it.

use std::net::{IpAddr, SocketAddr};

use actix_web::HttpRequest;

use crate::domain::network::Networks;

/// A request's peer address and X-Forwarded-For header, from which the client's address is worked out.
#[derive(Debug, Clone, Default)]
pub struct RemoteAddress {
    peer: Option<SocketAddr>,
    forwarded_for: String,
}

impl RemoteAddress {
    pub fn of(request: &HttpRequest) -> Self {
        let lines =
            request.headers().get_all("x-forwarded-for").map(|line| String::from_utf8_lossy(line.as_bytes()));
        Self { peer: request.peer_addr(), forwarded_for: lines.collect::<Vec<_>>().join(",") }
    }

    /// The other end of the connection, which may be a proxy.
    pub fn peer(&self) -> Option<SocketAddr> {
        self.peer.map(|peer| SocketAddr::new(peer.ip().to_canonical(), peer.port()))
    }

    /// As `client`, but `None` for a call forwarded by a proxy that is not trusted, whose address is not the caller's.
    pub fn certain_client(&self, proxies: &Networks) -> Option<IpAddr> {
        self.client(proxies).filter(|_| {
            self.forwarded_for.is_empty() || self.peer.is_some_and(|peer| proxies.contains(peer.ip()))
        })
    }

    /// `None` when a trusted proxy passed on something that is not an address.
    pub fn client(&self, proxies: &Networks) -> Option<IpAddr> {
        let mut hops = self.forwarded_for.rsplit(',').map(str::trim).filter(|hop| !hop.is_empty());
        let mut client = self.peer?.ip();
        while proxies.contains(client)
            && let Some(hop) = hops.next()
        {
            client = hop.parse().or_else(|_| hop.parse::<SocketAddr>().map(|socket| socket.ip())).ok()?;
        }
        Some(client.to_canonical())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn client(peer: &str, forwarded_for: &str) -> Option<String> {
        let proxies = Networks::try_from(vec!["10.0.0.0/8".to_owned()]).unwrap();
        RemoteAddress { peer: format!("{peer}:443").parse().ok(), forwarded_for: forwarded_for.into() }
            .client(&proxies)
            .map(|client| client.to_string())
    }

    #[test]
    fn only_hops_written_by_trusted_proxies_count() {
        assert_eq!(client("203.0.113.9", "192.0.2.1").unwrap(), "203.0.113.9");
        assert_eq!(client("10.0.0.1", "192.0.2.1, 203.0.113.9:4431, 10.0.0.2").unwrap(), "203.0.113.9");
        assert_eq!(client("10.0.0.1", "").unwrap(), "10.0.0.1");
        assert_eq!(client("10.0.0.1", "unknown"), None);
    }
}
