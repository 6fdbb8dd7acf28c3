//! A stand-in for a model provider: Messages, Chat Completions and Responses, streamed and not. It refuses what the
//! real ones refuse, keeps its own bill, and answers from a script, else from a function, else "Done."

mod bill;
mod chat;
mod checks;
mod messages;
mod responses;
mod script;
mod wire;

use std::collections::{BTreeMap, VecDeque};
use std::sync::Arc;

use actix_web::{HttpRequest, HttpResponse};
use parking_lot::Mutex;
use sluicegate::domain::integration::Provider;
use tokio::sync::watch;

pub use self::bill::{Charge, Counting};
pub use self::script::{Line, Turn};
use self::script::{Reply, Stop};
use super::background::Background;
use super::hosted::{header, respond, serve};
use super::{Value, json, text};

#[derive(Clone, Copy, PartialEq, Eq)]
enum Route {
    Messages,
    ChatCompletions,
    Responses,
}

/// A request as it arrived, whether or not it was accepted.
#[derive(Debug, Clone)]
pub struct Received {
    /// The method, and the path with its query, such as `POST /v1/messages?beta=true`.
    pub target: String,
    /// The names are in lower case.
    pub headers: BTreeMap<String, String>,
    pub body: Value,
}

type Answerer = Box<dyn FnMut(&Value) -> Line + Send>;

struct State {
    provider: Provider,
    models: Vec<String>,
    counting: Counting,
    script: VecDeque<Line>,
    answerer: Answerer,
    received: Vec<Received>,
    requests: Vec<Value>,
    charges: Vec<Charge>,
    /// The id of each tool call that followed thinking, with the signature that must come back beside it.
    signatures: Vec<(String, String)>,
    /// Changes each time that held answers are let go.
    releases: watch::Sender<()>,
}

pub struct FakeModel {
    pub url: String,
    state: Arc<Mutex<State>>,
    _server: Background,
}

impl FakeModel {
    pub const KEY: &str = "sk-fake-model-key";
    pub const MODEL: &str = "fake-small";
    /// Like OpenAI's reasoning models, it refuses `max_tokens`.
    pub const REASONING_MODEL: &str = "fake-reasoning";
    /// Like OpenAI's current models, it takes tools only through Responses.
    pub const RESPONSES_MODEL: &str = "fake-responses";
    /// What every reply reports under `Counting::Fixed`. A fifth of the input counts as cached.
    pub const INPUT_TOKENS: u64 = 1000;
    pub const OUTPUT_TOKENS: u64 = 200;

    pub fn start(provider: Provider) -> Self {
        let state = Arc::new(Mutex::new(State {
            provider,
            models: [Self::MODEL, Self::REASONING_MODEL, Self::RESPONSES_MODEL].map(String::from).into(),
            counting: Counting::Fixed,
            script: VecDeque::new(),
            answerer: Box::new(|_| Line::Say("Done.")),
            received: Vec::new(),
            requests: Vec::new(),
            charges: Vec::new(),
            signatures: Vec::new(),
            releases: watch::Sender::new(()),
        }));
        let shared = state.clone();
        let (server, url) = serve(move |request, body| shared.lock().answer(request, body));
        Self { url, state, _server: server }
    }

    /// The integration's settings.
    pub fn config(&self) -> Value {
        json!({ "baseUrl": self.url, "model": Self::MODEL })
    }

    /// Adds a model's name. A name that it does not offer is answered with 404.
    pub fn offer(&self, model: &str) {
        self.state.lock().models.push(model.to_owned());
    }

    pub fn count(&self, counting: Counting) {
        self.state.lock().counting = counting;
    }

    pub fn script(&self, lines: impl IntoIterator<Item = Line>) {
        self.state.lock().script.extend(lines);
    }

    /// Once the script is used up, each answer is made from the request's body. `answerer` must not call this stand-in.
    pub fn answer_with(&self, answerer: impl FnMut(&Value) -> Line + Send + 'static) {
        self.state.lock().answerer = Box::new(answerer);
    }

    /// Lets every held answer go on whose request is in `requests` by now.
    pub fn release(&self) {
        self.state.lock().releases.send_replace(());
    }

    /// The bodies of the valid requests for a reply.
    pub fn requests(&self) -> Vec<Value> {
        self.state.lock().requests.clone()
    }

    pub fn received(&self) -> Vec<Received> {
        self.state.lock().received.clone()
    }

    /// One for each reply that was begun. It is charged in full at once, however little of it is read.
    pub fn charges(&self) -> Vec<Charge> {
        self.state.lock().charges.clone()
    }

    /// The bill in dollars, by prices in the form of the setting `ai.prices`.
    pub fn billed(&self, prices: &Value) -> f64 {
        self.charges().iter().map(|charge| charge.dollars(&prices[&charge.model])).sum()
    }
}

fn error(status: u16, code: &str, message: &str, retry_after: Option<u64>) -> HttpResponse {
    let body = json!({ "type": "error", "error": { "type": code, "code": code, "message": message } });
    respond(status, retry_after, body)
}

