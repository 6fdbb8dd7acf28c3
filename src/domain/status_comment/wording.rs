//! The text of a status comment. It is made from a `Stage` alone, with a link and the text that a step has added.

use std::time::Duration;

use super::Place;
use super::stage::{Cancellation, DropReason, Failure, Publication, Pushed, Refusal, Stage, Wait};
use crate::domain::failure::FailureCause;
use crate::domain::git::HostWords;
use crate::domain::steps::StepKind;
use crate::domain::time::Timestamp;

/// Everything that a comment is made from besides the stage.
#[derive(Debug, Clone, Copy)]
pub struct Wording<'a> {
    /// The words of the host that the repository is on.
    pub words: HostWords,
    /// Where the comment stands.
    pub place: &'a Place,
    /// The address of the run's page, or of the decision's while there is no run.
    pub link: &'a str,
    /// The text of the run's step named `status`.
    pub note: Option<&'a str>,
}

impl Wording<'_> {
    /// The note comes last, so that nothing in it can hide or restyle what the server says.
    pub fn text(&self, stage: &Stage) -> String {
        let (heading, sentences) = self.sentences(stage);
        let (label, anchor) = match stage {
            Stage::Held(_) | Stage::Dropped(_) | Stage::Superseded => ("Details", ""),
            Stage::Failed { failure, .. } if failure.is_change_kept => ("The run", "#change"),
            _ => ("The run", ""),
        };
        let (link, note) = (format!("{}{anchor}", self.link), self.note.filter(|note| !note.is_empty()));
        let lead = match self.is_markdown() {
            true => format!("**{heading}.** {sentences} [{label}]({link})"),
            false => format!("{heading}. {sentences}\n{label}: {link}"),
        };
        note.map_or_else(|| lead.clone(), |note| format!("{lead}\n\n{note}"))
    }

    /// Jira gets plain text.
    fn is_markdown(&self) -> bool {
        !matches!(self.place, Place::Jira(_))
    }

    fn sentences(&self, stage: &Stage) -> (&'static str, String) {
        let fixed = |heading, sentences: &str| (heading, sentences.to_owned());
        match stage {
            Stage::Held(wait) => ("Held", format!("{} There is no need to ask again.", held(*wait))),
            Stage::Dropped(reason) => ("Not started", self.dropped(*reason)),
            Stage::Superseded => fixed("Superseded", "A newer request has taken the place of this one."),
            Stage::Queued => fixed("Queued", "This request is worked on as soon as there is room."),
            Stage::Working => fixed(
                "In progress",
                "This request is being worked on, and this comment will say how it ends.",
            ),
            Stage::AwaitingApproval => {
                fixed("Waiting for approval", "The work goes on when a maintainer has approved it.")
            }
            Stage::AwaitingMaintainer => fixed(
                "Waiting for a maintainer",
                "A step was interrupted, and a person must say how to go on.",
            ),
            Stage::Paused => fixed("Paused", "The work goes on when a maintainer ends the pause."),
            Stage::Done(Publication::None) => fixed("Done", "The run has finished."),
            Stage::Done(Publication::NothingChanged) => {
                fixed("Done", "Nothing was changed, so nothing was pushed or opened.")
            }
            Stage::Done(Publication::PullRequest(pushed)) => {
                ("Done", format!("The change is in {}. {}", self.pull_request(pushed), verdict(pushed)))
            }
            Stage::Cancelled { cancellation, publication } => {
                let why = match cancellation {
                    Cancellation::Stopped => "The run was stopped.".to_owned(),
                    Cancellation::Rejected => "The work was not approved.".to_owned(),
                    Cancellation::NoLongerOpen => {
                        format!(
                            "The {} was merged or closed while this request waited.",
                            self.words.pull_request
                        )
                    }
                };
                ("Cancelled", format!("{why}{}", self.published_earlier(publication)))
            }
            Stage::Failed { failure, publication } => {
                let kept = match failure.is_change_kept {
                    true => {
                        " The change is kept on the run's page for a limited time, where a maintainer can download it."
                    }
                    false => "",
                };
                ("Failed", format!("{}{}{kept}", self.failed(failure), self.published_earlier(publication)))
            }
        }
    }

    fn pull_request(&self, Pushed { number, url, .. }: &Pushed) -> String {
        let name = self.words.numbered(*number);
        match self.place {
            Place::PullRequest(on) if on == number => format!("this {}", self.words.pull_request),
            _ if self.is_markdown() => format!("[{name}]({url})"),
            _ => format!("{name}, at {url}"),
        }
    }

    fn published_earlier(&self, publication: &Publication) -> String {
        match publication {
            Publication::PullRequest(pushed) => {
                format!(" What it had published is in {}. {}", self.pull_request(pushed), verdict(pushed))
            }
            Publication::None | Publication::NothingChanged => String::new(),
        }
    }

    fn dropped(&self, reason: DropReason) -> String {
        const AGAIN: &str = "A maintainer can have it taken again.";
        match reason {
            DropReason::Refused(Refusal::NotLinked) => {
                "The account that added the label is not linked to someone who may start work here. A maintainer can \
                 link it, and have this request taken again."
                    .to_owned()
            }
            DropReason::Refused(Refusal::CannotPush) => {
                format!("Nothing is pushed to a {} that is closed or comes from a fork.", self.words.pull_request)
            }
            DropReason::Refused(Refusal::Other) => {
                "This request is not allowed to start work here. A maintainer can see why.".to_owned()
            }
            DropReason::Budget => format!("This request was dropped, because a budget is used up. {AGAIN}"),
            DropReason::Limit => {
                format!("This request was dropped, because a limit on how much may run was reached. {AGAIN}")
            }
            DropReason::NotSetUp => {
                "Something that the automation needs is not set up. A maintainer can mend that, and have this request \
                 taken again."
                    .to_owned()
            }
            DropReason::Discarded => "A maintainer discarded this request.".to_owned(),
            DropReason::SwitchedOff => {
                "This request was dropped, because the automation was switched off while it waited.".to_owned()
            }
            DropReason::Repeat => "The same work has been asked for already.".to_owned(),
            DropReason::NotSelected => {
                "This request was dropped, because it could not be confirmed as one for the automation.".to_owned()
            }
        }
    }

    fn failed(&self, failure: &Failure) -> String {
        let withheld = |why: &str| format!("The change was not published, because {why}.");
        match (failure.cause, failure.step) {
            (Some(FailureCause::ChecksFailed), _) => withheld("it did not pass its checks"),
            (Some(FailureCause::SecretInChange), _) => {
                "Nothing more was published, because the work holds something that looks like a secret."
                    .to_owned()
            }
            (Some(FailureCause::RefusedFile), _) => withheld(
                "it has a kind of file that is never pushed, such as a CI workflow, a git hook or a symlink",
            ),
            (Some(FailureCause::ChangeTooLarge), _) => withheld("it is too large"),
            (Some(FailureCause::WorkSetAside), _) => {
                "Nothing was published, because the agent left its work in a git stash or on another branch, \
                 which is not kept. A maintainer can run it again."
                    .to_owned()
            }
            (Some(FailureCause::RefusedBranch), _) => withheld(&format!(
                "its branch may not be pushed to, or its {} is no longer open",
                self.words.pull_request
            )),
            (Some(FailureCause::Budget), _) => "The run reached a budget before it had finished.".to_owned(),
            (Some(FailureCause::Time), Some(StepKind::Approval)) => {
                "Nobody approved the work in time.".to_owned()
            }
            (Some(FailureCause::Time), _) => "The run took longer than it may.".to_owned(),
            (Some(FailureCause::Limit), _) => {
                "A command needed more of the machine than it may use.".to_owned()
            }
            (None, Some(StepKind::Checkout)) => "The code could not be checked out.".to_owned(),
            (None, Some(StepKind::Command)) => "The agent or another command ended with an error.".to_owned(),
            (None, Some(StepKind::Publish)) => "The change could not be published.".to_owned(),
            (None, _) => "A step of the run ended with an error.".to_owned(),
        }
    }
}

