//! The decision: whether an occurrence that an automation selected may start a run.
//!
//! `decide` is a pure function of the case, what is remembered and the time. A group of cases is decided in
//! turn against one `Memory`, so each sees the starts before it.

pub mod holding;
mod memory;
#[cfg(test)]
mod tests;

use std::time::Duration;

use memory::Series;
pub use memory::{Mark, Memory, Start};

use super::cause::Chain;
use super::clause::Clause;
use super::ids::{AutomationId, RunId, ServiceId, TeamId};
use super::jira::{IssueKey, Status};
use super::keys::Key;
use super::limits::Limits;
use super::money::{Payer, Usd};
use super::outcome::Outcome;
use super::problem::Problem;
use super::text::counted;
use super::time::{DAY, Timestamp};

/// How many runs may each cause the next.
const MAX_CHAIN: usize = 3;
/// Runs that other runs caused, for each team.
const MAX_CHAINED_A_MINUTE: u32 = 20;
const MINUTE: Duration = Duration::from_mins(1);
/// No event says that a quota has room again, so what waits for one looks this often.
const QUOTA_RECHECK: Duration = Duration::from_secs(2);

/// A key, and how a sentence names the thing it stands for.
#[derive(Debug, Clone)]
pub struct Named {
    pub key: Key,
    pub name: String,
}

impl Named {
    /// The scope of an occurrence whose source gives it none.
    pub fn whole(automation: &AutomationId) -> Self {
        Self { key: Key::new(&["scope"], automation.as_str()), name: "this automation".to_owned() }
    }
}

#[derive(Debug, Clone)]
pub struct Budget {
    pub payer: Payer,
    pub name: String,
    pub monthly: Usd,
}

impl Budget {
    /// An organization's amount is left out, because teams of other organizations may read this.
    pub fn in_words(&self) -> String {
        match self.payer {
            Payer::Automation(_) => format!("its monthly budget of {}", self.monthly),
            Payer::Organization(_) => "its monthly budget".to_owned(),
        }
    }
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
    pub team: Option<TeamId>,
    pub limits: Limits,
    /// The pause that covers the automation, in a sentence.
    pub pause: Option<String>,
    pub chain: Chain,
    /// What one run is enough for.
    pub subject: Option<Named>,
    /// What the cooldown and the in-flight guard count over.
    pub scope: Named,
    /// The commit the occurrence is about, which a run may have made.
    pub commit: Option<Named>,
    /// The status that a Jira issue has come to, which a run may have moved it to.
    pub moved: Option<(IssueKey, Status)>,
    /// Where several sources share the scope, what the cooldown counts over in its place.
    pub own_scope: Option<Key>,
    /// An unfinished run older than this no longer holds its scope.
    pub look_back: Duration,
    /// Why this occurrence cannot start a run at all.
    pub cannot_start: Option<String>,
    /// What the git host must say first, in words.
    pub awaits: Option<String>,
    /// Why the template cannot be started with it.
    pub start_error: Option<Problem>,
    pub budgets: Vec<Budget>,
    pub quota: Option<Quota>,
    pub queue_depth: u32,
}

impl Case {
    pub fn is_whole(&self) -> bool {
        self.scope.key == Named::whole(&self.automation).key
    }

    fn cooldown_key(&self) -> &Key {
        self.own_scope.as_ref().unwrap_or(&self.scope.key)
    }

    /// The scopes in which an unfinished run stands in its way.
    pub fn scopes_in_flight(&self) -> [Key; 2] {
        [self.scope.key.clone(), Named::whole(&self.automation).key]
    }

    /// For an automation that only observes. It has no runs to wait for or to fill a queue with, and it counts in
    /// scopes of its own, so that it leaves nothing behind for a live one to meet.
    #[must_use]
    pub fn observed(self) -> Self {
        let key = Key::new(&["observed", self.automation.as_str()], self.cooldown_key().as_str());
        Self {
            limits: Limits { one_at_a_time: false, ..self.limits },
            scope: Named { key, name: self.scope.name.clone() },
            own_scope: None,
            quota: None,
            queue_depth: u32::MAX,
            ..self
        }
    }

