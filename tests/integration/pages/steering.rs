//! Pauses, what is held, spend, alerts and chains of causes.

use super::tab::{Page, Tab, destination};
use crate::support::*;

fn steps() -> Value {
    json!([{ "id": "note", "kind": "note", "text": "Done" }])
}

/// Asks for a run that is held, and returns the decision's id.
fn hold(app: &TestApp, automation: &str) -> String {
    let reply = app.lead().post(&format!("/api/v1/automations/{automation}/run"), json!({}));
    assert_eq!(reply.outcome(), "HELD");
    id(&app.decisions()[0])
}

fn listed(page: &Page) -> Vec<String> {
    page.attributes("#list a.row-link", "id")
}

#[test]
fn a_pause_shows_to_whom_it_concerns_and_resumes_where_it_was_asked() {
    let app = TestApp::start();
    let automation = app.doing(steps(), json!({}));
    let [admin, lead, member, outsider] =
        ["admin", "lead", "member", "outsider"].map(|name| Tab::of(&app, &format!("{name}@example.com")));
    assert_eq!(member.open("/runs").texts(".pause-opener"), [""; 0]);

    let choice = lead.open(&lead.open("/runs?status=FAILED").attributes(".pause-opener", "hx-get")[0]);
    assert_eq!(choice.attributes("#pausable [name=teamId]", "value"), [app.cast.team.as_str()]);
    assert_eq!(choice.texts("#pausable form").len(), 1);
    assert_eq!(destination(&lead.submit(&choice.form("/pause"))), "/runs?status=FAILED");
    let held = hold(&app, &automation);

    let page = member.open("/held");
    assert!(page.text("#pauses").contains("is paused") && page.texts("main form[method=post]").is_empty());
    assert_eq!((listed(&page), page.text("[data-label=Goes]")), (vec![held], "when the pause ends".into()));
    assert_eq!(outsider.open("/held").texts("#pauses, #list tbody"), [""; 0]);

    admin.submit(&admin.open("/pause").form("/pause")).is(303);
    let page = outsider.open("/templates");
    assert!(page.text("#pauses").contains("Everything is paused") && page.texts("#pauses form").is_empty());
    assert_eq!(destination(&lead.submit(&lead.open("/templates").form("/resume"))), "/templates");
    let everything = admin.open("/runs").form("/resume").set("next", "//example.com");
    assert_eq!(destination(&admin.submit(&everything)), "/held");

    eventually("the held event to start", || app.runs().pop());
    assert_eq!(member.open("/held").texts("#pauses, #list tbody"), [""; 0]);
}

#[test]
fn held_events_are_discarded_singly_or_by_automation() {
    let app = TestApp::start();
    let [one, other] = [(); 2].map(|()| app.doing(steps(), json!({})));
    app.admin().post("/api/v1/pause", json!({})).is(200);
    let [first, second, third, kept] = [&one, &one, &one, &other].map(|automation| hold(&app, automation));
    let tab = Tab::of(&app, "lead@example.com");
    let (own, decision) = (format!("/held?automationId={one}"), format!("/admin/decisions/{first}"));
    assert_eq!(tab.open("/held").texts("#discard-all"), [""; 0]);

    let page = tab.open(&decision);
    assert!(page.text("#hold").contains("when the pause ends"));
    let page = tab.open(destination(&tab.submit(&page.form(&format!("{decision}/discard")))));
    assert_eq!(
        (page.text("h1 .badge"), page.text(".lede")),
        ("Discarded".into(), "Discarded by lead@example.com.".into())
    );

    let row = tab.open(&own).form(&format!("/admin/decisions/{second}/discard"));
    assert_eq!(destination(&tab.submit(&row)), own);
    let page = tab.open(&own);
    assert_eq!(listed(&page), [third]);

    let page = tab.open(destination(&tab.submit(&page.form("/held/discard"))));
    assert!(page.text("main").contains("Discarded 1 held event."));
    assert_eq!(listed(&page), [kept]);
}

#[test]
fn a_superseded_decision_links_to_the_one_that_took_its_place() {
    let app = TestApp::start();
    let hook = app.hook(&app.doing(steps(), json!({ "debounceSeconds": 600 })));
    let [older, newer] = [(); 2].map(|()| text(&hook.bearer("{}").send().is(202)["decisionId"]).to_owned());
    let tab = Tab::of(&app, "member@example.com");

    let page = tab.open(&format!("/admin/decisions/{older}"));

    assert_eq!(page.text("h1 .badge"), "Superseded");
    assert_eq!(page.attributes(".lede a", "href"), [format!("/admin/decisions/{newer}")]);
    assert_eq!(tab.open("/held").texts("[data-label=Goes]"), ["in 10 min"]);
}

