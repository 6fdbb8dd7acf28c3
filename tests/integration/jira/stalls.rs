//! A poll that cannot get on says why and loses nothing, and saving asks Jira first.

use sluicegate::domain::sources::Whens;
use sluicegate::store::Json;
use sluicegate::store::ledger::polls;

use super::*;
use crate::pages::tab::{Page, Tab};
use crate::support::jira_api::Paging;

/// The automation's cursor, and how many of these issues it has seen.
fn stored(app: &TestApp, automation: &str, issues: &[&str]) -> (Option<Value>, usize) {
    let automation = automation.parse().unwrap();
    let keys: Vec<_> = issues.iter().map(|key| format!("jira|{key}").parse().unwrap()).collect();
    let read = app.engine.app_state.store.read(move |conn| {
        let cursor = polls::of_automation(conn, &automation)?.remove(0).cursor.map(|cursor| cursor.0);
        Ok((cursor, polls::seen_among(conn, &automation, &keys)?.len()))
    });
    block_on(read).unwrap()
}

#[test]
fn an_expired_token_is_a_credential_error_that_stores_no_baseline_and_marks_nothing_seen() {
    for (edition, hidden) in [(Edition::Cloud, false), (Edition::Cloud, true), (Edition::DataCenter, true)] {
        let watch = Watch::prepare(edition);
        let Watch { app, jira, .. } = &watch;
        let expire = |expired| jira.site().token_expired = expired;
        let issues = ["PAY-1", "PAY-2"];
        jira.put("PAY-1", "To Do");
        jira.site().hides_login_reason = hidden;
        app.set(POLLING, json!(false));
        let automation = watch.add(NEW_ISSUE, json!({}));
        let assert_refused = || {
            assert_eq!(watch.stall(&automation)["code"], "TRACKER_UNAVAILABLE");
            assert_mentions(&watch.stall(&automation)["reason"], "refused the credential");
        };

        expire(true);
        app.set(POLLING, json!(true));
        app.polled();
        assert_refused();
        assert_eq!(stored(app, &automation, &issues), (None, 0));

        expire(false);
        app.poll_after(INTERVAL);
        let baseline = stored(app, &automation, &issues);
        assert!(baseline.0.is_some() && baseline.1 == 1 && watch.decided().is_empty());

        expire(true);
        jira.put("PAY-2", "To Do");
        app.poll_after(INTERVAL);
        assert_refused();
        assert_eq!(stored(app, &automation, &issues), baseline);
        expire(false);
        app.poll_after(INTERVAL);
        assert_eq!(watch.decided(), ["PAY-2"]);
    }
}

#[test]
fn a_repeating_page_token_or_too_many_issues_end_in_a_visible_error() {
    let watch = Watch::prepare(Edition::Cloud);
    let Watch { app, jira, .. } = &watch;
    let automation = watch.add(NEW_ISSUE, json!({ "maxRunsPerDay": 1 }));
    (1..=1001).for_each(|number| jira.put(&format!("PAY-{number}"), "To Do"));

    for (paging, why) in
        [(Paging::Circular, "could not be read to the end"), (Paging::Sound, "more than 1000")]
    {
        jira.site().paging = paging;
        app.poll_after(INTERVAL);
        assert_eq!(watch.stall(&automation)["code"], "FILTER_TOO_BROAD");
        assert!(Tab::of(app, "member@example.com").get("/admin/automations").text.contains(why));
        assert!(watch.decided().is_empty());
    }
    jira.site().issues.pop();
    app.poll_after(INTERVAL);
    assert_eq!(watch.decided().len(), 50);
}

#[test]
fn an_issue_that_cannot_be_read_for_now_holds_up_those_behind_it() {
    for status in [500, 403, 401, 429] {
        let watch = Watch::prepare(Edition::Cloud);
        let Watch { app, jira, .. } = &watch;
        let automation = watch.add(NEW_ISSUE, json!({}));
        ["PAY-1", "PAY-2", "PAY-3"].into_iter().for_each(|key| jira.put(key, "To Do"));
        jira.site().script.push_back(Mishap::Status("/issue/PAY-2", status));

        app.poll_after(INTERVAL);
        assert_eq!(watch.decided(), ["PAY-1"]);
        assert_eq!(watch.stall(&automation)["code"], "TRACKER_UNAVAILABLE");
        assert!(!watch.view(&automation).to_string().contains("Jira's own."));

        // Jira asked to be left alone for half an hour.
        if status == 429 {
            app.poll_after(MINUTE * 29);
            assert_eq!(watch.decided(), ["PAY-1"]);
        }
        app.poll_after(INTERVAL);
        assert_eq!(watch.decided(), ["PAY-1", "PAY-2", "PAY-3"]);
        assert!(watch.stall(&automation).is_null());
    }
}

#[test]
fn an_issue_that_jira_refuses_or_has_moved_is_passed_over_for_good() {
    let watch = Watch::prepare(Edition::Cloud);
    let Watch { app, jira, .. } = &watch;
    let automation = watch.add(NEW_ISSUE, json!({}));
    ["PAY-1", "PAY-2", "PAY-3"].into_iter().for_each(|key| jira.put(key, "To Do"));
    jira.site().script.push_back(Mishap::Status("/issue/PAY-1", 404));
    jira.site().rekey("PAY-2", "HR-5");
    jira.site().index_lags = true;

    app.poll_after(INTERVAL);
    app.poll_after(INTERVAL);

    assert_eq!(watch.decided(), ["PAY-3"]);
    assert_eq!((jira.calls("/issue/").len(), app.admin().items("/api/v1/deliveries").len()), (3, 1));
    assert!(watch.stall(&automation).is_null());
}

