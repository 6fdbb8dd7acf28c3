//! A git host's delivery as each of the sources for a repository sees it.

use super::{
    Facts, HostDelivery, Occurrence, SourceKind, ci_failure, github_event, issue_label, pr_feedback,
};

/// One event of a delivery.
#[derive(Default)]
pub struct GitReadings {
    pub occurrences: Vec<Occurrence>,
    /// Why each of the other sources could not read it.
    pub unread: Vec<(SourceKind, String)>,
}

impl GitReadings {
    /// A delivery is one event, unless it adds several labels. Then each further label is an event of its own, as it
    /// is on the hosts that send one delivery for each.
    pub fn of(delivery: &HostDelivery<'_>, body_digest: &str) -> Vec<Self> {
        let (mut first, mut further) = (Self::default(), Vec::new());
        let whole = |facts| Occurrence { facts, payload: delivery.payload.clone() };
        match delivery.failed_run() {
            Ok(run) => first.occurrences.push(whole(Facts::CiFailure(ci_failure::Facts::of(delivery, run)))),
            Err(reason) => first.unread.push((SourceKind::CiFailure, reason)),
        }
        match delivery.labelling() {
            Ok(labelling) => {
                let shown = delivery.as_shown();
                let mut labels = issue_label::Facts::of(delivery, labelling, body_digest)
                    .into_iter()
                    .map(|facts| Occurrence { facts: Facts::IssueLabel(facts), payload: shown.clone() });
                first.occurrences.extend(labels.next());
                further.extend(labels.map(Self::of_further_label));
            }
            Err(reason) => first.unread.push((SourceKind::IssueLabel, reason)),
        }
        match delivery.feedback() {
            Ok(feedback) => {
                let facts = Facts::PrFeedback(pr_feedback::Facts::of(delivery, feedback, body_digest));
                first.occurrences.push(Occurrence { facts, payload: delivery.as_shown() });
            }
            Err(reason) => first.unread.push((SourceKind::PrFeedback, reason)),
        }
        first.occurrences.push(whole(Facts::GithubEvent(github_event::Facts::of(delivery, body_digest))));
        [first].into_iter().chain(further).collect()
    }

    fn of_further_label(labelling: Occurrence) -> Self {
        let reason = "It is one more label of the same delivery.";
        let others = [SourceKind::CiFailure, SourceKind::PrFeedback, SourceKind::GithubEvent];
        Self { occurrences: vec![labelling], unread: others.map(|source| (source, reason.to_owned())).into() }
    }
}
