//! Reviews that follow each other, and labels that are added again.

use super::*;
use crate::git_hosts::{FEEDBACK, LABELS, comment, label, listening};
use crate::support::github::{FakeGithub, delivery, person};

struct Scene {
    app: TestApp,
    github: FakeGithub,
    repository: Endpoint,
    member: Value,
}

impl Scene {
    fn set() -> Self {
        let (app, github) = (TestApp::start(), FakeGithub::start());
        let (repository, member) =
            (github.registered(&app), github.link(&app, &app.cast.member.id, ("dev", 1)));
        Self { app, github, repository, member }
    }

    /// An automation with the default cooldown.
    fn listen(&self, source: &str, members: Value) -> String {
        listening(&self.app, &self.repository.id, source, with(json!({ "cooldownMinutes": null }), members))
    }

    fn request_changes(&self, sender: &Value, pull: &Value, body: &str) -> Value {
        let review = json!({ "id": rand::random::<u32>(), "state": "changes_requested", "body": body, "user": sender });
        let body = delivery("submitted", sender, json!({ "pull_request": pull, "review": review }));
        self.repository.github("pull_request_review", body).send().is(202)
    }

    fn label(&self, issue: u64, second: u32, name: &str) -> Value {
        label(&self.repository, &self.member, (issue, second), name).is(202)
    }

    /// Ends the cooldown, and returns the run that the held feedback then starts.
    #[track_caller]
    fn next_round(&self, held: &Value) -> Value {
        self.app.advance(MINUTE * 30);
        self.app.finished(text(&released(&self.app, &held["decisionId"])["runId"]))
    }
}

fn heard(run: &Value) -> Vec<&'static str> {
    let description = text(&run["inputs"]["description"]);
    ["Rename", "Test", "Document", "Squash", "Elsewhere"]
        .into_iter()
        .filter(|word| description.contains(word))
        .collect()
}

#[test]
fn every_request_for_changes_reaches_exactly_one_round() {
    let scene = Scene::set();
    let Scene { app, github, member, .. } = &scene;
    scene.listen(FEEDBACK, json!({}));
    let (pull, other) = (github.pull_request("auto/issue-1"), github.pull_request("auto/issue-2"));
    assert_eq!(scene.request_changes(member, &pull, "Rename it.")["outcome"], "STARTED");
    for body in ["First.", "Elsewhere.", "Last."] {
        scene.request_changes(member, &other, body);
    }
    app.advance(MINUTE * 5);

    let second = scene.request_changes(member, &pull, "Test it.");
    assert_eq!(second["outcome"], "HELD");
    let third = scene.request_changes(member, &pull, "Document it.");
    let strangers = scene.request_changes(&person("stranger", 77), &pull, "Elsewhere.");

    assert_eq!(app.decision(&second["decisionId"])["outcome"], "SUPERSEDED");
    assert_eq!(strangers["outcome"], "SUPPRESSED_PRECONDITION");
    let round = scene.next_round(&third);
    assert_eq!(heard(&round), ["Test", "Document"]);

    let fourth = scene.request_changes(member, &pull, "Squash it.");
    assert_eq!(heard(&scene.next_round(&fourth)), ["Squash"]);
    let again = app.lead().post(&format!("/api/v1/runs/{}/run-again", id(&round)), json!({}));
    assert_eq!(heard(&app.finished(text(&again.json["runId"]))), ["Test", "Document"], "{}", again.text);
}

#[test]
fn superseded_reviews_that_do_not_fit_are_counted() {
    let scene = Scene::set();
    scene.listen(FEEDBACK, json!({}));
    let pull = scene.github.pull_request("auto/issue-1");
    let mut newest = Value::Null;
    for _ in 0..11 {
        newest = scene.request_changes(&scene.member, &pull, &"x".repeat(4000));
    }

    let description = scene.next_round(&newest)["inputs"]["description"].clone();

    assert!(text(&description).chars().count() <= 32_000);
    assert_mentions(&description, "no room here for 3 earlier requests");
}

#[test]
fn under_the_access_gate_a_review_that_the_host_refuses_displaces_none() {
    let scene = Scene::set();
    let Scene { app, github, member, .. } = &scene;
    scene.listen(FEEDBACK, json!({}));
    let (pull, reader) =
        (github.pull_request("auto/issue-1"), github.link(app, &app.cast.lead.id, ("reader", 2)));
    github.state().people.insert("reader".into(), (2, "read"));
    app.set("github.accessGate", json!("enforce"));
    released(app, &scene.request_changes(member, &pull, "Rename it.")["decisionId"]);
    let waiting = scene.request_changes(member, &pull, "Test it.");
    eventually("the host's answer", || {
        text(&app.decision(&waiting["decisionId"])["reason"]).contains("cooldown").then_some(())
    });

    scene.request_changes(&reader, &pull, "Squash it.");

    assert_eq!(heard(&scene.next_round(&waiting)), ["Test"]);
}

