//! What the API says happened.

use std::time::{Duration, Instant};

use serde::Deserialize;
use serde::de::DeserializeOwned;

use super::wire::Wire;
use crate::support::*;

#[derive(Debug, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Decision {
    pub id: String,
    pub automation_id: String,
    pub outcome: String,
    pub reason: String,
    pub run_id: Option<String>,
    facts: Facts,
}

#[derive(Debug, Deserialize)]
struct Facts {
    #[serde(alias = "idempotencyKey")]
    id: String,
}

impl Decision {
    pub fn delivery(&self) -> usize {
        self.facts.id.parse().unwrap()
    }
}

/// Its times sort as text.
#[derive(Debug, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Run {
    pub id: String,
    pub decision_id: String,
    pub automation_id: String,
    pub status: String,
    pub error: Option<String>,
    pub steps: Vec<Step>,
    pub resumes: usize,
    pub cost_usd: Option<f64>,
    pub created_at: String,
    pub finished_at: Option<String>,
}

#[derive(Debug, Deserialize)]
pub struct Step {
    pub id: String,
    pub kind: String,
    pub status: String,
    pub attempts: usize,
    pub output: Value,
    /// On an `onFailure` step, the failure that it ran for.
    pub failure: Option<Failure>,
}

#[derive(Debug, Deserialize)]
pub struct Failure {
    pub round: usize,
}

impl Step {
    /// What its Idempotency-Key calls it.
    pub fn name(&self) -> String {
        match self.failure {
            Some(Failure { round: round @ 2.. }) => format!("{}.{round}", self.id),
            _ => self.id.clone(),
        }
    }
}

#[derive(Debug, Deserialize)]
pub struct Alert {
    pub kind: String,
    pub path: String,
    pub count: usize,
}

pub struct Record {
    pub decisions: Vec<Decision>,
    pub runs: Vec<Run>,
    pub open_alerts: Vec<Alert>,
}

impl Record {
    /// After two minutes it is read as it stands, and the audit says what is still open.
    pub fn once_settled(gate: &Gate, failing: &str) -> Self {
        let open =
            ["decisions?outcome=HELD", "runs?status=QUEUED", "runs?status=RUNNING", "runs?status=WAITING"];
        let is_quiet =
            || open.iter().all(|list| gate.admin().items(&format!("/api/v1/{list}&limit=1")).is_empty());
        let began = Instant::now();
        let is_mended = || {
            all::<Run>(gate, "runs", &format!("&automationId={failing}"))
                .iter()
                .all(|run| run.status == "SUCCESS")
        };
        // Twice, because a run can slip from a later list to an earlier one between looks.
        while ((0..2).any(|_| !is_quiet()) || !is_mended()) && began.elapsed() < MINUTE * 2 {
            std::thread::sleep(Duration::from_millis(250));
        }
        std::thread::scope(|scope| {
            let runs = scope.spawn(|| all(gate, "runs", ""));
            let open_alerts = all(gate, "alerts", "&dismissed=false");
            Self { decisions: all(gate, "decisions", ""), open_alerts, runs: runs.join().unwrap() }
        })
    }
}

fn all<T: DeserializeOwned>(gate: &Gate, list: &str, filter: &str) -> Vec<T> {
    #[derive(Deserialize)]
    struct Page<T> {
        items: Vec<T>,
        next: Option<String>,
    }

    let (mut items, mut cursor) = (Vec::new(), String::new());
    loop {
        let mut wire = Wire::to(gate.url.trim_start_matches("http://").parse().unwrap(), MINUTE).unwrap();
        let head = format!(
            "GET /api/v1/{list}?limit=500{filter}{cursor} HTTP/1.1\r\nhost: localhost\r\nauthorization: Bearer {}",
            gate.cast.admin.token
        );
        let answer = wire.send(&head, "").and_then(|()| wire.receive()).unwrap();
        let body = str::from_utf8(&answer.body).unwrap();
        assert_eq!(answer.second_word(), "200", "{body}");
        let page: Page<T> = serde_json::from_str(body).unwrap();
        items.extend(page.items);
        let Some(next) = page.next else { return items };
        cursor = format!("&cursor={next}");
    }
}
