//! Who sends what. Each sender says by itself which work its calls ask for, and none sets a limit.

use std::rc::Rc;

use rand::RngExt;
use rand::rngs::StdRng;
use sluicegate::domain::time::Timestamp;

use crate::support::*;

pub struct Sender {
    pub name: &'static str,
    pub automation: String,
    /// How often it has something to say on an ordinary day.
    pub occasions_a_day: u32,
    pub calls: Box<dyn FnMut(Occasion<'_>) -> Vec<Call>>,
}

pub struct Occasion<'a> {
    /// No two occasions have the same.
    pub number: u64,
    pub now: Timestamp,
    pub chance: &'a mut StdRng,
}

#[derive(Clone)]
pub struct Call {
    /// Signs it afresh each time. A schedule has nothing to send.
    pub request: Option<Rc<dyn Fn() -> Request>>,
    /// The selected events in it, each as the template's `label` will render it.
    pub work: Vec<String>,
    /// Whether its sender may be told to slow down. Any other refusal fails the test.
    pub takes_429: bool,
}

fn call(
    to: &Endpoint,
    work: impl IntoIterator<Item = String>,
    sign: impl Fn(&Endpoint) -> Request + 'static,
) -> Call {
    let to = to.clone();
    Call { request: Some(Rc::new(move || sign(&to))), work: Vec::from_iter(work), takes_429: false }
}

/// What the senders are set up with.
pub struct Setup {
    pub app: TestApp,
    /// Every run calls this first. It is never down, so it sees a finished step that is repeated.
    pub steady: Recorder,
    /// Every run calls this second.
    pub fickle: Recorder,
    pub repository: Endpoint,
}

impl Setup {
    /// A template that tells both targets which event it acts on. `members` are added to its first step.
    fn template(&self, name: &str, label: &str, members: Value) -> String {
        let body = json!({ "body": { "work": format!("{name}: {label}") } });
        let first = with(with(self.steady.step("first"), body.clone()), members);
        self.app.template(json!({ "steps": [first, with(self.fickle.step("second"), body)] }))
    }

    fn automation(&self, name: &str, label: &str, members: Value) -> String {
        self.app.automation(with(
            json!({ "name": name, "templateId": self.template(name, label, json!({})) }),
            members,
        ))
    }

    fn events(&self, endpoint: &Endpoint, types: &[&str]) -> Value {
        let filters = json!({ "endpointId": endpoint.id, "eventTypes": types });
        json!({ "teamId": self.app.cast.team, "source": "inbound.event", "filters": filters })
    }
}

fn sender(
    name: &'static str,
    automation: String,
    occasions_a_day: u32,
    calls: impl FnMut(Occasion<'_>) -> Vec<Call> + 'static,
) -> Sender {
    Sender { name, automation, occasions_a_day, calls: Box::new(calls) }
}

/// A shop's own events, at an endpoint without a preset. They have no id, so a key marks a resend.
pub fn orders(setup: &Setup) -> Sender {
    let endpoint = setup.app.event_endpoint(json!({}));
    let automation =
        setup.automation("orders", "{{payload.order}}", setup.events(&endpoint, &["order.paid"]));
    sender("orders", automation, 12, move |Occasion { number, .. }| {
        let event = |kind: &str| {
            let body = json!({ "type": kind, "order": number }).to_string();
            let work = (kind == "order.paid").then(|| number.to_string());
            let key = format!("{kind}-{number}");
            let send = call(&endpoint, work, move |to| to.autoswe(&body).header("idempotency-key", &key));
            Call { takes_429: true, ..send }
        };
        vec![event("order.created"), event("order.paid")]
    })
}

/// Events whose template spends money, and so has the cautious limits.
pub fn tickets(setup: &Setup) -> Sender {
    let endpoint = setup.app.event_endpoint(json!({}));
    let template = setup.template("tickets", "{{payload.ticket}}", json!({ "maxCostUsd": 0.01 }));
    let members = json!({ "name": "tickets", "templateId": template });
    let automation = setup.app.automation(with(setup.events(&endpoint, &["ticket.opened"]), members));
    sender("tickets", automation, 2, move |Occasion { number, .. }| {
        let body = json!({ "id": number, "type": "ticket.opened", "ticket": number }).to_string();
        vec![call(&endpoint, [number.to_string()], move |to| to.autoswe(&body))]
    })
}

/// Several events are about one invoice.
pub fn stripe(setup: &Setup) -> Sender {
    let endpoint = setup
        .app
        .event_endpoint(json!({ "preset": "stripe", "secret": "whsec_0f3a9c1d5e7b2468ace013579bdf" }));
    let automation = setup.automation("stripe", "{{payload.id}}", setup.events(&endpoint, &["invoice.*"]));
    sender("stripe", automation, 8, move |Occasion { number, now, chance }| {
        let kind = match chance.random_range(0..25) {
            0 => "customer.updated",
            1..8 => "invoice.payment_failed",
            _ => "invoice.paid",
        };
        let (id, invoice) = (format!("evt_{number}"), format!("in_{}", chance.random_range(0..40)));
        let body = json!({ "id": id, "type": kind, "created": now.seconds(), "data": { "object": { "id": invoice } } });
        let work = kind.starts_with("invoice.").then_some(id);
        vec![call(&endpoint, work, move |to| to.timestamped("stripe-signature", body.to_string()))]
    })
}

/// An order that is paid at once comes under two topics with the same bytes.
pub fn shopify(setup: &Setup) -> Sender {
    let endpoint = setup
        .app
        .event_endpoint(json!({ "preset": "shopify", "secret": "7c1e5a90b3d24f68a1c3e5079b2d4f6e" }));
    let automation =
        setup.automation("shopify", "{{event}} {{payload.id}}", setup.events(&endpoint, &["orders/*"]));
    sender("shopify", automation, 3, move |Occasion { number, .. }| {
        let under = |topic: &'static str| {
            let body = json!({ "id": number, "total_price": "42.00" }).to_string();
            call(&endpoint, [format!("{topic} {number}")], move |to| {
                to.unsigned(&body)
                    .header("x-shopify-hmac-sha256", to.base64(&body))
                    .header("x-shopify-topic", topic)
                    .header("x-shopify-webhook-id", format!("{number}-{topic}"))
            })
        };
        vec![under("orders/create"), under("orders/paid")]
    })
}

