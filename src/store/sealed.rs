//! Every place that keeps something sealed under the master key, and sealing it all under another.

use std::collections::BTreeMap;

use anyhow::{bail, ensure};
use serde_json::json;

use super::ledger::audit::AuditEntry;
use super::prelude::*;
use super::schema::{decisions, deliveries, endpoints};
use super::tables::{self, Cell, ColumnType, Table};
use super::vault::Vault;
use super::{Location, unavailable};
use crate::domain::audit::{AuditAction, AuditDetail, AuditKind};
use crate::domain::events::EndpointSpec;
use crate::domain::keys::OwnerKey;
use crate::domain::payload::Payload;

/// A column whose values are encrypted with the master key.
pub struct SealedColumn {
    pub table: &'static str,
    pub column: &'static str,
    /// The row's key, which is also the holder that its values are sealed for.
    key: &'static str,
}

const fn sealed(table: &'static str, column: &'static str, key: &'static str) -> SealedColumn {
    SealedColumn { table, column, key }
}

/// A column of bytes holds one sealed value, and a column of text a JSON object of them.
pub const SEALED_COLUMNS: &[SealedColumn] = &[
    sealed("alert_destinations", "target", "team_id"),
    sealed("callback_endpoints", "older_secrets", "id"),
    sealed("callback_endpoints", "previous_secret", "id"),
    sealed("callback_endpoints", "secret", "id"),
    sealed("callers", "reply_url", "delivery_id"),
    sealed("commands", "secrets", "id"),
    sealed("endpoints", "older_secrets", "id"),
    sealed("endpoints", "previous_secret", "id"),
    sealed("endpoints", "secret", "id"),
    sealed("git_hosts", "secret", "id"),
    sealed("identity_providers", "secret", "issuer"),
    sealed("integrations", "secret", "kind"),
    sealed("mailbox_tokens", "access", "mailbox_id"),
    sealed("mailbox_tokens", "refresh", "mailbox_id"),
    sealed("mailboxes", "secret", "id"),
    sealed("run_changes", "secret", "id"),
    sealed("run_secrets", "secrets", "run_id"),
    sealed("team_secrets", "secret", "id"),
];

/// How many of the stored secrets a master key opens.
#[derive(Debug, Default)]
pub struct KeyCheck {
    pub opened: usize,
    /// Where each value is that did not open. Such a value was useless before, and is left as it is.
    pub closed: Vec<String>,
    /// How many more of the endpoints' secrets opened than did not.
    endpoints_lead: isize,
}

impl KeyCheck {
    pub fn of(conn: &mut Conn, key: &Vault) -> Result<Self> {
        walk(conn, &[key], None).map_err(unavailable)
    }

    fn opens_none(&self) -> bool {
        self.opened == 0 && !self.closed.is_empty()
    }

    /// Whether the secrets were sealed with another key, under which a server would refuse most deliveries. A few
    /// unreadable secrets do not count, since it takes a running server to set them again.
    pub fn is_of_another_key(&self) -> bool {
        self.opens_none() || self.endpoints_lead < 0
    }
}

/// Fails if there are secrets and none opens with any of these keys.
pub(super) fn check(conn: &mut Conn, keys: &[&Vault]) -> anyhow::Result<KeyCheck> {
    let check = walk(conn, keys, None)?;
    ensure!(
        !check.opens_none(),
        "the secrets were sealed with another master key, so nothing was changed; \
         put that key in master.key or SLUICEGATE_MASTER_KEY"
    );
    Ok(check)
}

/// A database that no server is using, whose secrets are about to change their key.
pub struct KeyRotation(Conn);

impl KeyRotation {
    /// `keys` are those that the secrets may be under.
    pub fn begin(location: &Location, keys: &[&Vault]) -> anyhow::Result<Self> {
        let mut conn = location.open()?;
        conn.disable_timeouts()?;
        ensure!(conn.is_alone()?, "a server is using the database; stop every server first");
        ensure!(!tables::migrations(&mut conn)?.is_empty(), "the database holds no Sluicegate installation");
        conn.migrate()?;
        check(&mut conn, keys)?;
        Ok(Self(conn))
    }

    /// Seals every secret with the new key, in one transaction. It can be repeated, since it also opens secrets with that key.
    pub fn reseal(self, old: &Vault, new: &Vault, now: Timestamp) -> anyhow::Result<KeyCheck> {
        let Self(mut conn) = self;
        conn.run(match conn {
            // Without `secure_delete`, what the old key opens would stay in the file's free space.
            Conn::Sqlite(_) => "PRAGMA secure_delete = ON; BEGIN IMMEDIATE",
            Conn::Postgres(_) => "BEGIN",
        })?;
        let check = walk(&mut conn, &[old, new], Some(new))?;
        reseal_hook_calls(&mut conn, old, new)?;
        let entry = AuditEntry {
            id: AuditId::new(now),
            actor: "command line".to_owned(),
            action: AuditAction::Rotate,
            entity: AuditKind::Key,
            entity_id: "master-key".to_owned(),
            name: "Master key".to_owned(),
            detail: Json(AuditDetail::between(&json!(null), &json!({ "secrets": check.opened }))),
            created_at: now,
        };
        entry.insert(&mut conn)?;
        conn.run("COMMIT")?;
        Ok(check)
    }
}

