//! Revisions in the API.

use std::collections::BTreeSet;

use regex::Regex;

use super::{furnished, identity_provider};
use crate::files::Shell;
use crate::permissions::rows;
use crate::support::*;

/// Every route that changes a thing: its method and path, where its revision is read, and any body. A place to read
/// is a path, which `.` means is the same, and perhaps a JSON Pointer after `#`. Rows run in order.
const CHANGING: &str = r#"
PATCH  /api/v1/automations/events/<automation> . {"name":"Renamed"}
POST   /api/v1/automations/<team_automation>/hook /api/v1/automations/events/<team_automation>#/hook {}
DELETE /api/v1/automations/<team_automation>/hook /api/v1/automations/events/<team_automation>#/hook
PATCH  /api/v1/scheduled-work-requests/<schedule> . {"cron":"@weekly"}
PATCH  /api/services/<service>/triggers/<trigger> . {"ratePerMinute":7}
POST   /api/services/<service>/triggers/<trigger>/disable /api/services/<service>/triggers/<trigger>
POST   /api/services/<service>/triggers/<trigger>/enable /api/services/<service>/triggers/<trigger>
POST   /api/services/<service>/triggers/<trigger>/regenerate /api/services/<service>/triggers/<trigger> {}
PATCH  /api/v1/workflow-templates/<template> . {"description":"Changed"}
POST   /api/v1/workflow-templates/<template>/webhook /api/v1/workflow-templates/<template>#/webhook
POST   /api/v1/workflow-templates/<template>/webhook/signing-secret/rotate /api/v1/workflow-templates/<template>#/webhook {}
DELETE /api/v1/workflow-templates/<template>/webhook/signing-secret /api/v1/workflow-templates/<template>#/webhook
POST   /api/v1/workflow-templates/<template>/webhook/signing-secret/rotate /api/v1/workflow-templates/<template>#/webhook {}
PUT    /api/v1/workflow-templates/<template>/webhook/require-signature /api/v1/workflow-templates/<template>#/webhook {"required":true}
PATCH  /api/v1/endpoints/<endpoint> . {"name":"Renamed"}
POST   /api/v1/endpoints/<endpoint>/rotate /api/v1/endpoints/<endpoint> {}
DELETE /api/v1/endpoints/<endpoint>/previous-secrets/<previous> /api/v1/endpoints/<endpoint>
PATCH  /api/v1/callback-endpoints/<callback> . {"enabled":false}
POST   /api/v1/callback-endpoints/<callback>/rotate /api/v1/callback-endpoints/<callback> {}
DELETE /api/v1/callback-endpoints/<callback>/previous-secrets/<previous> /api/v1/callback-endpoints/<callback>
DELETE /api/v1/connections/<repository>/shares/<partner_team> /api/v1/connections/<repository>
POST   /api/v1/connections/<repository>/shares /api/v1/connections/<repository> {"teamId":"<partner_team>"}
POST   /api/v1/connections/<repository>/rotate /api/v1/connections/<repository> {}
PATCH  /api/v1/connections/<repository> . {"active":false}
PATCH  /api/v1/services/<service> . {"maxConcurrentJobs":9}
PATCH  /api/v1/commands/<command> . {"network":true}
PUT    /api/v1/agent . {"kind":"claude","path":"claude","model":"large","maxCostUsd":9}
PATCH  /api/v1/mailboxes/<mailbox> . {"name":"Renamed"}
PATCH  /api/v1/git-hosts/<git_host> . {"token":"another-token"}
PUT    /api/v1/integrations/slack /api/v1/integrations#slack {"secret":"xoxb-1"}
PUT    /api/v1/settings/<setting> /api/v1/settings/<setting>?teamId=<team> {"value":500,"teamId":"<team>"}
PUT    /api/v1/single-sign-on . {"name":"Renamed","issuer":"<issuer>","clientId":"gate"}
PATCH  /api/v1/organizations/<organization> . {"monthlyBudgetUsd":9}
PATCH  /api/v1/teams/<team> . {"name":"Renamed"}
POST   /api/v1/teams/<team>/members /api/v1/teams/<team>/members#/items/0 {"userId":"<member>","role":"LEAD"}
POST   /api/v1/teams/<team>/secrets /api/v1/teams/<team>/secrets#/items/0 {"name":"TOKEN","origin":"https://example.com","value":"another-value"}
PUT    /api/v1/teams/<team>/alert-destination . {"kind":"webhook","target":"<issuer>/alerts"}
PATCH  /api/v1/users/<member> . {"admin":true}
DELETE /api/v1/users/<member>/accounts/<account> /api/v1/users/<member>
POST   /api/v1/users/<member>/accounts /api/v1/users/<member> {"host":"github.com","accountId":2,"login":"new"}
DELETE /api/v1/teams/<team>/members/<member> /api/v1/teams/<team>
DELETE /api/v1/teams/<team>/secrets/<secret> /api/v1/teams/<team>/secrets#/items/0
DELETE /api/v1/teams/<team>/alert-destination .
DELETE /api/v1/users/<member> .
DELETE /api/v1/single-sign-on .
DELETE /api/v1/settings/<setting>?teamId=<team> .
DELETE /api/v1/integrations/slack /api/v1/integrations#slack
DELETE /api/v1/git-hosts/<git_host> .
DELETE /api/v1/mailboxes/<mailbox> .
DELETE /api/v1/commands/<command> .
DELETE /api/v1/callback-endpoints/<callback> .
DELETE /api/v1/endpoints/<endpoint> .
DELETE /api/v1/workflow-templates/<template>/webhook /api/v1/workflow-templates/<template>#/webhook
DELETE /api/services/<service>/triggers/<trigger> .
DELETE /api/v1/services/<service> .
DELETE /api/v1/scheduled-work-requests/<schedule> .
DELETE /api/v1/automations/events/<automation> .
DELETE /api/v1/connections/<repository> .
"#;

