//! Stands in, on loopback, for the services that the demo's `http` steps call.

use std::collections::HashSet;
use std::net::{Ipv4Addr, SocketAddr, TcpListener};

use actix_web::dev::Server;
use actix_web::{App, HttpRequest, HttpResponse, HttpServer, web};
use parking_lot::Mutex;
use serde_json::{Value, json};

use crate::domain::text::digest;

/// The idempotency keys of calls that were told to come back.
type PutOff = Mutex<HashSet<String>>;

pub(super) fn start() -> std::io::Result<(SocketAddr, Server)> {
    let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0))?;
    let (address, put_off) = (listener.local_addr()?, web::Data::new(PutOff::default()));
    let server =
        HttpServer::new(move || App::new().app_data(put_off.clone()).default_service(web::to(answer)));
    Ok((address, server.workers(1).disable_signals().listen(listener)?.run()))
}

/// The commit that the agent makes in answer to a failure of this one.
pub(super) fn fix_of(commit: &str) -> String {
    format!("{:.40}", digest(commit))
}

async fn answer(request: HttpRequest, body: web::Bytes, put_off: web::Data<PutOff>) -> HttpResponse {
    let body: Value = serde_json::from_slice(&body).unwrap_or_default();
    let key = request.headers().get("idempotency-key").and_then(|key| key.to_str().ok()).unwrap_or_default();
    let is_first_try = || {
        let mut put_off = put_off.lock();
        !put_off.remove(key) && put_off.insert(key.to_owned())
    };
    match request.path() {
        "/agent" => HttpResponse::Ok().json(json!({
            "summary": "A test depends on the order of a map's keys.",
            "commit": fix_of(body["commit"].as_str().unwrap_or(key)),
        })),
        "/deploy/production" | "/warehouse" if is_first_try() => HttpResponse::ServiceUnavailable()
            .insert_header(("retry-after", "600"))
            .json(json!({ "error": "Another job holds the lock." })),
        "/crm/v1/notes" => HttpResponse::Gone().json(json!({ "error": "Version 1 has been retired." })),
        _ => HttpResponse::Ok().json(json!({ "ok": true })),
    }
}
