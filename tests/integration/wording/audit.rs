//! The sentences of the audit log.

use regex::Regex;

use super::*;

/// Makes changes as an admin, and notes each one whose entry does not read as expected.
struct Auditor<'a> {
    app: &'a TestApp,
    wrong: Vec<String>,
}

impl Auditor<'_> {
    /// `call` is a method and a path below `/api/v1/`.
    #[track_caller]
    fn does(&mut self, call: &str, body: Value, expected: &str) -> Value {
        let (method, path) = call.split_once(' ').unwrap();
        let reply = self.app.admin().request(method, &format!("/api/v1/{path}"), body).send();
        assert!(reply.status < 300, "{call} answered {}", reply.text);
        self.reads(expected);
        reply.json
    }

    fn reads(&mut self, expected: &str) {
        let latest = self.app.admin().items("/api/v1/audit?limit=1").remove(0);
        if latest["summary"] != expected {
            self.wrong.push(format!("expected: {expected}\n   found: {}", text(&latest["summary"])));
        }
    }
}

fn change_people(audit: &mut Auditor<'_>) {
    let made = "created the organization Acme with a monthly budget of $7.66";
    let acme =
        id(&audit.does("POST organizations", json!({ "name": "Acme", "monthlyBudgetUsd": 7.661_635 }), made));
    let raised = "changed the monthly budget of the organization Acme from $7.66 to $20.00";
    audit.does(&format!("PATCH organizations/{acme}"), json!({ "monthlyBudgetUsd": 20 }), raised);
    let team = json!({ "name": "Payments", "organizationId": acme });
    let team = id(&audit.does("POST teams", team, "created the team Payments in Acme"));
    let max = json!({ "email": "max@example.com", "password": PASSWORD });
    let max = id(&audit.does("POST users", max, "added max@example.com as a user"));
    let (members, role) =
        (format!("POST teams/{team}/members"), |role: &str| json!({ "userId": max, "role": role }));
    audit.does(&members, role("LEAD"), "added max@example.com to Payments as a lead");
    audit.does(&members, role("MEMBER"), "changed max@example.com from lead to member of Payments");
    audit.does(
        &format!("DELETE teams/{team}/members/{max}"),
        Value::Null,
        "removed max@example.com, a member, from Payments",
    );
    audit.does(&format!("PATCH users/{max}"), json!({ "admin": true }), "made max@example.com an admin");
    audit.does(&format!("DELETE users/{max}"), Value::Null, "removed the user max@example.com");
    audit.does("POST tokens", json!({ "name": "CI" }), "created the API token “CI”");

    let cap = "changed the setting “Highest daily cap” for Payments from its inherited value to 20";
    audit.does("PUT settings/limits.maxRunsPerDay", json!({ "value": 20, "teamId": team }), cap);
    let prices = "changed the setting “Model prices” for everyone from its default (none) to small at $0.25 in and $1.25 out (cache read $0.03)";
    audit.does(
        "PUT settings/ai.prices",
        json!({ "value": { "small": { "input": 0.25, "output": 1.25, "cacheRead": 0.03 } } }),
        prices,
    );
    let secret = json!({ "name": "KEY", "origin": "https://example.com", "value": "team-secret" });
    audit.does(&format!("POST teams/{team}/secrets"), secret, "created the secret “KEY” for Payments");
    let command = id(&audit.does(
        "POST commands",
        json!({ "name": "deploy", "argv": ["true"] }),
        "created the command “deploy”",
    ));
    let granted = "changed the command “deploy”: the time limit from 1 hour to 90 seconds; the granted teams from none to Payments";
    audit.does(
        &format!("PATCH commands/{command}"),
        json!({ "teamIds": [team], "timeoutSeconds": 90 }),
        granted,
    );
    audit.does(
        &format!("PATCH teams/{team}"),
        json!({ "name": "Billing" }),
        "renamed the team Payments to Billing",
    );
    audit.does("POST pause", json!({}), "paused everything");
    audit.does("POST resume", json!({}), "resumed everything");
}

fn change_connections(audit: &mut Auditor<'_>, recorder: &Recorder) {
    let (app, url) = (audit.app, &recorder.url);
    let (team, origin) = (&app.cast.team, url::Url::parse(url).unwrap().origin().ascii_serialization());
    audit.does("PUT integrations/slack", json!({ "baseUrl": url, "secret": "first" }), "connected Slack");
    audit.does(
        "PUT integrations/slack",
        json!({ "baseUrl": url, "secret": "second" }),
        "replaced the secret of Slack",
    );
    let host = json!({ "url": origin, "kind": "gitea", "token": "host-token" });
    audit.does(
        "POST git-hosts",
        host,
        &format!("connected the git host {}", origin.trim_start_matches("http://")),
    );
    let mailbox = json!({ "name": "Legal", "provider": "IMAP", "host": "127.0.0.1", "username": "legal", "secret": "hunter2" });
    audit.does("POST mailboxes", mailbox, "created the mailbox “Legal”");
    crate::backups::connect_identity_provider(app);
    audit.reads("set up single sign-on through Acme ID");
    let callback = json!({ "name": "Tracker", "url": url });
    audit.does(
        &format!("POST teams/{team}/callback-endpoints"),
        callback,
        "created the callback endpoint “Tracker” for My team",
    );
    let destination = json!({ "kind": "webhook", "target": url });
    audit.does(
        &format!("PUT teams/{team}/alert-destination"),
        destination,
        &format!("had the alerts of My team sent to {origin}"),
    );
    app.lead().post(&format!("/api/v1/teams/{team}/alert-destination/test"), json!({})).is(202);
    let sent = eventually("the test alert to be sent", || {
        app.lead()
            .items(&format!("/api/v1/teams/{team}/messages"))
            .pop()
            .filter(|message| message["status"] == "DELIVERED")
    });
    audit.does(
        &format!("POST teams/{team}/messages/{}/redeliver", id(&sent)),
        json!({}),
        "sent an outgoing message of My team again",
    );
    audit.does("POST workspaces", json!({ "name": "main" }), "created the workspace “main”");
    let service = id(&audit.does(
        "POST services",
        json!({ "name": "robot", "teamId": team }),
        "created the service “robot” for My team",
    ));
    app.trigger(&service, json!({ "name": "Nightly" }));
    audit.reads("created the trigger “Nightly”");
}

