//! The routes that take no API token: receivers, probes, and the document itself.

use actix_web::http::Method;
use serde_json::json;

use super::{OpenApiBuilder, answer_with, content};
use crate::engine::receivers;
use crate::web::routes::Route;

const CHECK: &str = "Starts nothing, and is answered alike whether or not anything is at the address. Only a sender's \
     challenge, and a GET with a query at an endpoint that has `allowGet`, are answered otherwise.";

/// The public routes, each with its summary and how its caller proves itself.
const RECEIVERS: [(&str, &str, &str); 7] = [
    (
        "/api/v1/webhooks/git",
        "Receive a GitHub App's delivery",
        "Signed in `X-Hub-Signature-256` with an App secret. `X-GitHub-Event` names the event.",
    ),
    (
        "/api/v1/webhooks/git/{connectionId}",
        "Receive a repository's delivery",
        "Signed in `X-Hub-Signature-256` with the repository's secret. `X-GitHub-Event` names the event. GitLab sends \
         the secret itself in `X-Gitlab-Token`, and names the event in `X-Gitlab-Event`.",
    ),
    ("/api/v1/webhooks/events/{endpointId}", "Receive events", "Signed as the endpoint's `scheme` says."),
    ("/api/v1/webhooks/jira", "Receive a Jira transition", "Signed with the Jira webhook's secret."),
    (
        "/api/v1/webhooks/{token}",
        "Call a template's webhook",
        "The URL is the credential, with `X-AutoSwe-Signature` if it has a signing secret. The body is the inputs.",
    ),
    (
        "/api/v1/triggers/{triggerId}",
        "Call a trigger",
        "Signed with the trigger's secret, as GitHub, Slack or a generic sender does. Its answers are in snake_case.",
    ),
    ("/api/automation/hook/{publicId}", "Call a hook", "Takes the hook's secret as a bearer token."),
];

pub(super) fn describe(document: &mut OpenApiBuilder) {
    let text = content("text/plain", json!({ "type": "string" }));
    for Route { method, path, .. } in receivers::routes() {
        let Some((_, summary, proof)) = RECEIVERS.iter().find(|(known, ..)| *known == path) else { continue };
        let name = method.as_str().to_lowercase();
        if method.is_safe() {
            let summary =
                format!("Check with {name} where to {}{}", summary[..1].to_lowercase(), &summary[1..]);
            let operation = document.add("Receivers", &method, path, &summary, Vec::new());
            (operation["description"], operation["security"]) = (json!(CHECK), json!([]));
            answer_with(operation, &[200], (method != Method::HEAD).then(|| text.clone()));
            continue;
        }
        let summary =
            if method == Method::POST { (*summary).to_owned() } else { format!("{summary} with {name}") };
        let operation = document.add("Receivers", &method, path, &summary, Vec::new());
        (operation["description"], operation["security"]) = (json!(proof), json!([]));
        operation["requestBody"] =
            json!({ "content": { "application/json": { "schema": {} }, "*/*": { "schema": {} } } });
        answer_with(operation, &[200, 202], Some(content("application/json", json!({ "type": "object" }))));
    }
    for method in [Method::GET, Method::POST, Method::PUT, Method::PATCH, Method::DELETE] {
        let summary = format!("Call an imported hook with {}", method.as_str().to_lowercase());
        let operation = document.add("Receivers", &method, "/hooks/{id}", &summary, Vec::new());
        operation["description"] = json!("Proved and answered as the endpoint's `hook` says.");
        operation["security"] = json!([]);
        answer_with(operation, &[200], Some(text.clone()));
    }
    let object = content("application/json", json!({ "type": "object" }));
    // From the networks that a setting lists, metrics need no token.
    for (path, summary, answer, security) in [
        ("/healthz", "Check liveness", &text, json!([])),
        ("/readyz", "Check readiness", &text, json!([])),
        ("/metrics", "Get Prometheus metrics", &text, json!([{ "token": [] }, {}])),
        ("/api/v1/openapi.json", "Get this document", &object, json!([])),
    ] {
        let operation = document.add("Monitoring", &Method::GET, path, summary, Vec::new());
        operation["security"] = security;
        answer_with(operation, &[200], Some(answer.clone()));
    }
}
