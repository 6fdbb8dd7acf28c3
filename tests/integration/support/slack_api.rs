//! A fake of Slack's Web API, with one bot token and one channel, `#deploys`.

use std::collections::VecDeque;
use std::sync::Arc;

use actix_web::{HttpRequest, HttpResponse};
use parking_lot::Mutex;

use super::background::Background;
use super::hosted::{header, respond, serve};
use super::{Value, json, with};

/// What befalls a post that would have succeeded.
pub enum Mishap {
    /// Status 200, with `ok: false` and this code.
    Error(&'static str),
    /// Status 429, with this many seconds in `Retry-After`.
    RateLimited(u64),
    /// The message is posted, but the answer is a 500.
    LostAnswer,
}

#[derive(Default)]
struct Workspace {
    messages: Vec<Value>,
    script: VecDeque<Mishap>,
}

pub struct FakeSlack {
    url: String,
    workspace: Arc<Mutex<Workspace>>,
    _server: Background,
}

impl FakeSlack {
    pub const TOKEN: &str = "xoxb-fake-bot-token";
    pub const CHANNEL_ID: &str = "C0DEPLOYS";

    pub fn start() -> Self {
        let workspace = Arc::<Mutex<Workspace>>::default();
        let shared = workspace.clone();
        let (server, url) = serve(move |request, body| shared.lock().answer(request, body));
        Self { url, workspace, _server: server }
    }

    /// The integration's settings.
    pub fn config(&self) -> Value {
        json!({ "baseUrl": format!("{}/api", self.url) })
    }

    pub fn script(&self, mishaps: impl IntoIterator<Item = Mishap>) {
        self.workspace.lock().script.extend(mishaps);
    }

    /// What was posted, oldest first: each request's body, with its `ts` and the channel's id.
    pub fn messages(&self) -> Vec<Value> {
        self.workspace.lock().messages.clone()
    }
}

fn refuse(code: &str) -> HttpResponse {
    respond(200, None, json!({ "ok": false, "error": code }))
}

impl Workspace {
    fn answer(&mut self, request: &HttpRequest, body: Value) -> HttpResponse {
        match (header(request, "authorization").strip_prefix("Bearer "), request.path()) {
            (None, _) => refuse("not_authed"),
            (Some(token), _) if token != FakeSlack::TOKEN => refuse("invalid_auth"),
            (_, "/api/auth.test") => {
                respond(200, None, json!({ "ok": true, "team": "Example", "user": "sluicegate" }))
            }
            (_, "/api/chat.postMessage") => self.post(body),
            _ => refuse("unknown_method"),
        }
    }

    fn post(&mut self, body: Value) -> HttpResponse {
        if !matches!(body["channel"].as_str(), Some("#deploys" | "deploys" | FakeSlack::CHANNEL_ID)) {
            return refuse("channel_not_found");
        }
        if body["text"].as_str().is_none_or(str::is_empty) {
            return refuse("no_text");
        }
        let place = json!({ "channel": FakeSlack::CHANNEL_ID, "ts": format!("1700000000.{:06}", self.messages.len() + 1) });
        let response = match self.script.pop_front() {
            Some(Mishap::Error(code)) => return refuse(code),
            Some(Mishap::RateLimited(seconds)) => {
                return respond(429, Some(seconds), json!({ "ok": false, "error": "ratelimited" }));
            }
            Some(Mishap::LostAnswer) => HttpResponse::InternalServerError().finish(),
            None => respond(200, None, with(json!({ "ok": true }), place.clone())),
        };
        self.messages.push(with(body, place));
        response
    }
}
