//! The decision: whether an occurrence that an automation selected may start a run.
//!
//! `decide` is a pure function of the case, what is remembered and the time. A group of cases is decided in
//! turn against one `GuardMemory`, so each sees the starts before it.

pub mod batching;
mod cause;
pub mod deferral;
mod drops;
pub mod duplicates;
pub mod funding;
pub mod holding;
mod loading;
mod memory;
#[cfg(test)]
mod tests;

use std::time::Duration;

pub use cause::DecisionCause;
use cause::LoopFault;
use holding::Suspension;
use memory::Series;
pub use memory::{GuardMemory, RunStart, StartMark};

use super::chain::Chain;
use super::clause::{Clause, PRECONDITION};
use super::ids::{AutomationId, RunId, ServiceId, TeamId};
use super::jira::{IssueKey, Status};
use super::keys::Key;
use super::limits::Limits;
use super::money::{Payer, Usd};
use super::problem::{Code, Problem};
use super::sentence::Sentence;
use super::text::{clip, counted};
use super::time::{DAY, Timestamp, span_in_words};

/// How many runs may each cause the next.
const MAX_CHAIN: usize = 3;
/// How many runs a minute other runs may cause, for each team.
const MAX_CHAINED_A_MINUTE: u32 = 20;
const MAX_DETAIL_CHARS: usize = 1000;
const MINUTE: Duration = Duration::from_mins(1);
/// No event says that a quota has room again, so what waits for one looks this often.
pub const QUOTA_RECHECK: Duration = Duration::from_secs(2);

/// A key, and how a sentence names the thing it stands for.
#[derive(Debug, Clone)]
pub struct NamedKey {
    pub key: Key,
    pub name: String,
}

impl NamedKey {
    /// The scope of an occurrence whose source gives it none.
    pub fn whole(automation: &AutomationId) -> Self {
        Self { key: Key::new(&["scope"], automation.as_str()), name: "this automation".to_owned() }
    }
}

/// A monthly limit on what an automation or an organization may spend.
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

/// How many unfinished runs a service may have.
#[derive(Debug, Clone)]
pub struct Quota {
    pub service: ServiceId,
    pub name: String,
    pub max_open: u32,
}

/// Everything about one automation and one occurrence that the guards need.
#[derive(Debug, Clone)]
pub struct GuardInput {
    pub automation: AutomationId,
    pub team: Option<TeamId>,
    pub limits: Limits,
    /// Why the automation holds everything that arrives, if it does.
    pub pause: Option<Suspension>,
    pub chain: Chain,
    /// What the occurrence is about. A subject gets only one run.
    pub subject: Option<NamedKey>,
    /// Other keys of the same subject.
    pub subject_aliases: Vec<Key>,
    /// What the cooldown and the in-flight guard count over.
    pub scope: NamedKey,
    /// The commit the occurrence is about, which a run may have made.
    pub commit: Option<NamedKey>,
    /// The status that a Jira issue has come to, which a run may have moved it to.
    pub moved: Option<(IssueKey, Status)>,
    /// What the cooldown counts over, if several sources share `scope`.
    pub cooldown_scope: Option<Key>,
    /// The mark of this automation's last start in the scope, if the scope's occurrences all ask for the same work.
    pub request: Option<Key>,
    /// Whether its sender awaits the answer, and sends it again after a 429.
    pub sender_retries: bool,
    /// An unfinished run older than this no longer holds its scope.
    pub look_back: Duration,
    /// Why this occurrence cannot start a run at all.
    pub cannot_start: Option<Sentence>,
    /// The question that the git host must answer first, in words.
    pub awaits: Option<String>,
    /// Why the template cannot be started with it.
    pub start_error: Option<Problem>,
    pub budgets: Vec<Budget>,
    pub quota: Option<Quota>,
    pub queue_depth: u32,
}

impl GuardInput {
    pub fn is_whole(&self) -> bool {
        self.scope.key == NamedKey::whole(&self.automation).key
    }

