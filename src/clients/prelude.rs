//! What nearly every client uses.

pub(super) use std::time::Duration;

pub(super) use serde_json::{Value, json};

pub(super) use super::error::quote;
pub(super) use super::{ClientError, ClientResult};
pub(super) use crate::domain::secret::Secret;
pub(super) use crate::domain::text::plain;
pub(super) use crate::domain::time::Timestamp;
