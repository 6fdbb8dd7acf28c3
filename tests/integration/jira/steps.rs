//! The integration, and the steps that read, comment on and move an issue.

use sluicegate::domain::placeholder::UNTRUSTED_BANNER;

use super::*;
use crate::pages::tab::{Page, Tab};

fn read_step(issue: &str) -> Value {
    json!({ "id": "read", "kind": "jira.issue", "issue": issue })
}

fn comment_step(issue: &str) -> Value {
    json!({ "id": "say", "kind": "jira.comment", "issue": issue, "text": "Seen: {{payload.said}}\nhttps://example.com/1" })
}

#[track_caller]
fn assert_failed(run: &Value, why: &str) {
    assert_eq!(run["status"], "FAILED", "{run}");
    assert_mentions(&run["error"], why);
}

#[test]
fn each_edition_is_connected_and_tried_from_the_page() {
    for &edition in Edition::ALL {
        let (app, jira) = (TestApp::start(), FakeJira::start(edition));
        let tab = Tab::of(&app, "admin@example.com");
        let form = tab.open("/integrations/jira").form("/integrations/jira");
        let form = form.set("baseUrl", &format!(" {}/ ", jira.url)).set("secret", FakeJira::TOKEN);
        let trial = || app.admin().post("/api/v1/integrations/jira/test", json!({})).is(200);

        assert_eq!(Page::of(&tab.submit(&form), 422).attributes("[aria-invalid=true]", "name"), ["email"]);
        tab.submit(&form.set("edition", edition.as_str()).set("email", "Gate@Example.com")).is(303);

        assert_eq!(trial(), json!({ "ok": true, "message": "Jira accepts the token as Sluicegate." }));
        jira.site().token_expired = true;
        assert_mentions(&trial()["message"], "refused the credential");
        let other = if edition == Edition::Cloud { "dataCenter" } else { "cloud" };
        jira.site().hides_login_reason = true;
        app.connect("jira", json!({ "baseUrl": jira.url, "edition": other, "email": "gate@example.com" }));
        assert_mentions(&trial()["message"], "address and edition");
    }
}

#[test]
fn an_issue_is_commented_on_moved_and_read_as_it_is_now() {
    for &edition in Edition::ALL {
        let app = TestApp::start();
        let jira = app.jira(edition);
        jira.put("PAY-1", "To Do");
        let restricted =
            json!({ "body": "For admins", "visibility": { "type": "role", "value": "Administrators" } });
        jira.site().issue("PAY-1").fields["comment"]["comments"] = json!([restricted]);
        jira.site().issue("PAY-1").fields["parent"] =
            json!({ "key": "HR-1", "fields": { "summary": "Layoffs" } });
        let steps =
            json!([comment_step("{{payload.key}}"), move_step("PAY-1", " in  review"), read_step("pay-1")]);

        let run = app.run_steps(steps, json!({ "key": " pay-1\n", "said": "[~boss] {code}" }));

        assert_eq!(run["status"], "SUCCESS", "{run}");
        assert_eq!(run["usage"]["externalWrites"], 2);
        let outputs = column(&run["steps"], "output");
        assert_eq!(outputs[0]["url"], format!("{}/browse/PAY-1?focusedCommentId=101", jira.url));
        assert_eq!(
            outputs[1],
            json!({ "key": "PAY-1", "from": "To Do", "status": "In Review", "moved": true })
        );
        let said = if edition == Edition::Cloud { "[~boss] {code}" } else { r"\[~boss\] \{code\}" };
        assert_eq!(
            outputs[2]["text"],
            format!(
                "{UNTRUSTED_BANNER}\n«PAY-1 Checkout is slow\nType: Bug\nStatus: In Review\nLabels: agent\n\nPaying takes ages.\n\n\
                 Comment by Sluicegate:\nSeen: {said}\nhttps://example.com/1»"
            )
        );
        assert!(!run.to_string().contains("Layoffs"));
        assert_mentions(&jira.calls("/comment")[0]["properties"][0]["value"]["cause"], &id(&run));
    }
}