/// The last words of the paths that make a new thing, act on runs and events, or only ask.
const NOT_CHANGING: &str = "app-secrets callback-endpoints commands connections event-endpoints events git-hosts import \
    mailboxes organizations scheduled-work-requests services teams tokens triggers users workflow-templates workspaces \
    approve backtest cancel confirm-step discard discard-held dismiss pause poll preview redeliver reject replay replay-all resume \
    resume-failed retry retry-step run run-again start-batch stop stop-holding test";

/// A token and a workspace never change. The others set up a webhook at another service.
const WITHOUT_REVISION: [&str; 4] = [
    "DELETE /api/v1/tokens/_",
    "DELETE /api/v1/workspaces/_",
    "POST /api/v1/connections/_/webhook",
    "POST /api/v1/integrations/jira/webhook",
];

fn read(app: &TestApp, place: &str) -> Value {
    let (path, part) = place.split_once('#').unwrap_or((place, ""));
    let answer = app.admin().get(path).json;
    let of_kind = || answer["items"].as_array()?.iter().find(|item| item["kind"] == part);
    answer.pointer(part).or_else(of_kind).cloned().unwrap_or_default()
}

#[test]
fn every_route_that_changes_a_thing_is_tried_and_documents_its_revision() {
    let blank = Regex::new(r"<\w+>|slack|\{\w+\}").unwrap();
    let shape = |method: &str, path: &str| {
        format!("{method} {}", blank.replace_all(path.split('?').next().unwrap(), "_"))
    };
    let tried = BTreeSet::from_iter(rows(CHANGING).map(|row| shape(row[0], row[1])));
    let document = TestApp::start().nobody().get("/api/v1/openapi.json").is(200);

    for route in sluicegate::api::routes().iter().filter(|route| !route.method.is_safe()) {
        let (name, last) = (shape(route.method.as_str(), route.path), route.path.rsplit('/').next().unwrap());
        let is_exempt = WITHOUT_REVISION.contains(&name.as_str())
            || (route.method == "POST" && NOT_CHANGING.split_whitespace().any(|word| word == last));
        assert_ne!(tried.contains(&name), is_exempt, "{name}");
        let operation = &document["paths"][route.path][route.method.as_str().to_lowercase()];
        let in_body =
            &operation["requestBody"]["content"]["application/json"]["schema"]["properties"]["revision"];
        let in_query =
            operation["parameters"].as_array().unwrap().iter().any(|each| each["name"] == "revision");
        assert_ne!(in_body.is_object() || in_query, is_exempt, "{name}");
    }
    assert_eq!(document["components"]["schemas"]["TeamView"]["properties"]["revision"]["type"], "integer");
}

