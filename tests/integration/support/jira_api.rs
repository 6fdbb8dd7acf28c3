//! A fake of Jira Cloud and of Data Center. Like them it serves a bad token as an anonymous caller, gives only
//! the fields asked for, and shortens pages. Of JQL it understands a list of projects and `labels = <word>`.

use std::collections::VecDeque;
use std::sync::Arc;

use actix_web::{HttpRequest, HttpResponse};
use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use parking_lot::{Mutex, MutexGuard};
use regex::Regex;
use sluicegate::domain::jira::Edition;

use super::background::Background;
use super::hosted::{header, respond, serve};
use super::{Gate, Value, json, text, with};

const EMAIL: &str = "gate@example.com";
const PAGE: usize = 100;
/// Each transition's id, name and target. The last needs a field that no step gives.
const WORKFLOW: [(&str, &str, &str); 5] = [
    ("11", "Start work", "In Progress"),
    ("21", "Ask for review", "In Review"),
    ("31", "Finish", "Done"),
    ("41", "Hand over", "Ready for QA"),
    ("51", "Decline", "Declined"),
];

pub struct Issue {
    pub key: String,
    pub former_key: Option<String>,
    pub fields: Value,
}

#[derive(Default, Clone, Copy, PartialEq)]
pub enum Paging {
    #[default]
    Sound,
    /// Each page begins with the last ten of the one before.
    Overlapping,
    /// Every page names the second as the next.
    Circular,
}

/// What befalls the next call whose method and path contain the text.
pub enum Mishap {
    Status(&'static str, u16),
    /// It takes effect, but the answer is a 502.
    LostAnswer(&'static str),
}

#[derive(Default)]
pub struct Site {
    data_center: bool,
    comments_posted: usize,
    pub issues: Vec<Issue>,
    pub token_expired: bool,
    /// Something in front of Jira drops the header that tells of a failed login.
    pub hides_login_reason: bool,
    pub ignores_projects: bool,
    /// Searches still show a moved issue under its former key.
    pub index_lags: bool,
    pub paging: Paging,
    pub script: VecDeque<Mishap>,
    /// Each call's method and path, with its body.
    pub calls: Vec<(String, Value)>,
    /// Each status that an issue was moved to through the API.
    pub moves: Vec<String>,
}

pub struct FakeJira {
    pub url: String,
    site: Arc<Mutex<Site>>,
    _server: Background,
}

impl FakeJira {
    pub const TOKEN: &str = "fake-jira-token";

    pub fn start(edition: Edition) -> Self {
        let site =
            Arc::new(Mutex::new(Site { data_center: edition == Edition::DataCenter, ..Site::default() }));
        let shared = site.clone();
        let (server, url) = serve(move |request, body| shared.lock().answer(request, body));
        Self { url, site, _server: server }
    }

    /// The integration's settings.
    pub fn config(&self) -> Value {
        match self.site().data_center {
            true => json!({ "baseUrl": self.url, "edition": "dataCenter" }),
            false => json!({ "baseUrl": self.url, "email": EMAIL }),
        }
    }

    pub fn site(&self) -> MutexGuard<'_, Site> {
        self.site.lock()
    }

    /// Files an issue with the label `agent`, or moves the one that has this key.
    pub fn put(&self, key: &str, status: &str) {
        let mut site = self.site();
        if site.find(key).is_none() {
            let paragraph =
                json!({ "type": "paragraph", "content": [{ "type": "text", "text": "Paying takes ages." }] });
            let description = match site.data_center {
                true => json!("Paying takes ages."),
                false => json!({ "type": "doc", "version": 1, "content": [paragraph] }),
            };
            let fields = json!({
                "summary": "Checkout is slow",
                "description": description,
                "labels": ["agent"],
                "issuetype": { "name": "Bug" },
                "assignee": null,
                "comment": { "comments": [] },
            });
            site.issues.push(Issue { key: key.into(), former_key: None, fields });
        }
        site.issue(key).fields["status"] = status_named(status);
    }

    pub fn calls(&self, part: &str) -> Vec<Value> {
        self.site()
            .calls
            .iter()
            .filter(|(call, _)| call.contains(part))
            .map(|(_, body)| body.clone())
            .collect()
    }
}

impl Gate {
    /// Connects Jira and grants the project PAY.
    pub fn jira(&self, edition: Edition) -> FakeJira {
        let jira = FakeJira::start(edition);
        self.connect("jira", with(jira.config(), json!({ "secret": FakeJira::TOKEN })));
        self.set("workflow.jiraPollProjectKeys", json!(["PAY"]));
        jira
    }
}

fn status_named(name: &str) -> Value {
    let category = if matches!(name, "Done" | "Declined") { "done" } else { "indeterminate" };
    json!({ "name": name, "statusCategory": { "key": category } })
}

fn refuse(status: u16, message: &str) -> HttpResponse {
    respond(status, (status == 429).then_some(1800), json!({ "errorMessages": [message], "errors": {} }))
}

impl Issue {
    fn shown(&self, asked: &[&str]) -> Value {
        let mut fields = self.fields.as_object().unwrap().clone();
        fields.retain(|name, _| asked.contains(&name.as_str()));
        json!({ "id": "10001", "key": self.key, "fields": fields })
    }
}

/// The label that a query asks for, if it means anything here.
fn label_of(jql: &str) -> Option<String> {
    Some(Regex::new(r"\(labels = (\w+)\)").unwrap().captures(jql)?[1].to_owned())
}

impl Site {
    fn find(&self, key: &str) -> Option<usize> {
        self.issues.iter().position(|issue| issue.key == key || issue.former_key.as_deref() == Some(key))
    }

