//! The names that git hosts give their events and actions, and the ways in which people write those.

use serde::Deserializer;

use crate::domain::git::HostKind;
use crate::domain::invalid::Invalid;
use crate::domain::pattern::typed::{self, letters};
use crate::domain::text::is_ascii_word;
use crate::domain::validate::tidy_list;

const EDITS: &str = "created edited deleted";
const ANY: &str = "*";

/// Events of GitHub, Gitea and Forgejo, with their actions. Hosts add to both, so any other name is only doubted.
const EVENTS: &[(&str, &str)] = &[
    ("push create delete fork status gollum page_build public team_add workflow_dispatch", ""),
    (
        "pull_request",
        "opened closed reopened edited synchronize synchronized assigned unassigned labeled unlabeled locked unlocked \
         milestoned demilestoned ready_for_review converted_to_draft review_requested review_request_removed \
         auto_merge_enabled auto_merge_disabled enqueued dequeued label_updated label_cleared",
    ),
    (
        "issues",
        "opened closed reopened edited deleted assigned unassigned labeled unlabeled locked unlocked milestoned \
         demilestoned pinned unpinned transferred typed untyped label_updated label_cleared",
    ),
    ("issue_comment pull_request_review_comment discussion_comment label wiki", EDITS),
    ("pull_request_review", "submitted edited dismissed"),
    ("pull_request_review_thread", "resolved unresolved"),
    ("pull_request_approved pull_request_rejected pull_request_comment", "reviewed"),
    ("release", "published unpublished created edited deleted prereleased released updated"),
    ("workflow_run", "requested in_progress completed"),
    ("workflow_job", "queued waiting in_progress completed"),
    ("check_run", "created completed rerequested requested_action"),
    ("check_suite", "completed requested rerequested"),
    ("commit_comment deployment deployment_status", "created"),
    ("milestone", "created opened closed edited deleted"),
    ("merge_group", "checks_requested destroyed"),
    ("star deploy_key", "created deleted"),
    ("watch", "started"),
    (
        "action_run_failure action_run_recover action_run_success branch_protection_configuration branch_protection_rule \
         code_scanning_alert custom_property custom_property_values dependabot_alert deployment_protection_rule \
         deployment_review discussion github_app_authorization installation installation_repositories installation_target \
         issue_dependencies marketplace_purchase member membership meta org_block organization package \
         personal_access_token_request project project_card project_column projects_v2 projects_v2_item \
         projects_v2_status_update registry_package repository repository_advisory repository_dispatch repository_import \
         repository_ruleset repository_vulnerability_alert secret_scanning_alert secret_scanning_alert_location \
         secret_scanning_scan security_advisory security_and_analysis sponsorship sub_issues team",
        ANY,
    ),
];

/// Events that a filter on branches never selects.
const WITHOUT_BRANCH: &str = "issues issue_comment release label star fork watch milestone discussion discussion_comment \
    commit_comment deployment deployment_status status gollum wiki package registry_package member repository \
    tag_push wiki_page work_item";

/// Other words for an event, in letters only.
const EVENT_ALIASES: [(&str, &str); 5] = [
    ("pr", "pull_request"),
    ("prs", "pull_request"),
    ("mergerequest", "pull_request"),
    ("mergerequests", "pull_request"),
    ("pullrequesttarget", "pull_request"),
];

pub(super) fn known_events() -> Vec<&'static str> {
    EVENTS.iter().flat_map(|(events, _)| events.split_whitespace()).collect()
}

/// The actions that an event can have, if those are known.
pub(super) fn actions_of(event: &str) -> Option<Vec<&'static str>> {
    let (_, actions) =
        EVENTS.iter().find(|(events, _)| events.split_whitespace().any(|known| known == event))?;
    (*actions != ANY).then(|| actions.split_whitespace().collect())
}

fn lists(names: &str, name: &str) -> bool {
    names.split_whitespace().any(|listed| listed == name)
}

/// The one kind of host that sends an event by this name, if the others do not.
pub(super) fn only_sender(event: &str) -> Option<HostKind> {
    HostKind::ALL.iter().copied().find(|host| lists(host.profile().events.own, event))
}

/// The same as `actions_of`, with those that only these hosts have.
pub(super) fn actions_on(hosts: &[HostKind], event: &str) -> Option<Vec<&'static str>> {
    let mut tables = hosts.iter().flat_map(|host| host.profile().events.own_actions);
    let common = actions_of(event);
    match tables.find(|(events, _)| lists(events, event)) {
        Some(&(_, own)) => Some(common.into_iter().flatten().chain(own.split_whitespace()).collect()),
        None => common,
    }
}

/// The host's own name for an event that filters keep under GitHub's.
pub(super) fn as_called_on(host: HostKind, event: &str) -> &str {
    host.profile().events.renamed.iter().find(|(shared, _)| *shared == event).map_or(event, |&(_, own)| own)
}

