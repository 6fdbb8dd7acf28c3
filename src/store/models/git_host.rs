//! Git hosts with their credentials, people's accounts on them, and what those accounts may do.

use super::{Connection, deleted, saved};
use crate::domain::git::{Credential, HostAccess, HostKind, Permission, RepositoryName};
use crate::domain::invalid::Invalid;
use crate::domain::repository::RepositoryAddress;
use crate::store::catalog::Catalog;
use crate::store::prelude::*;
use crate::store::schema::{accounts, git_hosts, host_permissions};
use crate::store::vault::Vault;

/// A connected git host, with its credential.
#[derive(Clone, Queryable, Insertable, AsChangeset, Identifiable)]
#[diesel(treat_none_as_null = true)]
pub struct GitHost {
    pub id: GitHostId,
    /// As a repository's `host` spells it.
    pub host: String,
    pub kind: HostKind,
    pub url: String,
    pub api_url: String,
    /// With an App id, the secret is the App's private key. Otherwise it is a token.
    pub app_id: Option<String>,
    pub secret: Vec<u8>,
    pub updated_at: Timestamp,
}

impl GitHost {
    pub fn access(&self, vault: &Vault) -> Result<HostAccess, String> {
        let secret = vault.unseal(self.id.as_str(), &self.secret).map_err(|problem| problem.to_string())?;
        Ok(HostAccess {
            kind: self.kind,
            url: self.url.clone(),
            api_url: self.api_url.clone(),
            credential: match self.app_id.clone() {
                Some(id) => Credential::App { id, key: secret },
                None => Credential::Token(secret),
            },
        })
    }
}

/// A user's linked account on a git host.
#[derive(Debug, Clone, Queryable, Insertable, AsChangeset, Identifiable)]
#[diesel(table_name = accounts)]
pub struct LinkedAccount {
    pub id: AccountId,
    pub user_id: UserId,
    pub host: String,
    /// The host's id for it. A login can be given up and taken by someone else.
    pub number: i64,
    pub login: String,
}

/// What the git host last allowed an account to do in a repository.
#[derive(Debug, Clone, Queryable, Insertable, AsChangeset, Identifiable)]
#[diesel(primary_key(connection_id, account_id))]
pub struct HostPermission {
    pub connection_id: ConnectionId,
    pub account_id: AccountId,
    pub permission: Permission,
}

impl Connection {
    /// What the host is asked for. It rests on nothing that a lead can sign.
    pub fn name_on_host(&self) -> RepositoryName {
        RepositoryName { full_name: self.vouched_name().to_owned(), id: self.app_repository_id }
    }
}

impl Catalog {
    pub fn host_called(&self, host: &str) -> Result<&GitHost, String> {
        self.git_hosts.values().find(|known| known.host == host).ok_or_else(|| {
            format!("The git host {host} is not connected. An admin can connect it under Integrations.")
        })
    }

    /// The kind of a repository's host. Unless that is connected, only its name or a subgroup can tell.
    pub fn host_kind(&self, repository: &Connection) -> Option<HostKind> {
        let connected = self.git_hosts.values().find(|known| known.host == repository.host);
        let has_subgroup = || repository.vouched_name().matches('/').count() > 1;
        connected
            .map(|host| host.kind)
            .or_else(|| HostKind::of_service(&repository.host))
            .or_else(|| HostKind::with_subgroups().filter(|_| has_subgroup()))
    }

    /// Reads a repository's address, as its host names repositories if that host is connected.
    pub fn repository_address(&self, typed: &str) -> Result<RepositoryAddress, Invalid> {
        RepositoryAddress::parse(typed, |host| Some(self.host_called(host).ok()?.kind.profile().naming))
    }

    pub fn account_at(&self, host: &str, number: i64) -> Option<&LinkedAccount> {
        self.accounts.values().find(|account| account.host == host && account.number == number)
    }
}

saved!(GitHost in git_hosts, LinkedAccount in accounts, HostPermission in host_permissions);
deleted!(GitHost, LinkedAccount);
