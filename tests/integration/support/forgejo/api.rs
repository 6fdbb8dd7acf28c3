//! The fake's routes.

use actix_web::{HttpRequest, HttpResponse};

use super::shapes::{belonging, repository, user};
use super::{ROBOT, State, TOKEN};
use crate::support::fixtures::REPOSITORY;
use crate::support::hosted::{header, respond};
use crate::support::test_host::DEVELOPER;
use crate::support::{Value, json, text, with};

fn refuse(status: u16, message: &str) -> HttpResponse {
    respond(status, None, json!({ "message": message, "url": "/api/swagger" }))
}

fn ok(body: Value) -> Option<HttpResponse> {
    Some(respond(200, None, body))
}

fn created(body: Value) -> Option<HttpResponse> {
    Some(respond(201, None, body))
}

fn query(request: &HttpRequest, name: &str) -> Option<usize> {
    let mut pairs = form_urlencoded::parse(request.query_string().as_bytes());
    pairs.find(|(key, _)| key == name)?.1.parse().ok()
}

fn on_page(request: &HttpRequest, all: &[Value]) -> Value {
    let (size, page) = (query(request, "limit").unwrap_or(30).min(50), query(request, "page").unwrap_or(1));
    all.iter().skip(size * (page - 1)).take(size).cloned().collect()
}

fn page(request: &HttpRequest, all: &[Value]) -> Option<HttpResponse> {
    Some(HttpResponse::Ok().insert_header(("x-total-count", all.len())).json(on_page(request, all)))
}

/// The members that the body of a call must have, and those that it may have besides.
fn members(method: &str, path: &[&str]) -> (&'static [&'static str], &'static [&'static str]) {
    match (method, path) {
        ("POST", ["hooks"]) => (&["type", "config"], &["events", "active", "branch_filter"]),
        ("POST", ["pulls"]) => (&["head", "base", "title"], &["body", "labels", "assignees"]),
        ("POST", ["issues"]) => (&["title"], &["body", "labels", "assignees"]),
        ("PATCH", ["pulls", _]) => (&[], &["title", "body", "state"]),
        ("POST", ["issues", _, "comments"]) | ("PATCH", ["issues", "comments", _]) => (&["body"], &[]),
        _ => (&[], &[]),
    }
}

/// Each run has the job `lint`, which passed, and `test`, which failed.
fn jobs(run: &Value) -> [Value; 2] {
    let first = run["index_in_repo"].as_u64().unwrap() * 10;
    [(first, "lint", "success"), (first + 1, "test", "failure")].map(|(id, name, status)| {
        json!({ "id": id, "run_id": run["id"], "attempt": 1, "name": name, "needs": null, "task_id": id + 5000, "status": status })
    })
}

impl State {
    pub(super) fn route(&mut self, request: &HttpRequest, bytes: &[u8]) -> HttpResponse {
        if let Some(rest) = request.path().strip_prefix(&format!("/{REPOSITORY}.git")) {
            return self.bare.serve("x-access-token", &[TOKEN], request, rest, bytes);
        }
        if header(request, "authorization") != format!("Bearer {TOKEN}") {
            return refuse(401, "The token is not known.");
        }
        let parts: Vec<&str> = request.path().split('/').skip(1).collect();
        let answer = match (request.method().as_str(), parts.as_slice()) {
            ("GET", ["api", "v1", "user"]) => ok(user(ROBOT)),
            ("GET", ["api", "v1", "users", login @ (ROBOT | DEVELOPER)]) => ok(user(login)),
            ("GET", ["api", "v1", "user", "repos"]) => page(request, &[repository(&self.url)]),
            ("GET", ["api", "v1", "repositories", "31"]) => ok(repository(&self.url)),
            (method, ["api", "v1", "repos", "example", "shop", rest @ ..]) => {
                let body: Value = serde_json::from_slice(bytes).unwrap_or_else(|_| json!({}));
                let (required, optional) = members(method, rest);
                let is_known =
                    |name: &String| required.contains(&name.as_str()) || optional.contains(&name.as_str());
                if required.iter().any(|name| body[name].is_null())
                    || !body.as_object().unwrap().keys().all(is_known)
                {
                    return refuse(422, "The body does not fit the route.");
                }
                self.in_repository(request, method, rest, body)
            }
            _ => None,
        };
        answer.unwrap_or_else(|| refuse(404, "There is no such thing."))
    }

