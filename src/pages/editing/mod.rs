//! The form system that the editors share. A `domain::form::Field` describes a member of a JSON object. `values`
//! copies that member into an `EditorForm` and reads it back, and `Control` renders it.

pub mod body;
pub mod body_type;
pub mod comparisons;
mod control;
mod editor_form;
mod field_control;
pub mod inputs;
pub mod pairs;
pub mod picker;
pub mod rows;
pub mod timetable;
pub mod values;

pub use self::control::{Control, Widget};
pub use self::editor_form::EditorForm;
pub use self::field_control::{FieldContext, granted};
