//! What a template's steps say to do. The runner has one executor for each kind.

mod ai;
mod body;
mod command;
mod control;
mod git;
mod http;
mod jira;
mod list;
mod messages;
mod temporal;
#[cfg(test)]
mod tests;

use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

pub use self::ai::{Ai, MAX_TOOLS, Tool};
pub use self::command::Command;
pub use self::control::{Approval, Branch, MAX_PATHS, MAX_WAIT_SECONDS, OnTimeout, Paths, Wait};
pub use self::git::{AwaitMerge, Checkout, Comment, Dispatch, Git, Issue, Logs, Publish, Threads};
pub use self::http::Http;
pub use self::jira::{JiraComment, JiraIssue, JiraTransition};
pub use self::list::{MAX_DEPTH, MAX_STEPS, Placed, Steps};
pub use self::messages::{Email, SlackMessage};
pub use self::temporal::TemporalWorkflow;
use super::condition::Condition;
use super::grants::Grant;
pub use super::http::{Method, Request};
use super::invalid::{Invalid, read};
use super::placeholder::{Landing, Path, Scope, Text};
use super::runs::WaitingFor;
use super::string_enum::string_enum;
use super::text::clip;

/// Of one field of a step as it is shown to people.
const MAX_SHOWN_CHARS: usize = 8_000;

string_enum! {
    StepKind {
        Note = "note",
        Http = "http",
        Command = "command",
        Ai = "ai",
        Email = "email",
        SlackMessage = "slack.message",
        Checkout = "git.checkout",
        Publish = "git.publish",
        Comment = "github.comment",
        Dispatch = "github.dispatch",
        Logs = "github.logs",
        Issue = "github.issue",
        Threads = "github.threads",
        AwaitMerge = "github.await_merge",
        JiraIssue = "jira.issue",
        JiraComment = "jira.comment",
        JiraTransition = "jira.transition",
        TemporalWorkflow = "temporal.workflow",
        Paths = "control.paths",
        Wait = "control.wait",
        Approval = "approval",
    }
}

impl StepKind {
    pub fn title(self) -> &'static str {
        match self {
            Self::Note => "Note",
            Self::Http => "HTTP request",
            Self::Command => "Command",
            Self::Ai => "AI",
            Self::Email => "Email",
            Self::SlackMessage => "Slack message",
            Self::Checkout => "Check out",
            Self::Publish => "Publish",
            Self::Comment => "Comment",
            Self::Dispatch => "Start a workflow",
            Self::Logs => "Failed jobs' logs",
            Self::Issue => "Read an issue",
            Self::Threads => "Review threads",
            Self::AwaitMerge => "Wait for merge",
            Self::JiraIssue => "Jira issue",
            Self::JiraComment => "Jira comment",
            Self::JiraTransition => "Jira transition",
            Self::TemporalWorkflow => "Temporal workflow",
            Self::Paths => "Paths",
            Self::Wait => "Wait",
            Self::Approval => "Approval",
        }
    }

    /// The members of such a step's output.
    pub fn outputs(self) -> &'static [&'static str] {
        match self {
            Self::Note => &["text"],
            Self::Http => &["status", "body"],
            Self::Command => &["exitCode", "stdout", "json", "summary"],
            Self::Ai => &["summary", "costUsd", "toolCalls"],
            Self::Email => &["to"],
            Self::SlackMessage => &["channel", "ts"],
            Self::Checkout => &["branch", "commit", "pullRequest"],
            Self::Publish => &["published", "summary", "files", "commit", "branch", "pullRequest", "url"],
            Self::Comment => &["id", "url"],
            Self::Dispatch => &["workflow", "ref"],
            Self::Logs => &["text", "jobs"],
            Self::Issue => &["text", "title", "state", "url"],
            Self::Threads => &["text", "count", "ids"],
            Self::AwaitMerge => &["merged", "state"],
            Self::JiraIssue => &[
                "text",
                "key",
                "url",
                "title",
                "description",
                "status",
                "done",
                "type",
                "priority",
                "labels",
                "assignee",
                "reporter",
                "parent",
                "comments",
            ],
            Self::JiraComment => &["key", "url", "id"],
            Self::JiraTransition => &["key", "from", "status", "moved"],
            Self::TemporalWorkflow => &["workflowId", "result"],
            Self::Paths => &["path"],
            Self::Wait => &["until"],
            Self::Approval => &["by", "comment"],
        }
    }

    /// Heavy steps share a few slots; the others have many.
    pub fn is_heavy(self) -> bool {
        matches!(self, Self::Command | Self::Ai)
    }

    /// What a run waits for while such a step sleeps.
    pub fn waits_for(self) -> WaitingFor {
        match self {
            Self::Approval => WaitingFor::Approval,
            Self::TemporalWorkflow => WaitingFor::Workflow,
            _ => WaitingFor::Timer,
        }
    }

    /// Whether it can change something outside.
    pub fn acts(self) -> bool {
        self.can_be_a_tool() || self == Self::TemporalWorkflow
    }

    /// A model's tool acts, and answers without waiting.
    pub fn can_be_a_tool(self) -> bool {
        matches!(
            self,
            Self::Http
                | Self::Command
                | Self::Email
                | Self::SlackMessage
                | Self::Comment
                | Self::Dispatch
                | Self::JiraComment
                | Self::JiraTransition
        )
    }
}

