//! A template's webhook URL, and the signature that can be asked for on top of it.

use crate::support::*;

const POLICY: &str = "/api/v1/settings/workflow.templateWebhookRequireSignature";

/// The webhook, and the path it is managed at.
fn webhook(app: &TestApp, template: Value) -> (Endpoint, String) {
    let template = app.template(template);
    (app.webhook(&template), format!("/api/v1/workflow-templates/{template}/webhook"))
}

fn rotate(app: &TestApp, webhook: &Endpoint, path: &str) -> Endpoint {
    webhook.with_secret(text(
        &app.lead().post(&format!("{path}/signing-secret/rotate"), json!({})).is(200)["secret"],
    ))
}

#[test]
fn the_five_steps_decide_whether_a_call_must_be_signed() {
    let app = TestApp::start();
    let (webhook, path) = webhook(&app, json!({}));
    let require =
        |required| app.lead().put(&format!("{path}/require-signature"), json!({ "required": required }));
    // Unsigned, wrongly signed, and signed with the endpoint's secret.
    let calls = |webhook: &Endpoint| {
        app.advance(SECOND);
        [webhook.unsigned("{}"), webhook.with_secret("wrong").autoswe("{}"), webhook.autoswe("{}")]
            .map(|call| call.send().outcome())
    };
    let marks = || {
        let row = &app.member().items("/api/v1/automations?kind=template_webhook")[0];
        json!([row["signed"], row["signatureRequired"]])
    };

    assert_eq!(calls(&webhook), ["STARTED"; 3]);
    assert_eq!(marks(), json!([false, false]));
    require(true).refuses(409, "WEBHOOK_SIGNING_NOT_CONFIGURED");

    let webhook = rotate(&app, &webhook, &path);
    assert_eq!(calls(&webhook), ["STARTED", "SIGNATURE_INVALID", "STARTED"]);
    assert_eq!(marks(), json!([true, false]));

    require(true).is(200);
    app.admin().put(POLICY, json!({ "value": false, "teamId": app.cast.team })).is(200);
    assert_eq!(calls(&webhook), ["SIGNATURE_INVALID", "SIGNATURE_INVALID", "STARTED"]);
    assert_eq!(marks(), json!([true, true]));
    app.lead().delete(&format!("{path}/signing-secret")).refuses(409, "WEBHOOK_SIGNATURE_REQUIRED");

    require(false).is(200);
    app.lead().delete(&format!("{path}/signing-secret")).is(200);
    app.admin().put(POLICY, json!({ "value": true, "organizationId": app.cast.organization })).is(200);
    assert_eq!(calls(&webhook), ["STARTED"; 3]);
    app.admin().delete(&format!("{POLICY}?teamId={}", app.cast.team)).is(200);
    assert_eq!(calls(&webhook), ["WEBHOOK_SIGNING_NOT_CONFIGURED"; 3]);
}

