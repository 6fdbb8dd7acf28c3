//! What a backtest works out, and what it says that it cannot tell, where the log does not hold everything.

use sluicegate::domain::jira::Edition;

use super::*;
use crate::support::mail_api::MailApi;

fn in_currency(currency: &str) -> Value {
    json!({ "path": "payload.currency", "op": "is", "value": currency })
}

#[test]
fn without_bodies_it_goes_by_the_comparisons_that_were_made_and_owns_up_to_the_rest() {
    let app = TestApp::start();
    let endpoint = app.event_endpoint(json!({ "keepBodies": false, "idPointer": "/id" }));
    let automation = app.on_event(&endpoint, json!({ "eventTypes": ["failed"] }), all_of(in_currency("usd")));
    for (id, kind, currency) in
        [(1, "failed", "usd"), (2, "failed", "usd"), (3, "failed", "eur"), (4, "paid", "usd")]
    {
        endpoint.emit(json!({ "id": id, "type": kind, "currency": currency })).is(202);
    }
    // A refused delivery is in the log too, and has no event to try.
    endpoint.emit(json!({ "no": "type" }));
    let summary = |changes: Value| backtest(&app, &automation, changes)["summary"].clone();

    assert_eq!(summary(json!({})), "Would have started 2 runs, just as it did.");
    assert_eq!(
        summary(json!({ "maxRunsPerDay": 1, "whenLimited": "drop" })),
        "Would have started 1 run instead of 2."
    );
    assert_eq!(summary(json!({ "condition": null })), "Would have started 3 runs instead of 2.");
    let by_facts = json!({ "path": "eventId", "op": "is", "value": "2" });
    let narrower = json!({ "condition": { "and": [in_currency("usd"), by_facts] } });
    assert_eq!(summary(narrower), "Would have started 1 run instead of 2.");

    let other = backtest(&app, &automation, all_of(in_currency("gbp")));
    assert_eq!(
        other["summary"],
        "It cannot be tried on 3 events, which started 2 runs, because their bodies are not kept."
    );
    assert_eq!(json!([other["complete"], other["unknownEvents"], other["counts"]]), json!([false, 3, {}]));
    assert_eq!(other["actual"]["counts"], json!({ "STARTED": 2 }));
    assert_eq!(
        summary(json!({ "condition": { "or": [in_currency("usd"), in_currency("gbp")] } })),
        "It cannot be tried on 1 event, because its body is not kept. For the rest it would have started 2 runs, as many as it did."
    );
}

#[test]
fn a_trimmed_body_leaves_a_prompts_inputs_to_the_real_decision() {
    let app = TestApp::start();
    let trigger = app.trigger(&app.service(json!({})), json!({ "template": "Look into {{order}}." }));
    let automation = id(&app.admin().items("/api/v1/automations")[0]);
    for body in [json!({ "order": 1 }), json!({ "other": 2 })] {
        trigger.generic(body.to_string()).send();
    }
    app.advance(HOUR * 2);
    block_on(app.engine.trim_deliveries(Some(0))).unwrap();

    let tried = backtest(&app, &automation, json!({}));
    assert_eq!(tried["counts"], json!({ "STARTED": 1, "FAILED_TO_START": 1 }));
    let changed = backtest(&app, &automation, json!({ "templateId": app.template(json!({})) }));
    assert!(changed["notes"].to_string().contains("for 2 runs, the body is not kept"), "{changed}");
}

