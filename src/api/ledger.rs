//! Decisions, deliveries and the audit log.

use super::prelude::*;
use super::request::Query;
use crate::manage::{audit_log, decisions, deliveries};
use crate::store::ledger::PageOptions;

pub fn operations() -> Vec<Operation> {
    vec![
        operation!(get "/api/v1/decisions" "List decisions" => ok(decisions::list(query, window))),
        operation!(get "/api/v1/decisions/{id}" "Get a decision" => ok(decisions::get("id"))),
        operation!(get "/api/v1/deliveries" "List deliveries" => ok(deliveries::list(query, window))),
        operation!(get "/api/v1/deliveries/{id}" "Get a delivery" => ok(deliveries::get("id"))),
        get(
            "/api/v1/audit",
            "List audit entries",
            async |req: ApiRequest, Query(query), window: PageOptions| {
                ok(audit_log(&req.caller, query, window).await?)
            },
        ),
    ]
}