#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Note {
    pub text: Text,
}

#[derive(Debug, Clone, Serialize)]
#[serde(tag = "kind")]
pub enum Action {
    #[serde(rename = "note")]
    Note(Note),
    #[serde(rename = "http")]
    Http(Http),
    #[serde(rename = "command")]
    Command(Command),
    #[serde(rename = "ai")]
    Ai(Ai),
    #[serde(rename = "email")]
    Email(Email),
    #[serde(rename = "slack.message")]
    SlackMessage(SlackMessage),
    #[serde(rename = "jira.issue")]
    JiraIssue(JiraIssue),
    #[serde(rename = "jira.comment")]
    JiraComment(JiraComment),
    #[serde(rename = "jira.transition")]
    JiraTransition(JiraTransition),
    #[serde(rename = "temporal.workflow")]
    TemporalWorkflow(TemporalWorkflow),
    #[serde(rename = "control.paths")]
    Paths(Paths),
    #[serde(rename = "control.wait")]
    Wait(Wait),
    #[serde(rename = "approval")]
    Approval(Approval),
    #[serde(untagged)]
    Git(Git),
}

/// What a step puts into the world. It is recorded before the step acts, so that events about it are known
/// for ours, and it counts against the run's budget.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Produces {
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub commit: Option<Text>,
    /// The subject or scope of the events that the write will set off.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub entity: Option<Text>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub rows: Option<u32>,
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub document: bool,
}

/// One field of a step with its placeholders filled in, for people to read.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, schemars::JsonSchema)]
pub struct Shown {
    pub label: String,
    pub text: String,
}

#[derive(Debug, Clone, Serialize)]
pub struct Step {
    pub id: String,
    #[serde(rename = "if", skip_serializing_if = "Option::is_none")]
    pub condition: Option<Condition>,
    #[serde(flatten)]
    pub action: Action,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub produces: Option<Produces>,
}

/// Takes a member out of an object that is being read by hand. An absent one reads as null.
fn take<T: serde::de::DeserializeOwned>(members: &mut Map<String, Value>, name: &str) -> Result<T, Invalid> {
    match members.shift_remove(name) {
        Some(value) => read(&value).map_err(|invalid| invalid.within(name)),
        None => read(&Value::Null).map_err(|_| Invalid::new(name, "is required")),
    }
}

fn take_condition(members: &mut Map<String, Value>) -> Result<Option<Condition>, Invalid> {
    let typed = members.shift_remove("if").filter(|typed| !typed.is_null());
    let condition = typed.map(|typed| Condition::parse(&typed)).transpose();
    Ok(condition.map_err(|invalid| invalid.within("if"))?.filter(|condition| !condition.is_empty()))
}

fn take_list<T>(
    members: &mut Map<String, Value>,
    name: &str,
    parse: impl Fn(Map<String, Value>) -> Result<T, Invalid>,
) -> Result<Vec<T>, Invalid> {
    let item = |(index, item): (usize, Value)| {
        let parsed = match item {
            Value::Object(members) => parse(members),
            _ => Err(Invalid::new("", "must be an object")),
        };
        parsed.map_err(|invalid| invalid.within(&format!("{name}[{index}]")))
    };
    match members.shift_remove(name) {
        None | Some(Value::Null) => Ok(Vec::new()),
        Some(Value::Array(items)) => items.into_iter().enumerate().map(item).collect(),
        Some(_) => Err(Invalid::new(name, "must be a list")),
    }
}

fn nothing_more(members: &Map<String, Value>) -> Result<(), Invalid> {
    members.keys().next().map_or(Ok(()), |name| Err(Invalid::new(clip(name, 60), "does not belong here")))
}

fn require(field: &str, text: &Text) -> Result<(), Invalid> {
    if text.is_blank() { Err(Invalid::new(field, "must not be empty")) } else { Ok(()) }
}

fn is_word(text: &str) -> bool {
    (1..=64).contains(&text.len())
        && text.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"_-".contains(&byte))
}

