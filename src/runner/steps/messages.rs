//! The `email` and `slack.message` steps. Neither service drops a repeat, so neither step is repeatable.

use serde_json::json;

use crate::clients::mail::{self, Mail};
use crate::clients::slack::{self, Posted};
use crate::domain::placeholder::{Landing, Scope};
use crate::domain::steps::{Email, SlackMessage, Step};
use crate::domain::text::{clip, counted};
use crate::runner::work::{Executed, Work};
use crate::store::ledger::runs::Acting;

impl Work<'_> {
    pub(super) async fn mail(&mut self, step: &Step, email: &Email, scope: &Scope<'_>) -> Executed {
        let mail = Mail {
            to: self.grants().recipients(&email.to.render(scope, Landing::Header)?)?,
            subject: email.subject.render(scope, Landing::Header)?,
            body: email.body.render(scope, Landing::Text)?,
            message_id: self.idempotency_key(),
            cause: Some(self.cause_marker()),
        };
        let (smtp, password) = self.catalog.smtp(&self.app_state.vault)?;
        self.describe(match mail.to.as_slice() {
            [only] => format!("Mail to {only}"),
            several => format!("Mail to {}", counted(several.len() as i64, "recipient")),
        });
        self.announce(step, scope, Acting::Once, None).await?;
        mail::send(smtp, password.as_ref(), &mail).await?;
        Ok(json!({ "to": mail.to }))
    }

    pub(super) async fn post_to_slack(
        &mut self,
        step: &Step,
        message: &SlackMessage,
        scope: &Scope<'_>,
    ) -> Executed {
        let channel = message.channel.render(scope, Landing::Header)?.trim().to_owned();
        self.grants().channel(&channel)?;
        let text = message.text.render(scope, Landing::Slack)?;
        let thread =
            message.thread_ts.as_ref().map(|thread| thread.render(scope, Landing::Header)).transpose()?;
        let thread = thread.as_deref().map(str::trim).filter(|thread| !thread.is_empty());
        let (api, token) = self.catalog.slack(&self.app_state.vault)?;
        self.describe(format!("Post to {}", clip(&channel, 100)));
        self.announce(step, scope, Acting::Once, None).await?;
        let Posted { channel, ts } = slack::post(api, &token, &channel, &text, thread).await?;
        Ok(json!({ "channel": channel, "ts": ts }))
    }
}
