//! The fake's accounts, repository, pull requests and comments, as Forgejo shows them in answers and deliveries.

use super::{ROBOT, State};
use crate::support::fixtures::REPOSITORY;
use crate::support::{Value, json, text, with};

pub fn user(login: &str) -> Value {
    json!({ "id": if login == ROBOT { 1 } else { 2 }, "login": login, "username": login, "visibility": "public" })
}

pub fn repository(url: &str) -> Value {
    json!({
        "id": 31, "name": "shop", "full_name": REPOSITORY, "private": true, "internal": false, "fork": false,
        "archived": false, "default_branch": "main", "html_url": format!("{url}/{REPOSITORY}"),
        "owner": { "id": 3, "login": "example", "username": "example", "visibility": "public" },
    })
}

impl State {
    pub(super) fn now(&self) -> String {
        self.clock.as_ref().unwrap().now().format("%Y-%m-%dT%H:%M:%SZ")
    }

    /// Issues and pull requests are numbered together.
    pub(super) fn next_number(&self) -> u64 {
        (self.issues.len() + self.pulls.len() + 1) as u64
    }

    pub(super) fn open_pull(&mut self, by: &str, asked: &Value) -> Value {
        let number = self.next_number();
        let side = |branch: &Value| json!({ "label": branch, "ref": branch, "repo_id": 31, "repo": repository(&self.url) });
        let pull = json!({
            "id": number + 800, "number": number, "user": user(by), "title": asked["title"], "body": asked["body"],
            "state": "open", "draft": text(&asked["title"]).starts_with("WIP:"), "merged": false, "merged_at": null,
            "closed_at": null, "updated_at": self.now(), "flow": 0, "head": side(&asked["head"]), "base": side(&asked["base"]),
            "html_url": format!("{}/{REPOSITORY}/pulls/{number}", self.url),
        });
        self.pulls.push(pull);
        self.pull(number).unwrap()
    }

    pub(super) fn pull(&self, number: u64) -> Option<Value> {
        let mut pull = self.pulls.iter().find(|pull| pull["number"] == number)?.clone();
        pull["head"]["sha"] = self.bare.head_of(text(&pull["head"]["ref"])).into();
        Some(pull)
    }

    pub(super) fn change_pull(&mut self, number: u64, changes: Value) -> Option<Value> {
        let pull = self.pulls.iter_mut().find(|pull| pull["number"] == number)?;
        *pull = with(pull.take(), changes);
        self.pull(number)
    }

    pub(super) fn add_to_timeline(&mut self, number: u64, by: &str, members: Value) -> Value {
        let id = self.timeline.len() + 601;
        let url = format!("{}/{REPOSITORY}/issues/{number}#issuecomment-{id}", self.url);
        let entry =
            with(json!({ "id": id, "user": user(by), "created_at": self.now(), "html_url": url }), members);
        self.timeline.push((number, entry.clone()));
        entry
    }

    pub(super) fn comments(&self, number: u64) -> Vec<Value> {
        let mut all = belonging(&self.timeline, number);
        all.retain(|entry| entry["type"] == "comment");
        all
    }
}

/// The entries that belong to the issue or pull request with this number.
pub fn belonging(entries: &[(u64, Value)], number: u64) -> Vec<Value> {
    entries.iter().filter(|(on, _)| *on == number).map(|(_, entry)| entry.clone()).collect()
}
