//! What this process has counted since it started. Every label comes from a closed set, so no caller can add a series.

use std::time::Duration;

use actix_web::http::StatusCode;
use prometheus::proto::MetricFamily;
use prometheus::{HistogramOpts, HistogramVec, IntCounterVec, Opts, Registry};

use crate::domain::outcome::{Outcome, RunStatus};
use crate::domain::route_group::RouteGroup;
use crate::domain::sources::SourceKind;
use crate::domain::trace::TraceResult;

const SECONDS: [f64; 13] = [0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1.0, 2.5, 5.0, 10.0];

pub struct Metrics {
    registry: Registry,
    deliveries: IntCounterVec,
    decisions: IntCounterVec,
    runs: IntCounterVec,
    requests: IntCounterVec,
    latency: HistogramVec,
}

/// What one transaction stored. It is counted only once that has committed.
#[derive(Debug, Default)]
pub struct CommitCounts {
    pub deliveries: Vec<TraceResult>,
    pub decisions: Vec<(SourceKind, Outcome)>,
}

impl Metrics {
    pub fn new() -> prometheus::Result<Self> {
        let registry = Registry::new();
        let counter = |name: &str, help: &str, labels: &[&str]| {
            let counter = IntCounterVec::new(Opts::new(name, help), labels)?;
            registry.register(Box::new(counter.clone())).map(|()| counter)
        };
        let latency = HistogramOpts::new(
            "sluicegate_http_request_duration_seconds",
            "From a request's head to its answer. For a receiver that includes the commit.",
        );
        let metrics = Self {
            deliveries: counter(
                "sluicegate_deliveries_total",
                "Deliveries logged, by the furthest that any automation took them.",
                &["result"],
            )?,
            decisions: counter(
                "sluicegate_decisions_total",
                "Decisions stored. One that is held counts again when the guards end its wait.",
                &["source", "outcome"],
            )?,
            runs: counter("sluicegate_runs_finished_total", "Runs that have ended.", &["status"])?,
            requests: counter(
                "sluicegate_http_requests_total",
                "Requests answered.",
                &["surface", "status"],
            )?,
            latency: HistogramVec::new(latency.buckets(SECONDS.into()), &["surface"])?,
            registry,
        };
        metrics.registry.register(Box::new(metrics.latency.clone()))?;
        metrics.start_at_zero();
        Ok(metrics)
    }

    /// Prometheus sees no increase in a series that first appears at one.
    fn start_at_zero(&self) {
        for result in TraceResult::ALL {
            self.deliveries.with_label_values(&[result.as_str()]);
        }
        for source in SourceKind::ALL {
            for outcome in Outcome::ALL {
                self.decisions.with_label_values(&[source.as_str(), outcome.as_str()]);
            }
        }
        for status in RunStatus::ALL.iter().filter(|status| !status.is_open()) {
            self.runs.with_label_values(&[status.as_str()]);
        }
    }

    pub fn stored(&self, counts: &CommitCounts) {
        for result in &counts.deliveries {
            self.deliveries.with_label_values(&[result.as_str()]).inc();
        }
        for (source, outcome) in &counts.decisions {
            self.decisions.with_label_values(&[source.as_str(), outcome.as_str()]).inc();
        }
    }

    /// Counts a run whose stored status is final.
    pub fn run_reached(&self, status: RunStatus) {
        if !status.is_open() {
            self.runs.with_label_values(&[status.as_str()]).inc();
        }
    }

    pub fn answered(&self, surface: RouteGroup, status: StatusCode, took: Duration) {
        self.requests.with_label_values(&[surface.as_str(), status.as_str()]).inc();
        self.latency.with_label_values(&[surface.as_str()]).observe(took.as_secs_f64());
    }

    pub fn gather(&self) -> Vec<MetricFamily> {
        self.registry.gather()
    }
}
