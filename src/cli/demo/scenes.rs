//! The demo's scenarios and their times. Only the inputs are scripted; the engine decides the rest.

mod changes;

use std::f64::consts::TAU;
use std::time::Duration;

use serde_json::{Value, json};

use super::company::ApiRequest;
use super::{HISTORY, stub_server};
use crate::cli::send::request::WebhookRequest;
use crate::cli::send::sample::{WorkflowRun, commit, github};
use crate::domain::signature::Scheme;
use crate::domain::time::{DAY, Timestamp};

pub(super) const ORGANIZATION: &str = "/api/v1/organizations/${organization/id}";
const REPOSITORIES: [&str; 4] = ["storefront", "payments-api", "infrastructure", "design-system"];
const BRANCHES: [&str; 5] = [
    "feature/saved-carts",
    "fix/rounding",
    "feature/refund-reasons",
    "chore/upgrade-deps",
    "fix/webhook-retries",
];
/// Routine scenarios start at least this long ago, so that the command printed for trying meets no cooldown.
const QUIET: Duration = Duration::from_mins(100);

pub(super) struct ScheduledAction {
    pub ago: Duration,
    pub act: DemoAction,
}

pub(super) enum DemoAction {
    Deliver {
        to: &'static str,
        scheme: Scheme,
        forged: bool,
        call: WebhookRequest,
    },
    Ask(ApiRequest),
    /// The admin lowers the budget to what has been spent.
    FreezeBudget,
}

/// Adds one scenario to the script. Its second argument counts the repetitions, so that each can differ.
type Scenario = fn(&mut DemoScript, usize);

const ROUTINE: [(Scenario, usize); 15] = [
    (green_build, 42),
    (broken_main, 9),
    (bad_fix, 4),
    (broken_pull_request, 17),
    (nightly_plan, 6),
    (pull_request, 14),
    (release, 4),
    (payment, 36),
    (alert, 17),
    (slash_command, 11),
    (warehouse_load, 6),
    (refund, 12),
    (content_change, 14),
    (wrong_secret, 8),
    (run_by_hand, 3),
];

/// The demo's timeline while it is being written.
struct DemoScript {
    present: Timestamp,
    /// The origin of the stub server.
    sink: String,
    ago: Duration,
    actions: Vec<ScheduledAction>,
}

pub(super) fn full_name(repository: &str) -> String {
    format!("example/{repository}")
}

pub(super) fn script(present: Timestamp, sink: &str) -> Vec<ScheduledAction> {
    let mut script = DemoScript { present, sink: sink.to_owned(), ago: HISTORY, actions: Vec::new() };
    for repository in REPOSITORIES {
        script.wait(1).github(repository, "ping", json!({ "hook_id": 1 }));
    }
    let mut jitter = 0.0_f64;
    for (scene, repetitions) in ROUTINE {
        for nth in 0..repetitions {
            // Steps of the golden ratio never bunch up and never repeat.
            jitter = (jitter + 0.618_034).fract();
            let even = HISTORY.mul_f64(1.0 - (nth as f64 + jitter) / repetitions as f64);
            script.ago = toward_midday(present, even).clamp(QUIET, HISTORY);
            scene(&mut script, nth);
        }
    }
    changes::play(&mut script);
    budget_freeze(script.at(3 * 24 * 60 + 200));
    backups(&mut script);
    flaky_day(script.at(26 * 60));
    payment(script.at(34), 0);
    release(script.at(25), 5);
    green_build(script.at(21), 0);
    broken_pull_request(script.at(12), 1);
    slash_command(script.at(7), 0);
    warehouse_load(script.at(3), 1);
    script.actions
}

/// Moves an instant toward the middle of its UTC day, so that nights are quiet.
fn toward_midday(present: Timestamp, ago: Duration) -> Duration {
    let day = DAY.as_secs_f64();
    let phase = ((present - ago).seconds() as f64 / day).fract() * TAU;
    Duration::from_secs((ago.as_secs_f64() - 0.6 * phase.sin() * day / TAU) as u64)
}

