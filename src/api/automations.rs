//! Automations, their history, their entry points and the tester.

use super::prelude::*;
use super::request::IdempotencyKey;
use super::response::{ApiResult, Json, RunResponse};
use crate::domain::chain;
use crate::domain::sources::Facts;
use crate::engine::receivers::answers;
use crate::explain::tester::{self, Sample, TesterResult};
use crate::manage::automations::{self, AutomationDraft, RunRequest};
use crate::manage::{decisions, hooks};
use crate::store::ledger::Page;

pub fn operations() -> Vec<Operation> {
    vec![
        operation!(get "/api/v1/automations" "List automations" => ok(automations::list(query, window))),
        operation!(get "/api/v1/automations/events" "List event automations"
            => ok(automations::list(query, window))),
        operation!(post "/api/v1/automations/events" "Create an automation"
            => created(automations::create(body))),
        operation!(get "/api/v1/automations/events/templates" "List templates an owner may start"
            => all(automations::template_choices(query))),
        post(
            "/api/v1/automations/events/test",
            "Test an unsaved automation",
            async |req: ApiRequest, Body(body)| test(&req, None, body).await,
        ),
        operation!(get "/api/v1/automations/events/{id}" "Get an automation" => ok(automations::get("id"))),
        operation!(patch "/api/v1/automations/events/{id}" "Change an automation"
            => ok(automations::update("id", body))),
        operation!(delete "/api/v1/automations/events/{id}" "Delete an automation"
            => no_content(automations::delete("id"))),
        operation!(get "/api/v1/automations/events/{id}/fires" "List an automation's decisions"
            => ok(decisions::of_automation("id", query, window))),
        operation!(post "/api/v1/automations/events/{id}/fires/{decision}/retry" "Decide again"
            => ok(decisions::retry("id", "decision"))),
        post("/api/v1/automations/{id}/test", "Test an automation", async |req: ApiRequest, Body(body)| {
            test(&req, Some(req.id()?), body).await
        }),
        post("/api/v1/automations/{id}/run", "Run an automation", run),
        operation!(post "/api/v1/automations/{id}/hook" "Create a hook"
            => created(hooks::generate("id", body))),
        operation!(delete "/api/v1/automations/{id}/hook" "Delete a hook" => no_content(hooks::delete("id"))),
    ]
}

async fn run(
    req: ApiRequest,
    Body(body): Body<RunRequest>,
    IdempotencyKey(key): IdempotencyKey,
) -> ApiResult<RunResponse> {
    let request = RunRequest { cause: req.header(chain::HEADER).map(str::to_owned), ..body };
    let receipt = automations::run(&req.caller, req.id()?, Facts::Api, request, key.as_deref()).await?;
    Ok(RunResponse(answers::for_call(&req.caller.engine.app_state, &receipt)))
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
#[schemars(rename = "Test")]
struct TestRequest {
    automation: Option<AutomationDraft>,
    #[serde(default)]
    sample: Sample,
}

async fn test(
    req: &ApiRequest,
    id: Option<AutomationId>,
    TestRequest { automation, sample }: TestRequest,
) -> ApiResult<Json<Page<TesterResult>>> {
    let automation = automations::preview(&req.caller, id, automation).await?;
    all(tester::test(&req.caller, automation, sample).await?)
}
