//! The migration of limits and keys. Each test puts rows back into their earlier form, and migrates them again.

use super::*;

fn migrate_again(app: &mut TestApp) {
    app.database.execute(match app.database.url() {
        None => include_str!("../../../migrations/sqlite/0019_sender_limits/up.sql"),
        Some(_) => include_str!("../../../migrations/postgres/0019_sender_limits/up.sql"),
    });
    app.restart();
}

#[test]
fn a_stored_default_follows_the_sender_and_a_chosen_limit_stays() {
    let mut app = TestApp::start();
    let alerts = || app.event_endpoint(json!({ "preset": "alertmanager" }));
    let chosen_later = alerts();
    app.lead().patch(&endpoint_path(&chosen_later), json!({ "ratePerMinute": 120 })).is(200);
    let cases = [
        (alerts(), (120, 131_072), json!([0, true, 26_214_400, true])),
        (alerts(), (1200, 131_072), json!([1200, false, 26_214_400, true])),
        (chosen_later, (120, 131_072), json!([120, false, 26_214_400, true])),
        (app.event_endpoint(json!({})), (120, 131_072), json!([120, true, 131_072, true])),
        (
            app.event_endpoint(json!({ "preset": "supabase" })),
            (120, 4_194_304),
            json!([120, false, 4_194_304, true]),
        ),
        (github_trigger(&app, json!({})), (30, 26_214_400), json!([0, true, 26_214_400, true])),
        (github_trigger(&app, json!({})), (31, 262_144), json!([31, false, 262_144, false])),
    ];
    for (endpoint, (rate, size), _) in &cases {
        let door =
            json!({ "ratePerMinute": rate, "maxBodyBytes": size, "allowedNetworks": [], "keepBodies": true });
        app.database
            .execute(&format!("UPDATE endpoints SET door = '{door}' WHERE address = '{}'", endpoint.id));
    }

    migrate_again(&mut app);

    for (endpoint, stored, expected) in &cases {
        assert_eq!(&limits(&app, endpoint), expected, "{stored:?}");
    }
}

#[test]
fn a_body_that_started_a_run_is_still_known_and_only_under_its_own_type() {
    let mut app = TestApp::start();
    let endpoint = app.event_endpoint(json!({ "preset": "shopify" }));
    let without_ids = app.event_endpoint(json!({ "preset": "shopify" }));
    for (endpoint, delivery) in [(&endpoint, "w1"), (&without_ids, "")] {
        app.on_event(endpoint, json!({}), json!({}));
        assert_eq!(shopify(endpoint, "orders/create", delivery).send().outcome(), "STARTED");
    }
    app.settle();
    app.database.execute(
        "UPDATE marks SET key = REPLACE(key, '|orders/create', '') WHERE key LIKE 'subject|%';
         UPDATE decisions SET dedupe_key = REPLACE(dedupe_key, '|orders/create', '')",
    );

    migrate_again(&mut app);

    for (endpoint, topic, delivery, outcome) in [
        (&endpoint, "orders/create", "w1", "duplicate"),
        (&endpoint, "orders/create", "w2", "SUPPRESSED_SAME_SUBJECT"),
        (&endpoint, "orders/paid", "w3", "STARTED"),
        (&without_ids, "orders/create", "", "duplicate"),
        (&without_ids, "orders/paid", "", "STARTED"),
    ] {
        assert_eq!(
            shopify(endpoint, topic, delivery).to(&app).send().outcome(),
            outcome,
            "{topic} {delivery}"
        );
    }
}