    pub fn issue(&mut self, key: &str) -> &mut Issue {
        let index = self.find(key).unwrap();
        &mut self.issues[index]
    }

    pub fn rekey(&mut self, key: &str, new_key: &str) {
        let issue = self.issue(key);
        issue.former_key = Some(std::mem::replace(&mut issue.key, new_key.into()));
    }

    fn answer(&mut self, request: &HttpRequest, body: Value) -> HttpResponse {
        let call = format!("{} {}", request.method(), request.path());
        self.calls.push((call.clone(), body.clone()));
        let mishap = self
            .script
            .pop_front_if(|(Mishap::Status(part, _) | Mishap::LostAnswer(part))| call.contains(*part));
        if let Some(Mishap::Status(_, status)) = mishap {
            return refuse(status, "Words of Jira's own.");
        }
        let (prefix, credential) = match self.data_center {
            true => ("/rest/api/2/", format!("Bearer {}", FakeJira::TOKEN)),
            false => {
                ("/rest/api/3/", format!("Basic {}", STANDARD.encode(format!("{EMAIL}:{}", FakeJira::TOKEN))))
            }
        };
        let known = header(request, "authorization") == credential && !self.token_expired;
        let path: Vec<&str> = request.path().strip_prefix(prefix).unwrap_or_default().split('/').collect();
        let mut response = match (request.method().as_str(), path.as_slice(), self.data_center) {
            ("GET", ["myself"], _) if known => respond(200, None, self.account()),
            ("GET", ["myself"], _) => HttpResponse::Unauthorized().body("Client must be authenticated."),
            (_, ["search"], false) => refuse(410, "The requested API has been removed."),
            ("POST", ["search", "jql"], false) | ("POST", ["search"], true) => self.search(&body, known),
            ("POST", ["jql", "parse"], false) => {
                let errors =
                    Vec::from_iter(label_of(text(&body["queries"][0])).is_none().then_some("No such field."));
                respond(200, None, json!({ "queries": [{ "errors": errors }] }))
            }
            (_, ["issue", key, ..], _) if !known || self.find(key).is_none() => {
                refuse(404, "Issue does not exist.")
            }
            ("GET", ["issue", key], _) => {
                let fields = request.query_string().strip_prefix("fields=").unwrap();
                respond(200, None, self.issue(key).shown(&Vec::from_iter(fields.split(','))))
            }
            ("POST", ["issue", key, "comment"], _) => self.comment(key, body),
            ("GET", ["issue", key, "comment"], _) => self.comments(key, request.query_string()),
            ("PUT", ["issue", key, "comment", id], _) => self.edit_comment(key, id, &body),
            ("GET", ["issue", _, "transitions"], _) => {
                let offers =
                    WORKFLOW.map(|(id, name, to)| json!({ "id": id, "name": name, "to": { "name": to } }));
                respond(200, None, json!({ "transitions": offers }))
            }
            ("POST", ["issue", key, "transitions"], _) => self.transition(key, &body),
            _ => HttpResponse::NotFound().body("<html>Dead link</html>"),
        };
        if !known && !self.hides_login_reason {
            let (name, reason) = ("x-seraph-loginreason", "AUTHENTICATED_FAILED");
            response.headers_mut().insert(name.parse().unwrap(), reason.parse().unwrap());
        }
        if mishap.is_some() { HttpResponse::BadGateway().finish() } else { response }
    }

