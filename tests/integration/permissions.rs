//! Who may call what. A route that is missing from the table fails a test.

use std::collections::BTreeSet;

use regex::Regex;

use crate::support::*;

/// Method, path, the statuses for nobody, outsider, member, shared-team lead and owner's lead, then any body.
/// Rows run in order and the lead goes last, so what removes a thing comes after what needs it.
const TABLE: &str = r#"
GET    /healthz                                                        200 200 200 200 200
GET    /readyz                                                         200 200 200 200 200
GET    /metrics                                                        401 403 403 403 403
GET    /api/v1/openapi.json                                            200 200 200 200 200
GET    /api/v1/single-sign-on                                          401 403 403 403 403
PUT    /api/v1/single-sign-on                                          401 403 403 403 403 {"name":"a","issuer":"b","clientId":"c"}
DELETE /api/v1/single-sign-on                                          401 403 403 403 403
POST   /api/v1/webhooks/git                                            401 401 401 401 401 {}
POST   /api/v1/webhooks/git/<repository>                               401 401 401 401 401 {}
POST   /api/v1/webhooks/events/<endpoint>                              401 401 401 401 401 {}
POST   /api/v1/webhooks/jira                                           401 401 401 401 401 {}
POST   /api/v1/webhooks/<webhook>                                      202 202 202 202 202 {}
POST   /api/v1/triggers/<trigger>                                      401 401 401 401 401 {}
POST   /api/automation/hook/<hook>                                     401 401 401 401 401 {}
GET    /api/v1/webhooks/git                                            200 200 200 200 200
HEAD   /api/v1/webhooks/git                                            200 200 200 200 200
GET    /api/v1/webhooks/git/<repository>                               200 200 200 200 200
HEAD   /api/v1/webhooks/git/<repository>                               200 200 200 200 200
GET    /api/v1/webhooks/events/<endpoint>                              200 200 200 200 200
HEAD   /api/v1/webhooks/events/<endpoint>                              200 200 200 200 200
PUT    /api/v1/webhooks/events/<endpoint>                              401 401 401 401 401 {}
PATCH  /api/v1/webhooks/events/<endpoint>                              401 401 401 401 401 {}
GET    /api/v1/webhooks/jira                                           200 200 200 200 200
HEAD   /api/v1/webhooks/jira                                           200 200 200 200 200
GET    /api/v1/webhooks/<webhook>                                      200 200 200 200 200
HEAD   /api/v1/webhooks/<webhook>                                      200 200 200 200 200
PUT    /api/v1/webhooks/<webhook>                                      202 202 202 202 202 {}
PATCH  /api/v1/webhooks/<webhook>                                      202 202 202 202 202 {}
GET    /api/v1/triggers/<trigger>                                      200 200 200 200 200
HEAD   /api/v1/triggers/<trigger>                                      200 200 200 200 200
PUT    /api/v1/triggers/<trigger>                                      401 401 401 401 401 {}
PATCH  /api/v1/triggers/<trigger>                                      401 401 401 401 401 {}
GET    /api/automation/hook/<hook>                                     200 200 200 200 200
HEAD   /api/automation/hook/<hook>                                     200 200 200 200 200
PUT    /api/automation/hook/<hook>                                     401 401 401 401 401 {}
PATCH  /api/automation/hook/<hook>                                     401 401 401 401 401 {}
OPTIONS /api/v1/webhooks/events/<endpoint>                             200 200 200 200 200
GET    /hooks/<team>*                                                  404 404 404 404 404
POST   /hooks/<team>*                                                  404 404 404 404 404
PUT    /hooks/<team>*                                                  404 404 404 404 404
PATCH  /hooks/<team>*                                                  404 404 404 404 404
DELETE /hooks/<team>*                                                  404 404 404 404 404
GET    /api/v1/me                                                      401 200 200 200 200
GET    /api/v1/audit                                                   401 403 403 403 403
GET    /api/v1/decisions                                               401 200 200 200 200
GET    /api/v1/decisions?connectionId=<repository>                     401 404 200 200 200
GET    /api/v1/decisions/<decision>                                    401 404 200 200 200
GET    /api/v1/runs                                                    401 200 200 200 200
GET    /api/v1/runs/<run>                                              401 404 200 200 200
GET    /api/v1/runs/<team_run>                                         401 404 200 404 200
GET    /api/v1/runs/<team_run>/log                                     401 404 200 404 200
GET    /api/v1/runs/<team_run>/transcript                              401 404 404 404 200
GET    /api/v1/runs/<team_run>/change                                  401 404 404 404 404
GET    /api/v1/runs/<team_run>/patch                                   401 404 404 404 404
GET    /api/v1/runs/<team_run>/batch                                   401 404 200 404 200
GET    /api/v1/runs/<team_run>/hosts                                   401 404 200 404 200
POST   /api/v1/runs/<team_run>/cancel                                  401 404 403 404 409
POST   /api/v1/runs/<team_run>/resume                                  401 404 403 404 409
POST   /api/v1/runs/<team_run>/run-again                               401 404 403 404 200
POST   /api/v1/runs/<waiting_run>/confirm-step                         401 404 409 404 409
POST   /api/v1/runs/<waiting_run>/retry-step                           401 404 409 404 409
POST   /api/v1/runs/<waiting_run>/reject                               401 404 409 404 409 {"stepId":"another"}
POST   /api/v1/runs/<waiting_run>/approve                              401 404 403 404 200
GET    /api/v1/holds                                                   401 200 200 200 200
POST   /api/v1/decisions/<decision>/discard                            401 404 403 403 409
POST   /api/v1/decisions/<decision>/start-batch                        401 404 403 403 409
POST   /api/v1/automations/<automation>/discard-held                   401 404 403 403 200
POST   /api/v1/automations/<automation>/stop-holding                   401 404 403 403 409
GET    /api/v1/pauses                                                  401 200 200 200 200
POST   /api/v1/pause                                                   401 403 403 403 403
POST   /api/v1/resume                                                  401 403 403 403 403
POST   /api/v1/pause                                                   401 404 403 404 200 {"teamId":"<team>"}
POST   /api/v1/resume                                                  401 404 403 404 204 {"teamId":"<team>"}
POST   /api/v1/pause                                                   401 404 403 403 200 {"automationId":"<automation>"}
POST   /api/v1/resume                                                  401 404 403 403 204 {"automationId":"<automation>"}
GET    /api/v1/spend                                                   401 200 200 200 200
GET    /api/v1/alerts                                                  401 200 200 200 200
POST   /api/v1/alerts/<alert>/dismiss                                  401 404 403 404 204
GET    /api/v1/commands                                                401 200 200 200 200
POST   /api/v1/commands                                                401 403 403 403 403 {"name":"new","argv":["true"]}
GET    /api/v1/commands/<command>                                      401 404 200 404 200
GET    /api/v1/commands/<command>/dependents                           401 404 200 404 200
PATCH  /api/v1/commands/<command>                                      401 404 403 404 403 {"network":true}
DELETE /api/v1/commands/<command>                                      401 404 403 404 403
GET    /api/v1/agent                                                   401 403 403 403 403
PUT    /api/v1/agent                                                   401 403 403 403 403 {"kind":"claude","path":"claude","model":"a","maxCostUsd":1}
POST   /api/v1/agent/test                                              401 403 403 403 403
POST   /api/v1/sandbox/test                                            401 403 403 403 403
GET    /api/v1/mailboxes                                               401 200 200 200 200
POST   /api/v1/mailboxes                                               401 403 403 403 403 {"name":"New"}
GET    /api/v1/mailboxes/<mailbox>                                     401 404 200 404 200
PATCH  /api/v1/mailboxes/<mailbox>                                     401 404 403 404 403 {"name":"Renamed"}
POST   /api/v1/mailboxes/<mailbox>/test                                401 404 403 404 403
DELETE /api/v1/mailboxes/<mailbox>                                     401 404 403 404 403
GET    /api/v1/schedules/preview?cron=@daily                           401 200 200 200 200
GET    /api/v1/scheduled-work-requests                                 401 200 200 200 200
POST   /api/v1/scheduled-work-requests                                 401 404 403 201 201 {"name":"New","connectionId":"<repository>","cron":"@daily","templateId":"tpl_00000000000000record"}
GET    /api/v1/scheduled-work-requests/<schedule>                      401 404 200 404 200
PATCH  /api/v1/scheduled-work-requests/<schedule>                      401 404 403 404 200 {"cron":"@weekly"}
POST   /api/v1/automations/<schedule>/poll                             401 404 403 404 202
DELETE /api/v1/scheduled-work-requests/<schedule>                      401 404 403 404 204
GET    /api/v1/git-hosts                                               401 403 403 403 403
POST   /api/v1/git-hosts                                               401 403 403 403 403 {"url":"github.com","token":"a-token"}
GET    /api/v1/git-hosts/<git_host>                                    401 403 403 403 403
PATCH  /api/v1/git-hosts/<git_host>                                    401 403 403 403 403 {"token":"a-token"}
DELETE /api/v1/git-hosts/<git_host>                                    401 403 403 403 403
POST   /api/v1/git-hosts/<git_host>/test                               401 403 403 403 403
GET    /api/v1/git-hosts/<git_host>/repositories                       401 403 403 403 403
POST   /api/v1/git-hosts/<git_host>/import                             401 403 403 403 403 {"teamId":"<team>","repositories":["example/new"]}
POST   /api/v1/connections/<repository>/webhook                        401 404 403 403 409
GET    /api/v1/users/<member>/accounts                                 401 404 200 404 404
POST   /api/v1/users/<member>/accounts                                 401 404 403 404 404 {"host":"github.com","accountId":2,"login":"new"}
DELETE /api/v1/users/<member>/accounts/<account>                       401 404 403 404 404
GET    /api/v1/integrations                                            401 200 200 200 200
PUT    /api/v1/integrations/slack                              401 403 403 403 403 {"secret":"xoxb-1"}
POST   /api/v1/integrations/slack/test                         401 403 403 403 403
DELETE /api/v1/integrations/slack                              401 403 403 403 403
POST   /api/v1/integrations/jira/webhook                               401 403 403 403 403
GET    /api/v1/teams/<team>/secrets                                    401 404 200 404 200
POST   /api/v1/teams/<team>/secrets                                    401 404 403 404 201 {"name":"NEW","origin":"https://example.com","value":"a-value"}
DELETE /api/v1/teams/<team>/secrets/<secret>                           401 404 403 404 204
GET    /api/v1/teams/<team>/alert-destination                          401 404 200 404 200
POST   /api/v1/teams/<team>/alert-destination/test                     401 404 403 404 202
GET    /api/v1/teams/<team>/messages                                   401 404 403 404 200
POST   /api/v1/teams/<team>/messages/<message>/redeliver               401 404 403 404 200
PUT    /api/v1/teams/<team>/alert-destination                          401 404 403 404 400 {"kind":"webhook","target":"nowhere"}
DELETE /api/v1/teams/<team>/alert-destination                          401 404 403 404 204
GET    /api/v1/teams/<team>/callback-endpoints                         401 404 200 404 200
POST   /api/v1/teams/<team>/callback-endpoints                         401 404 403 404 201 {"name":"New","url":"https://example.com/"}
GET    /api/v1/callback-endpoints/<callback>                           401 404 200 404 200
PATCH  /api/v1/callback-endpoints/<callback>                           401 404 403 404 200 {"enabled":false}
DELETE /api/v1/callback-endpoints/<callback>/previous-secrets/<secret> 401 404 403 404 404
POST   /api/v1/callback-endpoints/<callback>/rotate                    401 404 403 404 200
DELETE /api/v1/callback-endpoints/<callback>                           401 404 403 404 204
GET    /api/v1/deliveries                                              401 200 200 200 200
GET    /api/v1/deliveries/<delivery>                                   401 404 200 200 200
GET    /api/v1/overview                                                401 200 200 200 200
GET    /api/v1/search?q=main                                           401 200 200 200 200
GET    /api/v1/automations/<automation>/why-not                        401 404 200 200 200
GET    /api/v1/automations/<team_automation>/why-not                   401 404 200 404 200
POST   /api/v1/automations/<automation>/why-not/retry                  401 404 403 403 200 {"events":["dec_gone"]}
POST   /api/v1/automations/<automation>/backtest                       401 404 403 403 200
POST   /api/v1/automations/backtest                                    401 404 403 403 200 {"connectionId":"<repository>","source":"manual","templateId":"<template>"}
POST   /api/v1/automations/<automation>/replay                         401 404 403 403 200 {"preview":true}
POST   /api/v1/automations/<automation>/replay-all                     401 404 403 403 202 {"until":"2020-01-01"}
POST   /api/v1/automations/<automation>/resume-failed                  401 404 403 403 200
GET    /api/v1/automations/<automation>/bulk-jobs                      401 404 200 200 200
GET    /api/v1/bulk-jobs/<job>                                         401 404 200 404 200
POST   /api/v1/bulk-jobs/<job>/stop                                    401 404 403 404 200
POST   /api/v1/deliveries/<delivery>/replay                            401 404 403 403 200
GET    /api/v1/automations                                             401 200 200 200 200
GET    /api/v1/automations/events?connectionId=<repository>            401 404 200 200 200
GET    /api/v1/automations/events?teamId=<team>                        401 404 200 404 200
GET    /api/v1/automations/events/templates?connectionId=<repository>  401 404 403 403 200
POST   /api/v1/automations/events                                      401 404 403 403 201 {"name":"New","connectionId":"<repository>","source":"manual","templateId":"<template>"}
POST   /api/v1/automations/events                                      401 404 403 404 201 {"name":"New","teamId":"<team>","source":"manual","templateId":"<template>"}
POST   /api/v1/automations/events/test                                 401 404 403 403 200 {"automation":{"connectionId":"<repository>","source":"manual","templateId":"<template>"}}
GET    /api/v1/automations/events/<automation>                         401 404 200 200 200
GET    /api/v1/automations/events/<team_automation>                    401 404 200 404 200
PATCH  /api/v1/automations/events/<automation>                         401 404 403 403 200 {"name":"Renamed"}
GET    /api/v1/automations/events/<automation>/fires                   401 404 200 200 200
POST   /api/v1/automations/events/<automation>/fires/<decision>/retry  401 404 403 403 200
POST   /api/v1/automations/<automation>/test                           401 404 200 200 200
POST   /api/v1/automations/<automation>/run                            401 404 403 403 202
POST   /api/v1/automations/<automation>/hook                           401 404 403 403 201
DELETE /api/v1/automations/<automation>/hook                           401 404 403 403 204
DELETE /api/v1/automations/events/<automation>                         401 404 403 403 204
GET    /api/v1/teams/<team>/event-endpoints                            401 404 200 404 200
POST   /api/v1/teams/<team>/event-endpoints                            401 404 403 404 201 {"name":"New"}
GET    /api/v1/endpoints                                               401 200 200 200 200
GET    /api/v1/endpoints/<endpoint>                                    401 404 200 404 200
GET    /api/v1/endpoints/<app>                                         401 404 404 404 404
GET    /api/v1/endpoints/<endpoint>/activity                           401 404 200 404 200
PATCH  /api/v1/endpoints/<endpoint>                                    401 404 403 404 200 {"name":"Renamed"}
DELETE /api/v1/endpoints/<endpoint>/previous-secrets/<secret>          401 404 403 404 404
POST   /api/v1/endpoints/<endpoint>/rotate                             401 404 403 404 200
DELETE /api/v1/endpoints/<endpoint>                                    401 404 403 404 204
GET    /api/v1/workflow-templates                                      401 200 200 200 200
POST   /api/v1/workflow-templates                                      401 404 403 404 201 {"name":"New","teamId":"<team>","steps":[{"id":"a","kind":"note","text":"a"}]}
POST   /api/v1/workflow-templates                                      401 403 403 403 403 {"name":"Global","steps":[{"id":"a","kind":"note","text":"a"}]}
GET    /api/v1/workflow-templates/<template>                           401 404 200 404 200
PATCH  /api/v1/workflow-templates/<template>                           401 404 403 404 200 {"name":"Renamed"}
GET    /api/v1/workflow-templates/<template>/versions                  401 404 200 404 200
POST   /api/v1/workflow-templates/<template>/preview                   401 404 403 404 200 {}
POST   /api/v1/workflow-templates/<template>/webhook                   401 404 403 404 201
POST   /api/v1/workflow-templates/<template>/webhook/signing-secret/rotate 401 404 403 404 200
PUT    /api/v1/workflow-templates/<template>/webhook/require-signature 401 404 403 404 200 {"required":false}
DELETE /api/v1/workflow-templates/<template>/webhook/signing-secret    401 404 403 404 200
DELETE /api/v1/workflow-templates/<template>/webhook                   401 404 403 404 204
GET    /api/v1/workspaces                                              401 403 403 403 403
POST   /api/v1/workspaces                                              401 403 403 403 403 {"name":"new"}
DELETE /api/v1/workspaces/<workspace>                                  401 403 403 403 403
GET    /api/v1/services                                                401 200 200 200 200
POST   /api/v1/services                                                401 403 403 403 403 {"name":"New","teamId":"<team>"}
GET    /api/v1/services/<service>                                      401 404 200 404 200
PATCH  /api/v1/services/<service>                                      401 404 403 404 403 {"maxConcurrentJobs":9}
DELETE /api/v1/services/<service>                                      401 404 403 404 403
GET    /api/services/<service>/triggers                                401 404 200 404 200
POST   /api/services/<service>/triggers                                401 404 403 404 201 {"name":"new","source":"generic","template":"Go"}
GET    /api/services/<service>/triggers/<trigger>                      401 404 200 404 200
PATCH  /api/services/<service>/triggers/<trigger>                      401 404 403 404 200 {"name":"renamed"}
POST   /api/services/<service>/triggers/<trigger>/disable              401 404 403 404 200
POST   /api/services/<service>/triggers/<trigger>/enable               401 404 403 404 200
POST   /api/services/<service>/triggers/<trigger>/regenerate           401 404 403 404 200
DELETE /api/services/<service>/triggers/<trigger>                      401 404 403 404 204
GET    /api/v1/settings                                                401 403 403 403 403
GET    /api/v1/settings?teamId=<team>                                  401 404 200 404 200
GET    /api/v1/settings/<setting>?teamId=<team>                        401 404 200 404 200
PUT    /api/v1/settings/<setting>                                      401 403 403 403 403 {"value":5,"teamId":"<team>"}
DELETE /api/v1/settings/<setting>?teamId=<team>                        401 403 403 403 403
GET    /api/v1/organizations                                           401 200 200 200 200
POST   /api/v1/organizations                                           401 403 403 403 403 {"name":"New"}
GET    /api/v1/organizations/<organization>                            401 404 200 200 200
PATCH  /api/v1/organizations/<organization>                            401 404 403 403 403 {"monthlyBudgetUsd":9}
GET    /api/v1/users                                                   401 403 403 403 403
POST   /api/v1/users                                                   401 403 403 403 403 {"email":"new@example.com","password":"long enough"}
GET    /api/v1/users/<member>                                          401 404 200 404 404
PATCH  /api/v1/users/<member>                                          401 404 403 404 404 {"admin":true}
DELETE /api/v1/users/<member>                                          401 404 403 404 404
GET    /api/v1/tokens                                                  401 200 200 200 200
POST   /api/v1/tokens                                                  401 201 201 201 201 {"name":"New"}
DELETE /api/v1/tokens/<token>                                          401 404 404 404 204
POST   /api/v1/app-secrets                                             401 403 403 403 403 {"host":"git.example.com"}
GET    /api/v1/connections                                             401 200 200 200 200
POST   /api/v1/connections                                             401 403 403 403 403 {"teamId":"<team>","url":"https://github.com/example/new"}
GET    /api/v1/connections/<repository>                                401 404 200 200 200
PATCH  /api/v1/connections/<repository>                                401 404 403 403 200 {"active":true}
POST   /api/v1/connections/<repository>/rotate                         401 404 403 403 200
DELETE /api/v1/connections/<repository>                                401 404 403 403 403
POST   /api/v1/connections/<repository>/shares                         401 404 403 403 201 {"teamId":"<partner_team>"}
DELETE /api/v1/connections/<repository>/shares/<partner_team>          401 404 403 403 204
GET    /api/v1/teams                                                   401 200 200 200 200
POST   /api/v1/teams                                                   401 403 403 403 403 {"name":"New"}
GET    /api/v1/teams/<team>                                            401 404 200 404 200
PATCH  /api/v1/teams/<team>                                            401 404 403 404 200 {"name":"Renamed"}
PATCH  /api/v1/teams/<team>                                            401 404 403 404 403 {"active":false}
GET    /api/v1/teams/<team>/members                                    401 404 200 404 200
POST   /api/v1/teams/<team>/members                                    401 404 403 404 201 {"userId":"<member>","role":"MEMBER"}
DELETE /api/v1/teams/<team>/members/<member>                           401 404 403 404 204
"#;

