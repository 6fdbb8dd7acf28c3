//! What nearly every file of operations uses.

pub(super) use schemars::JsonSchema;
pub(super) use serde::{Deserialize, Serialize};

pub(super) use super::operation::{Operation, delete, get, operation, patch, post, put};
pub(super) use super::request::{ApiRequest, Body};
pub(super) use super::response::{all, created, no_content, ok};
pub(super) use crate::domain::ids::*;
