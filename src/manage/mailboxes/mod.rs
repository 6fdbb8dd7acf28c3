//! Mailboxes, which only an admin connects. A team sees the names of those it is granted.

mod sign_in;

use std::time::Duration;

pub use self::sign_in::{CALLBACK, consent_url, finish_sign_in};
use super::audit::noting_secret;
use super::integrations::ConnectionTest;
use super::prelude::*;
use super::{accept_credential, accept_team_ids, require_unique, required, take_member};
use crate::domain::invalid::read;
use crate::domain::mail::account::{MailAccount, MailProvider};
use crate::domain::sources::When;
use crate::domain::text::counted;
use crate::engine::pollers::mailbox::{self, OpenMailbox};
use crate::store::ledger::polls;
use crate::store::models::{Automation, Mailbox, MailboxTokens};

const MAX_SECRET_BYTES: usize = 8192;

#[derive(Debug, Clone, Serialize, schemars::JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct MailboxView {
    pub id: MailboxId,
    pub name: String,
    pub provider: MailProvider,
    /// The account's members. Only an admin is shown them.
    #[serde(flatten)]
    pub account: Map<String, Value>,
    /// False until someone has signed in to a Gmail or Outlook mailbox.
    pub connected: bool,
    pub team_ids: Vec<TeamId>,
    /// The automations that read it and that the caller may see.
    pub automations: Vec<MailboxReader>,
    pub created_at: Timestamp,
}

/// An automation that reads a mailbox.
#[derive(Debug, Clone, Serialize, schemars::JsonSchema)]
#[schemars(rename = "Reader")]
pub struct MailboxReader {
    pub id: AutomationId,
    pub name: String,
    /// Why its polls of this mailbox are stalled.
    pub stall: Option<String>,
}

fn reads(when: &When, mailbox: &MailboxId) -> bool {
    matches!(when, When::Mail(filters) if filters.mailbox_id == *mailbox)
}

fn readers<'a>(catalog: &'a Catalog, mailbox: &MailboxId) -> Vec<&'a Automation> {
    catalog
        .automations
        .values()
        .filter(|automation| automation.whens().iter().any(|when| reads(when, mailbox)))
        .collect()
}

fn view(tx: &mut Transaction<'_>, mailbox: &Mailbox) -> Result<MailboxView> {
    let mut automations = Vec::new();
    for automation in readers(tx.catalog, &mailbox.id) {
        if tx.access(&automation.owner()) != Access::None {
            let whens = automation.whens().iter().filter(|when| reads(when, &mailbox.id));
            let digests: Vec<String> = whens.map(When::digest).collect();
            let states = polls::of_automation(tx.conn, &automation.id)?.into_iter();
            let stall =
                states.filter(|state| digests.contains(&state.when_digest)).find_map(|state| state.stall);
            let stall = stall.map(|stalled| stalled.0.stall.reason);
            automations.push(MailboxReader {
                id: automation.id.clone(),
                name: automation.name.clone(),
                stall,
            });
        }
    }
    let mut account: Map<String, Value> = read(&json!(mailbox.account))?;
    account.retain(|key, _| tx.actor.admin && key != "provider");
    let is_readable = |team: &&TeamId| tx.actor.team_access(team) != Access::None;
    Ok(MailboxView {
        id: mailbox.id.clone(),
        name: mailbox.name.clone(),
        provider: mailbox.account.provider(),
        team_ids: mailbox.team_ids.iter().filter(is_readable).cloned().collect(),
        connected: mailbox.account.oauth().is_none() || MailboxTokens::find(tx.conn, &mailbox.id)?.is_some(),
        created_at: mailbox.created_at,
        account,
        automations,
    })
}

fn find<'a>(tx: &Transaction<'a>, id: &MailboxId) -> Result<&'a Mailbox> {
    let mailbox = tx.catalog.mailboxes.get(id).filter(|mailbox| tx.is_in_any(&mailbox.team_ids));
    mailbox.ok_or_else(|| Problem::not_found("mailbox"))
}

fn managed<'a>(tx: &Transaction<'a>, id: &MailboxId) -> Result<&'a Mailbox> {
    let mailbox = find(tx, id)?;
    tx.actor.require_admin().map(|()| mailbox)
}

pub fn list(caller: &Caller, window: PageOptions) -> TxFuture<'_, Page<MailboxView>> {
    caller.read(move |tx| {
        let readable = tx.catalog.mailboxes.keys().rev().filter_map(|id| find(tx, id).ok());
        window.page(readable, |mailbox| mailbox.id.as_str()).try_map(|mailbox| view(tx, mailbox))
    })
}

pub fn get(caller: &Caller, id: MailboxId) -> TxFuture<'_, MailboxView> {
    caller.read(move |tx| view(tx, find(tx, &id)?))
}

/// `typed` has `name`, `teamIds`, `secret`, the account's members, and perhaps a `refreshToken` from elsewhere.
pub fn create(caller: &Caller, typed: Map<String, Value>) -> TxFuture<'_, MailboxView> {
    caller.configure(move |tx| {
        tx.actor.require_admin()?;
        save(tx, None, typed)
    })
}

pub fn update(caller: &Caller, id: MailboxId, typed: Map<String, Value>) -> TxFuture<'_, MailboxView> {
    caller.configure(move |tx| save(tx, Some(managed(tx, &id)?), typed))
}

