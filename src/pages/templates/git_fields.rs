//! The fields of the steps that work on the run's repository.

use crate::domain::form::{Field, FieldKind};

pub const CHECKOUT: &[Field] = &[
    Field::new("branch", "Branch", FieldKind::PlaceholderLine)
        .in_summary()
        .help("Without one, the default branch. A draft is opened against it."),
    Field::new("commit", "Commit", FieldKind::PlaceholderLine)
        .advanced()
        .help("Its full id. Without one, the branch's newest."),
    Field::new("pullRequest", "Or a pull request", FieldKind::PlaceholderLine)
        .in_summary()
        .help("Its number. Publishing then pushes to its branch, and opens nothing."),
];

pub const PUBLISH: &[Field] = &[
    Field::new("title", "Title", FieldKind::PlaceholderLine)
        .required()
        .in_summary()
        .help("Of the commit and the draft pull request."),
    Field::new("body", "Description", FieldKind::PlaceholderText).help("Markdown, for the pull request."),
    Field::new("closes", "Issue it closes", FieldKind::PlaceholderLine)
        .advanced()
        .help("Its number. The host closes it when the draft is merged."),
];

pub const COMMENT: &[Field] = &[
    Field::new("number", "Issue or pull request", FieldKind::PlaceholderLine)
        .in_summary()
        .help("Its number."),
    Field::new("body", "Text", FieldKind::PlaceholderText).required().in_summary().help("Markdown."),
    Field::new("threads", "In the threads", FieldKind::PlaceholderLine)
        .advanced()
        .help("The ids that a Review threads step gives. GitHub only."),
    Field::new("commit", "Else on the commit", FieldKind::PlaceholderLine)
        .advanced()
        .help("For when there is no number. GitHub only."),
    Field::new("name", "Name", FieldKind::Text)
        .advanced()
        .help("A later step that gives the same name edits this comment."),
];

pub const DISPATCH: &[Field] = &[
    Field::new("workflow", "Workflow file", FieldKind::PlaceholderLine)
        .required()
        .in_summary()
        .example("deploy.yml"),
    Field::new("ref", "Branch or tag", FieldKind::PlaceholderLine)
        .in_summary()
        .help("Without one, the default branch."),
    Field::new("inputs", "Inputs", FieldKind::Inputs),
];

pub const LOGS: &[Field] = &[
    Field::new("run", "Workflow run", FieldKind::PlaceholderLine)
        .required()
        .in_summary()
        .help("Its id. Credentials in the logs are masked."),
    Field::new("attempt", "Attempt", FieldKind::PlaceholderLine).help("Without one, the latest."),
];

pub const ISSUE: &[Field] = &[Field::new("number", "Issue", FieldKind::PlaceholderLine)
    .required()
    .in_summary()
    .help("Its number. Only members' comments are read.")];

const PULL_REQUEST: Field = Field::new("number", "Pull request", FieldKind::PlaceholderLine)
    .required()
    .in_summary()
    .help("Its number.");

pub const THREADS: &[Field] = &[
    PULL_REQUEST,
    Field::new("botAccountId", "Review bot", FieldKind::PlaceholderLine)
        .advanced()
        .help("The numeric id of an account to hear besides members."),
];

pub const AWAIT_MERGE: &[Field] =
    &[PULL_REQUEST, Field::new("timeoutSeconds", "Give up after", FieldKind::Duration)];
