//! The `respond` step. A response is only rendered here, and is given with the step's record. A reply to a Slack
//! command is posted here, and since Slack does not drop a repeat, that is not repeatable.

use super::prelude::*;
use crate::clients::slack_reply::{self as client, ReplyOutcome};
use crate::domain::integration::{IntegrationConfig, IntegrationKind};
use crate::domain::slack_reply::{self, MAX_REPLIES};
use crate::domain::steps::respond::{Outputs, RespondStep, ResponseResult};
use crate::outbox::alerts::{AlertWords, CountedAlert};
use crate::policy::settings::egress;
use crate::runner::execution::write_under_lease;
use crate::runner::responding::{PendingResponse, in_words};
use crate::store::ledger::alerts::AlertKind;
use crate::store::ledger::callers::{self, AnswerableCall};

const NOT_SLACKS: &str = "the command's response_url is not an address of Slack's, so nothing was sent to it";

impl Executor for RespondStep {
    async fn execute(&self, work: &mut Execution<'_>, step: &Step, scope: &Scope<'_>) -> StepResult<Outputs> {
        let decision = work.run.decision_id.clone();
        let call =
            work.app_state.store.read(move |conn| Ok(AnswerableCall::of_decision(conn, &decision)?)).await?;
        if let Some(command) = call.as_ref().filter(|call| call.is_slack_command) {
            let status = self.render_status(scope)?;
            return Ok(Outputs::new(reply(self, work, step, scope, command).await?, status));
        }
        let response = self.render(scope)?;
        let status = response.head.status;
        // This stands unless `PendingResponse::give` finds a call.
        work.describe(in_words(ResponseResult::NoCaller, status));
        work.response = call.map(|call| PendingResponse { delivery: call.delivery_id, response });
        Ok(Outputs::new(ResponseResult::NoCaller, status))
    }
}

async fn reply(
    members: &RespondStep,
    work: &mut Execution<'_>,
    step: &Step,
    scope: &Scope<'_>,
    command: &AnswerableCall,
) -> StepResult<ResponseResult> {
    let Some(message) = members.render_for_slack(scope)? else {
        work.describe(in_words(ResponseResult::Empty, 200));
        return Ok(ResponseResult::Empty);
    };
    work.describe("Reply to the Slack command".to_owned());
    let outcome = match command.reply_url.as_ref().filter(|_| work.app_state.clock.now() < command.expires_at)
    {
        None => ReplyOutcome::Expired,
        Some(_) if command.responses >= MAX_REPLIES => ReplyOutcome::UsedUp,
        Some(sealed) => {
            let url = work
                .app_state
                .vault
                .unseal(command.delivery_id.as_str(), sealed)
                .map_err(|problem| problem.to_string())?;
            let configured =
                match work.catalog.integrations.get(&IntegrationKind::Slack).map(|slack| &slack.config.0) {
                    Some(IntegrationConfig::Slack(api)) => Some(&api.base_url),
                    _ => None,
                };
            let url = slack_reply::checked_url(&url, configured).ok_or_else(|| NOT_SLACKS.to_owned())?;
            work.record_attempt(step, scope, Repeatability::Once, None).await?;
            client::post(&work.runner.http, &egress(work.catalog, work.run.team_id.as_ref()), &url, &message)
                .await?
        }
    };
    let (result, why) = match outcome {
        ReplyOutcome::Posted => {
            let delivery = command.delivery_id.clone();
            write_under_lease(work.app_state, work.lease, move |conn, _| {
                callers::count_reply(conn, &delivery)
            })
            .await?;
            let audience =
                if message["response_type"] == "in_channel" { "the channel" } else { "the person who asked" };
            work.describe(format!("Replied in Slack to {audience}"));
            return Ok(ResponseResult::Answered);
        }
        ReplyOutcome::Expired => {
            (ResponseResult::TooLate, "Slack takes replies for only 30 minutes after a command")
        }
        ReplyOutcome::UsedUp => {
            (ResponseResult::AlreadyAnswered, "Slack takes only five replies to a command")
        }
    };
    work.describe(format!("Not sent, because {why}"));
    report_lost_reply(work, why).await?;
    Ok(result)
}

/// No later attempt could send such a reply, so failing the step would stop the run's work for good. The team is told.
async fn report_lost_reply(work: &Execution<'_>, why: &'static str) -> StepResult<()> {
    let (run, catalog, clock) =
        (work.run.clone(), work.context.catalog.clone(), work.app_state.clock.clone());
    let report = write_under_lease(work.app_state, work.lease, move |conn, _| {
        let alert = CountedAlert {
            team_id: run.team_id.clone(),
            kind: AlertKind::ReplyLost,
            subject: run.automation_id.as_str(),
            path: run.path(),
        };
        alert.add(conn, &catalog, &clock, 1, |total| AlertWords {
            text: format!("{} could not send {}.", run.automation_name, counted(total, "Slack message")),
            details: format!("{why}. The run went on, and its page shows the latest reply."),
        })
    });
    Ok(report.await?)
}
