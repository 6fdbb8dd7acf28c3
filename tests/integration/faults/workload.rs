//! The automations, each with one limit to hold, and the deliveries that press on them.

use std::ops::Range;

use rand::RngExt;
use rand::rngs::StdRng;

use super::witness::Witness;
use crate::support::*;

/// A cap or a budget is raced for only once, so each has several automations, which take turns.
const WAVES: usize = 4;
const QUOTA: usize = 3;
pub const STEP_COST: f64 = 0.25;
pub const PAID_STEP: &str = "pay";
/// The deliveries that are kept for the server that is frozen.
pub const PINNED: Range<usize> = 0..8;
pub const PINNED_STEPS: [&str; 3] = ["pinned_one", "pinned_two", "pinned_three"];
/// The step that fails each of its runs `FAILURES` times, so that they are resumed as often.
pub const FRAGILE_STEP: &str = "fragile";
pub const FAILURES: usize = 2;
pub const ON_FAILURE_STEPS: [&str; 2] = ["report", "undo"];
const SIGNATURE: &str = "x-kin-signature-256";

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Limit {
    None,
    Cap(usize),
    /// How many paid steps the money is enough for.
    Budget(usize),
    /// One at a time in each scope, and the rest dropped.
    Alone,
    /// One at a time in each scope, and the rest held.
    InLine,
    /// A service's concurrency. It is reached through a trigger.
    Quota(usize),
}

pub struct Automation {
    pub id: String,
    pub limit: Limit,
}

pub struct Delivery {
    pub automation: usize,
    pub scope: usize,
}

pub struct Workload {
    pub automations: Vec<Automation>,
    /// A delivery's place here is its id.
    pub deliveries: Vec<Delivery>,
    /// Which to send, in order, redeliveries included.
    pub calls: Vec<usize>,
    /// The id of the automation whose runs fail and are resumed.
    pub failing: String,
    events: Endpoint,
    trigger: Endpoint,
}

impl Workload {
    pub fn set_up(gate: &Gate, witness: &Witness, count: usize, chance: &mut StdRng) -> Self {
        gate.set("egress.allowedNetworks", json!(["127.0.0.1/32"]));
        gate.set("limits.maxRunsPerDay", Value::Null);
        let events = gate.event_endpoint(json!({
            "scheme": "hmac-sha256", "signatureHeader": SIGNATURE, "signaturePrefix": "sha256=",
            "idPointer": "/id", "scopePointer": "/scope", "ratePerMinute": 0,
        }));
        let calling = |ids: &[&str]| gate.template(json!({ "steps": witness.steps(ids) }));
        let (noting, one_call) = (gate.template(json!({})), calling(&["only"]));
        let paying = with(witness.steps(&[PAID_STEP])[0].clone(), json!({ "maxCostUsd": STEP_COST }));
        let paying = gate.template(json!({ "steps": [paying] }));

        let mut automations = Vec::new();
        let mut add = |limit: Limit, template: &str| {
            let members = match limit {
                Limit::Cap(runs) => json!({ "maxRunsPerDay": runs, "whenLimited": "drop" }),
                Limit::Budget(steps) => json!({ "monthlyBudgetUsd": steps as f64 * STEP_COST }),
                Limit::Alone => json!({ "oneAtATime": true, "whenLimited": "drop" }),
                Limit::InLine => json!({ "oneAtATime": true, "whenLimited": "queue" }),
                Limit::None | Limit::Quota(_) => json!({}),
            };
            let members = with(json!({ "templateId": template, "maxRunsPerDay": null }), members);
            let filters = json!({ "eventTypes": [format!("for-{}", automations.len())] });
            automations.push(Automation { id: gate.on_event(&events, filters, members), limit });
            automations.len() - 1
        };
        let pinned = add(Limit::None, &calling(&PINNED_STEPS));
        let (plain, stepping) =
            (add(Limit::None, &noting), add(Limit::None, &calling(&["one", "two", "three"])));
        let (alone, in_line) = (add(Limit::Alone, &calling(&["one", "two"])), add(Limit::InLine, &one_call));
        let steps = witness.steps(&["before", FRAGILE_STEP, "after"]);
        let failing = add(
            Limit::None,
            &gate.template(json!({ "steps": steps, "onFailure": witness.steps(&ON_FAILURE_STEPS) })),
        );
        let capped = [(); WAVES].map(|()| add(Limit::Cap(10 + count / 500), &noting));
        let paid = [(); WAVES].map(|()| add(Limit::Budget(5 + count / 2000), &paying));

        gate.change_automation(&automations[failing].id, json!({ "disableAfterFailures": null }));

        let service = gate.service(json!({ "maxConcurrentJobs": QUOTA }));
        let trigger = gate.trigger(&service, json!({ "templateId": one_call, "ratePerMinute": 0 }));
        let id = text(&trigger.view["automationId"]).to_owned();
        gate.change_automation(&id, json!({ "maxRunsPerDay": null }));
        automations.push(Automation { id, limit: Limit::Quota(QUOTA) });

        let delivery = |number: usize| {
            let (automation, scopes) = match chance.random_range(0..100) {
                _ if PINNED.contains(&number) => (pinned, 1),
                0..12 => (plain, 1),
                12..14 => (stepping, 1),
                14..16 => (in_line, 3 + count / 1000),
                16..30 => (alone, 3),
                30..36 => (automations.len() - 1, 1),
                36..50 => (paid[number * WAVES / count], 1),
                50..52 => (failing, 1),
                _ => (capped[number * WAVES / count], 1),
            };
            Delivery { automation, scope: chance.random_range(0..scopes) }
        };
        let deliveries = (0..count).map(delivery).collect();
        let mut calls = Vec::new();
        for number in PINNED.end..count {
            calls.push(number);
            match chance.random_range(0..10) {
                // A copy that races the first.
                0 => calls.push(number),
                1 => calls.push(chance.random_range(PINNED.end..=number)),
                _ => {}
            }
        }
        Self { failing: automations[failing].id.clone(), automations, deliveries, calls, events, trigger }
    }

    pub fn limit_of(&self, delivery: usize) -> Limit {
        self.automations[self.deliveries[delivery].automation].limit
    }

    /// Its head and its body.
    pub fn request(&self, delivery: usize) -> (String, String) {
        let Delivery { automation, scope } = self.deliveries[delivery];
        let body = format!(r#"{{"type":"for-{automation}","id":"{delivery}","scope":"scope-{scope}"}}"#);
        let to = if let Limit::Quota(_) = self.limit_of(delivery) { &self.trigger } else { &self.events };
        let head = format!(
            "POST {} HTTP/1.1\r\nhost: localhost\r\ncontent-type: application/json\r\n\
             idempotency-key: {delivery}\r\n{SIGNATURE}: sha256={}",
            &to.url[to.url.find("/api/").unwrap()..],
            to.hex("", &body),
        );
        (head, body)
    }
}
