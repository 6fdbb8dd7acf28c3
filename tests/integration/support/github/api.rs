//! The fake's routes.

use actix_web::{HttpRequest, HttpResponse};
use aws_lc_rs::signature::{RSA_PKCS1_2048_8192_SHA256, UnparsedPublicKey};
use base64::Engine;
use base64::engine::general_purpose::URL_SAFE_NO_PAD;
use parking_lot::Mutex;

use super::{FakeGithub, Mishap, State, person};
use crate::support::fixtures::commit;
use crate::support::hosted::{header, respond};
use crate::support::{Value, json, text, with};

const INSTALLATION_TOKEN: &str = "ghs_fakeInstallationToken00000000000000";

fn refuse(status: u16, message: &str) -> HttpResponse {
    respond(status, None, json!({ "message": message }))
}

pub fn answer(state: &Mutex<State>, request: &HttpRequest, body: &[u8]) -> HttpResponse {
    let call = format!("{} {}", request.method(), request.path());
    let mishap = {
        let mut state = state.lock();
        state.calls.push(call.clone());
        let is_meant = |wanted: &str| wanted.split(' ').all(|part| call.contains(part));
        state.mishaps.pop_front_if(|(wanted, _)| is_meant(wanted)).map(|(_, mishap)| mishap)
    };
    match mishap {
        None => return state.lock().route(request, body),
        Some(Mishap::Unavailable) => return refuse(503, "Service unavailable"),
        Some(Mishap::QuotaUsedUntil(at)) => {
            let mut limited = HttpResponse::Forbidden();
            limited.insert_header(("x-ratelimit-remaining", 0)).insert_header(("x-ratelimit-reset", at));
            return limited.json(json!({ "message": "API rate limit exceeded" }));
        }
        Some(Mishap::Answers(status, headers, body)) => {
            let mut answer = HttpResponse::build(status.try_into().unwrap());
            for pair in headers {
                answer.insert_header(pair);
            }
            return answer.json(body);
        }
        Some(Mishap::LostAnswer) => drop(state.lock().route(request, body)),
        Some(Mishap::Hangs { arrived, until, acts }) => {
            arrived.send(()).unwrap();
            until.recv().ok();
            acts.then(|| state.lock().route(request, body));
        }
    }
    refuse(502, "Server Error")
}

fn query(request: &HttpRequest, name: &str) -> Option<String> {
    form_urlencoded::parse(request.query_string().as_bytes())
        .find(|(key, _)| key == name)
        .map(|(_, value)| value.into_owned())
}

