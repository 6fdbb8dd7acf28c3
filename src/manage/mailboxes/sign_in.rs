//! An admin's sign-in to Gmail or Outlook. What must be remembered meanwhile travels sealed in `state`.

use std::time::Duration;

use base64::Engine;
use base64::engine::general_purpose::URL_SAFE_NO_PAD;

use super::{managed, poll_again};
use crate::clients::inbox::oauth;
use crate::domain::mail::account::OAuthClient;
use crate::domain::text::digest;
use crate::engine::pollers::mailbox::sealed;
use crate::manage::prelude::*;
use crate::store::models::Mailbox;

/// The path of the redirect URI.
pub const CALLBACK: &str = "/mailboxes/callback";
const STATE_LIFETIME: Duration = Duration::from_mins(15);

/// The contents of OAuth's `state` parameter.
#[derive(Serialize, Deserialize)]
struct SignInState {
    mailbox: MailboxId,
    /// A digest of the OAuth client and its addresses when the sign-in began.
    address: String,
    verifier: String,
    until: Timestamp,
}

/// A state can be unsealed only for the admin who began it, so nobody can have another finish their sign-in.
fn sealing_context(tx: &Transaction<'_>) -> String {
    format!("mailbox sign-in by {}", tx.actor.name())
}

fn client(mailbox: &Mailbox) -> Result<OAuthClient> {
    mailbox
        .account
        .oauth()
        .ok_or_else(|| Code::Conflict.because("An IMAP mailbox signs in with its password."))
}

fn stale() -> Problem {
    Code::InvalidRequest.because(
        "This sign-in has expired, was begun by someone else, or its mailbox has changed. Sign in again.",
    )
}

pub fn consent_url(caller: &Caller, id: MailboxId) -> TxFuture<'_, String> {
    caller.read(move |tx| {
        let (mailbox, verifier) = (managed(tx, &id)?, Secret::generate(""));
        let state = SignInState {
            mailbox: id,
            address: digest(mailbox.account.address()),
            verifier: verifier.expose().to_owned(),
            until: tx.now + STATE_LIFETIME,
        };
        let state = tx.app_state.vault.seal(&sealing_context(tx), &Secret::new(json!(state).to_string()))?;
        let redirect = tx.app_state.url(CALLBACK);
        Ok(oauth::consent_url(&client(mailbox)?, &redirect, &URL_SAFE_NO_PAD.encode(state), &verifier))
    })
}

fn unchanged<'a>(tx: &Transaction<'a>, state: &SignInState) -> Result<&'a Mailbox> {
    let mailbox = managed(tx, &state.mailbox)?;
    (digest(mailbox.account.address()) == state.address).then_some(mailbox).ok_or_else(stale)
}

pub async fn finish_sign_in(caller: &Caller, state: String, code: Secret) -> Result<MailboxId> {
    let begun = caller.read(move |tx| {
        tx.actor.require_admin()?;
        let sealed = URL_SAFE_NO_PAD.decode(state).unwrap_or_default();
        let opened = tx.app_state.vault.unseal(&sealing_context(tx), &sealed).ok();
        let state = opened.and_then(|state| serde_json::from_str::<SignInState>(state.expose()).ok());
        let state = state.filter(|state| tx.now < state.until).ok_or_else(stale)?;
        Ok((unchanged(tx, &state)?.clone(), state))
    });
    let ((mailbox, state), app_state) = (begun.await?, &caller.engine.app_state);
    let (client, secret) = (client(&mailbox)?, app_state.vault.unseal(mailbox.id.as_str(), &mailbox.secret)?);
    let (redirect, verifier) = (app_state.url(CALLBACK), Secret::new(&state.verifier));
    let issued = oauth::exchange(&client, &secret, &code, &redirect, &verifier).await;
    let issued = issued.map_err(|stall| Code::InvalidRequest.because(stall.reason))?;
    let refresh = issued.refresh.as_ref().ok_or_else(|| {
        let vendor = client.vendor;
        Code::InvalidRequest.because(format!(
            "{vendor} gave no lasting access. Allow the client offline access, and sign in again."
        ))
    })?;
    let tokens = sealed(app_state, &mailbox.id, &issued, refresh)?;
    caller
        .write(move |tx| {
            let mailbox = unchanged(tx, &state)?;
            tokens.save(tx.conn)?;
            poll_again(tx, &mailbox.id)?;
            tx.audit(AuditAction::SignIn, (AuditKind::Mailbox, mailbox.id.as_str(), &mailbox.name), (), ())?;
            Ok(state.mailbox)
        })
        .await
}
