//! What nearly every file of the engine uses.

pub(super) use std::sync::Arc;
pub(super) use std::time::Duration;

pub(super) use super::Engine;
pub(super) use crate::domain::ids::*;
pub(super) use crate::domain::keys::Key;
pub(super) use crate::domain::outcome::Outcome;
pub(super) use crate::domain::payload::Payload;
pub(super) use crate::domain::problem::{Code, Problem, Result};
pub(super) use crate::domain::settings::Setting;
pub(super) use crate::domain::time::Timestamp;
pub(super) use crate::policy::settings::Settings;
pub(super) use crate::state::AppState;
pub(super) use crate::store::Conn;
pub(super) use crate::store::catalog::Catalog;
pub(super) use crate::store::models::Automation;