    fn in_repository(
        &mut self,
        request: &HttpRequest,
        method: &str,
        rest: &[&str],
        body: Value,
    ) -> Option<HttpResponse> {
        let number = |typed: &str| typed.parse::<u64>().ok();
        match (method, rest) {
            ("GET", []) => ok(repository(&self.url)),
            ("GET", ["actions", rest @ ..]) => self.actions(request, rest),
            ("GET", ["branches", name @ ..]) => {
                let name = name.join("/");
                ok(json!({ "name": name, "commit": { "id": self.bare.head_of(&name)? }, "protected": false }))
            }
            ("GET", ["collaborators", DEVELOPER, "permission"]) => {
                ok(json!({ "permission": "write", "role_name": "write", "user": user(DEVELOPER) }))
            }
            ("GET", ["hooks"]) => {
                let shown =
                    |hook: &Value| with(hook.clone(), json!({ "config": { "url": hook["config"]["url"] } }));
                page(request, &Vec::from_iter(self.hooks.iter().map(shown)))
            }
            ("POST", ["hooks"])
                if !matches!(text(&body["type"]), "forgejo" | "gitea")
                    || body["config"]["content_type"] != "json" =>
            {
                Some(refuse(422, "The fake sends only Forgejo's own payloads, as JSON."))
            }
            ("POST", ["hooks"]) => {
                let id = self.hooks.last().map_or(1, |last| last["id"].as_u64().unwrap() + 1);
                self.hooks.push(with(body, json!({ "id": id })));
                created(json!({ "id": id }))
            }
            ("DELETE", ["hooks", id]) => {
                let id = number(id)?;
                self.hooks.retain(|hook| hook["id"] != id);
                Some(HttpResponse::NoContent().finish())
            }
            ("GET", ["pulls"]) => {
                let open = self.pulls.iter().rev().filter(|pull| pull["state"] == "open");
                page(request, &Vec::from_iter(open.filter_map(|pull| self.pull(pull["number"].as_u64()?))))
            }
            ("POST", ["pulls"]) => {
                self.bare.head_of(text(&body["head"]))?;
                if self
                    .pulls
                    .iter()
                    .any(|pull| pull["state"] == "open" && pull["head"]["ref"] == body["head"])
                {
                    return Some(refuse(409, "The branch has a pull request already."));
                }
                created(self.open_pull(ROBOT, &body))
            }
            ("GET", ["pulls", pull]) => ok(self.pull(number(pull)?)?),
            ("PATCH", ["pulls", pull]) => created(self.change_pull(number(pull)?, body)?),
            ("GET", ["pulls", pull, "reviews"]) => page(request, &belonging(&self.reviews, number(pull)?)),
            ("GET", ["issues"]) => page(request, &self.issues),
            ("POST", ["issues"]) if !self.has_no_issues => {
                let issue =
                    with(body, json!({ "number": self.next_number(), "user": user(ROBOT), "state": "open" }));
                self.issues.push(issue.clone());
                created(issue)
            }
            ("PATCH", ["issues", "comments", id]) => {
                let id = number(id)?;
                let (_, comment) = self.timeline.iter_mut().find(|(_, entry)| entry["id"] == id)?;
                comment["body"] = body["body"].clone();
                ok(comment.clone())
            }
            (_, ["issues", issue, rest @ ..]) => {
                let issue = number(issue)?;
                let found =
                    self.issues.iter().chain(&self.pulls).find(|known| known["number"] == issue)?.clone();
                match (method, rest) {
                    ("GET", []) => ok(found),
                    ("GET", ["timeline"]) => page(request, &belonging(&self.timeline, issue)),
                    ("GET", ["comments"]) => ok(self.comments(issue).into()),
                    ("POST", ["comments"]) => {
                        created(self.add_to_timeline(issue, ROBOT, with(body, json!({ "type": "comment" }))))
                    }
                    _ => None,
                }
            }
            _ => None,
        }
    }

    fn actions(&self, request: &HttpRequest, rest: &[&str]) -> Option<HttpResponse> {
        let has_id = |thing: &Value, id: &str| thing["id"].as_u64() == id.parse().ok();
        let run = |id: &str| self.runs.iter().map(|(run, _)| run).find(|run| has_id(run, id));
        match rest {
            ["runs", id] => ok(run(id)?.clone()),
            ["tasks"] => {
                let tasks = |(run, _): &(Value, String)| {
                    jobs(run).map(|job| json!({ "id": job["task_id"], "name": job["name"], "status": job["status"], "run_number": run["index_in_repo"] }))
                };
                let all = Vec::from_iter(self.runs.iter().flat_map(tasks).rev());
                ok(json!({ "workflow_runs": on_page(request, &all), "total_count": all.len() }))
            }
            _ if self.is_before_16 => None,
            ["runs", id, "jobs"] => ok(json!(jobs(run(id)?))),
            ["jobs", id, "logs"] => {
                let (_, log) = self.runs.iter().find(|(run, _)| has_id(&jobs(run)[1], id))?;
                let stamped = log.lines().map(|line| format!("2026-03-10T12:00:00.0000000Z {line}\n"));
                Some(HttpResponse::Ok().content_type("text/plain").body(String::from_iter(stamped)))
            }
            _ => None,
        }
    }
}
