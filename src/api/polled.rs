//! The sources that are polled: schedules and mailboxes.

use super::answers::{begun, created, gone, ok};
use super::call::{Body, Call, Query};
use super::openapi::shapes;
use super::operation::{Operation, delete, get, patch, post};
use crate::manage::{automations, mailboxes, schedules};
use crate::store::ledger::Window;

pub fn operations() -> Vec<Operation> {
    vec![
        post("/api/v1/automations/{id}/poll", "Poll now", async |call: Call| {
            begun(automations::poll_now(&call.caller, call.id()?).await?)
        }),
        get("/api/v1/schedules/preview", "Preview a schedule", async |call: Call, Query(query)| {
            ok(schedules::preview(&call.caller, query)?)
        }),
        get(
            "/api/v1/scheduled-work-requests",
            "List schedules",
            async |call: Call, Query(query), window: Window| {
                ok(schedules::list(&call.caller, query, window).await?)
            },
        ),
        post("/api/v1/scheduled-work-requests", "Create a schedule", async |call: Call, Body(body)| {
            created(schedules::create(&call.caller, body).await?)
        })
        .taking(shapes::schedule),
        get("/api/v1/scheduled-work-requests/{id}", "Get a schedule", async |call: Call| {
            ok(schedules::get(&call.caller, call.id()?).await?)
        }),
        patch("/api/v1/scheduled-work-requests/{id}", "Change a schedule", async |call: Call, Body(body)| {
            ok(schedules::update(&call.caller, call.id()?, body).await?)
        })
        .taking(shapes::schedule),
        delete("/api/v1/scheduled-work-requests/{id}", "Delete a schedule", async |call: Call| {
            gone(schedules::delete(&call.caller, call.id()?).await?)
        }),
        get("/api/v1/mailboxes", "List mailboxes", async |call: Call, window: Window| {
            ok(mailboxes::list(&call.caller, window).await?)
        }),
        post("/api/v1/mailboxes", "Connect a mailbox", async |call: Call, Body(body)| {
            created(mailboxes::create(&call.caller, body).await?)
        })
        .taking(shapes::mailbox),
        get("/api/v1/mailboxes/{id}", "Get a mailbox", async |call: Call| {
            ok(mailboxes::get(&call.caller, call.id()?).await?)
        }),
        patch("/api/v1/mailboxes/{id}", "Change a mailbox", async |call: Call, Body(body)| {
            ok(mailboxes::update(&call.caller, call.id()?, body).await?)
        })
        .taking(shapes::mailbox),
        delete("/api/v1/mailboxes/{id}", "Delete a mailbox", async |call: Call| {
            gone(mailboxes::delete(&call.caller, call.id()?).await?)
        }),
        post("/api/v1/mailboxes/{id}/test", "Test a mailbox", async |call: Call| {
            ok(mailboxes::test(&call.caller, call.id()?).await?)
        }),
    ]
}
