//! Where a command asks to connect, and whether it may.

use std::fmt;
use std::net::{IpAddr, Ipv4Addr, Ipv6Addr, SocketAddr};

use super::{HostPattern, Target, WEB_PORTS, is_never_reached};

const LOCALHOST: &str = "localhost";
/// A sandbox has no right to listen below this port.
const FIRST_FREE_PORT: u16 = 1024;

/// One host and port. The name that is checked is the name that is looked up, however the command spelled it.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Destination {
    /// It is never `SubdomainsOf`.
    target: Target,
    port: u16,
}

/// Splits `user@host:port` into the host and the port. A port that is not a number from 1 to 65535 is `None`.
pub fn split_authority(authority: &str, default_port: u16) -> (&str, Option<u16>) {
    let authority = authority.rsplit('@').next().unwrap_or_default();
    match authority.rsplit_once(':').filter(|_| !authority.ends_with(']')) {
        Some((host, "")) => (host, Some(default_port)),
        Some((host, port)) => {
            (host, port.parse().ok().filter(|number| *number > 0 && !port.starts_with('+')))
        }
        None => (authority, Some(default_port)),
    }
}

impl Destination {
    pub fn new(host: &str, port: u16) -> Option<Self> {
        Some(Self { target: Target::read(host)?, port })
    }

    pub fn port(&self) -> u16 {
        self.port
    }

    /// The name, or the address as a URL writes it.
    pub fn host(&self) -> String {
        HostPattern { target: self.target.clone(), port: None }.to_string()
    }

    /// The address, if it was given in place of a name.
    pub fn address(&self) -> Option<IpAddr> {
        if let Target::Address(address) = self.target { Some(address) } else { None }
    }

    /// The address that it is known to have without a lookup.
    pub fn evident_address(&self) -> Option<IpAddr> {
        self.address().or_else(|| self.loopback_addresses().first().copied())
    }

    pub fn is_allowed_by(&self, patterns: &[HostPattern]) -> bool {
        let host = self.host();
        patterns.iter().any(|pattern| pattern.matches(&host, self.port))
    }

    /// The entry of `allowedHosts` that would allow it, if any can.
    pub fn pattern(&self) -> Option<HostPattern> {
        let port = Some(self.port).filter(|port| !WEB_PORTS.contains(port));
        (!self.address().is_some_and(is_never_reached))
            .then(|| HostPattern { target: self.target.clone(), port })
    }

    fn loopback_addresses(&self) -> Vec<IpAddr> {
        match &self.target {
            Target::Name(name) if name == LOCALHOST => {
                vec![Ipv4Addr::LOCALHOST.into(), Ipv6Addr::LOCALHOST.into()]
            }
            Target::Address(address) if address.is_loopback() => vec![*address],
            _ => Vec::new(),
        }
    }
}

impl fmt::Display for Destination {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}:{}", self.host(), self.port)
    }
}

/// How a sandbox tells the allowed loopback servers of the server's machine from the command's own.
///
/// Most programs read `NO_PROXY` without regard to ports, and some never use a proxy for loopback. So loopback goes
/// past the proxy, and each allowed port is opened inside the sandbox and leads to the same port outside.
#[derive(Debug, PartialEq, Eq)]
pub struct LoopbackRoutes {
    pub forwarded: Vec<(SocketAddr, Destination)>,
    /// The value of `NO_PROXY`. It leaves out a host that is allowed on a port that cannot be opened inside.
    pub no_proxy: String,
}

impl LoopbackRoutes {
    /// `taken` are the addresses inside at which the server answers for other reasons. They never use the proxy.
    pub fn new(patterns: &[HostPattern], taken: &[SocketAddr]) -> Self {
        let mut direct = vec![LOCALHOST, "127.0.0.1", "::1", "0.0.0.0"];
        let mut forwarded: Vec<(SocketAddr, Destination)> = Vec::new();
        for HostPattern { target, port } in patterns {
            let destination = Destination { target: target.clone(), port: port.unwrap_or(WEB_PORTS[0]) };
            if destination.port < FIRST_FREE_PORT {
                let is_needed = taken.iter().any(|address| Some(address.ip()) == destination.address());
                direct.retain(|host| is_needed || Target::read(host).as_ref() != Some(target));
                continue;
            }
            for address in destination.loopback_addresses() {
                let address = SocketAddr::new(address, destination.port);
                if !taken.contains(&address) && forwarded.iter().all(|(other, _)| *other != address) {
                    forwarded.push((address, destination.clone()));
                }
            }
        }
        Self { forwarded, no_proxy: direct.join(",") }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn read(authority: &str) -> Option<Destination> {
        let (host, port) = split_authority(authority, 80);
        Destination::new(host, port?)
    }

    fn patterns(typed: &str) -> Vec<HostPattern> {
        typed.split_whitespace().map(|pattern| pattern.parse().unwrap()).collect()
    }

    #[test]
    fn an_authority_has_one_meaning() {
        for (authority, meant) in [
            ("Example.COM.", "example.com:80"),
            ("example.com:", "example.com:80"),
            ("allowed.example:443@other.example", "other.example:80"),
            ("a@b@other.example:8443", "other.example:8443"),
            ("[2001:DB8:0::1]", "[2001:db8::1]:80"),
            ("[::ffff:192.0.2.1]:443", "192.0.2.1:443"),
            ("bücher.example:443", "xn--bcher-kva.example:443"),
        ] {
            assert_eq!(read(authority).unwrap().to_string(), meant);
        }
        for odd in [
            "",
            "0x7f.1",
            "2130706433",
            "127.1",
            "0177.0.0.1",
            "a:0",
            "a:65536",
            "a:+1",
            "*.a.example",
            "a%2eb",
        ] {
            assert_eq!(read(odd), None, "{odd}");
        }
    }

    #[test]
    fn the_pattern_for_a_destination_allows_it_and_is_never_link_local() {
        for (authority, pattern) in [("a.example:443", "a.example"), ("[::1]:8443", "[::1]:8443")] {
            let destination = read(authority).unwrap();
            assert_eq!(destination.pattern().unwrap().to_string(), pattern);
            assert!(destination.is_allowed_by(&patterns(pattern)));
        }
        assert_eq!(read("169.254.0.1").unwrap().pattern(), None);
    }

    #[test]
    fn allowed_loopback_ports_are_opened_inside_once_each() {
        let taken = ["127.0.0.1:7000".parse().unwrap()];
        let routes = LoopbackRoutes::new(
            &patterns("localhost:8000 127.0.0.1:8000 127.0.0.1:7000 a.example:9000"),
            &taken,
        );
        let inside = Vec::from_iter(routes.forwarded.iter().map(|(address, _)| address.to_string()));
        assert_eq!(inside, ["127.0.0.1:8000", "[::1]:8000"]);
        assert_eq!(routes.no_proxy, "localhost,127.0.0.1,::1,0.0.0.0");
    }

    #[test]
    fn a_low_loopback_port_goes_through_the_proxy_unless_the_server_answers_at_that_address() {
        let no_proxy =
            |taken: &[SocketAddr]| LoopbackRoutes::new(&patterns("localhost 127.0.0.1:81"), taken).no_proxy;
        assert_eq!(no_proxy(&[]), "::1,0.0.0.0");
        assert_eq!(no_proxy(&["127.0.0.1:7000".parse().unwrap()]), "127.0.0.1,::1,0.0.0.0");
    }
}
