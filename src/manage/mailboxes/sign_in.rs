//! An admin's sign-in to Gmail or Outlook. What must be remembered meanwhile travels sealed in `state`.

use std::time::Duration;

use base64::Engine;
use base64::engine::general_purpose::URL_SAFE_NO_PAD;
use serde::{Deserialize, Serialize};
use serde_json::json;

use super::{managed, poll_again};
use crate::clients::inbox::oauth;
use crate::domain::ids::MailboxId;
use crate::domain::mail::account::OAuthClient;
use crate::domain::problem::{Code, Problem};
use crate::domain::secret::Secret;
use crate::domain::text::digest;
use crate::domain::time::Timestamp;
use crate::engine::pollers::mailbox::sealed;
use crate::manage::{Caller, Transaction};
use crate::store::models::Mailbox;

/// The path of the redirect URI.
pub const CALLBACK: &str = "/mailboxes/callback";
const LASTS: Duration = Duration::from_mins(15);

#[derive(Serialize, Deserialize)]
struct State {
    mailbox: MailboxId,
    /// A digest of the client and its addresses as they were.
    address: String,
    verifier: String,
    until: Timestamp,
}

/// A state opens only for the admin it was made for, so nobody can have another finish their sign-in.
fn holder(tx: &Transaction<'_>) -> String {
    format!("mailbox sign-in by {}", tx.actor.name())
}

fn client(mailbox: &Mailbox) -> Result<OAuthClient, Problem> {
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

pub async fn consent_url(caller: &Caller, id: MailboxId) -> Result<String, Problem> {
    caller
        .read(move |tx| {
            let (mailbox, verifier) = (managed(tx, &id)?, Secret::generate(""));
            let state = State {
                mailbox: id,
                address: digest(mailbox.account.address()),
                verifier: verifier.expose().to_owned(),
                until: tx.now + LASTS,
            };
            let state = tx.app_state.vault.seal(&holder(tx), &Secret::new(json!(state).to_string()))?;
            let redirect = tx.app_state.url(CALLBACK);
            Ok(oauth::consent_url(&client(mailbox)?, &redirect, &URL_SAFE_NO_PAD.encode(state), &verifier))
        })
        .await
}

fn unchanged<'a>(tx: &Transaction<'a>, state: &State) -> Result<&'a Mailbox, Problem> {
    let mailbox = managed(tx, &state.mailbox)?;
    (digest(mailbox.account.address()) == state.address).then_some(mailbox).ok_or_else(stale)
}

pub async fn finish_sign_in(caller: &Caller, state: String, code: Secret) -> Result<MailboxId, Problem> {
    let begun = caller.read(move |tx| {
        tx.actor.require_admin()?;
        let sealed = URL_SAFE_NO_PAD.decode(state).unwrap_or_default();
        let opened = tx.app_state.vault.unseal(&holder(tx), &sealed).ok();
        let state = opened.and_then(|state| serde_json::from_str::<State>(state.expose()).ok());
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
        .act(move |tx| {
            let mailbox = unchanged(tx, &state)?;
            tokens.save(tx.conn)?;
            poll_again(tx, &mailbox.id)?;
            tx.audit("sign in", ("Mailbox", mailbox.id.as_str(), &mailbox.name), (), ())?;
            Ok(state.mailbox)
        })
        .await
}