#[test]
fn a_changed_schedule_is_worked_out_from_its_slots() {
    let app = TestApp::start_at("2027-03-01T00:10:00Z");
    let hourly =
        json!({ "teamId": app.cast.team, "source": "schedule.fire", "filters": { "cron": "0 * * * *" } });
    let automation = app.automation(hourly.clone());
    assert_eq!(
        backtest(&app, &automation, json!({}))["summary"],
        "Its schedule has had no slot to try it on."
    );
    for minutes in [50, 60, 60, 60, 5] {
        app.poll_after(MINUTE * minutes);
    }
    let cron = |cron: &str| json!({ "filters": { "cron": cron } });
    let summary = |changes: Value| backtest(&app, &automation, changes)["summary"].clone();

    assert_eq!(summary(cron("0 */1 * * *")), "Would have started 4 runs, just as it did.");
    assert_eq!(summary(cron("0 */2 * * *")), "Would have started 2 runs instead of 4.");
    assert_eq!(summary(cron("30 9 * * *")), "Would have started no runs instead of 4.");
    assert_eq!(summary(cron("30 * * * *")), "Would have started 4 runs, as many as it did.");
    let in_berlin = json!({ "filters": { "cron": "0 5 * * *", "timezone": "Europe/Berlin" } });
    assert_eq!(summary(in_berlin), "Would have started 1 run instead of 4.");
    let capped = backtest(&app, &automation, with(cron("*/15 * * * *"), json!({ "maxRunsPerDay": 10 })));
    assert_eq!(
        (&capped["counts"], &capped["slots"]),
        (&json!({ "STARTED": 10, "SUPPRESSED_DAILY_CAP": 6 }), &json!(12))
    );
    let at_one_time = all_of(json!({ "path": "time", "op": "is", "value": "02:30" }));
    assert_eq!(summary(with(cron("*/30 * * * *"), at_one_time)), "Would have started 1 run instead of 4.");

    let new = with(hourly, with(cron("0 9 * * *"), json!({ "templateId": RECORD_EVENT })));
    assert_eq!(
        app.lead().post("/api/v1/automations/backtest", new).is(200)["summary"],
        "Would have started 7 runs."
    );

    let tab = Tab::of(&app, "lead@example.com");
    app.change_automation(&automation, cron("30 * * * *"));
    let form = tab.open(&format!("/admin/automations/{automation}/edit")).form_in("#editor");
    let page = Page::of(&tab.submit(&form.set("do", "backtest")), 200);
    assert_eq!(page.texts(".backtest td[data-label=Was]")[..2], ["Started", "No slot"]);
}

#[test]
fn a_changed_jira_query_is_not_taken_for_the_saved_one() {
    let app = TestApp::start();
    app.set("workflow.jiraPollAutomationsEnabled", json!(true));
    let (jira, repository) = (app.jira(Edition::Cloud), app.repository());
    let query = |jql: &str| json!({ "filters": { "jql": jql } });
    let when = json!({ "connectionId": repository.id, "source": "jira.filter.new_issue" });
    let automation = app.automation(with(when, query("labels = agent")));
    app.polled();
    jira.put("PAY-1", "To Do");
    app.poll_after(MINUTE * 5);
    let summary = |changes: Value| backtest(&app, &automation, changes)["summary"].clone();

    assert_eq!(summary(json!({})), "Would have started 1 run, just as it did.");
    assert_eq!(
        summary(query("labels = bug")),
        "It cannot be tried on 1 event, which started 1 run, because the query has changed. \
         The log cannot tell what this Jira query would have found."
    );
    app.change_automation(&automation, query("labels = bug"));
    assert_eq!(summary(json!({})), "Would have started 1 run, as many as it did.");
}

