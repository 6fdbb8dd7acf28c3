//! The hosts that a sandboxed command is allowed to reach.

pub mod contacts;
pub mod destination;

use std::fmt;
use std::net::{IpAddr, Ipv6Addr};
use std::str::FromStr;

use serde::{Deserialize, Serialize};
use url::Host;

use super::network::{BlockedAddress, Networks, check_egress};
use super::text::{clip, is_ascii_word};

pub const MAX_HOSTS: usize = 100;
/// The ports of a pattern that names none.
const WEB_PORTS: [u16; 2] = [80, 443];
const MAX_TYPED_BYTES: usize = 1_000;
const MAX_NAME_BYTES: usize = 253;
const MAX_LABEL_BYTES: usize = 63;
/// Under a country's two letters these are open to anyone, as in `co.uk` and `com.au`.
const REGISTRY_LABELS: [&str; 11] = ["ac", "co", "com", "edu", "go", "gob", "gov", "ne", "net", "or", "org"];
const MALFORMED: &str = "is not a host such as pypi.org, *.example.com or git.example.com:8443";

/// A name, the subdomains of a name, or an IP address, with an optional port. Without one it means 80 and 443.
#[derive(Debug, Clone, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(try_from = "String", into = "String")]
pub struct HostPattern {
    target: Target,
    port: Option<u16>,
}

/// Names are kept as DNS knows them: in lower-case ASCII, without a final dot.
#[derive(Debug, Clone, PartialEq, Eq, Hash)]
enum Target {
    Name(String),
    SubdomainsOf(String),
    Address(IpAddr),
}

impl Target {
    /// Reads one name or address. An IPv6 address may be in brackets.
    fn read(host: &str) -> Option<Self> {
        let bare = host.strip_prefix('[').and_then(|rest| rest.strip_suffix(']'));
        if let Ok(address) = bare.unwrap_or(host).parse::<IpAddr>() {
            return Some(Self::Address(address.to_canonical()));
        }
        // A URL would also take `0x7f.1` or `443` for an address, and decode `%2e`, which nobody means.
        let Ok(Host::Domain(name)) = Host::parse(host) else { return None };
        let name = name.strip_suffix('.').unwrap_or(&name);
        let is_label = |label: &str| {
            (1..=MAX_LABEL_BYTES).contains(&label.len())
                && is_ascii_word(label, "-_")
                && !label.starts_with('-')
                && !label.ends_with('-')
        };
        let is_name = !host.contains('%') && name.len() <= MAX_NAME_BYTES && name.split('.').all(is_label);
        is_name.then(|| Self::Name(name.to_owned()))
    }
}

impl HostPattern {
    /// Whether it allows a connection to `host`, which is a name or an address without a port.
    pub fn matches(&self, host: &str, port: u16) -> bool {
        let is_port = self.port.map_or(WEB_PORTS.contains(&port), |allowed| allowed == port);
        is_port
            && match (&self.target, Target::read(host)) {
                (Target::SubdomainsOf(parent), Some(Target::Name(name))) => {
                    name.strip_suffix(parent.as_str()).is_some_and(|front| front.ends_with('.'))
                }
                (target, asked) => asked.as_ref() == Some(target),
            }
    }

    fn read(typed: &str) -> Result<Self, String> {
        let without_scheme = match typed.split_once("://") {
            Some((scheme, rest)) if matches!(scheme.to_ascii_lowercase().as_str(), "http" | "https") => rest,
            Some(_) => return Err("is not an HTTP address; give the host and its port alone".to_owned()),
            None => typed,
        };
        let authority = without_scheme.trim_end_matches('/');
        if let Some((host, _)) = authority.split_once(['/', '?', '#']) {
            return Err(match host.parse::<IpAddr>() {
                Ok(_) => "is a range or has a path; give each address alone".to_owned(),
                Err(_) => "has a path, but only a whole host can be allowed; give the host alone".to_owned(),
            });
        }
        let has_no_port = authority.ends_with(']') || authority.parse::<Ipv6Addr>().is_ok();
        let (host, port) = match authority.rsplit_once(':').filter(|_| !has_no_port) {
            Some((host, port)) => {
                let number = port.parse::<u16>().ok().filter(|number| *number > 0 && !port.starts_with('+'));
                (host, Some(number.ok_or("needs a port from 1 to 65535 after its colon")?))
            }
            None => (authority, None),
        };
        if host == "*" {
            return Err("would allow every host; name each one".to_owned());
        }
        let parent = host.strip_prefix("*.");
        let target = match (Target::read(parent.unwrap_or(host)).ok_or(MALFORMED)?, parent) {
            (Target::Name(name), Some(_)) if is_open_to_anyone(&name) => {
                return Err(
                    "would allow the hosts of strangers; name a domain, as in *.example.com".to_owned()
                );
            }
            (Target::Name(name), Some(_)) => Target::SubdomainsOf(name),
            (_, Some(_)) => return Err(MALFORMED.to_owned()),
            (Target::Address(address), None) if is_never_reached(address) => {
                return Err("is a link-local or metadata address, which cannot be allowed".to_owned());
            }
            (target, None) => target,
        };
        Ok(Self { target, port })
    }
}

