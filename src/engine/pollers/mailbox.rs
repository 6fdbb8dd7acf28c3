//! Opening a mailbox with its stored credentials, renewing its tokens on the way.

use crate::clients::inbox::hosted::HostedMailbox;
use crate::clients::inbox::imap::Folder;
use crate::clients::inbox::oauth::{self, OAuthTokens};
use crate::domain::mail::account::{MailAccount, OAuthClient};
use crate::domain::polling::{PollError, PollErrorCode};
use crate::domain::secret::Secret;
use crate::engine::prelude::*;
use crate::store::models::{Mailbox, MailboxTokens};

/// An access token is renewed unless it outlasts a poll.
const MARGIN: Duration = Duration::from_mins(5);

/// A mailbox that is signed in to and ready to read.
pub enum OpenMailbox<'a> {
    Imap(Folder<'a>),
    Hosted(HostedMailbox),
}

pub async fn open<'a>(app_state: &AppState, mailbox: &'a Mailbox) -> Result<OpenMailbox<'a>, PollError> {
    let unseal = |sealed: &[u8]| app_state.vault.unseal(mailbox.id.as_str(), sealed);
    let secret = unseal(&mailbox.secret)?;
    if let MailAccount::Imap(imap) = &mailbox.account.0 {
        return Folder::open(imap, &secret).await.map(OpenMailbox::Imap);
    }
    let client = || mailbox.account.oauth().ok_or_else(|| Problem::not_found("OAuth client"));
    let id = mailbox.id.clone();
    let stored =
        app_state.store.read(move |conn| Ok(MailboxTokens::find(conn, &id)?)).await?.ok_or_else(|| {
            PollErrorCode::MailboxSignIn
                .because("Nobody has signed in to the mailbox yet. An admin can do that under Mailboxes.")
        })?;
    if let Some(access) =
        stored.access.as_ref().filter(|_| app_state.clock.now() + MARGIN < stored.expires_at)
    {
        match HostedMailbox::open(client()?, unseal(access)?).await {
            // It can be withdrawn before its time.
            Err(stall) if stall.code == PollErrorCode::MailboxSignIn => {}
            opened => return opened.map(OpenMailbox::Hosted),
        }
    }
    let access = renew(app_state, &client()?, &secret, stored).await?;
    HostedMailbox::open(client()?, access).await.map(OpenMailbox::Hosted)
}

async fn renew(
    app_state: &AppState,
    client: &OAuthClient,
    secret: &Secret,
    stored: MailboxTokens,
) -> Result<Secret, PollError> {
    let refresh = app_state.vault.unseal(stored.mailbox_id.as_str(), &stored.refresh)?;
    let issued = oauth::refresh(client, secret, &refresh).await?;
    let renewed =
        sealed(app_state, &stored.mailbox_id, &issued, issued.refresh.as_ref().unwrap_or(&refresh))?;
    app_state.store.write(move |conn| Ok(renewed.replace(conn, &stored)?)).await?;
    Ok(issued.access)
}

pub fn sealed(
    app_state: &AppState,
    mailbox: &MailboxId,
    issued: &OAuthTokens,
    refresh: &Secret,
) -> Result<MailboxTokens> {
    Ok(MailboxTokens {
        mailbox_id: mailbox.clone(),
        refresh: app_state.vault.seal(mailbox.as_str(), refresh)?,
        access: Some(app_state.vault.seal(mailbox.as_str(), &issued.access)?),
        expires_at: app_state.clock.now() + issued.lasts,
    })
}
