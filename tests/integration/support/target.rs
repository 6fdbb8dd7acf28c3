//! A loopback server for `http` steps that can go down and come back.

use std::sync::Arc;

use parking_lot::Mutex;

use super::background::Background;
use super::hosted::{header, respond, serve};
use super::{Gate, Value, json};

#[derive(Default)]
struct State {
    is_up: bool,
    refusals: usize,
    accepted: Vec<String>,
}

/// It answers 503 until it is up, and then 200. The path `/broken` always gets 500.
pub struct Target {
    pub url: String,
    state: Arc<Mutex<State>>,
    _server: Background,
}

impl Target {
    pub fn down(gate: &Gate) -> Self {
        gate.set("egress.allowedNetworks", json!(["127.0.0.1/32"]));
        let state = Arc::<Mutex<State>>::default();
        let shared = state.clone();
        let (server, url) = serve(move |request, _| {
            let (mut state, key) = (shared.lock(), header(request, "idempotency-key").to_owned());
            let status = match request.path() {
                "/broken" => 500,
                _ if state.is_up => 200,
                _ => 503,
            };
            if status == 200 {
                state.accepted.push(key);
            } else {
                state.refusals += 1;
            }
            respond(status, None, json!({}))
        });
        Self { url, state, _server: server }
    }

    pub fn come_back(&self) {
        self.state.lock().is_up = true;
    }

    /// The Idempotency-Key of each call that it acted on.
    pub fn accepted(&self) -> Vec<String> {
        self.state.lock().accepted.clone()
    }

    pub fn refusals(&self) -> usize {
        self.state.lock().refusals
    }

    /// A step that posts to `/<id>` here.
    pub fn step(&self, id: &str) -> Value {
        json!({ "id": id, "kind": "http", "url": format!("{}/{id}", self.url) })
    }
}
