//! A real Mailpit on loopback, from the program that `SLUICEGATE_TEST_MAILPIT` names.

use std::net::{SocketAddr, TcpStream};
use std::process::Command;

use tempfile::TempDir;

use super::{Request, Running, Value, eventually, free_address, json, required_variable, text};

pub struct Mailpit {
    smtp: SocketAddr,
    api: SocketAddr,
    _running: Running,
    _directory: TempDir,
}

pub struct MessageContent {
    /// As Mailpit parsed it: `Subject`, `Text`, `MessageID`, `From`, `To`, `Bcc` and so on.
    pub parsed: Value,
    headers: Value,
}

impl MessageContent {
    pub fn header(&self, name: &str) -> Option<&str> {
        let mut headers = self.headers.as_object().unwrap().iter();
        headers.find(|(other, _)| other.eq_ignore_ascii_case(name)).map(|(_, values)| text(&values[0]))
    }
}

impl Mailpit {
    pub fn start() -> Self {
        Self::configured(&[])
    }

    /// With some of Mailpit's `MP_` variables set.
    pub fn configured(variables: &[(&str, &str)]) -> Self {
        let directory = TempDir::new().unwrap();
        let [smtp, api] = [free_address(), free_address()];
        let mut command = Command::new(required_variable("SLUICEGATE_TEST_MAILPIT"));
        command.env_clear().envs(variables.iter().copied());
        command
            .args(["--disable-version-check", "--smtp-disable-rdns", "--database"])
            .arg(directory.path().join("mail"));
        command.args(["--smtp", &smtp.to_string(), "--listen", &api.to_string()]);
        let mut running = Running::spawn(&mut command);
        running.printed_after("accessible via");
        eventually("Mailpit to listen", || TcpStream::connect(smtp).and(TcpStream::connect(api)).ok());
        Self { smtp, api, _running: running, _directory: directory }
    }

    /// The integration's settings.
    pub fn config(&self) -> Value {
        json!({ "host": "127.0.0.1", "port": self.smtp.port(), "security": "none", "from": "gate@example.com" })
    }

    fn get(&self, path: &str) -> Value {
        Request::new("GET", format!("http://{}/api/v1/{path}", self.api)).send().is(200)
    }

    /// Oldest first. Mailpit stores a message before it confirms it.
    pub fn letters(&self) -> Vec<MessageContent> {
        let letter = |summary: &Value| {
            let path = format!("message/{}", text(&summary["ID"]));
            MessageContent { parsed: self.get(&path), headers: self.get(&format!("{path}/headers")) }
        };
        self.get("messages?limit=500")["messages"].as_array().unwrap().iter().rev().map(letter).collect()
    }
}
