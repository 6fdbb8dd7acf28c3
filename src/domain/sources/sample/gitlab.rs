//! GitLab's deliveries.

use serde_json::{Value, json};

use super::repository::{self, Scene};
use super::{Specimen, Typed};
use crate::domain::git::HostAnswer;
use crate::domain::git::deliveries::{EventOutline, HostDelivery};
use crate::domain::headers::Headers;
use crate::domain::payload::Payload;
use crate::domain::sources::host_events;
use crate::domain::text::plain;

const STATUSES: [&str; 10] = [
    "failed",
    "created",
    "pending",
    "preparing",
    "running",
    "manual",
    "scheduled",
    "canceled",
    "skipped",
    "success",
];

/// Adds the members that every delivery has. `sender` has a `login`, and may have an `id`.
pub(super) fn body(scene: &Scene, sender: &Value, kind: &str, mut body: Value) -> Value {
    body["object_kind"] = kind.into();
    body["project"] = json!({
        "path_with_namespace": scene.full_name,
        "web_url": scene.url,
        "default_branch": scene.default_branch,
    });
    match kind {
        "push" | "tag_push" => body["user_username"] = sender["login"].clone(),
        "release" => {}
        _ => body["user"] = json!({ "id": sender["id"], "username": sender["login"] }),
    }
    body
}

pub(super) fn delivery(body: Value, answer: Option<HostAnswer>) -> Specimen {
    let capitalized = |word: &str| {
        word.chars().take(1).flat_map(char::to_uppercase).chain(word.chars().skip(1)).collect::<String>()
    };
    let kind = plain(&body["object_kind"]).replace("build", "job");
    let words: Vec<String> = kind.split('_').map(capitalized).collect();
    let headers = Headers::from_iter([("x-gitlab-event", format!("{} Hook", words.join(" ")))]);
    Specimen::Posted { headers, body, answer }
}

pub(super) fn issue(scene: &Scene, typed: &mut Typed<'_>, number: u64, title: &str) -> Value {
    json!({
        "iid": number,
        "title": title,
        "description": typed.text("body", "Some words about it"),
        "url": format!("{}/-/issues/{number}", scene.url),
    })
}

pub(super) fn merge_request(
    scene: &Scene,
    typed: &mut Typed<'_>,
    number: u64,
    title: &str,
    [source, target]: [&str; 2],
) -> Value {
    let project = typed.made_up(1, 2);
    json!({
        "iid": number,
        "title": title,
        "description": typed.text("body", "Some words about it"),
        "url": format!("{}/-/merge_requests/{number}", scene.url),
        "source_branch": source,
        "target_branch": target,
        "source_project_id": project,
        "target_project_id": project,
        "last_commit": { "id": repository::commit(typed) },
    })
}

fn with(mut object: Value, member: &str, value: impl Into<Value>) -> Value {
    object[member] = value.into();
    object
}

/// An issue or a merge request with one member of it changed.
fn update(thread: &Value, member: &str, previous: Value, current: Value) -> Value {
    json!({
        "object_attributes": with(thread.clone(), "action", "update"),
        "changes": { member: { "previous": previous, "current": current } },
    })
}

pub(super) fn labelling(scene: &Scene, sender: &Value, issue: Value, label: &str) -> Specimen {
    let labelled = update(&with(issue, "state", "opened"), "labels", json!([]), json!([{ "title": label }]));
    delivery(body(scene, sender, "issue", labelled), None)
}

fn reviewed(request: &Value, sender: &Value, state: &str) -> Value {
    let reviewer = |state: &str| json!([{ "id": sender["id"], "state": state }]);
    update(request, "reviewers", reviewer("unreviewed"), reviewer(state))
}

pub(super) fn review(scene: &Scene, sender: &Value, request: Value, state: &str) -> Specimen {
    let changed = reviewed(&with(request, "state", "opened"), sender, state);
    delivery(body(scene, sender, "merge_request", changed), None)
}

pub(super) fn comment(scene: &Scene, sender: &Value, request: Value, id: u64, text: &str) -> Specimen {
    let note = json!({ "id": id, "note": text, "noteable_type": "MergeRequest", "action": "create" });
    let commented = json!({ "object_attributes": note, "merge_request": with(request, "state", "opened") });
    delivery(body(scene, sender, "note", commented), None)
}

/// What a sample of any event is made from.
pub(super) struct Parts<'a> {
    pub scene: &'a Scene,
    pub sender: Value,
    pub git_ref: String,
    pub number: u64,
    pub title: String,
    /// Whether the filters ask for a branch.
    pub is_on_a_branch: bool,
}