#[test]
fn a_signed_call_is_its_time_and_body_whatever_key_it_carries() {
    let app = TestApp::start();
    let (webhook, path) = webhook(&app, json!({}));
    let webhook = rotate(&app, &webhook, &path);
    let call = webhook.autoswe(r#"{"description":"sweep"}"#).header("idempotency-key", "one");
    call.send().is(202);

    call.header("idempotency-key", "two").send().refuses(409, "RUN_CONFLICT");
    assert_eq!(app.decisions()[0]["outcome"], "SUPPRESSED_SAME_SUBJECT");
    webhook.skewed(1).autoswe(r#"{"description":"sweep"}"#).header("idempotency-key", "one").send().is(202);

    let unsigned = webhook.unsigned("{}").header("idempotency-key", "one");
    unsigned.send().is(202);
    unsigned.send().refuses(409, "RUN_CONFLICT");
    assert_eq!(app.settle().len(), 3);
}

#[test]
fn a_refusal_names_its_reason_and_leaves_one_ledger_row_an_hour() {
    let app = TestApp::start();
    let (webhook, path) = webhook(&app, json!({}));
    let webhook = rotate(&app, &webhook, &path);
    app.lead().put(&format!("{path}/require-signature"), json!({ "required": true })).is(200);
    let header = |value: String| webhook.unsigned("{}").header("x-autoswe-signature", value);
    let good = webhook.autoswe("{}").header_value("x-autoswe-signature").to_owned();

    for (call, reason) in [
        (webhook.unsigned("{}"), "missing"),
        (header(good.replace("t=", "t=0")), "malformed"),
        (webhook.skewed(301).autoswe("{}"), "stale"),
        (webhook.autoswe("{}").body("{ }"), "mismatch"),
    ] {
        assert_mentions(&call.send().refuses(401, "SIGNATURE_INVALID")["detail"], reason);
    }
    let rows = app.decisions();
    assert_eq!(
        json!([rows.len(), rows[0]["outcome"], rows[0]["code"]]),
        json!([1, "FAILED_TO_START", "SIGNATURE_INVALID"])
    );
    let retry =
        format!("/api/v1/automations/events/{}/fires/{}/retry", text(&rows[0]["automationId"]), id(&rows[0]));
    app.lead().post(&retry, json!({})).refuses(409, "NOT_RETRYABLE");

    header(good.replace(",v1=", &format!(",v0=old,v1={},v1=", "0".repeat(64)))).send().is(202);
    app.advance(HOUR);
    webhook.unsigned("{}").send().is(401);
    assert_eq!((app.decisions().len(), app.database.rows("deliveries")), (3, 1));
}

#[test]
fn every_previous_secret_is_kept_and_a_new_url_ends_the_old() {
    let app = TestApp::start();
    let (webhook, path) = webhook(&app, json!({}));
    let secrets = [(); 3].map(|()| rotate(&app, &webhook, &path));
    assert!(secrets[0].secret.starts_with("whsec_"));

    assert_eq!(
        [0, 1, 2].map(|n| secrets[n].autoswe(json!({ "n": n }).to_string()).send().status),
        [202, 202, 202]
    );
    let replaced = app.endpoint(&path, json!({}));
    webhook.unsigned("{}").send().refuses(404, "NOT_FOUND");
    replaced.unsigned("{}").send().is(202);
    app.lead().delete(&path).is(204);
    replaced.unsigned("{}").send().refuses(404, "NOT_FOUND");
}

#[test]
fn the_body_is_the_inputs_and_may_name_a_repository_of_the_team() {
    let app = TestApp::start();
    let schema =
        json!({ "type": "object", "properties": { "count": { "type": "integer" } }, "required": ["count"] });
    let ((webhook, _), own) = (webhook(&app, json!({ "inputSchema": schema })), app.repository());
    let theirs = json!({ "teamId": app.cast.other_team, "url": "https://github.com/example/theirs" });
    let theirs = app.endpoint("/api/v1/connections", theirs);
    let call = |body: Value| webhook.unsigned(body.to_string()).send();

    call(json!([1])).refuses(400, "INVALID_EVENT");
    call(json!({})).refuses(400, "INVALID_INPUTS");
    assert_mentions(&call(json!({ "count": "many" })).refuses(400, "INVALID_INPUTS")["detail"], "many");
    call(json!({ "count": 1, "connectionId": theirs.id })).refuses(400, "TARGET_REPOSITORY_NOT_REACHABLE");
    assert_eq!(app.decisions().len(), 2);

    call(json!({ "count": 1, "connectionId": own.id, "baseBranch": "develop" })).is(202);
    let run = app.only_run();
    assert_eq!(
        json!([run["connectionId"], run["inputs"]["count"], run["inputs"]["baseBranch"]]),
        json!([own.id, 1, "develop"])
    );
}

#[test]
fn a_global_templates_webhook_is_an_admins_and_follows_only_the_global_policy() {
    let app = TestApp::start();
    let global = json!({ "name": "Global", "steps": [{ "id": "a", "kind": "note", "text": "a" }] });
    let template = id(&app.admin().post("/api/v1/workflow-templates", global).is(201));
    let (webhook, path) = (app.webhook(&template), format!("/api/v1/workflow-templates/{template}"));
    app.admin().put(POLICY, json!({ "value": true, "organizationId": app.cast.organization })).is(200);

    webhook.unsigned("{}").send().is(202);
    webhook
        .unsigned(r#"{"callback":{"url":"https://example.com/"}}"#)
        .send()
        .refuses(400, "CALLBACKS_UNAVAILABLE");
    assert_eq!(app.lead().get(&path).is(200)["webhook"], Value::Null);
    assert_eq!(
        ["decisions", "runs", "automations"].map(|list| app.lead().items(&format!("/api/v1/{list}")).len()),
        [0; 3]
    );
    app.lead().post(&format!("{path}/webhook"), json!({})).refuses(403, "FORBIDDEN");

    app.admin().put(POLICY, json!({ "value": true })).is(200);
    webhook.unsigned("{}").send().refuses(409, "WEBHOOK_SIGNING_NOT_CONFIGURED");
    app.admin().delete(&format!("{path}/webhook")).is(204);
    let history = app.admin().items(&format!("/api/v1/audit?entityId={template}"));
    assert_eq!(column(&history.into(), "action"), json!(["remove webhook", "create webhook", "create"]));
}

#[test]
fn a_base_branch_that_git_would_not_take_starts_nothing() {
    let app = TestApp::start();
    let (webhook, _) = webhook(&app, json!({}));
    let call = |branch: Value| webhook.unsigned(json!({ "baseBranch": branch }).to_string()).send();

    for branch in [json!("two words"), json!("-f"), json!("main..topic"), json!(["main"])] {
        assert_mentions(&call(branch).refuses(400, "INVALID_INPUTS")["detail"], "is not a branch's name");
    }
    assert_eq!(column(&app.decisions().into(), "outcome"), json!(["FAILED_TO_START"]));

    for branch in [json!("release/2.1"), json!(""), Value::Null] {
        call(branch).is(202);
    }
    assert_eq!(app.settle().len(), 3);
}
