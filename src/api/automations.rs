//! Automations, their history, their entry points and the tester.

use schemars::JsonSchema;
use serde::Deserialize;

use super::answers::{Answer, Called, Json, all, created, gone, ok};
use super::call::{Body, Call, IdempotencyKey, Query};
use super::operation::{Operation, delete, get, patch, post};
use crate::domain::cause;
use crate::domain::ids::AutomationId;
use crate::domain::sources::Facts;
use crate::engine::receivers::answers;
use crate::explain::tester::{self, Sample, Trial};
use crate::manage::automations::{self, AutomationDraft, AutomationList, AutomationQuery, RunRequest};
use crate::manage::{decisions, hooks};
use crate::store::ledger::{Page, Window};

pub fn operations() -> Vec<Operation> {
    vec![
        get("/api/v1/automations", "List automations", list),
        get("/api/v1/automations/events", "List event automations", list),
        post("/api/v1/automations/events", "Create an automation", async |call: Call, Body(body)| {
            created(automations::create(&call.caller, body).await?)
        }),
        get(
            "/api/v1/automations/events/templates",
            "List templates an owner may start",
            async |call: Call, Query(query)| all(automations::template_choices(&call.caller, query).await?),
        ),
        post(
            "/api/v1/automations/events/test",
            "Test an unsaved automation",
            async |call: Call, Body(body)| test(&call, None, body).await,
        ),
        get("/api/v1/automations/events/{id}", "Get an automation", async |call: Call| {
            ok(automations::get(&call.caller, call.id()?).await?)
        }),
        patch("/api/v1/automations/events/{id}", "Change an automation", async |call: Call, Body(body)| {
            ok(automations::update(&call.caller, call.id()?, body).await?)
        }),
        delete("/api/v1/automations/events/{id}", "Delete an automation", async |call: Call| {
            gone(automations::delete(&call.caller, call.id()?).await?)
        }),
        get(
            "/api/v1/automations/events/{id}/fires",
            "List an automation's decisions",
            async |call: Call, Query(query), window: Window| {
                ok(decisions::of_automation(&call.caller, call.id()?, query, window).await?)
            },
        ),
        post("/api/v1/automations/events/{id}/fires/{decision}/retry", "Decide again", async |call: Call| {
            ok(decisions::retry(&call.caller, call.id()?, call.part("decision")?).await?)
        }),
        post("/api/v1/automations/{id}/test", "Test an automation", async |call: Call, Body(body)| {
            test(&call, Some(call.id()?), body).await
        }),
        post("/api/v1/automations/{id}/run", "Run an automation", run),
        post("/api/v1/automations/{id}/hook", "Create a hook", async |call: Call, Body(body)| {
            created(hooks::generate(&call.caller, call.id()?, body).await?)
        }),
        delete("/api/v1/automations/{id}/hook", "Delete a hook", async |call: Call| {
            gone(hooks::delete(&call.caller, call.id()?).await?)
        }),
    ]
}

async fn list(
    call: Call,
    Query(query): Query<AutomationQuery>,
    window: Window,
) -> Answer<Json<AutomationList>> {
    ok(automations::list(&call.caller, query, window).await?)
}

async fn run(
    call: Call,
    Body(body): Body<RunRequest>,
    IdempotencyKey(key): IdempotencyKey,
) -> Answer<Called> {
    let request = RunRequest { cause: call.header(cause::HEADER).map(str::to_owned), ..body };
    let receipt = automations::run(&call.caller, call.id()?, Facts::Api, request, key.as_deref()).await?;
    Ok(Called(answers::for_call(&call.caller.engine.app_state, &receipt)))
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct Test {
    automation: Option<AutomationDraft>,
    #[serde(default)]
    sample: Sample,
}

async fn test(
    call: &Call,
    id: Option<AutomationId>,
    Test { automation, sample }: Test,
) -> Answer<Json<Page<Trial>>> {
    let automation = automations::preview(&call.caller, id, automation).await?;
    all(tester::test(&call.caller.engine.app_state, &automation, sample).await?)
}
