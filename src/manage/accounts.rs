//! Linking users to their accounts on git hosts. Only an admin may, since a link lets an account start runs.

use super::prelude::*;
use super::{git_hosts, require_room, users};
use crate::domain::git::HostUser;
use crate::domain::{repository, text};
use crate::store::models::LinkedAccount;

const MAX_PER_USER: usize = 20;

/// A git host account that is linked to a user.
#[derive(Debug, Clone, Serialize, schemars::JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct AccountView {
    pub id: AccountId,
    pub user_id: UserId,
    pub host: String,
    pub account_id: i64,
    pub login: String,
}

/// A request to link a git host account to a user.
#[derive(Debug, Clone, Serialize, Deserialize, schemars::JsonSchema)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
pub struct NewAccount {
    pub host: String,
    /// The host's number for the account, which may be given as text. Without it the host is asked, and must be
    /// connected.
    #[serde(default)]
    pub account_id: Value,
    pub login: String,
}

fn view(account: &LinkedAccount) -> AccountView {
    let LinkedAccount { id, user_id, host, number, login } = account.clone();
    AccountView { id, user_id, host, account_id: number, login }
}

pub fn list(caller: &Caller, user: UserId) -> TxFuture<'_, Vec<AccountView>> {
    caller.read(move |tx| {
        users::visible(tx, &user)?;
        Ok(tx.catalog.accounts.values().rev().filter(|account| account.user_id == user).map(view).collect())
    })
}

async fn look_up(caller: &Caller, host: &str, login: &str) -> Result<HostUser> {
    let unconnected =
        |_| Code::InvalidRequest.at("accountId", format!("is required, since {host} is not connected"));
    let found = git_hosts::client(caller, host).await.map_err(unconnected)?.person(login).await;
    let found = found
        .map_err(|fault| Code::InvalidRequest.at("accountId", format!("is required for now. {fault}")))?;
    found.ok_or_else(|| Code::InvalidRequest.at("login", format!("{host} has no account called {login}")))
}

pub async fn link(caller: &Caller, user: UserId, new: NewAccount) -> Result<AccountView> {
    users::get(caller, user.clone()).await?;
    caller.actor().await?.require_admin()?;
    let (host, login) =
        (repository::host(&new.host)?, validate::name("login", new.login.trim().trim_start_matches('@'))?);
    let (number, login) = match text::plain(&new.account_id).trim() {
        "" => look_up(caller, &host, &login).await.map(|found| (found.id, found.login))?,
        typed => typed.parse().ok().filter(|number| *number > 0).map(|number| (number, login)).ok_or_else(
            || Code::InvalidRequest.at("accountId", "must be the host's number for the account, in digits"),
        )?,
    };
    caller
        .configure(move |tx| {
            tx.actor.require_admin()?;
            let (catalog, email) = (tx.catalog, &users::visible(tx, &user)?.email);
            let earlier = catalog.account_at(&host, number);
            if let Some(other) = earlier.filter(|other| other.user_id != user) {
                let holder = &catalog.user(&other.user_id)?.email;
                return Err(Code::Conflict.at("login", format!("that account is already linked to {holder}")));
            }
            let linked = catalog.accounts.values().filter(|account| account.user_id == user);
            require_room(linked.count(), "A user", MAX_PER_USER, "linked accounts")?;
            // Linking an account again updates its login.
            let id = earlier.map_or_else(|| AccountId::new(tx.now), |earlier| earlier.id.clone());
            let account = LinkedAccount { id, user_id: user.clone(), host, number, login };
            account.save(tx.conn)?;
            let (before, after) = (earlier.map(view), view(&account));
            tx.audit(
                AuditAction::LinkAccount,
                (AuditKind::User, user.as_str(), email.as_str()),
                before,
                &after,
            )?;
            Ok(after)
        })
        .await
}

pub fn unlink(caller: &Caller, user: UserId, id: AccountId) -> TxFuture<'_, ()> {
    caller.configure(move |tx| {
        let email = &users::visible(tx, &user)?.email;
        tx.actor.require_admin()?;
        let account = tx.catalog.accounts.get(&id).filter(|account| account.user_id == user);
        let account = account.ok_or_else(|| Problem::not_found("account"))?;
        account.delete(tx.conn)?;
        tx.audit(
            AuditAction::UnlinkAccount,
            (AuditKind::User, user.as_str(), email.as_str()),
            view(account),
            (),
        )
    })
}
