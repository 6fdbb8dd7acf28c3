//! Where a git repository lives, read from any of the ways people write it.

use url::Url;

use super::invalid::Invalid;
use crate::domain::text::is_ascii_word;

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct RepositoryAddress {
    /// The host in lower case, with the port if it is not the scheme's default.
    pub host: String,
    /// `owner/repo`, in the case it was written.
    pub full_name: String,
    /// The repository's page.
    pub url: String,
}

impl RepositoryAddress {
    /// Takes a page or clone URL, `git@host:owner/repo.git`, `host/owner/repo`, or `owner/repo` on github.com.
    pub fn parse(typed: &str) -> Result<Self, Invalid> {
        let refuse =
            || Invalid::new("url", "must be a repository's address, such as https://github.com/owner/repo");
        let typed = typed.trim().trim_end_matches('/');
        let url = match typed.strip_prefix("git@") {
            Some(scp) => format!("https://{}", scp.replacen(':', "/", 1)),
            None if typed.contains("://") => typed.to_owned(),
            None if typed.matches('/').count() == 1
                && !typed.split('/').next().unwrap_or("").contains('.') =>
            {
                format!("https://github.com/{typed}")
            }
            None => format!("https://{typed}"),
        };
        let url = Url::parse(&url).map_err(|_| refuse())?;
        let name = url.host_str().filter(|host| host.len() <= 253).ok_or_else(refuse)?.to_lowercase();
        let name = if name == "www.github.com" { "github.com".to_owned() } else { name };
        let (scheme, host) = match (url.scheme(), url.port()) {
            (scheme @ ("http" | "https"), Some(port)) => (scheme, format!("{name}:{port}")),
            (scheme @ ("http" | "https"), None) => (scheme, name),
            ("ssh", _) => ("https", name),
            _ => return Err(refuse()),
        };
        let mut path = url.path().split('/').filter(|segment| !segment.is_empty());
        let (Some(owner), Some(repo)) = (path.next(), path.next()) else { return Err(refuse()) };
        let full_name = format!("{owner}/{}", repo.strip_suffix(".git").unwrap_or(repo));
        if !is_full_name(&full_name) {
            return Err(refuse());
        }
        Ok(Self { url: format!("{scheme}://{host}/{full_name}"), host, full_name })
    }
}

pub fn is_full_name(text: &str) -> bool {
    let is_name = |name: &str| (1..=100).contains(&name.len()) && is_ascii_word(name, "._-");
    text.split_once('/').is_some_and(|(owner, repo)| is_name(owner) && is_name(repo))
}

/// A git host as typed, with or without its scheme.
pub fn host(typed: &str) -> Result<String, Invalid> {
    origin(typed).map(|(host, _)| host)
}

/// A git host as repositories name it, and its address.
pub fn origin(typed: &str) -> Result<(String, String), Invalid> {
    let typed = typed.trim().trim_end_matches('/');
    let origin = if typed.contains("://") { typed.to_owned() } else { format!("https://{typed}") };
    RepositoryAddress::parse(&format!("{origin}/owner/repo"))
        .ok()
        .filter(|address| address.full_name == "owner/repo")
        .map(|address| (address.host, address.url.replace("/owner/repo", "")))
        .ok_or_else(|| Invalid::new("host", "must be a host name, such as github.com"))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_spelling_gives_one_address() {
        for typed in [
            "acme/API",
            " https://GitHub.com/acme/API/ ",
            "https://www.github.com/acme/API/tree/main?tab=readme",
            "github.com/acme/API.git",
            "git@github.com:acme/API.git",
            "ssh://git@github.com/acme/API",
            "https://user:password@github.com/acme/API",
        ] {
            assert_eq!(
                RepositoryAddress::parse(typed).unwrap().url,
                "https://github.com/acme/API",
                "{typed}"
            );
        }
    }

    #[test]
    fn what_is_not_a_repository_is_refused() {
        for typed in ["", "github.com/acme", "javascript://x/a/b", "https://github.com/a b/c"] {
            assert!(RepositoryAddress::parse(typed).is_err(), "{typed}");
        }
    }
}
