//! The fields of each kind of step. The editor, the template's page and the comparison of versions all read them.

use super::git_fields;
use crate::domain::form::{Field, FieldKind};
use crate::domain::grants::Grant;
use crate::domain::http::Method;
use crate::domain::integration::Provider;
use crate::domain::steps::{OnTimeout, StepKind};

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

const fn method(method: Method) -> (&'static str, &'static str) {
    (method.as_str(), method.as_str())
}

const NOTE: &[Field] = &[Field::new("text", "Text", FieldKind::PlaceholderText).required().in_summary()];

const METHODS: &[(&str, &str)] = &[
    method(Method::Post),
    method(Method::Get),
    method(Method::Put),
    method(Method::Patch),
    method(Method::Delete),
];

const HTTP: &[Field] = &[
    Field::new("method", "Method", FieldKind::Select(METHODS)).in_summary(),
    Field::new("url", "URL", FieldKind::PlaceholderLine)
        .monospace()
        .required()
        .in_summary()
        .example("https://example.com/hooks/{{inputs.ticketId}}"),
    Field::new("headers", "Headers", FieldKind::Headers)
        .help("Keep tokens in the team's secrets, and insert them as placeholders."),
    Field::new("body", "Body", FieldKind::Body)
        .help("Sent as JSON. Dots nest: fields.summary, or labels.0 for a list."),
    Field::new("maxCostUsd", "Cost of a call", FieldKind::Dollars)
        .advanced()
        .help("In dollars. Reserved against the monthly budget first."),
];

const COMMAND: &[Field] = &[
    Field::new("command", "Command", FieldKind::Command).required().in_summary(),
    Field::new("input", "Input", FieldKind::PlaceholderText)
        .help("Optional. It reaches the command on standard input, beside the run's inputs and payload."),
    Field::new("workspace", "Workspace", FieldKind::Granted(Grant::Workspace)).advanced().help(
        "Without one it works in its trigger's workspace, else in a directory that lasts as long as the run.",
    ),
    Field::new("maxCostUsd", "Most it may cost", FieldKind::Dollars)
        .advanced()
        .help("In dollars. It can only raise what the command reserves."),
    Field::new("costPointer", "Where it reports its cost", FieldKind::Text)
        .advanced()
        .example("/cost_usd")
        .help("A JSON Pointer into its output. Used only if the command is registered without a cost."),
];

const PROVIDERS: &[(&str, &str)] = &[
    ("", "Whichever is connected"),
    (Provider::Anthropic.as_str(), "Anthropic"),
    (Provider::OpenAi.as_str(), "OpenAI-compatible"),
];

const AI: &[Field] = &[
    Field::new("maxCostUsd", "Most it may cost", FieldKind::Dollars)
        .example("1")
        .help("In dollars, its tools included."),
    Field::new("instructions", "Instructions", FieldKind::PlaceholderText)
        .required()
        .in_summary()
        .help("The model is also told what fired the run."),
    Field::new("provider", "Provider", FieldKind::Select(PROVIDERS)).advanced(),
    Field::new("model", "Model", FieldKind::Text)
        .advanced()
        .help("Without one, the integration's. Any other needs a price."),
    Field::new("maxTokens", "Tokens per answer", FieldKind::Count).advanced().help("At most."),
];

const EMAIL: &[Field] = &[
    Field::new("to", "To", FieldKind::Granted(Grant::MailRecipient))
        .required()
        .in_summary()
        .help("Addresses, separated by commas."),
    Field::new("subject", "Subject", FieldKind::PlaceholderLine).required().in_summary(),
    Field::new("body", "Body", FieldKind::PlaceholderText).required(),
];

const SLACK: &[Field] = &[
    Field::new("channel", "Channel", FieldKind::Granted(Grant::SlackChannel))
        .required()
        .in_summary()
        .example("#deploys"),
    Field::new("text", "Text", FieldKind::PlaceholderText).required().in_summary(),
    Field::new("threadTs", "Reply under", FieldKind::PlaceholderLine)
        .advanced()
        .help("The ts of a message, such as an earlier Slack step's."),
];

const ISSUE: Field = Field::new("issue", "Issue", FieldKind::PlaceholderLine)
    .required()
    .in_summary()
    .example("PAY-12")
    .help("Its key. In a run that Jira started, that is the ticket's id.");

const JIRA_COMMENT: &[Field] =
    &[ISSUE, Field::new("text", "Text", FieldKind::PlaceholderText).required().in_summary()];

const JIRA_TRANSITION: &[Field] = &[
    ISSUE,
    Field::new("status", "Move to", FieldKind::PlaceholderLine)
        .required()
        .in_summary()
        .example("In Review")
        .help("A status, or the name of a transition."),
    Field::new("optional", "Go on if the workflow does not allow it", FieldKind::Checkbox)
        .help("Otherwise the run fails."),
];

