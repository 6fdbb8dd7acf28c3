//! The decision: whether an occurrence that an automation selected may start a run.
//!
//! `decide` is a pure function of the case, what is remembered and the time. A group of cases is decided in
//! turn against one `Memory`, so each sees the starts before it.

mod memory;
#[cfg(test)]
mod tests;

use std::time::Duration;

pub use memory::{Mark, Memory, Start};

use super::clause::Clause;
use super::ids::{AutomationId, OrganizationId, ServiceId};
use super::keys::Key;
use super::limits::Limits;
use super::money::Usd;
use super::outcome::Outcome;
use super::problem::Problem;
use super::text::counted;
use super::time::{DAY, Timestamp};

/// A key, and how a sentence names the thing it stands for.
#[derive(Debug, Clone)]
pub struct Named {
    pub key: Key,
    pub name: String,
}

#[derive(Debug, Clone)]
pub struct Budget {
    pub organization: OrganizationId,
    pub name: String,
    pub monthly: Usd,
}

#[derive(Debug, Clone)]
pub struct Quota {
    pub service: ServiceId,
    pub name: String,
    pub max_open: u32,
}

/// Everything about one automation and one occurrence that the guards need.
#[derive(Debug, Clone)]
pub struct Case {
    pub automation: AutomationId,
    pub limits: Limits,
    /// What one run is enough for.
    pub subject: Option<Named>,
    /// What the cooldown and the in-flight guard count over.
    pub scope: Named,
    /// The commit the occurrence is about, which a run may have made.
    pub commit: Option<Named>,
    /// An unfinished run older than this no longer holds its scope.
    pub look_back: Duration,
    /// Why this occurrence cannot start a run at all.
    pub unmet: Option<String>,
    /// Why the template cannot be started with it.
    pub misfit: Option<Problem>,
    pub budgets: Vec<Budget>,
    pub quota: Option<Quota>,
    pub queue_depth: u32,
}

impl Case {
    /// For a call refused before any guard could apply to it.
    #[must_use]
    pub fn failing_with(self, problem: Problem) -> Self {
        let limits = Limits { cooldown_minutes: 0, max_runs_per_day: None, one_at_a_time: false };
        Self {
            limits,
            unmet: None,
            misfit: Some(problem),
            budgets: Vec::new(),
            quota: None,
            queue_depth: u32::MAX,
            ..self
        }
    }
}

#[derive(Debug, Clone)]
pub struct Verdict {
    pub outcome: Outcome,
    pub reason: String,
    /// Every guard that applies, also those after the one that decided.
    pub trace: Vec<Clause>,
}

impl Verdict {
    /// Records one guard. `obstacle` is what was found and the sentence that explains it.
    fn guard(
        &mut self,
        outcome: Outcome,
        guard: &str,
        expected: &str,
        clear: &str,
        obstacle: Option<(String, String)>,
    ) {
        let found = obstacle.as_ref().map_or(clear, |(found, _)| found);
        self.trace.push(Clause::new(guard, expected, found, obstacle.is_none()));
        if let (Some((_, reason)), Outcome::Started) = (obstacle, self.outcome) {
            (self.outcome, self.reason) = (outcome, super::text::clip(&reason, 1000));
        }
    }
}

