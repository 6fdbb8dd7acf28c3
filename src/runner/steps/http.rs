//! The `http` step. It is repeatable, because every attempt carries the same Idempotency-Key.

use std::collections::BTreeSet;
use std::time::Duration;

use serde_json::{Value, json};

use super::{Attempt, Executed, Failed};
use crate::clients::http::{Failure, Response};
use crate::domain::guards::{Mark, Start};
use crate::domain::keys::Key;
use crate::domain::problem::{Code, Problem};
use crate::domain::settings::Setting;
use crate::domain::steps::{Http, Request};
use crate::policy::settings::Settings;
use crate::runner::Runner;
use crate::runner::queue::LEASE;
use crate::store::catalog::Catalog;
use crate::store::ledger::{memory, spend};

impl Runner {
    pub(super) async fn call(&self, step: &Http, mut attempt: Attempt<'_>) -> Executed {
        let mut request = match step.render(&attempt.scope) {
            Ok(request) => request,
            Err(error) => return Ok(Err(Failed::for_good(error))),
        };
        // First, so that a step's own header of that name replaces it.
        request.headers.insert(
            0,
            ("Idempotency-Key".to_owned(), format!("{}/{}", attempt.run.id, attempt.record.step_id)),
        );
        // The path stays out of the record: it may hold a token, and more people read runs than templates.
        attempt.record.action =
            Some(format!("{} {}", request.method, request.url.origin().ascii_serialization()));

        let catalog = self.instance.store.catalog(Duration::ZERO).await?;
        if let Err(failed) = self.announce(step, &request, &mut attempt, &catalog).await? {
            return Ok(Err(failed));
        }
        let team = attempt.run.team_id.as_ref().and_then(|id| catalog.teams.get(id));
        let allowed = Settings::of(&catalog, team).networks(Setting::AllowedNetworks);
        Ok(match self.http.send(&request, &allowed).await {
            Ok(response) => judge(response),
            Err(failure) => Err(Failed {
                retry_after: matches!(failure, Failure::TimedOut | Failure::Unreachable(_))
                    .then_some(Duration::ZERO),
                timed_out: matches!(failure, Failure::TimedOut),
                ..Failed::for_good(failure)
            }),
        })
    }

    /// Records the attempt, its cost and what it produces before it acts, so that a crash forgets none of them.
    async fn announce(
        &self,
        step: &Http,
        request: &Request,
        attempt: &mut Attempt<'_>,
        catalog: &Catalog,
    ) -> Result<Result<(), Failed>, Problem> {
        let organization = catalog.organization(&attempt.run.organization_id)?;
        let (budget, unreserved) =
            (organization.monthly_budget, step.max_cost_usd.filter(|_| attempt.record.cost.is_none()));
        let (lease, run, mut record) = (attempt.lease.clone(), attempt.run.clone(), attempt.record.clone());
        let target = run.target_connection_id.as_ref().and_then(|id| catalog.connections.get(id));
        let teams = [run.team_id.as_ref()].into_iter().chain(target.map(|target| Some(&target.team_id)));
        let produced: BTreeSet<Key> = teams
            .filter_map(|team| Some(Key::produced_commit(team, request.produced_commit.as_ref()?)))
            .collect();
        let now = self.instance.clock.now();
        record.cost = step.max_cost_usd;
        let announce = move |conn: &mut _| {
            if !lease.extend(conn, now + LEASE)? {
                return Err(Code::Conflict.because("Another worker has taken the run."));
            }
            if let Some(cost) = unreserved
                && !spend::reserve(conn, &run.organization_id, cost, budget, now)?
            {
                return Ok(Some(cost));
            }
            let mark = Mark { start: Start { run: run.id.clone(), at: now }, number: 0, expires_at: None };
            memory::save_marks(conn, produced.iter().map(|key| (key, &mark)))?;
            record.save(conn)?;
            run.save_progress(conn)?;
            Ok(None)
        };
        if let Some(cost) = self.instance.store.write(announce).await? {
            let (name, budget) = (&organization.name, budget.unwrap_or_default());
            return Ok(Err(Failed::for_good(format!(
                "its cost of {cost} would take {name} past its monthly budget of {budget}"
            ))));
        }
        attempt.record.cost = step.max_cost_usd;
        Ok(Ok(()))
    }
}

fn judge(Response { status, retry_after, body }: Response) -> Result<Value, Failed> {
    let output =
        json!({ "status": status, "body": serde_json::from_str(&body).unwrap_or(Value::String(body)) });
    if (200..300).contains(&status) {
        return Ok(output);
    }
    let redirect = if (300..400).contains(&status) { ", and redirects are not followed" } else { "" };
    Err(Failed {
        output: Some(output),
        retry_after: matches!(status, 408 | 429 | 500..).then(|| retry_after.unwrap_or_default()),
        ..Failed::for_good(format!("the server answered {status}{redirect}"))
    })
}
