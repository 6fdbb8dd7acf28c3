//! How the domain's types are written to columns, kept here so that the domain knows no database.

use std::fmt::Debug;
use std::io::Write;

use diesel::backend::Backend;
use diesel::deserialize::{self, FromSql, FromSqlRow, Queryable};
use diesel::expression::AsExpression;
use diesel::pg::Pg;
use diesel::serialize::{self, IsNull, Output, ToSql};
use diesel::sql_types::{BigInt, Nullable, Text};
use diesel::sqlite::Sqlite;
use serde::Serialize;
use serde::de::DeserializeOwned;

use super::ledger::alerts::AlertKind;
use super::ledger::outbox::MessageStatus;
use super::ledger::queue::Lane;
use super::models::{DestinationKind, EndpointKind};
use super::tokens::TokenKind;
use crate::domain::account::{Email, Role};
use crate::domain::admission::Admission;
use crate::domain::audit::{AuditAction, AuditKind};
use crate::domain::bulk::{BulkKind, BulkStatus};
use crate::domain::git::{HostKind, Permission};
use crate::domain::guards::deferral::Deferral;
use crate::domain::guards::holding::HeldFor;
use crate::domain::ids::*;
use crate::domain::integration::IntegrationKind;
use crate::domain::json::RESERVED_MEMBER;
use crate::domain::keys::{Key, OwnerKey};
use crate::domain::money::Usd;
use crate::domain::outcome::{Outcome, RunStatus, StepStatus};
use crate::domain::problem::Code;
use crate::domain::pull_requests::PullRequestStatus;
use crate::domain::resume::RunFiles;
use crate::domain::runs::WaitingFor;
use crate::domain::settings::Setting;
use crate::domain::sources::SourceKind;
use crate::domain::steps::StepKind;
use crate::domain::time::Timestamp;
use crate::domain::trace::TraceResult;

/// What Diesel's derives would write, had the type been declared here. In a query it stands as a plain value.
macro_rules! column {
    ($type:ty, $sql:ty, $plain:ty, |$value:ident| $convert:expr) => {
        column!(@bind $sql, $plain, |$value| $convert, $type, &$type, &&$type);
        column!(@bind Nullable<$sql>, $plain, |$value| $convert, $type, &$type, &&$type);

        impl<DB: Backend> ToSql<Nullable<$sql>, DB> for $type where Self: ToSql<$sql, DB> {
            fn to_sql<'b>(&'b self, out: &mut Output<'b, '_, DB>) -> serialize::Result {
                ToSql::<$sql, DB>::to_sql(self, out)
            }
        }

        impl<DB: Backend> Queryable<$sql, DB> for $type where Self: FromSql<$sql, DB> {
            type Row = Self;

            fn build(row: Self) -> deserialize::Result<Self> {
                Ok(row)
            }
        }
    };
    (@bind $sql:ty, $plain:ty, |$value:ident| $convert:expr, $($type:ty),+) => {$(
        impl AsExpression<$sql> for $type {
            type Expression = <$plain as AsExpression<$sql>>::Expression;

            fn as_expression(self) -> Self::Expression {
                let $value = self;
                <$plain as AsExpression<$sql>>::as_expression($convert)
            }
        }
    )+};
}

macro_rules! text_columns {
    ($($type:ident),+ $(,)?) => {$(
        column!($type, Text, String, |value| value.as_str().to_owned());

        impl<DB: Backend> ToSql<Text, DB> for $type where str: ToSql<Text, DB> {
            fn to_sql<'b>(&'b self, out: &mut Output<'b, '_, DB>) -> serialize::Result {
                self.as_str().to_sql(out)
            }
        }

        impl<DB: Backend> FromSql<Text, DB> for $type where String: FromSql<Text, DB> {
            fn from_sql(raw: DB::RawValue<'_>) -> deserialize::Result<Self> {
                Ok(String::from_sql(raw)?.parse()?)
            }
        }
    )+};
}