#[test]
fn a_chain_links_to_each_run_in_it_and_marks_a_loop() {
    let app = TestApp::start();
    let recorder = app.recorder();
    let [first, second] =
        ["First", "Second"].map(|name| app.doing(json!([recorder.step("call")]), json!({ "name": name })));
    let caused = |automation: &str, call: usize| {
        let marker = recorder.await_calls(call + 1)[call].header("X-Sluicegate-Cause").to_owned();
        app.hook(automation).bearer("{}").header("X-Sluicegate-Cause", marker).send();
        app.decisions().remove(0)
    };
    let origin = format!("/runs/{}", app.start_run(&first, json!({})));
    let middle = format!("/runs/{}", text(&caused(&second, 0)["runId"]));
    let stopped = caused(&first, 1);
    let tab = Tab::of(&app, "member@example.com");

    assert_eq!(tab.open(&middle).attributes("#causes a.mono", "href"), [origin.as_str()]);
    let page = tab.open(&format!("/admin/decisions/{}", id(&stopped)));
    assert_eq!(page.attributes("#causes a.mono", "href"), [origin, middle]);
    assert_eq!(page.texts("#causes h3"), ["First", "Second", "First"]);
    assert_eq!(page.texts("#causes .badge"), ["The same automation", "Loop"]);
}

#[test]
fn spend_is_shown_by_month_day_and_automation_with_its_unsettled_part() {
    let app = TestApp::start();
    let organization = format!("/api/v1/organizations/{}", app.cast.organization);
    app.admin().patch(&organization, json!({ "monthlyBudgetUsd": 100 })).is(200);
    let costing = |script: &str, members: Value| {
        app.doing(json!([app.script(script, json!({ "maxCostUsd": 3, "costPointer": "/cost" }))]), members)
    };
    let known = costing(r#"echo '{"cost": 1}'"#, json!({ "name": "Known" }));
    let silent = costing("true", json!({ "name": "Silent", "monthlyBudgetUsd": 3.5 }));
    for automation in [&known, &silent] {
        app.start_run(automation, json!({}));
    }
    app.advance(DAY * 30);
    app.finished(&app.start_run(&known, json!({})));
    let tab = Tab::of(&app, "member@example.com");
    let figures = |page: &Page| page.texts(".stat-value");

    let april = tab.open("/spend");
    assert_eq!(
        (figures(&april), april.texts(".chart title").len()),
        (vec!["$1.00".into(), "$0.00".into()], 30)
    );
    assert_eq!(april.attributes("[name=month] option", "value")[1], "2026-03");

    let march = tab.open("/spend?month=2026-03");
    assert_eq!(figures(&march), ["$4.00", "$3.00"]);
    assert_eq!(march.texts(".chart title")[9], "10 March: $4.00, of which $3.00 unsettled");
    assert_eq!(march.attributes(".chart-settled, .chart-unsettled", "height"), ["25.00%", "75.00%"]);
    assert_eq!(march.texts("#by-automation .row-link"), ["Silent", "Known"]);
    assert_eq!(march.attributes("#by-automation .meter.tone-warn", "max"), ["3.5"]);
    assert!(march.text("#organizations").contains("$4.00 of $100.00"));

    assert_eq!(figures(&tab.open(&format!("/spend?month=2026-03&automationId={known}"))), ["$1.00", "$0.00"]);
    assert_eq!(figures(&Tab::of(&app, "outsider@example.com").open("/spend?month=2026-03")), ["$0.00"; 2]);
    assert!(Page::of(&tab.get("/spend?month=March"), 400).text("main").contains("such as 2026-03"));
}

#[test]
fn alerts_are_counted_on_every_page_and_lead_to_their_matter() {
    let app = TestApp::start();
    let run = app.start_steps(json!([{ "id": "ask", "kind": "approval" }]), json!({}));
    app.waiting(&run, "APPROVAL");
    let [lead, member, outsider] =
        ["lead", "member", "outsider"].map(|name| Tab::of(&app, &format!("{name}@example.com")));
    let count = |tab: &Tab| tab.open("/templates").text("#open-alerts");
    assert_eq!([&lead, &member, &outsider].map(count), ["1", "1", ""]);
    assert_eq!(member.open("/alerts").texts("main form"), [""; 0]);

    let page = lead.open("/alerts");
    assert_eq!(page.attributes("#list .row-link", "href"), [format!("/runs/{run}")]);
    let alert = listed(&page).remove(0);
    let page = lead.open(destination(&lead.submit(&page.form(&format!("/alerts/{alert}/dismiss")))));

    assert_eq!((listed(&page).len(), count(&member)), (0, String::new()));
    assert_eq!(listed(&lead.open("/alerts?dismissed=true")), [alert]);
    assert_eq!(app.run(&run)["waitingFor"], "APPROVAL");
}
