//! Automations, their history, their entry points and the tester.

use serde::Deserialize;

use super::call::{Answer, Call, all, created, gone, ok};
use crate::domain::cause;
use crate::domain::ids::AutomationId;
use crate::domain::sources::Facts;
use crate::engine::receivers::answers;
use crate::explain::tester::{self, Sample};
use crate::manage::automations::{self, AutomationDraft, RunRequest};
use crate::manage::{decisions, hooks};
use crate::web::routes::{Route, delete, get, patch, post};

pub fn routes() -> Vec<Route> {
    vec![
        get("/api/v1/automations", list),
        get("/api/v1/automations/events", list),
        post("/api/v1/automations/events", async |call: Call| {
            created(automations::create(&call.desk, call.json()?).await?)
        }),
        get("/api/v1/automations/events/templates", async |call: Call| {
            all(automations::template_choices(&call.desk, call.query()?).await?)
        }),
        post("/api/v1/automations/events/test", async |call: Call| test(&call, None).await),
        get("/api/v1/automations/events/{id}", async |call: Call| {
            ok(automations::get(&call.desk, call.id()?).await?)
        }),
        patch("/api/v1/automations/events/{id}", async |call: Call| {
            ok(automations::update(&call.desk, call.id()?, call.json()?).await?)
        }),
        delete("/api/v1/automations/events/{id}", async |call: Call| {
            gone(automations::delete(&call.desk, call.id()?).await?)
        }),
        get("/api/v1/automations/events/{id}/fires", async |call: Call| {
            ok(decisions::of_automation(&call.desk, call.id()?, call.query()?, call.window()?).await?)
        }),
        post("/api/v1/automations/events/{id}/fires/{decision}/retry", async |call: Call| {
            ok(decisions::retry(&call.desk, call.id()?, call.part("decision")?).await?)
        }),
        post("/api/v1/automations/{id}/test", async |call: Call| test(&call, Some(call.id()?)).await),
        post("/api/v1/automations/{id}/run", run),
        post("/api/v1/automations/{id}/hook", async |call: Call| {
            created(hooks::generate(&call.desk, call.id()?, call.json()?).await?)
        }),
        delete("/api/v1/automations/{id}/hook", async |call: Call| {
            gone(hooks::delete(&call.desk, call.id()?).await?)
        }),
    ]
}

async fn list(call: Call) -> Answer {
    ok(automations::list(&call.desk, call.query()?, call.window()?).await?)
}

async fn run(call: Call) -> Answer {
    let request = RunRequest { cause: call.header(cause::HEADER).map(str::to_owned), ..call.json()? };
    let receipt =
        automations::run(&call.desk, call.id()?, Facts::Api, request, call.header("idempotency-key")).await?;
    Ok(answers::for_call(&call.desk.engine.instance, &receipt))
}

async fn test(call: &Call, id: Option<AutomationId>) -> Answer {
    #[derive(Deserialize)]
    #[serde(deny_unknown_fields)]
    struct Test {
        automation: Option<AutomationDraft>,
        #[serde(default)]
        sample: Sample,
    }
    let Test { automation, sample } = call.json()?;
    let automation = automations::preview(&call.desk, id, automation).await?;
    all(tester::test(&call.desk.engine.instance, &automation, sample).await?)
}