macro_rules! micros_columns {
    ($($type:ident),+) => {$(
        column!($type, BigInt, i64, |value| value.micros());

        impl ToSql<BigInt, Sqlite> for $type {
            fn to_sql<'b>(&'b self, out: &mut Output<'b, '_, Sqlite>) -> serialize::Result {
                out.set_value(self.micros());
                Ok(IsNull::No)
            }
        }

        impl ToSql<BigInt, Pg> for $type {
            fn to_sql<'b>(&'b self, out: &mut Output<'b, '_, Pg>) -> serialize::Result {
                ToSql::<BigInt, Pg>::to_sql(&self.micros(), &mut out.reborrow())
            }
        }

        impl<DB: Backend> FromSql<BigInt, DB> for $type where i64: FromSql<BigInt, DB> {
            fn from_sql(raw: DB::RawValue<'_>) -> deserialize::Result<Self> {
                i64::from_sql(raw).map(Self::from_micros)
            }
        }
    )+};
}

text_columns!(
    OrganizationId,
    TeamId,
    UserId,
    TokenId,
    ConnectionId,
    EndpointId,
    ServiceId,
    WorkspaceId,
    TemplateId
);
text_columns!(
    AutomationId,
    DeliveryId,
    DecisionId,
    RunId,
    AuditId,
    Key,
    OwnerKey,
    Email,
    Role,
    Setting,
    SourceKind
);
text_columns!(Outcome, RunStatus, StepStatus, StepKind, TraceResult, Code, EndpointKind, TokenKind);
text_columns!(CommandId, SecretId, CallbackEndpointId, AlertId, MessageId, IntegrationKind, WaitingFor);
text_columns!(Deferral, HeldFor, Lane, AlertKind, DestinationKind, MessageStatus);
text_columns!(Admission, RunFiles, PollId, MailboxId);
text_columns!(BulkJobId, BulkKind, BulkStatus, PullRequestStatus);
text_columns!(GitHostId, AccountId, HostKind, Permission);
text_columns!(AuditAction, AuditKind);
micros_columns!(Timestamp, Usd);

/// A value stored as JSON text. Not `jsonb`, which refuses NUL and reorders members.
#[derive(Debug, Clone, Serialize, AsExpression, FromSqlRow, schemars::JsonSchema)]
#[serde(transparent)]
#[diesel(sql_type = Text)]
pub struct Json<T>(pub T);

impl<T> std::ops::Deref for Json<T> {
    type Target = T;

    fn deref(&self) -> &T {
        &self.0
    }
}

impl<T: Serialize> Json<T> {
    /// One row that cannot be read back would fail every list it is in, so it is never written.
    fn text(&self) -> Result<String, Box<dyn std::error::Error + Send + Sync>> {
        let mut text = Vec::with_capacity(1024);
        serde_json::to_writer(&mut text, &self.0)?;
        let text = String::from_utf8(text)?;
        let reserved = text.contains(RESERVED_MEMBER) && text.contains(&format!(r#"{{"{RESERVED_MEMBER}":"#));
        if reserved { Err(format!("a member is called {RESERVED_MEMBER}").into()) } else { Ok(text) }
    }
}

impl<T: Serialize + Debug> ToSql<Text, Sqlite> for Json<T> {
    fn to_sql<'b>(&'b self, out: &mut Output<'b, '_, Sqlite>) -> serialize::Result {
        out.set_value(self.text()?);
        Ok(IsNull::No)
    }
}

impl<T: Serialize + Debug> ToSql<Text, Pg> for Json<T> {
    fn to_sql<'b>(&'b self, out: &mut Output<'b, '_, Pg>) -> serialize::Result {
        out.write_all(self.text()?.as_bytes())?;
        Ok(IsNull::No)
    }
}

impl<T: DeserializeOwned, DB: Backend> FromSql<Text, DB> for Json<T>
where
    String: FromSql<Text, DB>,
{
    fn from_sql(raw: DB::RawValue<'_>) -> deserialize::Result<Self> {
        // What came in at the parser's depth limit is stored a level or two deeper, and must still be read.
        let text = String::from_sql(raw)?;
        let mut parser = serde_json::Deserializer::from_str(&text);
        parser.disable_recursion_limit();
        Ok(Self(T::deserialize(&mut parser)?))
    }
}
