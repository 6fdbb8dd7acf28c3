//! The alert `REFUSED`, which counts an endpoint's verified calls that were over its size or rate.
//!
//! They are counted in memory and stored with the other refusals, so that a flood costs one write every few seconds.

use std::collections::{BTreeMap, HashSet};
use std::sync::atomic::{AtomicI64, Ordering};

use parking_lot::Mutex;

use super::prelude::*;
use crate::domain::payload::MAX_BODY_BYTES;
use crate::domain::refusal::{Excess, size_in_words};
use crate::domain::text::counted;
use crate::outbox::alerts::{AlertWords, CountedAlert};
use crate::store::catalog::CatalogLock;
use crate::store::ledger::alerts::{Alert, AlertKind};
use crate::store::models::{Endpoint, EndpointKind};

/// The verified calls that were refused and are not yet in an alert.
#[derive(Default)]
pub struct RefusedCalls {
    /// How many, and why the latest was. Sorted, so that two replicas lock the alerts in one order.
    unstored: Mutex<BTreeMap<EndpointId, (i64, Excess)>>,
    /// The stamp of the catalog in which deleted endpoints were last looked for.
    tidied_at: AtomicI64,
}

impl RefusedCalls {
    /// Nobody is told of calls to a hook that anyone may make.
    pub fn count(&self, endpoint: &Endpoint, excess: Excess) {
        if !endpoint.is_open() {
            let mut unstored = self.unstored.lock();
            let (calls, latest) = unstored.entry(endpoint.id.clone()).or_insert((0, excess));
            (*calls, *latest) = (*calls + 1, excess);
        }
    }
}

fn words(catalog: &Catalog, endpoint: &Endpoint, calls: i64, latest: Excess) -> AlertWords {
    let repository = endpoint.connection_id.as_ref().and_then(|id| catalog.connections.get(id));
    let name = match (catalog.automation_of(endpoint), repository) {
        (Some(automation), _) => &automation.name,
        (None, Some(repository)) => &repository.full_name,
        (None, None) => &endpoint.name,
    };
    let (limit, fix) = match latest {
        Excess::Rate { per_minute } => {
            (format!("{} a minute", counted(per_minute, "call")), "Raise the limit")
        }
        Excess::Size { limit_bytes } => {
            // A template webhook's body is the run's inputs, which have a limit of their own.
            let ceiling = match endpoint.kind {
                kind @ EndpointKind::TemplateWebhook => kind.default_limits().max_body_bytes,
                _ => MAX_BODY_BYTES,
            };
            let fix = if limit_bytes < ceiling { "Raise the limit" } else { "Make the calls smaller" };
            (size_in_words(limit_bytes), fix)
        }
        Excess::Events { most } => (format!("{most} events in a call"), "Put fewer events in each call"),
    };
    let which = if calls == 1 { "It" } else { "The latest" };
    AlertWords {
        text: format!("{name} refused {} from its sender.", counted(calls, "call")),
        details: format!("{which} was over the limit of {limit}. {fix}, then send again what was refused."),
    }
}

impl Engine {
    /// Adds the calls that were counted to their endpoints' alerts. If that fails they stay counted.
    pub(super) async fn alert_refused_calls(&self) -> Result<()> {
        let counts = std::mem::take(&mut *self.refused_calls.unstored.lock());
        if counts.is_empty() {
            return Ok(());
        }
        let (app_state, adding) = (self.app_state.clone(), counts.clone());
        let add = move |conn: &mut Conn| {
            let catalog = app_state.store.catalog_at(conn, CatalogLock::Shared)?;
            for (id, (calls, latest)) in adding {
                let Some(endpoint) = catalog.endpoints.get(&id) else { continue };
                let alert = CountedAlert {
                    team_id: catalog.team_of(&catalog.owner_of(endpoint)).map(|team| team.id.clone()),
                    kind: AlertKind::Refused,
                    subject: id.as_str(),
                    path: format!("/endpoints/{id}#limits"),
                };
                let words = |total| words(&catalog, endpoint, total, latest);
                alert.add(conn, &catalog, &app_state.clock, calls, words)?;
            }
            Ok(())
        };
        self.app_state.store.write(add).await.inspect_err(|_| {
            let mut unstored = self.refused_calls.unstored.lock();
            for (id, (calls, latest)) in counts {
                unstored.entry(id).or_insert((0, latest)).0 += calls;
            }
        })
    }

    /// Ends the alerts of endpoints that are gone. Deleting an automation or a repository takes its endpoint with it.
    pub(super) async fn clear_alerts_of_deleted_endpoints(&self) -> Result<()> {
        let stamp = self.catalog().await?.stamp;
        if self.refused_calls.tidied_at.load(Ordering::Relaxed) == stamp {
            return Ok(());
        }
        let store = self.app_state.store.clone();
        let find = move |conn: &mut Conn| {
            let mut alerts = Alert::open_of(conn, AlertKind::Refused)?;
            let catalog = store.catalog_at(conn, CatalogLock::None)?;
            let key = |id: &EndpointId| CountedAlert::key(AlertKind::Refused, id.as_str());
            let in_use: HashSet<Key> = catalog.endpoints.keys().map(key).collect();
            alerts.retain(|alert| !in_use.contains(&alert.key));
            Ok(alerts)
        };
        for alert in self.app_state.store.read(find).await? {
            self.app_state.store.write(move |conn| Ok(Alert::retire(conn, &alert.key)?)).await?;
        }
        self.refused_calls.tidied_at.store(stamp, Ordering::Relaxed);
        Ok(())
    }
}
