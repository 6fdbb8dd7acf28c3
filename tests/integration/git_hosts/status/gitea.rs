//! The comment on a real Gitea, which says neither which label changed nor that a comment is ours.

use super::*;
use crate::support::gitea::Gitea;
use crate::support::test_host::{DEVELOPER, TestHost};

#[test]
#[ignore = "needs Gitea"]
fn gitea_gets_one_comment_whose_echo_is_known_and_which_comes_back_when_deleted() {
    let (app, gitea) = (TestApp::start(), Gitea::start());
    let connection = gitea.import(&app);
    let path = |rest: &str| format!("{}{rest}", Gitea::SHOP);
    let template = app.template(json!({ "steps": [approval(), note("Mended it.")] }));
    listening(&app, &connection, LABELS, json!({ "templateId": template }));
    let echoes =
        listening(&app, &connection, "github.event", json!({ "filters": { "events": ["issue_comment"] } }));
    let told = |issue: u64, words: &str| {
        let says = |all: &Vec<String>| all.iter().any(|said| said.contains(words));
        assert_eq!(eventually(words, || Some(gitea.issue_comments(issue)).filter(says)).len(), 1);
    };

    let issue = gitea.label_issue("Greet people", "Say hello", "agent");
    told(issue, "**Waiting for approval.**");
    let first = &gitea.get(&path(&format!("/issues/{issue}/comments")))[0]["id"];
    gitea.call(Gitea::ADMIN, "DELETE", &path(&format!("/issues/comments/{first}")), Value::Null).is(204);
    app.steer(&id(&app.runs()[0]), "approve").is(200);
    told(issue, "Mended it.");

    // Someone who is not linked hears of the automation's label, and not of another that they add beside it.
    gitea.collaborator(&path(""), "new");
    gitea.call("new", "POST", &path("/labels"), json!({ "name": "bug", "color": "#336699" })).is(201);
    let add = |issue: u64, name: &str| {
        gitea
            .call("new", "POST", &path(&format!("/issues/{issue}/labels")), json!({ "labels": [name] }))
            .is(200)
    };
    add(issue, "bug");
    let other = gitea.call("new", "POST", &path("/issues"), json!({ "title": "More" })).is(201)["number"]
        .as_u64()
        .unwrap();
    add(other, "agent");
    told(other, "is not linked");
    all_written(&app);
    told(issue, "**Done.**");

    let heard = app.admin().items(&format!("/api/v1/decisions?automationId={echoes}"));
    assert!(
        heard.len() >= 2 && heard.iter().all(|echo| echo["outcome"] == "SUPPRESSED_OWN_OUTPUT"),
        "{heard:#?}"
    );
}

#[test]
#[ignore = "needs Gitea"]
fn a_label_that_is_added_again_while_the_first_is_held_gets_no_second_comment() {
    let (app, gitea) = (TestApp::start(), Gitea::start());
    let connection = gitea.import(&app);
    let template = app.template(json!({ "steps": [note("Mended it.")] }));
    let automation = listening(&app, &connection, LABELS, json!({ "templateId": template }));
    app.lead().post("/api/v1/pause", json!({ "automationId": automation })).is(200);
    let looked_at = |count| {
        let all_seen = || {
            (app.database.rows("status_comments WHERE seen <> ''") >= count
                && app.database.rows("status_comments WHERE seen = ''") == 0)
                .then_some(())
        };
        eventually("the requests to be looked at", all_seen);
    };
    let issue = gitea.label_issue("Greet people", "Say hello", "agent");
    looked_at(1);

    let labels = format!("{}/issues/{issue}/labels", Gitea::SHOP);
    gitea.call(DEVELOPER, "DELETE", &format!("{labels}/1"), Value::Null).is(204);
    gitea.call(DEVELOPER, "POST", &labels, json!({ "labels": ["agent"] })).is(200);
    looked_at(2);

    let comments = gitea.issue_comments(issue);
    assert!(matches!(&comments[..], [only] if only.starts_with("**Held.**")), "{comments:#?}");
}