const TEMPORAL: &[Field] = &[
    Field::new("workflow", "Workflow", FieldKind::PlaceholderLine)
        .required()
        .in_summary()
        .example("ShipOrder")
        .help("Its type, as your workers register it. The run waits for its result."),
    Field::new("taskQueue", "Task queue", FieldKind::Granted(Grant::TaskQueue)).required().in_summary(),
    Field::new("input", "Input", FieldKind::Body)
        .help("The workflow's one argument. Dots nest: order.id, or items.0 for a list."),
    Field::new("timeoutSeconds", "Time limit", FieldKind::Duration)
        .advanced()
        .help("Temporal ends the workflow after this long. Without one it may take any time."),
];

const WAIT: &[Field] = &[Field::new("seconds", "Wait for", FieldKind::Duration).required().in_summary()];

const ON_TIMEOUT: &[(&str, &str)] = &[
    (OnTimeout::Reject.as_str(), "Reject, which cancels the run"),
    (OnTimeout::Approve.as_str(), "Approve"),
    (OnTimeout::Fail.as_str(), "Fail the run"),
];

const APPROVAL: &[Field] = &[
    Field::new("timeoutSeconds", "Time to decide", FieldKind::Duration),
    Field::new("onTimeout", "If nobody decides", FieldKind::Select(ON_TIMEOUT)),
    Field::new("approvers", "Approvers", FieldKind::People)
        .in_summary()
        .help("With none, the team's leads decide. An admin always may."),
    Field::new("message", "Message", FieldKind::PlaceholderText)
        .in_summary()
        .help("Optional. Approvers see it with the next step."),
];

/// Every field of a step, in the order of its card.
pub fn of(kind: StepKind, is_tool: bool) -> impl Iterator<Item = &'static Field> {
    let own = match kind {
        StepKind::Note => NOTE,
        StepKind::Http => HTTP,
        StepKind::Command => COMMAND,
        StepKind::Ai => AI,
        StepKind::Email => EMAIL,
        StepKind::SlackMessage => SLACK,
        StepKind::Checkout => git_fields::CHECKOUT,
        StepKind::Publish => git_fields::PUBLISH,
        StepKind::Comment => git_fields::COMMENT,
        StepKind::Dispatch => git_fields::DISPATCH,
        StepKind::Logs => git_fields::LOGS,
        StepKind::Issue => git_fields::ISSUE,
        StepKind::Threads => git_fields::THREADS,
        StepKind::AwaitMerge => git_fields::AWAIT_MERGE,
        StepKind::JiraIssue => &[ISSUE],
        StepKind::JiraComment => JIRA_COMMENT,
        StepKind::JiraTransition => JIRA_TRANSITION,
        StepKind::TemporalWorkflow => TEMPORAL,
        StepKind::Paths => &[],
        StepKind::Wait => WAIT,
        StepKind::Approval => APPROVAL,
    };
    let first: &[Field] = if is_tool { TOOL } else { &[ID] };
    first.iter().chain(own).chain([&ONLY_IF]).chain(kind.acts().then_some(&PRODUCES))
}

pub fn icon(kind: &StepKind) -> &'static str {
    match kind {
        StepKind::Note => "scroll-text",
        StepKind::Http => "webhook",
        StepKind::Command => "terminal",
        StepKind::Ai => "sparkles",
        StepKind::Email => "mail",
        StepKind::SlackMessage => "message-square",
        StepKind::Checkout => "download",
        StepKind::Publish | StepKind::AwaitMerge => "git-pull-request",
        StepKind::Comment | StepKind::Threads => "message-square",
        StepKind::Dispatch => "play",
        StepKind::Logs => "scroll-text",
        StepKind::Issue => "tag",
        StepKind::JiraIssue | StepKind::JiraComment | StepKind::JiraTransition => "ticket",
        StepKind::TemporalWorkflow => "history",
        StepKind::Paths => "git-branch",
        StepKind::Wait => "clock",
        StepKind::Approval => "circle-check",
    }
}

pub fn purpose(kind: &StepKind) -> &'static str {
    match kind {
        StepKind::Note => "Write text for later steps",
        StepKind::Http => "Call a URL",
        StepKind::Command => "Run a program or the agent",
        StepKind::Ai => "Ask a model",
        StepKind::Email => "Send mail",
        StepKind::SlackMessage => "Post to a channel",
        StepKind::Checkout => "Fetch the repository's files",
        StepKind::Publish => "Push, and open a draft",
        StepKind::Comment => "On an issue or pull request",
        StepKind::Dispatch => "Dispatch it on the git host",
        StepKind::Logs => "Of a workflow run",
        StepKind::Issue => "From the git host, as it is now",
        StepKind::Threads => "Members' open ones",
        StepKind::AwaitMerge => "Of a pull request",
        StepKind::JiraIssue => "Read it as it is now",
        StepKind::JiraComment => "Write on an issue",
        StepKind::JiraTransition => "Move an issue to a status",
        StepKind::TemporalWorkflow => "Start one and await its result",
        StepKind::Paths => "Branch on conditions",
        StepKind::Wait => "Go on later",
        StepKind::Approval => "Ask a person first",
    }
}
