//! Doubts about the filters for a git host's events.

use serde_json::json;

use super::{asking, borrowed, likely, of_name, of_slips};
use crate::domain::git::{HostKind, WORK_BRANCH_PREFIX};
use crate::domain::pattern::{BranchPatterns, DEFAULT_BRANCH, glob, typed};
use crate::domain::sources::{Occurrence, ci_failure, github_event, host_events, issue_label};
use crate::domain::text::either;

/// Branches whose misspelling is worth a word before anything has arrived.
const USUAL_BRANCHES: [&str; 3] = ["main", "master", "develop"];

fn of_branches(patterns: &BranchPatterns, seen: &[String]) -> Vec<String> {
    let known = [borrowed(seen), USUAL_BRANCHES.to_vec()].concat();
    let doubt = |pattern: String| {
        // A dot before a star is meant in `v1.*`, and comes from a regular expression in `feature-.*`.
        let has_regex_star = pattern.split_once(".*").is_some_and(|(before, _)| {
            !before.ends_with(|last: char| last.is_ascii_digit() || "*]+".contains(last))
        });
        let meant = match pattern.to_lowercase().as_str() {
            "default" => DEFAULT_BRANCH.to_owned(),
            "all" | "any" => "**".to_owned(),
            variable if variable.starts_with('$') => DEFAULT_BRANCH.to_owned(),
            _ if has_regex_star || pattern.ends_with('$') => glob::from_regex(&pattern)?,
            _ => {
                let folder = format!("{pattern}/");
                seen.iter().find(|branch| branch.starts_with(&folder) && !patterns.selects(branch))?;
                format!("{folder}**")
            }
        };
        Some(format!("`{pattern}` matches only a branch that is written just so.{}", asking(Some(meant))))
    };
    let misread = patterns.matching_none_of(&known).into_iter().filter_map(doubt);
    patterns.doubts().into_iter().chain(misread).chain(of_slips("branch", patterns, &known)).collect()
}

/// Doubts `main` or `master` where the default branch has another name, which the patterns leave out.
pub(super) fn of_default_branch(patterns: &BranchPatterns, recent: &[Occurrence]) -> Option<String> {
    let named = patterns.matching_none_of(&[]).into_iter().find(|name| name == "main" || name == "master")?;
    let facts = Vec::from_iter(recent.iter().map(|occurrence| json!(occurrence.facts)));
    let defaults = Vec::from_iter(facts.iter().filter_map(|facts| facts["defaultBranch"].as_str()));
    let default = defaults.first()?;
    let is_meant = facts.iter().any(|facts| facts["branch"] == named.as_str())
        || defaults.iter().any(|&default| patterns.selects_branch(default, Some(default)));
    (!is_meant).then(|| {
        format!(
            "The default branch is `{default}`, and no recent event has the branch `{named}`.{}",
            asking(Some(DEFAULT_BRANCH))
        )
    })
}

pub(super) fn of_failures(
    filters: &ci_failure::Filters,
    branches: &[String],
    workflows: &[String],
) -> Vec<String> {
    let mut doubts = of_branches(&filters.branch_patterns, branches);
    let ours =
        filters.branch_patterns.list().iter().filter(|pattern| pattern.starts_with(WORK_BRANCH_PREFIX));
    doubts.extend(ours.map(|pattern| {
        format!("`{pattern}` names runs' own work branches, whose failures are never acted on.")
    }));
    doubts.extend(filters.workflow_patterns.doubts());
    doubts.extend(of_slips("workflow file", &filters.workflow_patterns, &borrowed(workflows)));
    doubts
}

/// Doubts workflow files that leave out the only one that the host has.
pub(super) fn of_only_workflow(filters: &ci_failure::Filters, hosts: &[HostKind]) -> Option<String> {
    let [host] = hosts else { return None };
    let only = host.profile().only_workflow.filter(|only| !filters.workflow_patterns.selects(only))?;
    let (title, run) = (host.title(), host.words().run);
    Some(format!("A {title} project has one {run}, known as `{only}`, and the workflow files leave it out."))
}

/// Every name of the events that arrived lately.
#[derive(Default)]
pub(super) struct SeenEvents {
    pub events: Vec<String>,
    pub actions: Vec<String>,
    pub hosts: Vec<HostKind>,
}

