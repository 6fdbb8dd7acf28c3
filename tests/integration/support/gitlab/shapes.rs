//! The fake's accounts, projects, issues, merge requests, notes and pipelines, as GitLab's API shows them.

use super::{PROJECT, PROJECT_ID, ROBOT, State};
use crate::support::test_host::DEVELOPER;
use crate::support::{Value, json, text, with};

/// Every account. Its id is its place here, from 1.
pub const USERNAMES: [&str; 3] = [ROBOT, DEVELOPER, "stranger"];

pub fn user(username: &str) -> Value {
    let id = USERNAMES.iter().position(|known| *known == username).unwrap() + 1;
    json!({ "id": id, "username": username, "name": username.to_uppercase(), "state": "active", "avatar_url": null })
}

pub fn project(url: &str, id: u64, path: &str) -> Value {
    json!({
        "id": id, "name": "Shop", "path_with_namespace": path, "default_branch": "main", "visibility": "private",
        "archived": false, "web_url": format!("{url}/{path}"), "http_url_to_repo": format!("{url}/{path}.git"),
        "ci_config_path": "", "repository_access_level": "enabled",
    })
}

/// What a runner sends for a script that prints `log` and fails.
pub fn trace(log: &str) -> String {
    let section = |name: &str, lines: &str| {
        format!("section_start:1773140400:{name}\r\x1b[0K{lines}\nsection_end:1773140401:{name}\r\x1b[0K")
    };
    format!(
        "\x1b[0KRunning with gitlab-runner 18.0.0\x1b[0;m\n{}{}\x1b[31;1mERROR: Job failed: exit code 1\n\x1b[0;m\n",
        section("step_script", &format!("\x1b[32;1m$ make test\x1b[0;m\n{log}")),
        section("cleanup_file_variables", "\x1b[36;1mCleaning up project directory\x1b[0;m"),
    )
}

/// Issues and merge requests are numbered apart, each from 1.
pub fn numbered(list: &[Value], number: u64) -> Option<&Value> {
    list.iter().find(|item| item["iid"] == number)
}

impl State {
    pub(super) fn now(&self) -> String {
        self.clock.as_ref().unwrap().now().format("%Y-%m-%dT%H:%M:%S.000Z")
    }

    pub(super) fn page_url(&self, rest: &str) -> String {
        format!("{}/{PROJECT}/-/{rest}", self.url)
    }

    pub fn add_issue(&mut self, members: Value) -> u64 {
        let number = self.issues.len() as u64 + 1;
        let issue = json!({
            "id": number + 700, "iid": number, "project_id": PROJECT_ID, "title": "Mend the app", "description": null,
            "state": "opened", "confidential": false, "labels": [], "author": user(DEVELOPER),
            "created_at": self.now(), "updated_at": self.now(), "web_url": self.page_url(&format!("issues/{number}")),
        });
        self.issues.push(with(issue, members));
        number
    }

    /// Returns it as the answer to opening it does, without the head that GitLab has yet to work out.
    pub fn add_merge_request(&mut self, author: &str, members: Value) -> Value {
        let number = self.merge_requests.len() as u64 + 1;
        let request = json!({
            "id": number + 800, "iid": number, "project_id": PROJECT_ID, "source_project_id": PROJECT_ID,
            "target_project_id": PROJECT_ID, "description": null, "state": "opened", "sha": null, "author": user(author),
            "draft": text(&members["title"]).starts_with("Draft:"), "reviewers": [], "merged_at": null, "closed_at": null,
            "created_at": self.now(), "updated_at": self.now(),
            "web_url": self.page_url(&format!("merge_requests/{number}")),
        });
        let request = with(request, members);
        self.merge_requests.push(request.clone());
        request
    }

    pub fn merge_request(&self, number: u64) -> Option<Value> {
        let request = numbered(&self.merge_requests, number)?;
        Some(with(request.clone(), json!({ "sha": self.bare.head_of(text(&request["source_branch"])) })))
    }

    pub fn change_merge_request(&mut self, number: u64, changes: Value) -> Option<Value> {
        let request = self.merge_requests.iter_mut().find(|request| request["iid"] == number)?;
        *request = with(request.clone(), changes);
        self.merge_request(number)
    }

    /// A note starts a discussion of its own, unless `members` has a `discussion_id`.
    pub fn add_note(&mut self, on: &str, author: &str, members: Value) -> Value {
        let id = self.notes.iter().filter_map(|note| note["id"].as_u64()).max().unwrap_or(300) + 1;
        let note = json!({
            "id": id, "on": on, "discussion_id": format!("{id:040x}"), "type": null, "author": user(author),
            "system": false, "internal": false, "confidential": false, "created_at": self.now(),
            "resolvable": on.starts_with("merge_requests") && members["type"].is_string(), "resolved": false,
        });
        let note = with(note, members);
        self.notes.push(note.clone());
        note
    }

    pub fn notes_on(&self, on: &str) -> Vec<Value> {
        self.notes.iter().filter(|note| note["on"] == on).cloned().collect()
    }

    pub(super) fn discussions(&self, on: &str) -> Vec<Value> {
        let mut discussions: Vec<Value> = Vec::new();
        for note in self.notes_on(on) {
            match discussions.iter().position(|discussion| discussion["id"] == note["discussion_id"]) {
                Some(index) => discussions[index]["notes"].as_array_mut().unwrap().push(note),
                None => discussions.push(
                    json!({ "id": note["discussion_id"], "individual_note": note["type"].is_null(), "notes": [note] }),
                ),
            }
        }
        discussions
    }

    /// Adds a failed pipeline, and returns its id.
    pub fn add_pipeline(&mut self, git_ref: &str, commit: &str) -> u64 {
        let number = self.pipelines.len() as u64 + 1;
        let (id, source) =
            (number + 900, if git_ref.starts_with("refs/") { "merge_request_event" } else { "push" });
        let pipeline = json!({
            "id": id, "iid": number, "project_id": PROJECT_ID, "ref": git_ref, "sha": commit, "status": "failed",
            "source": source, "tag": false, "web_url": self.page_url(&format!("pipelines/{id}")),
        });
        self.pipelines.push(pipeline);
        id
    }

    /// Adds a job, which has failed unless `members` says otherwise. With a `downstream_pipeline` it is a bridge.
    pub fn add_job(&mut self, pipeline: u64, members: Value) {
        let job = json!({
            "id": self.jobs.len() + 5001, "pipeline_id": pipeline, "stage": "test", "status": "failed",
            "allow_failure": false, "failure_reason": "script_failure", "retried": false,
        });
        self.jobs.push(with(job, members));
    }
}
