//! Where senders and browsers reach this server: an origin, and perhaps a path that everything is under.

use std::fmt;
use std::net::SocketAddr;
use std::str::FromStr;

use super::http::parse_url;
use crate::domain::text::{is_ascii_word, string_newtype};

/// The server's public URL, without a trailing slash. The default is empty, for commands that make no links.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct PublicUrl {
    origin: String,
    prefix: Option<Prefix>,
}

/// A path such as `/tools/gate`. None of its characters needs escaping in a header, a cookie or HTML.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Prefix(String);

string_newtype!(Prefix);

#[derive(Debug, Clone, Copy, PartialEq, Eq, thiserror::Error)]
pub enum BadPublicUrl {
    #[error("it must start with http:// or https:// and a host")]
    Origin,
    #[error("it must have no user name, password, query or fragment")]
    Extras,
    #[error("its path may hold only letters, digits and `-._~`, between single slashes")]
    Path,
}

impl PublicUrl {
    pub fn of_listener(address: SocketAddr) -> Self {
        let origin = if address.ip().is_unspecified() {
            format!("http://localhost:{}", address.port())
        } else {
            format!("http://{address}")
        };
        Self { origin, prefix: None }
    }

    pub fn prefix(&self) -> Option<&Prefix> {
        self.prefix.as_ref()
    }

    pub fn is_https(&self) -> bool {
        self.origin.starts_with("https:")
    }
}

impl FromStr for PublicUrl {
    type Err = BadPublicUrl;

    fn from_str(typed: &str) -> Result<Self, BadPublicUrl> {
        let url = parse_url(typed).ok_or(BadPublicUrl::Origin)?;
        if !url.username().is_empty() || url.password().or(url.query()).or(url.fragment()).is_some() {
            return Err(BadPublicUrl::Extras);
        }
        let path = url.path().trim_end_matches('/');
        if path.contains("//") || !is_ascii_word(path, "/-._~") {
            return Err(BadPublicUrl::Path);
        }
        let prefix = (!path.is_empty()).then(|| Prefix(path.to_owned()));
        Ok(Self { origin: url.origin().ascii_serialization(), prefix })
    }
}

impl fmt::Display for PublicUrl {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}{}", self.origin, self.prefix().map_or("", Prefix::as_str))
    }
}

impl Prefix {
    /// The path as the routes know it, if it is under the prefix.
    pub fn strip<'a>(&self, path: &'a str) -> Option<&'a str> {
        match path.strip_prefix(self.as_str())? {
            "" => Some("/"),
            rest => rest.starts_with('/').then_some(rest),
        }
    }

    /// The address as a browser must ask for it, if it starts at the root of this site.
    pub fn put_before(&self, address: &str) -> Option<String> {
        let rest = address.strip_prefix('/').filter(|rest| !rest.starts_with('/'))?;
        Some(format!("{}/{rest}", self.0))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn read(typed: &str) -> Result<String, BadPublicUrl> {
        typed.parse::<PublicUrl>().map(|url| url.to_string())
    }

    #[test]
    fn spellings_of_one_address_read_the_same() {
        for typed in
            ["https://example.com/gate", "https://example.com/gate/", " HTTPS://Example.com:443/gate// "]
        {
            assert_eq!(read(typed).unwrap(), "https://example.com/gate");
        }
        assert_eq!(read("http://[::1]:8080/tools/Gate_2").unwrap(), "http://[::1]:8080/tools/Gate_2");
        assert_eq!("https://example.com/".parse::<PublicUrl>().unwrap().prefix(), None);
    }

    #[test]
    fn each_mistake_is_named() {
        for (typed, mistake) in [
            ("", BadPublicUrl::Origin),
            ("/gate", BadPublicUrl::Origin),
            ("example.com:8080/gate", BadPublicUrl::Origin),
            ("ftp://example.com", BadPublicUrl::Origin),
            ("https://ada@example.com", BadPublicUrl::Extras),
            ("https://example.com/gate?a=1", BadPublicUrl::Extras),
            ("https://example.com/gate#top", BadPublicUrl::Extras),
            ("https://example.com//gate", BadPublicUrl::Path),
            ("https://example.com/my gate", BadPublicUrl::Path),
            ("https://example.com/gate;v=1", BadPublicUrl::Path),
        ] {
            assert_eq!(read(typed), Err(mistake), "{typed}");
        }
    }

    #[test]
    fn a_prefix_comes_off_once_and_only_as_whole_segments() {
        let prefix = Prefix("/gate".into());
        assert_eq!(prefix.strip("/gate"), Some("/"));
        assert_eq!(prefix.strip("/gate/gate/runs"), Some("/gate/runs"));
        assert_eq!(prefix.strip("/gateway"), None);
        assert_eq!(prefix.strip("/runs"), None);
    }
}
