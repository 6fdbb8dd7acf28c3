//! Personal API tokens. A token acts as its user, with the roles they have at the time of each call.

use super::access;
use super::endpoints::WithSecret;
use super::prelude::*;
use crate::store::tokens::{Token, TokenKind};

const MAX_TOKENS: usize = 100;

#[derive(Debug, Clone, Serialize, schemars::JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct TokenView {
    pub id: TokenId,
    pub name: String,
    pub created_at: Timestamp,
}

#[derive(Debug, Deserialize, schemars::JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct NewToken {
    pub name: String,
}

fn view(token: &Token) -> TokenView {
    TokenView { id: token.id.clone(), name: token.name.clone(), created_at: token.created_at }
}

fn callers_tokens(tx: &mut Transaction<'_>) -> Result<(UserId, Vec<Token>)> {
    let (user, _) = tx.actor.user.clone().ok_or_else(|| Problem::not_found("user"))?;
    Ok((user.clone(), Token::of_user(tx.conn, &user, TokenKind::Api)?))
}

/// Lists the caller's tokens, newest first.
pub fn list(caller: &Caller) -> TxFuture<'_, Vec<TokenView>> {
    caller.read(|tx| Ok(callers_tokens(tx)?.1.iter().map(view).collect()))
}

pub fn create(caller: &Caller, new: NewToken) -> TxFuture<'_, WithSecret<TokenView>> {
    caller.configure(move |tx| {
        let (user, tokens) = callers_tokens(tx)?;
        if tokens.len() >= MAX_TOKENS {
            return Err(
                Code::Conflict.because(format!("A user may have {MAX_TOKENS} tokens. Revoke one first."))
            );
        }
        let name = validate::name("name", &new.name)?;
        let (token, secret) = access::issue(tx.conn, TokenKind::Api, Some(&user), &name, tx.now, None)?;
        tx.audit(AuditAction::Create, (AuditKind::ApiToken, token.id.as_str(), &token.name), (), ())?;
        Ok(WithSecret { item: view(&token), secret: Some(secret) })
    })
}

pub fn revoke(caller: &Caller, id: TokenId) -> TxFuture<'_, ()> {
    caller.configure(move |tx| {
        let token = callers_tokens(tx)?
            .1
            .into_iter()
            .find(|token| token.id == id)
            .ok_or_else(|| Problem::not_found("token"))?;
        token.delete(tx.conn)?;
        tx.audit(AuditAction::Delete, (AuditKind::ApiToken, id.as_str(), &token.name), (), ())
    })
}
