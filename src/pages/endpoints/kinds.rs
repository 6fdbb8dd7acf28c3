//! What an endpoint is, in words.

use crate::domain::sources::SourceKind;
use crate::manage::endpoints::EndpointView;
use crate::store::models::EndpointKind;

/// The kinds and their labels, in the order of the list's filter.
pub const KINDS: [(EndpointKind, &str); 7] = [
    (EndpointKind::Trigger, "Triggers"),
    (EndpointKind::Events, "Event endpoints"),
    (EndpointKind::TemplateWebhook, "Template webhooks"),
    (EndpointKind::Hook, "Hooks"),
    (EndpointKind::Repository, "Repositories"),
    (EndpointKind::App, "Apps"),
    (EndpointKind::Jira, "Jira"),
];

/// How pages describe an endpoint.
pub trait EndpointDisplay {
    fn glyph(&self) -> &'static str;
    /// The sender's name, if it makes the secret and we are given it.
    fn issuer(&self) -> Option<&'static str>;
    /// The warning badge of a template webhook that does not both have and require a signature.
    fn signing_mark(&self) -> Option<&'static str>;
}

impl EndpointDisplay for EndpointView {
    fn glyph(&self) -> &'static str {
        match self.kind {
            EndpointKind::Repository => "git-branch",
            EndpointKind::App => "plug",
            EndpointKind::Jira => "ticket",
            EndpointKind::Events if super::rules::of(self).is_ok() => "database",
            EndpointKind::Events => "webhook",
            EndpointKind::Trigger => "zap",
            EndpointKind::TemplateWebhook => "layers",
            EndpointKind::Hook => "terminal",
        }
    }

    fn issuer(&self) -> Option<&'static str> {
        let preset =
            self.spec.as_ref().and_then(|spec| spec.preset).filter(|preset| preset.sender_issues_secret());
        preset
            .map(|preset| preset.label())
            .or((self.source == Some(SourceKind::SlackTrigger)).then_some("Slack"))
    }

    fn signing_mark(&self) -> Option<&'static str> {
        match (self.signature_required, self.signed) {
            (true, true) => None,
            (true, false) => Some("Needs a secret"),
            (false, true) => Some("Signature optional"),
            (false, false) => Some("Unsigned"),
        }
    }
}
