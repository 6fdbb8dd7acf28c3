//! The demo's data-change scenarios.

use std::time::Duration;

use serde_json::{Value, json};

use super::{DemoScript, pick, short_id};
use crate::domain::signature::Scheme;

pub(super) fn play(script: &mut DemoScript) {
    for nth in 0..5 {
        let minutes_ago = 130 + 19 * 60 * (4 - nth as u64);
        order(script.at(minutes_ago + 45), nth);
        contract(script.at(minutes_ago), nth);
    }
}

fn after_seconds(script: &mut DemoScript, seconds: u64) -> &mut DemoScript {
    script.ago -= Duration::from_secs(seconds);
    script
}

/// An order is opened, paid and packed. Only large ones start a run, and no rule names the last change.
fn order(script: &mut DemoScript, nth: usize) {
    let total = pick(&[1240, 86, 610], nth);
    let row =
        |status: &str| json!({ "id": 58_300 + nth, "status": status, "total": total, "postcode": "N1 9GU" });
    let mut before = Value::Null;
    for status in ["open", "paid", "packing"] {
        let kind = if before.is_null() { "INSERT" } else { "UPDATE" };
        let call = json!({ "type": kind, "schema": "public", "table": "orders", "record": row(status), "old_record": before });
        after_seconds(script, 6).json("orders", Scheme::Bearer, &call);
        before = row(status);
    }
}

/// A contract is signed. One belongs to another tenant, and one only looks signed because it was restored.
fn contract(script: &mut DemoScript, nth: usize) {
    let (document, tenant) =
        (format!("contract-{}", 310 + nth), if nth == 1 { "retail" } else { "wholesale" });
    let state = |signed_at: Value| {
        let signatures = json!([{ "role": "Supplier", "signedAt": signed_at }]);
        json!({ "documentId": document, "workspaceId": tenant, "signatures": signatures, "completedAt": signed_at })
    };
    let signed = state(json!(script.now()));
    let change = |before: &Value| {
        json!({
            "_id": { "_data": short_id() }, "operationType": "replace", "documentKey": { "_id": document },
            "ns": { "db": "contracts", "coll": "DocumentSignatures" },
            "fullDocumentBeforeChange": before, "fullDocument": signed,
        })
    };
    script.json("contracts", Scheme::AutosweV1, &change(&state(Value::Null)));
    if nth == 3 {
        let ids = json!({ "workspaceId": tenant, "documentId": document, "versionId": short_id() });
        let restore = json!({ "event": "document.restoreVersion", "id": short_id(), "ids": ids });
        after_seconds(script, 2).json("contracts", Scheme::AutosweV1, &restore);
    }
    after_seconds(script, 6).json("contracts", Scheme::AutosweV1, &change(&signed));
}