fn is_open_to_anyone(name: &str) -> bool {
    name.split_once('.').is_none_or(|(label, country)| country.len() == 2 && REGISTRY_LABELS.contains(&label))
}

fn is_never_reached(address: IpAddr) -> bool {
    matches!(check_egress(address, &Networks::default()), Err(BlockedAddress::Never(_)))
}

/// The patterns in their order, each once.
pub fn distinct(mut patterns: Vec<HostPattern>) -> Vec<HostPattern> {
    let mut seen = std::collections::HashSet::new();
    patterns.retain(|pattern| seen.insert(pattern.clone()));
    patterns
}

impl FromStr for HostPattern {
    type Err = String;

    fn from_str(typed: &str) -> Result<Self, String> {
        let typed = typed.trim();
        if typed.contains('@') {
            // The text is not repeated, since it may hold a password.
            return Err("a host cannot have a user name or a password; give the host alone".to_owned());
        }
        let read = if typed.len() > MAX_TYPED_BYTES { Err(MALFORMED.to_owned()) } else { Self::read(typed) };
        // A pasted query may hold a token.
        let shown = typed.split('?').next().unwrap_or_default();
        read.map_err(|fault| format!("`{}` {fault}", clip(shown, 80)))
    }
}

impl fmt::Display for HostPattern {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.target {
            Target::Name(name) => f.write_str(name),
            Target::SubdomainsOf(name) => write!(f, "*.{name}"),
            Target::Address(IpAddr::V4(address)) => write!(f, "{address}"),
            Target::Address(IpAddr::V6(address)) => write!(f, "[{address}]"),
        }?;
        self.port.map_or(Ok(()), |port| write!(f, ":{port}"))
    }
}

impl TryFrom<String> for HostPattern {
    type Error = String;

    fn try_from(typed: String) -> Result<Self, String> {
        typed.parse()
    }
}

impl From<HostPattern> for String {
    fn from(pattern: HostPattern) -> Self {
        pattern.to_string()
    }
}

impl schemars::JsonSchema for HostPattern {
    fn inline_schema() -> bool {
        true
    }

    fn schema_name() -> std::borrow::Cow<'static, str> {
        "HostPattern".into()
    }

    fn json_schema(_: &mut schemars::SchemaGenerator) -> schemars::Schema {
        schemars::json_schema!({ "type": "string", "examples": ["pypi.org", "*.example.com", "git.example.com:8443"] })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn allows(pattern: &str, host: &str, port: u16) -> bool {
        pattern.parse::<HostPattern>().unwrap().matches(host, port)
    }

    #[test]
    fn a_wildcard_matches_subdomains_at_any_depth_and_nothing_else() {
        for host in ["a.example.com", "a.b.example.com", "A.Example.COM."] {
            assert!(allows("*.example.com", host, 443), "{host}");
        }
        for host in ["example.com", "badexample.com", ".example.com", "example.com.test", "a b.example.com"] {
            assert!(!allows("*.example.com", host, 443), "{host}");
        }
        assert!(!allows("example.com", "a.example.com", 443));
    }

    #[test]
    fn no_port_means_those_of_the_web() {
        assert_eq!([80, 443, 22].map(|port| allows("example.com", "example.com", port)), [true, true, false]);
        assert_eq!([443, 8443].map(|port| allows("example.com:8443", "example.com", port)), [false, true]);
    }

    #[test]
    fn a_host_matches_however_it_is_written() {
        assert!(allows("bücher.example", "xn--bcher-kva.example", 443));
        assert!(allows("[2001:db8::1]:8080", "[2001:DB8:0::1]", 8080));
        assert!(allows("2001:db8::1", "2001:db8::1", 80));
        assert!(allows("192.0.2.1", "::ffff:192.0.2.1", 80));
        assert!(!allows("localhost", "127.0.0.1", 80));
    }

    #[test]
    fn link_local_addresses_cannot_be_allowed() {
        for typed in ["169.254.0.1", "[fe80::1]:80"] {
            assert!(typed.parse::<HostPattern>().unwrap_err().contains("link-local"), "{typed}");
        }
    }
}