const LISTS: [&str; 14] = [
    "alerts",
    "mailboxes",
    "scheduled-work-requests",
    "commands",
    "automations",
    "connections",
    "decisions",
    "deliveries",
    "endpoints",
    "organizations",
    "runs",
    "services",
    "teams",
    "workflow-templates",
];

pub fn rows(table: &str) -> impl Iterator<Item = Vec<&str>> {
    table.trim().lines().map(|line| line.split_whitespace().collect())
}

/// One of everything, owned by the cast's team, under the names the table uses.
pub fn furnish(app: &TestApp) -> Vec<(&'static str, String)> {
    let elsewhere = id(&app.admin().post("/api/v1/organizations", json!({ "name": "Elsewhere" })).is(201));
    app.admin()
        .patch(&format!("/api/v1/teams/{}", app.cast.other_team), json!({ "organizationId": elsewhere }))
        .is(200);
    let (repository, template, service) = (app.repository(), app.template(json!({})), app.service(json!({})));
    let automation = app.on_failure(&repository, json!({}));
    let (started, held) = (repository.fail(1, "main", "a").is(202), repository.fail(2, "main", "b").is(202));
    // It acts on the shared repository, and is still the team's own.
    let team_automation = app.automation(
        json!({ "teamId": app.cast.team, "source": "api.call", "targetConnectionId": repository.id }),
    );
    let address = |endpoint: Endpoint| endpoint.url.rsplit('/').next().unwrap().to_owned();
    let team_run = app.start_run(&team_automation, json!({}));
    app.settle();
    let ask = app.template(json!({ "steps": [{ "id": "ask", "kind": "approval" }] }));
    let waiting_run = app.start_run(&app.on_demand(&ask), json!({}));
    let alert = eventually("the approval's alert", || app.lead().items("/api/v1/alerts").pop());
    let of_team = |path: &str| format!("/api/v1/teams/{}/{path}", app.cast.team);
    let listener = Recorder::start();
    // Loopback is not among the allowed networks, so the message is never sent.
    let destination = json!({ "kind": "webhook", "target": listener.url });
    app.lead().put(&of_team("alert-destination"), destination).is(200);
    let message = app.lead().post(&of_team("alert-destination/test"), json!({})).is(202);
    let secret = json!({ "name": "TOKEN", "origin": "https://example.com", "value": "a-value" });
    let callback = json!({ "name": "Tracker", "url": "https://example.com/runs" });
    let schedule =
        json!({ "teamId": app.cast.team, "source": "schedule.fire", "filters": { "cron": "@yearly" } });
    // Nobody signs in to it, so nothing is ever asked of the service.
    let mailbox = json!({ "name": "Inbox", "provider": "gmail", "clientId": "a", "secret": "b", "teamIds": [app.cast.team] });
    let command = json!({ "name": "deploy", "argv": ["true"], "teamIds": [app.cast.team] });
    let host = json!({ "url": listener.url, "kind": "gitea", "token": "a-token" });
    let (accounts, account) = (
        format!("/api/v1/users/{}/accounts", app.cast.member.id),
        json!({ "host": "github.com", "accountId": 1, "login": "dev" }),
    );
    let replay = format!("/api/v1/automations/{automation}/replay-all");
    vec![
        ("job", id(&app.lead().post(&replay, json!({ "until": "2020-01-01" })).is(202))),
        ("git_host", id(&app.admin().post("/api/v1/git-hosts", host).is(201))),
        ("account", id(&app.admin().post(&accounts, account).is(201))),
        ("waiting_run", waiting_run),
        ("schedule", app.automation(schedule)),
        ("mailbox", id(&app.admin().post("/api/v1/mailboxes", mailbox).is(201))),
        ("alert", id(&alert)),
        ("message", text(&message["messageId"]).into()),
        ("secret", id(&app.lead().post(&of_team("secrets"), secret).is(201))),
        ("callback", id(&app.lead().post(&of_team("callback-endpoints"), callback).is(201))),
        ("command", id(&app.admin().post("/api/v1/commands", command).is(201))),
        ("organization", app.cast.organization.clone()),
        ("team", app.cast.team.clone()),
        ("partner_team", app.cast.partner_team.clone()),
        ("member", app.cast.member.id.clone()),
        ("setting", "limits.maxRunsPerDay".into()),
        ("token", id(&app.lead().post("/api/v1/tokens", json!({ "name": "Spare" })).is(201))),
        ("workspace", id(&app.admin().post("/api/v1/workspaces", json!({ "name": "main" })).is(201))),
        ("app", app.endpoint("/api/v1/app-secrets", json!({ "host": "github.com" })).id),
        ("endpoint", app.event_endpoint(json!({})).id),
        ("changes", app.event_endpoint(json!({ "preset": "documents" })).id),
        ("trigger", app.trigger(&service, json!({})).id),
        ("webhook", address(app.webhook(&template))),
        ("hook", address(app.hook(&team_automation))),
        ("run", text(&started["runId"]).into()),
        ("delivery", text(&started["deliveryId"]).into()),
        ("decision", text(&held["decisionId"]).into()),
        ("team_run", team_run),
        ("repository", repository.id),
        ("template", template),
        ("service", service),
        ("automation", automation),
        ("team_automation", team_automation),
    ]
}

