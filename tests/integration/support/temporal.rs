//! A real `temporal server start-dev` on loopback, from the program that `SLUICEGATE_TEST_TEMPORAL` names.

use std::net::TcpStream;
use std::process::Command;

use tempfile::TempDir;

use super::{Reply, Request, Running, Value, eventually, free_address, json, required_variable, text};

pub struct Temporal {
    grpc: u16,
    http: u16,
    running: Option<Running>,
    directory: TempDir,
}

impl Temporal {
    pub fn start() -> Self {
        let mut temporal = Self::down();
        temporal.come_back();
        temporal
    }

    /// It has its ports, and has not started yet.
    pub fn down() -> Self {
        let [grpc, http] = [free_address().port(), free_address().port()];
        Self { grpc, http, running: None, directory: TempDir::new().unwrap() }
    }

    pub fn come_back(&mut self) {
        let mut command = Command::new(required_variable("SLUICEGATE_TEST_TEMPORAL"));
        command.env_clear().env("HOME", self.directory.path());
        command.args(["server", "start-dev", "--headless", "--ip", "127.0.0.1"]);
        command.args(["--port", &self.grpc.to_string(), "--http-port", &self.http.to_string()]);
        command.arg("--db-filename").arg(self.directory.path().join("temporal.db"));
        let mut running = Running::spawn(&mut command);
        running.printed_after("Temporal Server:");
        self.running = Some(running);
        eventually("Temporal to listen", || TcpStream::connect(("127.0.0.1", self.http)).ok());
        eventually("Temporal to answer", || (self.get("/workflows/none").status == 404).then_some(()));
    }

    /// `kill -9`.
    pub fn kill(&mut self) {
        self.running = None;
    }

    /// Starts again with nothing stored.
    pub fn forget_everything(&mut self) {
        self.kill();
        self.directory = TempDir::new().unwrap();
        self.come_back();
    }

    pub fn address(&self) -> String {
        format!("127.0.0.1:{}", self.grpc)
    }

    /// The integration's settings.
    pub fn config(&self) -> Value {
        json!({ "baseUrl": format!("http://127.0.0.1:{}", self.http) })
    }

    fn request(&self, method: &str, path: &str) -> Request {
        Request::new(method, format!("http://127.0.0.1:{}/api/v1/namespaces/default{path}", self.http))
    }

    pub fn get(&self, path: &str) -> Reply {
        self.request("GET", path).send()
    }

    /// `cancel`, `terminate`, `signal/NAME` and so on.
    #[track_caller]
    pub fn tell(&self, workflow: &str, verb: &str) {
        self.request("POST", &format!("/workflows/{workflow}/{verb}")).body("{}").send().is(200);
    }

    /// Waits for the workflow to be `RUNNING`, `COMPLETED` and so on, and returns what is known of it.
    #[track_caller]
    pub fn await_status(&self, workflow: &str, status: &str) -> Value {
        eventually(status, || {
            let reply =
                Some(self.get(&format!("/workflows/{workflow}"))).filter(|reply| reply.status == 200)?;
            let known = reply.is(200)["workflowExecutionInfo"].take();
            text(&known["status"]).ends_with(status).then_some(known)
        })
    }

    /// How many events of this type, such as `TIMER_FIRED`, the workflow's history has.
    pub fn events(&self, workflow: &str, kind: &str) -> usize {
        let history = self.get(&format!("/workflows/{workflow}/history")).is(200);
        let events = history["history"]["events"].as_array().unwrap();
        events.iter().filter(|event| text(&event["eventType"]).ends_with(kind)).count()
    }
}