/// The credentials of hooks' calls and of Slack's are sealed inside their payloads, which decisions and deliveries keep.
fn reseal_hook_calls(conn: &mut Conn, old: &Vault, new: &Vault) -> anyhow::Result<()> {
    let all = endpoints::table.select((endpoints::id, endpoints::spec));
    for (endpoint, spec) in on!(conn, |conn| all.load::<(EndpointId, Option<Json<EndpointSpec>>)>(conn))? {
        if !spec.is_some_and(|spec| spec.hook.is_some() || spec.is_for_slack()) {
            continue;
        }
        let owner = OwnerKey::endpoint(&endpoint);
        let reseal = |packed: Option<Vec<u8>>| {
            let mut payload = Payload::unpack(&packed?).ok()?.json().clone();
            let secrets = old.unseal_from(&payload, &endpoint)?;
            new.seal_into(&mut payload, &endpoint, &secrets).ok()?;
            Some(Payload::of(payload).packed().to_vec())
        };
        let decided = decisions::table.filter(decisions::owner_key.eq(&owner)).select(decisions::id);
        for id in on!(conn, |conn| decided.load::<String>(conn))? {
            let row = decisions::table.find(&id);
            if let Some(packed) = reseal(on!(conn, |conn| row.select(decisions::payload).first(conn))?) {
                on!(conn, |conn| diesel::update(row).set(decisions::payload.eq(packed)).execute(conn))?;
            }
        }
        let logged = deliveries::table.filter(deliveries::owner_key.eq(&owner)).select(deliveries::id);
        for id in on!(conn, |conn| logged.load::<String>(conn))? {
            let row = deliveries::table.find(&id);
            let (events, parts): (Option<String>, Option<Vec<u8>>) =
                on!(conn, |conn| row.select((deliveries::events, deliveries::parts)).first(conn))?;
            // A call is one event, whose payload is all of `parts`, and `events` says where that ends.
            let range = |length: usize| json!(0..length).to_string();
            let before = range(parts.as_ref().map_or(0, Vec::len));
            if let Some((events, packed)) = events.zip(reseal(parts)) {
                let events = events.replace(&before, &range(packed.len()));
                let change = (deliveries::events.eq(events), deliveries::parts.eq(packed));
                on!(conn, |conn| diesel::update(row).set(change).execute(conn))?;
            }
        }
    }
    Ok(())
}

fn walk(conn: &mut Conn, keys: &[&Vault], reseal: Option<&Vault>) -> anyhow::Result<KeyCheck> {
    let (present, mut check) = (Table::all(conn)?, KeyCheck::default());
    for SealedColumn { table, column, key } in SEALED_COLUMNS {
        // An earlier release's backup lacks some of these columns.
        if !present
            .iter()
            .any(|found| found.name == *table && found.columns.iter().any(|found| found.name == *column))
        {
            continue;
        }
        for row in tables::select(conn, &format!("SELECT {key}, {column} FROM {table}"))? {
            let Ok([Cell::Text(holder), cell]) = <[Cell; 2]>::try_from(row) else {
                bail!("the key of {table} is not text");
            };
            let mut reseal_one = |sealed: &mut Vec<u8>| {
                let secret = keys.iter().find_map(|vault| vault.unseal(&holder, sealed).ok());
                if (*table, *column) == ("endpoints", "secret") {
                    check.endpoints_lead += if secret.is_some() { 1 } else { -1 };
                }
                match secret {
                    None => check.closed.push(format!("{table}.{column} of {holder}")),
                    Some(secret) => {
                        check.opened += 1;
                        if let Some(vault) = reseal {
                            *sealed = vault.seal(&holder, &secret)?;
                        }
                    }
                }
                anyhow::Ok(())
            };
            let (kind, cell) = match cell {
                Cell::Bytes(mut sealed) => {
                    reseal_one(&mut sealed)?;
                    (ColumnType::Bytes, Cell::Bytes(sealed))
                }
                Cell::Text(json) => {
                    let mut named: BTreeMap<String, Vec<u8>> = serde_json::from_str(&json)?;
                    named.values_mut().try_for_each(reseal_one)?;
                    (ColumnType::Text, Cell::Text(serde_json::to_string(&named)?))
                }
                Cell::Null | Cell::Integer(_) => continue,
            };
            if reseal.is_some() {
                let set = (format!("UPDATE {table} SET {column} = "), kind, cell);
                tables::execute(
                    conn,
                    [set, (format!(" WHERE {key} = "), ColumnType::Text, Cell::Text(holder))],
                    "",
                )?;
            }
        }
    }
    Ok(check)
}
