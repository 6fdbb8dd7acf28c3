//! Decisions, deliveries and the audit log.

use super::call::{Call, ok};
use crate::manage::{audit_log, decisions, deliveries};
use crate::web::routes::{Route, get};

pub fn routes() -> Vec<Route> {
    vec![
        get("/api/v1/decisions", async |call: Call| {
            ok(decisions::list(&call.desk, call.query()?, call.window()?).await?)
        }),
        get("/api/v1/decisions/{id}", async |call: Call| ok(decisions::get(&call.desk, call.id()?).await?)),
        get("/api/v1/deliveries", async |call: Call| {
            ok(deliveries::list(&call.desk, call.query()?, call.window()?).await?)
        }),
        get("/api/v1/deliveries/{id}", async |call: Call| ok(deliveries::get(&call.desk, call.id()?).await?)),
        get("/api/v1/audit", async |call: Call| {
            ok(audit_log(&call.desk, call.query()?, call.window()?).await?)
        }),
    ]
}
