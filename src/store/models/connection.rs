//! Registered repositories, and the teams they are shared with.

use super::{deleted, saved};
use crate::domain::git::installation::{Installation, Retirement};
use crate::domain::keys::OwnerKey;
use crate::store::prelude::*;
use crate::store::schema::{connections, shares};

/// A registered git repository. The API and the dashboard call it a connection.
#[derive(Debug, Clone, Queryable, Insertable, AsChangeset, Identifiable)]
#[diesel(treat_none_as_null = true)]
pub struct Connection {
    pub id: ConnectionId,
    pub team_id: TeamId,
    pub host: String,
    /// Follows a rename on the host.
    pub full_name: String,
    /// As an admin registered it, or as the host's App has since reported it.
    pub url: String,
    /// Fixed at registration, so the ledger survives a rename.
    pub owner_key: OwnerKey,
    /// Learned from deliveries at its own URL. Its leads can sign those, so this is believed there only.
    pub host_repository_id: Option<i64>,
    /// Learned from the host's API, or from deliveries signed with the App secret, which no lead has.
    pub app_repository_id: Option<i64>,
    pub active: bool,
    pub created_at: Timestamp,
    pub installation: Option<Json<Installation>>,
}

/// Read access to a repository for a team that does not own it.
#[derive(Debug, Clone, Queryable, Insertable, Identifiable)]
#[diesel(primary_key(connection_id, team_id))]
pub struct Share {
    pub connection_id: ConnectionId,
    pub team_id: TeamId,
}

impl Connection {
    /// The `owner/repo` of its URL, which unlike `full_name` no lead can influence.
    pub fn vouched_name(&self) -> &str {
        self.url.splitn(4, '/').nth(3).unwrap_or_default()
    }

    /// Why it is inactive, if the host's App made it so.
    pub fn retirement(&self) -> Option<Retirement> {
        self.installation.as_ref()?.retired
    }

    /// A sentence that says it is inactive, and why if no person made it so.
    pub fn inactivity(&self) -> String {
        let because = self.retirement().map(|cause| format!(", because {}", cause.in_words()));
        format!("The repository {} is inactive{}.", self.full_name, because.unwrap_or_default())
    }

    /// As a person leaves it by switching it on or off. Switching it on ends a retirement.
    #[must_use]
    pub fn switched(&self, active: bool) -> Self {
        let kept =
            |known: &Installation| Installation { retired: known.retired.filter(|_| !active), ..*known };
        Self { active, installation: self.installation.as_deref().map(kept).map(Json), ..self.clone() }
    }

    pub fn is_called(&self, host: &str, full_name: &str) -> bool {
        self.host == host
            && [&self.full_name, self.vouched_name()].iter().any(|name| name.eq_ignore_ascii_case(full_name))
    }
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