fn change_automations(audit: &mut Auditor<'_>) {
    let app = audit.app;
    let template = app.template(json!({ "name": "Ask", "steps": [{ "id": "ask", "kind": "approval" }] }));
    audit.reads("created the template “Ask”");
    app.webhook(&template);
    audit.reads("created the webhook of the template “Ask”");
    let repository = app.repository();
    audit.reads(&format!("shared the repository {REPOSITORY} with Partners"));
    let automation = app.on_failure(&repository, json!({ "name": "Triage" }));
    audit.reads(&format!("created the automation “Triage” for {REPOSITORY}"));
    let edit = format!("PATCH automations/events/{automation}");
    let changed = "changed the template of the automation “Triage” from “record-event” to “Ask”";
    audit.does(&edit, json!({ "templateId": template }), changed);

    let run = text(&repository.fail(1, "main", "a").is(202)["runId"]).to_owned();
    app.waiting(&run, "APPROVAL");
    let approved =
        "approved the step “ask” of the run of “Triage” for “CI failed on main at aaaaaaa”, saying “Fine”";
    audit.does(&format!("POST runs/{run}/approve"), json!({ "comment": "Fine" }), approved);
    let dropped = app.decision(&repository.fail(2, "main", "b").is(202)["decisionId"]);
    let decided = "decided “CI failed on main at bbbbbbb” for “Triage” again, and no run started";
    audit.does(
        &format!("POST automations/events/{automation}/fires/{}/retry", id(&dropped)),
        json!({}),
        decided,
    );
    let replayed = "replayed the delivery “CI failed on main at bbbbbbb”, which started no run";
    audit.does(&format!("POST deliveries/{}/replay", text(&dropped["deliveryId"])), json!({}), replayed);
    audit.does(&edit, json!({ "enabled": false }), "switched off the automation “Triage”");

    let orders = app.event_endpoint(
        json!({ "name": "Orders", "preset": "mongodb", "rules": [{ "event": "order.placed" }] }),
    );
    let ruled =
        "changed the rules of the endpoint “Orders” from 1 rule (order.placed) to 1 rule (order.paid)";
    audit.does(
        &format!("PATCH endpoints/{}", orders.id),
        json!({ "rules": [{ "event": "order.paid" }] }),
        ruled,
    );

    let [stripe, shop] = ["Stripe", "Shop"].map(|name| app.event_endpoint(json!({ "name": name })));
    let listener = app.on_event(&stripe, json!({}), json!({ "name": "Orders" }));
    let moved = "changed the events of the automation “Orders” from “when any event arrives from Stripe” to “when any event arrives from Shop”";
    let filters = json!({ "source": "inbound.event", "filters": { "endpointId": shop.id } });
    audit.does(&format!("PATCH automations/events/{listener}"), filters, moved);
    audit.does(
        &format!("DELETE endpoints/{}", stripe.id),
        Value::Null,
        "deleted the endpoint “Stripe” of My team",
    );
    audit.does(
        &format!("PATCH workflow-templates/{template}"),
        json!({ "name": "Confirm" }),
        "renamed the template “Ask” to “Confirm”",
    );
}

fn summaries(app: &TestApp) -> Vec<String> {
    app.admin()
        .items("/api/v1/audit?limit=500")
        .iter()
        .map(|entry| text(&entry["summary"]).to_owned())
        .collect()
}

#[test]
fn a_change_of_every_kind_reads_as_a_sentence_with_the_names_of_its_time() {
    let app = TestApp::start();
    let (recorder, mut audit) = (app.recorder(), Auditor { app: &app, wrong: Vec::new() });
    change_people(&mut audit);
    change_connections(&mut audit, &recorder);
    change_automations(&mut audit);
    assert!(audit.wrong.is_empty(), "{}", audit.wrong.join("\n"));

    let tab = Tab::of(&app, "admin@example.com");
    // Only the command line replaces the master key, and `backups::keys` reads that entry.
    for kind in tab.open("/admin/audit").attributes("select[name=entity] option", "value") {
        let found = app.admin().items(&format!("/api/v1/audit?entity={kind}"));
        assert_eq!(found.is_empty(), kind == "Key", "{kind}");
    }
    let said = summaries(&app);
    for part in ["granted teams from none to Payments", "arrives from Stripe", "to “Ask”"] {
        assert!(said.iter().any(|summary| summary.contains(part)), "{part}");
    }
    let raw = Regex::new(r#"[a-z]_0[0-9a-z]{15}|\{"|":|\d\.\d{6}|\b(limits|workflow|ai)\.[a-z]"#).unwrap();
    let shown = tab.open("/admin/audit?limit=500").text("#list");
    assert!(shown.contains("admin@example.com changed max@example.com from lead to member of Payments."));
    assert_eq!(raw.find(&shown).map(|found| &shown[found.range()]), None);

    // Entries from before names were stored with them take theirs from the log.
    app.database.execute(r#"UPDATE audit SET detail = replace(detail, '"names":', '"unread":')"#);
    assert_eq!(summaries(&app), said);
}
