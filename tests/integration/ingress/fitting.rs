//! Default sizes and rates follow the sender, and those that a person chooses bind every sender.

use super::*;
use crate::files::Shell;
use crate::pages::tab::Tab;
use crate::support::fixtures::push;

const MB: usize = 1 << 20;

fn listen_with_defaults(app: &TestApp, endpoint: &Endpoint) -> String {
    let filters = json!({ "endpointId": endpoint.id });
    app.automation(json!({ "teamId": app.cast.team, "source": "inbound.event", "filters": filters }))
}

fn item_outcomes(reply: &Reply) -> Vec<String> {
    let answer = reply.is(202);
    let outcome = |item: &Value| item["outcome"].as_str().unwrap_or("duplicate").to_owned();
    answer["items"].as_array().unwrap().iter().map(outcome).collect()
}

#[test]
fn each_of_300_long_alerts_in_one_call_starts_once() {
    let app = TestApp::start();
    let endpoint = app.event_endpoint(json!({ "preset": "alertmanager" }));
    listen_with_defaults(&app, &endpoint);
    let call = endpoint.bearer(alert_group(300, 400));
    assert!(call.body.len() > 128 * 1024);

    assert_eq!(item_outcomes(&call.send()), ["STARTED"; 300]);
    assert_eq!(item_outcomes(&call.send()), ["duplicate"; 300]);
    assert_eq!(app.database.rows("runs"), 300);
}

#[test]
fn a_group_past_the_daily_cap_waits_and_none_of_it_is_dropped() {
    let app = TestApp::start();
    let endpoint = app.event_endpoint(json!({ "preset": "alertmanager" }));
    app.change_automation(&listen_with_defaults(&app, &endpoint), json!({ "maxRunsPerDay": 5 }));
    let call = endpoint.bearer(alert_group(1050, 10));

    // A busy machine may answer 503 while it still stores the group, and Alertmanager then sends it again.
    eventually("the group to be taken", || Some(call.send()).filter(|reply| reply.status != 503)).is(202);

    assert_eq!(["decisions", "runs", "holds"].map(|table| app.database.rows(table)), [1050, 5, 1045]);
}

#[test]
fn no_known_sender_starts_with_a_rate_and_each_has_room_for_its_bodies() {
    let app = TestApp::start();
    let presets = |names: &str| Vec::from_iter(names.split(' ').map(|name| json!({ "preset": name })));
    let mut widest = presets("alertmanager grafana gitlab sentry");
    widest.extend([
        json!({ "scheme": "github" }),
        json!({ "scheme": "shared-secret-header", "signatureHeader": "x-gitlab-token" }),
        json!({ "scheme": "bearer", "itemsPointer": "/alerts" }),
    ]);
    let mut bursts = presets("stripe shopify linear pagerduty jira standard-webhooks cloudevents supabase");
    bursts.extend([json!({ "scheme": "stripe" }), json!({ "scheme": "slack" })]);

    for (all, megabytes) in [(widest, 25), (bursts, 4)] {
        for members in all {
            let endpoint = app.event_endpoint(members.clone());
            assert_eq!(limits(&app, &endpoint), json!([0, true, megabytes * MB, true]), "{members}");
        }
    }
    let slack = json!({ "source": "slack", "filter": { "type": "event", "name": "message" } });
    assert_eq!(limits(&app, &app.trigger(&app.service(json!({})), slack)), json!([0, true, 4 * MB, true]));
}

#[test]
fn bursts_from_stripe_and_to_a_github_trigger_are_all_taken() {
    let app = TestApp::start();
    let (stripe, trigger) =
        (app.event_endpoint(json!({ "preset": "stripe" })), github_trigger(&app, json!({})));
    listen_with_defaults(&app, &stripe);
    let paid = |n| json!({ "id": format!("evt_{n}"), "type": "invoice.paid" }).to_string();

    let events = send_together((0..150).map(|n| stripe.timestamped("stripe-signature", paid(n))));
    let pushes =
        send_together((0..40).map(|n| trigger.github("push", push(&format!("b{n}"), "a").to_string())));

    assert_eq!([tally(&events), tally(&pushes)], [json!({ "STARTED": 150 }), json!({ "202": 40 })]);
}

