//! For every source, the tester says of an event what then happens when that event is really sent or polled.
//!
//! A pasted body must agree to the clause. A sample may say that it cannot tell, but only if a condition reads what
//! the typed facts leave open.

use rand::rngs::StdRng;
use rand::{RngExt, SeedableRng};
use sluicegate::domain::jira::Edition;
use sluicegate::domain::sources::{Channel, SourceKind};

use super::events::{self, DEFAULT_BRANCH, Event, MEMBER, pick};
use super::is;
use crate::pages::tab::Tab;
use crate::support::jira_api::FakeJira;
use crate::support::mail_api::MailApi;
use crate::support::*;

#[derive(Debug, Clone, Copy, PartialEq)]
enum State {
    /// Live, with no condition.
    Plain,
    Live,
    Off,
    Observing,
    Paused,
    BehindAnOlder,
    /// Its repository is inactive, or its endpoint is off.
    Closed,
    TemplateInactive,
}

const STATES: [State; 8] = {
    use State::*;
    [Plain, Live, Off, Observing, Paused, BehindAnOlder, Closed, TemplateInactive]
};

struct World {
    app: TestApp,
    chance: StdRng,
    events_sent: u64,
    repository: Endpoint,
    stripe: Endpoint,
    changes: Endpoint,
    jira: (FakeJira, Endpoint),
    mail: (MailApi, String),
    service: String,
    template: String,
}

/// An automation, with its own endpoint if it has one.
struct Listener {
    id: String,
    endpoint: Option<Endpoint>,
}

impl World {
    fn new(seed: u64) -> Self {
        let app = TestApp::start();
        let switches = "github.issueLabelAutomationsEnabled github.prFeedbackAutomationsEnabled workflow.jiraPollAutomationsEnabled";
        switches.split(' ').for_each(|switch| app.set(switch, json!(true)));
        let account = json!({ "host": "github.com", "accountId": MEMBER.1, "login": MEMBER.0 });
        app.admin().post(&format!("/api/v1/users/{}/accounts", app.cast.member.id), account).is(201);
        let repository = app.repository();
        let named = with(fixtures::repository(), json!({ "default_branch": DEFAULT_BRANCH }));
        repository.github("star", json!({ "repository": named }).to_string()).send().is(202);
        let inbox = MailApi::start("outlook", &app.clock);
        let mailbox = json!({ "name": "Desk", "teamIds": [app.cast.team], "refreshToken": "refresh-0" });
        let mailbox = id(&app.admin().post("/api/v1/mailboxes", with(inbox.account(), mailbox)).is(201));
        Self {
            chance: StdRng::seed_from_u64(seed),
            events_sent: 0,
            repository,
            stripe: app
                .event_endpoint(json!({ "preset": "stripe", "secret": "whsec_issued_by_stripe" }))
                .with_secret("whsec_issued_by_stripe"),
            changes: app.event_endpoint(json!({ "format": "changes" })),
            jira: (app.jira(Edition::Cloud), app.endpoint("/api/v1/integrations/jira/webhook", json!({}))),
            mail: (inbox, mailbox),
            service: app.service(json!({})),
            template: app.template(json!({})),
            app,
        }
    }

    /// A condition of one or two comparisons, and whether the typed facts settle it.
    fn condition(&mut self, event: &Event) -> (Value, bool) {
        let (mut members, mut is_settled) = (Vec::new(), true);
        for _ in 0..self.chance.random_range(1..=2) {
            let is_hidden = !event.hidden.is_empty() && self.chance.random_bool(0.35);
            let (path, value) = pick(&mut self.chance, if is_hidden { &event.hidden } else { &event.known });
            let op = pick(&mut self.chance, &["is", "is", "is", "is_not"]);
            members.push(with(is(path, value), json!({ "op": op })));
            is_settled &= !is_hidden;
        }
        let conjunction = pick(&mut self.chance, &["and", "or"]);
        (json!({ conjunction: members }), is_settled)
    }

