//! Calls to what is switched off, how calls were let in, and what is offered when bodies are not kept.

use super::*;
use crate::pages::tab::Tab;

fn replay(app: &TestApp, delivery: &Value) -> Value {
    let replayed = app.lead().post(&format!("/api/v1/deliveries/{}/replay", id(delivery)), json!({}));
    replayed.is(200)["items"][0].clone()
}

#[test]
fn a_verified_call_to_what_is_off_is_logged_and_a_replay_starts_its_one_run() {
    let app = TestApp::start();
    let (trigger, webhook) =
        (app.trigger(&app.service(json!({})), json!({})), app.webhook(&app.template(json!({}))));
    let hook = app.hook(&app.on_demand(RECORD_EVENT));
    let (endpoint, repository) = (app.event_endpoint(json!({})), app.repository());
    app.on_event(&endpoint, json!({}), json!({}));
    app.on_failure(&repository, json!({}));
    let of_automation = |its: &Endpoint| format!("automations/events/{}", text(&its.view["automationId"]));

    for (thing, switch, call, status, result) in [
        (of_automation(&trigger), "enabled", trigger.generic("{}"), 404, "DISABLED"),
        (of_automation(&webhook), "enabled", webhook.unsigned("{}"), 409, "DISABLED"),
        (of_automation(&hook), "enabled", hook.bearer("{}"), 409, "DISABLED"),
        (
            format!("endpoints/{}", endpoint.id),
            "enabled",
            endpoint.autoswe(r#"{"type": "paid"}"#),
            409,
            "SWITCHED_OFF",
        ),
        (
            format!("connections/{}", repository.id),
            "active",
            repository.failure(1, "main", "a"),
            202,
            "SWITCHED_OFF",
        ),
    ] {
        let set = |on: bool| app.admin().patch(&format!("/api/v1/{thing}"), json!({ switch: on })).is(200);
        let decided = app.decisions().len();
        set(false);
        call.send().is(status);
        let logged = app.last_delivery();
        assert_eq!((text(&logged["result"]), &logged["canReplay"]), (result, &json!(false)), "{thing}");
        assert_eq!(app.decisions().len(), decided);

        set(true);

        assert_eq!(app.last_delivery()["canReplay"], true);
        assert_eq!(replay(&app, &logged)["outcome"], "STARTED", "{thing}");
        assert_eq!(replay(&app, &logged)["result"], "DUPLICATE", "{thing}");
    }
    assert_eq!(app.settle().len(), 5);
}

#[test]
fn a_disabled_trigger_answers_as_no_trigger_does_and_logs_no_stranger() {
    let app = TestApp::start();
    let trigger = app.trigger(&app.service(json!({})), json!({ "source": "slack", "filter": { "type": "command", "name": "/ask" }, "secret": "issued-by-slack" }));
    app.change_automation(text(&trigger.view["automationId"]), json!({ "enabled": false }));
    let mut nowhere = trigger.clone();
    nowhere.url = trigger.url.replace(&trigger.id, "trg_0000000000000000");
    let answers = |call: fn(&Endpoint) -> Request| {
        let [off, missing] = [&trigger, &nowhere].map(|to| call(to).send());
        assert_eq!((off.status, &off.text), (missing.status, &missing.text));
        off.status
    };

    assert_eq!(answers(|to| to.unsigned("{}")), 404);
    assert_eq!(answers(|to| to.with_secret("wrong").slack("{}")), 404);
    assert_eq!(answers(|to| to.unsigned(" ".repeat(300 * 1024))), 413);
    assert_eq!(app.database.rows("deliveries"), 0);
    assert_eq!(answers(|to| to.slack("command=%2Fask&text=why&trigger_id=1").form_encoded()), 404);
    assert_eq!(app.database.rows("deliveries"), 1);
}

#[test]
fn a_delivery_says_how_it_was_let_in_at_the_time() {
    let app = TestApp::start();
    let template = app.template(json!({}));
    let (webhook, called) = (app.webhook(&template), app.on_demand(RECORD_EVENT));
    let open = app.event_endpoint(json!({ "hook": { "id": "open", "proofs": [] } }));
    webhook.unsigned("{}").send().is(202);
    let rotate = format!("/api/v1/workflow-templates/{template}/webhook/signing-secret/rotate");
    let signing = webhook.with_secret(text(&app.lead().post(&rotate, json!({})).is(200)["secret"]));
    signing.autoswe("{}").send().is(202);
    signing.unsigned("{}").send().is(202);
    app.hook(&called).bearer("{}").send().is(202);
    open.unsigned("{}").send().is(200);
    app.start_run(&called, json!({}));

    let tab = Tab::of(&app, &app.cast.lead.email);
    let shown = |delivery: &Value| {
        let title = tab.open(&format!("/deliveries/{}", id(delivery))).text("#admission h3");
        format!("{} {title}", text(&delivery["admission"]))
    };
    assert_eq!(
        Vec::from_iter(app.lead().items("/api/v1/deliveries").iter().rev().map(shown)),
        [
            "SECRET_URL Unsigned",
            "SIGNATURE Verified",
            "SECRET_URL Unsigned",
            "SECRET Secret accepted",
            "OPEN Not checked",
            "INTERNAL Received"
        ]
    );
}

#[test]
fn without_bodies_nothing_is_offered_that_would_fail() {
    let app = TestApp::start();
    let endpoint = app.event_endpoint(json!({ "keepBodies": false }));
    let template = app.template(json!({ "steps": [crate::runs::note("note", "{{payload.n}}")] }));
    let automation = app.on_event(
        &endpoint,
        json!({}),
        json!({ "maxRunsPerDay": 1, "whenLimited": "drop", "templateId": template }),
    );
    let outcomes = [1, 2].map(|n| endpoint.emit(json!({ "type": "paid", "n": n })).outcome());
    assert_eq!(outcomes, ["STARTED", "SUPPRESSED_DAILY_CAP"]);
    let (run, dropped, delivery) = (app.only_run(), app.decisions().remove(0), app.last_delivery());

    assert_eq!(
        [&dropped["canRetry"], &delivery["canReplay"], &automation_view(&app, &automation)["canReplay"]],
        [false; 3]
    );
    decide_again(&app, &dropped).refuses(409, "NOT_RETRYABLE");
    let tab = Tab::of(&app, &app.cast.lead.email);
    for page in [
        format!("/admin/decisions/{}", id(&dropped)),
        format!("/deliveries/{}", id(&delivery)),
        format!("/admin/automations/{automation}"),
        format!("/admin/automations/{automation}/why-not"),
        format!("/runs/{}", id(&run)),
    ] {
        let shown = tab.open(&page);
        let offers =
            shown.texts("[action$='/retry'], [action$='/replay'], [href*='/replay'], [action$='/again']");
        assert_eq!(offers, [""; 0], "{page}");
        let words = shown.text("main");
        assert!(words.contains("not kept") || words.contains("no bod"), "{page} does not say why: {words}");
    }
}