pub(super) fn lacks_branch(hosts: &[HostKind], event: &str) -> bool {
    lists(WITHOUT_BRANCH, event) && !hosts.iter().any(|host| lists(host.profile().events.with_branch, event))
}

/// The event that a name plainly means, as `Pull requests` means `pull_request`.
pub(super) fn meant_event(name: &str) -> Option<&'static str> {
    let own = || HostKind::ALL.iter().map(|host| host.profile().events.own);
    let known = || EVENTS.iter().map(|(events, _)| *events).chain(own()).flat_map(str::split_whitespace);
    known().find(|event| *event == name).or_else(|| {
        // GitLab's header says `Tag Push Hook`, and its settings `Tag push events`.
        let word = letters(name);
        let word = word.strip_suffix("hook").or(word.strip_suffix("events")).unwrap_or(&word).to_owned();
        let is_plural_of = |one: &str, other: &str| matches!(one.strip_prefix(other), Some("" | "s" | "es"));
        let is_meant =
            |event: &&str| is_plural_of(&word, &letters(event)) || is_plural_of(&letters(event), &word);
        let alias = EVENT_ALIASES.iter().find(|(alias, _)| *alias == word).map(|(_, event)| *event);
        alias.or_else(|| known().find(is_meant))
    })
}

/// The known action that a name plainly means, as `open` means `opened`.
fn meant_action(name: &str) -> Option<&'static str> {
    let known =
        || EVENTS.iter().flat_map(|(_, actions)| actions.split_whitespace()).filter(|action| *action != ANY);
    known().find(|action| *action == name).or_else(|| {
        let word = letters(name).replace("labelled", "labeled").replace("synchronise", "synchronize");
        known().find(|action| matches!(letters(action).strip_prefix(&word), Some("" | "d" | "ed" | "ted")))
    })
}

/// The names in a typed list. `pull request` is one, and `push release` is two.
fn names(list: &[String], meant: fn(&str) -> Option<&'static str>) -> Vec<String> {
    let words = |entry: String| match meant(&entry) {
        Some(_) => vec![entry],
        None => typed::entries(&entry, |_| true),
    };
    let entries = list.iter().flat_map(|entry| typed::entries(entry, |_| false));
    entries.flat_map(words).map(|name| name.to_lowercase()).collect()
}

/// Deserializes a list of events, under the names that hosts send.
pub(super) fn events<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Vec<String>, D::Error> {
    let sent = |name: String| meant_event(&name).map_or(name, str::to_owned);
    Ok(names(&typed::one_or_many(deserializer)?, meant_event).into_iter().map(sent).collect())
}

/// Deserializes a list of actions. A `repository_dispatch` has whatever action its sender chose, so none is renamed.
pub(super) fn actions<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Vec<String>, D::Error> {
    Ok(names(&typed::one_or_many(deserializer)?, meant_action))
}

/// Whether a list names the action that a host sent. GitHub's `synchronize` is Gitea's `synchronized`.
pub(super) fn lists_action(listed: &[String], sent: &str) -> bool {
    let is_push = |action: &str| matches!(action, "synchronize" | "synchronized");
    let means_it = |action: &String| {
        meant_action(action).is_some_and(|meant| meant == sent || (is_push(meant) && is_push(sent)))
    };
    listed.iter().any(|action| action.eq_ignore_ascii_case(sent)) || listed.iter().any(means_it)
}

/// Cleans both lists, and refuses what is no name. `pull_request.opened` is an event with its action.
pub(super) fn tidy(events: &mut Vec<String>, actions: &mut Vec<String>) -> Result<(), Invalid> {
    let pair = |name: &String| {
        let (event, action) = name.split_once(['.', ':', '/'])?;
        Some((meant_event(event)?, action.to_owned()))
    };
    let pairs: Vec<(&str, String)> = events.iter().map(pair).collect::<Option<_>>().unwrap_or_default();
    let only_event =
        pairs.first().map(|(event, _)| *event).filter(|only| pairs.iter().all(|(event, _)| event == only));
    if let Some(event) = only_event.filter(|_| actions.is_empty()) {
        *events = vec![event.to_owned()];
        *actions = pairs.into_iter().map(|(_, action)| action).collect();
    }
    if actions.iter().any(|action| action == ANY) {
        actions.clear();
    }
    tidy_list("events", events)?;
    tidy_list("actions", actions)?;
    if let Some(name) = events.iter().find(|name| !is_ascii_word(name, "_")) {
        let fix = match pair(name) {
            Some((event, action)) => format!("give {event} as the event, and {action} among the actions"),
            None => "name each event, as in push, pull_request".to_owned(),
        };
        return Err(Invalid::new("events", format!("the host sends nothing called `{name}`; {fix}")));
    }
    match actions.iter().find(|name| !is_ascii_word(name, "_-.") && meant_action(name).is_none()) {
        Some(name) => Err(Invalid::new(
            "actions",
            format!(
                "the host sends nothing called `{name}`; name each action, as in opened, ready_for_review"
            ),
        )),
        None => Ok(()),
    }
}
