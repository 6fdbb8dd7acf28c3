//! A running server as its users see it, with shortcuts that set things up through the API.

use sluicegate::domain::time::Clock;

use super::cast::Cast;
use super::fixtures::REPOSITORY;
use super::{Endpoint, RECORD_EVENT, Recorder, Reply, Request, Value, eventually, id, json, text, with};

pub struct Gate {
    pub url: String,
    pub cast: Cast,
    pub clock: Clock,
}

/// Someone using the API.
pub struct Caller<'a> {
    url: &'a str,
    token: Option<&'a str>,
}

impl Caller<'_> {
    /// A null body is none.
    pub fn request(&self, method: &str, path: &str, body: Value) -> Request {
        let mut request = Request::new(method, format!("{}{path}", self.url));
        if let Some(token) = self.token {
            request = request.header("authorization", format!("Bearer {token}"));
        }
        match body {
            Value::Null => request,
            body => request.header("content-type", "application/json").body(body.to_string()),
        }
    }

    pub fn get(&self, path: &str) -> Reply {
        self.request("GET", path, Value::Null).send()
    }

    pub fn post(&self, path: &str, body: Value) -> Reply {
        self.request("POST", path, body).send()
    }

    pub fn put(&self, path: &str, body: Value) -> Reply {
        self.request("PUT", path, body).send()
    }

    pub fn patch(&self, path: &str, body: Value) -> Reply {
        self.request("PATCH", path, body).send()
    }

    pub fn delete(&self, path: &str) -> Reply {
        self.request("DELETE", path, Value::Null).send()
    }

    /// The first page of a list.
    #[track_caller]
    pub fn items(&self, path: &str) -> Vec<Value> {
        self.get(path).is(200)["items"].as_array().unwrap().clone()
    }
}

impl Gate {
    pub fn holder_of<'a>(&'a self, token: &'a str) -> Caller<'a> {
        Caller { url: &self.url, token: Some(token) }
    }

