//! What the buttons on an endpoint's page do.

use super::{event_form, pasted_secret, show, trigger_form};
use crate::domain::network::Networks;
use crate::domain::payload::MAX_BODY_BYTES;
use crate::domain::settings::Setting;
use crate::manage::automations::{self, AutomationDraft};
use crate::manage::connections::{self, ConnectionChange};
use crate::manage::endpoints::{self, EndpointDraft, EndpointView, IngressChange, RotationRequest};
use crate::manage::hooks;
use crate::manage::settings::{self, SettingDraft};
use crate::pages::access::next_path;
use crate::pages::components::Component;
use crate::pages::prelude::*;
use crate::store::models::EndpointKind;

pub(super) async fn managed(req: &PageRequest) -> Result<EndpointView> {
    let endpoint = endpoints::get(&req.caller, req.id()?).await?;
    let access = if endpoint.can_manage { Access::Manage } else { Access::Read };
    access.require(Access::Manage, "endpoint").map(|()| endpoint)
}

async fn finish(req: &PageRequest, id: EndpointId, result: Result<()>, notice: &str) -> Reply {
    match result {
        Ok(()) => req.done(format!("/endpoints/{id}"), notice),
        Err(problem) => show::refused(req, id, problem).await,
    }
}

fn nothing_to_edit() -> Problem {
    Code::NotFound.because("Only triggers and event endpoints have a form of their own.")
}

pub async fn edit(req: PageRequest) -> Reply {
    let endpoint = managed(&req).await?;
    match endpoint.kind {
        EndpointKind::Events => event_form::edit(&req, &endpoint).await,
        EndpointKind::Trigger => trigger_form::edit(&req, &endpoint).await,
        _ => Err(nothing_to_edit()),
    }
}

pub async fn update(req: PageRequest) -> Reply {
    let endpoint = managed(&req).await?;
    match endpoint.kind {
        EndpointKind::Events => event_form::update(&req, &endpoint).await,
        EndpointKind::Trigger => trigger_form::update(&req, &endpoint).await,
        _ => Err(nothing_to_edit()),
    }
}

pub async fn rotate(req: PageRequest) -> Reply {
    let id = managed(&req).await?.id;
    let rotated = async {
        let secret = pasted_secret(&req.form);
        if secret.is_none() && req.form.checked("paste") {
            return Err(Code::InvalidRequest.at("secret", "paste the secret that the sender shows"));
        }
        let rotation = RotationRequest { overlap_hours: req.form.whole_number("overlapHours")?, secret };
        endpoints::rotate(&req.caller, id.clone(), rotation).await
    };
    match rotated.await {
        Ok(issued) => show::issued(&req, id, issued.secret).await,
        Err(problem) => show::refused(&req, id, problem).await,
    }
}

/// htmx replaces only the list of old secrets, since the page may be the one showing of the new secret.
pub async fn end_previous_secret(req: PageRequest) -> Reply {
    let id = managed(&req).await?.id;
    endpoints::end_previous_secret(&req.caller, id.clone(), req.part("secret")?).await?;
    match req.is_partial() {
        true => show::redrawn(&req, id).await,
        false => req.done(format!("/endpoints/{id}"), "The old secret has stopped working."),
    }
}

/// Only an event endpoint has a switch of its own; the others follow what they serve.
pub async fn switch(req: PageRequest) -> Reply {
    let (EndpointView { id, automation_id, connection_id, .. }, caller) = (managed(&req).await?, &req.caller);
    let on = req.form.checked("enabled");
    let enabled = Some(on);
    let switched = match (automation_id, connection_id) {
        (Some(automation), _) => {
            let draft = AutomationDraft { enabled, ..AutomationDraft::default() };
            automations::update(caller, automation, draft).await.map(drop)
        }
        (_, Some(connection)) => {
            connections::update(caller, connection, ConnectionChange { active: enabled }).await.map(drop)
        }
        _ => endpoints::update(caller, id.clone(), EndpointDraft { enabled, ..EndpointDraft::default() })
            .await
            .map(drop),
    };
    let notice = if on { "Enabled." } else { "Disabled. Calls start nothing until it is enabled." };
    finish(&req, id, switched, notice).await
}

pub async fn switch_source_on(req: PageRequest) -> Reply {
    let team_id = Some(req.form.required("teamId")?);
    let on = SettingDraft { value: Some(true.into()), team_id, organization_id: None };
    settings::put(&req.caller, Setting::InboundEvents, on).await?;
    let notice = "Event endpoints are now on for this team.";
    match req.is_partial() {
        true => page(Component::Notice("success", &notice, &false)),
        false => req.done(next_path(&req.form).unwrap_or("/endpoints"), notice),
    }
}

fn ingress_change(form: &Form, chosen_bytes: Option<usize>) -> Result<IngressChange> {
    const MAX_KB: usize = MAX_BODY_BYTES / 1024;
    let kilobytes = form.whole_number::<usize>("maxBodyKb")?;
    if kilobytes.is_some_and(|kilobytes| !(1..=MAX_KB).contains(&kilobytes)) {
        return Err(Code::InvalidRequest.at("maxBodyKb", format!("must be between 1 and {MAX_KB}")));
    }
    let ranges = form.list("allowedNetworks");
    let ranges: Vec<String> =
        ranges.iter().flat_map(|entry| entry.split_whitespace()).map(str::to_owned).collect();
    let networks =
        Networks::try_from(ranges).map_err(|message| Code::InvalidRequest.at("allowedNetworks", message))?;
    Ok(IngressChange {
        // A blank field is the default.
        rate_per_minute: Some(form.whole_number("ratePerMinute")?),
        // The API sets sizes to the byte, which the form shows rounded up and must not change unasked.
        max_body_bytes: (kilobytes != chosen_bytes.map(|bytes| bytes.div_ceil(1024)))
            .then(|| kilobytes.map(|typed| typed * 1024)),
        allowed_networks: Some(networks),
        keep_bodies: form.optional("keepBodies")?,
        allow_get: form.optional("allowGet")?,
    })
}

pub async fn limit(req: PageRequest) -> Reply {
    let endpoint = managed(&req).await?;
    let limited = async {
        let ingress = ingress_change(&req.form, endpoint.ingress.chosen_size())?;
        let draft = EndpointDraft { ingress, ..EndpointDraft::default() };
        endpoints::update(&req.caller, endpoint.id.clone(), draft).await
    };
    match limited.await {
        Ok(_) if req.is_partial() => show::limits_saved(&req, endpoint.id).await,
        // htmx redraws only the limits, which have no place for a refusal that names no field.
        Err(problem) if problem.field.is_none() => Err(problem),
        result => finish(&req, endpoint.id, result.map(drop), "Saved the limits.").await,
    }
}

pub async fn delete(req: PageRequest) -> Reply {
    let endpoint = managed(&req).await?;
    match endpoints::delete(&req.caller, endpoint.id.clone()).await {
        Ok(()) if endpoint.kind == EndpointKind::Hook => {
            req.done("/endpoints", format!("Deleted the hook of {}.", endpoint.name))
        }
        Ok(()) => req.done("/endpoints", format!("Deleted {}.", endpoint.name)),
        Err(problem) => show::refused(&req, endpoint.id, problem).await,
    }
}

pub async fn generate_hook(req: PageRequest) -> Reply {
    let hook = hooks::generate(&req.caller, req.id()?, RotationRequest::default()).await?;
    show::issued(&req, hook.item.id, hook.secret).await
}
