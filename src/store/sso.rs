//! The identity provider, and who each user is there.

use super::models::User;
use super::prelude::*;
use super::schema::{identities, identity_providers};
use crate::domain::sso::SsoConfig;
use crate::domain::sso::roles::GroupRole;

/// The OpenID Connect provider that people sign in through.
#[derive(Clone, Queryable, Insertable)]
pub struct IdentityProvider {
    /// The issuer, exactly as its tokens spell it.
    pub issuer: String,
    pub config: Json<SsoConfig>,
    /// The client secret, sealed for the issuer. A public client has none.
    pub secret: Option<Vec<u8>>,
}

impl IdentityProvider {
    pub fn find(conn: &mut Conn) -> QueryResult<Option<Self>> {
        Ok(on!(conn, |conn| identity_providers::table.load(conn))?.pop())
    }

    /// Saves this provider in place of any other.
    pub fn save(&self, conn: &mut Conn) -> QueryResult<()> {
        Self::delete(conn)?;
        on!(conn, |conn| diesel::insert_into(identity_providers::table).values(self).execute(conn).map(drop))
    }

    pub fn delete(conn: &mut Conn) -> QueryResult<()> {
        on!(conn, |conn| diesel::delete(identity_providers::table).execute(conn).map(drop))
    }
}

impl User {
    /// A user who was added for single sign-on has no password.
    pub fn has_password(&self) -> bool {
        !self.password_hash.is_empty()
    }
}

/// A user's account at the identity provider.
#[derive(Debug, Clone, Queryable, Insertable)]
#[diesel(table_name = identities)]
pub struct Identity {
    pub user_id: UserId,
    pub subject: String,
    /// As of the last sign-in.
    pub group_names: Json<Vec<String>>,
    pub loans: Json<Vec<GroupRole>>,
    pub signed_in_at: Timestamp,
}

impl Identity {
    pub fn all(conn: &mut Conn) -> QueryResult<Vec<Self>> {
        on!(conn, |conn| identities::table.load(conn))
    }

    pub fn of_user(conn: &mut Conn, user: &UserId) -> QueryResult<Option<Self>> {
        on!(conn, |conn| identities::table.find(user).get_result(conn).optional())
    }

    pub fn of_subject(conn: &mut Conn, subject: &str) -> QueryResult<Option<Self>> {
        on!(conn, |conn| identities::table
            .filter(identities::subject.eq(subject))
            .get_result(conn)
            .optional())
    }

    pub fn save(&self, conn: &mut Conn) -> QueryResult<()> {
        self.delete(conn)?;
        on!(conn, |conn| diesel::insert_into(identities::table).values(self).execute(conn).map(drop))
    }

    pub fn delete(&self, conn: &mut Conn) -> QueryResult<()> {
        on!(conn, |conn| diesel::delete(identities::table.find(&self.user_id)).execute(conn).map(drop))
    }
}