    fn search(&self, asked: &Value, known: bool) -> HttpResponse {
        let members =
            ["jql", "maxResults", "fields", if self.data_center { "startAt" } else { "nextPageToken" }];
        if asked.as_object().unwrap().keys().any(|name| !members.contains(&name.as_str())) {
            return refuse(400, "Invalid request payload.");
        }
        let (jql, label) = (text(&asked["jql"]), label_of(text(&asked["jql"])));
        if jql.contains("= =") || (self.data_center && (label.is_none() || !known)) {
            return refuse(400, "Words of Jira's own.");
        }
        let projects = jql.split_once(')').unwrap().0;
        let indexed =
            |issue: &Issue| issue.former_key.clone().filter(|_| self.index_lags).unwrap_or(issue.key.clone());
        let selected = |issue: &&Issue| {
            let project = format!("\"{}\"", indexed(issue).split('-').next().unwrap());
            (self.ignores_projects || projects.contains(&project))
                && issue.fields["labels"].as_array().unwrap().contains(&json!(label))
        };
        let all: Vec<&Issue> = self.issues.iter().filter(selected).filter(|_| known).collect();
        let token =
            asked["nextPageToken"].as_str().map(|token| token.trim_start_matches("at-").parse().unwrap());
        let start = token.or(asked["startAt"].as_u64()).unwrap_or(0) as usize;
        let end = all.len().min(start + PAGE.min(asked["maxResults"].as_u64().unwrap_or(50) as usize));
        let fields: Vec<&str> = asked["fields"].as_array().into_iter().flatten().map(text).collect();
        let shown = |issue: &&Issue| {
            if fields.is_empty() {
                json!({ "id": "10001" })
            } else {
                with(issue.shown(&fields), json!({ "key": indexed(issue) }))
            }
        };
        let issues: Vec<Value> = all[start..end].iter().map(shown).collect();
        let next = match self.paging {
            _ if end == all.len() => None,
            Paging::Sound => Some(end),
            Paging::Overlapping => Some(end.saturating_sub(10)),
            Paging::Circular => Some(PAGE),
        };
        let page = match self.data_center {
            true => json!({ "startAt": start, "maxResults": PAGE, "total": all.len() }),
            false => {
                json!({ "isLast": next.is_none(), "nextPageToken": next.map(|next| format!("at-{next}")) })
            }
        };
        respond(200, None, with(page, json!({ "issues": issues })))
    }

    fn account(&self) -> Value {
        let id = if self.data_center { "key" } else { "accountId" };
        json!({ id: "gate", "displayName": "Sluicegate" })
    }

    fn is_comment(&self, comment: &Value) -> bool {
        let is_document = comment["body"]["type"] == "doc" && !comment.to_string().contains(r#""text":"""#);
        if self.data_center { comment["body"].is_string() } else { is_document }
    }

    fn comment(&mut self, key: &str, comment: Value) -> HttpResponse {
        if !self.is_comment(&comment) {
            return refuse(400, "Comment body is not valid!");
        }
        // An id is never used again, also after a test has put comments there or deleted some.
        let there = self.issue(key).fields["comment"]["comments"].as_array().unwrap().len();
        self.comments_posted = self.comments_posted.max(there);
        let own = json!({ "id": (100 + self.comments_posted).to_string(), "author": self.account() });
        self.comments_posted += 1;
        let comments = self.issue(key).fields["comment"]["comments"].as_array_mut().unwrap();
        comments.push(with(comment, own));
        respond(201, None, comments[comments.len() - 1].clone())
    }

    /// One comment to a page, whatever is asked for. Properties come only on request.
    fn comments(&mut self, key: &str, query: &str) -> HttpResponse {
        let start =
            query.split('&').find_map(|pair| pair.strip_prefix("startAt=")?.parse().ok()).unwrap_or(0);
        let all = self.issue(key).fields["comment"]["comments"].as_array().unwrap();
        let mut page = Vec::from_iter(all.iter().skip(start).take(1).cloned());
        if !query.contains("expand=properties") {
            page.iter_mut().for_each(|comment| comment["properties"] = Value::Null);
        }
        respond(200, None, json!({ "startAt": start, "maxResults": 1, "total": all.len(), "comments": page }))
    }

    fn edit_comment(&mut self, key: &str, id: &str, edit: &Value) -> HttpResponse {
        if !self.is_comment(edit) {
            return refuse(400, "Comment body is not valid!");
        }
        let comments = self.issue(key).fields["comment"]["comments"].as_array_mut().unwrap();
        let Some(comment) = comments.iter_mut().find(|comment| comment["id"] == id) else {
            return refuse(404, "Can not find a comment for the id.");
        };
        comment["body"] = edit["body"].clone();
        respond(200, None, comment.clone())
    }

    fn transition(&mut self, key: &str, asked: &Value) -> HttpResponse {
        match WORKFLOW.iter().find(|(id, ..)| asked["transition"]["id"] == *id) {
            Some((.., "Declined")) | None => respond(
                400,
                None,
                json!({ "errorMessages": [], "errors": { "resolution": "Resolution is required." } }),
            ),
            Some((.., to)) => {
                self.issue(key).fields["status"] = status_named(to);
                self.moves.push((*to).to_owned());
                HttpResponse::NoContent().finish()
            }
        }
    }
}