fn no_such_model() -> HttpResponse {
    error(404, "not_found_error", "No such model", None)
}

fn listed(id: &str) -> Value {
    json!({
        "id": id, "type": "model", "display_name": id, "created_at": "2026-01-01T00:00:00Z",
        "object": "model", "created": wire::CREATED, "owned_by": "stand-in",
    })
}

impl State {
    fn answer(&mut self, request: &HttpRequest, body: Value) -> HttpResponse {
        let headers = request
            .headers()
            .keys()
            .map(|name| (name.to_string(), header(request, name.as_str()).to_owned()));
        self.received.push(Received {
            target: format!("{} {}", request.method(), request.uri()),
            headers: headers.collect(),
            body: body.clone(),
        });
        let key = match self.provider {
            Provider::Anthropic => header(request, "x-api-key"),
            Provider::OpenAi => header(request, "authorization").strip_prefix("Bearer ").unwrap_or_default(),
        };
        if key != FakeModel::KEY {
            return error(401, "authentication_error", &format!("The key {key} is wrong"), None);
        }
        match (self.provider, request.method().as_str(), request.path()) {
            (Provider::Anthropic, ..) if header(request, "anthropic-version") != "2023-06-01" => {
                error(400, "invalid_request_error", "anthropic-version is required", None)
            }
            (Provider::Anthropic, "POST", "/v1/messages") => self.reply(Route::Messages, body),
            (Provider::Anthropic, "POST", "/v1/messages/count_tokens") => {
                respond(200, None, json!({ "input_tokens": self.counting.input_tokens(&body) }))
            }
            (Provider::OpenAi, "POST", "/v1/chat/completions") => self.reply(Route::ChatCompletions, body),
            (Provider::OpenAi, "POST", "/v1/responses") => self.reply(Route::Responses, body),
            (_, "GET", "/v1/models") => {
                let data = Value::from_iter(self.models.iter().map(|id| listed(id)));
                respond(200, None, json!({ "object": "list", "data": data, "has_more": false }))
            }
            (_, "GET", path) if path.starts_with("/v1/models/") => {
                let found =
                    self.models.iter().find(|id| path.strip_prefix("/v1/models/") == Some(id.as_str()));
                found.map_or_else(no_such_model, |id| respond(200, None, listed(id)))
            }
            _ => HttpResponse::NotFound().finish(),
        }
    }

    fn check_signatures(&self, body: &Value) -> Result<(), &'static str> {
        let sent = body.to_string();
        let has = |part: &String| sent.contains(&format!("\"{part}\""));
        let is_lost = self.signatures.iter().any(|(call, signature)| has(call) && !has(signature));
        if is_lost { Err("the thinking that came with a tool call must be sent back") } else { Ok(()) }
    }

    fn reply(&mut self, route: Route, body: Value) -> HttpResponse {
        if !self.models.iter().any(|model| body["model"] == model.as_str()) {
            return no_such_model();
        }
        if let Err(why) = checks::check(route, &body).and_then(|()| self.check_signatures(&body)) {
            return error(400, "invalid_request_error", why, None);
        }
        self.requests.push(body.clone());
        let mut turn = match self.script.pop_front().unwrap_or_else(|| (self.answerer)(&body)) {
            Line::Say(said) => Turn::saying(said),
            Line::Call(calls) => calls
                .into_iter()
                .fold(Turn::default(), |turn, (name, arguments)| turn.calling(name, arguments)),
            Line::CutShort(said) => {
                Turn { stop: Stop::Length, ..Turn::saying(said).calling("unfinished", json!({})) }
            }
            Line::Refuse => Turn { stop: Stop::Refused, ..Turn::default() },
            Line::Turn(turn) => turn,
            Line::Fail { status, code, retry_after } => return error(status, code, code, retry_after),
        };
        if self.counting == Counting::Greedy && turn.calls.is_empty() {
            turn.stop = Stop::Length;
        }
        let charge = self.counting.charge(route, &body);
        self.charges.push(charge.clone());
        let reply =
            Reply { number: self.requests.len(), model: text(&body["model"]).to_owned(), turn, charge };
        if reply.turn.thinking.is_some() {
            self.signatures.extend(reply.calls().map(|(id, ..)| (id, reply.signature())));
        }
        let pieces = match (route, body["stream"] == true) {
            (Route::Messages, false) => wire::Body::Whole(messages::whole(&reply)),
            (Route::Messages, true) => wire::Body::NamedEvents(messages::events(&reply)),
            (Route::ChatCompletions, false) => wire::Body::Whole(chat::whole(&reply)),
            (Route::ChatCompletions, true) => wire::Body::Chunks(chat::chunks(&reply, &body)),
            (Route::Responses, false) => wire::Body::Whole(responses::whole(&reply)),
            (Route::Responses, true) => wire::Body::NamedEvents(responses::events(&reply)),
        };
        pieces.send(reply.turn.delivery, self.releases.subscribe())
    }
}
