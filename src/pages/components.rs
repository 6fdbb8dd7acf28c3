//! Markup that pages repeat, compiled once. The macros in `layout/macros.html` build these values.

use std::fmt::Display;

use askama::Template;

use crate::domain::clause::Clause;
use crate::domain::sentence::Part;
use crate::domain::time::Timestamp;

/// Any value that can be written as text. The template escapes it.
type Text<'a> = &'a dyn Display;

/// One piece of shared markup. Each variant holds the arguments of the macro of the same name, in the same order.
/// All are references: askama borrows every variable, and a value with a destructor would add code to each call.
#[derive(Template)]
#[template(path = "layout/components.html")]
pub enum Component<'a> {
    Icon(Text<'a>),
    Badge(Text<'a>, Text<'a>),
    Time(Text<'a>, Text<'a>),
    LocalTime(&'a Timestamp),
    Sentence(&'a [(&'a str, Option<&'a Part>)]),
    TextField {
        name: Text<'a>,
        label: Text<'a>,
        value: Text<'a>,
        help: &'a str,
        error: &'a str,
        kind: Text<'a>,
        placeholder: &'a str,
        autocomplete: Text<'a>,
        required: &'a bool,
        autofocus: &'a bool,
        mono: &'a bool,
        id: Text<'a>,
    },
    Textarea {
        name: Text<'a>,
        label: Text<'a>,
        value: Text<'a>,
        help: &'a str,
        error: &'a str,
        rows: Text<'a>,
        placeholder: &'a str,
        required: &'a bool,
        mono: &'a bool,
        id: Text<'a>,
    },
    Select {
        name: Text<'a>,
        label: Text<'a>,
        pairs: &'a [(Text<'a>, Text<'a>)],
        selected: Text<'a>,
        help: &'a str,
        error: &'a str,
        blank: &'a str,
        required: &'a bool,
        id: Text<'a>,
    },
    Options(&'a [(Text<'a>, Text<'a>)], Text<'a>, &'a str),
    Checkbox {
        name: Text<'a>,
        label: Text<'a>,
        checked: &'a bool,
        help: &'a str,
        value: Text<'a>,
        switch: &'a bool,
    },
    EmptyState {
        glyph: Text<'a>,
        title: Text<'a>,
        text: Text<'a>,
        href: &'a str,
        action: Text<'a>,
    },
    Copyable(Text<'a>),
    Notice(&'a str, Text<'a>, &'a bool),
    ControlAttributes(Text<'a>, &'a str, &'a str),
    FieldNotes(Text<'a>, &'a str, &'a str),
    Clauses(&'a [Clause]),
}

/// The values and texts of a select's options, with their types erased.
pub fn pairs<V: Display, T: Display>(pairs: std::slice::Iter<'_, (V, T)>) -> Vec<(Text<'_>, Text<'_>)> {
    pairs.map(|(value, text)| (value as Text, text as Text)).collect()
}
