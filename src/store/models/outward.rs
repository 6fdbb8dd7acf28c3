//! What runs reach the outside with: commands, integrations, secrets, and where alerts and callbacks go.

use std::collections::BTreeMap;

use super::previous_secrets::OlderSecrets;
use super::{deleted, saved};
use crate::domain::commands::CommandConfig;
use crate::domain::integration::{
    IntegrationConfig, IntegrationKind, ModelApi, Provider, SlackApi, Smtp, TemporalApi,
};
use crate::domain::jira::Site;
use crate::domain::secret::Secret;
use crate::domain::string_enum::string_enum;
use crate::store::catalog::Catalog;
use crate::store::prelude::*;
use crate::store::schema::{alert_destinations, callback_endpoints, commands, integrations, team_secrets};
use crate::store::vault::Vault;

/// A program that an admin has registered for steps to run.
#[derive(Clone, Queryable, Insertable, AsChangeset, Identifiable)]
pub struct Command {
    pub id: CommandId,
    pub name: String,
    pub registration: Json<CommandConfig>,
    /// Secret environment variables, each sealed.
    pub secrets: Json<BTreeMap<String, Vec<u8>>>,
    /// The teams it is granted to.
    pub team_ids: Json<Vec<TeamId>>,
    pub created_at: Timestamp,
}

impl Command {
    pub fn secret_variables(&self, vault: &Vault) -> Result<Vec<(String, Secret)>> {
        let open =
            |(name, sealed): (&String, &Vec<u8>)| Ok((name.clone(), vault.unseal(self.id.as_str(), sealed)?));
        self.secrets.iter().map(open).collect()
    }
}

/// The settings and credential of an outside service, such as Slack or a model provider.
#[derive(Clone, Queryable, Insertable, AsChangeset, Identifiable)]
#[diesel(primary_key(kind), treat_none_as_null = true)]
pub struct Integration {
    pub kind: IntegrationKind,
    pub config: Json<IntegrationConfig>,
    pub secret: Option<Vec<u8>>,
    pub updated_at: Timestamp,
}

impl Integration {
    pub fn credential(&self, vault: &Vault) -> Result<Option<Secret>> {
        self.secret.as_ref().map(|sealed| vault.unseal(self.kind.as_str(), sealed)).transpose()
    }
}

/// Each gives an integration's settings and credential, or says what an admin must do first.
impl Catalog {
    fn connected(
        &self,
        kind: IntegrationKind,
        vault: &Vault,
    ) -> Option<(&IntegrationConfig, Option<Secret>)> {
        let integration = self.integrations.get(&kind)?;
        Some((&integration.config, integration.credential(vault).ok()?))
    }

    pub fn smtp(&self, vault: &Vault) -> Result<(&Smtp, Option<Secret>), String> {
        match self.connected(IntegrationKind::Smtp, vault) {
            Some((IntegrationConfig::Smtp(smtp), password)) => Ok((smtp, password)),
            _ => Err(unconnected(IntegrationKind::Smtp)),
        }
    }

    pub fn slack(&self, vault: &Vault) -> Result<(&SlackApi, Secret), String> {
        match self.connected(IntegrationKind::Slack, vault) {
            Some((IntegrationConfig::Slack(api), Some(token))) => Ok((api, token)),
            _ => Err(unconnected(IntegrationKind::Slack)),
        }
    }

    pub fn jira(&self, vault: &Vault) -> Result<(&Site, Secret), String> {
        match self.connected(IntegrationKind::Jira, vault) {
            Some((IntegrationConfig::Jira(site), Some(token))) => Ok((site, token)),
            _ => Err(unconnected(IntegrationKind::Jira)),
        }
    }

    pub fn jira_site(&self) -> Option<&Site> {
        let config = &self.integrations.get(&IntegrationKind::Jira)?.config.0;
        if let IntegrationConfig::Jira(site) = config { Some(site) } else { None }
    }

    pub fn temporal(&self, vault: &Vault) -> Result<(&TemporalApi, Option<Secret>), String> {
        match self.connected(IntegrationKind::Temporal, vault) {
            Some((IntegrationConfig::Temporal(api), key)) => Ok((api, key)),
            _ => Err(unconnected(IntegrationKind::Temporal)),
        }
    }

    pub fn model_api(
        &self,
        provider: Provider,
        vault: &Vault,
    ) -> Result<(&ModelApi, Option<Secret>), String> {
        match self.connected(provider.into(), vault) {
            Some((IntegrationConfig::Model(api), key)) => Ok((api, key)),
            _ => Err(unconnected(provider.into())),
        }
    }

    /// For a step that names none.
    pub fn usual_provider(&self) -> Provider {
        let has = |provider: Provider| self.integrations.contains_key(&provider.into());
        if has(Provider::OpenAi) && !has(Provider::Anthropic) {
            Provider::OpenAi
        } else {
            Provider::Anthropic
        }
    }
}

pub fn unconnected(kind: IntegrationKind) -> String {
    format!("The {} integration is not connected. An admin can connect it under Integrations.", kind.title())
}

/// A credential that a team's `http` steps may send to one origin.
#[derive(Clone, Queryable, Insertable, AsChangeset, Identifiable)]
pub struct TeamSecret {
    pub id: SecretId,
    pub team_id: TeamId,
    pub name: String,
    /// The only place it is ever sent.
    pub origin: String,
    pub secret: Vec<u8>,
    pub updated_at: Timestamp,
}

string_enum! {
    DestinationKind {
        Email = "email",
        Slack = "slack",
        Webhook = "webhook",
    }
}

/// Where a team's alerts are sent.
#[derive(Clone, Queryable, Insertable, AsChangeset, Identifiable)]
#[diesel(primary_key(team_id))]
pub struct AlertDestination {
    pub team_id: TeamId,
    pub kind: DestinationKind,
    /// What may be shown of the target.
    pub label: String,
    /// Addresses, a channel or a URL. Sealed, since a webhook's URL is often its credential.
    pub target: Vec<u8>,
}

/// A URL prefix at which a team's runs may report their results.
#[derive(Clone, Queryable, Insertable, AsChangeset, Identifiable)]
#[diesel(treat_none_as_null = true)]
pub struct CallbackEndpoint {
    pub id: CallbackEndpointId,
    pub team_id: TeamId,
    pub name: String,
    /// An origin and a path prefix.
    pub url: String,
    pub enabled: bool,
    pub accept_template_webhook_launches: bool,
    pub secret: Vec<u8>,
    pub previous_secret: Option<Vec<u8>>,
    pub previous_until: Option<Timestamp>,
    pub older_secrets: OlderSecrets,
    pub created_at: Timestamp,
}

impl CallbackEndpoint {
    /// The current secret, then those before it whose overlap lasts.
    pub fn secrets(&self, vault: &Vault, now: Timestamp) -> Result<Vec<Secret>> {
        let current = vault.unseal(self.id.as_str(), &self.secret)?;
        Ok([current].into_iter().chain(self.open_previous_secrets(vault, now)).collect())
    }
}

saved!(Command in commands, Integration in integrations, TeamSecret in team_secrets);
saved!(AlertDestination in alert_destinations, CallbackEndpoint in callback_endpoints);
deleted!(Command, Integration, TeamSecret, AlertDestination, CallbackEndpoint);