#[test]
fn the_table_has_every_route() {
    let blank = Regex::new(r"<\w+>|slack|\{\w+\}").unwrap();
    let shape = |method: &str, path: &str| {
        format!("{method} {}", blank.replace_all(path.split('?').next().unwrap(), "_"))
    };
    let routes = sluicegate::engine::receivers::routes().into_iter().chain(sluicegate::api::routes());
    let served: BTreeSet<_> = routes.map(|route| shape(route.method.as_str(), route.path)).collect();
    let tried: BTreeSet<_> = rows(TABLE).map(|row| shape(row[0], row[1])).collect();

    assert_eq!(Vec::from_iter(served.symmetric_difference(&tried)), [""; 0]);
}

#[test]
fn every_route_answers_each_caller_as_the_table_says() {
    let app = TestApp::start();
    let table = furnish(&app)
        .iter()
        .fold(TABLE.to_owned(), |table, (name, id)| table.replace(&format!("<{name}>"), id));
    let callers = [app.nobody(), app.outsider(), app.member(), app.partner(), app.lead()];

    let mut wrong = Vec::new();
    for row in rows(&table) {
        let request =
            |caller: &Caller<'_>| caller.request(row[0], row[1], Value::Null).body(row[7..].join(" "));
        let statuses = callers.each_ref().map(|caller| request(caller).send().status.to_string());
        if statuses[..] != row[2..7] {
            wrong.push(format!("{} answered {}", row[..7].join(" "), statuses.join(" ")));
        }
    }
    assert!(wrong.is_empty(), "{}", wrong.join("\n"));
}

