//! The description of a form field. Sources list their filters with it, and step kinds their members.

use super::grants::Grant;

/// What a field holds, which decides its control and how the submitted text becomes JSON.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum FieldKind {
    /// One line that takes no placeholders.
    Text,
    /// One line that may hold placeholders.
    PlaceholderLine,
    /// Several lines that may hold placeholders.
    PlaceholderText,
    /// Several lines in a query language.
    Query,
    /// A list of words or patterns.
    List,
    /// One of these values, each with its label.
    Select(&'static [(&'static str, &'static str)]),
    /// One of these words, which are their own labels.
    OneOf(&'static [&'static str]),
    /// Any number of these words.
    AnyOf(&'static [&'static str]),
    Checkbox,
    Dollars,
    Count,
    /// Seconds, typed as an amount and a unit.
    Duration,
    /// A line that names something an admin grants. It may hold placeholders.
    Granted(Grant),
    /// One of the commands that the team is granted.
    Command,
    /// The addresses of some of the team's members.
    People,
    /// One of the team's event endpoints.
    Endpoint,
    /// One of the mailboxes that the team is granted.
    Mailbox,
    /// All of a schedule's filters, with a preview of its next times.
    Timetable,
    /// The headers of a request.
    Headers,
    /// The arguments of a tool, each with a description.
    Arguments,
    /// The inputs of a workflow.
    Inputs,
    /// Any JSON, typed as rows or as text.
    Body,
    /// Template inputs, each with a pointer into the payload.
    Mapping,
    /// A list of comparisons that must all hold.
    Comparisons,
    Condition,
    /// An object whose members are these fields.
    Group(&'static [Field]),
}

/// One member of a JSON object, as a form shows it.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Field {
    /// The member's name in the JSON.
    pub key: &'static str,
    pub label: &'static str,
    pub kind: FieldKind,
    pub help: &'static str,
    /// The hint that an empty control shows.
    pub example: &'static str,
    /// What a new form starts with. Commas separate the entries of a list, and a duration is in seconds.
    pub initial: &'static str,
    /// A required field that is left blank is read as empty. Any other is left out of the JSON.
    pub is_required: bool,
    /// Whether the field is folded away under "More options".
    pub is_advanced: bool,
    /// Whether a folded card shows the field's value.
    pub is_in_summary: bool,
    pub is_monospace: bool,
    /// Whether the control takes a whole row of its card.
    pub is_wide: bool,
    /// Whether its placeholders may read the team's secrets.
    pub takes_secrets: bool,
}

impl Field {
    pub const fn new(key: &'static str, label: &'static str, kind: FieldKind) -> Self {
        Self {
            key,
            label,
            kind,
            help: "",
            example: "",
            initial: "",
            is_required: false,
            is_advanced: false,
            is_in_summary: false,
            takes_secrets: false,
            is_monospace: matches!(kind, FieldKind::Headers | FieldKind::Body),
            is_wide: matches!(
                kind,
                FieldKind::PlaceholderLine | FieldKind::PlaceholderText | FieldKind::People
            ),
        }
    }

    /// The name of the field's control, in the form for the object at `row`.
    pub fn name(&self, row: &str) -> String {
        format!("{row}.{}", self.key)
    }

    pub const fn help(self, help: &'static str) -> Self {
        Self { help, ..self }
    }

    pub const fn example(self, example: &'static str) -> Self {
        Self { example, ..self }
    }

    pub const fn initial(self, initial: &'static str) -> Self {
        Self { initial, ..self }
    }

    pub const fn required(self) -> Self {
        Self { is_required: true, ..self }
    }

    pub const fn advanced(self) -> Self {
        Self { is_advanced: true, ..self }
    }

    pub const fn in_summary(self) -> Self {
        Self { is_in_summary: true, ..self }
    }

    pub const fn monospace(self) -> Self {
        Self { is_monospace: true, ..self }
    }

    pub const fn wide(self) -> Self {
        Self { is_wide: true, ..self }
    }

    pub const fn with_secrets(self) -> Self {
        Self { takes_secrets: true, ..self }
    }
}