/// The group is sent whole each time that an alert joins it or is resolved.
pub fn alertmanager(setup: &Setup) -> Sender {
    let endpoint = setup.app.event_endpoint(json!({ "preset": "alertmanager" }));
    let label = "{{payload.status}} {{payload.fingerprint}}";
    let automation = setup.automation("alertmanager", label, setup.events(&endpoint, &["*"]));
    let mut group: Vec<Value> = Vec::new();
    sender("alertmanager", automation, 4, move |Occasion { number, now, chance }| {
        group.retain(|alert| alert["status"] == "firing");
        for alert in &mut group {
            if chance.random_bool(0.25) {
                alert["status"] = json!("resolved");
            }
        }
        group.push(json!({
            "status": "firing",
            "fingerprint": format!("{number:016x}"),
            "startsAt": now,
            "labels": { "alertname": "HighLatency", "instance": format!("web-{number}") },
            "annotations": { "description": "The service answers slowly. ".repeat(14) },
        }));
        let work =
            group.iter().map(|alert| format!("{} {}", text(&alert["status"]), text(&alert["fingerprint"])));
        let body = json!({ "status": "firing", "groupKey": "latency", "alerts": group }).to_string();
        vec![call(&endpoint, work, move |to| to.bearer(&body))]
    })
}

pub fn pushes(setup: &Setup) -> Sender {
    let repository = setup.repository.clone();
    let filters = json!({ "events": ["push"], "branchPatterns": ["main", "release/*"] });
    let members = json!({ "connectionId": repository.id, "source": "github.event", "filters": filters });
    let automation = setup.automation("pushes", "{{head_sha}}", members);
    sender("pushes", automation, 6, move |Occasion { number, chance, .. }| {
        let branch = ["main", "main", "release/1", "topic"][chance.random_range(0..4_usize)];
        let commit = format!("{number:040x}");
        let body = fixtures::push(branch, &commit).to_string();
        vec![call(&repository, (branch != "topic").then_some(commit), move |to| {
            to.github("push", &body).header("x-github-delivery", format!("push-{number}"))
        })]
    })
}

/// Each resend has a new delivery id.
pub fn ci_failures(setup: &Setup) -> Sender {
    let repository = setup.repository.clone();
    let filters = json!({ "branchPatterns": ["**"] });
    let members =
        json!({ "connectionId": repository.id, "source": "github.workflow_run.failed", "filters": filters });
    let automation = setup.automation("ci", "{{inputs.githubRunId}}", members);
    // More would reach the daily cap, past which CI failures are dropped by design.
    let mut last = Timestamp::from_seconds(0);
    sender("ci", automation, 4, move |Occasion { number, now, .. }| {
        if now < last + HOUR * 3 {
            return Vec::new();
        }
        last = now;
        let (branch, commit) = (format!("topic-{number}"), format!("{number:040x}"));
        vec![call(&repository, [number.to_string()], move |to| to.failure(number, &branch, &commit))]
    })
}

/// A job whose calls differ in little but their key.
pub fn trigger(setup: &Setup) -> Sender {
    let template = setup.template("trigger", "{{payload.export}}", json!({}));
    let members = json!({ "name": "trigger", "templateId": template });
    let endpoint = setup.app.trigger(&setup.app.service(json!({})), members);
    sender(
        "trigger",
        text(&endpoint.view["automationId"]).to_owned(),
        8,
        move |Occasion { number, .. }| {
            let body = json!({ "export": number }).to_string();
            vec![call(&endpoint, [number.to_string()], move |to| {
                to.generic(&body).header("idempotency-key", number)
            })]
        },
    )
}

pub fn schedule(setup: &Setup) -> Sender {
    let filters = json!({ "cron": "0 5,11,21 * * *" });
    let members = json!({ "teamId": setup.app.cast.team, "source": "schedule.fire", "filters": filters });
    sender(
        "schedule",
        setup.automation("schedule", "{{date}} {{time}}", members),
        24,
        |Occasion { now, .. }| {
            let is_slot = ["05", "11", "21"].contains(&now.format("%H").as_str());
            vec![Call {
                request: None,
                work: Vec::from_iter(is_slot.then(|| now.format("%Y-%m-%d %H:00"))),
                takes_429: false,
            }]
        },
    )
}
