//! Following the pull requests that runs opened, and what pages, the API and the backtest make of them.

use super::receipts::{answering, paid_change, publishing, run_number};
use super::*;
use crate::pages::tab::Tab;
use crate::support::test_host::TestHost;

/// A server whose automation opens a pull request for $20 for each labelled issue.
struct Shop {
    app: TestApp,
    github: FakeGithub,
    repository: String,
    automation: String,
}

impl Shop {
    fn open() -> Self {
        let (app, github) = (TestApp::start(), FakeGithub::start());
        let repository = github.import(&app);
        let template = publishing(&app, json!({}), &[paid_change(&app)]);
        let automation =
            listening(&app, &repository, LABELS, json!({ "templateId": template, "maxRunsPerDay": 50 }));
        Self { app, github, repository, automation }
    }

    /// Returns the run and the number of its pull request.
    fn implement(&self, title: &str) -> (String, u64) {
        let before = self.app.runs().len();
        self.github.label_issue(title, "", "agent");
        let run = succeeded(run_number(&self.app, before + 1));
        (id(&run), run["pullRequests"][0]["number"].as_u64().unwrap())
    }

    fn status(&self, run: &str) -> Value {
        self.app.run(run)["pullRequests"][0]["status"].clone()
    }

    /// Moves the clock, and waits until no host is due to be asked or is being asked.
    fn wait(&self, time: std::time::Duration) {
        self.app.advance(time);
        let due = format!("pull_requests WHERE due_at <= {}", (self.app.clock.now() + MINUTE * 5).micros());
        eventually("the host's answers", || {
            block_on(self.app.engine.follow_pull_requests()).unwrap();
            (self.app.database.rows(&due) == 0).then_some(())
        });
    }

    /// Signs a delivery as a lead could, whatever the host itself would say.
    fn claim(&self, number: u64, action: &str, merged: bool, ago: std::time::Duration) {
        let (hook, at) = (self.github.state().hooks[0]["config"].clone(), self.app.clock.now() - ago);
        let endpoint = Endpoint::of(
            json!({ "id": "", "webhookUrl": hook["url"], "secret": hook["secret"] }),
            &self.app.clock,
        );
        let is_closed = action == "closed";
        let changes = json!({
            "state": if is_closed { "closed" } else { "open" }, "merged": merged, "updated_at": at,
            "closed_at": is_closed.then_some(at), "merged_at": merged.then_some(at),
        });
        let pull = with(self.github.state().pulls[number as usize - 11].clone(), changes);
        let body = delivery(action, &person("dev", 1), json!({ "number": number, "pull_request": pull }));
        endpoint.github("pull_request", body).send().is(202);
    }

    fn backtest(&self, automation: &str, changes: Value) -> Value {
        self.app.lead().post(&format!("/api/v1/automations/{automation}/backtest"), changes).is(200)
    }
}

#[test]
#[ignore = "needs git"]
fn deliveries_show_at_once_and_the_host_has_the_last_word() {
    let shop = Shop::open();
    let (run, number) = shop.implement("Mend the app");
    shop.app.advance(MINUTE * 2);

    shop.claim(number, "closed", false, MINUTE);
    assert_eq!(shop.status(&run), "CLOSED");
    shop.claim(number, "reopened", false, SECOND);
    shop.claim(number, "closed", false, MINUTE);
    assert_eq!(shop.status(&run), "OPEN");
    shop.claim(number, "closed", true, SECOND);
    assert_eq!(shop.status(&run), "MERGED");
    shop.wait(MINUTE);
    assert_eq!(shop.status(&run), "OPEN");

    // From here on no delivery comes.
    shop.github.state().pulls[0]["state"] = "closed".into();
    shop.github.script("GET /repos/example/shop/pulls/11", Mishap::Unavailable);
    shop.wait(HOUR);
    assert_eq!(shop.status(&run), "OPEN");
    assert_mentions(&shop.app.run(&run)["pullRequests"][0]["error"], "unavailable");
    shop.wait(HOUR);
    assert_eq!(
        (shop.status(&run), &shop.app.run(&run)["pullRequests"][0]["error"]),
        (json!("CLOSED"), &Value::Null)
    );
    shop.github.state().pulls[0]["merged"] = true.into();
    shop.wait(DAY);
    assert_eq!(shop.status(&run), "MERGED");

    let calls = shop.github.state().calls.len();
    shop.claim(number, "reopened", false, SECOND);
    shop.wait(DAY);
    let asked = shop.github.state().calls[calls..].iter().filter(|call| call.contains("/pulls")).count();
    assert_eq!((shop.status(&run), asked), (json!("MERGED"), 0));
}

