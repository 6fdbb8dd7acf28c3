//! Connecting mail, Slack, models, Jira and Temporal, and testing each connection.

use super::audit::noting_secret;
use super::prelude::*;
use super::{accept_credential, take_member};
use crate::clients::jira::Jira;
use crate::clients::models::Model;
use crate::clients::temporal::Temporal;
use crate::clients::{mail, slack};
use crate::domain::integration::{IntegrationConfig, IntegrationKind, Provider};
use crate::domain::prices::Price;
use crate::store::models::{Integration, unconnected};

const MAX_SECRET_BYTES: usize = 4096;

#[derive(Debug, Clone, Serialize, schemars::JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct IntegrationView {
    pub kind: IntegrationKind,
    pub connected: bool,
    /// Only an admin is shown it.
    #[serde(flatten)]
    pub config: Option<IntegrationConfig>,
    pub has_secret: bool,
    pub updated_at: Option<Timestamp>,
}

/// The result of testing a connection.
#[derive(Debug, Clone, Serialize, schemars::JsonSchema)]
#[schemars(rename = "Trial")]
pub struct ConnectionTest {
    pub ok: bool,
    pub message: String,
}

impl ConnectionTest {
    pub(super) fn of(result: Result<String, impl ToString>) -> Self {
        Self { ok: result.is_ok(), message: result.unwrap_or_else(|error| error.to_string()) }
    }
}

fn view(kind: IntegrationKind, integration: Option<&Integration>, admin: bool) -> IntegrationView {
    IntegrationView {
        kind,
        connected: integration.is_some(),
        config: integration.filter(|_| admin).map(|integration| integration.config.0.clone()),
        has_secret: integration.is_some_and(|integration| integration.secret.is_some()),
        updated_at: integration.map(|integration| integration.updated_at),
    }
}

/// Lists every kind of integration, whether it is connected or not.
pub fn list(caller: &Caller) -> TxFuture<'_, Vec<IntegrationView>> {
    caller.read(|tx| {
        let view = |&kind: &IntegrationKind| view(kind, tx.catalog.integrations.get(&kind), tx.actor.admin);
        Ok(IntegrationKind::ALL.iter().map(view).collect())
    })
}

/// Saves an integration's settings and `secret`. Without that member the stored secret stays, unless the address
/// changes, since a secret is sent only to the address that it was given for.
pub fn put(
    caller: &Caller,
    kind: IntegrationKind,
    typed: Map<String, Value>,
) -> TxFuture<'_, IntegrationView> {
    caller.configure(move |tx| save(tx, kind, typed))
}

/// Like `put`, and also sets the price of a provider's own model. Says whether that model is left without one.
pub fn put_with_price(
    caller: &Caller,
    kind: IntegrationKind,
    typed: Map<String, Value>,
    price: Option<Price>,
) -> TxFuture<'_, bool> {
    caller.configure(move |tx| {
        let Some(IntegrationConfig::Model(api)) = save(tx, kind, typed)?.config else { return Ok(false) };
        match price {
            Some(price) => super::settings::set_price(tx, &api.model, price).map(|_| false),
            None => Ok(Settings::of(tx.catalog, None).price_of(&api.model).is_none()),
        }
    })
}

pub(super) fn save(
    tx: &mut Transaction<'_>,
    kind: IntegrationKind,
    mut typed: Map<String, Value>,
) -> Result<IntegrationView> {
    tx.actor.require_admin()?;
    let given = typed.contains_key("secret").then(|| take_member(&mut typed, "secret")).transpose()?;
    let (config, before) =
        (IntegrationConfig::accept(kind, &typed.into())?, tx.catalog.integrations.get(&kind));
    let secret = match (given, before.filter(|before| before.secret.is_some())) {
        (None, Some(before)) if before.config.address() != config.address() => {
            return Err(
                Code::InvalidRequest.at("secret", "must be given again, since the address has changed")
            );
        }
        (None, before) => before.and_then(|before| before.secret.clone()),
        (Some(given), _) => {
            let secret = accept_credential("secret", given, MAX_SECRET_BYTES)?;
            secret.map(|secret| tx.app_state.vault.seal(kind.as_str(), &secret)).transpose()?
        }
    };
    if secret.is_none() && kind.needs_secret() {
        return Err(Code::InvalidRequest.at("secret", "is required"));
    }
    let integration = Integration { kind, config: Json(config), secret, updated_at: tx.now };
    integration.save(tx.conn)?;
    if kind == IntegrationKind::Jira {
        super::jira::poll_now(tx)?;
    }
    let stored = before.and_then(|before| before.secret.as_ref());
    let is_replaced = stored.zip(integration.secret.as_ref()).is_some_and(|(old, new)| old != new);
    let before = before.map(|before| view(kind, Some(before), true));
    let after = view(kind, Some(&integration), true);
    let action = if before.is_some() { AuditAction::Update } else { AuditAction::Connect };
    tx.audit(
        action,
        (AuditKind::Integration, kind.as_str(), kind.title()),
        before,
        noting_secret(&after, is_replaced),
    )?;
    Ok(after)
}

pub fn delete(caller: &Caller, kind: IntegrationKind) -> TxFuture<'_, ()> {
    caller.configure(move |tx| {
        tx.actor.require_admin()?;
        let integration =
            tx.catalog.integrations.get(&kind).ok_or_else(|| Code::NotFound.because(unconnected(kind)))?;
        integration.delete(tx.conn)?;
        tx.audit(
            AuditAction::Disconnect,
            (AuditKind::Integration, kind.as_str(), kind.title()),
            json!(integration.config),
            (),
        )
    })
}

/// Tests the connection without sending a message or spending tokens.
pub async fn test(caller: &Caller, kind: IntegrationKind) -> Result<ConnectionTest> {
    caller.actor().await?.require_admin()?;
    let catalog = caller.engine.app_state.store.catalog(std::time::Duration::ZERO).await?;
    Ok(ConnectionTest::of(test_connection(caller, &catalog, kind).await))
}

async fn test_connection(
    caller: &Caller,
    catalog: &Catalog,
    kind: IntegrationKind,
) -> Result<String, String> {
    let vault = &caller.engine.app_state.vault;
    let tried = match kind {
        IntegrationKind::Smtp => {
            let (smtp, password) = catalog.smtp(vault)?;
            mail::test(smtp, password.as_ref()).await
        }
        IntegrationKind::Slack => {
            let (api, token) = catalog.slack(vault)?;
            slack::test(api, &token).await
        }
        IntegrationKind::Jira => {
            let (site, token) = catalog.jira(vault)?;
            Jira { site, token }.test().await
        }
        IntegrationKind::Temporal => {
            let (api, key) = catalog.temporal(vault)?;
            Temporal { api, key }.test().await
        }
        IntegrationKind::Anthropic | IntegrationKind::OpenAi => {
            let provider =
                if kind == IntegrationKind::OpenAi { Provider::OpenAi } else { Provider::Anthropic };
            let (api, key) = catalog.model_api(provider, vault)?;
            Model { provider, api, key: key.as_ref(), name: &api.model }.test().await
        }
    };
    tried.map_err(|fault| fault.message)
}
