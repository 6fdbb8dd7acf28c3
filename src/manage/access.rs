//! Authentication: passwords, sessions, API tokens and one-time links.

use std::net::IpAddr;
use std::sync::Arc;
use std::time::Duration;

use super::prelude::*;
use super::sso::identities;
use super::{passwords, users};
use crate::domain::account::Email;
use crate::domain::time::DAY;
use crate::engine::Engine;
use crate::store::catalog::CatalogLock;
use crate::store::models::User;
use crate::store::tokens::{Token, TokenKind};
use crate::store::{Conn, QueryResult};

pub const SIGN_IN_LASTS: Duration = Duration::from_hours(14 * 24);
const TRIES_PER_ACCOUNT: u32 = 10;
const TRIES_PER_ADDRESS: u32 = 30;

/// Starts a session of the usual length, and returns its secret.
pub(super) fn start_session(conn: &mut Conn, user: Option<&UserId>, now: Timestamp) -> Result<Secret> {
    Ok(issue(conn, TokenKind::Session, user, "", now, Some(SIGN_IN_LASTS))?.1)
}

pub(super) fn issue(
    conn: &mut Conn,
    kind: TokenKind,
    user: Option<&UserId>,
    name: &str,
    now: Timestamp,
    lasts: Option<Duration>,
) -> QueryResult<(Token, Secret)> {
    let secret = Secret::generate(if kind == TokenKind::Api { "sg_" } else { "" });
    let token = Token {
        id: TokenId::new(now),
        kind,
        user_id: user.cloned(),
        name: name.to_owned(),
        hash: secret.hash(),
        created_at: now,
        expires_at: lasts.map(|lasts| now + lasts),
    };
    token.insert(conn).map(|()| (token, secret))
}

/// Returns the caller who holds this session or API token.
pub async fn authenticate(engine: Arc<Engine>, kind: TokenKind, secret: Secret) -> Result<Caller> {
    let now = engine.app_state.clock.now();
    let token = engine.app_state.store.read(move |conn| Ok(Token::find(conn, kind, &secret, now)?)).await?;
    let user = token
        .and_then(|token| token.user_id)
        .ok_or_else(|| Code::Unauthenticated.because("The token is not valid, or has ended."))?;
    Ok(Caller::new(engine, Some(user)))
}

pub(super) fn throttle(engine: &Engine, email: &str) -> Result<()> {
    engine.rates.take(&format!("account {email}"), TRIES_PER_ACCOUNT, "password attempts for this account")
}

/// Returns the new sign-in's secret.
pub async fn sign_in(
    engine: &Engine,
    email: &str,
    password: Secret,
    client: Option<IpAddr>,
) -> Result<Secret> {
    let wrong = || Code::Unauthenticated.because("The email address or the password is wrong.");
    engine.rates.take(
        &format!("address {client:?}"),
        TRIES_PER_ADDRESS,
        "sign-in attempts from this address",
    )?;
    let email: Email = email.parse().map_err(|_| wrong())?;
    throttle(engine, email.as_str())?;
    let (store, now) = (engine.app_state.store.clone(), engine.app_state.clock.now());
    let user = store.catalog(Duration::ZERO).await?.users.values().find(|user| user.email == email).cloned();
    let user = user.filter(User::has_password);
    let right = passwords::verify(password, user.as_ref().map(|user| user.password_hash.clone())).await?;
    let user = user.filter(|_| right).ok_or_else(wrong)?;
    let start = move |conn: &mut Conn| {
        // A password changed while this one was being checked must end this sign-in too.
        let catalog = store.catalog_at(conn, CatalogLock::Shared)?;
        let current = catalog.users.get(&user.id).filter(|row| row.password_hash == user.password_hash);
        let current = current.ok_or_else(wrong)?;
        if !identities::may_use_password(conn, current)? {
            return Err(Code::Unauthenticated.because("This account signs in with single sign-on."));
        }
        start_session(conn, Some(&user.id), now)
    };
    engine.app_state.store.write(start).await
}

pub async fn sign_out(engine: &Engine, session: Secret) -> Result<()> {
    let now = engine.app_state.clock.now();
    let end = move |conn: &mut Conn| match Token::find(conn, TokenKind::Session, &session, now)? {
        Some(token) => Ok(token.delete(conn).map(drop)?),
        None => Ok(()),
    };
    engine.app_state.store.write(end).await
}

fn has_admin(catalog: &Catalog) -> bool {
    catalog.users.values().any(|user| user.admin)
}

pub async fn needs_setup(engine: &Engine) -> Result<bool> {
    Ok(!has_admin(&*engine.app_state.store.catalog(Duration::ZERO).await?))
}

/// Issues the link that creates the first admin, unless there is an admin already.
pub async fn setup_link(engine: &Engine) -> Result<Option<String>> {
    if !needs_setup(engine).await? {
        return Ok(None);
    }
    let now = engine.app_state.clock.now();
    let (_, secret) = engine
        .app_state
        .store
        .write(move |conn| Ok(issue(conn, TokenKind::Setup, None, "", now, Some(DAY))?))
        .await?;
    Ok(Some(engine.app_state.url(format_args!("/setup?token={}", secret.expose()))))
}

fn spent_link() -> Problem {
    Code::NotFound.because("This link has been used or has expired.")
}

pub async fn check_link(engine: &Engine, kind: TokenKind, link: Secret) -> Result<()> {
    let (store, now) = (&engine.app_state.store, engine.app_state.clock.now());
    store.read(move |conn| Token::find(conn, kind, &link, now)?.map(drop).ok_or_else(spent_link)).await
}

/// Creates the first admin, as lead of the first team, and returns their sign-in's secret.
pub async fn set_up(engine: Arc<Engine>, link: Secret, email: Email, password: Secret) -> Result<Secret> {
    check_link(&engine, TokenKind::Setup, link).await?;
    let hash = passwords::hash("password", password).await?;
    Caller::operator(engine)
        .configure(move |tx| {
            if has_admin(tx.catalog) {
                return Err(spent_link());
            }
            let user = users::insert(tx, email, hash, true)?;
            start_session(tx.conn, Some(&user.id), tx.now)
        })
        .await
}

/// Issues a link that signs a user in once, without their password.
pub fn sign_in_link(caller: &Caller, user: UserId) -> TxFuture<'_, String> {
    caller.configure(move |tx| {
        tx.actor.require_admin()?;
        let user = &tx.catalog.user(&user)?.id;
        let (_, secret) = issue(tx.conn, TokenKind::SignIn, Some(user), "", tx.now, Some(DAY))?;
        Ok(tx.app_state.url(format_args!("/login/link?token={}", secret.expose())))
    })
}

/// Spends a sign-in link and returns the new sign-in's secret.
pub async fn follow_link(engine: &Engine, link: Secret) -> Result<Secret> {
    let now = engine.app_state.clock.now();
    let follow = move |conn: &mut Conn| match Token::find(conn, TokenKind::SignIn, &link, now)? {
        Some(token) if token.delete(conn)? => start_session(conn, token.user_id.as_ref(), now),
        _ => Err(spent_link()),
    };
    engine.app_state.store.write(follow).await
}
