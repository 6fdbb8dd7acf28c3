//! Changing settings, and reading the values that apply to a team or an organization.

use super::prelude::*;
use super::{organizations, present, required, teams};
use crate::domain::prices::Price;
use crate::domain::settings::SettingType;
use crate::domain::sources::SourceKind;
use crate::policy::agent_trust;
use crate::policy::settings::SettingOrigin;
use crate::store::ledger::polls;
use crate::store::models::{Organization, SettingValue};

/// Where a setting applies: to a team, an organization or, with neither id, the whole server.
#[derive(Debug, Clone, Default, Deserialize, schemars::JsonSchema)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
pub struct SettingScope {
    pub team_id: Option<TeamId>,
    pub organization_id: Option<OrganizationId>,
}

/// A request to set a setting in one scope.
#[derive(Debug, Deserialize, schemars::JsonSchema)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
pub struct SettingDraft {
    #[serde(default, deserialize_with = "present")]
    pub value: Option<Value>,
    pub team_id: Option<TeamId>,
    pub organization_id: Option<OrganizationId>,
}

#[derive(Debug, Clone, Serialize, schemars::JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct SettingView {
    pub key: Setting,
    pub value: Value,
    /// The scope in which this value was set.
    pub origin: SettingOrigin,
    pub default: Value,
    pub description: &'static str,
}

/// Returns the settings that apply in a scope, the scope's key in storage, and its name.
fn resolve<'a>(tx: &Transaction<'a>, scope: &SettingScope) -> Result<(Settings<'a>, &'a str, &'a str)> {
    match (&scope.team_id, &scope.organization_id) {
        (Some(_), Some(_)) => {
            Err(Code::InvalidRequest.at("teamId", "give a teamId or an organizationId, not both"))
        }
        (Some(id), None) => {
            let team = teams::find(tx, id, Access::Read)?;
            Ok((Settings::of(tx.catalog, Some(team)), team.id.as_str(), &team.name))
        }
        (None, Some(id)) => {
            let Organization { id, name, .. } = organizations::visible(tx, id)?;
            Ok((Settings::of_organization(tx.catalog, id), id.as_str(), name))
        }
        (None, None) => tx.actor.require_admin().map(|()| (Settings::of(tx.catalog, None), "", "everyone")),
    }
}

/// Lists the values that apply in a scope. Members may see their team's, and only admins see the global ones.
pub fn effective(caller: &Caller, scope: SettingScope) -> TxFuture<'_, Vec<SettingView>> {
    caller.read(move |tx| {
        let (settings, ..) = resolve(tx, &scope)?;
        Ok(Setting::ALL.iter().map(|&key| view(&settings, key)).collect())
    })
}

fn view(settings: &Settings<'_>, key: Setting) -> SettingView {
    let ((value, origin), description) = (settings.resolve(key), key.definition().help);
    SettingView { key, value: value.into_owned(), origin, default: key.default_value(), description }
}

pub fn get(caller: &Caller, key: Setting, scope: SettingScope) -> TxFuture<'_, SettingView> {
    caller.read(move |tx| Ok(view(&resolve(tx, &scope)?.0, key)))
}

pub async fn put(caller: &Caller, key: Setting, draft: SettingDraft) -> Result<SettingView> {
    let scope = SettingScope { team_id: draft.team_id, organization_id: draft.organization_id };
    change(caller, key, scope, Some(required("value", draft.value)?)).await
}

/// Removes this scope's value, so that the wider scope's applies again.
pub async fn reset(caller: &Caller, key: Setting, scope: SettingScope) -> Result<SettingView> {
    change(caller, key, scope, None).await
}

/// Null in an audit entry means that nothing was set, so a lifted limit is put in words.
fn audited(key: Setting, value: Option<&Value>) -> Value {
    match value {
        Some(Value::Null) if key.definition().shape == SettingType::Name => json!({ "value": "none" }),
        Some(Value::Null) => json!({ "value": "no limit" }),
        other => json!({ "value": other }),
    }
}

async fn change(
    caller: &Caller,
    key: Setting,
    scope: SettingScope,
    value: Option<Value>,
) -> Result<SettingView> {
    let changed = scope.clone();
    let stored = caller.configure(move |tx| {
        let agent = value.clone().filter(|_| key == Setting::AgentCommand);
        store(tx, key, &changed, value)?;
        Ok(agent.map_or(Ok(()), |agent| agent_trust::check_setting(tx.catalog, &agent))?)
    });
    stored.await?;
    get(caller, key, scope).await
}

/// Whoever sets `agent.command` through this checks it with `agent_trust`, once the commands are as they will stay.
pub(super) fn store(
    tx: &mut Transaction<'_>,
    key: Setting,
    scope: &SettingScope,
    value: Option<Value>,
) -> Result<()> {
    tx.actor.require_admin()?;
    let (_, scope, scope_name) = resolve(tx, scope)?;
    if !scope.is_empty() && !key.definition().scoped {
        return Err(Code::InvalidRequest.because(format!("{key} has one value for the whole server.")));
    }
    let value = value.map(|value| key.accept(&value)).transpose()?;
    let row = SettingValue { key, scope: scope.to_owned(), value: Json(json!(value)) };
    if value.is_some() { row.save(tx.conn) } else { row.delete(tx.conn) }?;
    if matches!(key, Setting::JiraPolling | Setting::JiraProjects | Setting::JiraPollSeconds) {
        super::jira::poll_now(tx)?;
    }
    if key == Setting::MailInterval {
        polls::hasten(tx.conn, &[SourceKind::Mail], tx.now)?;
    }
    let (action, name) = (
        if value.is_some() { AuditAction::Set } else { AuditAction::Reset },
        format!("{key} for {scope_name}"),
    );
    let (before, after) = (audited(key, tx.catalog.stored_setting(key, scope)), audited(key, value.as_ref()));
    tx.audit(action, (AuditKind::Setting, key.as_str(), &name), before, after)
}

/// Sets the price of one model, and leaves those of the others. Says whether another price was replaced.
pub(super) fn set_price(tx: &mut Transaction<'_>, model: &str, price: Price) -> Result<bool> {
    let all = Settings::of(tx.catalog, None);
    let saved = all.price_of(model);
    if json!(price) == json!(saved) {
        return Ok(false);
    }
    let mut prices = all.resolve(Setting::ModelPrices).0.as_object().cloned().unwrap_or_default();
    prices.insert(model.to_owned(), json!(price));
    store(tx, Setting::ModelPrices, &SettingScope::default(), Some(prices.into()))?;
    Ok(saved.is_some())
}