impl Step {
    /// Read by hand because serde's tagged enums lose the field's name and cannot carry exact numbers.
    fn parse(mut members: Map<String, Value>) -> Result<Self, Invalid> {
        let id = take::<String>(&mut members, "id")?.trim().to_owned();
        if !is_word(&id) {
            return Err(Invalid::new("id", "must be 1 to 64 letters, digits, `_` or `-`"));
        }
        let (condition, produces) = (take_condition(&mut members)?, take(&mut members, "produces")?);
        let action = match take(&mut members, "kind")? {
            StepKind::Note => Action::Note(read(&members.into())?),
            StepKind::Http => Action::Http(read(&members.into())?),
            StepKind::Command => Action::Command(read(&members.into())?),
            StepKind::Ai => Action::Ai(Ai::parse(members)?),
            StepKind::Email => Action::Email(Email::parse(members)?),
            StepKind::SlackMessage => Action::SlackMessage(read(&members.into())?),
            StepKind::Checkout => Action::Git(Git::Checkout(read(&members.into())?)),
            StepKind::Publish => Action::Git(Git::Publish(read(&members.into())?)),
            StepKind::Comment => Action::Git(Git::Comment(read(&members.into())?)),
            StepKind::Dispatch => Action::Git(Git::Dispatch(read(&members.into())?)),
            StepKind::Logs => Action::Git(Git::Logs(read(&members.into())?)),
            StepKind::Issue => Action::Git(Git::Issue(read(&members.into())?)),
            StepKind::Threads => Action::Git(Git::Threads(read(&members.into())?)),
            StepKind::AwaitMerge => Action::Git(Git::AwaitMerge(read(&members.into())?)),
            StepKind::JiraIssue => Action::JiraIssue(read(&members.into())?),
            StepKind::JiraComment => Action::JiraComment(read(&members.into())?),
            StepKind::JiraTransition => Action::JiraTransition(read(&members.into())?),
            StepKind::TemporalWorkflow => Action::TemporalWorkflow(read(&members.into())?),
            StepKind::Paths => Action::Paths(Paths::parse(members)?),
            StepKind::Wait => Action::Wait(read(&members.into())?),
            StepKind::Approval => Action::Approval(read(&members.into())?),
        };
        Ok(Self { id, condition, action, produces })
    }

    pub fn kind(&self) -> StepKind {
        match &self.action {
            Action::Git(git) => git.kind(),
            Action::Note(_) => StepKind::Note,
            Action::Http(_) => StepKind::Http,
            Action::Command(_) => StepKind::Command,
            Action::Ai(_) => StepKind::Ai,
            Action::Email(_) => StepKind::Email,
            Action::SlackMessage(_) => StepKind::SlackMessage,
            Action::JiraIssue(_) => StepKind::JiraIssue,
            Action::JiraComment(_) => StepKind::JiraComment,
            Action::JiraTransition(_) => StepKind::JiraTransition,
            Action::TemporalWorkflow(_) => StepKind::TemporalWorkflow,
            Action::Paths(_) => StepKind::Paths,
            Action::Wait(_) => StepKind::Wait,
            Action::Approval(_) => StepKind::Approval,
        }
    }

    /// The rules that concern this step alone.
    fn check(&self) -> Result<(), Invalid> {
        self.condition.iter().try_for_each(Condition::check).map_err(|invalid| invalid.within("if"))?;
        if self.produces.is_some() && !self.kind().acts() {
            return Err(Invalid::new("produces", format!("a step of kind {} writes nothing", self.kind())));
        }
        match &self.action {
            Action::Note(_) => Ok(()),
            Action::Http(http) => http.check(),
            Action::Command(command) => require("command", &command.command),
            Action::Ai(ai) => ai.check(),
            Action::Email(email) => email.check(),
            Action::SlackMessage(message) => message.check(),
            Action::Git(git) => git.check(),
            Action::JiraIssue(issue) => issue.check(),
            Action::JiraComment(comment) => comment.check(),
            Action::JiraTransition(transition) => transition.check(),
            Action::TemporalWorkflow(workflow) => workflow.check(),
            Action::Paths(paths) => paths.check(),
            Action::Wait(wait) => wait.check(),
            Action::Approval(approval) => approval.check(),
        }
    }

