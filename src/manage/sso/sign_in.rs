//! Signing in through the provider.

use std::net::IpAddr;
use std::sync::Arc;
use std::time::Duration;

use super::identities::{self, Admins};
use super::{CALLBACK, missing};
use crate::clients::oidc::SignInFlow;
use crate::domain::sso::claims::{ExpectedClaims, SsoUser};
use crate::domain::sso::roles;
use crate::domain::text::clip;
use crate::engine::Engine;
use crate::manage::prelude::*;
use crate::manage::{access, users};
use crate::policy::permissions::Actor;
use crate::store::models::User;
use crate::store::sso::{Identity, IdentityProvider};
use crate::store::tokens::{Token, TokenKind};

const ATTEMPT_LASTS: Duration = Duration::from_mins(15);
/// A session is short, since only a sign-in reveals that someone has left a group or the company.
const SIGN_IN_LASTS: Duration = Duration::from_hours(12);
const TRIES_PER_ADDRESS: u32 = 120;

/// A sign-in in progress, which the browser keeps in its sealed cookie while it is at the provider.
#[derive(Serialize, Deserialize, schemars::JsonSchema)]
pub struct SsoAttempt {
    issuer: String,
    state: String,
    nonce: String,
    verifier: String,
    until: Timestamp,
}

/// The parameters with which the provider sent the browser back. One that it left out is empty.
pub struct SsoCallback<'a> {
    pub state: &'a str,
    pub code: Secret,
    pub issuer: &'a str,
    pub error: &'a str,
    pub error_description: &'a str,
}

async fn provider(engine: &Engine) -> Result<Option<IdentityProvider>> {
    engine.app_state.store.read(|conn| Ok(IdentityProvider::find(conn)?)).await
}

pub async fn provider_name(engine: &Engine) -> Result<Option<String>> {
    Ok(provider(engine).await?.map(|provider| provider.config.0.name))
}

/// Begins a sign-in, and returns the URL to send the browser to.
pub async fn begin(engine: &Engine) -> Result<(String, SsoAttempt)> {
    let IdentityProvider { issuer, config, .. } = provider(engine).await?.ok_or_else(missing)?;
    let [state, nonce, verifier] = [(); 3].map(|()| Secret::generate(""));
    let flow = SignInFlow { config: &config, redirect: &engine.app_state.url(CALLBACK), verifier: &verifier };
    let url = flow.authorization_url(&state, &nonce);
    let [state, nonce, verifier] = [state, nonce, verifier].map(|secret| secret.expose().to_owned());
    Ok((
        url,
        SsoAttempt { issuer, state, nonce, verifier, until: engine.app_state.clock.now() + ATTEMPT_LASTS },
    ))
}

/// Returns the new sign-in's secret.
pub async fn finish(
    engine: Arc<Engine>,
    attempt: Option<SsoAttempt>,
    callback: SsoCallback<'_>,
    client: Option<IpAddr>,
) -> Result<Secret> {
    let (app_state, provider) = (engine.app_state.clone(), provider(&engine).await?.ok_or_else(missing)?);
    let now = app_state.clock.now();
    let is_answered = |attempt: &SsoAttempt| {
        Secret::new(&attempt.state).is(callback.state)
            && now < attempt.until
            && attempt.issuer == provider.issuer
            && (callback.issuer.is_empty() || callback.issuer == provider.issuer)
    };
    let attempt = attempt.filter(is_answered).ok_or_else(|| {
        Code::InvalidRequest.because("This sign-in took too long, or was begun somewhere else. Try again.")
    })?;
    if !callback.error.is_empty() {
        let said = [callback.error, callback.error_description].join(" ");
        let (name, said) = (&provider.config.name, clip(said.trim().trim_end_matches('.'), 300));
        return Err(Code::Forbidden.because(format!("{name} did not sign you in: {said}.")));
    }
    engine.rates.take(&format!("sso {client:?}"), TRIES_PER_ADDRESS, "sign-ins from this address")?;

    let (config, issuer) = (&provider.config.0, provider.issuer.as_str());
    let secret = provider.secret.as_ref().map(|sealed| app_state.vault.unseal(issuer, sealed)).transpose()?;
    let (nonce, verifier) = (Secret::new(attempt.nonce), Secret::new(attempt.verifier));
    let flow = SignInFlow { config, redirect: &app_state.url(CALLBACK), verifier: &verifier };
    let expected = ExpectedClaims { issuer, client_id: &config.client_id, nonce: &nonce, now };
    let person = flow.redeem(secret.as_ref(), &callback.code, &expected).await.map_err(|fault| {
        tracing::warn!(%fault, "a single sign-on failed");
        Code::HostUnavailable.because(fault.message)
    })?;
    Caller::operator(engine).configure(move |tx| admit(tx, &attempt.issuer, person)).await
}