    fn listen(&self, source: SourceKind, event: &Event, template: &str, condition: Value) -> Listener {
        let app = &self.app;
        let settings = json!({ "condition": condition, "cooldownMinutes": 0, "oneAtATime": false, "maxRunsPerDay": 500, "debounceSeconds": 0 });
        let trigger = |members: Value| {
            let members =
                with(members, json!({ "templateId": template, "secret": "a-secret-of-the-sender" }));
            app.trigger(&self.service, members).with_secret("a-secret-of-the-sender")
        };
        let paired = match source {
            SourceKind::GithubTrigger => {
                Some(trigger(json!({ "source": "github", "filter": event.filters })))
            }
            SourceKind::SlackTrigger => Some(trigger(json!({ "source": "slack", "filter": event.filters }))),
            SourceKind::GenericTrigger => Some(trigger(json!({}))),
            SourceKind::TemplateWebhook => Some(app.webhook(template)),
            _ => None,
        };
        if let Some(endpoint) = paired {
            let id = text(&endpoint.view["automationId"]).to_owned();
            app.change_automation(&id, settings);
            return Listener { id, endpoint: Some(endpoint) };
        }
        let place = match source {
            SourceKind::Inbound => json!({ "endpointId": self.stripe.id }),
            SourceKind::DataChange => json!({ "endpointId": self.changes.id }),
            SourceKind::Mail => json!({ "mailboxId": self.mail.1 }),
            _ => json!({}),
        };
        let owner = match source.descriptor().channel {
            Channel::Repository | Channel::Tracker => json!({ "connectionId": self.repository.id }),
            _ => json!({ "teamId": app.cast.team }),
        };
        let when = json!({ "source": source, "filters": with(event.filters.clone(), place), "templateId": template });
        let id = app.automation(with(with(owner, when), settings));
        app.polled();
        Listener { endpoint: (source == SourceKind::Hook).then(|| app.hook(&id)), id }
    }

    fn set_open(&self, source: SourceKind, is_open: bool) {
        let (path, member) = match (source, source.descriptor().channel) {
            (SourceKind::Inbound, _) => (format!("endpoints/{}", self.stripe.id), "enabled"),
            (SourceKind::DataChange, _) => (format!("endpoints/{}", self.changes.id), "enabled"),
            (_, Channel::Repository | Channel::Tracker) => {
                (format!("connections/{}", self.repository.id), "active")
            }
            _ => (format!("teams/{}", self.app.cast.team), "active"),
        };
        self.app.admin().patch(&format!("/api/v1/{path}"), json!({ member: is_open })).is(200);
    }

    fn set_template_active(&self, is_active: bool) {
        let path = format!("/api/v1/workflow-templates/{}", self.template);
        self.app.lead().patch(&path, json!({ "active": is_active })).is(200);
    }

    fn send(&self, source: SourceKind, event: &Event, listener: &Listener) {
        let (app, body, own) = (&self.app, event.body.to_string(), || listener.endpoint.as_ref().unwrap());
        let request = match source {
            SourceKind::CiFailure
            | SourceKind::IssueLabel
            | SourceKind::PrFeedback
            | SourceKind::GithubEvent => self.repository.github(&event.envelope, body),
            SourceKind::GithubTrigger => own().github(&event.envelope, body),
            SourceKind::SlackTrigger => own().slack(body),
            SourceKind::GenericTrigger => own().generic(body),
            SourceKind::TemplateWebhook => own().unsigned(body),
            SourceKind::Hook => own().bearer(body),
            SourceKind::Inbound => self.stripe.timestamped("stripe-signature", body),
            SourceKind::DataChange => self.changes.autoswe(body),
            SourceKind::JiraTransition => self.jira.1.hmac("x-hub-signature", "sha256=", body),
            SourceKind::Api => {
                let path = format!("/api/v1/automations/{}/run", listener.id);
                app.admin().request("POST", &path, json!({ "payload": event.body }))
            }
            SourceKind::Manual => {
                let (tab, path) =
                    (Tab::of(app, &app.cast.admin.email), format!("/admin/automations/{}/run", listener.id));
                tab.submit(&tab.open(&path).form(&path));
                return;
            }
            SourceKind::JiraNewIssue | SourceKind::JiraStatusChange => {
                self.jira.0.put(text(&event.typed["key"]), text(&event.typed["status"]));
                return app.poll_after(MINUTE * 6);
            }
            SourceKind::Mail => {
                self.mail.0.deliver(&event.envelope);
                return app.poll_after(MINUTE * 6);
            }
            SourceKind::Schedule => {
                let now = app.clock.now();
                return app.poll_after((now.start_of_hour() + HOUR).since(now));
            }
        };
        assert!(request.send().status < 500);
    }

