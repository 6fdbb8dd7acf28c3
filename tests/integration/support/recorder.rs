//! A loopback server for `http` steps to call. It records each call and answers from a script, else with 200.

use std::collections::VecDeque;
use std::net::TcpListener;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use actix_web::http::header::HeaderMap;
use actix_web::{HttpRequest, HttpResponse, HttpServer, web};
use parking_lot::Mutex;
use tokio::sync::watch;

use super::background::Background;
use super::{Value, eventually, json};

#[derive(Clone)]
pub struct Answer {
    status: u16,
    header: Option<(&'static str, String)>,
    body: String,
    held: bool,
}

impl Answer {
    pub fn status(status: u16) -> Self {
        Self { status, header: None, body: "{}".to_owned(), held: false }
    }

    /// A 200 that is kept back until `Recorder::release`.
    pub fn held() -> Self {
        Self { held: true, ..Self::status(200) }
    }

    pub fn header(self, name: &'static str, value: impl ToString) -> Self {
        Self { header: Some((name, value.to_string())), ..self }
    }

    /// JSON, as a value or as the very text to send.
    pub fn body(self, body: impl ToString) -> Self {
        Self { body: body.to_string(), ..self }
    }
}

#[derive(Clone)]
pub struct Call {
    pub method: String,
    /// With its query.
    pub path: String,
    /// The body, if it is JSON.
    pub body: Value,
    pub bytes: Vec<u8>,
    /// The status that it was answered with.
    pub status: u16,
    headers: HeaderMap,
}

impl Call {
    pub fn text(&self) -> &str {
        str::from_utf8(&self.bytes).unwrap()
    }

    pub fn header(&self, name: &str) -> &str {
        self.headers.get(name).unwrap().to_str().unwrap()
    }
}

#[derive(Default)]
struct Tape {
    calls: Mutex<Vec<Call>>,
    script: Mutex<VecDeque<Answer>>,
    is_down: AtomicBool,
    released: watch::Sender<bool>,
}

pub struct Recorder {
    pub url: String,
    tape: Arc<Tape>,
    _server: Background,
}

async fn answer(tape: web::Data<Tape>, request: HttpRequest, body: web::Bytes) -> HttpResponse {
    let usual = Answer::status(if tape.is_down.load(Ordering::SeqCst) { 503 } else { 200 });
    let answer = tape.script.lock().pop_front().unwrap_or(usual);
    tape.calls.lock().push(Call {
        method: request.method().to_string(),
        path: request.uri().to_string(),
        body: serde_json::from_slice(&body).unwrap_or_default(),
        bytes: body.to_vec(),
        status: answer.status,
        headers: request.headers().clone(),
    });
    if answer.held {
        tape.released.subscribe().wait_for(|released| *released).await.unwrap();
    }
    let mut response = HttpResponse::build(answer.status.try_into().unwrap());
    if let Some(header) = answer.header {
        response.insert_header(header);
    }
    response.force_close().content_type("application/json").body(answer.body)
}

impl Recorder {
    /// Steps cannot reach it until loopback is allowed, which `Gate::recorder` does too.
    pub fn start() -> Self {
        let (listener, tape) = (TcpListener::bind("127.0.0.1:0").unwrap(), Arc::<Tape>::default());
        let (url, data) =
            (format!("http://{}", listener.local_addr().unwrap()), web::Data::from(tape.clone()));
        let (server, ()) = Background::start(async move || {
            let app = move || {
                actix_web::App::new()
                    .app_data(data.clone())
                    .app_data(web::PayloadConfig::new(4 << 20))
                    .default_service(web::to(answer))
            };
            let server = HttpServer::new(app).workers(1).disable_signals().listen(listener).unwrap().run();
            let handle = server.handle();
            tokio::spawn(server);
            ((), async move { handle.stop(false).await })
        });
        Self { url, tape, _server: server }
    }

    /// The answers to the next calls, in order.
    pub fn script(&self, answers: impl IntoIterator<Item = Answer>) {
        self.tape.script.lock().extend(answers);
    }

    /// While it is down, it answers 503 in place of 200.
    pub fn set_down(&self, is_down: bool) {
        self.tape.is_down.store(is_down, Ordering::SeqCst);
    }

    pub fn release(&self) {
        self.tape.released.send_replace(true);
    }

    pub fn calls(&self) -> Vec<Call> {
        self.tape.calls.lock().clone()
    }

    pub fn paths(&self) -> Vec<String> {
        self.calls().into_iter().map(|call| call.path).collect()
    }

    #[track_caller]
    pub fn await_calls(&self, count: usize) -> Vec<Call> {
        eventually("calls to the recorder", || Some(self.calls()).filter(|calls| calls.len() >= count))
    }

    /// A step that posts to `/<id>` here.
    pub fn step(&self, id: &str) -> Value {
        json!({ "id": id, "kind": "http", "url": format!("{}/{id}", self.url) })
    }
}
