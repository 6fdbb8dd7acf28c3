//! What the file of a step kind imports.

pub use std::collections::BTreeMap;

pub use schemars::JsonSchema;
pub use serde::{Deserialize, Serialize};
pub use serde_json::{Map, Value, json};

pub use super::kind::{Effect, LabelledTexts, OutputView, RequiredGrant, StepDescriptor, StepType};
pub use super::members::*;
pub use crate::domain::account::Email;
pub use crate::domain::condition::Condition;
pub use crate::domain::form::{Field, FieldKind};
pub use crate::domain::grants::Grant;
pub use crate::domain::integration::IntegrationKind;
pub use crate::domain::invalid::{Invalid, read};
pub use crate::domain::money::Usd;
pub use crate::domain::placeholder::{Escaping, Path, Scope, Text};
pub use crate::domain::runs::WaitingFor;