    pub fn nobody(&self) -> Caller<'_> {
        Caller { url: &self.url, token: None }
    }

    pub fn admin(&self) -> Caller<'_> {
        self.holder_of(&self.cast.admin.token)
    }

    pub fn lead(&self) -> Caller<'_> {
        self.holder_of(&self.cast.lead.token)
    }

    pub fn member(&self) -> Caller<'_> {
        self.holder_of(&self.cast.member.token)
    }

    pub fn partner(&self) -> Caller<'_> {
        self.holder_of(&self.cast.partner.token)
    }

    pub fn outsider(&self) -> Caller<'_> {
        self.holder_of(&self.cast.outsider.token)
    }

    /// Sets a global value.
    #[track_caller]
    pub fn set(&self, setting: &str, value: Value) {
        self.admin().put(&format!("/api/v1/settings/{setting}"), json!({ "value": value })).is(200);
    }

    pub fn recorder(&self) -> Recorder {
        self.set("egress.allowedNetworks", json!(["127.0.0.1/32"]));
        Recorder::start()
    }

    /// Creates anything that answers with a `webhookUrl`.
    #[track_caller]
    pub fn endpoint(&self, path: &str, body: Value) -> Endpoint {
        Endpoint::of(self.admin().post(path, body).is(201), &self.clock)
    }

    /// The repository that the fixtures are about.
    pub fn repository(&self) -> Endpoint {
        self.repository_at(&format!("https://github.com/{REPOSITORY}"))
    }

    #[track_caller]
    pub fn repository_at(&self, url: &str) -> Endpoint {
        let repository =
            self.endpoint("/api/v1/connections", json!({ "teamId": self.cast.team, "url": url }));
        let shares = format!("/api/v1/connections/{}/shares", repository.id);
        self.admin().post(&shares, json!({ "teamId": self.cast.partner_team })).is(201);
        repository
    }

    /// A team template. It has one `note` step unless `members` says otherwise.
    #[track_caller]
    pub fn template(&self, members: Value) -> String {
        let steps = json!([{ "id": "note", "kind": "note", "text": "{{inputs.description}}" }]);
        let base = json!({ "name": unique("template"), "teamId": self.cast.team, "steps": steps });
        id(&self.lead().post("/api/v1/workflow-templates", with(base, members)).is(201))
    }

    /// Tries to create an automation as the lead. It starts the built-in template unless told otherwise.
    pub fn try_automation(&self, members: Value) -> Reply {
        let base = json!({ "name": unique("automation"), "templateId": RECORD_EVENT });
        self.lead().post("/api/v1/automations/events", with(base, members))
    }

    #[track_caller]
    pub fn automation(&self, members: Value) -> String {
        id(&self.try_automation(members).is(201))
    }

    #[track_caller]
    pub fn change_automation(&self, automation: &str, changes: Value) {
        self.lead().patch(&format!("/api/v1/automations/events/{automation}"), changes).is(200);
    }

    /// Tries to create an automation for CI failures on any branch, with the default limits.
    pub fn try_on_failure(&self, repository: &Endpoint, members: Value) -> Reply {
        let (source, filters) = ("github.workflow_run.failed", json!({ "branchPatterns": ["**"] }));
        let base = json!({ "connectionId": repository.id, "source": source, "filters": filters });
        self.try_automation(with(base, members))
    }

    #[track_caller]
    pub fn on_failure(&self, repository: &Endpoint, members: Value) -> String {
        id(&self.try_on_failure(repository, members).is(201))
    }

    /// Also switches inbound events on.
    #[track_caller]
    pub fn event_endpoint(&self, members: Value) -> Endpoint {
        self.set("workflow.inboundEventsEnabled", json!(true));
        let path = format!("/api/v1/teams/{}/event-endpoints", self.cast.team);
        self.endpoint(&path, with(json!({ "name": unique("endpoint") }), members))
    }

    /// An automation for an endpoint's events, with limits that stay out of the way.
    #[track_caller]
    pub fn on_event(&self, endpoint: &Endpoint, filters: Value, members: Value) -> String {
        let base = json!({
            "teamId": self.cast.team,
            "source": "inbound.event",
            "filters": with(json!({ "endpointId": endpoint.id }), filters),
            "cooldownMinutes": 0,
            "maxRunsPerDay": 500,
            "oneAtATime": false,
        });
        self.automation(with(base, members))
    }

    /// An automation that starts only when asked.
    #[track_caller]
    pub fn on_demand(&self, template: &str) -> String {
        self.automation(json!({ "teamId": self.cast.team, "source": "api.call", "templateId": template }))
    }

    /// Asks for a run and returns its id.
    #[track_caller]
    pub fn start_run(&self, automation: &str, body: Value) -> String {
        text(&self.lead().post(&format!("/api/v1/automations/{automation}/run"), body).is(202)["runId"])
            .into()
    }

    #[track_caller]
    pub fn service(&self, members: Value) -> String {
        let base = json!({ "name": unique("service"), "teamId": self.cast.team });
        id(&self.admin().post("/api/v1/services", with(base, members)).is(201))
    }

    /// A generic trigger unless `members` says otherwise.
    #[track_caller]
    pub fn trigger(&self, service: &str, members: Value) -> Endpoint {
        let base = json!({ "name": unique("trigger"), "source": "generic", "template": "Look into it.", "templateId": RECORD_EVENT });
        self.endpoint(&format!("/api/services/{service}/triggers"), with(base, members))
    }

    pub fn webhook(&self, template: &str) -> Endpoint {
        self.endpoint(&format!("/api/v1/workflow-templates/{template}/webhook"), json!({}))
    }

    pub fn hook(&self, automation: &str) -> Endpoint {
        self.endpoint(&format!("/api/v1/automations/{automation}/hook"), json!({}))
    }

    /// Newest first, like every list.
    pub fn decisions(&self) -> Vec<Value> {
        self.admin().items("/api/v1/decisions?limit=500")
    }

    pub fn runs(&self) -> Vec<Value> {
        self.admin().items("/api/v1/runs?limit=500")
    }

    pub fn run(&self, id: &str) -> Value {
        self.admin().get(&format!("/api/v1/runs/{id}")).is(200)
    }

    pub fn last_delivery(&self) -> Value {
        let last = id(&self.admin().items("/api/v1/deliveries?limit=1")[0]);
        self.admin().get(&format!("/api/v1/deliveries/{last}")).is(200)
    }

    /// Waits until every run has finished, and returns them.
    #[track_caller]
    pub fn settle(&self) -> Vec<Value> {
        let finished = |runs: &Vec<Value>| runs.iter().all(|run| !run["finishedAt"].is_null());
        eventually("every run to finish", || Some(self.runs()).filter(finished))
    }

    /// Waits for the only run there is to finish.
    #[track_caller]
    pub fn only_run(&self) -> Value {
        let mut runs = self.settle();
        assert_eq!(runs.len(), 1, "{runs:?}");
        runs.remove(0)
    }
}

pub(super) fn unique(noun: &str) -> String {
    format!("{noun}-{:012x}", rand::random::<u64>() >> 16)
}
