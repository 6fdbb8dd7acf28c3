//! Connecting mail, Slack, models, Jira and Temporal, and trying each connection.

use serde::Serialize;
use serde_json::{Map, Value, json};

use super::Caller;
use crate::clients::jira::Jira;
use crate::clients::models::Model;
use crate::clients::temporal::Temporal;
use crate::clients::{mail, slack};
use crate::domain::integration::{Config, IntegrationKind, Provider};
use crate::domain::invalid::read;
use crate::domain::problem::{Code, Problem};
use crate::domain::secret::Secret;
use crate::domain::time::Timestamp;
use crate::store::Json;
use crate::store::catalog::Catalog;
use crate::store::models::{Integration, unconnected};

const MAX_SECRET_BYTES: usize = 4096;

#[derive(Debug, Clone, Serialize, schemars::JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct IntegrationView {
    pub kind: IntegrationKind,
    pub connected: bool,
    /// Only an admin is shown it.
    #[serde(flatten)]
    pub config: Option<Config>,
    pub has_secret: bool,
    pub updated_at: Option<Timestamp>,
}

/// What trying a connection came to.
#[derive(Debug, Clone, Serialize, schemars::JsonSchema)]
pub struct Trial {
    pub ok: bool,
    pub message: String,
}

impl Trial {
    pub(super) fn of(result: Result<String, impl ToString>) -> Self {
        Self { ok: result.is_ok(), message: result.unwrap_or_else(|error| error.to_string()) }
    }
}

fn view(kind: IntegrationKind, integration: Option<&Integration>, admin: bool) -> IntegrationView {
    IntegrationView {
        kind,
        connected: integration.is_some(),
        config: integration.filter(|_| admin).map(|own| own.config.0.clone()),
        has_secret: integration.is_some_and(|own| own.secret.is_some()),
        updated_at: integration.map(|own| own.updated_at),
    }
}

/// Every kind, connected or not.
pub async fn list(caller: &Caller) -> Result<Vec<IntegrationView>, Problem> {
    caller
        .read(|tx| {
            let view =
                |&kind: &IntegrationKind| view(kind, tx.catalog.integrations.get(&kind), tx.actor.admin);
            Ok(IntegrationKind::ALL.iter().map(view).collect())
        })
        .await
}

/// `typed` is the kind's settings and `secret`. Without that member the stored secret stays, unless the address
/// changes: it is never sent anywhere but where it was given for.
pub async fn put(
    caller: &Caller,
    kind: IntegrationKind,
    mut typed: Map<String, Value>,
) -> Result<IntegrationView, Problem> {
    caller
        .write(move |tx| {
            tx.actor.require_admin()?;
            let given: Option<Option<Secret>> = typed
                .shift_remove("secret")
                .map(|secret| read(&secret))
                .transpose()
                .map_err(|invalid| invalid.within("secret"))?;
            let (config, before) = (Config::accept(kind, &typed.into())?, tx.catalog.integrations.get(&kind));
            let secret =
                match (given, before.and_then(|own| Some((own.secret.clone()?, own.config.address())))) {
                    (None, Some((_, address))) if address != config.address() => {
                        return Err(Code::InvalidRequest
                            .at("secret", "must be given again, since the address has changed"));
                    }
                    (None, stored) => stored.map(|(sealed, _)| sealed),
                    (Some(given), _) => {
                        match given
                            .as_ref()
                            .map(|secret| secret.expose().trim())
                            .filter(|secret| !secret.is_empty())
                        {
                            Some(secret)
                                if secret.len() > MAX_SECRET_BYTES || secret.contains(char::is_control) =>
                            {
                                return Err(Code::InvalidRequest.at(
                                    "secret",
                                    format!("must be one line of at most {MAX_SECRET_BYTES} bytes"),
                                ));
                            }
                            secret => secret
                                .map(|secret| tx.app_state.vault.seal(kind.as_str(), &Secret::new(secret)))
                                .transpose()?,
                        }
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
            let (before, after) =
                (before.map(|own| view(kind, Some(own), true)), view(kind, Some(&integration), true));
            tx.audit(
                if before.is_some() { "update" } else { "connect" },
                ("Integration", kind.as_str(), kind.title()),
                before,
                &after,
            )?;
            Ok(after)
        })
        .await
}

pub async fn delete(caller: &Caller, kind: IntegrationKind) -> Result<(), Problem> {
    caller
        .write(move |tx| {
            tx.actor.require_admin()?;
            let integration = tx
                .catalog
                .integrations
                .get(&kind)
                .ok_or_else(|| Code::NotFound.because(unconnected(kind)))?;
            integration.delete(tx.conn)?;
            tx.audit(
                "disconnect",
                ("Integration", kind.as_str(), kind.title()),
                json!(integration.config),
                (),
            )
        })
        .await
}

/// Sends no message and spends no tokens.
pub async fn test(caller: &Caller, kind: IntegrationKind) -> Result<Trial, Problem> {
    caller.actor().await?.require_admin()?;
    let catalog = caller.engine.app_state.store.catalog(std::time::Duration::ZERO).await?;
    Ok(Trial::of(try_out(caller, &catalog, kind).await))
}

async fn try_out(caller: &Caller, catalog: &Catalog, kind: IntegrationKind) -> Result<String, String> {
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