/// One page, under `member` if the list has one.
fn page(request: &HttpRequest, member: &str, all: Vec<Value>) -> HttpResponse {
    let number = |name, usual| query(request, name).map_or(usual, |typed| typed.parse().unwrap());
    let (size, page): (usize, usize) = (number("per_page", 30).min(100), number("page", 1));
    let mut response = HttpResponse::Ok();
    if all.len() > size * page {
        response.insert_header(("link", format!(r#"<{}?page={}>; rel="next""#, request.path(), page + 1)));
    }
    let (total, items) = (all.len(), Vec::from_iter(all.into_iter().skip(size * (page - 1)).take(size)));
    response.json(if member.is_empty() {
        json!(items)
    } else {
        json!({ "total_count": total, member: items })
    })
}

impl State {
    fn is_signed_by_the_app(&self, jwt: &str) -> Option<()> {
        let (signed, signature) = jwt.rsplit_once('.')?;
        let claims: Value =
            serde_json::from_slice(&URL_SAFE_NO_PAD.decode(signed.split_once('.')?.1).ok()?).ok()?;
        (claims["iss"] == "7" && claims["exp"].as_i64()? - claims["iat"].as_i64()? <= 600).then_some(())?;
        let key = UnparsedPublicKey::new(&RSA_PKCS1_2048_8192_SHA256, self.app.as_ref()?);
        key.verify(signed.as_bytes(), &URL_SAFE_NO_PAD.decode(signature).ok()?).ok()
    }

    fn repository(&self, id: i64) -> Value {
        json!({ "id": id, "full_name": self.repositories[&id], "default_branch": "main", "archived": false, "private": !self.public })
    }

    /// Newest first, paged by a cursor.
    fn deliveries(&mut self, request: &HttpRequest, rest: &[&str]) -> HttpResponse {
        if let ("POST", [id, "attempts"]) = (request.method().as_str(), rest) {
            let id: u64 = id.parse().unwrap();
            if self.attempts.iter().any(|attempt| attempt["id"] == id && attempt["expired"] == true) {
                return respond(422, None, json!({ "message": "Validation Failed" }));
            }
            self.redelivered.push(id);
            return respond(202, None, json!({}));
        }
        let from =
            query(request, "cursor").map_or(0, |cursor| cursor.trim_start_matches("v1_").parse().unwrap());
        let mut response = HttpResponse::Ok();
        if self.attempts.len() > from + 100 {
            let next = format!("{}{}?per_page=100&cursor=v1_{}", self.url, request.path(), from + 100);
            response.insert_header(("link", format!(r#"<{next}>; rel="next""#)));
        }
        response.json(Vec::from_iter(self.attempts.iter().rev().skip(from).take(100)))
    }

    fn route(&mut self, request: &HttpRequest, bytes: &[u8]) -> HttpResponse {
        let (path, sent) = (request.path(), header(request, "authorization"));
        if let Some(rest) = path.strip_prefix(&format!("/{}.git", self.repositories[&4242])) {
            return self.bare.serve(
                "x-access-token",
                &[FakeGithub::TOKEN, INSTALLATION_TOKEN],
                request,
                rest,
                bytes,
            );
        }
        if path == "/storage/log" {
            return if sent.is_empty() {
                HttpResponse::Ok().body(self.log.clone())
            } else {
                refuse(400, "Not for tokens")
            };
        }
        if header(request, "user-agent").is_empty() {
            return refuse(403, "Requests must have a User-Agent");
        }
        let (body, token) =
            (serde_json::from_slice(bytes).unwrap_or_default(), sent.trim_start_matches("Bearer "));
        let parts: Vec<&str> = path.trim_start_matches("/api/v3").split('/').skip(1).collect();
        let all = || Vec::from_iter(self.repositories.keys().map(|id| self.repository(*id)));
        let by_app = self.is_signed_by_the_app(token).is_some();
        match (request.method().as_str(), parts.as_slice()) {
            ("GET", ["app"]) if by_app => {
                respond(200, None, json!({ "id": 7, "name": "Gate", "slug": "gate" }))
            }
            ("GET", ["app", "hook", "config"]) if by_app => {
                respond(200, None, json!({ "url": self.app_hook }))
            }
            (_, ["app", "hook", "deliveries", rest @ ..]) if by_app => self.deliveries(request, rest),
            ("GET", ["app", "installations"]) if by_app => {
                page(request, "", vec![json!({ "id": 55, "suspended_at": null })])
            }
            ("GET", ["repos", _, _, "installation"]) if by_app => respond(200, None, json!({ "id": 55 })),
            ("POST", ["app", "installations", "55", "access_tokens"]) if by_app => {
                respond(201, None, json!({ "token": INSTALLATION_TOKEN }))
            }
            _ if ![FakeGithub::TOKEN, INSTALLATION_TOKEN].contains(&token) => refuse(401, "Bad credentials"),
            ("GET", ["installation", "repositories"]) if token == INSTALLATION_TOKEN => {
                page(request, "repositories", all())
            }
            ("GET", ["user", "repos"]) if token == FakeGithub::TOKEN => page(request, "", all()),
            ("GET", ["user"]) => respond(200, None, person(FakeGithub::OWNER.0, FakeGithub::OWNER.1)),
            ("GET", ["users", login]) if self.people.contains_key(*login) => {
                respond(200, None, person(login, self.people[*login].0))
            }
            ("GET", ["repositories", id]) => respond(200, None, self.repository(id.parse().unwrap())),
            ("POST", ["api", "graphql"]) => {
                let node = |id| json!({ "isResolved": true, "comments": { "nodes": [{ "fullDatabaseId": format!("{id}") }] } });
                let threads = json!({ "pageInfo": { "hasNextPage": false }, "nodes": Vec::from_iter(self.resolved.iter().map(node)) });
                respond(
                    200,
                    None,
                    json!({ "data": { "repository": { "pullRequest": { "reviewThreads": threads } } } }),
                )
            }
            (_, ["repos", _, _, "hooks", _, "deliveries", rest @ ..]) => self.deliveries(request, rest),
            (method, ["repos", owner, name, rest @ ..]) => {
                match self
                    .repositories
                    .iter()
                    .find(|(_, known)| **known == format!("{owner}/{name}"))
                    .map(|(id, _)| *id)
                {
                    Some(id) => self.in_repository(id, request, method, rest, body),
                    None => refuse(404, "Not Found"),
                }
            }
            _ => refuse(404, "Not Found"),
        }
    }

    fn in_repository(
        &mut self,
        id: i64,
        request: &HttpRequest,
        method: &str,
        rest: &[&str],
        body: Value,
    ) -> HttpResponse {
        let found = |value: Option<Value>| {
            value.map_or_else(|| refuse(404, "Not Found"), |value| respond(200, None, value))
        };
        let is_open = |pull: &&Value| pull["state"] == "open";
        let owner = match header(request, "authorization").ends_with(INSTALLATION_TOKEN) {
            true => person("gate[bot]", 107),
            false => person(FakeGithub::OWNER.0, FakeGithub::OWNER.1),
        };
        match (method, rest) {
            ("GET", []) => found(Some(self.repository(id))),
            ("GET", ["branches", name @ ..]) => found(self.bare.head_of(&name.join("/")).map(|sha| {
                json!({ "commit": { "sha": sha }, "protected": self.protected.contains(&name.join("/")) })
            })),
            ("GET", ["collaborators", login, "permission"]) => found(
                self.people.get(*login).map(|(number, level)| json!({ "permission": level, "user": person(login, *number) })),
            ),
            ("GET", ["pulls"]) => {
                let from = |pull: &&Value| query(request, "head").is_none_or(|head| head == format!("example:{}", text(&pull["head"]["ref"])));
                page(request, "", self.pulls.iter().filter(is_open).filter(from).map(|pull| self.current(pull)).collect())
            }
            ("POST", ["pulls"]) if self.pulls.iter().filter(is_open).any(|pull| pull["head"]["ref"] == body["head"]) => {
                refuse(422, "A pull request already exists")
            }
            ("POST", ["pulls"]) if self.bare.head_of(text(&body["head"])).is_none() => refuse(422, "Validation Failed"),
            ("POST", ["pulls"]) => respond(201, None, self.open_pull(&body)),
            ("GET", ["pulls", number]) => found(self.pulls.iter().find(|pull| pull["number"].as_u64() == number.parse().ok()).map(|pull| self.current(pull))),
            ("PATCH", ["pulls", number]) => {
                let changed = self.pulls.iter_mut().find(|pull| pull["number"].as_u64() == number.parse().ok()).map(|pull| {
                    *pull = with(pull.take(), body);
                    pull.clone()
                });
                found(changed.map(|pull| self.current(&pull)))
            }
            ("GET", ["issues", number]) if (1..=self.issues.len()).contains(&number.parse::<usize>().unwrap_or(0)) => {
                found(self.issues.iter().find(|issue| issue["number"].as_u64() == number.parse().ok()).cloned())
            }
            ("GET", ["issues", number]) => found(Some(json!({
                "number": number.parse::<u64>().unwrap(), "state": "open", "title": "Mend the app",
                "body": "As it reads now.<!-- unseen -->", "html_url": format!("{}/issues/{number}", self.url),
            }))),
            ("GET", ["issues" | "pulls" | "commits", _, "comments"]) => {
                page(request, "", self.comments.iter().filter(|comment| comment["on"] == rest.join("/")).cloned().collect())
            }
            ("POST", ["issues" | "commits", _, "comments"]) => respond(201, None, self.add_comment(&rest.join("/"), with(body, json!({ "user": owner })))),
            ("POST", ["pulls", _, "comments", first, "replies"]) => {
                let reply = with(body, json!({ "user": owner, "in_reply_to_id": first.parse::<u64>().unwrap() }));
                respond(201, None, self.add_comment(&rest[..3].join("/"), reply))
            }
            ("PATCH", [kind @ .., "comments", number]) => {
                let on = kind.first().unwrap_or(&"commits");
                let is_it = |comment: &&mut Value| comment["id"].as_u64() == number.parse().ok() && text(&comment["on"]).starts_with(on);
                found(self.comments.iter_mut().find(is_it).map(|comment| {
                    (comment["body"], comment["edited"]) = (body["body"].clone(), true.into());
                    comment.clone()
                }))
            }
            ("GET", ["actions", "runs", _, "attempts", _, "jobs"]) => {
                let steps = json!([{ "name": "Set up", "conclusion": "success" }, { "name": "Run tests", "conclusion": "failure" }]);
                let failed = json!({ "id": 2, "name": "test", "conclusion": "failure", "steps": steps });
                page(request, "jobs", vec![json!({ "id": 1, "name": "lint", "conclusion": "success" }), failed])
            }
            ("GET", ["actions", "jobs", "2", "logs"]) => {
                HttpResponse::Found().insert_header(("location", format!("{}/storage/log?signature=1", self.url))).finish()
            }
            ("POST", ["actions", "workflows", workflow, "dispatches"]) => {
                self.dispatches.push(with(body, json!({ "workflow": workflow })));
                HttpResponse::NoContent().finish()
            }
            ("GET", ["hooks"]) => page(request, "", self.hooks.iter().filter(|hook| hook["repository"] == id).cloned().collect()),
            ("POST", ["hooks"]) => {
                self.hooks.push(with(body, json!({ "id": self.hooks.len(), "repository": id })));
                respond(201, None, json!({ "id": self.hooks.len() - 1 }))
            }
            ("PATCH", ["hooks", number]) => {
                self.hooks[number.parse::<usize>().unwrap()]["config"] = body["config"].clone();
                found(Some(json!({})))
            }
            _ => refuse(404, "Not Found"),
        }
    }

    pub fn current(&self, pull: &Value) -> Value {
        let mut pull = pull.clone();
        pull["head"]["sha"] =
            self.bare.head_of(text(&pull["head"]["ref"])).unwrap_or_else(|| commit("a")).into();
        pull
    }

    pub(super) fn open_pull(&mut self, asked: &Value) -> Value {
        let (number, repository) = (self.pulls.len() + 11, json!({ "id": 4242 }));
        let pull = json!({
            "number": number, "state": "open", "merged": false, "html_url": format!("{}/example/shop/pull/{number}", self.url),
            "head": { "ref": asked["head"], "repo": repository }, "base": { "ref": asked["base"], "repo": repository },
        });
        let pull = self.current(&with(asked.clone(), pull));
        self.pulls.push(pull.clone());
        pull
    }

    pub fn add_comment(&mut self, on: &str, comment: Value) -> Value {
        self.comments_made += 1;
        let id = self.comments_made + 500;
        let comment =
            with(comment, json!({ "id": id, "on": on, "html_url": format!("{}/comment/{id}", self.url) }));
        self.comments.push(comment.clone());
        comment
    }
}
