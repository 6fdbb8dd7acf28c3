//! Setting up a shipped agent: its integration, its price, its command and the setting, in one transaction.

use super::sharing::SharedChange;
use super::{AgentView, current};
use crate::domain::agents::{Agent, AgentKind};
use crate::domain::hosts::HostPattern;
use crate::domain::http::BaseUrl;
use crate::domain::integration::{IntegrationConfig, Provider};
use crate::domain::money::Usd;
use crate::domain::prices::Price;
use crate::manage::commands::{self, CommandDraft};
use crate::manage::prelude::*;
use crate::manage::settings::{self, SettingScope};
use crate::manage::{integrations, or_default};
use crate::store::models::Command;

/// The member with which a request agrees to change what others use too.
pub const CHANGE_SHARED: &str = "changeShared";
const COMMAND_NAME: &str = "coding-agent";

#[derive(Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
pub struct AgentDraft {
    pub kind: AgentKind,
    /// The agent's program on the server.
    pub path: String,
    pub model: String,
    /// Required for aider. The others can call only one.
    pub model_provider: Option<Provider>,
    /// The provider's key. Without it the stored one stays.
    pub key: Option<Secret>,
    /// The provider's address. Without it the stored one stays, or the provider's own is taken.
    pub base_url: Option<BaseUrl>,
    /// Dollars for a million tokens. It may be left out if `ai.prices` has the model.
    pub price: Option<Price>,
    /// The most that one step can spend.
    pub max_cost_usd: Usd,
    /// The teams that may run it. Without this they stay as they are.
    pub team_ids: Option<Vec<TeamId>>,
    /// Without this they stay as they are.
    pub allowed_hosts: Option<Vec<HostPattern>>,
    /// Agrees to a key, an address or a price that changes what AI steps or other commands get.
    #[serde(default, deserialize_with = "or_default")]
    pub change_shared: bool,
}

pub async fn put(caller: &Caller, draft: AgentDraft) -> Result<AgentView> {
    caller.configure(move |tx| set_up(tx, draft).map_err(in_own_words)).await?;
    super::get(caller).await
}

/// The functions that do the saving name the members of their own requests.
fn in_own_words(problem: Problem) -> Problem {
    let own = match problem.field.as_deref() {
        Some("secret") => "key",
        Some("agent.path") => "path",
        Some("agent.model") => "model",
        Some(field) if field.starts_with("value") => "price",
        _ => return problem,
    };
    problem.code.at(own, &problem.message)
}

fn set_up(tx: &mut Transaction<'_>, draft: AgentDraft) -> Result<()> {
    tx.actor.require_admin()?;
    tx.audits_unchanged = false;
    let (catalog, provider) = (tx.catalog, draft.model_provider.or(draft.kind.provider()));
    let agent = Agent { kind: draft.kind, path: draft.path, model: draft.model }.tidied(provider);
    let (model, base) = (agent.model.clone(), command_to_change(tx));
    let command = CommandDraft {
        // Options that were added for one agent mean nothing to another.
        argv: base.registration.agent.as_ref().is_some_and(|saved| saved.kind != agent.kind).then(Vec::new),
        agent: Some(Some(agent)),
        model_provider: Some(provider),
        max_cost_usd: Some(Some(draft.max_cost_usd)),
        team_ids: draft.team_ids,
        allowed_hosts: draft.allowed_hosts,
        ..CommandDraft::default()
    };
    let command = commands::save(tx, base, command)?;
    let provider = crate::manage::required("modelProvider", provider)?;

    let mut changes = connect(tx, provider, &model, draft.key, draft.base_url)?;
    let price = draft.price.or(Settings::of(catalog, None).price_of(&model)).ok_or_else(|| {
        Code::InvalidRequest.at("price", format!("is required, since {model} has no price yet; 0 is free"))
    })?;
    changes.extend(settings::set_price(tx, &model, price)?.then_some(SharedChange::Price));
    let effects = changes.into_iter().filter_map(|change| change.effect(catalog, provider, &command.id));
    let effects = Vec::from_iter(effects);
    if !effects.is_empty() && !draft.change_shared {
        return Err(
            Code::Conflict.at(CHANGE_SHARED, format!("{}; confirm that to save", effects.join(", and ")))
        );
    }
    if current(catalog).is_none_or(|current| current.id != command.id) {
        settings::store(tx, Setting::AgentCommand, &SettingScope::default(), Some(command.name.into()))?;
    }
    Ok(())
}

/// The present agent's command if it is a shipped one. Any other command may be in use, and is left as it is.
fn command_to_change(tx: &Transaction<'_>) -> Command {
    let catalog = tx.catalog;
    let shipped = current(catalog).filter(|command| command.registration.agent.is_some());
    shipped.cloned().unwrap_or_else(|| commands::blank(tx, commands::unused_name(catalog, COMMAND_NAME)))
}

/// The key itself, from a line of a shell script or a `.env` file, or from a header.
fn bare_key(typed: &str) -> &str {
    let assigned = typed.split_once("_API_KEY=").map_or(typed, |(_, value)| value);
    let key = assigned.trim().trim_matches(['"', '\'']);
    key.strip_prefix("Bearer ").unwrap_or(key).trim()
}

/// A provider's examples show the address of one route, which the gateway adds itself.
fn without_route(address: &str) -> &str {
    let routes = ["/messages", "/chat/completions", "/responses"];
    routes.into_iter().find_map(|route| address.strip_suffix(route)).unwrap_or(address)
}

/// Connects the provider, or changes its key or its address. Its model for AI steps that name none stays.
fn connect(
    tx: &mut Transaction<'_>,
    provider: Provider,
    model: &str,
    key: Option<Secret>,
    base_url: Option<BaseUrl>,
) -> Result<Vec<SharedChange>> {
    let catalog = tx.catalog;
    let saved = match catalog.integrations.get(&provider.into()).map(|saved| &saved.config.0) {
        Some(IntegrationConfig::Model(api)) => Some(api),
        _ => None,
    };
    let key = key.as_ref().map(|key| bare_key(key.expose())).filter(|key| !key.is_empty());
    let base_url = base_url.map(|url| without_route(url.as_str()).to_owned());
    let mut changes = Vec::new();
    match saved {
        // Only a server of one's own may need no key.
        None if key.is_none() && base_url.is_none() => {
            return Err(Code::InvalidRequest.at("key", "is required"));
        }
        None => changes.push(SharedChange::Connection),
        Some(saved) => {
            let stored = catalog.model_api(provider, &tx.app_state.vault).ok().and_then(|(_, stored)| stored);
            if base_url.as_ref().is_some_and(|url| *url != saved.base_url.to_string()) {
                changes.push(SharedChange::Address);
            } else if key.is_some_and(|key| stored.is_none_or(|stored| !stored.is(key))) {
                changes.push(SharedChange::Key);
            } else {
                return Ok(changes);
            }
        }
    }
    let mut members = Map::new();
    members.insert("baseUrl".to_owned(), json!(base_url.or(saved.map(|saved| saved.base_url.to_string()))));
    members.insert("model".to_owned(), saved.map_or(model, |saved| saved.model.as_str()).into());
    members.insert("api".to_owned(), json!(saved.and_then(|saved| saved.api)));
    members.extend(key.map(|key| ("secret".to_owned(), key.into())));
    integrations::save(tx, provider.into(), members).map(|_| changes)
}
