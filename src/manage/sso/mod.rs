//! Single sign-on: setting up the provider.

pub mod identities;
pub mod sign_in;

use super::prelude::*;
use crate::clients::oidc;
use crate::domain::sso::claims::MAX_GROUP_BYTES;
use crate::domain::sso::roles::{GroupRule, SsoRole};
use crate::domain::sso::{SsoConfig, secure_url};
use crate::store::sso::IdentityProvider;

/// The path of the redirect URI.
pub const CALLBACK: &str = "/login/sso/callback";
pub const DEFAULT_SCOPES: &str = "openid email profile";
pub const DEFAULT_GROUPS_CLAIM: &str = "groups";
pub const MAX_RULES: usize = 200;
const MAX_CREDENTIAL_BYTES: usize = 1000;

/// The single sign-on provider's settings.
#[derive(Debug, Clone, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct ProviderView {
    pub name: String,
    pub issuer: String,
    pub client_id: String,
    pub has_secret: bool,
    pub scopes: String,
    pub groups_claim: String,
    pub rules: Vec<GroupRule>,
    /// The URI to register with the provider.
    pub redirect_uri: String,
}

/// A request to set up the single sign-on provider.
#[derive(Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
pub struct ProviderDraft {
    /// What the sign-in button calls the provider.
    pub name: String,
    pub issuer: String,
    pub client_id: String,
    /// If this is left out, the stored secret is kept. A public client has none.
    pub client_secret: Option<Secret>,
    /// The scopes to ask for, separated by spaces.
    pub scopes: Option<String>,
    pub groups_claim: Option<String>,
    #[serde(default, deserialize_with = "super::or_default")]
    pub rules: Vec<GroupRule>,
}

fn view(tx: &Transaction<'_>, provider: &IdentityProvider) -> ProviderView {
    let SsoConfig { name, client_id, scopes, groups_claim, rules, .. } = provider.config.0.clone();
    ProviderView {
        name,
        issuer: provider.issuer.clone(),
        client_id,
        has_secret: provider.secret.is_some(),
        scopes: scopes.join(" "),
        groups_claim,
        rules,
        redirect_uri: tx.app_state.url(CALLBACK),
    }
}

pub fn missing() -> Problem {
    Code::NotFound.because("Single sign-on is not set up.")
}

pub fn get(caller: &Caller) -> TxFuture<'_, Option<ProviderView>> {
    caller.read(|tx| {
        tx.actor.require_admin()?;
        Ok(IdentityProvider::find(tx.conn)?.map(|provider| view(tx, &provider)))
    })
}

fn one_line(field: &str, typed: &str, most: usize) -> Result<String> {
    let line = typed.trim();
    match (1..=most).contains(&line.len()) && !line.contains(char::is_control) {
        true => Ok(line.to_owned()),
        false => Err(Code::InvalidRequest.at(field, format!("must be one line of 1 to {most} characters"))),
    }
}

fn scopes(typed: Option<&str>) -> Result<Vec<String>> {
    let typed = typed.filter(|typed| !typed.trim().is_empty()).unwrap_or(DEFAULT_SCOPES);
    let words = typed.split(|c: char| c.is_whitespace() || c == ',');
    let mut scopes = ["openid"].into_iter().chain(words).map(str::to_owned).collect();
    validate::tidy_list("scopes", &mut scopes)?;
    Ok(scopes)
}

fn rules(catalog: &Catalog, typed: Vec<GroupRule>) -> Result<Vec<GroupRule>> {
    if typed.len() > MAX_RULES {
        return Err(Code::InvalidRequest.at("rules", format!("must have at most {MAX_RULES} entries")));
    }
    let accept = |(index, rule): (usize, GroupRule)| {
        let refuse = |message: &str| Err(Code::InvalidRequest.at(&format!("rules[{index}].teamId"), message));
        match (rule.role, &rule.team_id) {
            (SsoRole::Admin, Some(_)) => refuse("must be left out for ADMIN"),
            (SsoRole::Lead | SsoRole::Member, None) => refuse("is required"),
            (_, Some(team)) if !catalog.teams.contains_key(team) => refuse("there is no such team"),
            _ => {
                let group = one_line(&format!("rules[{index}].group"), &rule.group, MAX_GROUP_BYTES)?;
                Ok(GroupRule { group, ..rule })
            }
        }
    };
    typed.into_iter().enumerate().map(accept).collect()
}

