//! Why not? Everything that can stand between an event and a run, checked live and in the order an event meets it.

mod fixes;
mod recent;
mod setup;

use super::prelude::*;
use crate::domain::clause::Clause;
use crate::domain::string_enum::string_enum;
use crate::manage::automations;

string_enum! {
    /// How much a check stands in the way, worst first.
    CheckStatus {
        Blocked = "BLOCKED",
        /// What the check found may be the cause, or was until lately.
        Warning = "WARNING",
        Fine = "OK",
    }
}

string_enum! {
    /// The causes that are neither a decision's outcome nor a delivery's result.
    CheckCause {
        Off = "AUTOMATION_OFF",
        OffAfterFailures = "OFF_AFTER_FAILURES",
        TeamInactive = "TEAM_INACTIVE",
        RepositoryInactive = "REPOSITORY_INACTIVE",
        SourceOff = "SOURCE_OFF",
        EndpointOff = "ENDPOINT_OFF",
        NoRepository = "NO_REPOSITORY",
        NoHook = "NO_HOOK",
        Paused = "PAUSED",
        Observing = "OBSERVING",
        CannotStart = "CANNOT_START",
        SetUp = "SET_UP",
        OutOfMoney = "BUDGET_SPENT",
        Stalled = "POLL_STALLED",
        NothingArrived = "NOTHING_ARRIVED",
        Silent = "SILENT",
        WrongSecret = "WRONG_SECRET",
        StaleTimestamp = "STALE_TIMESTAMP",
        Unsigned = "SIGNATURE_MISSING",
        RateLimited = "RATE_LIMITED",
        TooLarge = "TOO_LARGE",
        AddressRefused = "ADDRESS_NOT_ALLOWED",
        TurnedAway = "TURNED_AWAY",
        MissingValue = "MISSING_VALUE",
        WrongType = "WRONG_TYPE",
        RunFailed = "RUN_FAILED",
        RunWaiting = "RUN_WAITING",
        RunSkipped = "RUN_SKIPPED",
    }
}

/// A link to a page of the dashboard.
#[derive(Debug, Clone, Serialize, schemars::JsonSchema)]
pub struct Link {
    pub label: &'static str,
    pub path: String,
}

/// One question that Why not? asks, with what it found and how to fix that.
#[derive(Debug, Clone, Serialize, schemars::JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Check {
    pub question: &'static str,
    pub status: CheckStatus,
    /// What stands in the way, an outcome or a delivery's result.
    pub cause: Option<&'static str>,
    pub finding: String,
    /// The clauses that failed.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub clauses: Vec<Clause>,
    /// When it happened, if it is about something that did.
    pub at: Option<Timestamp>,
    pub evidence: Option<Link>,
    pub fix: Option<String>,
    pub fix_at: Option<Link>,
    /// Filters and guards stop events all day, and that is no fault.
    #[serde(skip)]
    pub is_routine: bool,
}

impl Check {
    fn fine(finding: impl Into<String>) -> Self {
        Self {
            question: "",
            status: CheckStatus::Fine,
            cause: None,
            finding: finding.into(),
            clauses: Vec::new(),
            at: None,
            evidence: None,
            fix: None,
            fix_at: None,
            is_routine: false,
        }
    }

    fn blocked(cause: &'static str, finding: impl Into<String>, fix: impl Into<String>) -> Self {
        Self {
            status: CheckStatus::Blocked,
            cause: Some(cause),
            fix: Some(fix.into()),
            ..Self::fine(finding)
        }
    }

    fn answering(self, question: &'static str) -> Self {
        Self { question, ..self }
    }

    fn routine(self) -> Self {
        Self { is_routine: true, ..self }
    }

    fn into_warning(self) -> Self {
        Self { status: self.status.max(CheckStatus::Warning), ..self }
    }

    fn fixed_at(self, label: &'static str, path: impl Into<String>) -> Self {
        Self { fix_at: Some(Link { label, path: path.into() }), ..self }
    }

    fn shown_by(self, label: &'static str, path: String, at: Timestamp) -> Self {
        Self { evidence: Some(Link { label, path }), at: Some(at), ..self }
    }
}

impl CheckCause {
    fn found(self, finding: impl Into<String>, fix: impl Into<String>) -> Check {
        Check::blocked(self.as_str(), finding, fix)
    }
}

/// All the checks of one automation.
#[derive(Debug, Clone)]
pub struct WhyNot {
    /// The checks, in the order an event meets them.
    pub checks: Vec<Check>,
    /// How many of the first checks are about the set-up, and not about what has happened.
    setup_checks: usize,
}

fn worst(checks: &[Check]) -> Option<&Check> {
    checks.iter().filter(|check| check.status != CheckStatus::Fine).min_by_key(|check| check.status)
}

impl WhyNot {
    /// The answer, if anything is in the way.
    pub fn first(&self) -> Option<&Check> {
        worst(&self.checks)
    }

    /// What would stop the next event, whatever that is.
    pub fn first_setup_fault(&self) -> Option<&Check> {
        worst(&self.checks[..self.setup_checks])
    }

    pub fn worst_first(mut self) -> Vec<Check> {
        self.checks.sort_by_key(|check| check.status);
        self.checks
    }
}

pub async fn ask(caller: &Caller, id: AutomationId) -> Result<WhyNot> {
    // Refusals are counted in memory for a few seconds, and whoever asks has often just caused one.
    caller.engine.store_refusals().await?;
    caller
        .read(move |tx| {
            let automation = automations::find(tx, &id, Access::Read)?;
            let mut checks = setup::checks(tx, automation)?;
            let setup_checks = checks.len();
            checks.extend(recent::checks(tx, automation)?);
            Ok(WhyNot { checks, setup_checks })
        })
        .await
}

fn page(id: &AutomationId, part: &str) -> String {
    format!("/admin/automations/{id}{part}")
}