#[test]
fn an_issue_whose_start_failed_is_tried_again_before_the_next() {
    let watch = Watch::prepare(Edition::Cloud);
    let Watch { app, jira, .. } = &watch;
    let template = app.template(json!({}));
    let automation = watch.add(NEW_ISSUE, json!({ "templateId": template }));
    let activate = |active| {
        app.lead()
            .patch(&format!("/api/v1/workflow-templates/{template}"), json!({ "active": active }))
            .is(200);
    };
    ["PAY-1", "PAY-2"].into_iter().for_each(|key| jira.put(key, "To Do"));

    activate(false);
    app.poll_after(INTERVAL);
    assert_eq!(watch.stall(&automation)["code"], "START_FAILED");
    activate(true);
    app.poll_after(INTERVAL);

    assert_eq!(watch.decided(), ["PAY-1", "PAY-1", "PAY-2"]);
    assert_eq!(app.settle().len(), 2);
}

#[test]
fn a_query_that_has_gone_bad_says_so() {
    let watch = Watch::prepare(Edition::Cloud);
    let Watch { app, jira, .. } = &watch;
    let automation = watch.add(NEW_ISSUE, json!({}));
    jira.site().script.push_back(Mishap::Status("/search", 400));
    app.poll_after(INTERVAL);
    assert_eq!(watch.stall(&automation)["code"], "JQL_REJECTED");

    let (own, now) = (automation.parse().unwrap(), app.clock.now());
    let unbalanced = json!({ "source": NEW_ISSUE, "filters": { "jql": "a = 1) OR (b = 2" } });
    let spoil = app.engine.app_state.store.configure(move |conn, catalog| {
        let mut saved = catalog.automation(&own)?.clone();
        saved.whens = Json(Whens::from(vec![unbalanced]));
        saved.save(conn)?;
        Ok(polls::align(conn, &saved, now)?)
    });
    block_on(spoil).unwrap();
    app.polled();
    assert_eq!(watch.stall(&automation)["code"], "INVALID_FILTERS");
}

#[test]
fn saving_asks_jira_once_and_stores_nothing_that_it_refuses() {
    for &edition in Edition::ALL {
        let watch = Watch::prepare(edition);
        let Watch { app, jira, .. } = &watch;
        let save = |jql: &str, members| {
            watch.try_add(NEW_ISSUE, with(json!({ "filters": { "jql": jql } }), members))
        };
        jira.put("PAY-1", "To Do");

        assert_eq!(
            save("a = 1) OR (b = 2", json!({})).refuses(400, "INVALID_FILTERS")["field"],
            "filters.jql"
        );
        assert!(jira.calls("").is_empty());
        for jql in ["labels = = agent", "this is not jql"] {
            assert!(!save(jql, json!({})).refuses(400, "JQL_REJECTED").to_string().contains("Jira's own."));
        }
        jira.site().calls.clear();
        jira.site().script.push_back(Mishap::Status("/search", 503));
        save("labels = agent", json!({})).refuses(502, "TRACKER_UNAVAILABLE");
        assert_eq!(column(&json!(jira.calls("")), "maxResults"), json!([1]));
        assert!(app.lead().items("/api/v1/automations").is_empty());

        let draft = id(&save("labels = = agent", json!({ "enabled": false })).is(201));
        let switch_on =
            || app.lead().patch(&format!("/api/v1/automations/events/{draft}"), json!({ "enabled": true }));
        assert_eq!(jira.calls("").len(), 1);
        switch_on().refuses(400, "JQL_REJECTED");
        jira.site().calls.clear();
        app.set(POLLING, json!(false));
        app.set(PROJECTS, json!([]));
        switch_on().refuses(400, "NO_ALLOWED_PROJECTS");
        app.set(PROJECTS, json!(["PAY"]));
        switch_on().is(200);
        app.polled();
        assert!(jira.calls("").is_empty());
    }
}

#[test]
fn one_person_may_have_jira_asked_20_times_a_minute() {
    let watch = Watch::prepare(Edition::Cloud);
    let guess = || watch.try_add(NEW_ISSUE, json!({ "filters": { "jql": "assignee = someone" } }));
    assert_eq!(
        tally(&Vec::from_iter((0..21).map(|_| guess()))),
        json!({ "JQL_REJECTED": 20, "RATE_LIMITED": 1 })
    );
}

#[test]
fn the_form_keeps_the_query_that_jira_would_not_take() {
    let watch = Watch::prepare(Edition::Cloud);
    let tab = Tab::of(&watch.app, "lead@example.com");
    let page =
        tab.open(&format!("/admin/automations/new?connectionId={}&source={NEW_ISSUE}", watch.repository.id));
    let field = page.attributes("textarea", "name");
    let [field] = field.as_slice() else {
        panic!("a filter has a query and no payload to paste, but there is {field:?}")
    };
    let form = page.form("/admin/automations/new").set("name", "Agent issues").set("do", "save");
    let form = form.set("templateId", RECORD_EVENT).set(field, "labels = = agent");

    let refused = Page::of(&tab.submit(&form), 422);
    assert_eq!(refused.texts("[aria-invalid=true]"), ["labels = = agent"]);
    let form = form.set(field, "labels = agent");
    watch.jira.site().script.push_back(Mishap::Status("/search", 503));
    assert_eq!(Page::of(&tab.submit(&form), 422).texts("textarea"), ["labels = agent"]);
    tab.submit(&form).is(303);
}
