//! The kinds of git host, and what is known of each without calling it. Each kind has one file.

mod forgejo;
mod gitea;
mod github;
mod gitlab;

pub use self::gitlab::PIPELINE_FILE;
use crate::domain::repository::Naming;
use crate::domain::string_enum::string_enum;

string_enum! {
    HostKind with profile -> &'static HostProfile {
        GitHub = "github" => &github::PROFILE,
        Gitea = "gitea" => &gitea::PROFILE,
        Forgejo = "forgejo" => &forgejo::PROFILE,
        GitLab = "gitlab" => &gitlab::PROFILE,
    }
}

impl HostKind {
    /// The kind of a public service, which nobody needs to state.
    pub fn of_service(host: &str) -> Option<Self> {
        Self::ALL.iter().copied().find(|kind| kind.profile().service.is_some_and(|(name, _)| name == host))
    }

    /// The kind whose repositories' names can have more than two parts.
    pub fn with_subgroups() -> Option<Self> {
        Self::ALL.iter().copied().find(|kind| kind.profile().naming == Naming::Nested)
    }

    pub const fn title(self) -> &'static str {
        self.profile().title
    }

    pub const fn words(self) -> HostWords {
        self.profile().words
    }

    /// Where a host at `url` usually has its API.
    pub fn api_url(self, url: &str) -> String {
        match self.profile().service {
            Some((name, api_url)) if url.strip_prefix("https://") == Some(name) => api_url.to_owned(),
            _ => format!("{url}{}", self.profile().api_path),
        }
    }
}

/// All that pages, sources and the reader of Markdown must know about a kind of host.
pub struct HostProfile {
    pub title: &'static str,
    pub words: HostWords,
    /// The name of its makers' own service, and the address of that service's API.
    pub service: Option<(&'static str, &'static str)>,
    /// Where any other host of the kind has its API.
    pub api_path: &'static str,
    pub naming: Naming,
    /// How a person adds a repository's webhook, step by step.
    pub webhook_setup: &'static [&'static str],
    /// The header in which it sends a webhook's secret as it is, if it does not sign with it.
    pub token_header: Option<&'static str>,
    /// The name of a repository's one workflow, if it cannot have several.
    pub only_workflow: Option<&'static str>,
    /// Whether it names a run's workflow together with its ref, as in `ci.yml@refs/heads/main`.
    pub workflows_have_refs: bool,
    pub events: EventNames,
    /// Whether its Markdown has lists of terms with their descriptions.
    pub has_definition_lists: bool,
    pub html: HtmlRules,
}

/// What a kind of host calls things, in lower case.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct HostWords {
    pub repositories: &'static str,
    pub pull_request: &'static str,
    /// What stands before a pull request's number.
    pub sign: char,
    pub run: &'static str,
}

impl HostWords {
    /// Names one pull request, as in "pull request #7" or "merge request !7".
    pub fn numbered(self, number: u64) -> String {
        format!("{} {}{number}", self.pull_request, self.sign)
    }
}

/// How its events differ from those that all hosts share. A text is a list of names with spaces between them.
pub struct EventNames {
    /// The events that only it sends by these names.
    pub own: &'static str,
    /// Lists of events, each with the actions that they have only on this host.
    pub own_actions: &'static [(&'static str, &'static str)],
    /// Shared names, each with the host's own for it.
    pub renamed: &'static [(&'static str, &'static str)],
    /// The events that have a branch only on this host.
    pub with_branch: &'static str,
}

/// How its pages show the HTML in Markdown. A text is a list of elements with spaces between them.
pub struct HtmlRules {
    /// Their tags are printed as they were typed.
    pub printed: &'static str,
    /// These are dropped with all that follows, until they are closed.
    pub swallowing: &'static str,
    /// Whether `<?` is printed, where a browser would take it for the start of a comment.
    pub prints_instructions: bool,
}
