//! Asking about one event.

use super::*;

#[test]
fn an_event_is_found_by_whatever_it_goes_by() {
    let app = TestApp::start();
    let repository = app.repository();
    let automation = app.on_failure(&repository, json!({}));
    let started = repository.fail(1, "main", "a").is(202);
    let sent = repository.failure(2, "main", "b");
    let dropped = sent.send().is(202);
    repository.github("push", fixtures::push("main", "b").to_string()).send().is(202);
    let push = repository.github("push", fixtures::push("main", "c").to_string()).send().is(202);
    repository.fail(3, "other", "d").is(202);
    let elsewhere = app.event_endpoint(json!({})).emit(order(7)).is(202);
    app.settle();
    let ask = |name: &str| {
        let name = String::from_iter(form_urlencoded::byte_serialize(name.as_bytes()));
        why_not(&app, &automation, &format!("?event={name}"))
    };

    let (commit, delivery) = (fixtures::commit("b"), text(&dropped["deliveryId"]));
    let pasted = format!("{}/deliveries/{delivery}", app.url);
    let typed = format!(" `{}` ", commit[..7].to_uppercase());
    for name in [
        delivery,
        text(&dropped["decisionId"]),
        sent.header_value("x-github-delivery"),
        &commit,
        &typed,
        &pasted,
    ] {
        let answer = ask(name);
        assert_eq!(answer["items"][0]["cause"], "SUPPRESSED_COOLDOWN", "{name}");
        assert_eq!(groups(&answer), json!([["SUPPRESSED_COOLDOWN", 1]]), "{name}");
    }
    for (name, words) in [
        (text(&started["runId"]), "started a run, which succeeded"),
        (text(&push["deliveryId"]), "not a workflow run"),
        (text(&elsewhere["deliveryId"]), "not where this automation listens"),
        ("no-such-thing", "No event in the log goes by"),
    ] {
        assert_mentions(&ask(name)["items"][0]["finding"], words);
    }
    let hidden = format!("/api/v1/automations/{automation}/why-not?event={}", text(&elsewhere["deliveryId"]));
    assert_eq!(app.partner().get(&hidden).is(200)["items"][0]["cause"], "NOTHING_ARRIVED");

    app.database.execute("DELETE FROM deliveries");
    app.advance(HOUR);
    assert_eq!(act(&app, &ask(&commit)["items"][0])[0]["outcome"], "STARTED");
}

#[test]
fn one_alert_of_a_group_is_answered_for_on_the_page_and_its_button_leads_back_there() {
    let app = TestApp::start();
    let (endpoint, automation) = on_critical_alerts(&app, json!({}));
    notify(&endpoint, &[alert(1, 0, "critical"), alert(2, 0, "warning"), alert(3, 0, "warning")]);
    app.change_automation(&automation, json!({ "filters": firing(&endpoint, &["critical", "warning"]) }));
    let tab = Tab::of(&app, "lead@example.com");

    let page = tab.open(&format!("/admin/automations/{automation}/why-not?event=disk2.0"));
    assert!(page.text("#answer").contains("Disk2.0") && page.text("#answer").contains("this would pass now"));
    let replayed = tab.submit(&page.form_in("#answer form"));

    assert!(tab.open(crate::pages::tab::destination(&replayed)).text("#answer").contains("started a run"));
    assert_eq!(groups(&why_not(&app, &automation, "")), json!([["FILTERED", 1], ["STARTED", 2]]));
}
