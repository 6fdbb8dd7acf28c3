//! What nearly every explanation uses.

pub(super) use serde::Serialize;

pub(super) use crate::domain::ids::*;
pub(super) use crate::domain::problem::{Code, Problem, Result};
pub(super) use crate::domain::time::Timestamp;
pub(super) use crate::manage::{Caller, Transaction};
pub(super) use crate::policy::permissions::Access;
pub(super) use crate::store::models::Automation;