#[test]
fn a_review_waits_again_when_the_commands_that_superseded_it_come_to_nothing() {
    for is_host_away in [false, true] {
        let scene = Scene::set();
        let Scene { app, github, repository, member } = &scene;
        scene.listen(FEEDBACK, json!({}));
        let pull = github.pull_request("auto/issue-1");
        scene.request_changes(member, &pull, "Rename it.");
        scene.request_changes(member, &pull, "Document it.");
        let waiting = scene.request_changes(member, &pull, "Test it.");
        scene.request_changes(&person("stranger", 77), &pull, "Elsewhere.");
        if is_host_away {
            let host = id(&app.admin().items("/api/v1/git-hosts")[0]);
            app.admin().patch(&format!("/api/v1/git-hosts/{host}"), json!({ "token": "expired" })).is(200);
        } else {
            github.state().pulls[0]["head"]["ref"] = json!("renamed");
        }

        for _ in 0..2 {
            let command = comment(repository, member, &pull, "/auto-swe fix Squash it.").is(202);
            let ended = eventually("the command to end", || {
                Some(app.decision(&command["decisionId"])).filter(|now| now["outcome"] != "HELD")
            });
            assert_eq!(ended["outcome"], if is_host_away { "SUPPRESSED_PRECONDITION" } else { "DISCARDED" });
            eventually("the review to wait for the cooldown", || {
                text(&app.decision(&waiting["decisionId"])["reason"]).contains("cooldown").then_some(())
            });
        }

        assert_eq!(heard(&scene.next_round(&waiting)), ["Test", "Document"]);
        assert_eq!((app.runs().len(), app.database.rows("holds")), (2, 0));
    }
}

#[test]
fn a_command_that_comes_to_nothing_brings_back_no_feedback_that_a_person_discarded() {
    let scene = Scene::set();
    let Scene { app, github, repository, member } = &scene;
    scene.listen(FEEDBACK, json!({}));
    let pull = github.pull_request("auto/issue-1");
    let reviews =
        ["Rename it.", "Document it.", "Test it."].map(|body| scene.request_changes(member, &pull, body));
    app.lead()
        .post(&format!("/api/v1/decisions/{}/discard", text(&reviews[2]["decisionId"])), json!({}))
        .is(200);
    github.state().pulls[0]["head"]["ref"] = json!("renamed");

    let command = comment(repository, member, &pull, "/auto-swe fix").is(202);

    eventually("the command to end", || {
        (app.decision(&command["decisionId"])["outcome"] == "DISCARDED").then_some(())
    });
    assert_eq!(app.decision(&reviews[1]["decisionId"])["outcome"], "SUPERSEDED");
}

#[test]
fn labelling_again_is_the_same_request_until_its_run_has_ended() {
    let scene = Scene::set();
    let app = &scene.app;
    let automation = scene.listen(LABELS, json!({ "templateId": lasting_template(app) }));
    let first = scene.label(1, 0, "agent");
    app.waiting(text(&first["runId"]), "APPROVAL");

    let again = scene.label(1, 1, "agent");

    assert_eq!(again["outcome"], "SUPPRESSED_IN_FLIGHT");
    assert_mentions(&again["reason"], "the same work on issue #1");
    let why = app.lead().items(&format!("/api/v1/automations/{automation}/why-not"));
    assert_mentions(&why[0]["fix"], "The earlier request does this work");
    let tried = app.lead().post(&format!("/api/v1/automations/{automation}/backtest"), json!({})).is(200);
    assert_eq!(tried["counts"], json!({ "STARTED": 1, "SUPPRESSED_IN_FLIGHT": 1 }));
    assert_eq!(app.open_alerts().iter().filter(|kind| *kind == "DROPPED").count(), 0);

    app.steer(text(&first["runId"]), "cancel").is(200);
    app.settle();
    let afresh = scene.label(1, 2, "agent");
    assert_eq!(afresh["outcome"], "HELD");
    assert_eq!(scene.label(1, 3, "agent")["outcome"], "SUPPRESSED_IN_FLIGHT");
    app.advance(MINUTE * 30);
    released(app, &afresh["decisionId"]);
    assert_eq!(app.runs().len(), 2);
}

#[test]
fn a_label_for_another_automation_is_other_work_and_waits() {
    let scene = Scene::set();
    let app = &scene.app;
    scene.listen(LABELS, json!({ "templateId": lasting_template(app) }));
    scene.listen(LABELS, json!({ "filters": { "labels": ["triage"] } }));
    let first = scene.label(1, 0, "agent");

    let other = scene.label(1, 1, "triage");

    assert_eq!(other["outcome"], "HELD");
    app.steer(text(&first["runId"]), "cancel").is(200);
    app.advance(MINUTE * 30);
    released(app, &other["decisionId"]);
}
