//! Random events of every source, each as a person would type it into the tester and as its sender really sends it.

use rand::RngExt;
use rand::rngs::StdRng;
use sluicegate::domain::sources::SourceKind;

use crate::support::*;

pub const DEFAULT_BRANCH: &str = "master";
pub const MEMBER: (&str, i64) = ("mira", 7001);
const STRANGER: (&str, i64) = ("sam", 7002);
const BRANCHES: [&str; 4] = ["master", "main", "develop", "release/2"];
const TITLES: [&str; 2] = ["Checkout is slow", "Échec du paiement"];

#[derive(Default)]
pub struct Event {
    /// The filters of an automation that may or may not select it.
    pub filters: Value,
    pub typed: Value,
    /// The host's name for it, or a message's text.
    pub envelope: String,
    pub body: Value,
    /// Paths with a value that some events have there. The typed facts settle these.
    pub known: Vec<(&'static str, Value)>,
    /// The same for paths that only the real event has.
    pub hidden: Vec<(&'static str, Value)>,
}

pub fn pick<T: Clone>(chance: &mut StdRng, choices: &[T]) -> T {
    choices[chance.random_range(0..choices.len())].clone()
}

/// Mostly `usual`, so that most events pass most filters.
fn mostly<T>(chance: &mut StdRng, usual: T, other: T) -> T {
    if chance.random_bool(0.8) { usual } else { other }
}

fn from_git(sender: (&str, i64), members: Value) -> Value {
    let repository = json!({ "id": 4242, "full_name": fixtures::REPOSITORY, "default_branch": DEFAULT_BRANCH, "private": true });
    with(json!({ "repository": repository, "sender": github::person(sender.0, sender.1) }), members)
}

fn branch_patterns(chance: &mut StdRng) -> Value {
    let lists = [json!(["**"]), json!(["**"]), json!(["$default", "release/*"]), json!(["**", "!$default"])];
    pick(chance, &lists)
}

/// `number` is new for each event. A source that is added fails to compile here until it has a case.
pub fn of(source: SourceKind, number: u64, chance: &mut StdRng) -> Event {
    match source {
        SourceKind::CiFailure => failed_run(number, chance),
        SourceKind::IssueLabel => labelling(number, chance),
        SourceKind::PrFeedback => feedback(number, chance),
        SourceKind::GithubEvent => host_event(number, chance, false),
        SourceKind::GithubTrigger => host_event(number, chance, true),
        SourceKind::Inbound => stripe_event(number, chance),
        SourceKind::DataChange => change(number, chance),
        SourceKind::JiraTransition => issue(number, chance, true),
        SourceKind::JiraNewIssue | SourceKind::JiraStatusChange => issue(number, chance, false),
        SourceKind::SlackTrigger => slack(number, chance),
        SourceKind::Mail => letter(number, chance),
        SourceKind::Schedule => Event {
            filters: json!({ "cron": "0 * * * *", "timezone": "Europe/Berlin" }),
            typed: json!({}),
            body: json!({}),
            known: vec![
                ("timezone", json!("Europe/Berlin")),
                ("timezone", json!("UTC")),
                ("late", json!(false)),
            ],
            ..Event::default()
        },
        SourceKind::GenericTrigger
        | SourceKind::TemplateWebhook
        | SourceKind::Hook
        | SourceKind::Api
        | SourceKind::Manual => Event {
            filters: json!({}),
            typed: json!({}),
            body: json!({ "number": number, "tier": mostly(chance, "gold", "basic") }),
            known: vec![("trigger.source", json!(source))],
            hidden: vec![("payload.tier", json!("gold"))],
            ..Event::default()
        },
    }
}

fn failed_run(number: u64, chance: &mut StdRng) -> Event {
    let (branch, cause) = (pick(chance, &BRANCHES), mostly(chance, "push", "schedule"));
    let path = format!(".github/workflows/{}", mostly(chance, "ci.yml", "deploy.yml"));
    let mut run = fixtures::failed_run(number, branch, &format!("{number:x}f"))["workflow_run"].clone();
    run = with(run, json!({ "event": cause, "path": path, "display_title": pick(chance, &TITLES) }));
    Event {
        filters: json!({ "branchPatterns": branch_patterns(chance), "workflowPatterns": [mostly(chance, "*.yml", "ci.yml")] }),
        typed: json!({ "branch": branch, "event": cause, "workflowPath": path }),
        envelope: "workflow_run".into(),
        body: from_git(MEMBER, json!({ "action": "completed", "workflow_run": run })),
        known: vec![
            ("repository", json!(fixtures::REPOSITORY)),
            ("defaultBranch", json!(DEFAULT_BRANCH)),
            ("payload.workflow_run.head_branch", json!(mostly(chance, branch, "main"))),
        ],
        hidden: vec![("payload.workflow_run.display_title", json!(TITLES[0])), ("workflowName", json!("CI"))],
    }
}

fn labelling(number: u64, chance: &mut StdRng) -> Event {
    let (label, sender) = (mostly(chance, "Agent", "bug"), mostly(chance, MEMBER, STRANGER));
    let title = pick(chance, &TITLES);
    let issue = json!({ "number": number, "title": title, "state": "open", "comments": 2, "updated_at": "2026-01-01T00:00:00Z" });
    Event {
        filters: json!({ "labels": ["agent", "triage"] }),
        typed: json!({ "label": label, "actor": sender.0, "title": title }),
        envelope: "issues".into(),
        body: from_git(sender, json!({ "action": "labeled", "label": { "name": label }, "issue": issue })),
        known: vec![
            ("title", json!(TITLES[0])),
            ("payload.label.name", json!("Agent")),
            ("actor", json!(MEMBER.0)),
        ],
        hidden: vec![("payload.issue.comments", json!(2)), ("number", json!(1))],
    }
}

fn feedback(number: u64, chance: &mut StdRng) -> Event {
    let (kind, sender) = (pick(chance, &["changes_requested", "review"]), mostly(chance, MEMBER, STRANGER));
    let (said, branch) =
        (mostly(chance, "/auto-swe fix", "Looks odd."), mostly(chance, "auto/issue-9", "topic"));
    let end = |branch: &str| json!({ "ref": branch, "sha": fixtures::commit("7"), "repo": { "id": 4242 } });
    let pull = json!({ "number": number, "title": "Work", "state": "open", "draft": true, "head": end(branch), "base": end("develop") });
    let state = if kind == "review" { "commented" } else { kind };
    let review = json!({ "id": number, "state": state, "body": said });
    Event {
        filters: json!({ "triggers": mostly(chance, json!(["changes_requested", "command"]), json!(["command"])) }),
        typed: json!({ "kind": kind, "text": said, "actor": sender.0, "branch": branch }),
        envelope: "pull_request_review".into(),
        body: from_git(sender, json!({ "action": "submitted", "review": review, "pull_request": pull })),
        known: vec![("branch", json!("auto/issue-9")), ("payload.review.body", json!("/auto-swe fix"))],
        hidden: vec![
            ("payload.pull_request.draft", json!(true)),
            ("payload.pull_request.base.ref", json!("develop")),
        ],
    }
}

fn host_event(number: u64, chance: &mut StdRng, is_trigger: bool) -> Event {
    let (event, branch) =
        (pick(chance, &["push", "push", "pull_request", "issues"]), pick(chance, &BRANCHES));
    let thread =
        json!({ "number": number, "title": TITLES[0], "base": { "ref": branch }, "head": { "ref": "work" } });
    let members = match event {
        "push" => {
            json!({ "ref": format!("refs/heads/{branch}"), "after": fixtures::commit(&format!("{number:x}e")), "forced": false })
        }
        "pull_request" => json!({ "action": "closed", "pull_request": thread }),
        _ => json!({ "action": "closed", "issue": thread }),
    };
    let mut typed = json!({ "event": event, "branch": branch, "action": "closed" });
    // A trigger belongs to no repository.
    if is_trigger {
        typed = with(typed, json!({ "repository": fixtures::REPOSITORY, "defaultBranch": DEFAULT_BRANCH }));
    }
    Event {
        filters: json!({ "events": ["push", "pull_request"], "branchPatterns": branch_patterns(chance) }),
        typed,
        envelope: event.into(),
        body: from_git(MEMBER, members),
        known: vec![
            ("repo", json!(fixtures::REPOSITORY)),
            ("ref", json!(format!("refs/heads/{}", mostly(chance, branch, "main")))),
            ("payload.repository.default_branch", json!(DEFAULT_BRANCH)),
        ],
        hidden: vec![("payload.repository.private", json!(true)), ("sender", json!(MEMBER.0))],
    }
}

fn stripe_event(number: u64, chance: &mut StdRng) -> Event {
    let kind = mostly(chance, "invoice.payment_failed", "customer.updated");
    let object = json!({ "id": format!("in_{number}"), "currency": mostly(chance, "usd", "eur") });
    Event {
        filters: json!({ "eventTypes": [mostly(chance, "invoice.*", "*")] }),
        typed: json!({ "type": kind }),
        body: json!({ "id": format!("evt_{number}"), "type": kind, "data": { "object": object } }),
        known: vec![("event", json!("invoice.payment_failed")), ("payload.type", json!("customer.updated"))],
        hidden: vec![("payload.data.object.currency", json!("usd")), ("eventId", json!("sample"))],
        ..Event::default()
    }
}

fn change(number: u64, chance: &mut StdRng) -> Event {
    let (table, event) = mostly(chance, ("orders", "orders.created"), ("carts", "carts.created"));
    let record = json!({ "id": number, "status": mostly(chance, "paid", "open") });
    Event {
        filters: json!({ "event": "orders.created" }),
        typed: json!({ "event": event, "ids": { "tableId": table } }),
        body: json!({ "type": "INSERT", "table": table, "schema": "public", "record": record }),
        known: vec![("event", json!("orders.created")), ("tableId", json!("orders"))],
        hidden: vec![("record.status", json!("paid")), ("operation", json!("insert"))],
        ..Event::default()
    }
}

fn issue(number: u64, chance: &mut StdRng, is_posted: bool) -> Event {
    let (key, status) = (format!("PAY-{number}"), mostly(chance, "Ready", "Blocked"));
    let fields =
        json!({ "summary": TITLES[0], "status": { "name": status }, "issuetype": { "name": "Bug" } });
    let moved =
        json!({ "field": "status", "fieldtype": "jira", "fromString": "Backlog", "toString": status });
    let changelog = json!({ "id": number.to_string(), "items": [moved] });
    Event {
        filters: if is_posted { json!({ "status": "ready" }) } else { json!({ "jql": "labels = agent" }) },
        typed: json!({ "key": key, "status": status }),
        body: json!({ "webhookEvent": "jira:issue_updated", "issue": { "key": key, "fields": fields }, "changelog": changelog }),
        known: vec![("project", json!("PAY")), ("payload.issue.fields.status.name", json!("Ready"))],
        hidden: vec![("payload.issue.fields.issuetype.name", json!("Bug")), ("title", json!(TITLES[0]))],
        ..Event::default()
    }
}

fn slack(number: u64, chance: &mut StdRng) -> Event {
    let (name, said) = (mostly(chance, "app_mention", "message"), mostly(chance, "deploy", "hello"));
    let event =
        json!({ "type": name, "text": said, "user": "U1", "channel": "C1", "ts": format!("{number}.1") });
    Event {
        filters: json!({ "type": "event", "name": "app_mention" }),
        typed: json!({ "name": name, "text": said }),
        body: json!({ "type": "event_callback", "event_id": format!("Ev{number}"), "team_id": "T1", "event": event }),
        known: vec![("text", json!("deploy")), ("payload.event.text", json!("deploy"))],
        hidden: vec![("payload.team_id", json!("T1")), ("channel_name", json!("C1"))],
        ..Event::default()
    }
}

fn letter(number: u64, chance: &mut StdRng) -> Event {
    let from = mostly(chance, "legal@example.com", "sales@example.com");
    let (subject, said) = (pick(chance, &TITLES), mostly(chance, "Signed copy.", "A draft."));
    let id = format!("{number}@example.org");
    Event {
        filters: json!({ "query": pick(chance, &["", "from:legal@", "to:desk@ -draft"]) }),
        typed: json!({ "from": format!("Desk <{from}>"), "to": "desk@example.com", "subject": subject, "text": said }),
        envelope: format!(
            "From: Desk <{from}>\r\nTo: desk@example.com\r\nSubject: {subject}\r\nMessage-ID: <{id}>\r\n\r\n{said}\r\n"
        ),
        body: json!({ "from": from, "fromName": "Desk", "to": ["desk@example.com"], "subject": subject, "text": said, "messageId": id }),
        known: vec![
            ("from", json!("legal@example.com")),
            ("payload.subject", json!(TITLES[1])),
            ("text", json!("Signed copy.")),
        ],
        hidden: vec![("payload.messageId", json!(id))],
    }
}
