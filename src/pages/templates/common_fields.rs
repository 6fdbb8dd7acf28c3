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

const FOR_SECONDS: Field = Field::new("forSeconds", "Keep trying for", FieldKind::Duration);
const ATTEMPTS: Field = Field::new("attempts", "Most attempts", FieldKind::Count)
    .help("The first counts, so 1 means that it is never tried again.");

const fn retry(members: &'static [Field]) -> Field {
    Field::new("retry", "Retry", FieldKind::Group(members)).advanced()
}

const RETRY: Field = retry(&[
    FOR_SECONDS
        .help("Up to 7 days. With no time and no attempts, a failure that may pass is tried for an hour."),
    ATTEMPTS,
]);
const TOOL_RETRY: Field = retry(&[
    FOR_SECONDS
        .help("Up to 7 days. If this and the attempts are empty, the model is told of a failure at once."),
    ATTEMPTS.help("The first counts."),
]);
const COMMAND_RETRY: Field = retry(&[
    FOR_SECONDS.help(
        "Up to 7 days. With a time or attempts, a command that fails is run again even if it is not repeatable.",
    ),
    ATTEMPTS,
]);
const WORKFLOW_RETRY: Field = retry(&[
    FOR_SECONDS.help(
        "Up to 7 days. With no time and no attempts, it waits for Temporal for as long as that is down.",
    ),
    ATTEMPTS.help("Attempts to reach Temporal. A workflow that fails is not started again."),
]);
const TIMEOUT: Field = Field::new("timeoutSeconds", "Time for one attempt", FieldKind::Duration)
    .advanced()
    .help("An attempt that takes longer is stopped. Up to 24 hours.");
pub const CONTINUE_ON_ERROR: Field = Field::new("continueOnError", "Go on if it fails", FieldKind::Checkbox)
    .advanced()
    .help("Later steps can read whether it failed, and why.");

/// Whether the field can make a difference to a step of this kind. The editor shows any other only if it has a value.
pub fn matters(field: &Field, kind: StepKind) -> bool {
    match kind {
        StepKind::Paths | StepKind::Wait => ![RETRY, TIMEOUT, CONTINUE_ON_ERROR].contains(field),
        StepKind::Note | StepKind::Repeat | StepKind::Each | StepKind::Approval | StepKind::AwaitMerge => {
            ![RETRY, TIMEOUT].contains(field)
        }
        _ => true,
    }
}

/// Every field of a step, in the order of its card.
pub fn all_fields(kind: StepKind, is_tool: bool) -> impl Iterator<Item = &'static Field> {
    let first: &[Field] = if is_tool { TOOL } else { &[ID] };
    let retry: &Field = match kind {
        _ if is_tool => &TOOL_RETRY,
        StepKind::Command => &COMMAND_RETRY,
        StepKind::TemporalWorkflow => &WORKFLOW_RETRY,
        _ => &RETRY,
    };
    let last = [
        Some(&ONLY_IF),
        Some(retry),
        (!kind.has_own_timeout()).then_some(&TIMEOUT),
        (!is_tool).then_some(&CONTINUE_ON_ERROR),
        kind.acts().then_some(&PRODUCES),
    ];
    first.iter().chain(kind.descriptor().fields).chain(last.into_iter().flatten())
}