    pub fn subject_keys(&self) -> impl Iterator<Item = &Key> {
        self.subject.iter().flat_map(|subject| [&subject.key].into_iter().chain(&self.subject_aliases))
    }

    fn cooldown_key(&self) -> &Key {
        self.cooldown_scope.as_ref().unwrap_or(&self.scope.key)
    }

    /// Until the git host has answered, it is not known whether the occurrence asks for anything.
    fn known_request(&self) -> Option<&Key> {
        self.request.as_ref().filter(|_| self.awaits.is_none())
    }

    /// The scopes in which an unfinished run stands in its way.
    pub fn scopes_in_flight(&self) -> [Key; 2] {
        [self.scope.key.clone(), NamedKey::whole(&self.automation).key]
    }

    /// For an automation that only observes. It has no runs to wait for or to fill a queue with, and it counts in
    /// scopes of its own, so that it leaves nothing behind for a live one to meet.
    #[must_use]
    pub fn observed(self) -> Self {
        let key = Key::new(&["observed", self.automation.as_str()], self.cooldown_key().as_str());
        Self {
            limits: Limits { one_at_a_time: false, ..self.limits },
            scope: NamedKey { key, name: self.scope.name.clone() },
            cooldown_scope: None,
            request: None,
            quota: None,
            queue_depth: u32::MAX,
            ..self
        }
    }