fn pick<T: Copy>(choices: &[T], nth: usize) -> T {
    choices[nth % choices.len()]
}

fn short_id() -> String {
    format!("{:.14}", commit())
}

impl DemoScript {
    fn at(&mut self, minutes_ago: u64) -> &mut Self {
        self.ago = Duration::from_mins(minutes_ago);
        self
    }

    fn wait(&mut self, minutes: u64) -> &mut Self {
        self.ago = self.ago.saturating_sub(Duration::from_secs(minutes * 61));
        self
    }

    fn now(&self) -> Timestamp {
        self.present - self.ago
    }

    fn act(&mut self, act: DemoAction) {
        self.actions.push(ScheduledAction { ago: self.ago, act });
    }

    fn post(&mut self, to: &'static str, scheme: Scheme, call: WebhookRequest) {
        self.act(DemoAction::Deliver { to, scheme, forged: false, call });
    }

    fn json(&mut self, to: &'static str, scheme: Scheme, body: &Value) {
        self.post(to, scheme, WebhookRequest::of(body.to_string()));
    }

    fn github(&mut self, repository: &'static str, event: &str, body: Value) {
        self.post(repository, Scheme::Github, github(event, &full_name(repository), body));
    }

    fn ci(&mut self, repository: &'static str, branch: &str, change: impl FnOnce(&mut WorkflowRun)) {
        let mut run = WorkflowRun::failed(&full_name(repository), branch);
        change(&mut run);
        self.post(repository, Scheme::Github, run.call(self.now()));
    }

    /// The sender did not hear the answer, and sends its last delivery again.
    fn redeliver(&mut self) {
        if let Some(ScheduledAction { act: DemoAction::Deliver { to, scheme, call, .. }, .. }) =
            self.actions.last()
        {
            let (to, scheme, call) = (*to, scheme.clone(), call.clone());
            self.wait(1).post(to, scheme, call);
        }
    }
}

fn green_build(script: &mut DemoScript, nth: usize) {
    let (repository, head) = (pick(&REPOSITORIES, nth), commit());
    if nth.is_multiple_of(3) {
        script.github(
            repository,
            "push",
            json!({ "ref": "refs/heads/main", "before": commit(), "after": head }),
        );
    }
    script.wait(6).ci(repository, "main", |run| (run.conclusion, run.commit) = ("success", head));
}

/// Two workflows fail for one commit, and then someone pushes another on top.
fn broken_main(script: &mut DemoScript, nth: usize) {
    let head = commit();
    script.ci("storefront", "main", |run| run.commit.clone_from(&head));
    if nth.is_multiple_of(3) {
        script.redeliver();
    }
    script
        .wait(2)
        .ci("storefront", "main", |run| (run.workflow, run.commit) = (("End-to-end", "e2e.yml"), head));
    if nth.is_multiple_of(2) {
        script.wait(11).ci("storefront", "main", |_| {});
    }
    script.wait(9).ci("storefront", pick(&BRANCHES, nth), |_| {});
}

/// The agent's fix fails too.
fn bad_fix(script: &mut DemoScript, nth: usize) {
    let (branch, head) = (format!("release/2.{}", nth + 4), commit());
    script.ci("payments-api", &branch, |run| run.commit.clone_from(&head));
    script.wait(8).ci("payments-api", &branch, |run| run.commit = stub_server::fix_of(&head));
}

fn broken_pull_request(script: &mut DemoScript, nth: usize) {
    script.ci("payments-api", pick(&BRANCHES, nth), |run| {
        run.event = "pull_request";
        run.pull_request = (nth % 6 != 2).then_some(410 + nth);
        run.fork = (nth % 8 == 7).then(|| "contributor/payments-api".to_owned());
    });
}