#[test]
#[ignore = "needs git"]
fn pages_and_the_api_set_what_merged_beside_all_that_was_spent() {
    let shop = Shop::open();
    let Shop { app, github, repository, automation } = &shop;
    let feedback = answering(app, repository, json!({}));
    let opened = ["One", "Two", "Three"].map(|title| shop.implement(title));
    github.request_changes(opened[0].1, "Not yet.");
    succeeded(run_number(app, 4));
    github.script(
        "POST /repos/example/shop/pulls",
        Mishap::Answers(422, Vec::new(), json!({ "message": "No" })),
    );
    github.label_issue("Four", "", "agent");
    assert_eq!(run_number(app, 5)["status"], "FAILED");
    github.merge(opened[0].1);
    github.close(opened[1].1);

    let totals = |id: &str| {
        app.member().get(&format!("/api/v1/automations/events/{id}")).is(200)["pullRequests"].clone()
    };
    let expected = json!({
        "opened": 3, "merged": 1, "closed": 1, "open": 1, "unknown": 0, "followUps": 0,
        "spentUsd": 80, "costPerMergedUsd": 80, "costUnknown": false,
    });
    assert_eq!(totals(automation), expected);
    assert_eq!(
        (&totals(&feedback)["followUps"], &totals(&feedback)["costPerMergedUsd"]),
        (&json!(1), &Value::Null)
    );
    let spend = app.member().get("/api/v1/spend").is(200);
    assert_eq!(spend["automations"][0]["pullRequests"], expected);
    assert_eq!(
        spend["pullRequests"],
        with(expected, json!({ "followUps": 1, "spentUsd": 100, "costPerMergedUsd": 100 }))
    );
    assert_eq!(app.run(&opened[0].0)["pullRequests"][0]["costUsd"], 40);

    let tab = Tab::of(app, &app.cast.member.email);
    assert!(tab.open(&format!("/admin/automations/{automation}")).text("#pull-requests").contains("$80.00"));
    assert!(tab.open("/spend").text("#pull-requests").contains("$100.00"));
    assert!(tab.open(&format!("/runs/{}", opened[0].0)).text("#pull-request-11").contains("Merged"));

    app.admin()
        .post(&format!("/api/v1/connections/{repository}/shares"), json!({ "teamId": app.cast.partner_team }))
        .is(201);
    for reader in [app.partner(), app.outsider()] {
        assert_eq!(reader.get("/api/v1/spend").is(200)["pullRequests"], Value::Null);
    }

    // A merge counts in its own month, also after the automation is gone.
    let month = text(&spend["month"]);
    app.lead().delete(&format!("/api/v1/automations/events/{automation}")).is(204);
    shop.wait(DAY * 31);
    github.merge(opened[2].1);
    let later = app.member().get("/api/v1/spend").is(200)["automations"][0]["pullRequests"].clone();
    assert_eq!(
        (&later["opened"], &later["merged"], &later["costPerMergedUsd"]),
        (&json!(0), &json!(1), &Value::Null)
    );
    assert_eq!(
        app.member().get(&format!("/api/v1/spend?month={month}")).is(200)["pullRequests"]["merged"],
        1
    );
}

#[test]
#[ignore = "needs git"]
fn a_backtest_names_the_merged_pull_requests_that_it_would_have_lost() {
    let shop = Shop::open();
    let Shop { app, github, repository, automation } = &shop;
    let feedback = answering(app, repository, json!({}));
    let opened = ["One", "Two", "Three", "Four"].map(|title| shop.implement(title).1);
    github.request_changes(opened[0], "Not yet.");
    succeeded(run_number(app, 5));
    [opened[0], opened[1]].into_iter().for_each(|number| github.merge(number));
    github.close(opened[2]);
    let without = |title: &str| json!({ "condition": { "path": "title", "op": "is_not", "value": title } });
    let summary = |changes: Value| text(&shop.backtest(automation, changes)["summary"]).to_owned();

    assert_eq!(summary(json!({})), "Would have started 4 runs, just as it did.");
    assert_eq!(
        summary(without("Three")),
        "Would have started 3 runs instead of 4, about $20 less, and would have lost no merged pull request."
    );
    let capped = shop.backtest(automation, json!({ "maxRunsPerDay": 1, "whenLimited": "drop" }));
    assert_eq!(
        capped["summary"],
        "Would have started 1 run instead of 4, about $60 less, and would have lost 1 merged pull request. \
         It would not have opened 1 more pull request that may still be merged."
    );
    let lost = &capped["lostPullRequests"]["items"];
    assert_eq!(column(lost, "number"), json!([opened[1], opened[3]]));
    assert_mentions(&lost[0]["url"], "/example/shop/pull/12");

    let held = shop.backtest(automation, json!({ "maxRunsPerDay": 1, "whenLimited": "queue" }));
    assert_eq!((&held["counts"]["HELD"], &held["lostPullRequests"]["items"]), (&json!(3), &json!([])));
    let doubts =
        |id: &str, changes| column(&shop.backtest(id, changes)["lostPullRequests"]["items"], "doubt");
    assert_eq!(
        doubts(automation, json!({ "templateId": RECORD_EVENT })),
        json!(["OTHER_WORK", "OTHER_WORK"])
    );
    assert_eq!(doubts(&feedback, without("Mend")), json!(["FOLLOW_UP"]));
    assert_mentions(
        &shop.backtest(&feedback, without("Mend"))["summary"],
        "It cannot tell whether it would have lost 1 merged",
    );
}

#[test]
#[ignore = "needs git"]
fn a_loss_is_in_doubt_when_another_run_would_have_had_the_same_failure_to_fix() {
    let shop = Shop::open();
    let Shop { app, github, repository, .. } = &shop;
    let only = |commit: &str| json!({ "path": "headSha", "op": "is_not", "value": commit });
    let first = github.push("main", "app.txt", "still broken");
    let members =
        json!({ "templateId": publishing(app, json!({}), &[paid_change(app)]), "condition": only(&first) });
    let members = with(members, json!({ "filters": { "branchPatterns": ["main"] } }));
    let fixer = listening(app, repository, "github.workflow_run.failed", members);
    github.fail_run(test_host::RunOf::Branch("main"), "FAIL");
    app.advance(MINUTE);
    github.push("main", "app.txt", "worse");
    github.fail_run(test_host::RunOf::Branch("main"), "FAIL");
    succeeded(run_number(app, 1));
    github.merge(11);

    let tried = shop
        .backtest(&fixer, json!({ "condition": only("none"), "cooldownMinutes": 30, "whenLimited": "drop" }));

    let lost = &tried["lostPullRequests"];
    assert_eq!(
        (&lost["merged"], &lost["cannotTell"], &lost["items"][0]["doubt"]),
        (&json!(0), &json!(1), &json!("ANOTHER_RUN"))
    );
}