    /// Without the obstacles that pass with time.
    fn unlimited(self) -> Self {
        Self {
            limits: Limits::NONE,
            pause: None,
            budgets: Vec::new(),
            quota: None,
            queue_depth: u32::MAX,
            ..self
        }
    }

    /// For a call refused before any guard could apply to it.
    #[must_use]
    pub fn failing_with(self, problem: Problem) -> Self {
        Self { cannot_start: None, start_error: Some(problem), ..self.unlimited() }
    }
}

#[derive(Debug, Clone)]
pub struct Verdict {
    pub outcome: Outcome,
    pub reason: String,
    /// Every guard that applies, also those after the one that decided.
    pub trace: Vec<Clause>,
    /// The limit that a held decision waits out.
    pub limit: Option<Outcome>,
    /// For a limit.
    pub clears: Clears,
}

/// When an obstacle is worth another look: at a time, or when a run has ended, whichever comes first.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Clears {
    pub at: Option<Timestamp>,
    pub after: Option<RunId>,
}

impl Clears {
    fn at(at: Timestamp) -> Self {
        Self { at: Some(at), after: None }
    }
}

impl Verdict {
    pub fn missed(reason: String) -> Self {
        Self { outcome: Outcome::Missed, reason, trace: Vec::new(), limit: None, clears: Clears::default() }
    }

    /// Notes when the next guard's obstacle clears, if that guard is the one that decides.
    fn clearing(&mut self, clears: Clears) {
        if self.outcome == Outcome::Started {
            self.clears = clears;
        }
    }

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
    let cause = case
        .chain
        .0
        .last()
        .map(|link| format!(" Run {} of {} caused it.", link.run_id, link.automation_name));
    let mut verdict = Verdict {
        outcome: Outcome::Started,
        reason: format!("Every guard passed.{}", cause.unwrap_or_default()),
        trace: Vec::new(),
        limit: None,
        clears: Clears::default(),
    };

