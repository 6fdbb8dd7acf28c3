//! What the log cannot know of a draft. It has only what was polled for, or routed to, the automation as it was saved.

use crate::domain::mail::account::MailProvider;
use crate::domain::sources::{SourceKind, When};
use crate::engine::prelude::*;
use crate::store::ledger::polls::PollState;

/// Why the draft may have had events that are not in the log.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum LogGap {
    /// Only Jira can say what a query finds.
    JiraQuery,
    /// Gmail searches for itself, so only what the saved query found was read.
    GmailQuery,
    /// The mailbox was not read for this automation.
    Mailbox,
    /// A transition is logged only with the repository whose automation came nearest to selecting it.
    Transitions,
}

pub struct Coverage {
    /// Each with the source of the when that has it.
    gaps: Vec<(SourceKind, LogGap)>,
    /// For each source whose service does the searching, since when it has been asked the saved queries.
    asked_since: Vec<(SourceKind, Timestamp)>,
}

fn is_on_gmail(catalog: &Catalog, when: &When) -> bool {
    let When::Mail(filters) = when else { return false };
    catalog.mailboxes.get(&filters.mailbox_id).is_some_and(|it| it.account.provider() == MailProvider::Gmail)
}

fn gap_of(catalog: &Catalog, draft: &Automation, when: &When) -> Option<LogGap> {
    let saved = catalog.automations.get(&draft.id).map(Automation::whens).unwrap_or_default();
    if saved.iter().any(|earlier| earlier.digest() == when.digest()) {
        return None;
    }
    match when {
        When::JiraNewIssue(_) | When::JiraStatusChange(_) => Some(LogGap::JiraQuery),
        When::Mail(filters) => {
            let is_same_mailbox =
                |earlier: &When| matches!(earlier, When::Mail(it) if it.mailbox_id == filters.mailbox_id);
            match saved.iter().any(is_same_mailbox) {
                true => is_on_gmail(catalog, when).then_some(LogGap::GmailQuery),
                false => Some(LogGap::Mailbox),
            }
        }
        When::JiraTransition(_) => {
            let listens =
                |other: &&Automation| other.whens().iter().any(|theirs| theirs.source() == when.source());
            let listeners = Vec::from_iter(catalog.automations.values().filter(listens));
            let has_all =
                !listeners.is_empty() && listeners.iter().all(|it| it.connection_id == draft.connection_id);
            (!has_all).then_some(LogGap::Transitions)
        }
        _ => None,
    }
}

impl Coverage {
    pub fn of(catalog: &Catalog, draft: &Automation, polls: &[PollState]) -> Self {
        let gap = |when: &When| Some((when.source(), gap_of(catalog, draft, when)?));
        let asked = |when: &When| {
            let poll = polls.iter().find(|poll| poll.when_digest == when.digest())?;
            (when.jql().is_some() || is_on_gmail(catalog, when)).then_some((when.source(), poll.since))
        };
        let whens = draft.whens();
        Self {
            gaps: whens.iter().filter_map(gap).collect(),
            asked_since: whens.iter().filter_map(asked).collect(),
        }
    }

    pub fn gaps(&self) -> Vec<LogGap> {
        let mut gaps = Vec::from_iter(self.gaps.iter().map(|(_, gap)| *gap));
        gaps.sort();
        gaps.dedup();
        gaps
    }

    /// Whether only the service can say if the draft's query finds what the saved one found.
    pub fn cannot_judge(&self, source: SourceKind) -> bool {
        self.gaps
            .iter()
            .any(|(of, gap)| *of == source && matches!(gap, LogGap::JiraQuery | LogGap::GmailQuery))
    }

    /// Whether what was found at this time may have been found by a query from before the saved one.
    pub fn predates_query(&self, source: SourceKind, at: Timestamp) -> bool {
        self.asked_since.iter().any(|(of, since)| *of == source && at < *since)
    }
}
