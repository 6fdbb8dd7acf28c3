//! Why the cost of a request cannot be bounded.

use crate::domain::text::clip;

/// Most causes hold the name of the model, member, tool or block that they are about.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
pub enum Unbounded {
    #[error("The model {} has no price. An admin can add one under Settings, in Model prices.", named(.0))]
    NoPrice(String),
    #[error(
        "The provider may run {} itself, at a cost that cannot be bounded. Turn it off, and use a tool that \
         runs in the sandbox.",
        named(.0)
    )]
    HostedTool(String),
    #[error(
        "{} refers to something that the provider has stored, whose size is not known. Send the content \
         itself in the request.",
        named(.0)
    )]
    StoredContext(String),
    #[error("A request in the background cannot be metered. Leave out `background`.")]
    Background,
    #[error("{} asks for more than the standard rate, which is the only one with a price. Leave it out.", named(.0))]
    DearerTier(String),
    #[error("{} lets the provider bill more than the output limit allows. Leave it out.", named(.0))]
    ExtraWork(String),
    #[error("Audio and video are billed at rates that have no price here. Send text or images.")]
    Audio,
    #[error(
        "The size of a PDF, a file or a document with citations does not bound its tokens. Send its text, or \
         its pages as PNG, JPEG, GIF or WebP images."
    )]
    Document,
    #[error("The provider would fetch a URL of this request. Send the content itself, in base64.")]
    Url,
    #[error(
        "Sluicegate does not know what {} costs. Leave it out, or use a version of the agent that does not \
         send it.",
        named(.0)
    )]
    Unknown(String),
    #[error("{} must be {expected}.", named(.member))]
    Malformed { member: String, expected: &'static str },
}

impl Unbounded {
    pub(super) fn malformed(member: &str, expected: &'static str) -> Self {
        Self::Malformed { member: member.to_owned(), expected }
    }
}

fn named(name: &str) -> String {
    format!("`{}`", clip(name, 80))
}
