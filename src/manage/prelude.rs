//! What nearly every operation uses.

pub(super) use serde::{Deserialize, Serialize};
pub(super) use serde_json::{Value, json};

pub(super) use super::{Caller, Transaction};
pub(super) use crate::domain::ids::*;
pub(super) use crate::domain::problem::{Code, Problem};
pub(super) use crate::domain::time::Timestamp;
pub(super) use crate::policy::permissions::Access;
pub(super) use crate::store::TransactionFuture;
pub(super) use crate::store::catalog::Catalog;
pub(super) use crate::store::ledger::{Page, PageOptions};
