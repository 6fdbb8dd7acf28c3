//! GitLab's deliveries.

use serde_json::{Value, json};

use super::format::{AnyEvent, Deed, Feedback, Labelling, Run, SampleFormat, Workflow};
use super::scene::{self, Scene};
use crate::domain::git::deliveries::{EventOutline, FeedbackKind, HostDelivery};
use crate::domain::git::{HostAnswer, HostKind};
use crate::domain::headers::Headers;
use crate::domain::invalid::Invalid;
use crate::domain::payload::Payload;
use crate::domain::query::Query;
use crate::domain::sources::host_events;
use crate::domain::sources::sample::{Specimen, Surroundings, Typed};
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

pub(super) struct GitLab;

impl SampleFormat for GitLab {
    fn workflow(&self, _around: &Surroundings<'_>, typed: &mut Typed<'_>) -> Workflow {
        Workflow { name: typed.free("workflowName", "Pipeline name", "Pipeline"), ..Workflow::default() }
    }

    fn failed_run(&self, scene: &Scene, run: &Run, typed: &mut Typed<'_>) -> Result<Specimen, Invalid> {
        let Run { id, pull, .. } = run;
        let is_failed = matches!(run.conclusion.as_str(), "failure" | "timed_out");
        let mut members = json!({ "object_attributes": {
        "id": id,
        "name": run.workflow.name,
        "ref": scene.branch,
        "sha": pull.head_sha,
        "source": if run.is_for_pull_request() { "merge_request_event" } else { &run.event },
        "status": if is_failed { "failed" } else { &run.conclusion },
        "url": format!("{}/-/pipelines/{id}", scene.url),
    } });
        if run.is_for_pull_request() {
            let project = typed.made_up(1, 2);
            members["merge_request"] = json!({
                "iid": pull.number,
                "state": "opened",
                "source_branch": scene.branch,
                "source_project_id": if pull.fork { project + 2 } else { project },
                "target_project_id": project,
            });
        }
        Ok(delivery(body(scene, &run.actor, "pipeline", members), run.answer()))
    }

    fn labelling(&self, scene: &Scene, labelling: &Labelling, typed: &mut Typed<'_>) -> Specimen {
        let open = with(issue(scene, &labelling.deed, typed), "state", "opened");
        let labelled = update(&open, "labels", json!([]), json!([{ "title": labelling.label }]));
        delivery(body(scene, &labelling.deed.sender, "issue", labelled), None)
    }

    fn feedback(&self, scene: &Scene, feedback: &Feedback, typed: &mut Typed<'_>) -> Specimen {
        let Feedback { deed, id, text, branch, .. } = feedback;
        let base = typed.made_up(scene.branch.as_str(), "another");
        let request = with(merge_request(scene, deed, [branch.as_str(), base], typed), "state", "opened");
        let (kind, members) = match feedback.kind {
            FeedbackKind::ChangesRequested => {
                ("merge_request", reviewed(&request, &deed.sender, "requested_changes"))
            }
            FeedbackKind::Review => ("merge_request", reviewed(&request, &deed.sender, "reviewed")),
            FeedbackKind::Comment => {
                let note =
                    json!({ "id": id, "note": text, "noteable_type": "MergeRequest", "action": "create" });
                ("note", json!({ "object_attributes": note, "merge_request": request }))
            }
        };
        delivery(body(scene, &deed.sender, kind, members), None)
    }

    fn actions_of(&self, event: &str) -> Option<Vec<&'static str>> {
        host_events::actions_on(&[HostKind::GitLab], event)
    }

    fn any_event(&self, scene: &Scene, event: &AnyEvent<'_>, typed: &mut Typed<'_>) -> Specimen {
        deed_called(scene, event, typed)
    }
}

/// Adds the members that every delivery has. `sender` has a `login`, and may have an `id`.
fn body(scene: &Scene, sender: &Value, kind: &str, mut body: Value) -> Value {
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

fn delivery(body: Value, answer: Option<HostAnswer>) -> Specimen {
    let capitalized = |word: &str| {
        word.chars().take(1).flat_map(char::to_uppercase).chain(word.chars().skip(1)).collect::<String>()
    };
    let kind = plain(&body["object_kind"]).replace("build", "job");
    let words: Vec<String> = kind.split('_').map(capitalized).collect();
    let headers = Headers::from_iter([("x-gitlab-event", format!("{} Hook", words.join(" ")))]);
    Specimen::Posted { headers, query: Query::default(), body, answer: answer.map(Box::new) }
}

fn issue(scene: &Scene, Deed { number, title, .. }: &Deed, typed: &mut Typed<'_>) -> Value {
    json!({
        "iid": number,
        "title": title,
        "description": typed.text("body", "Some words about it"),
        "url": format!("{}/-/issues/{number}", scene.url),
    })
}

fn merge_request(scene: &Scene, deed: &Deed, [source, target]: [&str; 2], typed: &mut Typed<'_>) -> Value {
    let Deed { number, title, .. } = deed;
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
        "last_commit": { "id": scene::commit(typed) },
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

fn reviewed(request: &Value, sender: &Value, state: &str) -> Value {
    let reviewer = |state: &str| json!([{ "id": sender["id"], "state": state }]);
    update(request, "reviewers", reviewer("unreviewed"), reviewer(state))
}

/// One body, with its kind, for each thing that GitLab can tell of.
fn every_deed(
    scene: &Scene,
    event: &AnyEvent<'_>,
    sender: &Value,
    typed: &mut Typed<'_>,
) -> Vec<(&'static str, Value)> {
    let title = &event.deed.title;
    let (commit, issue) = (scene::commit(typed), issue(scene, &event.deed, typed));
    let source = typed.made_up("topic", "another");
    let request = merge_request(scene, &event.deed, [source, &scene.branch], typed);
    let git_ref = match event.name == "tag_push" && !event.git_ref.starts_with("refs/tags/") {
        true => format!("refs/tags/{}", typed.made_up("v1", "another")),
        false => event.git_ref.clone(),
    };
    let (earlier, none) = (typed.made_up("1c", "2d").repeat(20), "0".repeat(40));
    let (before, after) = match event.name {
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
fn deed_called(scene: &Scene, any: &AnyEvent<'_>, typed: &mut Typed<'_>) -> Specimen {
    let (event, action) = (any.name, any.action);
    let sender = &json!({ "id": typed.made_up(1, 2), "login": any.deed.sender["login"] });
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
    let whole = |(kind, members): (&str, Value)| body(scene, sender, kind, members);
    let mut wanted = Vec::from_iter(
        every_deed(scene, any, sender, typed).into_iter().map(whole).filter_map(read).filter(fits),
    );
    // A comment on an issue has no branch, and one on a merge request has.
    if any.is_on_a_branch && wanted.iter().any(|(_, outline)| outline.branch.is_some()) {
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
    match (action, host_events::actions_on(&[HostKind::GitLab], event)) {
        // Nothing is known of its shape.
        (_, None) if host_events::only_sender(event).is_some() => {
            delivery(whole((event, json!({ "action": action }))), None)
        }
        (Some(action), _) => {
            Specimen::Impossible(format!("GitLab sends no `{event}` event with the action `{action}`."))
        }
        (None, _) => Specimen::Impossible(format!("GitLab sends no `{event}` event.")),
    }
}
