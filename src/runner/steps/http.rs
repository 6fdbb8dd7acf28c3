//! The `http` step. It is repeatable, because every attempt carries the same Idempotency-Key.

use super::prelude::*;
use crate::clients::http::{HttpError, Response, TIMEOUT};
use crate::domain::chain;
use crate::domain::hook_secrets::{HookSecrets, SEALED};
use crate::domain::leaks::GivenSecret;
use crate::domain::redactor::Redactor;
use crate::domain::secret_names::may_be_secret;
use crate::domain::steps::http::{HttpStep, Outputs};
use crate::policy::settings::egress;

impl Executor for HttpStep {
    async fn execute(&self, work: &mut Execution<'_>, step: &Step, scope: &Scope<'_>) -> StepResult<Outputs> {
        let secrets = work.grants().open_secrets(self, &work.app_state.vault)?;
        let given = secrets.iter().map(|(name, value)| GivenSecret::new(*name, value.clone()));
        let sent = work.slack_credentials(scope);
        let of_slack = sent.iter().flat_map(HookSecrets::values);
        let given = Vec::from_iter(
            given.chain(of_slack.map(|value| GivenSecret::new("a credential that Slack sent", value))),
        );
        let redactor = Redactor::new(&work.give_secrets(given).await?);
        let mut runtime = scope.runtime.clone();
        runtime["secrets"] = secrets.iter().map(|(name, secret)| (*name, secret.expose())).collect();
        let restored = sent.map(|sent| as_sent(&sent, scope));
        let whole = restored.as_ref().map_or(*scope, |[inputs, payload]| Scope { inputs, payload, ..*scope });
        let mut request = self.render(&Scope { runtime: &runtime, ..whole })?;
        // A later header replaces an earlier one: a step may choose its own key, but cannot hide its cause.
        request.headers.insert(0, ("Idempotency-Key".to_owned(), work.idempotency_key()));
        request.headers.push((chain::HEADER.to_owned(), work.cause_marker()));
        // The path stays out of the record: it may hold a token, and more people read runs than templates.
        work.describe(format!("{} {}", request.method, self.origin()));

        // Every attempt of a step is the same call, so it is paid for once.
        let was_paid = work.tool_call.is_none() && work.record.cost > Some(Usd::default());
        let cost = self.max_cost_usd.filter(|_| !was_paid);
        work.record_attempt(step, scope, Repeatability::Repeatable, cost).await?;
        let (runner, allowed) = (work.runner, egress(work.catalog, work.run.team_id.as_ref()));
        let call = runner.http.send(&request, &allowed);
        // A cancel waits for an answer, unless the step lets that take longer than usual.
        let may_be_long = step.timeout_seconds.is_some_and(|seconds| u64::from(seconds) > TIMEOUT.as_secs());
        let sent = if may_be_long { work.unless_stopped(call).await? } else { call.await };
        let timed_out = matches!(sent, Err(HttpError::TimedOut(_)));
        let is_transient = timed_out || matches!(sent, Err(HttpError::Unreachable(_)));
        if !timed_out {
            work.learn_cost(cost.filter(|_| sent.is_ok()).unwrap_or_default());
        }
        let result = match sent {
            Ok(mut response) => {
                response.headers.retain(|name, _| is_kept(name, work, step));
                read_response(self, response, &redactor)
            }
            Err(failure) => Err(StepFailure {
                retry_after: is_transient.then_some(Duration::ZERO),
                kind: if timed_out { FailureKind::Time } else { FailureKind::Step },
                ..StepFailure::permanent(redactor.text(&failure.to_string()))
            }),
        };
        // A tool's attempts are each taken from the money of its model's step.
        let is_paid = work.tool_call.is_some() && cost.is_some();
        result.map_err(|failure| StepHalt::Failed(StepFailure { is_paid, ..failure }))
    }
}

/// The inputs and the payload, with Slack's credentials back in their places.
fn as_sent(credentials: &HookSecrets, scope: &Scope<'_>) -> [Value; 2] {
    let mut payload = credentials.restore(scope.payload);
    if let Some(members) = payload.as_object_mut() {
        members.shift_remove(SEALED);
    }
    [credentials.restore(scope.inputs), payload]
}

/// More people read a run than hold its credentials, so a header that may be one is kept only for a step that reads
/// it by name. A model gets no headers, since it would pay to read them.
fn is_kept(header: &str, work: &Execution<'_>, step: &Step) -> bool {
    let is_read = || {
        let wanted = format!("steps.{}.headers.{header}", step.id);
        work.context.steps.paths().iter().any(|path| path.to_string().eq_ignore_ascii_case(&wanted))
    };
    work.tool_call.is_none() && (!(header.contains("cookie") || may_be_secret(header)) || is_read())
}

fn read_response(
    step: &HttpStep,
    Response { status, retry_after, headers, body, is_truncated }: Response,
    redactor: &Redactor,
) -> Result<Outputs, StepFailure> {
    let mut text = redactor.text(&body);
    let body = serde_json::from_str(&text).map(|json| redactor.json(json)).unwrap_or_else(|_| {
        if is_truncated {
            // The cut may have gone through a secret.
            text.truncate(text.floor_char_boundary(text.len().saturating_sub(redactor.longest())));
        }
        Value::String(text)
    });
    let headers =
        headers.into_iter().map(|(name, value)| (redactor.text(&name), redactor.text(&value))).collect();
    let output = Outputs { status, body, headers, truncated: is_truncated };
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
