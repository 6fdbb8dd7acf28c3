//! What stops an event that has been let in.

use super::*;
use crate::git_hosts::{FEEDBACK, LABELS, label, listening, review};
use crate::support::github::{FakeGithub, person};

pub const SELECTION: &[Row] = &[
    ("branch", "FILTERED", "found topic", "widen", |app| ci(app, on_main(), &[("topic", "a")])),
    ("workflow", "FILTERED", "ci.yml", "widen", |app| {
        let filters =
            json!({ "branchPatterns": ["**"], "workflowPatterns": [".github/workflows/deploy.yml"] });
        ci(app, json!({ "filters": filters }), &[("main", "a")])
    }),
    ("what set the workflow off", "FILTERED", "found push", "widen", |app| {
        ci(app, json!({ "filters": { "branchPatterns": ["**"], "events": ["schedule"] } }), &[("main", "a")])
    }),
    ("repository event", "FILTERED", "expected release, found push", "widen", |app| {
        on_repository_event(app, json!({ "events": ["release"] }), "push", fixtures::push("main", "a"))
    }),
    ("action", "FILTERED", "expected opened, found closed", "widen", |app| {
        let filters = json!({ "events": ["pull_request"], "actions": ["opened"] });
        on_repository_event(app, filters, "pull_request", fixtures::pull_request("closed", "A title"))
    }),
    ("event type", "FILTERED", "found order.paid", "widen", |app| {
        missed_by(app, json!({ "eventTypes": ["invoice.*"] }), json!({}))
    }),
    ("match", "FILTERED", "\"DE\"", "widen", |app| {
        missed_by(app, json!({ "match": [{ "pointer": "/country", "op": "eq", "value": "FR" }] }), json!({}))
    }),
    ("Slack command", "FILTERED", "/status", "widen", |app| {
        let members = json!({ "source": "slack", "filter": { "type": "command", "name": "/deploy" } });
        let trigger = app.trigger(&app.service(json!({})), members);
        trigger.slack("command=%2Fstatus&text=now&trigger_id=1").form_encoded().send().is(200);
        of_trigger(&trigger)
    }),
    ("Jira status", "FILTERED", "In Review", "widen", |app| {
        let _jira = app.jira(Edition::Cloud);
        let (repository, filters) = (app.repository().id, json!({ "status": "Ready" }));
        let automation = app.automation(
            json!({ "connectionId": repository, "source": "jira.issue.transitioned", "filters": filters }),
        );
        transition(app, "In Review");
        automation
    }),
    ("data change", "FILTERED", "order.paid", "widen", |app| {
        let endpoint = app.event_endpoint(json!({ "format": "changes" }));
        let automation =
            app.automation(crate::changes::listener(app, &endpoint, "order.refunded", json!({})));
        endpoint.emit(json!({ "event": "order.paid", "id": "1", "ids": { "orderId": "7" } })).is(202);
        automation
    }),
    ("issue label", "FILTERED", "found bug", "widen", |app| {
        let (github, stranger) = (FakeGithub::start(), person("stranger", 9));
        let repository = github.registered(app);
        let automation = listening(app, &repository.id, LABELS, json!({}));
        label(&repository, &stranger, (3, 0), "bug").is(202);
        automation
    }),
    ("review of another's pull request", "FILTERED", "Ruled out by", "widen", |app| {
        let github = FakeGithub::start();
        let repository = github.registered(app);
        let automation = listening(app, &repository.id, FEEDBACK, json!({}));
        review(&repository, &person("stranger", 9), &github.pull_request("topic"), "changes_requested")
            .is(202);
        automation
    }),
    ("condition", "FILTERED", "payload.country", "condition", |app| {
        missed_by(
            app,
            json!({}),
            all_of(json!({ "path": "payload.country", "op": "in", "value": ["FR", "IT"] })),
        )
    }),
    ("missing field", "MISSING_VALUE", "payload.contry", "field's name", |app| {
        missed_by(app, json!({}), all_of(json!({ "path": "payload.contry", "op": "eq", "value": "DE" })))
    }),
    ("wrong type", "WRONG_TYPE", "which is not a number", "suits the type", |app| {
        missed_by(app, json!({}), all_of(json!({ "path": "payload.country", "op": "gt", "value": 10 })))
    }),
    ("shadowed", "SHADOWED", "Older", "Narrow the older", |app| {
        let endpoint = app.event_endpoint(json!({}));
        app.on_event(&endpoint, json!({ "eventTypes": ["order.paid"] }), json!({ "name": "Older" }));
        let automation = app.on_event(&endpoint, json!({}), json!({}));
        endpoint.emit(order(1)).is(202);
        automation
    }),
    ("arrived while it was off", "DISABLED", "would be selected", "Replay", |app| {
        let automation = ci(app, json!({ "enabled": false }), &[("main", "a")]);
        app.change_automation(&automation, json!({ "enabled": true }));
        automation
    }),
];

