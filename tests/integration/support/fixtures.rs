//! Small payloads in the shapes that senders use.

use std::io::Write;

use super::{Value, json};

pub const REPOSITORY: &str = "example/shop";

pub fn repository() -> Value {
    json!({ "id": 4242, "full_name": REPOSITORY, "default_branch": "main" })
}

/// A commit id made by repeating `seed`.
pub fn commit(seed: &str) -> String {
    seed.chars().cycle().take(40).collect()
}

pub fn failed_run(run: u64, branch: &str, seed: &str) -> Value {
    json!({
        "action": "completed",
        "repository": repository(),
        "workflow_run": {
            "id": run,
            "run_attempt": 1,
            "name": "CI",
            "path": ".github/workflows/ci.yml",
            "event": "push",
            "status": "completed",
            "conclusion": "failure",
            "head_branch": branch,
            "head_sha": commit(seed),
            "head_repository": { "full_name": REPOSITORY },
            "pull_requests": [],
        },
    })
}

pub fn push(branch: &str, seed: &str) -> Value {
    json!({ "ref": format!("refs/heads/{branch}"), "after": commit(seed), "repository": repository() })
}

pub fn pull_request(action: &str, title: &str) -> Value {
    json!({
        "action": action,
        "number": 7,
        "repository": repository(),
        "sender": { "login": "contributor" },
        "pull_request": {
            "number": 7,
            "title": title,
            "body": null,
            "html_url": "https://github.com/example/shop/pull/7",
            "base": { "ref": "main" },
            "head": { "ref": "topic", "sha": commit("7") },
        },
    })
}

/// A git host's form encoding.
pub fn payload_form(json: &str) -> String {
    form_urlencoded::Serializer::new(String::new()).append_pair("payload", json).finish()
}

pub fn gzip(bytes: impl AsRef<[u8]>) -> Vec<u8> {
    let mut encoder = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::fast());
    encoder.write_all(bytes.as_ref()).unwrap();
    encoder.finish().unwrap()
}