#[test]
fn every_change_is_refused_at_another_revision_and_made_at_the_one_that_was_read() {
    let app = TestApp::start();
    let table = furnished(&app, CHANGING);
    let (_provider, issuer) = identity_provider(&app);

    for row in rows(&table.replace("<issuer>", &issuer)) {
        let place = if row[2] == "." { row[1] } else { row[2] };
        let before = read(&app, place);
        let revision =
            before["revision"].as_i64().unwrap_or_else(|| panic!("{place} has no revision: {before}"));
        let path =
            row[1].replace("<previous>", before["previousSecrets"][0]["id"].as_str().unwrap_or_default());
        let send = |revision: i64| match row.get(3) {
            Some(body) => {
                let body = with(serde_json::from_str(body).unwrap(), json!({ "revision": revision }));
                app.admin().request(row[0], &path, body).send()
            }
            None => {
                let joint = if path.contains('?') { '&' } else { '?' };
                app.admin().request(row[0], &format!("{path}{joint}revision={revision}"), Value::Null).send()
            }
        };

        assert_eq!(send(revision + 1).refuses(409, "CONFLICT")["field"], "revision");
        assert_eq!(read(&app, place)["revision"], revision, "{path}");
        let made = send(revision);
        assert!((200..300).contains(&made.status), "{path} answered {}", made.text);

        // A thing that is gone has no revision.
        let Some(after) = read(&app, place)["revision"].as_i64() else { continue };
        assert_eq!(after, revision + 1, "{path}");
        assert!(made.status == 204 || made.json["revision"] == after, "{path} answered {}", made.text);
    }
}

#[test]
fn a_body_that_was_read_can_be_sent_back_whole() {
    let app = TestApp::start();
    let table = furnished(&app, CHANGING);
    let _provider = identity_provider(&app);
    app.connect("slack", json!({ "secret": "xoxb-1" }));

    let is_whole = |row: &Vec<&str>| {
        row[0] == "PATCH" || (row[0] == "PUT" && !row[1].contains("/alert-") && !row[1].contains("/webhook/"))
    };
    for row in rows(&table).filter(is_whole) {
        let place = if row[2] == "." { row[1] } else { row[2] };
        let mut body = read(&app, place);
        let member =
            ["name", "admin", "active", "value"].into_iter().find(|member| body.get(member).is_some());
        if let Some(member) = member {
            body[member] = match &body[member] {
                Value::Bool(was) => json!(!was),
                Value::String(_) => json!("sent-back"),
                _ => json!(400),
            };
        }
        let send = || app.admin().request(row[0], row[1], body.clone()).send();

        send().is(200);

        if let Some(member) = member {
            assert_eq!(read(&app, place)[member], body[member], "{place}");
            send().refuses(409, "CONFLICT");
        }
    }
    assert_eq!(app.admin().get("/api/v1/settings/limits.maxRunsPerDay").is(200)["origin"], "DEFAULT");
}

#[test]
fn of_saves_that_race_from_one_revision_one_is_made() {
    let app = TestApp::start();
    let path = format!("/api/v1/workflow-templates/{}", app.template(json!({})));
    let save =
        |n: u32| app.lead().request("PATCH", &path, json!({ "name": format!("Name {n}"), "revision": 1 }));

    let replies = send_together((0..8).map(save));

    let won = Vec::from_iter(replies.iter().filter(|reply| reply.status != 409));
    assert_eq!(won.len(), 1);
    let saved = app.lead().get(&path).is(200);
    assert_eq!((&saved["name"], &saved["revision"]), (&won[0].is(200)["name"], &json!(2)));

    assert_eq!(app.lead().patch(&path, json!({ "name": saved["name"] })).is(200)["revision"], 2);
    assert_eq!(app.lead().patch(&path, json!({ "name": "Any", "revision": null })).is(200)["revision"], 3);
    for wrong in [json!("3"), json!(-1), json!(1.5), json!(1_u64 << 40)] {
        let problem = app.lead().patch(&path, json!({ "revision": wrong })).refuses(400, "INVALID_REQUEST");
        assert_eq!(problem["field"], "revision");
    }
    app.lead().patch(&path, json!({ "revision": 3, "createdAt": saved["createdAt"] })).is(400);
    app.member().patch(&path, json!({ "name": "Mine", "revision": 1 })).is(403);
    app.outsider().patch(&path, json!({ "name": "Mine", "revision": 1 })).is(404);
}

#[test]
fn applying_files_raises_the_revisions_of_what_it_changes_and_files_hold_none() {
    let app = TestApp::start();
    let command = json!({ "name": "deploy", "argv": ["true"] });
    let command = format!("/api/v1/commands/{}", id(&app.admin().post("/api/v1/commands", command).is(201)));
    let team = format!("/api/v1/teams/{}", app.cast.team);
    let revisions =
        || [&command, &team].map(|path| app.admin().get(path).is(200)["revision"].as_i64().unwrap());
    let (before, shell) = (revisions(), Shell::new(&app.database));

    for (name, text) in shell.export() {
        assert!(!text.contains("revision"), "{name}");
        shell.write(
            &format!("exported/{name}"),
            text.replace("name: deploy", "name: deploy\n    network: true"),
        );
    }
    shell.ok("apply exported");

    assert_eq!(revisions(), [before[0] + 1, before[1]]);
}
