//! The sources that are polled: schedules and mailboxes.

use super::openapi::shapes;
use super::operation::{Operation, delete, get, operation, patch, post};
use super::request::{ApiRequest, Query};
use super::response::{accepted_empty, created, no_content, ok};
use crate::manage::{automations, mailboxes, schedules};

pub fn operations() -> Vec<Operation> {
    vec![
        operation!(post "/api/v1/automations/{id}/poll" "Poll now"
            => accepted_empty(automations::poll_now("id"))),
        get("/api/v1/schedules/preview", "Preview a schedule", async |req: ApiRequest, Query(query)| {
            ok(schedules::preview(&req.caller, query)?)
        }),
        operation!(get "/api/v1/scheduled-work-requests" "List schedules"
            => ok(schedules::list(query, window))),
        operation!(post "/api/v1/scheduled-work-requests" "Create a schedule"
            => created(schedules::create(body)))
        .taking(shapes::schedule),
        operation!(get "/api/v1/scheduled-work-requests/{id}" "Get a schedule" => ok(schedules::get("id"))),
        operation!(patch "/api/v1/scheduled-work-requests/{id}" "Change a schedule"
            => ok(schedules::update("id", body)))
        .taking(shapes::schedule),
        operation!(delete "/api/v1/scheduled-work-requests/{id}" "Delete a schedule"
            => no_content(schedules::delete("id"))),
        operation!(get "/api/v1/mailboxes" "List mailboxes" => ok(mailboxes::list(window))),
        operation!(post "/api/v1/mailboxes" "Connect a mailbox" => created(mailboxes::create(body)))
            .taking(shapes::mailbox),
        operation!(get "/api/v1/mailboxes/{id}" "Get a mailbox" => ok(mailboxes::get("id"))),
        operation!(patch "/api/v1/mailboxes/{id}" "Change a mailbox" => ok(mailboxes::update("id", body)))
            .taking(shapes::mailbox),
        operation!(delete "/api/v1/mailboxes/{id}" "Delete a mailbox" => no_content(mailboxes::delete("id"))),
        operation!(post "/api/v1/mailboxes/{id}/test" "Test a mailbox" => ok(mailboxes::test("id"))),
    ]
}
