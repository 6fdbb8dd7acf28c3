//! Which sources and which events can share a run with others.

use super::{Channel, Facts, SourceKind};

impl SourceKind {
    /// Why its events cannot be gathered into batches, and what to use instead.
    pub fn batch_obstacle(self) -> Option<&'static str> {
        match self {
            Self::IssueLabel | Self::PrFeedback => Some(
                "each of its runs works on one issue or pull request. For a digest, use the source github.event",
            ),
            Self::TemplateWebhook => Some(
                "each of its calls has inputs and a callback of its own. For a digest, send the calls to an event endpoint",
            ),
            Self::Schedule => {
                Some("a slot has nothing to gather. A batch keeps its own time, so remove the schedule")
            }
            _ if self.descriptor().channel == Channel::Tracker => Some(
                "each of its runs works on one Jira issue. For a digest, point a Jira webhook at an event endpoint",
            ),
            _ => None,
        }
    }
}

impl Facts {
    /// Whoever presses Run expects a run at once, and a caller's own inputs would be lost in a batch.
    pub fn can_be_gathered(&self) -> bool {
        match self {
            Self::Manual(_) => false,
            Self::Api(call) => call.inputs.is_empty(),
            _ => self.source().batch_obstacle().is_none(),
        }
    }
}
