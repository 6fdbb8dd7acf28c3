//! A Prometheus scrape: this process's counters, and gauges read from the database.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use prometheus::{GaugeVec, Opts, Registry, TextEncoder};

use super::access;
use super::prelude::*;
use crate::domain::money::{Payer, Usd};
use crate::domain::sources::SourceKind;
use crate::engine::Engine;
use crate::policy::settings::trusted_proxies;
use crate::store::ledger::spend;
use crate::store::models::Organization;
use crate::store::tokens::TokenKind;
use crate::store::waiting::QueueMetrics;
use crate::web::address::RemoteAddress;

/// Authenticates a scrape. The metrics include spend, so they are for admins and for the networks that admins name.
pub async fn admit(engine: Arc<Engine>, origin: &RemoteAddress, token: Option<Secret>) -> Result<Caller> {
    if let Some(token) = token {
        return access::authenticate(engine, TokenKind::Api, token).await;
    }
    let catalog = engine.app_state.store.catalog(Duration::ZERO).await?;
    let scrapers = Settings::of(&catalog, None).networks(Setting::MetricsNetworks);
    if origin.certain_client(&trusted_proxies(&catalog)).is_some_and(|client| scrapers.contains(client)) {
        return Ok(Caller::operator(engine));
    }
    Err(Code::Unauthenticated.because(format!(
        "Send an admin's API token as `Authorization: Bearer <token>`, or list the scraper in the setting {}.",
        Setting::MetricsNetworks
    )))
}

/// Returns the metrics in Prometheus's text format.
pub async fn scrape(caller: &Caller) -> Result<String> {
    let reading = caller.read(|tx| {
        tx.actor.require_admin()?;
        let mut spent = Vec::new();
        for organization in tx.catalog.organizations.values() {
            let payer = Payer::Organization(organization.id.clone());
            spent.push((organization.clone(), spend::this_month(tx.conn, &payer, tx.now)?));
        }
        Ok((QueueMetrics::load(tx.conn, tx.now)?, spent, tx.now))
    });
    let (waiting, spent, now) = reading.await?;
    let gauges = Gauges { registry: Registry::new(), now };
    let text = || {
        let build = gauges.add("sluicegate_build_info", "Always 1.", &["version"])?;
        build.with_label_values(&[env!("CARGO_PKG_VERSION")]).set(1.0);
        gauges.queues(&waiting)?;
        gauges.polls(&waiting)?;
        gauges.money(&spent)?;
        let families = [caller.engine.app_state.metrics.gather(), gauges.registry.gather()].concat();
        TextEncoder::new().encode_to_string(&families)
    };
    text().map_err(|error| Code::Internal.because(format!("The metrics could not be written: {error}.")))
}

/// The gauges of one scrape.
struct Gauges {
    registry: Registry,
    now: Timestamp,
}

impl Gauges {
    fn add(&self, name: &str, help: &str, labels: &[&str]) -> prometheus::Result<GaugeVec> {
        let gauge = GaugeVec::new(Opts::new(name, help), labels)?;
        self.registry.register(Box::new(gauge.clone())).map(|()| gauge)
    }

    fn age(&self, since: Option<Timestamp>) -> f64 {
        since.map_or(0.0, |since| self.now.since(since).as_secs_f64())
    }

    fn queues(&self, waiting: &QueueMetrics) -> prometheus::Result<()> {
        let QueueMetrics { ready, for_slot, running, paused, waiting: asleep, held, messages, .. } = *waiting;
        let open = self.add("sluicegate_runs_open", "Runs that have not ended.", &["state"])?;
        let states =
            [("queued", ready.0 + for_slot.0), ("running", running), ("waiting", asleep), ("paused", paused)];
        for (state, runs) in states {
            open.with_label_values(&[state]).set(runs as f64);
        }
        let length = self.add("sluicegate_queue_length", "How many wait in each queue.", &["queue"])?;
        let age = self.add(
            "sluicegate_queue_age_seconds",
            "How long the oldest in each queue has waited; 0 if it is empty.",
            &["queue"],
        )?;
        for (queue, (count, since)) in
            [("runs", ready), ("slots", for_slot), ("holds", held), ("outbox", messages)]
        {
            length.with_label_values(&[queue]).set(count as f64);
            age.with_label_values(&[queue]).set(self.age(since));
        }
        Ok(())
    }

    fn polls(&self, waiting: &QueueMetrics) -> prometheus::Result<()> {
        let polls = self.add(
            "sluicegate_polls",
            "Polled whens of automations that are on: HEALTHY, or why they have stalled.",
            &["source", "state"],
        )?;
        let lag = self.add(
            "sluicegate_poll_lag_seconds",
            "How long ago the most overdue poll of each source was due; 0 if none is.",
            &["source"],
        )?;
        let mut first_due: BTreeMap<SourceKind, Timestamp> = BTreeMap::new();
        for poll in &waiting.polls {
            let state = poll.stall.as_ref().map_or("HEALTHY", |stalled| stalled.stall.code.as_str());
            polls.with_label_values(&[poll.source.as_str(), state]).inc();
            let due = first_due.entry(poll.source).or_insert(poll.due_at);
            *due = poll.due_at.min(*due);
        }
        for (source, due) in first_due {
            lag.with_label_values(&[source.as_str()]).set(self.age(Some(due)));
        }
        Ok(())
    }

    fn money(&self, spent: &[(Organization, Usd)]) -> prometheus::Result<()> {
        let labels = ["organization_id", "organization"];
        let spend =
            self.add("sluicegate_month_spend_usd", "Spent or reserved in this UTC month.", &labels)?;
        let budget = self.add("sluicegate_month_budget_usd", "The budget, where there is one.", &labels)?;
        for (organization, amount) in spent {
            let labels = [organization.id.as_str(), organization.name.as_str()];
            spend.with_label_values(&labels).set(amount.dollars());
            if let Some(monthly) = organization.monthly_budget {
                budget.with_label_values(&labels).set(monthly.dollars());
            }
        }
        Ok(())
    }
}
