//! Reading from the run's record what its receipt says.

use crate::clients::git_host::Repository;
use crate::domain::ids::TeamId;
use crate::domain::outcome::StepStatus;
use crate::domain::pull_requests::receipt::{
    self, CheckResult, CostDisplay, ListedPush, Person, RefusedHosts, RunReceipt,
};
use crate::domain::settings::Setting;
use crate::domain::sources::{Facts, SourceKind};
use crate::domain::steps::StepKind;
use crate::domain::steps::verification::Verification;
use crate::policy::settings::Settings;
use crate::runner::steps::prelude::*;
use crate::store::Conn;
use crate::store::ledger::decisions::Decision;
use crate::store::ledger::runs::RunStep;
use crate::store::ledger::{pushes, run_hosts, transcripts};
use crate::store::models::{Connection, User};

impl Execution<'_> {
    /// All of the receipt but its commit and checks, which `with_checks` adds.
    pub(super) async fn receipt(&self, repository: &Repository) -> StepResult<RunReceipt> {
        let (run, decision) = (self.run.id.clone(), self.run.decision_id.clone());
        let read = move |conn: &mut Conn| {
            let (records, turns) = (RunStep::of_run(conn, &run)?, transcripts::heads(conn, &run)?);
            Ok((Decision::find(conn, &decision)?, records, turns, run_hosts::of_run(conn, &run)?))
        };
        let (decision, records, turns, hosts) = self.app_state.store.read(read).await?;
        let connection = self.connection()?;
        let source = decision.as_ref().map(|decision| decision.source);
        // Only an event of this very repository is known to its readers.
        let keys = decision
            .filter(|decision| decision.owner_key == connection.owner_key)
            .and_then(|decision| Facts::read(decision.source, &decision.facts.0).ok())
            .map(|facts| facts.placeholder_keys(&Value::Null))
            .unwrap_or_default();
        let has_asked = matches!(source, Some(SourceKind::IssueLabel | SourceKind::PrFeedback))
            && self.run.run_again_of.is_none();
        let actor = keys["actor"].as_str().filter(|_| has_asked).map(|login| Person::Login(login.to_owned()));
        let requester = self.run.requested_by_id.as_ref().and_then(|id| self.catalog.users.get(id));
        let approvals = records
            .iter()
            .filter(|record| record.kind == StepKind::Approval && record.status == StepStatus::Success);
        let approver = |by: &String| {
            let user = self.catalog.users.values().find(|user| user.email.as_str() == by.as_str());
            user.map_or_else(|| Person::Email(by.clone()), |user| self.person(connection, user))
        };
        Ok(RunReceipt {
            commit: String::new(),
            fired_by: fired_by(source, &keys, repository),
            automation: self.run.automation_name.clone(),
            summary: self.run.summary.clone(),
            asked_by: actor.or_else(|| requester.map(|user| self.person(connection, user))),
            approved_by: approvals
                .map(|record| record.state.ruling.as_ref().map(|answer| approver(&answer.by)))
                .collect(),
            checks: CheckResult::NotChecked,
            turns: turns.iter().map(|head| head.tally().turns).reduce(u64::saturating_add),
            cost: pushes::cost_of(&records),
            refused_hosts: RefusedHosts::among(hosts.into_iter().flat_map(|(_, log)| log.into_contacts())),
        })
    }

    fn person(&self, connection: &Connection, user: &User) -> Person {
        let mut accounts = self.catalog.accounts.values();
        match accounts.find(|account| account.user_id == user.id && account.host == connection.host) {
            Some(account) => Person::Login(account.login.clone()),
            None => Person::Email(user.email.as_str().to_owned()),
        }
    }

    pub(super) fn with_checks(&self, receipt: &RunReceipt, commit: &str, tree: &str) -> RunReceipt {
        let checks = match self.verification(tree) {
            Verification::NotChecked => CheckResult::NotChecked,
            Verification::Outdated { command } | Verification::FailedEarlier { command } => {
                CheckResult::Outdated { command }
            }
            Verification::Failed { command, .. } => CheckResult::Failed { command },
            Verification::Passed { commands, rounds } => CheckResult::Passed { commands, rounds },
        };
        RunReceipt { commit: commit.to_owned(), checks, ..receipt.clone() }
    }

    /// The setting of the team that paid decides.
    pub(super) fn shows_cost(&self, team: Option<&TeamId>, repository: &Repository) -> bool {
        let settings = Settings::of(self.catalog, team.and_then(|id| self.catalog.teams.get(id)));
        let display = plain(&settings.resolve(Setting::ReceiptCost).0).parse::<CostDisplay>();
        display.unwrap_or(CostDisplay::Automatic).shows_cost(repository.is_public())
    }

    /// The receipt of a pull request that only this run has pushed to.
    pub(super) fn first_receipt(&self, repository: &Repository, own: &RunReceipt) -> String {
        let push = ListedPush {
            run_url: self.app_state.url(self.run.path()),
            receipt: Some(own.clone()),
            is_follow_up: false,
            shows_cost: self.shows_cost(self.run.team_id.as_ref(), repository),
        };
        receipt::render(&[push], repository.is_public())
    }
}

/// `keys` are those of the event, if it was the repository's own.
fn fired_by(source: Option<SourceKind>, keys: &Value, repository: &Repository) -> String {
    let words = repository.kind().words();
    match (source, keys["number"].as_u64(), keys["branch"].as_str()) {
        (Some(SourceKind::IssueLabel), Some(number), _) => format!("a label on issue #{number}"),
        (Some(SourceKind::PrFeedback), Some(number), _) => format!("feedback on {}", words.numbered(number)),
        (Some(SourceKind::CiFailure), _, Some(branch)) => {
            format!("a failed {} on {}", words.run, receipt::name(branch))
        }
        (Some(source), ..) => format!("the source “{}”", source.descriptor().title),
        (None, ..) => "an event".to_owned(),
    }
}
