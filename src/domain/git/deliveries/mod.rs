//! Reading a git host's delivery into events that are the same for every host. Each host's format has one file.

mod events;
mod forgejo;
mod gitea;
mod github;
mod gitlab;

use std::sync::LazyLock;

use serde_json::Value;

pub use self::events::*;
pub use self::gitlab::is_gitlab_bot;
use super::installation::InstallationChange;
use super::{HostKind, markdown};
use crate::domain::headers::Headers;
use crate::domain::outline::Outline;
use crate::domain::payload::Payload;
use crate::domain::problem::{Code, Result};
use crate::domain::text::clip;

/// The most labels that are read from one delivery.
const MAX_LABELS: usize = 100;

/// Gitea sends GitHub's headers besides its own, and Forgejo sends both of theirs, so the order matters.
const FORMATS: [&dyn DeliveryFormat; 4] =
    [&gitlab::GitLab, &forgejo::Forgejo, &gitea::Gitea, &github::GitHub];

/// All that is read of a git host's delivery before a condition or a step asks for more.
pub static GIT_OUTLINE: LazyLock<Outline> =
    LazyLock::new(|| Outline::of(&FORMATS.map(|format| format.members())));

/// How one kind of host writes its deliveries.
///
/// A method that takes a `body` is given only the members that `members` names. One that takes the `Payload` may ask
/// for the whole of it, once it knows that the event is its own. Each error is a sentence for the delivery log.
trait DeliveryFormat: Sync {
    fn kind(&self) -> HostKind;

    /// Paths such as `a.b`, with spaces between them.
    fn members(&self) -> &'static str;

    /// Pointers to the Markdown that people wrote.
    fn texts(&self) -> &'static [&'static str];

    /// The host's name for the event, or `None` if the delivery is not of this format.
    fn event<'a>(&self, headers: &'a Headers, body: &'a Value) -> Option<&'a str>;

    /// The id that stays the same when the host sends the delivery again.
    fn delivery_id<'a>(&self, headers: &'a Headers) -> Option<&'a str>;

    fn repository<'a>(&self, body: &'a Value) -> Option<RepositoryRef<'a>>;

    fn outline(&self, event: &str, body: &Value) -> EventOutline;

    fn thread(&self, body: &Value) -> Option<Thread>;

    fn failed_run(&self, event: &str, body: &Value) -> Result<FailedRun, String>;

    fn labelling(&self, event: &str, payload: &Payload) -> Result<Labelling, String>;

    fn feedback(&self, event: &str, payload: &Payload) -> Result<Feedback, String>;

    fn pull_request_change(&self, event: &str, body: &Value) -> Option<PullRequestChange>;

    fn installation_change(&self, _event: &str, _payload: &Payload) -> Option<InstallationChange> {
        None
    }

    /// If it is about something that not all of the repository's readers may see: all of it that may be kept.
    fn confidential_stub(&self, _headers: &Headers, _body: &Value) -> Option<Value> {
        None
    }
}

/// A delivery from any git host.
pub struct HostDelivery<'a> {
    format: &'static dyn DeliveryFormat,
    /// The host's name for the event, in lower case.
    pub event: String,
    pub headers: &'a Headers,
    pub payload: &'a Payload,
}

