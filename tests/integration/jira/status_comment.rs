//! The status comment on a Jira issue that a run works on.

use super::*;
use crate::support::github::FakeGithub;

fn comments(jira: &FakeJira) -> Vec<Value> {
    jira.site().issue("PAY-7").fields["comment"]["comments"].as_array().unwrap().clone()
}

#[track_caller]
pub(super) fn told(jira: &FakeJira, words: &str) -> Vec<Value> {
    let says = |all: &Vec<Value>| all.last().is_some_and(|last| last["body"].to_string().contains(words));
    eventually(words, || Some(comments(jira)).filter(says))
}

fn one_comment_follows_the_run(edition: Edition) {
    let (app, github) = (TestApp::start(), FakeGithub::start());
    app.set(POLLING, json!(true));
    let watch = Watch { jira: app.jira(edition), repository: github.registered(&app), app };
    let Watch { app, jira, .. } = &watch;
    let steps = json!([
        { "id": "ask", "kind": "approval", "message": "Go on?" },
        { "id": "say", "kind": "jira.comment", "name": "status", "issue": "{{inputs.jiraKey}}", "text": "Mended it." },
        { "id": "again", "kind": "approval", "message": "And on?" },
        { "id": "read", "kind": "jira.issue", "issue": "{{inputs.jiraKey}}" },
        { "id": "link", "kind": "github.comment", "number": "{{inputs.jiraKey}}", "body": "A key is no number." },
    ]);
    watch.add(NEW_ISSUE, json!({ "templateId": app.template(json!({ "steps": steps })) }));
    jira.put("PAY-7", "To Do");
    jira.site().script.push_back(Mishap::LostAnswer("/comment"));
    app.poll_after(INTERVAL);
    let run = id(&app.runs()[0]);
    eventually("the lost answer", || app.run(&run)["statusComment"]["error"].as_str().map(drop));

    // Someone else's comment with our property comes first in the list, and is left alone.
    let author = json!({ "accountId": "other", "key": "other" });
    let copy = with(comments(jira).remove(0), json!({ "id": "7", "author": author, "body": "Mine." }));
    jira.site().issue("PAY-7").fields["comment"]["comments"].as_array_mut().unwrap().insert(0, copy.clone());
    app.waiting(&run, "APPROVAL");
    app.steer(&run, "approve").is(200);
    app.advance_with_runs_open(Duration::from_secs(10));
    let all = told(jira, "Mended it.");
    assert_eq!((all.len(), &all[0]), (2, &copy));

    app.waiting(&run, "APPROVAL");
    app.steer(&run, "approve").is(200);
    let read = app.finished(&run)["steps"][3]["output"]["text"].to_string();
    assert!(read.contains("Mine.") && !read.contains("Mended it."), "{read}");
    told(jira, "Failed. A step of the run ended with an error.");

    jira.site().issue("PAY-7").fields["comment"]["comments"] = json!([]);
    app.steer(&run, "run-again").is(200);
    let again = id(&app.runs()[0]);
    app.waiting(&again, "APPROVAL");
    app.steer(&again, "cancel").is(200);
    let all = told(jira, "Cancelled.");
    let said = all[0]["body"].to_string();
    assert_eq!(all.len(), 1);
    assert!(said.contains(&format!("/runs/{again}")) && !said.contains("Mended it."), "{said}");
    assert!(!said.contains("**") && !said.contains("<!--"), "{said}");
}

#[test]
fn one_comment_follows_the_run_on_cloud() {
    one_comment_follows_the_run(Edition::Cloud);
}

#[test]
fn one_comment_follows_the_run_on_data_center() {
    one_comment_follows_the_run(Edition::DataCenter);
}
