//! The `slack.message` step. Slack does not drop a repeat, so the step is not repeatable.

use super::prelude::*;
use crate::clients::slack::{self, PostedMessage};
use crate::domain::steps::slack_message::{Outputs, SlackMessageStep};

impl Executor for SlackMessageStep {
    async fn execute(&self, work: &mut Execution<'_>, step: &Step, scope: &Scope<'_>) -> StepResult<Outputs> {
        let channel = self.channel.render(scope, Escaping::Header)?.trim().to_owned();
        work.grants().channel(&channel)?;
        let text = self.text.render(scope, Escaping::Slack)?;
        let thread = render_line(self.thread_ts.as_ref(), scope)?;
        let (api, token) = work.catalog.slack(&work.app_state.vault)?;
        work.describe(format!("Post to {}", clip(&channel, 100)));
        work.record_attempt(step, scope, Repeatability::Once, None).await?;
        let PostedMessage { channel, ts } =
            slack::post(api, &token, &channel, &text, thread.as_deref()).await?;
        Ok(Outputs { channel, ts })
    }
}