#[test]
fn a_sender_that_does_not_come_back_is_known_on_any_route_until_a_person_chooses_a_limit() {
    let app = TestApp::start();
    let template = app.template(json!({}));
    let (plain, webhook) = (app.event_endpoint(json!({ "scheme": "bearer" })), app.webhook(&template));
    let hook = app.hook(&app.on_demand(&template));

    for (endpoint, rate, (header, value)) in [
        (&plain, 120, ("sentry-hook-resource", "issue")),
        (&hook, 60, ("user-agent", "Alertmanager/0.28.1")),
        (&webhook, 60, ("x-gitlab-event", "Push Hook")),
    ] {
        let burst = || {
            let replies =
                send_together((0..=rate).map(|_| endpoint.bearer(padded(20)).header(header, value)));
            replies.iter().filter(|reply| reply.status != 202).map(|reply| reply.status).collect::<Vec<_>>()
        };
        assert_eq!(burst(), [0; 0], "{header}");
        app.admin().patch(&endpoint_path(endpoint), json!({ "ratePerMinute": rate })).is(200);
        assert_eq!(burst(), [429], "{header}");
    }
    app.advance(MINUTE);
    let large = plain.bearer(padded(129 * 1024));
    large.clone().header("user-agent", "Grafana").send().is(202);
    large.send().refuses(413, "PAYLOAD_TOO_LARGE");
}

#[test]
fn a_full_queue_is_503_for_a_sender_that_retries_nothing_else() {
    let app = TestApp::start();
    let endpoint = app.event_endpoint(json!({ "preset": "alertmanager" }));
    app.on_event(&endpoint, json!({}), json!({ "whenLimited": "drop" }));
    app.set("limits.queueDepth", json!(1));
    let call = endpoint.bearer(alert_group(2, 0));

    let full = call.send();
    full.refuses(503, "UNAVAILABLE");
    assert!(full.header("retry-after").is_some());

    app.settle();
    assert_eq!(item_outcomes(&call.send()), ["duplicate", "STARTED"]);
}

#[test]
fn a_large_body_with_a_bad_proof_gets_the_answer_that_a_small_one_does() {
    let app = TestApp::start();
    let (endpoint, repository) = (app.event_endpoint(json!({ "preset": "alertmanager" })), app.repository());

    for (call, fault) in [
        (endpoint.with_secret("a guess").bearer(padded(MB)), "mismatch"),
        (repository.unsigned(padded(MB)), "missing"),
        (repository.with_secret("a guess").github("push", padded(MB)), "mismatch"),
    ] {
        assert_mentions(&call.send().refuses(401, "SIGNATURE_INVALID")["detail"], fault);
    }
}

#[test]
fn a_limit_follows_the_preset_until_it_is_chosen_and_null_gives_it_back() {
    let app = TestApp::start();
    let endpoint = app.event_endpoint(json!({ "maxBodyBytes": 5000 }));
    let changed = |members| {
        app.lead().patch(&endpoint_path(&endpoint), members).is(200);
        limits(&app, &endpoint)
    };

    assert_eq!(limits(&app, &endpoint), json!([120, true, 5000, false]));
    assert_eq!(changed(json!({ "preset": "alertmanager" })), json!([0, true, 5000, false]));
    assert_eq!(
        changed(json!({ "ratePerMinute": 7, "maxBodyBytes": null })),
        json!([7, false, 25 * MB, true])
    );
}

#[test]
fn the_page_and_the_files_keep_a_chosen_limit_apart_from_an_equal_default() {
    let app = TestApp::start();
    let endpoint = app.event_endpoint(json!({}));
    let (tab, page) = (Tab::of(&app, &app.cast.lead.email), format!("/endpoints/{}", endpoint.id));
    let form = || tab.open(&page).form_in("#limits");

    tab.submit(&form());
    assert_eq!(limits(&app, &endpoint), json!([120, true, 128 * 1024, true]));
    tab.submit(&form().set("ratePerMinute", "120"));
    assert_eq!(limits(&app, &endpoint), json!([120, false, 128 * 1024, true]));

    let shell = Shell::new(&app.database);
    let exported = String::from_iter(shell.export().into_values());
    assert!(exported.contains("ratePerMinute: 120") && !exported.contains("maxBodyBytes:"), "{exported}");
    tab.submit(&form().set("ratePerMinute", "").set("maxBodyKb", "64"));
    assert_eq!(limits(&app, &endpoint), json!([120, true, 64 * 1024, false]));
    shell.ok("apply exported");
    assert_eq!(limits(&app, &endpoint), json!([120, false, 128 * 1024, true]));
}
