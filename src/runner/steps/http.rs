//! The `http` step. It is repeatable, because every attempt carries the same Idempotency-Key.

use super::prelude::*;
use crate::clients::http::{HttpError, MAX_RESPONSE_BYTES, Response};
use crate::domain::chain;
use crate::domain::redactor::Redactor;
use crate::domain::steps::http::{HttpStep, Outputs};
use crate::policy::settings::egress;

impl Executor for HttpStep {
    async fn execute(&self, work: &mut Execution<'_>, step: &Step, scope: &Scope<'_>) -> StepResult<Outputs> {
        let secrets = work.grants().open_secrets(self, &work.app_state.vault)?;
        let redactor = Redactor::new(secrets.iter().map(|(_, secret)| secret));
        let mut runtime = scope.runtime.clone();
        runtime["secrets"] = secrets.iter().map(|(name, secret)| (*name, secret.expose())).collect();
        let mut request = self.render(&Scope { runtime: &runtime, ..*scope })?;
        // A later header replaces an earlier one: a step may choose its own key, but cannot hide its cause.
        request.headers.insert(0, ("Idempotency-Key".to_owned(), work.idempotency_key()));
        request.headers.push((chain::HEADER.to_owned(), work.cause_marker()));
        // The path stays out of the record: it may hold a token, and more people read runs than templates.
        work.describe(format!("{} {}", request.method, self.origin()));

        // Every attempt is the same call, so it is paid for once.
        let is_paid = work.tool_call.is_none() && work.record.cost > Some(Usd::default());
        let cost = self.max_cost_usd.filter(|_| !is_paid);
        work.record_attempt(step, scope, Repeatability::Repeatable, cost).await?;
        let sent = work.runner.http.send(&request, &egress(work.catalog, work.run.team_id.as_ref())).await;
        let timed_out = matches!(sent, Err(HttpError::TimedOut));
        let is_transient = timed_out || matches!(sent, Err(HttpError::Unreachable(_)));
        if !timed_out {
            work.learn_cost(cost.filter(|_| sent.is_ok()).unwrap_or_default());
        }
        let result = match sent {
            Ok(response) => read_response(self, response, &redactor),
            Err(failure) => Err(StepFailure {
                retry_after: is_transient.then_some(Duration::ZERO),
                kind: if timed_out { FailureKind::Time } else { FailureKind::Step },
                ..StepFailure::permanent(redactor.text(&failure.to_string()))
            }),
        };
        result.map_err(StepHalt::Failed)
    }
}

fn read_response(
    step: &HttpStep,
    Response { status, retry_after, body }: Response,
    redactor: &Redactor,
) -> Result<Outputs, StepFailure> {
    let mut text = redactor.text(&body);
    let body = serde_json::from_str(&text).map(|json| redactor.json(json)).unwrap_or_else(|_| {
        if body.len() >= MAX_RESPONSE_BYTES {
            // The cut may have gone through a secret.
            text.truncate(text.floor_char_boundary(text.len().saturating_sub(redactor.longest())));
        }
        Value::String(text)
    });
    let output = Outputs { status, body };
    if step.accepts(status) {
        return Ok(output);
    }
    let redirect = if (300..400).contains(&status) { ", and redirects are not followed" } else { "" };
    Err(StepFailure {
        output: Some(json!(output)),
        retry_after: matches!(status, 408 | 429 | 500..).then(|| retry_after.unwrap_or_default()),
        ..StepFailure::permanent(format!("the server answered {status}{redirect}"))
    })
}