fn nightly_plan(script: &mut DemoScript, nth: usize) {
    let conclusion = pick(&["failure", "success", "timed_out"], nth);
    script.ci("infrastructure", "main", |run| {
        (run.workflow, run.event, run.conclusion) = (("Drift check", "drift.yml"), "schedule", conclusion);
    });
}

fn pull_request(script: &mut DemoScript, nth: usize) {
    let titles =
        ["Add a compact table", "Fix focus rings in dark mode", "Remember the last delivery address"];
    let (repository, number) = (pick(&["design-system", "storefront"], nth), 230 + nth);
    let pull = json!({
        "number": number, "title": pick(&titles, nth), "body": "", "draft": nth % 5 == 3,
        "html_url": format!("https://git.example.com/{}/pull/{number}", full_name(repository)),
        "base": { "ref": "main" }, "head": { "ref": pick(&BRANCHES, nth) },
    });
    script.github(repository, "pull_request", json!({ "action": "opened", "pull_request": pull }));
    let action = pick(&["synchronize", "labeled", "closed"], nth);
    script.wait(25).github(repository, "pull_request", json!({ "action": action, "pull_request": pull }));
}

/// The first deploy waits for its sign-off, so quick releases after it are held, and the newest wins.
fn release(script: &mut DemoScript, nth: usize) {
    for patch in 0..=nth % 3 {
        let release = json!({ "tag_name": format!("v2.{}.{patch}", nth + 4) });
        script.wait(4).github(
            "payments-api",
            "release",
            json!({ "action": "published", "release": release }),
        );
    }
}

fn payment(script: &mut DemoScript, nth: usize) {
    let failed = "invoice.payment_failed";
    let kind = pick(
        &[failed, "invoice.paid", failed, failed, "invoice.paid", failed, "charge.dispute.created"],
        nth,
    );
    let (object, prefix) = if kind.starts_with("charge") { ("dispute", "dp") } else { ("invoice", "in") };
    let object = json!({
        "id": format!("{prefix}_{}", short_id()), "object": object, "customer": format!("cus_{}", short_id()),
        "amount_due": pick(&[12_900, 4900, 900, 24_000, 7900], nth), "currency": "usd",
    });
    let event = json!({
        "id": format!("evt_{}", short_id()), "type": kind, "created": script.now().seconds(), "livemode": true,
        "data": { "object": object },
    });
    script.json("stripe", Scheme::Stripe, &event);
    if nth % 7 == 3 {
        script.redeliver();
    }
}

fn alert(script: &mut DemoScript, nth: usize) {
    let kinds =
        [("HighErrorRate", "critical"), ("DiskFillingUp", "warning"), ("CheckoutLatency", "critical")];
    let ((name, severity), since) = (pick(&kinds, nth), script.now());
    let group = |status: &str| {
        let alerts = (1..=1 + usize::from(nth.is_multiple_of(4))).map(|node| {
            json!({
                "status": status, "startsAt": since, "fingerprint": format!("{name}-web-{node}"),
                "labels": { "alertname": name, "severity": severity, "instance": format!("web-{node}") },
            })
        });
        json!({ "version": "4", "receiver": "sluicegate", "status": status, "alerts": Vec::from_iter(alerts) })
    };
    script.json("alertmanager", Scheme::Bearer, &group("firing"));
    if nth.is_multiple_of(2) {
        script.wait(18).json("alertmanager", Scheme::Bearer, &group("resolved"));
    }
}

fn slash_command(script: &mut DemoScript, nth: usize) {
    let questions =
        ["why is checkout slow?", "what changed in the last deploy?", "are refunds going through?"];
    let mut form = form_urlencoded::Serializer::new(String::new());
    form.extend_pairs([
        ("command", if nth % 5 == 4 { "/status" } else { "/investigate" }),
        ("text", pick(&questions, nth)),
        ("user_name", pick(&["on-call", "support"], nth)),
        ("channel_name", "incidents"),
        ("trigger_id", &short_id()),
    ]);
    script.post("slack", Scheme::Slack, WebhookRequest::of(form.finish()));
}