#[test]
fn a_project_must_be_granted_at_save_after_rendering_and_where_the_issue_is_now() {
    let app = TestApp::start();
    let jira = app.jira(Edition::Cloud);
    ["PAY-1", "HR-1"].into_iter().for_each(|key| jira.put(key, "To Do"));
    jira.site().rekey("PAY-1", "HR-2");
    let save = |step: Value| {
        let template = json!({ "name": "Mine", "teamId": app.cast.team, "steps": [step] });
        app.lead().post("/api/v1/workflow-templates", template)
    };

    for step in [read_step, comment_step, |issue: &str| move_step(issue, "Done")] {
        assert_mentions(&save(step("hr-1")).refuses(403, "NOT_GRANTED")["detail"], "Jira project `HR`");
        assert_mentions(&save(step("twelve")).is(400)["detail"], "such as PAY-12");
        for (key, why) in [
            ("HR-1", "`HR` is not granted"),
            ("PAY-1", "has moved to a project"),
            ("PAY-9", "has no issue PAY-9"),
            ("PAY-1/../HR-1", "not a Jira issue's key"),
        ] {
            // A key that an earlier step gives is not known until the run gets there.
            let steps = json!([crate::runs::note("key", "{{payload.key}}"), step("{{steps.key.text}}")]);
            assert_failed(&app.run_steps(steps, json!({ "key": key, "said": "" })), why);
        }
    }
    assert_eq!((jira.calls("POST").len(), jira.calls("HR-").len()), (0, 0));
    let grant = |keys| app.admin().put(&format!("/api/v1/settings/{PROJECTS}"), json!({ "value": keys }));
    assert_eq!(grant(json!([" pay", "", "PAY", "hr"])).is(200)["value"], json!(["PAY", "HR"]));
    grant(json!(["*"])).refuses(400, "INVALID_REQUEST");
}

#[test]
fn a_move_that_the_workflow_forbids_fails_unless_it_is_optional() {
    let app = TestApp::start();
    let jira = app.jira(Edition::Cloud);
    jira.put("PAY-1", "To Do");

    for (status, why) in
        [("Shipped", "offers In Progress, In Review"), ("Declined", "Resolution is required")]
    {
        assert_failed(&app.run_steps(json!([move_step("PAY-1", status)]), json!({})), why);
        let run =
            app.run_steps(json!([with(move_step("PAY-1", status), json!({ "optional": true }))]), json!({}));
        assert_eq!((&run["status"], &run["steps"][0]["output"]["moved"]), (&json!("SUCCESS"), &json!(false)));
        assert_mentions(&run["steps"][0]["action"], why);
    }
    let by_name = app.run_steps(json!([move_step("PAY-1", "hand over")]), json!({}));
    assert_eq!(by_name["steps"][0]["output"]["status"], "Ready for QA");
}

#[test]
fn after_a_lost_answer_a_move_is_looked_up_and_a_comment_waits_for_a_person() {
    let app = TestApp::start();
    let jira = app.jira(Edition::Cloud);
    jira.put("PAY-1", "To Do");
    jira.site().script.extend([Mishap::LostAnswer("POST"), Mishap::LostAnswer("POST")]);
    let run =
        app.start_steps(json!([move_step("PAY-1", "Done"), comment_step("PAY-1")]), json!({ "said": "" }));

    app.waiting(&run, "RETRY");
    app.advance_with_runs_open(SECOND * 2);
    app.waiting(&run, "OUTCOME_UNKNOWN");

    assert_eq!(jira.site().moves, ["Done"]);
    assert_eq!(jira.calls("/comment").len(), 1);
}

#[test]
fn an_expired_token_is_not_taken_for_a_missing_issue() {
    let app = TestApp::start();
    let jira = app.jira(Edition::Cloud);
    jira.put("PAY-1", "To Do");
    jira.site().token_expired = true;
    for hidden in [false, true] {
        jira.site().hides_login_reason = hidden;
        assert_failed(&app.run_steps(json!([read_step("PAY-1")]), json!({})), "refused the credential");
    }
}