pub const GUARDS: &[Row] = &[
    ("duplicate", "DUPLICATE", "Already decided", "new id", |app| {
        at_the_door(app, json!({}), |endpoint| (0..2).for_each(|_| drop(endpoint.emit(order(1)).is(202))))
    }),
    ("precondition", "SUPPRESSED_PRECONDITION", "pull request", "decide again", |app| {
        let repository = app.repository();
        let filters = json!({ "branchPatterns": ["**"], "events": ["pull_request"] });
        let automation = app.on_failure(&repository, json!({ "filters": filters }));
        let mut failure = fixtures::failed_run(1, "topic", "a");
        failure["workflow_run"]["event"] = json!("pull_request");
        repository.github("workflow_run", failure.to_string()).send().is(202);
        automation
    }),
    ("labelled by a stranger", "SUPPRESSED_PRECONDITION", "stranger", "decide again", |app| {
        let github = FakeGithub::start();
        let repository = github.registered(app);
        let automation = listening(app, &repository.id, LABELS, json!({}));
        label(&repository, &person("stranger", 9), (3, 0), "agent").is(202);
        automation
    }),
    ("budget, since raised", "SUPPRESSED_BUDGET", "$2.00", "decide again", |app| {
        let repository = app.repository();
        let automation =
            app.on_failure(&repository, json!({ "templateId": paid_step(app), "monthlyBudgetUsd": 2 }));
        repository.fail(1, "main", "a").is(202);
        app.settle();
        repository.fail(2, "other", "b").is(202);
        app.change_automation(&automation, json!({ "monthlyBudgetUsd": 20 }));
        automation
    }),
    ("own output", "SUPPRESSED_OWN_OUTPUT", "made commit", "Press Run", |app| {
        let recorder = app.recorder();
        let step = with(recorder.step("publish"), json!({ "produces": { "commit": fixtures::commit("f") } }));
        app.run_steps(json!([step]), json!({}));
        ci(app, json!({}), &[("main", "f")])
    }),
    ("loop", "SUPPRESSED_LOOP", "already part of", "Narrow the filters", |app| {
        let recorder = app.recorder();
        let automation = app.doing(json!([recorder.step("call")]), json!({}));
        app.finished(&app.start_run(&automation, json!({})));
        let marker = recorder.calls()[0].header("x-sluicegate-cause").to_owned();
        app.hook(&automation).bearer("{}").header("x-sluicegate-cause", marker).send().is(200);
        automation
    }),
    ("same subject", "SUPPRESSED_SAME_SUBJECT", "already started", "Run again", |app| {
        ci(app, json!({}), &[("main", "a"), ("other", "a")])
    }),
    ("cooldown", "SUPPRESSED_COOLDOWN", "lasts until", "Shorten the cooldown", |app| {
        ci(app, json!({}), &[("main", "a"), ("main", "b")])
    }),
    ("in flight", "SUPPRESSED_IN_FLIGHT", "has not finished", "cancel that run", |app| {
        ci(app, json!({ "templateId": lasting(app), "cooldownMinutes": 0 }), &[("main", "a"), ("main", "b")])
    }),
    ("daily cap", "SUPPRESSED_DAILY_CAP", "cap of 1 run", "Raise the daily cap", |app| {
        ci(app, json!({ "maxRunsPerDay": 1 }), &[("main", "a"), ("other", "b")])
    }),
    ("quota", "SUPPRESSED_QUOTA", "quota is 1", "raise the service's quota", |app| {
        let service = app.service(json!({ "maxConcurrentJobs": 1 }));
        let trigger = app.trigger(&service, json!({ "templateId": lasting(app) }));
        trigger.generic("[1]").send().is(202);
        trigger.generic("[2]").send().is(429);
        of_trigger(&trigger)
    }),
    ("inputs that do not fit", "FAILED_TO_START", "amount", "Mend the template", |app| {
        let schema = json!({ "type": "object", "properties": { "amount": { "type": "number" } } });
        let webhook = app.webhook(&app.template(json!({ "inputSchema": schema })));
        webhook.unsigned(r#"{"amount":"much"}"#).send().is(400);
        text(&app.decisions()[0]["automationId"]).to_owned()
    }),
    ("debounce", "HELD", "in case a newer one follows", "wait is over", |app| {
        ci(app, json!({ "debounceSeconds": 60 }), &[("main", "a")])
    }),
    ("missed slot", "MISSED", "", "catch up", |app| {
        let filters = json!({ "cron": "0 * * * *", "catchUp": "skip" });
        let automation =
            app.automation(json!({ "teamId": app.cast.team, "source": "schedule.fire", "filters": filters }));
        app.polled();
        app.restart_after(MINUTE * 100);
        app.polled();
        automation
    }),
    ("it fired, and the run failed", "RUN_FAILED", "did fire", "resume the run", |app| {
        let automation = app.doing(json!([app.script("false", json!({}))]), json!({}));
        app.finished(&app.start_run(&automation, json!({})));
        automation
    }),
];