fn of_event(event: &str, seen: &SeenEvents) -> Option<String> {
    let sender = host_events::only_sender(event);
    let known = host_events::known_events();
    let advice = match event {
        _ if known.contains(&event) || sender.is_some_and(|sender| seen.hosts.contains(&sender)) => {
            return None;
        }
        "schedule" | "cron" => " To start by the clock, use the source Schedule.".to_owned(),
        "tag" | "tags" | "tag_push" => {
            " A tag arrives as `push`, with a ref that starts with refs/tags/.".to_owned()
        }
        "commit" | "commits" => asking(Some("push")),
        "comment" | "comments" | "note" => asking(Some("issue_comment")),
        "review" | "reviews" => asking(Some("pull_request_review")),
        "pipeline" | "workflow" | "ci" => asking(Some("workflow_run")),
        "merge" | "merged" => " A merge arrives as `pull_request`, with the action closed.".to_owned(),
        "ping" => {
            return Some("A `ping` only shows that the webhook is set up, and is never acted on.".to_owned());
        }
        _ => asking(likely(event, &known)),
    };
    let who = sender.map_or_else(|| "No git host".to_owned(), |sender| format!("Only {}", sender.title()));
    Some(format!("{who} is known to send an event called `{event}`.{advice}"))
}

fn of_action(action: &String, events: &[String], seen: &SeenEvents) -> Option<String> {
    let known = events
        .iter()
        .map(|event| host_events::actions_on(&seen.hosts, event))
        .collect::<Option<Vec<_>>>()?
        .concat();
    if known.iter().any(|sent| host_events::lists_action(std::slice::from_ref(action), sent)) {
        return None;
    }
    let advice = match action.as_str() {
        "merged" | "merge" => {
            " A merge is `closed`, with the condition that payload.pull_request.merged is true.".to_owned()
        }
        "approved" | "changes_requested" => {
            format!(
                " That is a pull_request_review that is `submitted`, with the condition that payload.review.state is {action}."
            )
        }
        "failure" | "failed" | "success" => {
            " Use `completed`, with a condition on the conclusion.".to_owned()
        }
        "created" if known.contains(&"opened") => asking(Some("opened")),
        "updated" | "sync" if known.contains(&"synchronize") => asking(Some("synchronize")),
        _ => asking(likely(action, &known)),
    };
    Some(format!("No {} event is known to have the action `{action}`.{advice}", either(events)))
}

pub(super) fn of_events(
    github_event::Filters { events, actions, branch_patterns }: &github_event::Filters,
    seen: &SeenEvents,
    seen_branches: &[String],
) -> Vec<String> {
    let unseen = events.iter().filter(|event| !seen.events.contains(event));
    let mut doubts = Vec::from_iter(unseen.filter_map(|event| of_event(event, seen)));
    let unseen = actions.iter().filter(|action| !seen.actions.contains(action));
    doubts.extend(unseen.filter_map(|action| of_action(action, events, seen)));
    for event in events {
        let is_listed = |sent: &&str| host_events::lists_action(actions, sent);
        let lacks_them =
            host_events::actions_on(&seen.hosts, event).is_some_and(|known| !known.iter().any(is_listed));
        if !actions.is_empty() && lacks_them && events.len() > 1 {
            doubts.push(format!(
                "No `{event}` event has the action {}, so none matches. Give it a when of its own.",
                either(actions)
            ));
        } else if branch_patterns.is_some() && host_events::lacks_branch(&seen.hosts, event) {
            doubts.push(format!(
                "No `{event}` event has a branch, so none matches. Give it a when without branches."
            ));
        }
    }
    if let Some(patterns) = branch_patterns {
        doubts.extend(of_branches(patterns, seen_branches));
        let is_version = |pattern: &String| pattern.starts_with("v*") || pattern.starts_with("v[");
        let tags = patterns.matching_none_of(&borrowed(seen_branches)).into_iter().filter(is_version);
        doubts.extend(tags.filter(|_| events.iter().any(|event| event == "push" || event == "create")).map(|pattern| {
            format!(
                "`{pattern}` matches branches, and never a tag. For tags, leave the branches empty and add the condition \
                 that ref starts with refs/tags/v."
            )
        }));
    }
    doubts
}

pub(super) fn of_labels(filters: &issue_label::Filters, seen: &[String]) -> Vec<String> {
    let others = Vec::from_iter(seen.iter().filter(|label| !filters.names(label)).cloned());
    let labels = filters.labels.iter().flat_map(|listed| typed::entries(listed, |_| false));
    let is_unseen = |label: &String| !seen.iter().any(|other| other.to_lowercase() == label.to_lowercase());
    labels.filter(is_unseen).filter_map(|label| of_name("label", &label, &others)).collect()
}
