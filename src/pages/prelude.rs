//! What nearly every file of page handlers uses.

pub(super) use askama::Template;
pub(super) use serde_json::{Value, json};

pub(super) use super::form::Form;
pub(super) use super::in_place;
pub(super) use super::request::{PageRequest, Reply, fixable, page, refused};
pub(super) use super::shell::{Section, Shell};
pub(super) use super::tones::Badge;
pub(super) use crate::domain::ids::*;
pub(super) use crate::domain::problem::{Code, Problem, Result};
pub(super) use crate::domain::text::{counted, plain};
pub(super) use crate::policy::permissions::Access;
pub(super) use crate::store::ledger::PageOptions;
pub(super) use crate::web::routes::{Route, get, post};
