//! A template's webhook: an endpoint and an automation, managed by whoever may edit the template.

use super::automations::{self, AutomationDraft};
use super::endpoints::{self, EndpointView, RotationRequest, WithSecret};
use super::prelude::*;
use super::templates;
use crate::domain::sources::{SourceKind, When};
use crate::domain::text::clip;
use crate::domain::validate::MAX_NAME_CHARS;
use crate::state::AppState;
use crate::store::models::{Automation, Endpoint, EndpointKind, Owner, Template};

/// A request to require signed calls to a template's webhook, or to stop requiring them.
#[derive(Debug, Deserialize, schemars::JsonSchema)]
#[serde(deny_unknown_fields)]
#[schemars(rename = "Requirement")]
pub struct SignatureRequirement {
    pub required: bool,
}

pub(super) fn of_template<'a>(catalog: &'a Catalog, template: &TemplateId) -> Option<&'a Endpoint> {
    let mut webhooks =
        catalog.endpoints.values().filter(|endpoint| endpoint.kind == EndpointKind::TemplateWebhook);
    webhooks.find(|webhook| {
        catalog.automation_of(webhook).is_some_and(|automation| automation.template_id == *template)
    })
}

pub(super) fn managed<'a>(tx: &Transaction<'a>, template: &TemplateId) -> Result<&'a Endpoint> {
    templates::find(tx, template, Access::Manage)?;
    of_template(tx.catalog, template)
        .ok_or_else(|| Code::NotFound.because("The template has no webhook. Create its URL first."))
}

/// Makes the webhook, or replaces its URL at once. Only a hash of the URL's token is kept.
pub async fn generate(caller: &Caller, id: TemplateId) -> Result<EndpointView> {
    let token = Secret::generate("wh_");
    let webhook_url = Some(url(&caller.engine.app_state, &token));
    let endpoint = caller.configure(move |tx| {
        let template = templates::find(tx, &id, Access::Manage)?;
        if let Some(webhook) = of_template(tx.catalog, &id) {
            let replaced = Endpoint { address: token.hash(), ..webhook.clone() };
            return endpoints::save(tx, AuditAction::ReplaceWebhookUrl, &replaced).map(|view| view.id);
        }
        let name = format!("{} webhook", clip(&template.name, MAX_NAME_CHARS - 8));
        let whens = vec![When::accept(SourceKind::TemplateWebhook, &Value::Null)?];
        let blank = automations::blank(tx, &owner(template), whens, id);
        insert(tx, blank, AutomationDraft { name: Some(name), ..AutomationDraft::default() }, &token)
    });
    Ok(EndpointView { webhook_url, ..endpoints::get(caller, endpoint.await?).await? })
}

pub(super) fn url(app_state: &AppState, token: &Secret) -> String {
    app_state.url(format_args!("/api/v1/webhooks/{}", token.expose()))
}

fn owner(template: &Template) -> Owner {
    template.team_id.clone().map_or(Owner::Platform, Owner::Team)
}

pub(super) fn insert(
    tx: &mut Transaction<'_>,
    blank: Automation,
    draft: AutomationDraft,
    token: &Secret,
) -> Result<EndpointId> {
    let template = templates::find(tx, &blank.template_id, Access::Manage)?;
    if let Some(other) =
        of_template(tx.catalog, &template.id).and_then(|webhook| tx.catalog.automation_of(webhook))
    {
        return Err(
            Code::Conflict.at("name", format!("the template already has a webhook, called {}", other.name))
        );
    }
    if blank.owner() != owner(template) {
        return Err(Code::InvalidRequest
            .at("teamId", "a webhook belongs to its template's team, or to none if that is global"));
    }
    let automation = automations::insert(tx, blank, draft)?;
    let webhook = Endpoint {
        automation_id: Some(automation.id),
        ..Endpoint::new(EndpointKind::TemplateWebhook, &token.hash(), &automation.name, tx.now)
    };
    webhook.save(tx.conn)?;
    tx.audit(
        AuditAction::CreateWebhook,
        (AuditKind::WorkflowTemplate, template.id.as_str(), &template.name),
        (),
        (),
    )?;
    Ok(webhook.id)
}

pub fn delete(caller: &Caller, id: TemplateId) -> TxFuture<'_, ()> {
    caller.configure(move |tx| endpoints::remove(tx, managed(tx, &id)?))
}

pub fn rotate_secret(
    caller: &Caller,
    id: TemplateId,
    rotation: RotationRequest,
) -> TxFuture<'_, WithSecret<EndpointView>> {
    caller.configure(move |tx| endpoints::rotate_in(tx, managed(tx, &id)?, rotation))
}

/// Removes the current secret and the previous ones.
pub fn remove_secret(caller: &Caller, id: TemplateId) -> TxFuture<'_, EndpointView> {
    caller.configure(move |tx| {
        let webhook = managed(tx, &id)?;
        if webhook.signature_required {
            return Err(Code::WebhookSignatureRequired
                .because("The template requires signed calls. Switch that off first."));
        }
        endpoints::save(
            tx,
            AuditAction::RemoveSecret,
            &Endpoint {
                secret: None,
                previous_secret: None,
                previous_until: None,
                older_secrets: None,
                ..webhook.clone()
            },
        )
    })
}

pub fn require_signature(
    caller: &Caller,
    id: TemplateId,
    requirement: SignatureRequirement,
) -> TxFuture<'_, EndpointView> {
    caller.configure(move |tx| set_requirement(tx, &id, requirement.required))
}

pub(super) fn set_requirement(
    tx: &mut Transaction<'_>,
    id: &TemplateId,
    is_required: bool,
) -> Result<EndpointView> {
    let webhook = managed(tx, id)?;
    if is_required && webhook.secret.is_none() {
        return Err(Code::WebhookSigningNotConfigured
            .because("The webhook has no signing secret. Generate one first."));
    }
    let action =
        if is_required { AuditAction::RequireSignature } else { AuditAction::StopRequiringSignature };
    endpoints::save(tx, action, &Endpoint { signature_required: is_required, ..webhook.clone() })
}
