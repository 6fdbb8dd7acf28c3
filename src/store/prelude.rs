//! What nearly every file of queries uses.

pub(super) use diesel::prelude::*;
pub(super) use serde::{Deserialize, Serialize};
pub(super) use serde_json::Value;

pub(super) use super::conn::on;
pub(super) use super::{Conn, Json};
pub(super) use crate::domain::ids::*;
pub(super) use crate::domain::keys::Key;
pub(super) use crate::domain::problem::{Problem, Result};
pub(super) use crate::domain::time::Timestamp;
