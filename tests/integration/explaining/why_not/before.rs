//! What stops an event before any automation looks at it.

use super::*;
use crate::support::mail_api::MailApi;

pub const SET_UP: &[Row] = &[
    ("disabled", "AUTOMATION_OFF", "is off", "Switch it on", |app| {
        ci(app, json!({ "enabled": false }), &[("main", "a")])
    }),
    ("disabled by its failures", "OFF_AFTER_FAILURES", "1 run in a row failed", "Mend", |app| {
        let automation =
            app.doing(json!([app.script("false", json!({}))]), json!({ "disableAfterFailures": 1 }));
        app.finished(&app.start_run(&automation, json!({})));
        automation
    }),
    ("source switched off", "SOURCE_OFF", "github.ciFailureTriggersEnabled", "switch it on", |app| {
        app.set("github.ciFailureTriggersEnabled", json!(false));
        ci(app, json!({}), &[("main", "a")])
    }),
    ("endpoint off", "ENDPOINT_OFF", "Orders is off", "Switch the endpoint on", |app| {
        at_the_door(app, json!({ "name": "Orders" }), |endpoint| {
            app.lead()
                .patch(&format!("/api/v1/endpoints/{}", endpoint.id), json!({ "enabled": false }))
                .is(200);
        })
    }),
    ("team inactive", "TEAM_INACTIVE", "inactive", "make it active", |app| {
        let automation = ci(app, json!({}), &[]);
        app.admin().patch(&format!("/api/v1/teams/{}", app.cast.team), json!({ "active": false })).is(200);
        automation
    }),
    ("repository inactive", "REPOSITORY_INACTIVE", "example/shop", "Make it active", |app| {
        let repository = app.repository();
        let automation = app.on_failure(&repository, json!({}));
        app.lead()
            .patch(&format!("/api/v1/connections/{}", repository.id), json!({ "active": false }))
            .is(200);
        automation
    }),
    ("no repository fits", "NO_REPOSITORY", "patterns", "Change the patterns", |app| {
        let members =
            json!({ "connectionId": null, "teamId": app.cast.team, "repositoryPatterns": ["other/*"] });
        ci(app, members, &[("main", "a")])
    }),
    ("no hook", "NO_HOOK", "does not exist", "Generate", |app| {
        app.automation(json!({ "teamId": app.cast.team, "source": "hook.call" }))
    }),
    ("paused", "PAUSED", "The team was paused", "Resume", |app| {
        app.lead().post("/api/v1/pause", json!({ "teamId": app.cast.team })).is(200);
        ci(app, json!({}), &[("main", "a")])
    }),
    ("observing", "OBSERVING", "only observes", "live", |app| {
        ci(app, json!({ "mode": "observe" }), &[("main", "a")])
    }),
    ("broken template", "CANNOT_START", "inactive", "Mend the template", |app| {
        let template = app.template(json!({}));
        let automation = ci(app, json!({ "templateId": template }), &[]);
        app.lead()
            .patch(&format!("/api/v1/workflow-templates/{template}"), json!({ "active": false }))
            .is(200);
        automation
    }),
    ("budget", "BUDGET_SPENT", "$2.00", "Raise its monthly budget", |app| {
        let automation =
            ci(app, json!({ "templateId": paid_step(app), "monthlyBudgetUsd": 2 }), &[("main", "a")]);
        app.settle();
        automation
    }),
    ("stalled poll", "POLL_STALLED", "refused the credential", "next poll", |app| {
        app.set("workflow.jiraPollAutomationsEnabled", json!(true));
        let (jira, filters) = (app.jira(Edition::Cloud), json!({ "jql": "labels = agent" }));
        let members = json!({ "connectionId": app.repository().id, "source": "jira.filter.new_issue", "filters": filters });
        let automation = app.automation(members);
        app.polled();
        jira.site().token_expired = true;
        app.poll_after(MINUTE * 5);
        automation
    }),
    ("mailbox that cannot be read", "POLL_STALLED", "stalled", "next poll", |app| {
        let api = MailApi::start("gmail", &app.clock);
        let account = with(
            api.account(),
            json!({ "name": "Inbox", "teamIds": [app.cast.team], "refreshToken": "revoked" }),
        );
        let filters =
            json!({ "mailboxId": id(&app.admin().post("/api/v1/mailboxes", account).is(201)), "query": "" });
        let automation =
            app.automation(json!({ "teamId": app.cast.team, "source": "mail.received", "filters": filters }));
        app.polled();
        automation
    }),
    ("shadowed before anything arrives", "SHADOWED", "Older", "Narrow the older", |app| {
        let repository = app.repository();
        app.on_failure(&repository, json!({ "name": "Older" }));
        app.on_failure(&repository, on_main())
    }),
];

