//! The fake's webhook deliveries, which spell things differently from its API.

use super::shapes::numbered;
use super::{FakeGitlab, PROJECT, PROJECT_ID, user};
use crate::support::test_host::DEVELOPER;
use crate::support::{Reply, Request, Value, json, text, with};

/// A time from the API, as deliveries write it.
fn in_utc(time: &Value) -> String {
    format!("{} UTC", text(time)[..19].replace('T', " "))
}

impl FakeGitlab {
    fn project_in_delivery(&self) -> Value {
        json!({
            "id": PROJECT_ID, "name": "Shop", "namespace": "Platform", "path_with_namespace": PROJECT,
            "web_url": format!("{}/{PROJECT}", self.url), "git_http_url": format!("{}/{PROJECT}.git", self.url),
            "visibility_level": 0, "default_branch": "main", "ci_config_path": self.state().project["ci_config_path"],
        })
    }

    /// Sends the payload to each webhook that has `subscription` ticked, and returns the last answer.
    #[track_caller]
    fn deliver(&self, (subscription, event): (&str, &str), sender: &str, members: Value) -> Option<Reply> {
        let homepage = format!("{}/{PROJECT}", self.url);
        let common = json!({
            "user": user(sender), "project": self.project_in_delivery(),
            "repository": { "name": "Shop", "homepage": homepage },
        });
        let (payload, hooks) = (with(common, members), self.state().hooks.clone());
        let mut last = None;
        for hook in hooks.iter().filter(|hook| hook[subscription] == true) {
            let mut request = Request::new("POST", text(&hook["url"]))
                .header("content-type", "application/json")
                .header("user-agent", "GitLab/18.5.0")
                .header("x-gitlab-event", event)
                .header("x-gitlab-instance", &self.url)
                .header("x-gitlab-token", text(&hook["token"]));
            for name in ["x-gitlab-event-uuid", "x-gitlab-webhook-uuid", "idempotency-key"] {
                let (start, end) = (rand::random::<u32>(), rand::random::<u32>());
                request = request.header(name, format!("{start:08x}-0000-4000-8000-{end:012x}"));
            }
            let reply = request.body(payload.to_string()).send();
            assert!(reply.status < 300, "{}", reply.text);
            last = Some(reply);
        }
        last
    }

    pub fn deliver_labelling(&self, number: u64, by: &str, label: &str) -> Option<Reply> {
        let issue = numbered(&self.state().issues, number).unwrap().clone();
        let (now, labels) = (
            in_utc(&json!(self.state().now())),
            json!([{ "id": 1, "title": label, "type": "ProjectLabel" }]),
        );
        let (subscription, event_type) = match issue["confidential"] == true {
            true => (("confidential_issues_events", "Confidential Issue Hook"), "confidential_issue"),
            false => (("issues_events", "Issue Hook"), "issue"),
        };
        let attributes = json!({
            "id": issue["id"], "iid": number, "project_id": PROJECT_ID, "title": issue["title"], "type": "Issue",
            "description": issue["description"], "state": issue["state"], "confidential": issue["confidential"],
            "author_id": issue["author"]["id"], "created_at": in_utc(&issue["created_at"]), "updated_at": now,
            "url": issue["web_url"], "labels": labels, "action": "update",
        });
        let payload = json!({
            "object_kind": "issue", "event_type": event_type, "object_attributes": attributes, "labels": labels,
            "changes": { "labels": { "previous": [], "current": labels } },
        });
        self.deliver(subscription, by, payload)
    }

    fn merge_request_in_delivery(&self, number: u64) -> Value {
        let (project, request) = (self.project_in_delivery(), self.state().merge_request(number).unwrap());
        let mut shown = json!({
            "url": request["web_url"], "author_id": request["author"]["id"], "last_commit": { "id": request["sha"] },
            "created_at": in_utc(&request["created_at"]), "updated_at": in_utc(&request["updated_at"]),
            "source": project, "target": project,
        });
        let alike = "id iid title description state draft source_branch target_branch source_project_id target_project_id";
        for member in alike.split(' ') {
            shown[member] = request[member].clone();
        }
        shown
    }

    pub(super) fn deliver_merge_request(&self, number: u64, action: &str, changes: Value) {
        let attributes = with(self.merge_request_in_delivery(number), json!({ "action": action }));
        let reviewers = self.state().merge_request(number).unwrap()["reviewers"].clone();
        let payload = json!({
            "object_kind": "merge_request", "event_type": "merge_request", "object_attributes": attributes,
            "labels": [], "changes": changes, "reviewers": reviewers,
        });
        self.deliver(("merge_requests_events", "Merge Request Hook"), DEVELOPER, payload);
    }

    pub fn deliver_note(&self, merge_request: u64, note: &Value) -> Option<Reply> {
        let request = self.merge_request_in_delivery(merge_request);
        let attributes = json!({
            "id": note["id"], "note": note["body"], "noteable_type": "MergeRequest", "noteable_id": request["id"],
            "author_id": note["author"]["id"], "project_id": PROJECT_ID, "system": note["system"], "type": note["type"],
            "internal": note["internal"], "discussion_id": note["discussion_id"], "action": "create",
            "created_at": in_utc(&note["created_at"]), "updated_at": in_utc(&note["created_at"]),
            "url": format!("{}#note_{}", text(&request["url"]), note["id"]),
        });
        let payload = json!({
            "object_kind": "note", "event_type": "note", "project_id": PROJECT_ID, "object_attributes": attributes,
            "merge_request": request,
        });
        self.deliver(("note_events", "Note Hook"), text(&note["author"]["username"]), payload)
    }

    /// A merge request's pipeline is delivered with the source branch as its ref.
    pub fn deliver_pipeline(&self, id: u64, merge_request: Option<u64>) -> Option<Reply> {
        let request = merge_request.map(|number| self.merge_request_in_delivery(number));
        let state = self.state();
        let pipeline = state.pipelines.iter().find(|pipeline| pipeline["id"] == id).unwrap();
        let build = |job: &Value| {
            json!({
                "id": job["id"], "stage": job["stage"], "name": job["name"], "status": job["status"],
                "allow_failure": job["allow_failure"], "failure_reason": job["failure_reason"],
            })
        };
        let builds = Vec::from_iter(state.jobs.iter().filter(|job| job["pipeline_id"] == id).map(build));
        let (now, git_ref) = (
            in_utc(&json!(state.now())),
            request.as_ref().map_or(&pipeline["ref"], |request| &request["source_branch"]),
        );
        let attributes = json!({
            "id": id, "iid": pipeline["iid"], "name": null, "ref": git_ref, "tag": false, "sha": pipeline["sha"],
            "source": pipeline["source"], "status": "failed", "detailed_status": "failed", "stages": ["test"],
            "created_at": now, "finished_at": now, "variables": [], "url": pipeline["web_url"],
        });
        let payload = json!({
            "object_kind": "pipeline", "object_attributes": attributes, "merge_request": request, "builds": builds,
            "commit": { "id": pipeline["sha"], "title": "Some work", "message": "Some work\n" },
        });
        drop(state);
        self.deliver(("pipeline_events", "Pipeline Hook"), DEVELOPER, payload)
    }
}
