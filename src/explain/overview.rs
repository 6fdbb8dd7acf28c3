//! The state of things at a glance: what needs a person, what has been decided lately, and how the runs ended.

use std::collections::BTreeMap;
use std::time::Duration;

use super::needs::{self, AttentionItem};
use super::prelude::*;
use crate::domain::outcome::Outcome;
use crate::domain::run_health::{DAYS, RunHealth, first_day};
use crate::domain::time::DAY;
use crate::manage::{automations, run_health};
use crate::store::ledger::decisions::{Decision, DecisionFilter};
use crate::store::ledger::tallies::{self, Tally};
use crate::store::ledger::{PageOptions, Visibility};

const SUPPRESSIONS_SAMPLED: usize = 200;

/// The decisions of a span of time.
#[derive(Debug, Clone, Serialize, schemars::JsonSchema)]
#[schemars(rename = "Bucket")]
pub struct DecisionCounts {
    pub from: Timestamp,
    pub counts: BTreeMap<Outcome, i64>,
}

/// How often one outcome stopped a run in the last days.
#[derive(Debug, Clone, Serialize, schemars::JsonSchema)]
#[schemars(rename = "Suppression")]
#[serde(rename_all = "camelCase")]
pub struct SuppressionCount {
    pub outcome: Outcome,
    pub count: i64,
    /// The automation that most of the latest such decisions are for, unless that is deleted.
    pub automation_id: Option<AutomationId>,
    pub automation_name: Option<String>,
}

#[derive(Debug, Clone, Serialize, schemars::JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Overview {
    pub needs: Vec<AttentionItem>,
    pub run_health: RunHealth,
    /// Six hours each, oldest first.
    pub decisions: Vec<DecisionCounts>,
    /// Commonest first.
    pub suppressions: Vec<SuppressionCount>,
    #[serde(skip)]
    pub has_automations: bool,
}

/// The spans of the last days, oldest first, each with the sum of its tallies.
fn buckets<'a>(
    now: Timestamp,
    length: Duration,
    tallies: impl Iterator<Item = &'a Tally>,
) -> Vec<DecisionCounts> {
    let first = first_day(now);
    let starts = std::iter::successors(Some(first), |from| Some(*from + length))
        .take_while(|from| *from < first + DAY * DAYS);
    let mut buckets = Vec::from_iter(starts.map(|from| DecisionCounts { from, counts: BTreeMap::new() }));
    for tally in tallies {
        if let Some(bucket) =
            buckets.iter_mut().find(|bucket| (bucket.from..bucket.from + length).contains(&tally.span))
        {
            *bucket.counts.entry(tally.outcome).or_default() += tally.decisions;
        }
    }
    buckets.iter_mut().for_each(|bucket| bucket.counts.retain(|_, count| *count > 0));
    buckets
}

fn suppression(
    tx: &mut Transaction<'_>,
    visibility: &Visibility,
    outcome: Outcome,
    count: i64,
) -> Result<SuppressionCount> {
    let filter = DecisionFilter {
        outcomes: vec![outcome],
        since: Some(first_day(tx.now)),
        ..DecisionFilter::default()
    };
    let mut counts = BTreeMap::<AutomationId, usize>::new();
    for id in Decision::automations(
        tx.conn,
        visibility,
        &filter,
        &PageOptions::first(SUPPRESSIONS_SAMPLED).with_scan_limit(),
    )? {
        *counts.entry(id).or_default() += 1;
    }
    let most =
        counts.iter().max_by_key(|(_, count)| **count).and_then(|(id, _)| tx.catalog.automations.get(id));
    Ok(SuppressionCount {
        outcome,
        count,
        automation_id: most.map(|automation| automation.id.clone()),
        automation_name: most.map(|automation| automation.name.clone()),
    })
}

pub async fn take(caller: &Caller) -> Result<Overview> {
    caller
        .read(|tx| {
            let (catalog, now) = (tx.catalog, tx.now);
            let visibility = tx.actor.visibility(catalog);
            let decisions =
                buckets(now, tallies::SPAN, tallies::visible(tx.conn, &visibility, first_day(now))?.iter());
            let mut suppressed = BTreeMap::<Outcome, i64>::new();
            for (outcome, count) in decisions.iter().flat_map(|bucket| &bucket.counts) {
                if !outcome.passed() && !outcome.is_batched() && *outcome != Outcome::Held {
                    *suppressed.entry(*outcome).or_default() += count;
                }
            }
            let suppressions =
                suppressed.into_iter().map(|(outcome, count)| suppression(tx, &visibility, outcome, count));
            let mut suppressions: Vec<SuppressionCount> = suppressions.collect::<Result<_, _>>()?;
            suppressions.sort_by_key(|suppression| std::cmp::Reverse(suppression.count));
            let has_automations =
                catalog.automations.values().any(|automation| tx.access(&automation.owner()) != Access::None);
            let (needs, run_health) = (needs::list(tx)?, run_health::of_all(tx)?);
            Ok(Overview { needs, run_health, decisions, suppressions, has_automations })
        })
        .await
}

/// Each automation's decisions by day, oldest first. Those that the reader may not see are left out.
pub async fn activity(
    caller: &Caller,
    mut ids: Vec<AutomationId>,
) -> Result<BTreeMap<AutomationId, Vec<DecisionCounts>>> {
    caller
        .read(move |tx| {
            ids.retain(|id| automations::find(tx, id, Access::Read).is_ok());
            let scopes = Vec::from_iter(ids.iter().map(AutomationId::as_str));
            let found = tallies::of_scopes(tx.conn, &scopes, first_day(tx.now))?;
            let days = |id: &AutomationId| {
                buckets(tx.now, DAY, found.iter().filter(|tally| tally.scope == id.as_str()))
            };
            Ok(ids.iter().map(|id| (id.clone(), days(id))).collect())
        })
        .await
}
