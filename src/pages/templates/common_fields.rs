//! The fields that the editor adds to those of a step's kind, and the fields of a path.

use crate::domain::form::{Field, FieldKind};
use crate::domain::steps::StepKind;

pub const ID: Field = Field::new("id", "Id", FieldKind::Text)
    .required()
    .monospace()
    .help("Later steps read its outputs by it.");
pub const ONLY_IF: Field =
    Field::new("if", "Only if", FieldKind::Condition).help("Otherwise the step is passed over.");
pub const PATH: &[Field] = &[
    Field::new("name", "Name", FieldKind::Text).required(),
    Field::new("if", "Taken if", FieldKind::Condition)
        .help("The last path may have no condition, and is then taken otherwise."),
];

const TOOL: &[Field] = &[
    ID.help("The model calls the tool by this name."),
    Field::new("description", "What it is for", FieldKind::Text)
        .wide()
        .required()
        .help("The model reads this to decide when to call it."),
    Field::new("arguments", "Arguments", FieldKind::Arguments)
        .help("What the model passes, to be read as {{args.NAME}}."),
];

const PRODUCES: Field = Field::new(
    "produces",
    "Produces",
    FieldKind::Group(&[
        Field::new("commit", "Commit it makes", FieldKind::PlaceholderLine)
            .help("Events about this commit count as our own output, and start nothing."),
        Field::new("entity", "Subject it changes", FieldKind::PlaceholderLine)
            .help("The subject or scope of the events that this write will set off."),
        Field::new("rows", "Rows it touches", FieldKind::Count).help("Counted against the run's budget."),
        Field::new("document", "Writes a document", FieldKind::Checkbox)
            .help("A run's budget can forbid that."),
    ]),
)
.advanced();

/// Every field of a step, in the order of its card.
pub fn all_fields(kind: StepKind, is_tool: bool) -> impl Iterator<Item = &'static Field> {
    let first: &[Field] = if is_tool { TOOL } else { &[ID] };
    first.iter().chain(kind.descriptor().fields).chain([&ONLY_IF]).chain(kind.acts().then_some(&PRODUCES))
}