    if let Some(cannot_start) = &case.cannot_start {
        verdict.guard(
            Outcome::Precondition,
            "precondition",
            "met",
            "",
            Some((cannot_start.clone(), cannot_start.clone())),
        );
    }
    for Budget { payer, name, monthly } in &case.budgets {
        let spent = memory.spent.get(payer).copied().unwrap_or_default();
        let is_spent = spent >= *monthly;
        let (expected, found, how_much) = match payer {
            Payer::Automation(_) => (
                format!("{name} under {monthly}"),
                format!("{spent} spent"),
                format!("{spent} of its {monthly}"),
            ),
            // Teams of other organizations may read the decision, so the amounts stay on the Spend page.
            Payer::Organization(_) => {
                let found = if is_spent { "spent" } else { "within it" };
                (format!("{name} within its budget"), found.to_owned(), "its".to_owned())
            }
        };
        let over = is_spent.then(|| {
            let month = now.format("%B %Y");
            let reason = format!(
                "{name} has spent {how_much} budget for {month}, counting what running steps have reserved."
            );
            (found.clone(), reason)
        });
        verdict.guard(Outcome::Budget, "budget", &expected, &found, over);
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
    guard_transition(case, memory, &mut verdict);
    guard_chain(case, memory, now, &mut verdict);
    if let Some(Named { key, name }) = &case.subject {
        let seen = memory.start(key).map(|start @ Start { run, at }| {
            (
                run.to_string(),
                format!("{} already started for {name} at {}.", start.in_words(), at.in_words()),
            )
        });
        verdict.guard(Outcome::SameSubject, "same subject", &format!("no run for {name}"), "none", seen);
    }
    guard_scope(case, memory, now, &mut verdict);
    guard_capacity(case, memory, now, &mut verdict);
    if let Some(start_error) = &case.start_error {
        let obstacle = Some((start_error.detail.clone(), start_error.detail.clone()));
        verdict.guard(Outcome::FailedToStart, "template", "can start", "", obstacle);
    }
    if verdict.outcome == Outcome::Started && case.limits.observes() {
        verdict.outcome = Outcome::WouldStart;
        verdict.reason += " The automation only observes, so no run started.";
    }
    verdict
}

/// Jira does not say who moved an issue. The run may be another team's, so it is not named.
fn guard_transition(case: &Case, memory: &Memory, verdict: &mut Verdict) {
    let Some((issue, status)) = &case.moved else { return };
    let found = if memory.start(&Key::produced_status(issue, status)).is_some() {
        Some(format!("A run moved {issue} to {status}"))
    } else {
        let usual = status.is_of_a_run() && memory.tickets_with_runs.contains(&issue.to_string());
        usual.then(|| format!("A run has worked on {issue}, and runs move their issues to {status}"))
    };
    let obstacle = found.map(|found| {
        ("moved by a run".to_owned(), format!("{found}; acting on it would answer our own output with more."))
    });
    verdict.guard(Outcome::OwnOutput, "own output", "not moved by a run", "moved by someone else", obstacle);
}

fn guard_chain(case: &Case, memory: &Memory, now: Timestamp, verdict: &mut Verdict) {
    let Some(cause) = case.chain.0.last() else { return };
    let (chain, run) = (case.chain.describe(), &cause.run_id);
    let fault = if case.chain.0.iter().any(|link| link.automation_id == case.automation) {
        Some("which this automation is already part of".to_owned())
    } else if case.chain.0.len() > MAX_CHAIN {
        Some(format!("which is deeper than {MAX_CHAIN}"))
    } else {
        let oldest = memory.nth_latest(Series::Chained(case.team.as_ref()), MAX_CHAINED_A_MINUTE);
        let busy = oldest.filter(|start| now < start.at + MINUTE);
        busy.map(|_| format!("and runs have already caused {MAX_CHAINED_A_MINUTE} others within a minute"))
    };
    let expected = format!("no cycle, at most {MAX_CHAIN} deep and {MAX_CHAINED_A_MINUTE} a minute");
    let obstacle = fault
        .map(|fault| (chain.clone(), format!("Run {run} caused this through the chain {chain}, {fault}.")));
    verdict.guard(Outcome::Loop, "loop", &expected, &chain, obstacle);
}

fn guard_scope(case: &Case, memory: &Memory, now: Timestamp, verdict: &mut Verdict) {
    let (key, name) = (case.cooldown_key(), &case.scope.name);
    if case.limits.cooldown_minutes > 0 {
        let (cooldown, words) = (case.limits.cooldown(), case.limits.cooldown_in_words());
        let recent =
            memory.start(key).filter(|start| now < start.at + cooldown).map(|start @ Start { run, at }| {
                let until = (*at + cooldown).in_words();
                verdict.clearing(Clears::at(*at + cooldown));
                (
                    format!("{run} at {}", at.in_words()),
                    format!(
                        "{} started for {name} at {}; the cooldown of {words} lasts until {until}.",
                        start.in_words(),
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
        let open = memory.in_flight(case).find(|start| now < start.at + case.look_back).map(
            |start @ Start { run, at }| {
                verdict.clearing(Clears { at: Some(*at + case.look_back), after: Some(run.clone()) });
                (
                    run.to_string(),
                    format!(
                        "{}, started at {}, has not finished, and only one runs at a time for {name}.",
                        start.in_words(),
                        at.in_words()
                    ),
                )
            },
        );
        verdict.guard(Outcome::InFlight, "in flight", &format!("no unfinished run for {name}"), "none", open);
    }
}

fn guard_capacity(case: &Case, memory: &Memory, now: Timestamp, verdict: &mut Verdict) {
    if let Some(cap) = case.limits.max_runs_per_day {
        let runs = counted(cap, "run");
        let full =
            memory.nth_latest(Series::capped(case), cap).filter(|start| now < start.at + DAY).map(|start| {
                let next = (start.at + DAY).in_words();
                verdict.clearing(Clears::at(start.at + DAY));
                (
                    runs.clone(),
                    format!(
                        "This automation reached its cap of {runs} in 24 hours; the next can start at {next}."
                    ),
                )
            });
        verdict.guard(
            Outcome::DailyCap,
            "daily cap",
            &format!("fewer than {runs} in 24 hours"),
            "fewer",
            full,
        );
    }
    verdict.clearing(Clears::at(now + QUOTA_RECHECK));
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
