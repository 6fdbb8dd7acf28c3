//! Sentences about filters that can be saved and probably match nothing, each with what was likely meant.
//!
//! They are not refused, because a sender may add a name tomorrow that is unknown today.

mod comparisons;
mod git;
mod senders;

use serde_json::Value;

pub use self::comparisons::{of_comparison, of_missing_path};
use super::{Facts, Occurrence, When};
use crate::domain::condition::Comparison;
use crate::domain::diff::closest;
use crate::domain::events::EndpointSpec;
use crate::domain::git::HostKind;
use crate::domain::mail::query::MailQuery;
use crate::domain::pattern::typed::{self, is_slip};
use crate::domain::pattern::{Dialect, Patterns};

/// What is known of the events that reach a when.
#[derive(Clone, Copy, Default)]
pub struct Evidence<'a> {
    /// The settings of its event endpoint.
    pub spec: Option<&'a EndpointSpec>,
    /// The kinds of git host that it listens to.
    pub hosts: &'a [HostKind],
    /// What arrived lately where it listens.
    pub recent: &'a [Occurrence],
}

impl Evidence<'_> {
    fn host_events(&self) -> git::SeenEvents {
        let mut seen = git::SeenEvents { hosts: self.hosts.to_vec(), ..Default::default() };
        for occurrence in self.recent {
            if let Facts::GithubEvent(event) | Facts::GithubTrigger(event) = &occurrence.facts {
                seen.events.extend_from_slice(event.events());
                seen.actions.extend_from_slice(event.actions());
                if !seen.hosts.contains(&event.host) {
                    seen.hosts.push(event.host);
                }
            }
        }
        seen
    }

    /// The values that one placeholder key had in the recent occurrences of the when's source.
    fn values(&self, when: &When, key: &str) -> Vec<String> {
        let own = self.recent.iter().filter(|occurrence| occurrence.facts.source() == when.source());
        let value = |occurrence: &Occurrence| {
            occurrence.facts.placeholder_keys(&Value::Null)[key].as_str().map(str::to_owned)
        };
        let mut values = Vec::from_iter(own.filter_map(value));
        values.sort();
        values.dedup();
        values
    }
}

pub fn of(when: &When, evidence: Evidence<'_>) -> Vec<String> {
    let seen = |key: &str| evidence.values(when, key);
    let branches = match when {
        When::CiFailure(filters) => Some(&filters.branch_patterns),
        When::GithubEvent(filters) | When::GithubTrigger(filters) => filters.branch_patterns.as_ref(),
        _ => None,
    };
    let mut doubts = match when {
        When::CiFailure(filters) => {
            let mut doubts = git::of_failures(filters, &seen("branch"), &seen("workflowPath"));
            doubts.extend(git::of_only_workflow(filters, evidence.hosts));
            doubts
        }
        When::GithubEvent(filters) | When::GithubTrigger(filters) => {
            git::of_events(filters, &evidence.host_events(), &seen("branch"))
        }
        When::IssueLabel(filters) => git::of_labels(filters, &seen("label")),
        When::Inbound(filters) => senders::of_types(&filters.event_types, evidence.spec, &seen("event")),
        When::SlackTrigger(filters) => Vec::from_iter(senders::of_slack(filters, &seen("event"))),
        When::JiraTransition(filters) => {
            Vec::from_iter(of_name("status", filters.status.as_str(), &seen("status")))
        }
        When::DataChange(filters) => Vec::from_iter(of_name("event", &filters.event, &seen("event"))),
        When::Mail(filters) => {
            Vec::from_iter(MailQuery::parse(&filters.query).ok().and_then(|query| query.doubt()))
        }
        _ => Vec::new(),
    };
    doubts.extend(branches.and_then(|patterns| git::of_default_branch(patterns, evidence.recent)));
    doubts
}

/// The comparisons among a when's own filters.
pub fn comparisons_of(when: &When) -> &[Comparison] {
    if let When::Inbound(filters) = when { &filters.comparisons } else { &[] }
}

fn borrowed(names: &[String]) -> Vec<&str> {
    names.iter().map(String::as_str).collect()
}

/// The known name that was probably meant: one that a slip explains, or else the most alike.
fn likely<'a>(typed: &str, known: &[&'a str]) -> Option<&'a str> {
    known.iter().copied().find(|name| is_slip(typed, name)).or_else(|| closest(typed, known))
}

/// A sentence that asks whether `meant` was meant, with a space before it.
fn asking(meant: Option<impl std::fmt::Display>) -> String {
    meant.map(|meant| format!(" Did you mean `{meant}`?")).unwrap_or_default()
}

/// Doubts one name that is compared whole, without regard to case.
fn of_name(noun: &str, name: &str, seen: &[String]) -> Option<String> {
    if seen.iter().any(|other| other.to_lowercase() == name.to_lowercase()) {
        return None;
    }
    if let Some(meant) = seen.iter().find(|other| is_slip(name, other)) {
        return Some(format!("No recent event has the {noun} `{name}`.{}", asking(Some(meant))));
    }
    if name.contains([',', '|', '*']) || name.starts_with('!') {
        return Some(format!(
            "The {noun} `{name}` is compared whole, as one name, and is not read as a list or a pattern."
        ));
    }
    let bare = typed::unquoted(name);
    (bare != name).then(|| format!("The quotes are read as part of the {noun} {name}.{}", asking(Some(bare))))
}

/// Doubts the patterns that match none of `known` and are a slip away from one.
fn of_slips<D: Dialect>(noun: &str, patterns: &Patterns<D>, known: &[&str]) -> Vec<String> {
    let doubt = |pattern: String| {
        let is_meant = |name: &&str| {
            let file = name.rsplit('/').next().filter(|_| name.contains("/workflows/"));
            !patterns.selects(name)
                && [Some(*name), file].into_iter().flatten().any(|name| is_slip(&pattern, name))
        };
        let meant = known.iter().copied().find(is_meant).filter(|_| !pattern.contains('*'))?;
        Some(format!("No recent event has the {noun} `{pattern}`.{}", asking(Some(meant))))
    };
    patterns.matching_none_of(known).into_iter().filter_map(doubt).collect()
}

/// Doubts the patterns that select none of a team's repositories.
pub fn of_repositories<D: Dialect>(patterns: &Patterns<D>, names: &[&str]) -> Vec<String> {
    let doubt = |pattern: String| {
        let is_owner =
            names.iter().any(|name| name.to_lowercase().starts_with(&format!("{}/", pattern.to_lowercase())));
        let by_name = || {
            names
                .iter()
                .copied()
                .find(|name| name.rsplit('/').next().is_some_and(|own| is_slip(&pattern, own)))
        };
        let meant = if is_owner {
            Some(format!("{pattern}/*"))
        } else {
            by_name().or_else(|| likely(&pattern, names)).map(str::to_owned)
        };
        format!("`{pattern}` matches none of the team's repositories.{}", asking(meant))
    };
    let unmatched = patterns.matching_none_of(names).into_iter().filter(|_| !names.is_empty());
    patterns.doubts().into_iter().chain(unmatched.map(doubt)).collect()
}
