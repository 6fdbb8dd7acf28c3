//! Mailboxes, which only an admin connects. A team sees the names of those it is granted.

mod sign_in;

use std::time::Duration;

use serde::Serialize;
use serde_json::{Map, Value, json};

pub use self::sign_in::{CALLBACK, consent_url, finish_sign_in};
use super::integrations::Trial;
use super::{Caller, Transaction, require_unique, required};
use crate::domain::ids::{AutomationId, MailboxId, TeamId};
use crate::domain::invalid::read;
use crate::domain::mail::account::{Account, MailProvider};
use crate::domain::problem::{Code, Problem};
use crate::domain::secret::Secret;
use crate::domain::sources::When;
use crate::domain::text::{self, counted};
use crate::domain::time::Timestamp;
use crate::engine::pollers::mailbox::{self, Opened};
use crate::policy::permissions::Access;
use crate::store::Json;
use crate::store::catalog::Catalog;
use crate::store::ledger::{Page, Window, polls};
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
    /// The automations that read it, of those the caller may see.
    pub automations: Vec<Reader>,
    pub created_at: Timestamp,
}

#[derive(Debug, Clone, Serialize, schemars::JsonSchema)]
pub struct Reader {
    pub id: AutomationId,
    pub name: String,
    /// Why its polls of this mailbox are stalled.
    pub stall: Option<String>,
}

fn reads(when: &When, mailbox: &MailboxId) -> bool {
    matches!(when, When::Mail(filters) if filters.mailbox_id == *mailbox)
}

fn readers<'a>(catalog: &'a Catalog, mailbox: &MailboxId) -> Vec<&'a Automation> {
    catalog.automations.values().filter(|own| own.whens().iter().any(|when| reads(when, mailbox))).collect()
}

fn view(tx: &mut Transaction<'_>, mailbox: &Mailbox) -> Result<MailboxView, Problem> {
    let mut automations = Vec::new();
    for own in readers(tx.catalog, &mailbox.id) {
        if tx.access(&own.owner()) != Access::None {
            let whens = own.whens().iter().filter(|when| reads(when, &mailbox.id));
            let digests: Vec<String> = whens.map(When::digest).collect();
            let states = polls::of_automation(tx.conn, &own.id)?.into_iter();
            let stall =
                states.filter(|state| digests.contains(&state.when_digest)).find_map(|state| state.stall);
            let stall = stall.map(|stalled| stalled.0.stall.reason);
            automations.push(Reader { id: own.id.clone(), name: own.name.clone(), stall });
        }
    }
    let mut account: Map<String, Value> = read(&json!(mailbox.account))?;
    account.retain(|key, _| tx.actor.admin && key != "provider");
    let is_own = |team: &&TeamId| tx.actor.team_access(team) != Access::None;
    Ok(MailboxView {
        id: mailbox.id.clone(),
        name: mailbox.name.clone(),
        provider: mailbox.account.provider(),
        team_ids: mailbox.team_ids.iter().filter(is_own).cloned().collect(),
        connected: mailbox.account.oauth().is_none() || MailboxTokens::find(tx.conn, &mailbox.id)?.is_some(),
        created_at: mailbox.created_at,
        account,
        automations,
    })
}

fn find<'a>(tx: &Transaction<'a>, id: &MailboxId) -> Result<&'a Mailbox, Problem> {
    let granted = |mailbox: &&Mailbox| {
        tx.actor.admin || mailbox.team_ids.iter().any(|team| tx.actor.team_access(team) != Access::None)
    };
    tx.catalog.mailboxes.get(id).filter(granted).ok_or_else(|| Problem::not_found("mailbox"))
}

fn managed<'a>(tx: &Transaction<'a>, id: &MailboxId) -> Result<&'a Mailbox, Problem> {
    let mailbox = find(tx, id)?;
    tx.actor.require_admin().map(|()| mailbox)
}

pub async fn list(caller: &Caller, window: Window) -> Result<Page<MailboxView>, Problem> {
    caller
        .read(move |tx| {
            let readable = tx.catalog.mailboxes.keys().rev().filter_map(|id| find(tx, id).ok());
            let page = window.page(readable, |mailbox| mailbox.id.as_str());
            let items = page.items.iter().map(|mailbox| view(tx, mailbox)).collect::<Result<_, _>>()?;
            Ok(Page { items, next: page.next })
        })
        .await
}

pub async fn get(caller: &Caller, id: MailboxId) -> Result<MailboxView, Problem> {
    caller.read(move |tx| view(tx, find(tx, &id)?)).await
}

/// `typed` has `name`, `teamIds`, `secret`, the account's members, and perhaps a `refreshToken` from elsewhere.
pub async fn create(caller: &Caller, typed: Map<String, Value>) -> Result<MailboxView, Problem> {
    caller
        .write(move |tx| {
            tx.actor.require_admin()?;
            save(tx, None, typed)
        })
        .await
}

pub async fn update(
    caller: &Caller,
    id: MailboxId,
    typed: Map<String, Value>,
) -> Result<MailboxView, Problem> {
    caller.write(move |tx| save(tx, Some(managed(tx, &id)?), typed)).await
}

