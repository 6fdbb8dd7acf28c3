//! Each case in turn, round after round, so that all meet the same machine.

use std::collections::BTreeMap;
use std::time::{Duration, Instant};

use reqwest::Method;
use serde_json::{Value, json};

use crate::deliveries::Deliveries;
use crate::gate::{Gate, forget_program, note};
use crate::load::{self, CONNECTIONS, Load, MEASURED, WARM_UP};
use crate::server::Server;
use crate::{floor, median, postgres, setting, webhook};

const CASES: [&str; 9] = [
    "webhook",
    "note",
    "floor",
    "command",
    "sandboxed",
    "webhook-miss",
    "filtered",
    "postgres",
    "postgres-100",
];
/// What is compared with what, and whether it is the whole way to a finished run.
const RATIOS: [(&str, &str, bool); 10] = [
    ("note", "webhook", false),
    ("note", "floor", false),
    ("note", "webhook", true),
    ("command", "webhook", true),
    ("sandboxed", "webhook", true),
    ("filtered", "webhook-miss", false),
    ("postgres", "note", false),
    ("postgres", "note", true),
    ("postgres-100", "note", false),
    ("postgres-100", "note", true),
];

#[derive(Clone, Copy)]
pub struct Figures {
    pub answered: f64,
    /// Deliveries a second, from the first that was sent until the last run had finished.
    finished: f64,
    p99_millis: f64,
    peak_megabytes: f64,
}

impl Figures {
    fn of(load: &Load, server: &Server) -> anyhow::Result<Self> {
        let (answered, p99_millis) = (load.per_second(), load.p99().as_secs_f64() * 1e3);
        Ok(Self { answered, finished: answered, p99_millis, peak_megabytes: server.peak_megabytes()? })
    }

    /// The median rates and p99, and the highest peak.
    pub fn over(rounds: &[Self]) -> Self {
        Self {
            answered: median(rounds.iter().map(|round| round.answered)),
            finished: median(rounds.iter().map(|round| round.finished)),
            p99_millis: median(rounds.iter().map(|round| round.p99_millis)),
            peak_megabytes: rounds.iter().map(|round| round.peak_megabytes).fold(0.0, f64::max),
        }
    }

    pub fn print(self, name: &str) {
        let Self { answered, finished, p99_millis, peak_megabytes } = self;
        println!(
            "  {name:<14}{answered:>6.0} answered and {finished:>6.0} finished a second   p99 {p99_millis:>5.1} ms   peak {peak_megabytes:>5.1} MB"
        );
    }
}

async fn of_peer(server: Server, path: &str, status: u16) -> anyhow::Result<Figures> {
    let load = load::run(server.address, &[Deliveries::new("example/storefront", path)?], status).await?;
    Figures::of(&load, &server)
}

/// Waits for the runs too.
pub async fn of_gate(gate: &Gate, senders: &[Deliveries]) -> anyhow::Result<(Figures, Load)> {
    let began = Instant::now();
    let load = load::run(gate.server.address, senders, 202).await?;
    gate.settle().await?;
    let finished = load.answers.len() as f64 / began.elapsed().as_secs_f64();
    Ok((Figures { finished, ..Figures::of(&load, &gate.server)? }, load))
}

async fn deciding(
    database: Option<postgres::Database>,
    owners: usize,
    branches: &str,
) -> anyhow::Result<Figures> {
    let gate = Gate::start(database).await?;
    let senders = gate.repositories(owners, &gate.template(note()).await?, branches).await?;
    let (figures, load) = of_gate(&gate, &senders).await?;
    gate.kill_and_audit(&load.answers, branches == "**").await?;
    Ok(figures)
}