    /// Without the obstacles that pass with time. What a step lacks may be set up while the event waits.
    fn unlimited(self) -> Self {
        Self {
            start_error: self.start_error.filter(|error| error.code != Code::CannotFinish),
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

/// What the guards made of one occurrence.
#[derive(Debug, Clone)]
pub struct Verdict {
    pub cause: DecisionCause,
    /// Every guard that applies, also those after the one that decided.
    pub trace: Vec<Clause>,
    /// When to look again, if the cause is a limit or the decision is held.
    pub recheck: Recheck,
}

/// When an obstacle is worth another look: at a time, or when a run has ended, whichever comes first.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Recheck {
    pub at: Option<Timestamp>,
    pub after: Option<RunId>,
}

impl Recheck {
    fn at(at: Timestamp) -> Self {
        Self { at: Some(at), after: None }
    }
}

impl Verdict {
    /// A verdict with no guard in its trace.
    pub fn of(cause: DecisionCause) -> Self {
        Self { cause, trace: Vec::new(), recheck: Recheck::default() }
    }

    fn has_passed(&self) -> bool {
        matches!(self.cause, DecisionCause::Started { .. })
    }

    /// Notes when the next guard's obstacle clears, if that guard is the one that decides.
    fn recheck_if_deciding(&mut self, recheck: Recheck) {
        if self.has_passed() {
            self.recheck = recheck;
        }
    }

    /// Records one guard, which found either `clear` or an obstacle. The first obstacle decides.
    fn guard(&mut self, guard: &str, expected: &str, clear: &str, obstacle: Option<(String, DecisionCause)>) {
        let found = obstacle.as_ref().map_or(clear, |(found, _)| found);
        let run_id = obstacle.as_ref().and_then(|(_, cause)| cause.run().cloned());
        self.trace.push(Clause { run_id, ..Clause::new(guard, expected, found, obstacle.is_none()) });
        if let Some((_, cause)) = obstacle.filter(|_| self.has_passed()) {
            self.cause = cause;
        }
    }
}

pub fn decide(case: &GuardInput, memory: &GuardMemory, now: Timestamp) -> Verdict {
    let mut verdict = Verdict::of(DecisionCause::Started { caused_by: case.chain.0.last().cloned() });
    if let Some(found) = &case.cannot_start {
        let detail =
            if found.len() > MAX_DETAIL_CHARS { clip(found, MAX_DETAIL_CHARS).into() } else { found.clone() };
        verdict.guard(
            PRECONDITION,
            "met",
            "",
            Some((found.to_string(), DecisionCause::Precondition { detail })),
        );
    }
    guard_budgets(case, memory, now, &mut verdict);
    guard_own_output(case, memory, &mut verdict);
    guard_chain(case, memory, now, &mut verdict);
    guard_repeats(case, memory, now, &mut verdict);
    guard_capacity(case, memory, now, &mut verdict);
    if let Some(found) = case.start_error.as_ref().map(Problem::to_string) {
        let cause = DecisionCause::FailedToStart { detail: clip(&found, MAX_DETAIL_CHARS) };
        verdict.guard("template", "can start", "", Some((found, cause)));
    }
    if verdict.has_passed() && case.limits.observes() {
        verdict.cause = DecisionCause::WouldStart { caused_by: case.chain.0.last().cloned() };
    }
    verdict
}

/// Whether the occurrence is our own doing or its subject has had a run, whichever guard decides it.
pub fn is_echo_or_repeat(case: &GuardInput, memory: &GuardMemory) -> bool {
    let mut verdict = Verdict::of(DecisionCause::Started { caused_by: None });
    guard_own_output(case, memory, &mut verdict);
    !verdict.has_passed() || case.subject_keys().any(|key| memory.start(key).is_some())
}

fn guard_budgets(case: &GuardInput, memory: &GuardMemory, at: Timestamp, verdict: &mut Verdict) {
    for Budget { payer, name, monthly } in &case.budgets {
        let spent = memory.spent.get(payer).copied().unwrap_or_default();
        let (is_spent, is_automation) = (spent >= *monthly, matches!(payer, Payer::Automation(_)));
        // Teams of other organizations may read the decision, so an organization's amounts stay on the Spend page.
        let spent_of_budget = is_automation.then_some((spent, *monthly));
        let (expected, found) = if is_automation {
            (format!("{name} under {monthly}"), format!("{spent} spent"))
        } else {
            (format!("{name} within its budget"), if is_spent { "spent" } else { "within it" }.to_owned())
        };
        let cause = || DecisionCause::Budget { payer: name.clone(), is_automation, spent_of_budget, at };
        verdict.guard("budget", &expected, &found, is_spent.then(|| (found.clone(), cause())));
    }
}

fn guard_own_output(case: &GuardInput, memory: &GuardMemory, verdict: &mut Verdict) {
    if let Some(NamedKey { key, name }) = &case.commit {
        let made = memory.start(key).map(|RunStart { run, .. }| {
            ("made by a run".to_owned(), DecisionCause::OwnOutput { run: run.clone(), output: name.clone() })
        });
        verdict.guard("own output", "not made by a run", "made elsewhere", made);
    }
    // Jira does not say who moved an issue. The run may be another team's, so it is not named.
    if let Some((issue, status)) = case.moved.clone() {
        let is_certain = memory.start(&Key::produced_status(&issue, &status)).is_some();
        let is_likely = status.is_set_by_runs() && memory.tickets_with_runs.contains(&issue.to_string());
        let cause = DecisionCause::OwnTransition { issue, status, is_certain };
        let moved = (is_certain || is_likely).then(|| ("moved by a run".to_owned(), cause));
        verdict.guard("own output", "not moved by a run", "moved by someone else", moved);
    }
}

fn guard_chain(case: &GuardInput, memory: &GuardMemory, now: Timestamp, verdict: &mut Verdict) {
    let Some(last) = case.chain.0.last() else { return };
    let fault = if case.chain.0.iter().any(|link| link.automation_id == case.automation) {
        Some(LoopFault::Cycle)
    } else if case.chain.0.len() > MAX_CHAIN {
        Some(LoopFault::TooDeep)
    } else {
        let oldest = memory.nth_latest(Series::Chained(case.team.as_ref()), MAX_CHAINED_A_MINUTE);
        oldest.filter(|start| now < start.at + MINUTE).map(|_| LoopFault::TooFast)
    };
    let expected = format!("no cycle, at most {MAX_CHAIN} deep and {MAX_CHAINED_A_MINUTE} a minute");
    let found = case.chain.describe();
    let cause = |fault| DecisionCause::Loop { run: last.run_id.clone(), chain: case.chain.clone(), fault };
    verdict.guard("loop", &expected, &found, fault.map(|fault| (found.clone(), cause(fault))));
}

fn guard_repeats(case: &GuardInput, memory: &GuardMemory, now: Timestamp, verdict: &mut Verdict) {
    if let Some(NamedKey { name, .. }) = &case.subject {
        let seen = case.subject_keys().find_map(|key| memory.start(key)).cloned().map(|earlier| {
            ("an earlier run".to_owned(), DecisionCause::SameSubject { subject: name.clone(), earlier })
        });
        verdict.guard("same subject", &format!("no run for {name}"), "none", seen);
    }
    let (scope, cooldown) = (&case.scope.name, case.limits.cooldown());
    if let Some(request) = case.known_request() {
        let is_unfinished = |start: &&RunStart| {
            memory.open.get(&case.scope.key) == Some(*start) && now < start.at + case.look_back
        };
        let repeated = memory.start(request).filter(is_unfinished).cloned().map(|earlier| {
            (
                "an unfinished run".to_owned(),
                DecisionCause::SameRequest { scope: scope.clone(), earlier: Some(earlier) },
            )
        });
        verdict.guard("same request", &format!("not already at work on {scope}"), "none", repeated);
    }
    if !cooldown.is_zero() {
        let recent = memory.start(case.cooldown_key()).filter(|start| now < start.at + cooldown);
        let recent = recent.cloned().map(|earlier| {
            verdict.recheck_if_deciding(Recheck::at(earlier.at + cooldown));
            let seconds = now.since(earlier.at).as_secs();
            let whole = if seconds < 60 { seconds } else { seconds - seconds % 60 };
            let found = format!("a run {} earlier", span_in_words(whole));
            (found, DecisionCause::Cooldown { scope: scope.clone(), earlier, seconds: cooldown.as_secs() })
        });
        let expected = format!("no run for {scope} in {}", case.limits.cooldown_in_words());
        verdict.guard("cooldown", &expected, "none", recent);
    }
    if case.limits.one_at_a_time {
        let open = memory.in_flight(case).find(|start| now < start.at + case.look_back);
        let open = open.cloned().map(|earlier| {
            verdict.recheck_if_deciding(Recheck {
                at: Some(earlier.at + case.look_back),
                after: Some(earlier.run.clone()),
            });
            ("an unfinished run".to_owned(), DecisionCause::InFlight { scope: scope.clone(), earlier })
        });
        verdict.guard("in flight", &format!("no unfinished run for {scope}"), "none", open);
    }
}

fn guard_capacity(case: &GuardInput, memory: &GuardMemory, now: Timestamp, verdict: &mut Verdict) {
    if let Some(cap) = case.limits.max_runs_per_day {
        let runs = counted(cap, "run");
        let next_at = memory.nth_latest(Series::capped(case), cap).map(|start| start.at + DAY);
        let full = next_at.filter(|next_at| now < *next_at).map(|next_at| {
            verdict.recheck_if_deciding(Recheck::at(next_at));
            (runs.clone(), DecisionCause::DailyCap { cap, next_at })
        });
        verdict.guard("daily cap", &format!("fewer than {runs} in 24 hours"), "fewer", full);
    }
    verdict.recheck_if_deciding(Recheck::at(now + QUOTA_RECHECK));
    if let Some(Quota { service, name, max_open }) = &case.quota {
        let open = memory.open_by_service.get(service).copied().unwrap_or(0);
        let found = counted(open, "unfinished run");
        let cause = || DecisionCause::ServiceQuota { service: name.clone(), open, max_open: *max_open };
        let full = (open >= (*max_open).into()).then(|| (found.clone(), cause()));
        verdict.guard("service quota", &format!("fewer than {max_open}"), &found, full);
    }
    let (queued, depth) = (memory.queued, case.queue_depth);
    if queued >= depth.into() {
        let full = (counted(queued, "unfinished run"), DecisionCause::QueueFull { queued, depth });
        verdict.guard("queue depth", &format!("fewer than {depth}"), "", Some(full));
    }
}