/// Saves the provider, after asking the issuer for its endpoints. The rules apply at once, to the groups that people
/// had at their last sign-in.
pub async fn put(caller: &Caller, draft: ProviderDraft) -> Result<ProviderView> {
    caller.actor().await?.require_admin()?;
    let name = validate::name("name", &draft.name)?;
    let url = secure_url(draft.issuer.trim()).map_err(|fault| Code::InvalidRequest.at("issuer", fault))?;
    let client_id = one_line("clientId", &draft.client_id, MAX_CREDENTIAL_BYTES)?;
    let secret = draft.client_secret.filter(|secret| !secret.expose().trim().is_empty());
    let secret = secret.map(|secret| one_line("clientSecret", secret.expose(), MAX_CREDENTIAL_BYTES));
    let secret = secret.transpose()?.map(Secret::new);
    let scopes = scopes(draft.scopes.as_deref())?;
    let claim = draft.groups_claim.filter(|claim| !claim.trim().is_empty());
    let groups_claim = validate::name("groupsClaim", claim.as_deref().unwrap_or(DEFAULT_GROUPS_CLAIM))?;
    let discovered = oidc::discover(url.as_str()).await;
    let (issuer, endpoints) = discovered.map_err(|fault| Code::InvalidRequest.at("issuer", fault.message))?;

    caller
        .configure(move |tx| {
            tx.actor.require_admin()?;
            let rules = rules(tx.catalog, draft.rules)?;
            let before = IdentityProvider::find(tx.conn)?;
            let same_issuer = before.as_ref().filter(|before| before.issuer == issuer);
            let sealed = match &secret {
                Some(secret) => Some(tx.app_state.vault.seal(&issuer, secret)?),
                None => {
                    let stored = before.as_ref().and_then(|before| before.secret.clone());
                    if stored.is_some()
                        && same_issuer.is_none_or(|before| before.config.client_id != client_id)
                    {
                        let again = "must be given again, since the issuer or the client has changed";
                        return Err(Code::InvalidRequest.at("clientSecret", again));
                    }
                    stored
                }
            };
            match same_issuer {
                Some(_) => identities::apply_to_all(tx, &rules)?,
                // Another issuer's subjects are other people.
                None => identities::unlink_all(tx)?,
            }
            let config = Json(SsoConfig { name, client_id, scopes, groups_claim, rules, endpoints });
            let provider = IdentityProvider { issuer, config, secret: sealed };
            provider.save(tx.conn)?;

            let (before, after) = (before.map(|before| view(tx, &before)), view(tx, &provider));
            let subject = (AuditKind::SingleSignOn, "sso", after.name.as_str());
            tx.audit(
                if before.is_some() { AuditAction::Update } else { AuditAction::Create },
                subject,
                &before,
                &after,
            )?;
            if before.is_some() && secret.is_some() {
                tx.audit(AuditAction::ReplaceSecret, subject, (), ())?;
            }
            Ok(after)
        })
        .await
}

/// Removes the provider. Users stay, without the roles that their groups gave them.
pub fn delete(caller: &Caller) -> TxFuture<'_, ()> {
    caller.configure(|tx| {
        tx.actor.require_admin()?;
        let provider = IdentityProvider::find(tx.conn)?.ok_or_else(missing)?;
        identities::unlink_all(tx)?;
        IdentityProvider::delete(tx.conn)?;
        tx.audit(
            AuditAction::Delete,
            (AuditKind::SingleSignOn, "sso", &provider.config.name),
            view(tx, &provider),
            (),
        )
    })
}
