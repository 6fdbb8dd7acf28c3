//! What the file of a source imports.

pub use serde::{Deserialize, Serialize};
pub use serde_json::{Value, json};

pub(super) use super::descriptor::*;
pub use crate::domain::clause::Clause;
pub use crate::domain::form::{Field, FieldKind};
pub use crate::domain::inputs::Inputs;
pub use crate::domain::invalid::Invalid;
pub use crate::domain::limits::{Limits, WhenLimited};
pub use crate::domain::placeholder::Scope;
pub use crate::domain::settings::Setting;
pub(crate) use crate::domain::string_enum::string_enum;
pub use crate::domain::text::{clip, digest, either, plain};
