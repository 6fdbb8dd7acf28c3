//! Workspaces, services and their triggers.

use super::prelude::*;
use crate::manage::services;
use crate::manage::triggers::{self, TriggerDraft};

pub fn operations() -> Vec<Operation> {
    vec![
        operation!(get "/api/v1/workspaces" "List workspaces" => ok(services::list_workspaces(window))),
        operation!(post "/api/v1/workspaces" "Create a workspace"
            => created(services::create_workspace(body))),
        operation!(delete "/api/v1/workspaces/{id}" "Delete a workspace"
            => no_content(services::delete_workspace("id"))),
        operation!(get "/api/v1/services" "List services" => ok(services::list(window))),
        operation!(post "/api/v1/services" "Create a service" => created(services::create(body))),
        operation!(get "/api/v1/services/{id}" "Get a service" => ok(services::get("id"))),
        operation!(patch "/api/v1/services/{id}" "Change a service" => ok(services::update("id", body))),
        operation!(delete "/api/v1/services/{id}" "Delete a service" => no_content(services::delete("id"))),
        operation!(get "/api/services/{id}/triggers" "List triggers" => ok(triggers::list("id", window))),
        operation!(post "/api/services/{id}/triggers" "Create a trigger"
            => created(triggers::create("id", body))),
        operation!(get "/api/services/{id}/triggers/{trigger}" "Get a trigger"
            => ok(triggers::get("id", "trigger"))),
        operation!(patch "/api/services/{id}/triggers/{trigger}" "Change a trigger"
            => ok(triggers::update("id", "trigger", body))),
        operation!(delete "/api/services/{id}/triggers/{trigger}" "Delete a trigger"
            => no_content(triggers::delete("id", "trigger"))),
        switch("/api/services/{id}/triggers/{trigger}/enable", "Enable a trigger", true),
        switch("/api/services/{id}/triggers/{trigger}/disable", "Disable a trigger", false),
        operation!(post "/api/services/{id}/triggers/{trigger}/regenerate" "Regenerate a trigger's secret"
            => ok(triggers::regenerate("id", "trigger", body))),
    ]
}

fn switch(path: &'static str, summary: &'static str, on: bool) -> Operation {
    post(path, summary, move |req: ApiRequest| async move {
        let draft = TriggerDraft { enabled: Some(on), ..TriggerDraft::default() };
        ok(triggers::update(&req.caller, req.id()?, req.part("trigger")?, draft).await?)
    })
}
