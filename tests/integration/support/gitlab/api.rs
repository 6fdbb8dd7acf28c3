//! The fake's answers.

use actix_web::{HttpRequest, HttpResponse};
use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use percent_encoding::percent_decode_str;

use super::shapes::{self, USERNAMES, numbered, user};
use super::{PROJECT, PROJECT_ID, ROBOT, State, TOKEN, parameters};
use crate::support::hosted::{header, respond};
use crate::support::{Value, json, text, with};

/// `None` is a 404.
type Answer = Option<HttpResponse>;

fn refuse(status: u16, message: Value) -> HttpResponse {
    respond(status, None, json!({ "message": message }))
}

fn ok(body: Value) -> Answer {
    Some(respond(200, None, body))
}

fn created(body: Value) -> Answer {
    Some(respond(201, None, body))
}

fn page(given: &Value, all: Vec<Value>) -> Answer {
    let number =
        |name: &str, usual: usize| given[name].as_str().map_or(usual, |typed| typed.parse().unwrap());
    let (size, page) = (number("per_page", 20).min(100), number("page", 1));
    let mut response = HttpResponse::Ok();
    if all.len() > size * page {
        let link = format!(r#"<https://gitlab.example.com/api/v4/list?page={}>; rel="next""#, page + 1);
        response.insert_header(("link", link)).insert_header(("x-next-page", page + 1));
    }
    Some(response.json(Vec::from_iter(all.into_iter().skip(size * (page - 1)).take(size))))
}

/// A webhook's token is never shown.
fn shown(hook: &Value) -> Value {
    let mut hook = hook.clone();
    hook.as_object_mut().unwrap().shift_remove("token");
    hook
}

impl State {
    pub(super) fn answer(&mut self, request: &HttpRequest, body: &[u8]) -> HttpResponse {
        let (method, whole_path) = (request.method().as_str(), request.uri().path());
        if let Some(rest) = whole_path.strip_prefix(&format!("/{PROJECT}.git")) {
            return self.bare.serve("oauth2", &[TOKEN], request, rest, body);
        }
        if header(request, "authorization") != format!("Bearer {TOKEN}") {
            return refuse(401, json!("401 Unauthorized"));
        }
        if let Some(seconds) = self.throttle.take() {
            return HttpResponse::TooManyRequests()
                .insert_header(("retry-after", seconds))
                .body("Retry later\n");
        }
        // A slash in a project's, a branch's or a file's name must be encoded, so parts are decoded one by one.
        let parts = whole_path.strip_prefix("/api/v4/").unwrap_or(whole_path).split('/');
        let parts =
            Vec::from_iter(parts.map(|part| percent_decode_str(part).decode_utf8_lossy().into_owned()));
        let path = Vec::from_iter(parts.iter().map(String::as_str));
        let mut given: Value = serde_json::from_slice(body).unwrap_or_else(|_| json!({}));
        for (name, value) in form_urlencoded::parse(request.query_string().as_bytes()) {
            given[name.into_owned()] = value.into_owned().into();
        }
        if let Some(fault) = parameters::fault(method, &path, &given) {
            self.faults.push(format!("{method} {whole_path}: {fault}"));
            return respond(400, None, json!({ "error": fault }));
        }
        if let Some((_, status)) = self.withheld.iter().find(|(end, _)| whole_path.ends_with(*end)) {
            return refuse(*status, json!(status.to_string()));
        }
        self.route(method, &path, given).unwrap_or_else(|| refuse(404, json!("404 Not found")))
    }

    fn route(&mut self, method: &str, path: &[&str], given: Value) -> Answer {
        match path {
            ["user"] => ok(with(user(ROBOT), json!({ "bot": false }))),
            ["users"] => {
                let is_it = |name: &&str| text(&given["username"]).eq_ignore_ascii_case(name);
                page(&given, USERNAMES.into_iter().filter(is_it).map(user).collect())
            }
            ["personal_access_tokens", "self"] => {
                ok(json!({ "id": 4, "active": true, "scopes": self.scopes }))
            }
            ["projects"] => {
                let mut paths = self.other_projects.clone();
                paths.extend((given["membership"] != "true").then(|| "strangers/public".to_owned()));
                let others = paths.iter().zip(1000..).map(|(path, id)| shapes::project(&self.url, id, path));
                page(&given, std::iter::once(self.project.clone()).chain(others).collect())
            }
            ["projects", key, rest @ ..]
                if key.eq_ignore_ascii_case(PROJECT) || *key == PROJECT_ID.to_string() =>
            {
                self.in_project(method, rest, given)
            }
            _ => None,
        }
    }

    fn in_project(&mut self, method: &str, path: &[&str], given: Value) -> Answer {
        match (method, path) {
            (_, []) => ok(self.project.clone()),
            (_, ["members", "all", id]) => {
                let username = *USERNAMES.get(id.parse::<usize>().ok()?.checked_sub(1)?)?;
                ok(with(user(username), self.members.get(username)?.clone()))
            }
            (_, ["hooks", rest @ ..]) => self.on_hooks(method, rest, given),
            (_, ["protected_branches"]) => {
                page(&given, self.protected.iter().map(|name| json!({ "name": name })).collect())
            }
            (_, ["repository", "commits", sha, rest @ ..]) if !rest.is_empty() => {
                self.on_notes(method, &format!("repository/commits/{sha}"), rest, given)
            }
            (_, ["repository", rest @ ..]) => self.in_repository(rest, &given),
            (_, ["issues", number, rest @ ..]) => {
                let issue = numbered(&self.issues, number.parse().ok()?)?.clone();
                if rest.is_empty() {
                    ok(issue)
                } else {
                    self.on_notes(method, &format!("issues/{number}"), rest, given)
                }
            }
            (_, ["merge_requests", rest @ ..]) => self.on_merge_requests(method, rest, given),
            ("POST", ["pipeline"]) => {
                if self.bare.head_of(text(&given["ref"])).is_none() {
                    return Some(refuse(400, json!({ "base": ["Reference not found"] })));
                }
                self.started.push(given);
                created(json!({ "id": 999, "status": "created" }))
            }
            (_, ["pipelines", id, rest @ ..]) => {
                let id = id.parse::<u64>().ok()?;
                let pipeline = self.pipelines.iter().find(|pipeline| pipeline["id"] == id)?;
                let [list] = rest else { return ok(pipeline.clone()) };
                let is_listed = |job: &&Value| {
                    job["pipeline_id"] == id
                        && job.get("downstream_pipeline").is_some() == (*list == "bridges")
                        && (given["scope"].is_null() || given["scope"] == job["status"])
                        && (job["retried"] == false || given["include_retried"] == "true")
                };
                page(&given, self.jobs.iter().rev().filter(is_listed).cloned().collect())
            }
            (_, ["jobs", id, "trace"]) => {
                let id = id.parse::<u64>().ok()?;
                let trace = self.jobs.iter().find(|job| job["id"] == id)?["trace"].as_str()?;
                Some(HttpResponse::Ok().content_type("text/plain").body(trace.to_owned()))
            }
            _ => None,
        }
    }

    fn on_hooks(&mut self, method: &str, path: &[&str], given: Value) -> Answer {
        if self.members[ROBOT]["access_level"].as_u64() < Some(40) {
            return Some(refuse(403, json!("403 Forbidden")));
        }
        let index = |id: &str| self.hooks.iter().position(|hook| hook["id"].as_u64() == id.parse().ok());
        match (method, path.first().copied().map(index)) {
            ("GET", _) => page(&given, self.hooks.iter().map(shown).collect()),
            ("POST", _) if self.refuses_local_hooks => {
                Some(respond(422, None, json!({ "error": "Invalid url given" })))
            }
            ("POST", _) => {
                let id = self.hooks.iter().filter_map(|hook| hook["id"].as_u64()).max().unwrap_or(0) + 1;
                let hook =
                    with(json!({ "id": id, "push_events": true, "alert_status": "executable" }), given);
                self.hooks.push(hook.clone());
                created(shown(&hook))
            }
            ("PUT", Some(Some(index))) => {
                self.hooks[index] = with(self.hooks[index].clone(), given);
                ok(shown(&self.hooks[index]))
            }
            ("DELETE", Some(Some(index))) => {
                self.hooks.remove(index);
                Some(HttpResponse::NoContent().finish())
            }
            _ => None,
        }
    }

    fn in_repository(&self, path: &[&str], given: &Value) -> Answer {
        let files = || self.bare.git(&["ls-tree", "-r", "--name-only", text(&given["ref"])]);
        match path {
            ["branches", name] => {
                let covers = |rule: &&str| {
                    rule.strip_suffix('*').map_or(rule == name, |start| name.starts_with(start))
                };
                let protected = self.protected.iter().any(covers);
                ok(
                    json!({ "name": name, "commit": { "id": self.bare.head_of(name)? }, "protected": protected }),
                )
            }
            ["commits", sha] => {
                let parents = self.bare.git(&["show", "--no-patch", "--format=%P", sha]);
                ok(json!({ "id": sha, "parent_ids": Vec::from_iter(parents.split_whitespace()) }))
            }
            ["files", file] if files().lines().any(|known| known == *file) => {
                let content =
                    self.bare.git(&["cat-file", "blob", &format!("{}:{file}", text(&given["ref"]))]);
                ok(json!({ "file_path": file, "encoding": "base64", "content": STANDARD.encode(content) }))
            }
            ["tree"] => {
                let (files, folder) = (files(), given["path"].as_str().map(|folder| format!("{folder}/")));
                let inside =
                    files.lines().filter(|file| file.starts_with(folder.as_deref().unwrap_or_default()));
                let entries = Vec::from_iter(inside.map(|file| json!({ "type": "blob", "path": file })));
                if entries.is_empty() { None } else { page(given, entries) }
            }
            _ => None,
        }
    }

    fn on_merge_requests(&mut self, method: &str, path: &[&str], given: Value) -> Answer {
        let from_branch = |request: &&Value| request["source_branch"] == given["source_branch"];
        let Some((number, rest)) = path.split_first() else {
            let open =
                self.merge_requests.iter().filter(from_branch).filter(|request| request["state"] == "opened");
            let open =
                Vec::from_iter(open.filter_map(|request| self.merge_request(request["iid"].as_u64()?)));
            return if method == "GET" {
                page(&given, open)
            } else if open.iter().any(|request| request["source_project_id"] == PROJECT_ID) {
                Some(refuse(409, json!(["Another open merge request already exists for this source branch"])))
            } else if text(&given["title"]).chars().count() > 255 {
                Some(refuse(400, json!({ "title": ["is too long (maximum is 255 characters)"] })))
            } else if ["source_branch", "target_branch"]
                .iter()
                .any(|side| self.bare.head_of(text(&given[*side])).is_none())
            {
                Some(refuse(400, json!({ "source_branch": ["does not exist"] })))
            } else {
                created(self.add_merge_request(ROBOT, given))
            };
        };
        let number = number.parse::<u64>().ok()?;
        let request = self.merge_request(number)?;
        match (method, rest) {
            ("GET", []) => ok(request),
            ("PUT", []) => ok(self.change_merge_request(number, given)?),
            (_, ["reviewers"]) => {
                let shown = |reviewer: &Value| json!({ "user": user(text(&reviewer["username"])), "state": reviewer["state"] });
                page(&given, request["reviewers"].as_array()?.iter().map(shown).collect())
            }
            _ => self.on_notes(method, &format!("merge_requests/{number}"), rest, given),
        }
    }

    fn on_notes(&mut self, method: &str, on: &str, path: &[&str], given: Value) -> Answer {
        match (method, path) {
            ("GET", ["notes"]) => {
                let mut notes = self.notes_on(on);
                if given["sort"] != "asc" {
                    notes.reverse();
                }
                page(&given, notes)
            }
            // A commit's plain comment comes back without an id.
            ("POST", ["comments"]) => {
                let note = self.add_note(on, ROBOT, json!({ "body": given["note"] }));
                created(json!({ "note": note["body"], "author": note["author"] }))
            }
            ("GET", ["discussions"]) => page(&given, self.discussions(on)),
            ("POST", ["notes"]) => created(self.add_note(on, ROBOT, given)),
            ("POST", ["discussions"]) => {
                self.add_note(on, ROBOT, with(given, json!({ "type": "DiscussionNote" })));
                created(self.discussions(on).pop()?)
            }
            // A reply makes a lone comment a thread.
            ("POST", ["discussions", id, "notes"]) => {
                let first =
                    self.notes.iter_mut().find(|note| note["on"] == on && note["discussion_id"] == *id)?;
                if first["type"].is_null() {
                    *first = with(first.clone(), json!({ "type": "DiscussionNote", "resolvable": true }));
                }
                let reply = with(given, json!({ "type": first["type"], "discussion_id": id }));
                created(self.add_note(on, ROBOT, reply))
            }
            ("PUT", [.., "notes", id]) => {
                let id = id.parse::<u64>().ok()?;
                let note = self.notes.iter_mut().find(|note| note["on"] == on && note["id"] == id)?;
                if note["author"]["username"] != ROBOT {
                    return Some(refuse(403, json!("403 Forbidden")));
                }
                note["body"] = given["body"].clone();
                ok(note.clone())
            }
            _ => None,
        }
    }
}