/// One body, with its kind, for each thing that GitLab can tell of.
fn every_deed(parts: &Parts<'_>, typed: &mut Typed<'_>, event: &str) -> Vec<(&'static str, Value)> {
    let Parts { scene, sender, git_ref, number, title, .. } = parts;
    let (commit, issue) = (repository::commit(typed), issue(scene, typed, *number, title));
    let source = typed.made_up("topic", "another");
    let request = merge_request(scene, typed, *number, title, [source, &scene.branch]);
    let (earlier, none) = (typed.made_up("1c", "2d").repeat(20), "0".repeat(40));
    let (before, after) = match event {
        "create" => (&none, &commit),
        "delete" => (&earlier, &none),
        _ => (&earlier, &commit),
    };
    let push = if git_ref.starts_with("refs/tags/") { "tag_push" } else { "push" };
    let mut deeds = vec![(push, json!({ "ref": git_ref, "before": before, "after": after }))];

    let done =
        |thread: &Value, action: &str| json!({ "object_attributes": with(thread.clone(), "action", action) });
    let one = || json!([{ "id": typed.made_up(1, 2), "title": typed.made_up("a-label", "another") }]);
    for (kind, thread) in [("issue", &issue), ("merge_request", &request)] {
        deeds.extend(["open", "close", "reopen"].map(|action| (kind, done(thread, action))));
        deeds.push((
            kind,
            update(thread, "title", typed.made_up("Earlier", "Another").into(), title.as_str().into()),
        ));
        deeds.push((kind, update(thread, "milestone_id", Value::Null, typed.made_up(1, 2).into())));
        deeds.push((kind, update(thread, "milestone_id", typed.made_up(1, 2).into(), Value::Null)));
        for list in ["labels", "assignees", "reviewers"] {
            if list != "reviewers" || kind == "merge_request" {
                deeds.push((kind, update(thread, list, json!([]), one())));
                deeds.push((kind, update(thread, list, one(), json!([]))));
            }
        }
    }
    let actions = ["merge", "approved", "approval", "unapproved", "unapproval"];
    deeds.extend(actions.map(|action| ("merge_request", done(&request, action))));
    deeds.push(("merge_request", done(&with(request.clone(), "oldrev", earlier.as_str()), "update")));
    deeds.push(("merge_request", reviewed(&request, sender, "requested_changes")));
    deeds.extend(
        [true, false].map(|was| ("merge_request", update(&request, "draft", was.into(), (!was).into()))),
    );

    for action in ["create", "update"] {
        let note =
            |on: &str, kind: Option<&str>| json!({ "noteable_type": on, "type": kind, "action": action });
        deeds.push(("note", json!({ "object_attributes": note("Issue", None), "issue": issue })));
        deeds.push(("note", json!({ "object_attributes": note("Commit", None) })));
        for kind in [None, Some("DiffNote")] {
            deeds.push((
                "note",
                json!({ "object_attributes": note("MergeRequest", kind), "merge_request": request }),
            ));
        }
    }
    for status in STATUSES {
        let pipeline = json!({ "ref": scene.branch, "sha": commit, "status": status });
        deeds.push(("pipeline", json!({ "object_attributes": pipeline })));
        deeds.push(("build", json!({ "ref": scene.branch, "sha": commit, "build_status": status })));
    }
    let statuses = ["running", "failed", "canceled", "blocked", "approved", "rejected", "success"];
    deeds.extend(statuses.map(|status| ("deployment", json!({ "status": status }))));
    for action in ["create", "update", "delete"] {
        deeds.push(("release", json!({ "action": action })));
        deeds.push(("wiki_page", json!({ "object_attributes": { "action": action } })));
    }
    deeds
}

/// The delivery that the receiver would give these names. If several would do, the sample and its twin differ.
pub(super) fn any_event(
    parts: &Parts<'_>,
    typed: &mut Typed<'_>,
    event: &str,
    action: Option<&str>,
) -> Specimen {
    let listed = Vec::from_iter(action.map(str::to_owned));
    let fits = |(_, outline): &(Value, EventOutline)| {
        let is_listed = |name: &String| host_events::lists_action(&listed, name);
        outline.event_names.iter().any(|name| name == event)
            && (listed.is_empty() || outline.action_names.iter().any(is_listed))
    };
    let read = |body: Value| {
        let (headers, payload) = (Headers::default(), Payload::of(body.clone()));
        Some((body, HostDelivery::of(&headers, &payload).ok()?.outline()))
    };
    let whole = |(kind, members): (&str, Value)| body(parts.scene, &parts.sender, kind, members);
    let mut wanted =
        Vec::from_iter(every_deed(parts, typed, event).into_iter().map(whole).filter_map(read).filter(fits));
    // A comment on an issue has no branch, and one on a merge request has.
    if parts.is_on_a_branch && wanted.iter().any(|(_, outline)| outline.branch.is_some()) {
        wanted.retain(|(_, outline)| outline.branch.is_some());
    }
    if let Some(first) = wanted.first() {
        let differences = |(_, other): &&(Value, EventOutline)| {
            let own = &first.1;
            usize::from(other.event != own.event)
                + usize::from(other.action != own.action)
                + usize::from(other.branch != own.branch)
        };
        let least_alike = wanted.iter().max_by_key(differences).unwrap_or(first);
        return delivery(typed.made_up(first, least_alike).0.clone(), None);
    }
    match (action, host_events::actions_on_gitlab(event)) {
        // Nothing is known of its shape.
        (_, None) if host_events::is_only_gitlabs(event) => {
            delivery(whole((event, json!({ "action": action }))), None)
        }
        (Some(action), _) => {
            Specimen::Impossible(format!("GitLab sends no `{event}` event with the action `{action}`."))
        }
        (None, _) => Specimen::Impossible(format!("GitLab sends no `{event}` event.")),
    }
}