    /// Returns the verdict on the sample.
    fn round(&mut self, source: SourceKind, state: State) -> String {
        self.events_sent += 1;
        let event = events::of(source, self.events_sent, &mut self.chance);
        let (condition, mut is_settled) =
            if state == State::Plain { (Value::Null, true) } else { self.condition(&event) };
        let (template, mut made) = (self.template.clone(), Vec::new());
        let channel = source.descriptor().channel;
        if state == State::BehindAnOlder
            && !source.is_polled()
            && !matches!(channel, Channel::Call | Channel::Paired)
        {
            let (condition, is_its_settled) = self.condition(&event);
            made.push(self.listen(source, &event, &template, condition).id);
            is_settled &= is_its_settled;
        }
        let (app, listener) = (&self.app, self.listen(source, &event, &template, condition.clone()));
        match state {
            State::Plain | State::Live | State::BehindAnOlder => {}
            State::Off => app.change_automation(&listener.id, json!({ "enabled": false })),
            State::Observing => app.change_automation(&listener.id, json!({ "mode": "observe" })),
            State::Paused => {
                drop(app.lead().post("/api/v1/pause", json!({ "automationId": listener.id })).is(200))
            }
            State::Closed => self.set_open(source, false),
            State::TemplateInactive => self.set_template_active(false),
        }

        let ask = |sample: Value| {
            let path = format!("/api/v1/automations/{}/test", listener.id);
            app.admin().post(&path, json!({ "sample": sample })).is(200)["items"][0].clone()
        };
        let (sampled, pasted) = (ask(json!({ "facts": event.typed })), ask(json!({ "payload": event.body })));
        let logged_before = app.database.rows("deliveries");
        self.send(source, &event, &listener);
        let delivery = if app.database.rows("deliveries") > logged_before {
            app.last_delivery()
        } else {
            json!({ "trace": [] })
        };
        let is_its = |entry: &&Value| entry["automationId"] == listener.id.as_str();
        let real = delivery["trace"].as_array().unwrap().iter().find(is_its).cloned().unwrap_or_default();

        let case = format!("{source} {state:?} {} {condition} {}\nreal {real}", event.filters, event.typed);
        for (said, may_not_know) in [(&sampled, !is_settled), (&pasted, false)] {
            if said["verdict"] == "CANNOT_TELL" {
                // Only Jira can run a query, and this one returns every issue.
                let is_up_to_jira = said["unknown"] == json!(["jql"]) && real["outcome"] == "STARTED";
                assert!(may_not_know || is_up_to_jira, "{case}\nsaid {said}");
                continue;
            }
            assert_eq!(said["verdict"] == "WOULD_START", real["outcome"] == "STARTED", "{case}\nsaid {said}");
            if !real.is_null() {
                assert_eq!(
                    [&said["result"], &said["outcome"]],
                    [&real["result"], &real["outcome"]],
                    "{case}\nsaid {said}"
                );
            }
        }
        if !real.is_null() {
            assert_eq!(pasted["clauses"], real["clauses"], "{case}");
        }

        match state {
            State::Closed => self.set_open(source, true),
            State::TemplateInactive => self.set_template_active(true),
            _ => {}
        }
        for automation in made.iter().chain([&listener.id]) {
            app.admin().delete(&format!("/api/v1/automations/events/{automation}")).is(204);
        }
        text(&sampled["verdict"]).to_owned()
    }
}

fn agrees(seed: u64, is_tried: impl Fn(Channel) -> bool) {
    let (mut world, mut verdicts) = (World::new(seed), Vec::new());
    for &source in SourceKind::ALL.iter().filter(|source| is_tried(source.descriptor().channel)) {
        verdicts.extend(STATES.map(|state| world.round(source, state)));
    }
    for verdict in ["WOULD_START", "WOULD_NOT_START", "NO_MATCH", "CANNOT_TELL"] {
        assert!(verdicts.iter().any(|said| said == verdict), "no sample got {verdict}");
    }
}

#[test]
fn with_a_repositorys_deliveries() {
    agrees(1, |channel| channel == Channel::Repository);
}

#[test]
fn with_jira_mail_and_the_clock() {
    agrees(2, |channel| matches!(channel, Channel::Tracker | Channel::Poll));
}

#[test]
fn with_triggers_and_template_webhooks() {
    agrees(3, |channel| channel == Channel::Paired);
}

#[test]
fn with_endpoints_and_every_other_source() {
    agrees(4, |channel| {
        !matches!(channel, Channel::Repository | Channel::Tracker | Channel::Poll | Channel::Paired)
    });
}
