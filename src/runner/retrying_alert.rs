//! The `RETRYING` alert, which is open from when a run has been retrying for five minutes until none of its
//! automation's runs is.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use super::Runner;
use crate::domain::ids::AutomationId;
use crate::domain::problem::Result;
use crate::domain::text::{counted, join_list};
use crate::domain::time::Timestamp;
use crate::outbox::alerts::{AlertSubject, AlertWords, CountedAlert};
use crate::store::catalog::{Catalog, CatalogLock};
use crate::store::ledger::alerts::AlertKind;
use crate::store::ledger::retries::{self, RetryingGroup};
use crate::store::{Conn, QueryResult};

const RAISE_AFTER: Duration = Duration::from_mins(5);
const MAX_ORIGINS_NAMED: usize = 3;

/// The retrying runs of each automation whose alert is missing or has another count, by the automation's id. With
/// no runs, the alert is to be cleared.
fn outdated(
    conn: &mut Conn,
    catalog: &Catalog,
    now: Timestamp,
) -> QueryResult<BTreeMap<AutomationId, Vec<RetryingGroup>>> {
    let mut retrying = BTreeMap::<AutomationId, Vec<RetryingGroup>>::new();
    for group in retries::groups(conn)? {
        if catalog.automations.contains_key(&group.automation_id) {
            retrying.entry(group.automation_id.clone()).or_default().push(group);
        }
    }
    let mut alerts = BTreeMap::new();
    for alert in retries::standing_alerts(conn)? {
        if let Ok(id) = alert.subject().parse::<AutomationId>() {
            retrying.entry(id.clone()).or_default();
            alerts.insert(id, alert);
        }
    }
    retrying.retain(|id, groups| match alerts.get(id) {
        Some(alert) => groups.is_empty() || (!alert.dismissed && alert.count != total(groups)),
        None => oldest(groups).is_some_and(|since| now.since(since) > RAISE_AFTER),
    });
    Ok(retrying)
}

fn total(groups: &[RetryingGroup]) -> i64 {
    groups.iter().map(|group| group.runs).sum()
}

fn oldest(groups: &[RetryingGroup]) -> Option<Timestamp> {
    groups.iter().filter_map(|group| group.since).min()
}

fn words(name: &str, groups: &[RetryingGroup]) -> AlertWords {
    let busiest_first = BTreeSet::from_iter(
        groups.iter().filter_map(|group| Some((Reverse(group.runs), group.origin.clone()?))),
    );
    let unnamed = busiest_first.len().saturating_sub(MAX_ORIGINS_NAMED);
    let mut origins =
        Vec::from_iter(busiest_first.into_iter().take(MAX_ORIGINS_NAMED).map(|(_, origin)| origin));
    origins.extend((unnamed > 0).then(|| format!("{unnamed} more")));
    let what = if origins.is_empty() {
        "a step that keeps failing".to_owned()
    } else {
        format!("calls to {}", join_list(origins, "and"))
    };
    let since = oldest(groups).map(Timestamp::in_words).unwrap_or_default();
    AlertWords {
        text: format!("{name} has {} retrying {what}.", counted(total(groups), "run")),
        details: format!(
            "Each run goes on by itself when its step works again, and fails if its retries run out first.\n\
             The failures began at {since}."
        ),
    }
}

impl Runner {
    pub(super) async fn align_retrying_alerts(&self) -> Result<()> {
        let (app_state, now) = (self.app_state.clone(), self.app_state.clock.now());
        let store = app_state.store.clone();
        // Looking first keeps an idle server from writing.
        let look = move |conn: &mut Conn| {
            let catalog = store.catalog_at(conn, CatalogLock::None)?;
            Ok((!outdated(conn, &catalog, now)?.is_empty()).then_some(catalog))
        };
        let Some(catalog) = self.app_state.store.read(look).await? else { return Ok(()) };
        let write = move |conn: &mut Conn| {
            conn.lock([AlertKind::Retrying.as_str()])?;
            for (id, groups) in outdated(conn, &catalog, now)? {
                let Some(automation) = catalog.automations.get(&id) else {
                    CountedAlert::clear(conn, AlertKind::Retrying, id.as_str())?;
                    continue;
                };
                let about = AlertSubject::of(&catalog, automation);
                let alert =
                    about.counted(AlertKind::Retrying, format!("/runs?automationId={id}&status=WAITING"));
                alert.set(conn, &catalog, &app_state.clock, total(&groups), |_| {
                    words(&automation.name, &groups)
                })?;
            }
            Ok(())
        };
        self.app_state.store.write(write).await
    }
}