/// The agent's own account follows this, and may claim anything. It names its commit, and so stays true after other pushes.
fn verdict(Pushed { commit, is_verified, .. }: &Pushed) -> String {
    let commit = commit.get(..7).unwrap_or(commit);
    match is_verified {
        true => format!("Verified at {commit}: it passed its checks."),
        false => format!("Not verified at {commit}: no check has passed on it."),
    }
}

fn held(wait: Wait) -> String {
    let until = |at: Timestamp, why: &str| {
        // Rounded up, so that it never names a minute that has passed while the request still waits.
        let minute = (at + Duration::from_micros(59_999_999)).format("%Y-%m-%d %H:%M UTC");
        format!("{minute}, {why}")
    };
    let end = match wait {
        Wait::Cooldown(at) => until(at, "because another run started here a short while ago"),
        Wait::DailyCap(at) => until(at, "because the automation has started as many runs as it may in a day"),
        Wait::Quiet(at) => until(at, "in case a newer one follows"),
        Wait::EarlierRun => "an earlier run has finished".to_owned(),
        Wait::EarlierRequests => "earlier requests have had their turn".to_owned(),
        Wait::Room => "there is room for another run".to_owned(),
        Wait::Pause => "a maintainer ends the pause that the automation is in".to_owned(),
        Wait::SwitchedOff => "a maintainer switches the automation on again".to_owned(),
    };
    format!("This request waits until {end}.")
}
