//! A GitHub App's installation that is deleted, suspended or loses repositories, and its coming back.

use super::*;
use crate::support::github::FakeGithub;

fn installation(id: u64, minute: u32) -> Value {
    let at = format!("2026-03-10T11:{minute:02}:00Z");
    json!({ "id": id, "account": { "login": "Example" }, "repository_selection": "selected", "updated_at": at })
}

fn tell(to: &Endpoint, action: &str, installation: Value, names: &[&str]) {
    let (event, list) = match action {
        "added" | "removed" => ("installation_repositories", format!("repositories_{action}")),
        _ => ("installation", "repositories".to_owned()),
    };
    let mut body = json!({ "action": action, "installation": installation });
    body[list] = names.iter().map(|name| json!({ "id": if *name == "shop" { 4242 } else { 7 }, "full_name": format!("example/{name}") })).collect();
    to.github(event, body.to_string()).send().is(202);
}

/// "active", or why the repository is not.
fn state(app: &TestApp, repository: &Endpoint) -> String {
    let view = app.lead().get(&format!("/api/v1/connections/{}", repository.id)).is(200);
    view["retired"].as_str().unwrap_or(if view["active"] == true { "active" } else { "off" }).to_owned()
}

fn switch(app: &TestApp, repository: &Endpoint, active: bool) {
    app.lead().patch(&format!("/api/v1/connections/{}", repository.id), json!({ "active": active })).is(200);
}

#[test]
fn a_suspension_is_audited_explained_and_told_and_ends_by_itself() {
    let app = TestApp::start();
    let (shop, site) = (app.repository(), app.repository_at("https://github.com/example/site"));
    let elsewhere = ["https://github.com/other/shop", "https://git.example.com/example/shop"]
        .map(|url| app.repository_at(url));
    let (automation, github) = (
        app.on_failure(&shop, json!({})),
        app.endpoint("/api/v1/app-secrets", json!({ "host": "github.com" })),
    );
    switch(&app, &site, false);
    let audited = || app.admin().items("/api/v1/audit?limit=1").remove(0).to_string();

    // A repository's leads have the secret of its own URL, so what comes there is not believed.
    tell(&shop, "suspend", installation(5, 1), &[]);
    assert_eq!(state(&app, &shop), "active");
    for _ in 0..2 {
        tell(&github, "suspend", installation(5, 1), &[]);
    }

    assert_eq!(
        [&shop, &site, &elsewhere[0], &elsewhere[1]].map(|it| state(&app, it)),
        ["INSTALLATION_SUSPENDED", "off", "active", "active"]
    );
    assert!(audited().contains("after the GitHub App's installation was suspended"), "{}", audited());
    assert_eq!(app.open_alerts(), ["RETIRED"]);
    assert_mentions(&app.lead().items("/api/v1/alerts")[0]["text"], "example/shop is inactive, because");
    let why = app.lead().get(&format!("/api/v1/automations/{automation}/why-not")).is(200).to_string();
    assert!(
        why.contains("installation was suspended") && why.contains("Unsuspend the installation"),
        "{why}"
    );
    let covering = |patterns: &str| {
        let members = json!({ "teamId": app.cast.team, "repositoryPatterns": [patterns], "mode": "observe" });
        let when = json!({ "source": "github.event", "filters": { "events": ["push"] } });
        let id = app.automation(with(members, when));
        app.lead().get(&format!("/api/v1/automations/{id}/why-not")).is(200).to_string()
    };
    assert!(covering("*/shop").contains("The App has lost 1 of the 3"));
    assert_eq!(column(&app.lead().get("/api/v1/overview").is(200)["needs"], "kind"), json!(["RETIRED"]));
    let missed = shop.fail(1, "main", "a");
    assert_mentions(&missed.json["reason"], "installation was suspended");

    tell(&github, "unsuspend", installation(5, 2), &[]);
    // GitHub is asked again for a delivery that failed, which then comes after a later one.
    tell(&github, "suspend", installation(5, 1), &[]);

    assert_eq!([&shop, &site].map(|it| state(&app, it)), ["active", "off"]);
    assert!(audited().contains("switched on") && app.open_alerts().is_empty(), "{}", audited());
    app.lead()
        .post(&format!("/api/v1/deliveries/{}/replay", text(&missed.json["deliveryId"])), json!({}))
        .is(200);
    assert_eq!(app.only_run()["status"], "SUCCESS");
}

#[test]
fn only_the_repositories_that_the_app_lost_are_retired_until_it_has_them_again() {
    let (app, host) = (TestApp::start(), FakeGithub::start());
    let [shop, site] =
        ["shop", "site"].map(|name| app.repository_at(&format!("{}/example/{name}", host.url)));
    let github = app.endpoint("/api/v1/app-secrets", json!({ "host": host.url }));
    let (removed, deleted) = ("REMOVED_FROM_INSTALLATION", "INSTALLATION_DELETED");

    for (minute, (action, id, names, expected)) in (1..).zip([
        ("removed", 5, vec!["site"], ["active", removed]),
        ("suspend", 5, vec![], ["INSTALLATION_SUSPENDED", removed]),
        ("unsuspend", 5, vec![], ["active", removed]),
        ("added", 5, vec!["site"], ["active", "active"]),
        ("deleted", 5, vec!["shop", "site"], [deleted, deleted]),
        ("created", 6, vec!["shop"], ["active", deleted]),
        ("deleted", 5, vec!["shop", "site"], ["active", deleted]),
    ]) {
        tell(&github, action, installation(id, minute), &names);
        assert_eq!([&shop, &site].map(|it| state(&app, it)), expected, "after {action}");
        assert_eq!(app.open_alerts().len(), usize::from(expected != ["active"; 2]), "after {action}");
    }
    switch(&app, &site, true);
    assert_eq!((state(&app, &site), app.open_alerts().len()), ("active".to_owned(), 0));

    // With a token for its host and a webhook of its own, it does not need the App.
    host.connect(&app);
    shop.fail(1, "main", "a").is(202);
    tell(&github, "deleted", installation(6, 30), &["shop", "site"]);
    assert_eq!([&shop, &site].map(|it| state(&app, it)), ["active", deleted]);
}
