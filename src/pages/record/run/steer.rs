//! Answering a run, cancelling it, resuming it, and starting it again.

use super::RunPage;
use crate::manage::runs::{self, AnswerRequest, Repeat, RunAnswer, RunView};
use crate::pages::prelude::*;

async fn give_answer(req: &PageRequest) -> Result<(RunAnswer, RunView)> {
    let answer = req.form.required("answer")?;
    let remark = AnswerRequest {
        step_id: Some(req.form.required("stepId")?),
        round: req.form.whole_number("round")?,
        position: req.form.whole_number("position")?,
        comment: req.form.optional("comment")?,
    };
    Ok((answer, runs::answer(&req.caller, req.id()?, answer, remark).await?))
}

pub async fn answer(req: PageRequest) -> Reply {
    let (answer, run) = match give_answer(&req).await {
        Ok(given) => given,
        Err(problem) => {
            return refused(RunPage::load(&req, req.refusal(problem)?).await?);
        }
    };
    let notice = match answer {
        RunAnswer::Approve => "You approved the step.",
        RunAnswer::Reject => "You rejected the step, which cancels the run.",
        RunAnswer::Happened => "The step counts as done.",
        RunAnswer::Retry => "The step is being run again.",
    };
    req.done(format!("/runs/{}", run.id), notice)
}

pub async fn cancel(req: PageRequest) -> Reply {
    let run = runs::cancel(&req.caller, req.id()?).await?;
    req.redirect(format!("/runs/{}", run.id))
}

pub async fn resume(req: PageRequest) -> Reply {
    match runs::resume(&req.caller, req.id()?).await {
        Ok(run) => {
            req.done(format!("/runs/{}", run.id), "Resumed. The run goes on from the step that failed.")
        }
        Err(problem) if problem.code == Code::Forbidden => Err(problem),
        Err(problem) => refused(RunPage::load(&req, req.refusal(problem)?).await?),
    }
}

pub async fn again(req: PageRequest) -> Reply {
    let (decision, notice) = match runs::repeat(&req.caller, req.id()?).await? {
        Repeat::Decided(decision) => (decision, "Started again. This is the new run."),
        Repeat::AlreadyStarted(decision) => (decision, "It had been run again already. This is that run."),
    };
    match decision.run_id {
        Some(run) => req.done(format!("/runs/{run}"), notice),
        None => req.done(
            format!("/admin/decisions/{}", decision.id),
            "No new run started. This is the decision, with its reason.",
        ),
    }
}