pub fn decide(case: &Case, memory: &Memory, now: Timestamp) -> Verdict {
    let mut verdict =
        Verdict { outcome: Outcome::Started, reason: "Every guard passed.".to_owned(), trace: Vec::new() };

    if let Some(unmet) = &case.unmet {
        verdict.guard(Outcome::Precondition, "precondition", "met", "", Some((unmet.clone(), unmet.clone())));
    }
    for Budget { organization, name, monthly } in &case.budgets {
        let spent = memory.spent.get(organization).copied().unwrap_or_default();
        let found = format!("{spent} spent");
        let over = (spent >= *monthly).then(|| {
            (
                found.clone(),
                format!("{name} has spent {spent} of its {monthly} budget for {}.", now.format("%B %Y")),
            )
        });
        verdict.guard(Outcome::Budget, "budget", &format!("{name} under {monthly}"), &found, over);
    }
    if let Some(Named { key, name }) = &case.commit {
        let made = memory.start(key).map(|Start { run, .. }| {
            (
                format!("made by {run}"),
                format!("Run {run} made {name}; acting on it would answer our own output with more."),
            )
        });
        verdict.guard(Outcome::OwnOutput, "own output", "not made by a run", "made elsewhere", made);
    }
    if let Some(Named { key, name }) = &case.subject {
        let seen = memory.start(key).map(|Start { run, at }| {
            (run.to_string(), format!("Run {run} already started for {name} at {}.", at.in_words()))
        });
        verdict.guard(Outcome::SameSubject, "same subject", &format!("no run for {name}"), "none", seen);
    }
    guard_scope(case, memory, now, &mut verdict);
    guard_capacity(case, memory, now, &mut verdict);
    if let Some(misfit) = &case.misfit {
        let obstacle = Some((misfit.detail.clone(), misfit.detail.clone()));
        verdict.guard(Outcome::FailedToStart, "template", "can start", "", obstacle);
    }
    verdict
}

fn guard_scope(case: &Case, memory: &Memory, now: Timestamp, verdict: &mut Verdict) {
    let Named { key, name } = &case.scope;
    if case.limits.cooldown_minutes > 0 {
        let (cooldown, words) = (case.limits.cooldown(), case.limits.cooldown_in_words());
        let recent = memory.start(key).filter(|start| now < start.at + cooldown).map(|Start { run, at }| {
            let until = (*at + cooldown).in_words();
            (
                format!("{run} at {}", at.in_words()),
                format!(
                    "Run {run} started for {name} at {}; the cooldown of {words} lasts until {until}.",
                    at.in_words()
                ),
            )
        });
        verdict.guard(
            Outcome::Cooldown,
            "cooldown",
            &format!("no run for {name} in {words}"),
            "none",
            recent,
        );
    }
    if case.limits.one_at_a_time {
        let open =
            memory.open.get(key).filter(|start| now < start.at + case.look_back).map(|Start { run, at }| {
                (
                    run.to_string(),
                    format!("Run {run}, started for {name} at {}, has not finished.", at.in_words()),
                )
            });
        verdict.guard(Outcome::InFlight, "in flight", &format!("no unfinished run for {name}"), "none", open);
    }
}

fn guard_capacity(case: &Case, memory: &Memory, now: Timestamp, verdict: &mut Verdict) {
    if let Some(cap) = case.limits.max_runs_per_day {
        let runs = counted(cap, "run");
        let full = memory.nth_latest_start(&case.automation, cap).filter(|start| now < start.at + DAY).map(
            |start| {
                let next = (start.at + DAY).in_words();
                (
                    runs.clone(),
                    format!(
                        "This automation reached its cap of {runs} in 24 hours; the next can start at {next}."
                    ),
                )
            },
        );
        verdict.guard(
            Outcome::DailyCap,
            "daily cap",
            &format!("fewer than {runs} in 24 hours"),
            "fewer",
            full,
        );
    }
    if let Some(Quota { service, name, max_open }) = &case.quota {
        let open = memory.open_by_service.get(service).copied().unwrap_or(0);
        let found = counted(open, "unfinished run");
        let full = (open >= (*max_open).into()).then(|| {
            (found.clone(), format!("The service {name} has {found}, and its quota is {max_open}."))
        });
        verdict.guard(Outcome::Quota, "service quota", &format!("fewer than {max_open}"), &found, full);
    }
    if memory.queued >= case.queue_depth.into() {
        let found = counted(memory.queued, "unfinished run");
        let reason =
            format!("The queue holds {found}, and the setting limits.queueDepth is {}.", case.queue_depth);
        verdict.guard(
            Outcome::Quota,
            "queue depth",
            &format!("fewer than {}", case.queue_depth),
            "",
            Some((found, reason)),
        );
    }
}
