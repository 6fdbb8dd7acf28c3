//! Answering a run, cancelling it, and starting it again.

use super::RunPage;
use crate::domain::problem::Problem;
use crate::manage::runs::{self, Answer, Remark, RunView};
use crate::pages::visit::{Reply, Visit, fixable, refused};

async fn give_answer(visit: &Visit) -> Result<(Answer, RunView), Problem> {
    let answer = visit.form.required("answer")?;
    let remark =
        Remark { step_id: Some(visit.form.required("stepId")?), comment: visit.form.optional("comment")? };
    Ok((answer, runs::answer(&visit.desk, visit.id()?, answer, remark).await?))
}

pub async fn answer(visit: Visit) -> Reply {
    let (answer, run) = match give_answer(&visit).await {
        Ok(given) => given,
        Err(problem) => {
            return refused(RunPage::load(&visit, visit.form.refused(fixable(problem)?), 0).await?);
        }
    };
    let notice = match answer {
        Answer::Approve => "You approved the step.",
        Answer::Reject => "You rejected the step, which cancels the run.",
        Answer::Happened => "The step counts as done.",
        Answer::Retry => "The step is being run again.",
    };
    visit.done(format!("/runs/{}", run.id), notice)
}

pub async fn cancel(visit: Visit) -> Reply {
    let run = runs::cancel(&visit.desk, visit.id()?).await?;
    visit.redirect(format!("/runs/{}", run.id))
}

pub async fn again(visit: Visit) -> Reply {
    let decision = runs::run_again(&visit.desk, visit.id()?).await?;
    match decision.run_id {
        Some(run) => visit.done(format!("/runs/{run}"), "Started again. This is the new run."),
        None => visit.done(
            format!("/admin/decisions/{}", decision.id),
            "No new run started. This is the decision, with its reason.",
        ),
    }
}
