//! Secrets that a team's `http` steps send. A value can be replaced, never read, and is bound to one origin.

use super::prelude::*;
use super::{require_room, teams};
use crate::domain::callback::address;
use crate::domain::commands::check_variable;
use crate::policy::grants::Grants;
use crate::store::models::TeamSecret;

const MAX_SECRETS: usize = 200;
const VALUE_BYTES: std::ops::RangeInclusive<usize> = 4..=8192;

#[derive(Debug, Clone, Serialize, schemars::JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct SecretView {
    pub id: SecretId,
    pub name: String,
    pub origin: String,
    pub updated_at: Timestamp,
}

#[derive(Debug, Deserialize, schemars::JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct SecretDraft {
    pub name: String,
    /// Any URL of the origin it may be sent to.
    pub origin: String,
    pub value: Secret,
}

fn audited(secret: &TeamSecret) -> Value {
    json!({ "name": secret.name, "origin": secret.origin, "teamId": secret.team_id })
}

fn view(secret: &TeamSecret) -> SecretView {
    let TeamSecret { id, name, origin, updated_at, .. } = secret.clone();
    SecretView { id, name, origin, updated_at }
}

fn of_team<'a>(tx: &Transaction<'a>, team: &TeamId, wanted: Access) -> Result<Vec<&'a TeamSecret>> {
    Ok(Grants { catalog: tx.catalog, team: Some(teams::find(tx, team, wanted)?) }.secrets().collect())
}

pub fn list(caller: &Caller, team: TeamId) -> TxFuture<'_, Vec<SecretView>> {
    caller.read(move |tx| Ok(of_team(tx, &team, Access::Read)?.into_iter().rev().map(view).collect()))
}

/// Saves a secret, replacing the one of that name if there is one.
pub fn put(caller: &Caller, team: TeamId, draft: SecretDraft) -> TxFuture<'_, SecretView> {
    caller.configure(move |tx| store(tx, team, draft))
}

pub(super) fn store(tx: &mut Transaction<'_>, team: TeamId, draft: SecretDraft) -> Result<SecretView> {
    let (secrets, name, value) =
        (of_team(tx, &team, Access::Manage)?, draft.name.trim(), draft.value.expose().trim());
    check_variable("name", name)?;
    let origin = address("origin", &draft.origin)?.origin().ascii_serialization();
    if !VALUE_BYTES.contains(&value.len()) {
        return Err(Code::InvalidRequest
            .at("value", format!("must be {} to {} bytes", VALUE_BYTES.start(), VALUE_BYTES.end())));
    }
    let before = secrets.iter().find(|secret| secret.name == name).map(|secret| audited(secret));
    let others = secrets.iter().filter(|secret| secret.name != name);
    require_room(others.count(), "A team", MAX_SECRETS, "secrets")?;
    let stored = secrets.iter().find(|secret| secret.name == name);
    let id = stored.map_or_else(|| SecretId::new(tx.now), |stored| stored.id.clone());
    let sealed = tx.app_state.vault.seal(id.as_str(), &Secret::new(value))?;
    let secret =
        TeamSecret { id, team_id: team, name: name.to_owned(), origin, secret: sealed, updated_at: tx.now };
    secret.save(tx.conn)?;
    let action = if before.is_some() { AuditAction::Replace } else { AuditAction::Create };
    tx.audit(action, (AuditKind::Secret, secret.id.as_str(), name), before, audited(&secret))?;
    Ok(view(&secret))
}

pub fn delete(caller: &Caller, team: TeamId, id: SecretId) -> TxFuture<'_, ()> {
    caller.configure(move |tx| {
        let secret = of_team(tx, &team, Access::Manage)?.into_iter().find(|secret| secret.id == id);
        let secret = secret.ok_or_else(|| Problem::not_found("secret"))?;
        secret.delete(tx.conn)?;
        tx.audit(AuditAction::Delete, (AuditKind::Secret, id.as_str(), &secret.name), audited(secret), ())
    })
}