/// A set number, since commands take longer than deciding does.
async fn commanding(unsandboxed: bool, count: u64) -> anyhow::Result<Figures> {
    let gate = Gate::start(None).await?;
    for limit in ["limits.concurrentSteps", "limits.concurrentStepsPerAutomation"] {
        gate.ask(Method::PUT, &format!("settings/{limit}"), json!({ "value": CONNECTIONS })).await?;
    }
    let command =
        json!({ "name": "true", "argv": ["/bin/true"], "teamIds": [gate.team], "unsandboxed": unsandboxed });
    gate.ask(Method::POST, "commands", command).await?;
    let template: Value = gate.template(json!({ "id": "run", "kind": "command", "command": "true" })).await?;
    let (senders, began) = (gate.repositories(1, &template, "**").await?, Instant::now());
    let load = load::send(gate.server.address, &senders, count).await?;
    gate.settle().await?;
    let figures = Figures {
        finished: count as f64 / began.elapsed().as_secs_f64(),
        ..Figures::of(&load, &gate.server)?
    };
    gate.kill_and_audit(&load.answers, true).await.map(|()| figures)
}

async fn once(case: &str) -> anyhow::Result<Figures> {
    let database = || postgres::server_url().map(|url| postgres::Database::create(&url)).transpose();
    match case {
        "webhook" => of_peer(webhook::start().await?, webhook::MATCHING, 200).await,
        "webhook-miss" => of_peer(webhook::start().await?, webhook::NOT_MATCHING, 202).await,
        "floor" => of_peer(floor::start().await?, "/", 202).await,
        "note" => deciding(None, 1, "**").await,
        "filtered" => deciding(None, 1, "main").await,
        "command" => commanding(true, 4_000).await,
        "sandboxed" => commanding(false, 300).await,
        "postgres" => deciding(database()?, 1, "**").await,
        _ => deciding(database()?, 100, "**").await,
    }
}

pub async fn measure(is_asked: impl Fn(&str) -> bool) -> anyhow::Result<()> {
    let mut cases = Vec::from_iter(CASES.into_iter().filter(|case| is_asked(case)));
    if cases.is_empty() {
        return Ok(());
    }
    if postgres::server_url().is_none() {
        println!("SLUICEGATE_BENCH_POSTGRES names no server, so PostgreSQL is left out.");
        cases.retain(|case| !case.starts_with("postgres"));
    }
    let sample = Deliveries::new("example/storefront", "")?.body(0);
    println!(
        "{} against Sluicegate: {CONNECTIONS} connections, {MEASURED:?} after {WARM_UP:?} of warm-up, bodies of {} bytes ({} compressed)",
        webhook::version()?,
        sample.len(),
        zstd::encode_all(sample.as_slice(), 1)?.len(),
    );
    let idle = Gate::start(None).await?;
    tokio::time::sleep(Duration::from_secs(1)).await;
    println!("Idle, Sluicegate has {}.", idle.server.memory()?);
    let idle = idle.restart(|_| forget_program()).await?;
    tokio::time::sleep(Duration::from_secs(1)).await;
    println!("Read from disk, as after a boot, it has {}.", idle.server.memory()?);
    drop(idle);

    let mut rounds = BTreeMap::<&str, Vec<Figures>>::new();
    for round in 1..=setting("ROUNDS", 3)? {
        println!("Round {round}");
        for case in &cases {
            let figures = once(case).await?;
            figures.print(case);
            rounds.entry(case).or_default().push(figures);
        }
    }
    println!("Median rates and p99, highest peak");
    cases.iter().for_each(|case| Figures::over(&rounds[case]).print(case));
    for (ours, theirs, is_whole_way) in RATIOS {
        let rate = |case| {
            rounds
                .get(case)
                .map(|own| Figures::over(own))
                .map(|own| if is_whole_way { own.finished } else { own.answered })
        };
        if let Some((one, other)) = rate(ours).zip(rate(theirs)) {
            let what = if is_whole_way { "finished" } else { "answered" };
            println!("  {ours:<14}{what}: {:.2} times {theirs}", one / other);
        }
    }
    Ok(())
}
