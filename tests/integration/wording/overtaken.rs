//! Taking an event again that a newer one has overtaken.

use super::*;

#[test]
fn a_superseded_push_is_decided_again_only_after_a_warning_that_names_the_newer_one() {
    let app = TestApp::start();
    let repository = app.repository();
    let automation = on_push(&app, &repository, json!({ "debounceSeconds": 60 }));
    let older = send_push(&app, &repository, "main", "a")["decisionId"].clone();
    let newer = send_push(&app, &repository, "main", "b")["decisionId"].clone();
    let newer_as = |outcome: &str| json!({ "decisionId": newer, "summary": "push on main at bbbbbbb", "outcome": outcome });
    assert_eq!(app.decision(&older)["overtakenBy"], newer_as("HELD"));

    app.advance(Duration::from_secs(61));
    eventually("the newer push to start", || (app.decision(&newer)["outcome"] == "STARTED").then_some(()));
    app.settle();
    assert_eq!(app.decisions()[1]["overtakenBy"], newer_as("STARTED"));

    let (tab, path) = (Tab::of(&app, "lead@example.com"), format!("/admin/decisions/{}", text(&older)));
    let in_list = format!("/admin/automations/{automation}/decisions/{}/retry", text(&older));
    for (page, action) in
        [(path.clone(), format!("{path}/retry")), (format!("/admin/automations/{automation}"), in_list)]
    {
        let page = tab.open(&page);
        let question = page.attributes(&format!("form[action='{action}']"), "data-confirm");
        assert!(question[0].contains("push on main at bbbbbbb"), "{question:?}");
        // This is what a page sends that was opened before the newer push came.
        assert_eq!(destination(&tab.submit(&page.form(&action).set("warned", ""))), path);
    }
    assert_eq!(app.decisions().len(), 2);

    let page = tab.open(&path);
    assert_eq!(page.attributes("#overtaken a", "href"), [format!("/admin/decisions/{}", text(&newer))]);
    tab.submit(&page.form(&format!("{path}/retry"))).is(303);
    assert_eq!(app.decisions().len(), 3);
}

#[test]
fn a_replay_warns_of_newer_starts_in_the_same_scope_only() {
    let app = TestApp::start();
    let repository = app.repository();
    let automation = on_push(&app, &repository, json!({ "enabled": false }));
    let missed = [("main", "a"), ("main", "b"), ("release", "c")].map(|(branch, seed)| {
        send_push(&app, &repository, branch, seed);
        id(&app.last_delivery())
    });
    app.change_automation(&automation, json!({ "enabled": true }));
    let overtaken = |delivery: &str| {
        app.lead().get(&format!("/api/v1/deliveries/{delivery}")).is(200)["overtaken"].clone()
    };
    let replay =
        |delivery: &str| app.lead().post(&format!("/api/v1/deliveries/{delivery}/replay"), json!({})).is(200);

    // The older push starts later, which does not make it the newer event.
    assert_eq!(replay(&missed[0])["items"][0]["outcome"], "STARTED");
    assert_eq!(overtaken(&missed[1]), Value::Null);

    send_push(&app, &repository, "main", "d");
    assert_eq!(overtaken(&missed[1])[0]["overtakenBy"]["summary"], "push on main at ddddddd");
    assert_eq!([overtaken(&missed[0]), overtaken(&missed[2])], [Value::Null, Value::Null]);

    let (tab, path) = (Tab::of(&app, "lead@example.com"), format!("/deliveries/{}", missed[1]));
    let preview = tab.open(&format!("/admin/automations/{automation}/replay")).text("#overtaken");
    assert!(preview.contains("at bbbbbbb") && preview.contains("at ddddddd"), "{preview}");
    let page = tab.open(&path);
    assert_eq!(page.texts("#overtaken a"), ["push on main at ddddddd"]);
    tab.submit(&page.form(&format!("{path}/replay")).set("warned", "")).is(303);
    assert_eq!(app.settle().len(), 2);

    let taken = &replay(&missed[1])["items"][0];
    assert_eq!([&taken["outcome"], &taken["overtakenBy"]["summary"]], ["STARTED", "push on main at ddddddd"]);
}
