//! The `email` step. A mail server does not drop a repeat, so the step is not repeatable.

use super::prelude::*;
use crate::clients::mail::{self, Mail};
use crate::domain::steps::email::{EmailStep, Outputs};

impl Executor for EmailStep {
    async fn execute(&self, work: &mut Execution<'_>, step: &Step, scope: &Scope<'_>) -> StepResult<Outputs> {
        let mail = Mail {
            to: work.grants().recipients(&self.to.render(scope, Escaping::Header)?)?,
            subject: self.subject.render(scope, Escaping::Line)?,
            body: self.render_body(scope)?,
            message_id: work.idempotency_key(),
            cause: Some(work.cause_marker()),
        };
        let (smtp, password) = work.catalog.smtp(&work.app_state.vault)?;
        work.describe(match mail.to.as_slice() {
            [only] => format!("Mail to {only}"),
            several => format!("Mail to {}", counted(several.len() as i64, "recipient")),
        });
        work.record_attempt(step, scope, Repeatability::Once, None).await?;
        mail::send(smtp, password.as_ref(), &mail).await?;
        Ok(Outputs { to: mail.to })
    }
}
