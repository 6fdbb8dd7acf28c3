//! Where a git repository lives, read from any of the ways people write it.

use url::Url;

use super::invalid::Invalid;
use crate::domain::text::is_ascii_word;

const MAX_NAME_BYTES: usize = 255;
/// What follows `owner/repo` in the address of a page on GitHub, Gitea or Forgejo.
const PAGES: &str = "actions activity blame blob branches commit commits compare discussions graphs issues labels \
    milestones projects pull pulls pulse raw releases security settings src tags tree wiki";
/// Older GitLab links have these pages without a `/-/` before them. No project can have such a name.
const RESERVED_BY_GITLAB: &str = "blame blob commits raw tree wikis";
/// Older GitLab links also have these, followed by a number.
const NUMBERED_BY_GITLAB: &str = "issues merge_requests pipelines";

/// How many parts the names of a host's repositories have.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Naming {
    /// Always `owner/repo`.
    Flat,
    /// Groups hold subgroups, as on GitLab.
    Nested,
}

impl Naming {
    /// The naming of a public service, which is known without connecting it.
    pub fn of_service(host: &str) -> Option<Self> {
        match host.strip_prefix("www.").unwrap_or(host) {
            "github.com" | "codeberg.org" | "gitea.com" => Some(Self::Flat),
            "gitlab.com" => Some(Self::Nested),
            _ => None,
        }
    }
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct RepositoryAddress {
    /// The host in lower case, with the port if it is not the scheme's default.
    pub host: String,
    /// `owner/repo` or `group/subgroup/project`, in the case it was written.
    pub full_name: String,
    /// The repository's page.
    pub url: String,
}

impl RepositoryAddress {
    /// Takes a page or clone URL, `git@host:owner/repo.git`, `host/owner/repo`, or `owner/repo` on github.com.
    /// `naming_of` gives the naming of a host that is connected.
    pub fn parse(typed: &str, naming_of: impl Fn(&str) -> Option<Naming>) -> Result<Self, Invalid> {
        let refuse =
            || Invalid::new("url", "must be a repository's address, such as https://github.com/owner/repo");
        let typed = typed.trim().trim_end_matches('/');
        let first = typed.split('/').next().unwrap_or_default();
        let url = match typed.strip_prefix("git@") {
            Some(scp) => format!("https://{}", scp.replacen(':', "/", 1)),
            None if typed.contains("://") => typed.to_owned(),
            None if typed.matches('/').count() == 1 && !first.contains('.') => {
                format!("https://github.com/{typed}")
            }
            None if first.contains(['.', ':']) || first == "localhost" || naming_of(first).is_some() => {
                format!("https://{typed}")
            }
            None if is_full_name(typed) => {
                return Err(Invalid::new(
                    "url",
                    format!("must name the host too, as in https://gitlab.com/{typed}"),
                ));
            }
            None => return Err(refuse()),
        };
        let url = Url::parse(&url).map_err(|_| refuse())?;
        let (host, origin) = origin_of(&url).ok_or_else(refuse)?;
        let naming = naming_of(&host).or_else(|| Naming::of_service(&host));
        if is_group_page(url.path(), naming) {
            return Err(Invalid::new("url", "is a group's address. Give the address of one of its projects"));
        }
        let full_name = name_in(url.path(), naming);
        if !is_full_name(&full_name) {
            return Err(refuse());
        }
        Ok(Self { url: format!("{origin}/{full_name}"), host, full_name })
    }
}

/// A repository's URL, spelled so that it is read the same whether or not its host is connected.
pub fn unambiguous(url: &str) -> String {
    let is_read_whole =
        |naming| RepositoryAddress::parse(url, |_| naming).is_ok_and(|address| address.url == url);
    if is_read_whole(None) && is_read_whole(Some(Naming::Nested)) {
        url.to_owned()
    } else {
        format!("{url}.git")
    }
}

/// Whether the path is one of GitLab's `/groups/…` pages.
pub fn is_group_page(path: &str, naming: Option<Naming>) -> bool {
    path.trim_start_matches('/').starts_with("groups/")
        && naming.map_or(path.contains("/-/"), |naming| naming == Naming::Nested)
}

/// The full name at the start of a page's or a clone URL's path. If the host's naming is not known, the path decides.
pub fn name_in(path: &str, naming: Option<Naming>) -> String {
    let parts = Vec::from_iter(path.split('/').filter(|part| !part.is_empty()));
    let is_among = |words: &str, index: usize| {
        parts.get(index).is_some_and(|part| words.split(' ').any(|word| word == *part))
    };
    let is_number = |index: usize| parts.get(index).is_some_and(|part| part.parse::<u64>().is_ok());
    let separator = (2..parts.len()).find(|index| parts[*index] == "-");
    let clone_suffix = parts.iter().position(|part| part.strip_suffix(".git").is_some());
    let old_page = (2..parts.len()).find(|index| {
        is_among(RESERVED_BY_GITLAB, *index) || (is_among(NUMBERED_BY_GITLAB, *index) && is_number(index + 1))
    });
    let length = match (naming, separator.or(clone_suffix.map(|index| index + 1))) {
        (Some(Naming::Flat), _) => 2,
        (_, Some(length)) => length,
        (None, None) if is_among(PAGES, 2) => 2,
        (_, None) => old_page.unwrap_or(parts.len()),
    };
    let name = parts[..length.min(parts.len())].join("/");
    name.strip_suffix(".git").unwrap_or(&name).to_owned()
}

/// Whether it is `owner/repo`, or a longer path through GitLab's subgroups.
pub fn is_full_name(text: &str) -> bool {
    let is_part = |part: &str| !matches!(part, "" | "." | "..") && is_ascii_word(part, "._-");
    text.len() <= MAX_NAME_BYTES
        && text.contains('/')
        && !text.contains("/-/")
        && text.split('/').all(is_part)
}

/// The host of a URL as repositories name it, and that host's address.
fn origin_of(url: &Url) -> Option<(String, String)> {
    let name = url.host_str().filter(|host| host.len() <= 253)?.to_lowercase();
    let name = match name.as_str() {
        "www.github.com" => "github.com",
        "www.gitlab.com" | "altssh.gitlab.com" => "gitlab.com",
        other => other,
    };
    let (scheme, host) = match (url.scheme(), url.port()) {
        (scheme @ ("http" | "https"), Some(port)) => (scheme, format!("{name}:{port}")),
        (scheme @ ("http" | "https"), None) => (scheme, name.to_owned()),
        ("ssh", _) => ("https", name.to_owned()),
        _ => return None,
    };
    Some((host.clone(), format!("{scheme}://{host}")))
}

/// A git host as typed, with or without its scheme.
pub fn host(typed: &str) -> Result<String, Invalid> {
    origin(typed).map(|(host, _)| host)
}

/// A git host as repositories name it, and its address.
pub fn origin(typed: &str) -> Result<(String, String), Invalid> {
    let typed = typed.trim().trim_end_matches('/');
    let origin = if typed.contains("://") { typed.to_owned() } else { format!("https://{typed}") };
    Url::parse(&origin)
        .ok()
        .filter(|url| matches!(url.path(), "" | "/") && url.query().is_none() && url.fragment().is_none())
        .and_then(|url| origin_of(&url))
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
                RepositoryAddress::parse(typed, |_| None).unwrap().url,
                "https://github.com/acme/API",
                "{typed}"
            );
        }
    }

    #[test]
    fn a_name_goes_through_subgroups_unless_the_host_has_none() {
        let name = |path: &str, naming| {
            RepositoryAddress::parse(&format!("https://git.example.com/{path}"), |_| naming)
                .unwrap()
                .full_name
        };
        for path in [
            "a/b/c",
            "a/b/c.git",
            "a/b/c/-/merge_requests/12/diffs#note_1",
            "a/b/c/tree/main",
            "a/b/c/issues/4",
        ] {
            assert_eq!([name(path, None), name(path, Some(Naming::Nested))], ["a/b/c"; 2], "{path}");
            assert_eq!(name(path, Some(Naming::Flat)), "a/b");
        }
        assert_eq!(name("a/b/src/branch/main", None), "a/b");
        assert_eq!(name("a/b/security", Some(Naming::Nested)), "a/b/security");
        assert_eq!(
            unambiguous("https://git.example.com/a/b/security"),
            "https://git.example.com/a/b/security.git"
        );
        assert_eq!(name("a/b/security.git", None), "a/b/security");
    }

    #[test]
    fn what_is_not_a_repository_is_refused() {
        for typed in [
            "",
            "github.com/acme",
            "javascript://x/a/b",
            "https://github.com/a b/c",
            "a/b/c",
            "gitlab.com/groups/a/b",
        ] {
            assert!(RepositoryAddress::parse(typed, |_| None).is_err(), "{typed}");
        }
    }
}
