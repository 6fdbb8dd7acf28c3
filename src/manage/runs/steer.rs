//! What a person can do to an unfinished run: cancel it, or answer what it waits for.

use super::view::{may_answer, may_manage, open_question, outline};
use super::{RunView, find, get};
use crate::domain::outcome::{RunStatus, StepStatus};
use crate::domain::steps::StepKind;
use crate::domain::string_enum::string_enum;
use crate::domain::text::clip;
use crate::manage::prelude::*;
use crate::store::ledger::alerts::Alert;
use crate::store::ledger::queue;
use crate::store::ledger::runs::{HumanAnswer, Run, RunStep};

const MAX_COMMENT_CHARS: usize = 1000;

string_enum! {
    /// A person's answer to an approval, or to an interrupted step whose outcome is unknown.
    RunAnswer {
        Approve = "approve",
        Reject = "reject",
        /// The interrupted step did take effect, so the run goes on after it.
        Happened = "happened",
        /// The interrupted step is tried again.
        Retry = "retry",
    }
}

/// The body of a request that answers a waiting run.
#[derive(Debug, Default, Deserialize, schemars::JsonSchema)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
#[schemars(rename = "Remark")]
pub struct AnswerRequest {
    /// The step that is meant, so that a late answer cannot decide the next one.
    pub step_id: Option<String>,
    /// The round that is meant, if that step is inside a repeat.
    pub round: Option<u32>,
    /// The position of the record that is meant, which also tells the items of a list apart.
    pub position: Option<i32>,
    pub comment: Option<String>,
}

impl AnswerRequest {
    fn is_for(&self, step: &RunStep) -> bool {
        self.step_id.as_ref().is_none_or(|id| id.trim() == step.step_id)
            && (self.round.is_none() || self.round == step.state.round)
            && self.position.is_none_or(|position| position == step.position)
    }
}

pub(super) fn managed(tx: &mut Transaction<'_>, id: &RunId) -> Result<Run> {
    let run = find(tx, id)?;
    let access = if may_manage(tx, &run) { Access::Manage } else { Access::Read };
    access.require(Access::Manage, "run").map(|()| run)
}

/// Cancels a run. A command or a model is stopped at once, and any other step in progress ends first.
pub async fn cancel(caller: &Caller, id: RunId) -> Result<RunView> {
    let asked = id.clone();
    caller
        .write(move |tx| {
            let run = managed(tx, &asked)?;
            if !queue::cancel(tx.conn, &asked, tx.actor.name())? {
                return Err(Code::Conflict.because("The run has already ended."));
            }
            tx.audit(AuditAction::Cancel, (AuditKind::Run, asked.as_str(), &run.automation_name), (), ())
        })
        .await?;
    get(caller, id).await
}

/// Why the named approval, or else the run's latest, takes no more answers.
fn why_approval_closed(records: &[RunStep], remark: &AnswerRequest, now: Timestamp) -> Option<String> {
    let step = records.iter().rfind(|step| step.kind == StepKind::Approval && remark.is_for(step))?;
    if let Some(HumanAnswer { yes, by, .. }) = &step.state.ruling {
        return Some(format!(
            "This approval was already {} by {by}.",
            if *yes { "given" } else { "rejected" }
        ));
    }
    // A run that was cancelled before the deadline did not wait for it.
    let has_lapsed = step.state.until.is_some_and(|until| until <= step.finished_at.unwrap_or(now));
    has_lapsed.then(|| "This approval has lapsed, since nobody answered in time.".to_owned())
}

pub async fn answer(caller: &Caller, id: RunId, answer: RunAnswer, remark: AnswerRequest) -> Result<RunView> {
    let comment = remark
        .comment
        .as_ref()
        .map(|typed| typed.replace("\r\n", "\n").trim().to_owned())
        .filter(|typed| !typed.is_empty());
    if comment.as_ref().is_some_and(|comment| comment.chars().count() > MAX_COMMENT_CHARS) {
        return Err(
            Code::InvalidRequest.at("comment", format!("must be at most {MAX_COMMENT_CHARS} characters"))
        );
    }
    let (wanted, yes, action, what) = match answer {
        RunAnswer::Approve => (StepStatus::Waiting, true, AuditAction::Approve, "approval"),
        RunAnswer::Reject => (StepStatus::Waiting, false, AuditAction::Reject, "approval"),
        RunAnswer::Happened => {
            (StepStatus::Unknown, true, AuditAction::ConfirmStep, "word on an interrupted step")
        }
        RunAnswer::Retry => {
            (StepStatus::Unknown, false, AuditAction::RetryStep, "word on an interrupted step")
        }
    };
    let asked = id.clone();
    caller
        .write(move |tx| {
            find(tx, &asked)?;
            // The run is seized before it is read, so that only one of two answers finds the question open. A refusal
            // undoes that.
            queue::seize(tx.conn, &asked)?;
            let (mut run, records) = (find(tx, &asked)?, RunStep::of_run(tx.conn, &asked)?);
            let is_meant = |step: &&RunStep| step.status == wanted && remark.is_for(step);
            let closed = || {
                let why =
                    (wanted == StepStatus::Waiting).then(|| why_approval_closed(&records, &remark, tx.now));
                Code::Conflict.because(why.flatten().unwrap_or_else(|| {
                    format!("The run is not waiting for this {what}. Someone may have answered already.")
                }))
            };
            let mut step = open_question(&records, tx.now).filter(is_meant).ok_or_else(closed)?.clone();
            let outline = outline(tx, &run)?;
            if !may_answer(tx, &run, &outline, &step) {
                return Err(Code::Forbidden.because(
                "Only the step's approvers, or the team's leads if it names none, or an admin may answer.",
            ));
            }
            let (by, comment) =
                (tx.actor.name().to_owned(), comment.map(|comment| clip(&comment, MAX_COMMENT_CHARS)));
            let detail = json!({ "step": step.step_id, "comment": comment });
            step.state.0.ruling = Some(HumanAnswer { yes, by, comment, at: tx.now });
            step.save(tx.conn)?;
            step.question().map(|(_, alert)| Alert::dismiss(tx.conn, &alert)).transpose()?;
            (run.status, run.waiting_for, run.waiting_until) = (RunStatus::Running, None, None);
            run.save_progress(tx.conn)?;
            tx.audit(action, (AuditKind::Run, asked.as_str(), &run.automation_name), (), detail)
        })
        .await?;
    get(caller, id).await
}
