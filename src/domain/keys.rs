//! The keys that decisions are counted and found by.

use serde::Serialize;

use super::ids::{AutomationId, EndpointId, TeamId};
use super::jira::{IssueKey, Status};
use super::text::{digest, string_newtype};

/// Whose ledger a decision is in: `<host>/<owner>/<repo>` for a repository, `@<kind>/<id>` for anything else.
#[derive(Debug, Clone, PartialEq, Eq, Hash, Serialize)]
pub struct OwnerKey(String);

impl OwnerKey {
    pub fn repository(host: &str, full_name: &str) -> Self {
        Self(format!("{host}/{full_name}").to_lowercase())
    }

    pub fn endpoint(id: &EndpointId) -> Self {
        Self(format!("@endpoint/{id}"))
    }

    pub fn automation(id: &AutomationId) -> Self {
        Self(format!("@owner/{id}"))
    }
}

/// An index entry of bounded size.
#[derive(Debug, Clone, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize)]
pub struct Key(String);

impl Key {
    /// `outside` is a sender's text. If it is long or holds a character that keys reserve, its digest stands in.
    pub fn new(ours: &[&str], outside: &str) -> Self {
        let mut key = ours.join("|");
        key.push('|');
        if outside.len() > 120 || outside.contains(|c: char| c.is_control() || c == '~' || c == '#') {
            key.push('#');
            key.push_str(&digest(outside));
        } else {
            key.push_str(outside);
        }
        Self(key)
    }

    /// The key with one more part, if there is one. The part must be of bounded length, without NUL.
    #[must_use]
    pub fn followed_by(self, part: Option<&str>) -> Self {
        match part {
            Some(part) => Self(format!("{}|{part}", self.0)),
            None => self,
        }
    }

    /// The key by which a team knows a commit as a run's, on all its repositories. It is not shared more widely,
    /// because a template may declare any commit, and would then silence other teams' automations.
    pub fn produced_commit(team: Option<&TeamId>, sha: &str) -> Self {
        Self::new(&["produced", team.map_or("", TeamId::as_str)], &sha.trim().to_ascii_lowercase())
    }

    /// The key under which a step records that it moves a Jira issue to a status.
    pub fn produced_status(issue: &IssueKey, status: &Status) -> Self {
        Self::new(&["moved", &issue.to_string()], &status.folded())
    }

    /// The key by which a team knows, for a minute, which run has just written to an entity.
    pub fn produced_entity(team: Option<&TeamId>, entity: &str) -> Self {
        Self::new(&["entity", team.map_or("", TeamId::as_str)], entity.trim())
    }
}

string_newtype!(Key, OwnerKey);

impl std::str::FromStr for Key {
    type Err = std::convert::Infallible;

    fn from_str(stored: &str) -> Result<Self, Self::Err> {
        Ok(Self(stored.to_owned()))
    }
}

impl std::str::FromStr for OwnerKey {
    type Err = std::convert::Infallible;

    fn from_str(stored: &str) -> Result<Self, Self::Err> {
        Ok(Self(stored.to_owned()))
    }
}
