//! The status comment on a Jira issue that a run works on.

use super::*;

fn comments(jira: &FakeJira) -> Vec<Value> {
    jira.site().issue("PAY-7").fields["comment"]["comments"].as_array().unwrap().clone()
}

#[track_caller]
fn told(jira: &FakeJira, words: &str) -> Vec<Value> {
    let says = |all: &Vec<Value>| all.last().is_some_and(|last| last["body"].to_string().contains(words));
    eventually(words, || Some(comments(jira)).filter(says))
}

fn one_comment_follows_the_run(edition: Edition) {
    let watch = Watch::prepare(edition);
    let Watch { app, jira, .. } = &watch;
    let steps = json!([
        { "id": "ask", "kind": "approval", "message": "Go on?" },
        { "id": "say", "kind": "jira.comment", "name": "status", "issue": "{{inputs.jiraKey}}", "text": "Mended it." },
        { "id": "again", "kind": "approval", "message": "And on?" },
        { "id": "link", "kind": "github.comment", "number": "1", "body": "No host is connected." },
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

    jira.site().issue("PAY-7").fields["comment"]["comments"] = json!([]);
    app.waiting(&run, "APPROVAL");
    app.steer(&run, "approve").is(200);
    let all = told(jira, "Failed. A step of the run ended with an error.");
    let said = all[0]["body"].to_string();
    assert_eq!(all.len(), 1);
    assert!(said.contains(&format!("/runs/{run}")) && said.contains("Mended it."), "{said}");
    assert!(!said.contains("**") && !said.contains("<!--") && !said.contains("connected"), "{said}");
}

#[test]
fn one_comment_follows_the_run_on_cloud() {
    one_comment_follows_the_run(Edition::Cloud);
}

#[test]
fn one_comment_follows_the_run_on_data_center() {
    one_comment_follows_the_run(Edition::DataCenter);
}