#[test]
fn lists_hold_nothing_of_another_team() {
    let app = TestApp::start();
    let things = furnish(&app);
    let seen_by = |caller: Caller<'_>| {
        let mut paths = Vec::from(LISTS.map(|list| format!("/api/v1/{list}")));
        for (_, automation) in things.iter().filter(|(name, _)| name.ends_with("automation")) {
            paths.extend(
                ["decisions", "runs", "deliveries"]
                    .map(|list| format!("/api/v1/{list}?automationId={automation}")),
            );
        }
        paths.push(format!("/api/v1/decisions?teamId={}", app.cast.team));
        let everything: String = paths.iter().map(|path| caller.get(path).is(200).to_string()).collect();
        Vec::from_iter(things.iter().filter(|(_, id)| everything.contains(id)).map(|(name, _)| *name))
    };

    assert_eq!(seen_by(app.outsider()), [""; 0]);
    assert_eq!(
        seen_by(app.partner()),
        ["organization", "team", "partner_team", "run", "delivery", "decision", "repository", "automation"]
    );
    let own = seen_by(app.member());
    assert!(
        ["team_run", "team_automation", "endpoint", "service", "template"]
            .iter()
            .all(|name| own.contains(name))
    );
}

#[test]
fn bodies_and_headers_are_for_those_who_manage_the_owner() {
    let app = TestApp::start();
    let delivery = app.repository().fail(1, "main", "a").is(202);
    let path = format!("/api/v1/deliveries/{}", text(&delivery["deliveryId"]));

    let shown = [app.member(), app.partner(), app.lead()].map(|caller| {
        let delivery = caller.get(&path).is(200);
        [delivery.get("body").is_some(), delivery.get("headers").is_some()]
    });
    assert_eq!(shown, [[false; 2], [false; 2], [true; 2]]);
}