/// Takes a secret out of the members and seals it, unless it is blank.
fn take_secret(
    tx: &Transaction<'_>,
    id: &MailboxId,
    typed: &mut Map<String, Value>,
    key: &str,
) -> Result<Option<Vec<u8>>> {
    let secret = accept_credential(key, take_member(typed, key)?, MAX_SECRET_BYTES)?;
    secret.map(|secret| tx.app_state.vault.seal(id.as_str(), &secret)).transpose()
}

pub(super) fn save(
    tx: &mut Transaction<'_>,
    saved: Option<&Mailbox>,
    mut typed: Map<String, Value>,
) -> Result<MailboxView> {
    let catalog = tx.catalog;
    let before = saved.map(|saved| view(tx, saved)).transpose()?;
    let id = saved.map_or_else(|| MailboxId::new(tx.now), |saved| saved.id.clone());
    let name = take_member(&mut typed, "name")?.or_else(|| saved.map(|saved| saved.name.clone()));
    let name = validate::name("name", &required::<String>("name", name)?)?;
    let others = catalog.mailboxes.values().filter(|other| other.id != id);
    require_unique("mailbox", &name, others.map(|other| &other.name))?;
    let teams = take_member(&mut typed, "teamIds")?.or_else(|| saved.map(|saved| saved.team_ids.0.clone()));
    let teams = accept_team_ids(catalog, teams.unwrap_or_default())?;
    let secret = take_secret(tx, &id, &mut typed, "secret")?;
    let refresh = take_secret(tx, &id, &mut typed, "refreshToken")?;

    let mut members: Map<String, Value> = read(&saved.map_or(json!({}), |saved| json!(saved.account)))?;
    members.extend(typed);
    let account = MailAccount::accept(members)?;
    if refresh.is_some() && account.oauth().is_none() {
        return Err(Code::InvalidRequest.at("refreshToken", "is for Gmail and Outlook"));
    }
    let same_server = saved.filter(|saved| saved.account.address() == account.address());
    let secret = secret.or_else(|| same_server.map(|saved| saved.secret.clone())).ok_or_else(|| {
        let why = if saved.is_some() {
            "must be given again, since the server or the client has changed"
        } else {
            "is required"
        };
        Code::InvalidRequest.at("secret", why)
    })?;
    let created_at = saved.map_or(tx.now, |saved| saved.created_at);
    let mailbox =
        Mailbox { id: id.clone(), name, account: Json(account), secret, team_ids: Json(teams), created_at };
    mailbox.save(tx.conn)?;
    match refresh {
        Some(refresh) => MailboxTokens { mailbox_id: id.clone(), refresh, access: None, expires_at: tx.now }
            .save(tx.conn)?,
        None if same_server.is_none() => MailboxTokens::forget(tx.conn, &id)?,
        None => {}
    }
    poll_again(tx, &id)?;
    let after = view(tx, &mailbox)?;
    let audited = noting_secret(&after, saved.is_some_and(|saved| saved.secret != mailbox.secret));
    tx.audit_save(
        (AuditKind::Mailbox, id.as_str(), &mailbox.name),
        before.map(|before| json!(before)),
        &audited,
    )?;
    Ok(after)
}

/// Polls the mailbox at once, so that whoever has just changed it sees the effect.
fn poll_again(tx: &mut Transaction<'_>, id: &MailboxId) -> Result<()> {
    let readers = readers(tx.catalog, id);
    Ok(readers.iter().try_for_each(|automation| polls::hasten_automation(tx.conn, &automation.id, tx.now))?)
}

pub fn delete(caller: &Caller, id: MailboxId) -> TxFuture<'_, ()> {
    caller.configure(move |tx| {
        let mailbox = managed(tx, &id)?;
        if let Some(reader) = readers(tx.catalog, &id).first() {
            let name = &reader.name;
            return Err(Code::Conflict
                .because(format!("The automation {name} reads this mailbox. Change or remove it first.")));
        }
        let before = view(tx, mailbox)?;
        mailbox.delete(tx.conn)?;
        tx.audit(AuditAction::Delete, (AuditKind::Mailbox, id.as_str(), &mailbox.name), before, ())
    })
}

/// Tests a mailbox by signing in and opening its folder. It reads no message.
pub async fn test(caller: &Caller, id: MailboxId) -> Result<ConnectionTest> {
    const TIMEOUT: Duration = Duration::from_secs(20);
    let mailbox = caller.read(move |tx| managed(tx, &id).cloned()).await?;
    let tried = match tokio::time::timeout(TIMEOUT, mailbox::open(&caller.engine.app_state, &mailbox)).await {
        Ok(Ok(OpenMailbox::Imap(folder))) => {
            let held = counted(folder.messages, "message");
            folder.close().await;
            Ok(format!("Signed in and opened the folder, which holds {held}."))
        }
        Ok(Ok(OpenMailbox::Hosted(service))) => Ok(format!("Signed in, and can read {}.", service.name)),
        Ok(Err(stall)) => Err(stall.reason),
        Err(_) => Err(format!(
            "No answer came within {} seconds. Check the address and the encryption.",
            TIMEOUT.as_secs()
        )),
    };
    Ok(ConnectionTest::of(tried))
}