    /// Its texts under their labels. An `http` step has more than texts, and speaks for itself.
    fn texts(&self) -> Vec<(&'static str, &Text)> {
        let texts = match &self.action {
            Action::Note(note) => vec![("Text", Some(&note.text))],
            Action::Command(Command { command, workspace, input, .. }) => {
                vec![("Command", Some(command)), ("Workspace", workspace.as_ref()), ("Input", input.as_ref())]
            }
            Action::Ai(ai) => vec![("Instructions", Some(&ai.instructions))],
            Action::Email(Email { to, subject, body }) => {
                vec![("To", Some(to)), ("Subject", Some(subject)), ("Body", Some(body))]
            }
            Action::SlackMessage(SlackMessage { channel, text, thread_ts }) => {
                vec![("Channel", Some(channel)), ("Thread", thread_ts.as_ref()), ("Text", Some(text))]
            }
            Action::Git(git) => git.texts(),
            Action::JiraIssue(JiraIssue { issue }) => vec![("Issue", Some(issue))],
            Action::JiraComment(JiraComment { issue, text }) => {
                vec![("Issue", Some(issue)), ("Text", Some(text))]
            }
            Action::JiraTransition(JiraTransition { issue, status, .. }) => {
                vec![("Issue", Some(issue)), ("Status", Some(status))]
            }
            Action::TemporalWorkflow(TemporalWorkflow { workflow, task_queue, .. }) => {
                vec![("Workflow", Some(workflow)), ("Task queue", Some(task_queue))]
            }
            Action::Approval(approval) => vec![("Message", approval.message.as_ref())],
            Action::Http(_) | Action::Paths(_) | Action::Wait(_) => Vec::new(),
        };
        texts.into_iter().filter_map(|(label, text)| Some((label, text?))).collect()
    }

    /// What this step reads, apart from the steps and tools inside it.
    pub fn paths(&self) -> Vec<Path> {
        let produced = self.produces.iter().flat_map(|made| made.commit.iter().chain(&made.entity));
        let texts = self.texts().into_iter().map(|(_, text)| text).chain(produced);
        let mut paths: Vec<Path> = texts.flat_map(Text::paths).cloned().collect();
        paths.extend(self.condition.iter().flat_map(Condition::paths));
        match &self.action {
            Action::Http(http) => paths.extend(http.paths()),
            Action::TemporalWorkflow(own) => paths.extend(body::paths(own.input.as_ref())),
            Action::Paths(fork) => {
                paths.extend(fork.paths.iter().flat_map(|path| &path.condition).flat_map(Condition::paths));
            }
            _ => {}
        }
        paths
    }

    pub fn tools(&self) -> &[Tool] {
        if let Action::Ai(ai) = &self.action { &ai.tools } else { &[] }
    }

    /// What it uses that an admin must have granted.
    pub fn needs(&self) -> Vec<(Grant, &Text)> {
        match &self.action {
            Action::Command(Command { command, workspace, .. }) => {
                let workspace = workspace.iter().map(|workspace| (Grant::Workspace, workspace));
                [(Grant::Command, command)].into_iter().chain(workspace).collect()
            }
            Action::Email(email) => vec![(Grant::MailRecipient, &email.to)],
            Action::SlackMessage(message) => vec![(Grant::SlackChannel, &message.channel)],
            Action::JiraIssue(JiraIssue { issue })
            | Action::JiraComment(JiraComment { issue, .. })
            | Action::JiraTransition(JiraTransition { issue, .. }) => vec![(Grant::JiraProject, issue)],
            Action::TemporalWorkflow(workflow) => vec![(Grant::TaskQueue, &workflow.task_queue)],
            _ => Vec::new(),
        }
    }

    /// The step as it would run in this scope. A field that cannot be rendered is shown as it was typed.
    pub fn shown(&self, scope: &Scope<'_>) -> Vec<Shown> {
        let render = |(label, text): (_, &Text)| {
            (label, text.render(scope, Landing::Text).unwrap_or_else(|_| text.to_string()))
        };
        let fields = match &self.action {
            Action::Http(http) => http.shown(scope),
            Action::TemporalWorkflow(own) => {
                let input = ("Argument", body::shown(own.input.as_ref(), scope));
                self.texts().into_iter().map(render).chain([input]).collect()
            }
            _ => self.texts().into_iter().map(render).collect(),
        };
        let filled = fields.into_iter().filter(|(_, text)| !text.is_empty());
        filled
            .map(|(label, text)| Shown { label: label.to_owned(), text: clip(&text, MAX_SHOWN_CHARS) })
            .collect()
    }

    /// Whether it counts against the run's budget of external writes.
    pub fn writes_outside(&self) -> bool {
        match &self.action {
            Action::Http(http) => http.method.writes(),
            Action::Git(git) => matches!(git, Git::Publish(_) | Git::Comment(_) | Git::Dispatch(_)),
            Action::JiraComment(_) | Action::JiraTransition(_) | Action::TemporalWorkflow(_) => true,
            other => matches!(other, Action::Email(_) | Action::SlackMessage(_)),
        }
    }

    fn mask(&mut self) {
        match &mut self.action {
            Action::Http(http) => http.mask(),
            Action::Ai(ai) => ai.tools.iter_mut().for_each(|tool| tool.step.mask()),
            Action::Paths(fork) => {
                fork.paths.iter_mut().flat_map(|path| &mut path.steps).for_each(Self::mask)
            }
            _ => {}
        }
    }
}
