//! Sign-ins, API tokens and one-time links. Only a hash of each is kept.

use super::prelude::*;
use super::schema::tokens;
use crate::domain::secret::Secret;
use crate::domain::string_enum::string_enum;

string_enum! {
    TokenKind {
        Session = "SESSION",
        Api = "API",
        /// The link that creates the first admin.
        Setup = "SETUP",
        /// A link that signs its user in once.
        SignIn = "SIGN_IN",
    }
}

/// The hash of a session, an API token or a one-time link.
#[derive(Debug, Clone, Queryable, Selectable, Insertable)]
pub struct Token {
    pub id: TokenId,
    pub kind: TokenKind,
    pub user_id: Option<UserId>,
    pub name: String,
    pub hash: String,
    pub created_at: Timestamp,
    pub expires_at: Option<Timestamp>,
}

impl Token {
    pub fn insert(&self, conn: &mut Conn) -> QueryResult<()> {
        on!(conn, |conn| diesel::insert_into(tokens::table).values(self).execute(conn).map(drop))
    }

    pub fn find(
        conn: &mut Conn,
        kind: TokenKind,
        secret: &Secret,
        now: Timestamp,
    ) -> QueryResult<Option<Self>> {
        let query = tokens::table.filter(tokens::hash.eq(secret.hash())).filter(tokens::kind.eq(kind));
        let token: Option<Self> = on!(conn, |conn| query.first(conn).optional())?;
        Ok(token.filter(|token| token.expires_at.is_none_or(|expiry| now < expiry)))
    }

    pub fn of_user(conn: &mut Conn, user: &UserId, kind: TokenKind) -> QueryResult<Vec<Self>> {
        let query = tokens::table
            .filter(tokens::user_id.eq(user))
            .filter(tokens::kind.eq(kind))
            .order(tokens::id.desc());
        on!(conn, |conn| query.load(conn))
    }

    /// Says whether this call was the one that removed it, which is what makes a link work once.
    pub fn delete(&self, conn: &mut Conn) -> QueryResult<bool> {
        on!(conn, |conn| diesel::delete(tokens::table.find(&self.id)).execute(conn).map(|rows| rows > 0))
    }

    pub fn end_sign_ins(conn: &mut Conn, user: &UserId) -> QueryResult<()> {
        let sign_ins = tokens::table.filter(tokens::user_id.eq(user)).filter(tokens::kind.ne(TokenKind::Api));
        on!(conn, |conn| diesel::delete(sign_ins).execute(conn).map(drop))
    }

    pub fn end_setup_links(conn: &mut Conn) -> QueryResult<()> {
        on!(conn, |conn| diesel::delete(tokens::table.filter(tokens::kind.eq(TokenKind::Setup)))
            .execute(conn)
            .map(drop))
    }
}