#[test]
fn a_changed_mail_query_is_tried_where_every_message_was_logged() {
    let app = TestApp::start();
    let watch = |provider: &'static str| {
        let api = MailApi::start(provider, &app.clock);
        let account = json!({ "name": provider, "teamIds": [app.cast.team], "refreshToken": "refresh-0" });
        let mailbox = id(&app.admin().post("/api/v1/mailboxes", with(api.account(), account)).is(201));
        let filters = json!({ "mailboxId": mailbox, "query": "from:legal@" });
        let automation =
            app.automation(json!({ "teamId": app.cast.team, "source": "mail.received", "filters": filters }));
        app.polled();
        for from in ["legal@example.com", "sales@eu.example.com"] {
            api.deliver(&format!("From: {from}\r\nSubject: Hello\r\n\r\nPlease have a look.\r\n"));
        }
        (api, mailbox, automation)
    };
    let [(_gmail, gmail_box, on_gmail), (_outlook, outlook_box, on_outlook)] =
        ["gmail", "outlook"].map(watch);
    app.poll_after(MINUTE * 5);
    let summary = |automation: &str, mailbox: &str, query: &str| {
        backtest(&app, automation, json!({ "filters": { "mailboxId": mailbox, "query": query } }))["summary"]
            .clone()
    };

    assert_eq!(
        summary(&on_outlook, &outlook_box, "from:*@*example.com"),
        "Would have started 2 runs instead of 1."
    );
    assert_mentions(
        &summary(&on_gmail, &gmail_box, "from:sales@"),
        "cannot tell what this Gmail search would have found",
    );
    assert_mentions(
        &summary(&on_outlook, &gmail_box, "from:legal@"),
        "cannot tell what came to this mailbox",
    );

    app.advance(HOUR * 2);
    block_on(app.engine.trim_deliveries(Some(0))).unwrap();
    assert_eq!(
        summary(&on_outlook, &outlook_box, "from:legal@"),
        "Would have started 1 run, just as it did."
    );
    assert_mentions(&summary(&on_outlook, &outlook_box, "look"), "cannot be tried on 2 events");
}

#[test]
fn another_endpoint_is_tried_on_its_own_log_and_a_short_log_is_owned_up_to() {
    let app = TestApp::start();
    let [own, other] = [(); 2].map(|()| app.event_endpoint(json!({})));
    let automation = app.on_event(&own, json!({}), json!({}));
    for (endpoint, number) in [(&own, 1), (&own, 2), (&other, 3)] {
        endpoint.emit(json!({ "type": "order", "number": number })).is(202);
    }
    let summary = |changes: Value| backtest(&app, &automation, changes)["summary"].clone();
    assert_eq!(
        summary(json!({ "filters": { "endpointId": other.id } })),
        "Would have started 1 run instead of 2."
    );
    assert_eq!(
        summary(json!({ "mode": "observe" })),
        "Would have noted 2 starts instead of starting 2 runs."
    );

    app.advance(DAY * 8);
    block_on(app.engine.sweep()).unwrap();
    assert_eq!(summary(json!({})), "It cannot be tried, because the log lacks the deliveries of its 2 runs.");
    own.emit(json!({ "type": "order", "number": 4 })).is(202);
    assert_eq!(
        summary(json!({})),
        "Would have started 1 run, as many as it did. The log lacks the deliveries of its 2 other runs."
    );
}

#[test]
fn runs_that_people_started_count_against_the_limits_unless_the_event_would_have_started() {
    let app = TestApp::start();
    let repository = app.repository();
    let automation = app.on_failure(&repository, with(on_main(), json!({ "cooldownMinutes": 30 })));
    let fail = |run: u64| {
        app.advance(MINUTE * 10);
        repository.fail(run, "main", &run.to_string()).is(202)
    };
    let (_, second, third) = (fail(1), fail(2), fail(3));
    app.advance(MINUTE * 15);
    let retry =
        format!("/api/v1/automations/events/{automation}/fires/{}/retry", text(&second["decisionId"]));
    app.lead().post(&retry, json!({}));
    fail(4);
    app.advance(MINUTE * 25);
    replay(&app, &third["deliveryId"]);
    fail(5);
    assert_eq!(app.settle().len(), 3);

    let tried = backtest(&app, &automation, json!({}));
    assert_eq!(
        tried["summary"],
        "Would have started 1 run, as many as it started by itself. People started 2 more runs by hand."
    );
    assert_eq!(json!([tried["differing"], tried["startedByHand"]]), json!([0, 2]));
    let freed = backtest(&app, &automation, json!({ "cooldownMinutes": 0, "maxRunsPerDay": 5 }));
    assert_eq!(freed["counts"], json!({ "STARTED": 5 }));
}
