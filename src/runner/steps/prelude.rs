//! What the file of an executor imports.

pub(super) use std::time::Duration;

pub(super) use serde_json::{Map, Value, json};

pub(super) use super::Executor;
pub(super) use crate::clients::{ClientError, RetryAdvice};
pub(super) use crate::domain::failure::FailureCause;
pub(super) use crate::domain::money::Usd;
pub(super) use crate::domain::placeholder::{Escaping, Scope, Text};
pub(super) use crate::domain::steps::Step;
pub(super) use crate::domain::text::{clip, counted, plain};
pub(super) use crate::runner::execution::{Execution, FailureKind, StepFailure, StepHalt, StepResult};
pub(super) use crate::store::ledger::runs::Repeatability;

/// Renders an optional member. The result is `None` if there is no text or it renders empty.
pub(super) fn render_line(text: Option<&Text>, scope: &Scope<'_>) -> StepResult<Option<String>> {
    let rendered = text.map(|text| text.render(scope, Escaping::Header)).transpose()?;
    Ok(rendered.map(|text| text.trim().to_owned()).filter(|text| !text.is_empty()))
}