pub const ARRIVAL: &[Row] = &[
    ("nothing arrived", "NOTHING_ARRIVED", "nothing", "webhook", |app| ci(app, json!({}), &[])),
    ("nobody called", "NOTHING_ARRIVED", "nothing", "Press Run", |app| app.on_demand(RECORD_EVENT)),
    ("gone quiet", "SILENT", "every 1 hour", "webhook", |app| {
        let automation = ci(app, json!({ "expectEveryMinutes": 60 }), &[("main", "a")]);
        app.advance(HOUR * 2);
        automation
    }),
    ("wrong secret after a good call", "WRONG_SECRET", "does not match", "current secret", |app| {
        let repository = app.repository();
        let automation = app.on_failure(&repository, json!({}));
        repository.fail(1, "main", "a").is(202);
        repository.with_secret("another").fail(2, "other", "b").is(401);
        automation
    }),
    ("wrong secret at a hook", "WRONG_SECRET", "does not match", "current secret", |app| {
        let automation = app.automation(json!({ "teamId": app.cast.team, "source": "hook.call" }));
        app.hook(&automation).with_secret("another").bearer("{}").send().is(401);
        automation
    }),
    ("stale timestamp", "STALE_TIMESTAMP", "stale", "clock", |app| {
        at_the_door(app, json!({}), |endpoint| drop(endpoint.skewed(-600).emit(order(1)).is(401)))
    }),
    ("unsigned call to a trigger", "SIGNATURE_MISSING", "missing", "signs its calls", |app| {
        let trigger = app.trigger(&app.service(json!({})), json!({}));
        trigger.unsigned("{}").send().is(401);
        of_trigger(&trigger)
    }),
    ("rate-limited", "RATE_LIMITED", "1 a minute", "Raise", |app| {
        at_the_door(app, json!({ "ratePerMinute": 1 }), |endpoint| {
            endpoint.emit(order(1)).is(202);
            endpoint.emit(order(2)).is(429);
        })
    }),
    ("too large", "TOO_LARGE", "1024 bytes", "largest body", |app| {
        at_the_door(app, json!({ "maxBodyBytes": 1024 }), |endpoint| {
            drop(endpoint.emit(json!(["x".repeat(2000)])).is(413))
        })
    }),
    ("address not allowed", "ADDRESS_NOT_ALLOWED", "allowlist", "Add the sender's address", |app| {
        at_the_door(app, json!({ "allowedNetworks": ["192.0.2.0/24"] }), |endpoint| {
            drop(endpoint.emit(order(1)).is(403))
        })
    }),
    ("secret sealed with another key", "TURNED_AWAY", "another master key", "right master key", |app| {
        at_the_door(app, json!({}), |endpoint| {
            let other = app.event_endpoint(json!({})).id;
            let secret = format!("SELECT secret FROM endpoints WHERE id = '{other}'");
            app.database
                .execute(&format!("UPDATE endpoints SET secret = ({secret}) WHERE id = '{}'", endpoint.id));
            // Any change to the configuration makes the server load it again.
            app.event_endpoint(json!({}));
            endpoint.emit(order(1)).is(503);
        })
    }),
    ("unreadable event", "REFUSED", "JSON", "send it again", |app| {
        at_the_door(app, json!({}), |endpoint| drop(endpoint.autoswe(r#"{"id": 1"#).send().is(400)))
    }),
    ("another kind of event", "IGNORED", "not a workflow run", "send those events", |app| {
        let repository = app.repository();
        let automation = app.on_failure(&repository, json!({}));
        repository.github("push", fixtures::push("main", "a").to_string()).send().is(202);
        automation
    }),
];
