//! Signing in to Google or Microsoft: the authorization code flow with PKCE, and refreshing.

use reqwest::header::CONTENT_TYPE;

use super::hosted::{client, send};
use super::unavailable;
use crate::clients::oidc::{authorization_query, form};
use crate::clients::prelude::*;
use crate::domain::mail::account::{MailProvider, OAuthClient};
use crate::domain::polling::{PollError, PollErrorCode};

pub struct OAuthTokens {
    pub access: Secret,
    pub lasts: Duration,
    /// Microsoft replaces it at each use; Google gives one at the sign-in only.
    pub refresh: Option<Secret>,
}

/// Returns the URL at which the admin gives consent.
pub fn consent_url(oauth: &OAuthClient, redirect: &str, state: &str, verifier: &Secret) -> String {
    let query = authorization_query(&oauth.id, redirect, &oauth.scope, &[("state", state)], verifier);
    let prompt = match oauth.provider {
        // Without both, Google gives a refresh token only the first time.
        MailProvider::Gmail => "access_type=offline&prompt=consent",
        _ => "prompt=select_account",
    };
    format!("{}?{query}&{prompt}", oauth.authorize_url)
}

pub async fn exchange(
    oauth: &OAuthClient,
    secret: &Secret,
    code: &Secret,
    redirect: &str,
    verifier: &Secret,
) -> Result<OAuthTokens, PollError> {
    let grant = [
        ("grant_type", "authorization_code"),
        ("code", code.expose()),
        ("redirect_uri", redirect),
        ("code_verifier", verifier.expose()),
    ];
    request(oauth, secret, &grant).await
}

pub async fn refresh(oauth: &OAuthClient, secret: &Secret, token: &Secret) -> Result<OAuthTokens, PollError> {
    request(oauth, secret, &[("grant_type", "refresh_token"), ("refresh_token", token.expose())]).await
}

async fn request(
    oauth: &OAuthClient,
    secret: &Secret,
    grant: &[(&str, &str)],
) -> Result<OAuthTokens, PollError> {
    let form = form(&[grant, &[("client_id", &oauth.id), ("client_secret", secret.expose())]].concat());
    let request = client()?.post(&oauth.token_url).header(CONTENT_TYPE, "application/x-www-form-urlencoded");
    let answer = send(oauth.vendor, request.body(form)).await?;
    let (body, vendor) = (answer.json(), oauth.vendor);
    let token = |name: &str| body[name].as_str().filter(|token| !token.is_empty()).map(Secret::new);
    match (answer.status, token("access_token"), quote(&plain(&body["error"]), Some(secret)).as_str()) {
        (200, Some(access), _) => Ok(OAuthTokens {
            lasts: Duration::from_secs(plain(&body["expires_in"]).parse().unwrap_or(0)),
            refresh: token("refresh_token"),
            access,
        }),
        (400 | 401, _, "invalid_grant" | "interaction_required") => Err(PollErrorCode::MailboxSignIn.because(format!(
            "{vendor} no longer accepts the sign-in, which was revoked or has expired. An admin can sign in again under Mailboxes."
        ))),
        (400 | 401, _, error) => Err(PollErrorCode::MailboxSignIn.because(format!(
            "{vendor} refused the OAuth client ({error}). An admin can correct the mailbox's client id and secret."
        ))),
        (status, ..) => Err(unavailable(format!("{vendor} answered {status} and gave no access token."))),
    }
}
