//! Which receiver a URL leads to, and so how it expects to be signed.

use url::Url;

use crate::domain::signature::Scheme;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum ReceiverRoute {
    Git,
    Events,
    TemplateWebhook,
    Trigger,
    Hook,
}

impl ReceiverRoute {
    /// Reads from the end of the path, since a proxy may put its own prefix in front.
    pub(super) fn of(url: &Url) -> Option<Self> {
        let segments: Vec<&str> = url.path_segments()?.filter(|segment| !segment.is_empty()).collect();
        Some(match segments.as_slice() {
            [.., "v1", "webhooks", "git"] | [.., "v1", "webhooks", "git", _] => Self::Git,
            [.., "v1", "webhooks", "events", _] => Self::Events,
            [.., "v1", "webhooks", _] => Self::TemplateWebhook,
            [.., "v1", "triggers", _] => Self::Trigger,
            [.., "automation", "hook", _] => Self::Hook,
            _ => return None,
        })
    }

    /// A trigger's URL does not say who its sender is, but only GitHub names the event in a header.
    pub(super) fn scheme(self, names_event: bool) -> Scheme {
        match self {
            Self::Git => Scheme::Github,
            Self::Trigger if names_event => Scheme::Github,
            Self::Trigger => Scheme::generic_trigger(),
            Self::Events | Self::TemplateWebhook => Scheme::AutosweV1,
            Self::Hook => Scheme::Bearer,
        }
    }
}
