//! A stub server on loopback for the services that the demo's steps call.

use std::collections::{HashMap, HashSet};
use std::net::{Ipv4Addr, SocketAddr, TcpListener};

use actix_web::dev::Server;
use actix_web::{App, HttpRequest, HttpResponse, HttpServer, web};
use parking_lot::Mutex;
use serde_json::{Value, json};

use super::agent;
use crate::domain::text::digest;

/// The idempotency keys of calls that were refused, and that succeed the next time.
type DeferredKeys = Mutex<HashSet<String>>;

pub(super) fn start() -> std::io::Result<(SocketAddr, Server)> {
    let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0))?;
    let (address, deferred) = (listener.local_addr()?, web::Data::new(DeferredKeys::default()));
    let server =
        HttpServer::new(move || App::new().app_data(deferred.clone()).default_service(web::to(answer)));
    Ok((address, server.workers(1).disable_signals().listen(listener)?.run()))
}

/// The commit that the agent makes in answer to a failure of this one.
pub(super) fn fix_of(commit: &str) -> String {
    format!("{:.40}", digest(commit))
}

/// The stub model first asks to read a log, and then answers.
fn model_turn(request: &Value) -> Value {
    let (content, stop) = if request["messages"][1].is_null() {
        (
            json!({ "type": "tool_use", "id": "call_1", "name": "read_log", "input": { "job": "test" } }),
            "tool_use",
        )
    } else {
        let text = "The test cart::totals depends on the order of a map's keys. Whoever last changed the cart should sort them.";
        (json!({ "type": "text", "text": text }), "end_turn")
    };
    let usage = json!({ "input_tokens": request.to_string().len() / 4, "output_tokens": 400 });
    json!({ "type": "message", "role": "assistant", "content": [content], "stop_reason": stop, "usage": usage })
}

/// An Outlook mailbox that has one new message whenever it is asked.
fn mailbox(request: &HttpRequest) -> HttpResponse {
    let number = rand::random_range(10_000..100_000);
    match request.path().rsplit('/').next().unwrap_or_default() {
        "authorize" => {
            let asked: HashMap<_, _> = form_urlencoded::parse(request.query_string().as_bytes()).collect();
            let [back, state] = ["redirect_uri", "state"].map(|name| asked.get(name).cloned().unwrap_or_default());
            HttpResponse::Found().insert_header(("location", format!("{back}?code=stand-in&state={state}"))).finish()
        }
        "token" => HttpResponse::Ok().json(json!({ "access_token": "stand-in", "refresh_token": "stand-in" })),
        "messages" => HttpResponse::Ok().json(json!({ "value": [{ "id": number.to_string() }] })),
        "$value" if number % 3 == 0 => {
            HttpResponse::Ok().body("From: news@vendor.example\r\nSubject: What is new\r\n\r\nRead all about it.")
        }
        "$value" => HttpResponse::Ok().body(format!(
            "From: disputes@bank.example\r\nSubject: Chargeback on order {number}\r\n\r\nPlease respond within ten days."
        )),
        _ => HttpResponse::Ok().json(json!({ "id": "inbox" })),
    }
}

async fn answer(request: HttpRequest, body: web::Bytes, deferred: web::Data<DeferredKeys>) -> HttpResponse {
    let body: Value = serde_json::from_slice(&body).unwrap_or_default();
    let key = request.headers().get("idempotency-key").and_then(|key| key.to_str().ok()).unwrap_or_default();
    let is_first_try = || {
        let mut deferred = deferred.lock();
        !deferred.remove(key) && deferred.insert(key.to_owned())
    };
    match request.path() {
        path if path.starts_with("/mail/") => mailbox(&request),
        "/agent" => HttpResponse::Ok().json(json!({
            "summary": "A test depends on the order of a map's keys.",
            "commit": fix_of(body["commit"].as_str().unwrap_or(key)),
        })),
        "/logs" => HttpResponse::Ok().body("FAIL cart::totals: expected [tax, total], found [total, tax]"),
        "/model/v1/messages" => {
            HttpResponse::Ok().json(agent::answer(&body).unwrap_or_else(|| model_turn(&body)))
        }
        "/model/v1/models/stand-in" => HttpResponse::Ok().json(json!({ "id": "stand-in", "type": "model" })),
        "/slack/auth.test" => {
            HttpResponse::Ok().json(json!({ "ok": true, "user": "sluicegate", "team": "Example Shop" }))
        }
        "/slack/chat.postMessage" => {
            HttpResponse::Ok().json(json!({ "ok": true, "channel": "C0DEMO", "ts": "1.000100" }))
        }
        "/deploy/production" | "/warehouse" if is_first_try() => HttpResponse::ServiceUnavailable()
            .insert_header(("retry-after", "600"))
            .json(json!({ "error": "Another job holds the lock." })),
        // About a quarter of the reminders fail, and succeed when they are resumed.
        path if path.ends_with("/remind")
            && digest(path).starts_with(['0', '1', '2', '3'])
            && is_first_try() =>
        {
            HttpResponse::UnprocessableEntity().json(json!({ "error": "The invoice is being corrected." }))
        }
        "/crm/v1/notes" => HttpResponse::Gone().json(json!({ "error": "Version 1 has been retired." })),
        _ => HttpResponse::Ok().json(json!({ "ok": true })),
    }
}
