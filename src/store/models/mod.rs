//! Configuration rows. They are read through the catalog and written whole.

mod automation;
mod connection;
mod endpoint;
mod git_host;
mod mailbox;
mod outward;
mod people;
mod previous_secrets;
mod template;

pub use automation::{Automation, FailureStop, Owner, Pause, Service, Workspace};
pub use connection::{Connection, Share};
pub use endpoint::{Endpoint, EndpointKind, Ingress, JIRA_ADDRESS};
pub use git_host::{GitHost, HostPermission, LinkedAccount};
pub use mailbox::{Mailbox, MailboxTokens};
pub use outward::{
    AlertDestination, CallbackEndpoint, Command, DestinationKind, Integration, TeamSecret, unconnected,
};
pub use people::{Membership, Organization, SettingValue, Team, User};
pub use previous_secrets::PreviousSecret;
pub use template::{Template, TemplateVersion};

/// Gives a model `save`, which inserts or replaces it.
macro_rules! saved {
    ($($model:ident in $table:ident),+) => {$(
        impl $model {
            pub fn save(&self, conn: &mut $crate::store::Conn) -> QueryResult<()> {
                let upsert = diesel::insert_into($table::table).values(self).on_conflict($table::table.primary_key());
                $crate::store::conn::on!(conn, |conn| upsert.do_update().set(self).execute(conn).map(drop))
            }
        }
    )+};
}

macro_rules! deleted {
    ($($model:ident),+) => {$(
        impl $model {
            pub fn delete(&self, conn: &mut $crate::store::Conn) -> QueryResult<()> {
                $crate::store::conn::on!(conn, |conn| diesel::delete(self).execute(conn).map(drop))
            }
        }
    )+};
}

use {deleted, saved};
