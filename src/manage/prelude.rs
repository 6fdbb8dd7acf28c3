//! What nearly every operation uses.

pub(super) use schemars::JsonSchema;
pub(super) use serde::{Deserialize, Serialize};
pub(super) use serde_json::{Map, Value, json};

pub(super) use super::{Caller, Transaction};
pub(super) use crate::domain::audit::{AuditAction, AuditKind};
pub(super) use crate::domain::ids::*;
pub(super) use crate::domain::problem::{Code, Problem, Result};
pub(super) use crate::domain::secret::Secret;
pub(super) use crate::domain::settings::Setting;
pub(super) use crate::domain::time::Timestamp;
pub(super) use crate::domain::validate;
pub(super) use crate::policy::permissions::Access;
pub(super) use crate::policy::settings::Settings;
pub(super) use crate::store::catalog::Catalog;
pub(super) use crate::store::ledger::{Page, PageOptions};
pub(super) use crate::store::{Json, TxFuture};
