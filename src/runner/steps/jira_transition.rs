use std::collections::BTreeMap;

use super::prelude::*;
use crate::clients::jira::{Jira, Transition};
use crate::domain::guards::{RunStart, StartMark};
use crate::domain::jira::{Issue, IssueKey, Status};
use crate::domain::keys::Key;
use crate::domain::steps::jira_transition::{JiraTransitionStep, Outputs};
use crate::domain::text::either;

impl Executor for JiraTransitionStep {
    /// The step is repeatable, since another attempt finds the issue where the last one put it.
    async fn execute(&self, work: &mut Execution<'_>, step: &Step, scope: &Scope<'_>) -> StepResult<Outputs> {
        let status = self.status.render(scope, Escaping::Header)?;
        let status: Status = status.parse().map_err(|message| format!("the status {message}"))?;
        let (jira, Issue { key, status: from, .. }) = work.open_issue(&self.issue, scope, "status").await?;
        let (from, is_wanted) =
            (from.unwrap_or_default(), |name: &str| name.parse().is_ok_and(|named: Status| named == status));
        let output = |now: &str| Outputs {
            key: key.to_string(),
            from: from.clone(),
            status: now.to_owned(),
            moved: now != from,
        };
        if is_wanted(&from) {
            work.describe(format!("{key} is already {from}"));
            return Ok(output(&from));
        }
        let offered = jira.transitions(&key).await?;
        let by_status = offered.iter().find(|option| is_wanted(&option.to));
        let chosen = by_status.or(offered.iter().find(|option| is_wanted(&option.name)));
        let obstacle = match chosen {
            Some(transition) => match work.take_transition(step, scope, &jira, &key, transition).await? {
                Ok(()) => return Ok(output(&transition.to)),
                Err(complaint) => format!("Jira refused to move {key} to {status}: {complaint}."),
            },
            None if offered.is_empty() => {
                format!(
                    "Jira offers no move for {key}. Check that the integration's account may transition issues."
                )
            }
            None => {
                let others = either(offered.iter().map(|option| &option.to));
                format!("{key} cannot move from {from} to {status}. Its workflow offers {others}.")
            }
        };
        if !self.optional {
            return Err(obstacle.into());
        }
        work.describe(clip(&obstacle, 300));
        Ok(output(&from))
    }
}

impl Execution<'_> {
    async fn take_transition(
        &mut self,
        step: &Step,
        scope: &Scope<'_>,
        jira: &Jira<'_>,
        key: &IssueKey,
        transition: &Transition,
    ) -> StepResult<Result<(), String>> {
        self.describe(format!("Move {key} to {}", clip(&transition.to, 100)));
        self.record_attempt(step, scope, Repeatability::Repeatable, None).await?;
        // Left before the move, so that whatever hears of it knows it for ours.
        let start = RunStart { run: self.run.id.clone(), at: self.app_state.clock.now() };
        let mark =
            |to: Status| (Key::produced_status(key, &to), StartMark { start, number: 0, expires_at: None });
        let marks = BTreeMap::from_iter(transition.to.parse().ok().map(mark));
        self.begin(Repeatability::Repeatable, None, Usd::default(), marks).await?;
        Ok(jira.transition(key, transition).await?)
    }
}
