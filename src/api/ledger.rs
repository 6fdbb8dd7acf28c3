//! Decisions, deliveries and the audit log.

use super::answers::ok;
use super::call::{Call, Query};
use super::operation::{Operation, get};
use crate::manage::{audit_log, decisions, deliveries};
use crate::store::ledger::Window;

pub fn operations() -> Vec<Operation> {
    vec![
        get("/api/v1/decisions", "List decisions", async |call: Call, Query(query), window: Window| {
            ok(decisions::list(&call.caller, query, window).await?)
        }),
        get("/api/v1/decisions/{id}", "Get a decision", async |call: Call| {
            ok(decisions::get(&call.caller, call.id()?).await?)
        }),
        get("/api/v1/deliveries", "List deliveries", async |call: Call, Query(query), window: Window| {
            ok(deliveries::list(&call.caller, query, window).await?)
        }),
        get("/api/v1/deliveries/{id}", "Get a delivery", async |call: Call| {
            ok(deliveries::get(&call.caller, call.id()?).await?)
        }),
        get("/api/v1/audit", "List audit entries", async |call: Call, Query(query), window: Window| {
            ok(audit_log(&call.caller, query, window).await?)
        }),
    ]
}