fn admit(tx: &mut Transaction<'_>, issuer: &str, person: SsoUser) -> Result<Secret> {
    let provider = IdentityProvider::find(tx.conn)?.filter(|provider| provider.issuer == issuer);
    let config = provider.ok_or_else(missing)?.config.0;
    let groups = person.groups.clone().unwrap_or_default();
    let earned = roles::earned(&config.rules, &groups);
    let (user, loans) = match Identity::of_subject(tx.conn, &person.subject)? {
        Some(known) => (tx.catalog.user(&known.user_id)?.clone(), known.loans),
        None => (link(tx, &config.name, &person, !earned.is_empty())?, Json(Vec::new())),
    };
    tx.actor = Actor::of(tx.catalog, &user);
    let mut identity = Identity {
        user_id: user.id.clone(),
        subject: person.subject,
        group_names: Json(groups),
        loans,
        signed_in_at: tx.now,
    };
    let mut admins = Admins::of(tx.catalog);
    identities::apply(tx, &mut admins, &user, &mut identity, &earned)?;
    identity.save(tx.conn)?;
    let (now, lasts) = (tx.now, Some(SIGN_IN_LASTS));
    Ok(access::issue(tx.conn, TokenKind::Session, Some(&user.id), "", now, lasts)?.1)
}

/// Finds or creates the user at someone's first sign-in. Only here is an address used, and only a verified one, or an
/// account could be made in the name of someone whom a lead then adds to a team.
fn link(tx: &mut Transaction<'_>, provider: &str, person: &SsoUser, has_role: bool) -> Result<User> {
    let refuse = |detail: String| {
        tracing::info!(subject = person.subject, reason = detail, "a single sign-on was refused");
        Err(Code::Forbidden.because(detail))
    };
    let Some(email) = person.email.clone() else {
        return refuse(format!(
            "{provider} gave no email address for you. An admin can add the email scope."
        ));
    };
    if !person.is_verified {
        return refuse(format!("{provider} has not verified that {email} is yours. Verify it there first."));
    }
    let (user, action) = match users::with_email(tx.catalog, &email) {
        Ok(user) if Identity::of_user(tx.conn, &user.id)?.is_some() => {
            return refuse(format!(
                "{email} is linked to another account at {provider}. An admin can unlink it under Users."
            ));
        }
        Ok(user) => {
            Token::end_sign_ins(tx.conn, &user.id)?;
            (user.clone(), AuditAction::LinkSingleSignOn)
        }
        Err(_) if has_role => {
            let (id, created_at) = (UserId::new(tx.now), tx.now);
            let user = User { id, email, password_hash: String::new(), admin: false, created_at };
            user.save(tx.conn)?;
            (user, AuditAction::Create)
        }
        Err(_) => {
            return refuse(format!(
                "{email} has no account here, and is in no group that gives one. Ask an admin to add you."
            ));
        }
    };
    tx.actor = Actor::of(tx.catalog, &user);
    let after = json!({ "provider": provider, "subject": person.subject });
    tx.audit(action, (AuditKind::User, user.id.as_str(), user.email.as_str()), (), after)?;
    Ok(user)
}