impl<'a> HostDelivery<'a> {
    pub fn of(headers: &'a Headers, payload: &'a Payload) -> Result<Self> {
        let read = |format: &'static dyn DeliveryFormat| {
            let event = clip(format.event(headers, payload.outline())?, 100).to_lowercase();
            Some(Self { format, event, headers, payload })
        };
        FORMATS.into_iter().find_map(read).ok_or_else(|| {
            Code::InvalidEvent.because("The X-GitHub-Event header is missing, and so is X-Gitlab-Event.")
        })
    }

    pub fn host(&self) -> HostKind {
        self.format.kind()
    }

    pub fn id(&self) -> Option<&'a str> {
        self.format.delivery_id(self.headers)
    }

    pub fn repository(&self) -> Option<RepositoryRef<'a>> {
        self.format.repository(self.payload.outline())
    }

    pub fn outline(&self) -> EventOutline {
        self.format.outline(&self.event, self.payload.outline())
    }

    /// The error says why it is no failure.
    pub fn failed_run(&self) -> Result<FailedRun, String> {
        self.format.failed_run(&self.event, self.payload.outline())
    }

    /// The error says why it is not the labelling of an open issue.
    pub fn labelling(&self) -> Result<Labelling, String> {
        self.format.labelling(&self.event, self.payload)
    }

    /// The error says why it is no feedback on a pull request.
    pub fn feedback(&self) -> Result<Feedback, String> {
        self.format.feedback(&self.event, self.payload)
    }

    pub fn pull_request_change(&self) -> Option<PullRequestChange> {
        self.format.pull_request_change(&self.event, self.payload.outline())
    }

    pub fn installation_change(&self) -> Option<InstallationChange> {
        self.format.installation_change(&self.event, self.payload)
    }

    /// For a delivery about a confidential issue or an internal comment, a body that says only that much.
    pub fn confidential_stub(&self) -> Option<Value> {
        self.format.confidential_stub(self.headers, self.payload.outline())
    }

    /// The body without the text that the host hides from readers, since a command is given the whole payload.
    pub fn as_shown(&self) -> Payload {
        let mut shown = self.payload.json().clone();
        for pointer in self.format.texts() {
            if let Some(Value::String(text)) = shown.pointer_mut(pointer) {
                *text = markdown::visible_on(self.host(), text);
            }
        }
        markdown::show_titles(&mut shown);
        Payload::of(shown)
    }
}

/// The issue or pull request that a stored body of this host is about.
pub fn thread(host: HostKind, body: &Value) -> Option<Thread> {
    FORMATS.iter().find(|format| format.kind() == host)?.thread(body)
}

/// Text or a number at a pointer, cut to the size that facts may have.
pub fn fact<'a>(payload: &'a Value, pointer: &str) -> Option<String> {
    // Not `Value::pointer`, which makes two strings for each member.
    let member =
        |value: &'a Value, name: &str| value.get(name).or_else(|| value.get(name.parse::<usize>().ok()?));
    match pointer.split('/').skip(1).try_fold(payload, member)? {
        Value::String(text) if !text.is_empty() => Some(clip(text, 300)),
        Value::Number(number) => Some(clip(&number.to_string(), 300)),
        _ => None,
    }
}

/// The first of these facts that the body has.
fn first_fact(body: &Value, pointers: &[&str]) -> Option<String> {
    pointers.iter().find_map(|pointer| fact(body, pointer))
}

fn required(body: &Value, pointer: &str) -> Result<String, String> {
    fact(body, pointer).ok_or_else(|| format!("The delivery has no {}.", dotted(pointer)))
}

fn number(body: &Value, pointer: &str) -> Option<u64> {
    fact(body, pointer)?.parse().ok()
}

fn required_number(body: &Value, pointer: &str) -> Result<u64, String> {
    required(body, pointer)?
        .parse()
        .map_err(|_| format!("The delivery's {} is not a number.", dotted(pointer)))
}

fn dotted(pointer: &str) -> String {
    pointer.trim_start_matches('/').replace('/', ".")
}

/// The whole of a member that is text.
fn text(member: &Value) -> Option<String> {
    member.as_str().map(str::to_owned)
}

/// The names in a list of labels.
fn label_names(labels: &Value, pointer: &str) -> Vec<String> {
    labels
        .as_array()
        .into_iter()
        .flatten()
        .filter_map(|label| fact(label, pointer))
        .take(MAX_LABELS)
        .collect()
}

fn another_event<T>(event: &str, wanted: &str) -> Result<T, String> {
    Err(format!("The event is `{event}`, not {wanted}."))
}