/// The service may have one run unfinished, and the warehouse makes each wait.
fn warehouse_load(script: &mut DemoScript, nth: usize) {
    for table in ["orders", "refunds"].into_iter().take(2 - nth % 2) {
        let call = WebhookRequest::of(json!({ "table": table, "rows": 1800 + 173 * nth }).to_string());
        let key = format!("{table}-{}", script.now().format("%Y%m%d-%H%M"));
        script.post("warehouse", Scheme::generic_trigger(), call.with("Idempotency-Key", key));
        script.wait(2);
    }
}

fn refund(script: &mut DemoScript, nth: usize) {
    let inputs = json!({
        "orderId": format!("order-{}", 58_210 + 37 * nth),
        "amountUsd": pick(&[19.5, 42.0, 129.0, 8.25, 740.0], nth),
        "reason": pick(&["damaged", "late", "duplicate"], nth),
        "callback": { "url": format!("{}/support/refunds", script.sink), "context": { "case": 7000 + nth } },
    });
    script.json("refunds", Scheme::AutosweV1, &inputs);
}

fn content_change(script: &mut DemoScript, nth: usize) {
    let body = json!({ "page": pick(&["/pricing", "/help/returns", "/"], nth), "published": nth % 4 != 3 });
    let call =
        WebhookRequest::of(body.to_string()).with("Idempotency-Key", format!("revision-{}", 900 + nth));
    script.post("cms", Scheme::Bearer, call);
    if nth % 6 == 1 {
        script.redeliver();
    }
}

fn wrong_secret(script: &mut DemoScript, nth: usize) {
    let (to, scheme) = match nth % 4 {
        0 | 2 => ("stripe", Scheme::Stripe),
        1 => ("infrastructure", Scheme::Github),
        _ => ("refunds", Scheme::AutosweV1),
    };
    for _ in 0..=nth % 3 {
        script.wait(1).act(DemoAction::Deliver {
            to,
            scheme: scheme.clone(),
            forged: true,
            call: WebhookRequest::of("{}"),
        });
    }
}

fn run_by_hand(script: &mut DemoScript, _showing: usize) {
    let body = json!({ "inputs": { "description": "Purge after the price change", "everything": true }, "payload": { "published": true } });
    script.act(DemoAction::Ask(ApiRequest::new(
        "web-lead",
        "POST /api/v1/automations/${purge/id}/run",
        body,
    )));
}

fn budget_freeze(script: &mut DemoScript) {
    script.act(DemoAction::FreezeBudget);
    broken_pull_request(script.wait(10), 0);
    payment(script.wait(25), 0);
    slash_command(script.wait(15), 0);
    let raised = json!({ "monthlyBudgetUsd": 250 });
    script.wait(20).act(DemoAction::Ask(ApiRequest::new("admin", &format!("PATCH {ORGANIZATION}"), raised)));
}

/// Twice a day, until the backup job is moved to a new host without its secret.
fn backups(script: &mut DemoScript) {
    for number in 0..12 {
        let event = json!({ "id": format!("orders-{}", 310 + number), "type": "backup.finished", "gigabytes": 41 + number });
        let call = WebhookRequest::of(event.to_string());
        let delivery =
            DemoAction::Deliver { to: "backups", scheme: Scheme::AutosweV1, forged: number >= 9, call };
        script.at((11 - number) * 12 * 60 + 310).act(delivery);
    }
}

/// One unreliable test fails every open pull request, more often than the daily cap allows.
fn flaky_day(script: &mut DemoScript) {
    for number in 440..449 {
        script.wait(7).ci("payments-api", &format!("deps/update-{number}"), |run| {
            (run.event, run.pull_request) = ("pull_request", Some(number));
        });
    }
}