fn take<T: serde::de::DeserializeOwned>(
    typed: &mut Map<String, Value>,
    key: &str,
) -> Result<Option<T>, Problem> {
    Ok(read(&typed.shift_remove(key).unwrap_or_default()).map_err(|invalid| invalid.within(key))?)
}

/// Sealed, unless it was left blank.
fn take_secret(
    tx: &Transaction<'_>,
    id: &MailboxId,
    typed: &mut Map<String, Value>,
    key: &str,
) -> Result<Option<Vec<u8>>, Problem> {
    match take::<Secret>(typed, key)?.as_ref().map(|secret| secret.expose().trim()) {
        None | Some("") => Ok(None),
        Some(secret) if secret.len() > MAX_SECRET_BYTES || secret.contains(char::is_control) => {
            Err(Code::InvalidRequest.at(key, format!("must be one line of at most {MAX_SECRET_BYTES} bytes")))
        }
        Some(secret) => tx.app_state.vault.seal(id.as_str(), &Secret::new(secret)).map(Some),
    }
}

pub(super) fn save(
    tx: &mut Transaction<'_>,
    saved: Option<&Mailbox>,
    mut typed: Map<String, Value>,
) -> Result<MailboxView, Problem> {
    let catalog = tx.catalog;
    let before = saved.map(|saved| view(tx, saved)).transpose()?;
    let id = saved.map_or_else(|| MailboxId::new(tx.now), |saved| saved.id.clone());
    let name = take(&mut typed, "name")?.or_else(|| saved.map(|saved| saved.name.clone()));
    let name = text::name("name", &required::<String>("name", name)?)?;
    require_unique(
        "mailbox",
        &name,
        catalog.mailboxes.values().filter(|other| other.id != id).map(|other| &other.name),
    )?;
    let teams = take(&mut typed, "teamIds")?.or_else(|| saved.map(|saved| saved.team_ids.0.clone()));
    let mut teams: Vec<TeamId> = teams.unwrap_or_default();
    if let Some(unknown) = teams.iter().find(|team| !catalog.teams.contains_key(team)) {
        return Err(Code::InvalidRequest.at("teamIds", format!("there is no team {unknown}")));
    }
    teams.sort();
    teams.dedup();
    let secret = take_secret(tx, &id, &mut typed, "secret")?;
    let refresh = take_secret(tx, &id, &mut typed, "refreshToken")?;

    let mut members: Map<String, Value> = read(&saved.map_or(json!({}), |saved| json!(saved.account)))?;
    members.extend(typed);
    let account = Account::accept(members)?;
    if refresh.is_some() && account.oauth().is_none() {
        return Err(Code::InvalidRequest.at("refreshToken", "is for Gmail and Outlook"));
    }
    let unmoved = saved.filter(|saved| saved.account.address() == account.address());
    let secret = secret.or_else(|| unmoved.map(|saved| saved.secret.clone())).ok_or_else(|| {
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
        None if unmoved.is_none() => MailboxTokens::forget(tx.conn, &id)?,
        None => {}
    }
    poll_again(tx, &id)?;
    let (action, after) = (if saved.is_some() { "update" } else { "create" }, view(tx, &mailbox)?);
    tx.audit(action, ("Mailbox", id.as_str(), &mailbox.name), before, &after)?;
    Ok(after)
}

/// Whoever has just changed a mailbox sees at once what that did.
fn poll_again(tx: &mut Transaction<'_>, id: &MailboxId) -> Result<(), Problem> {
    let readers = readers(tx.catalog, id);
    Ok(readers.iter().try_for_each(|automation| polls::hasten_automation(tx.conn, &automation.id, tx.now))?)
}

pub async fn delete(caller: &Caller, id: MailboxId) -> Result<(), Problem> {
    caller
        .write(move |tx| {
            let mailbox = managed(tx, &id)?;
            if let Some(reader) = readers(tx.catalog, &id).first() {
                let name = &reader.name;
                return Err(Code::Conflict.because(format!(
                    "The automation {name} reads this mailbox. Change or remove it first."
                )));
            }
            let before = view(tx, mailbox)?;
            mailbox.delete(tx.conn)?;
            tx.audit("delete", ("Mailbox", id.as_str(), &mailbox.name), before, ())
        })
        .await
}

/// Signs in and opens the folder, and reads no message.
pub async fn test(caller: &Caller, id: MailboxId) -> Result<Trial, Problem> {
    const PATIENCE: Duration = Duration::from_secs(20);
    let mailbox = caller.read(move |tx| managed(tx, &id).cloned()).await?;
    let tried = match tokio::time::timeout(PATIENCE, mailbox::open(&caller.engine.app_state, &mailbox)).await
    {
        Ok(Ok(Opened::Imap(folder))) => {
            let held = counted(folder.messages, "message");
            folder.close().await;
            Ok(format!("Signed in and opened the folder, which holds {held}."))
        }
        Ok(Ok(Opened::Hosted(service))) => Ok(format!("Signed in, and can read {}.", service.name)),
        Ok(Err(stall)) => Err(stall.reason),
        Err(_) => Err(format!(
            "No answer came within {} seconds. Check the address and the encryption.",
            PATIENCE.as_secs()
        )),
    };
    Ok(Trial::of(tried))
}
