//! Registered repositories, and the teams they are shared with.

use diesel::prelude::*;

use super::{deleted, saved};
use crate::domain::ids::{ConnectionId, TeamId};
use crate::domain::keys::OwnerKey;
use crate::domain::time::Timestamp;
use crate::store::Conn;
use crate::store::conn::on;
use crate::store::schema::{connections, shares};

#[derive(Debug, Clone, Queryable, Insertable, AsChangeset, Identifiable)]
#[diesel(treat_none_as_null = true)]
pub struct Connection {
    pub id: ConnectionId,
    pub team_id: TeamId,
    pub host: String,
    /// Follows a rename on the host.
    pub full_name: String,
    pub url: String,
    /// Fixed at registration, so the ledger survives a rename.
    pub owner_key: OwnerKey,
    /// Learned from the first delivery.
    pub host_repository_id: Option<i64>,
    pub active: bool,
    pub created_at: Timestamp,
}

#[derive(Debug, Clone, Queryable, Insertable, Identifiable)]
#[diesel(primary_key(connection_id, team_id))]
pub struct Share {
    pub connection_id: ConnectionId,
    pub team_id: TeamId,
}

impl Share {
    pub fn save(&self, conn: &mut Conn) -> QueryResult<()> {
        on!(conn, |conn| diesel::insert_into(shares::table)
            .values(self)
            .on_conflict_do_nothing()
            .execute(conn)
            .map(drop))
    }
}

saved!(Connection in connections);
deleted!(Connection, Share);
