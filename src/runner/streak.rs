//! Switching an automation off after too many failures in a row. It then holds what arrives.

use std::sync::Arc;

use serde_json::json;

use crate::domain::audit::{AuditAction, AuditDetail, AuditKind};
use crate::domain::ids::{AuditId, AutomationId};
use crate::domain::problem::Result;
use crate::domain::text::counted;
use crate::outbox::alerts::AlertSubject;
use crate::state::AppState;
use crate::store::catalog::Catalog;
use crate::store::ledger::audit::AuditEntry;
use crate::store::ledger::{holds, streaks};
use crate::store::models::FailureStop;
use crate::store::{Conn, Json};

/// Runs `record`, which ends a failed run and says whether it did, and counts the failure. The one that reaches
/// the tolerance switches the automation off in the same transaction, so that nothing held starts in between.
pub(super) async fn record_failure(
    app_state: Arc<AppState>,
    id: AutomationId,
    tolerance: u32,
    record: impl FnOnce(&mut Conn) -> Result<bool> + Send + 'static,
) -> Result<bool> {
    let (store, counted_for) = (app_state.store.clone(), id.clone());
    // A change of configuration makes every server reload it, so the earlier failures do without one.
    let tolerated = store.write(move |conn| {
        if streaks::length(conn, &counted_for)? + 1 >= tolerance {
            return Ok(Err(record));
        }
        let recorded = record(conn)?;
        recorded.then(|| streaks::lengthen(conn, &counted_for)).transpose()?;
        Ok(Ok(recorded))
    });
    let record = match tolerated.await? {
        Ok(recorded) => return Ok(recorded),
        Err(record) => record,
    };
    let switching_off = move |conn: &mut Conn, catalog: &Catalog| {
        if !record(conn)? {
            return Ok(false);
        }
        let failures = streaks::lengthen(conn, &id)?;
        if failures >= tolerance {
            switch_off(conn, catalog, &app_state, &id, failures)?;
        }
        Ok(true)
    };
    store.configure(switching_off).await
}

fn switch_off(
    conn: &mut Conn,
    catalog: &Catalog,
    app_state: &AppState,
    id: &AutomationId,
    failures: u32,
) -> Result<()> {
    let Some(mut automation) = catalog.automations.get(id).filter(|automation| automation.enabled).cloned()
    else {
        return Ok(());
    };
    let (now, reason) = (app_state.clock.now(), format!("{} in a row failed.", counted(failures, "run")));
    (automation.enabled, automation.revision, automation.updated_at) = (false, automation.revision + 1, now);
    let stop = FailureStop { failures, at: now, revision: automation.revision };
    automation.failure_stop = Some(Json(stop.clone()));
    automation.save(conn)?;
    let entry = AuditEntry {
        id: AuditId::new(now),
        actor: "Sluicegate".to_owned(),
        action: AuditAction::SwitchOff,
        entity: AuditKind::Automation,
        entity_id: id.to_string(),
        name: automation.name.clone(),
        detail: Json(AuditDetail::between(
            &json!({ "enabled": true }),
            &json!({ "enabled": false, "reason": reason }),
        )),
        created_at: now,
    };
    entry.insert(conn)?;
    let held = holds::counts(conn, &[id])?.remove(id).unwrap_or(0);
    let alert = AlertSubject::of(catalog, &automation).holding_while_off(&stop, held);
    Ok(alert.save_counted(conn, catalog, now, None, held)?)
}
