//! The promises, checked against what was sent, what the API says and what the steps' server saw.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::fmt::Debug;
use std::hash::Hash;

use super::record::{Decision, Record, Run};
use super::resumers::Presses;
use super::traffic::Sent;
use super::witness::Call;
use super::workload::{FAILURES, Limit, ON_FAILURE_STEPS, PAID_STEP, STEP_COST, Workload};

/// Each kind of finding, with how many there were and the first.
#[derive(Default)]
struct Findings(BTreeMap<&'static str, (usize, String)>);

impl Findings {
    fn unless(&mut self, holds: bool, finding: &'static str, evidence: impl Debug) {
        if !holds {
            self.0.entry(finding).or_insert_with(|| (0, format!("{evidence:?}"))).0 += 1;
        }
    }
}

fn grouped<K: Eq + Hash, T>(items: impl IntoIterator<Item = T>, key: impl Fn(&T) -> K) -> HashMap<K, Vec<T>> {
    let mut groups = HashMap::<K, Vec<T>>::new();
    items.into_iter().for_each(|item| groups.entry(key(&item)).or_default().push(item));
    groups
}

pub fn assert_sound(workload: &Workload, sent: &Sent, presses: &Presses, record: &Record, calls: &[Call]) {
    let mut findings = Findings::default();
    decided_once(&mut findings, workload, sent, record);
    settled(&mut findings, record);
    within_limits(&mut findings, workload, record, calls);
    no_step_repeated(&mut findings, record, calls);
    resumed_once_for_each_failure(&mut findings, workload, presses, record);
    failures_counted(&mut findings, workload, record);
    let lines =
        findings.0.iter().map(|(finding, (count, first))| format!("\n{finding}: {count}, such as {first}"));
    assert!(findings.0.is_empty(), "{}", String::from_iter(lines));
}

fn decided_once(findings: &mut Findings, workload: &Workload, sent: &Sent, record: &Record) {
    sent.surprises.iter().for_each(|answer| findings.unless(false, "an unexpected answer", answer));
    // Over quota a call is refused, and its redelivery is decided afresh.
    let standing = record.decisions.iter().filter(|decision| decision.outcome != "SUPPRESSED_QUOTA");
    let by_delivery = grouped(standing, |decision| decision.delivery());
    for (delivery, decisions) in &by_delivery {
        findings.unless(decisions.len() == 1, "a delivery decided more than once", decisions);
        let meant = &workload.automations[workload.deliveries[*delivery].automation];
        findings.unless(decisions[0].automation_id == meant.id, "decided by another automation", decisions);
    }
    for told in &sent.acknowledged {
        let is_it = |decision: &&Decision| {
            told.decision_id.as_ref().is_none_or(|id| *id == decision.id)
                && (told.run_id.is_none() || told.run_id == decision.run_id)
        };
        let is_kept = by_delivery.get(&told.delivery).is_some_and(|decisions| decisions.iter().any(is_it));
        findings.unless(is_kept, "an acknowledged decision lost", told);
    }
}

fn settled(findings: &mut Findings, record: &Record) {
    let mut by_decision = grouped(&record.runs, |run| run.decision_id.clone());
    for decision in &record.decisions {
        let runs = by_decision.remove(&decision.id).unwrap_or_default();
        let is_matched = runs.iter().map(|run| &run.id).eq(&decision.run_id)
            && decision.run_id.is_some() == (decision.outcome == "STARTED");
        findings.unless(is_matched, "a start without exactly one run", (decision, runs));
        findings.unless(decision.outcome != "HELD", "a decision still held", decision);
    }
    by_decision.values().for_each(|runs| findings.unless(false, "a run without a decision", runs));
    for run in &record.runs {
        findings.unless(run.finished_at.is_some(), "a run not settled", run);
        let is_excused =
            failed_with(run, "monthly budget") || failed_with(run, "last attempt was interrupted");
        findings.unless(
            run.finished_at.is_none() || run.status == "SUCCESS" || is_excused,
            "a run failed",
            run,
        );
    }
}

fn failed_with(run: &Run, why: &str) -> bool {
    run.error.as_ref().is_some_and(|error| error.contains(why))
}

fn within_limits(findings: &mut Findings, workload: &Workload, record: &Record, calls: &[Call]) {
    let paying: HashSet<_> =
        calls.iter().filter(|call| call.step == PAID_STEP).map(|call| &call.run).collect();
    for automation in &workload.automations {
        let runs = Vec::from_iter(record.runs.iter().filter(|run| run.automation_id == automation.id));
        let decisions =
            Vec::from_iter(record.decisions.iter().filter(|own| own.automation_id == automation.id));
        let any_was = |outcome: &str| decisions.iter().any(|decision| decision.outcome == outcome);
        let was_pressed = match automation.limit {
            Limit::None => {
                let stopped = decisions.iter().find(|decision| decision.outcome != "STARTED");
                findings.unless(stopped.is_none(), "suppressed with no limit", stopped);
                continue;
            }
            Limit::Cap(cap) => {
                findings.unless(runs.len() == cap, "a cap passed or not reached", (runs.len(), cap));
                any_was("SUPPRESSED_DAILY_CAP")
            }
            Limit::Budget(steps) => {
                let paid = runs.iter().filter(|run| paying.contains(&run.id)).count();
                let charged: f64 = runs.iter().filter_map(|run| run.cost_usd).sum();
                let is_within = paid <= steps && charged <= steps as f64 * STEP_COST;
                findings.unless(is_within, "a budget passed", (paid, charged, steps));
                any_was("SUPPRESSED_BUDGET") || runs.iter().any(|run| failed_with(run, "monthly budget"))
            }
            Limit::Alone | Limit::InLine => {
                let scope = |decision: &&Decision| workload.deliveries[decision.delivery()].scope;
                let scopes: HashMap<_, _> = decisions.iter().map(|own| (&own.id, scope(own))).collect();
                for line in grouped(runs, |run| scopes.get(&run.decision_id)).values() {
                    let (most, at) = most_open(line);
                    findings.unless(most == 1, "more than one at a time", (most, at));
                }
                any_was("SUPPRESSED_IN_FLIGHT") || decisions.iter().any(|own| own.reason.contains("was held"))
            }
            Limit::Quota(quota) => {
                let (most, at) = most_open(&runs);
                findings.unless(most <= quota, "a quota passed", (most, at));
                any_was("SUPPRESSED_QUOTA")
            }
        };
        findings.unless(was_pressed, "a limit that the load never reached", automation.limit);
    }
}

/// The most that were open at once, and when. Times are to the millisecond, in which one may end and the next begin.
fn most_open<'a>(runs: &[&'a Run]) -> (usize, &'a str) {
    let ends = runs.iter().filter_map(|run| Some((run.finished_at.as_deref()?, -1)));
    let mut changes = Vec::from_iter(runs.iter().map(|run| (run.created_at.as_str(), 1)).chain(ends));
    changes.sort_unstable();
    let (mut open, mut most) = (0_i64, (1, ""));
    for (at, change) in changes {
        open += change;
        most = most.max((open.max(0) as usize, at));
    }
    most
}

/// An interrupted attempt is made again under the same key, and counted. Once a step has finished, its answer is
/// the only one that the run goes on with.
fn no_step_repeated(findings: &mut Findings, record: &Record, calls: &[Call]) {
    const REPEATED: &str = "a finished step repeated";
    let mut by_step = grouped(calls, |call| (call.run.clone(), call.step.clone()));
    for run in &record.runs {
        let mut before = "none";
        for step in run.steps.iter().filter(|step| step.kind == "http") {
            if step.id == ON_FAILURE_STEPS[0] {
                before = "none";
            }
            let calls = by_step.remove(&(run.id.clone(), step.name())).unwrap_or_default();
            let is_once = calls.len() <= step.attempts && calls.iter().all(|call| call.quotes == before);
            findings.unless(is_once, REPEATED, (step, &calls));
            before = step.output["body"].as_str().unwrap_or_default();
            let was_seen = calls.iter().any(|call| call.serial == before);
            findings.unless(was_seen || step.status != "SUCCESS", "a step that never called", (run, &calls));
        }
    }
    by_step.values().for_each(|calls| findings.unless(false, "a call that no run recorded", calls));
}

/// `no_step_repeated` holds the calls of these runs against their records, across resumes and for each round of
/// `onFailure` steps. This checks that the records are the right ones.
fn resumed_once_for_each_failure(
    findings: &mut Findings,
    workload: &Workload,
    presses: &Presses,
    record: &Record,
) {
    presses.surprises.iter().for_each(|answer| findings.unless(false, "an unexpected answer", answer));
    let acknowledged = grouped(&presses.resumed, |run| run.as_str());
    let runs = Vec::from_iter(record.runs.iter().filter(|run| run.automation_id == workload.failing));
    findings.unless(!runs.is_empty(), "no run to resume", &workload.failing);
    for run in runs {
        findings.unless(
            run.status == "SUCCESS" && run.resumes >= FAILURES,
            "a failed run not seen through",
            run,
        );
        let told = acknowledged.get(run.id.as_str()).map_or(0, Vec::len);
        findings.unless(told <= run.resumes, "an acknowledged resume lost", (told, run));
        let done = run.steps.iter().filter(|step| step.status == "SUCCESS");
        let done = done.filter_map(|step| Some((step.failure.as_ref()?.round, step.id.as_str())));
        let due = (1..=run.resumes).flat_map(|round| ON_FAILURE_STEPS.map(|step| (round, step)));
        findings.unless(done.eq(due), "onFailure steps not once for each failure", run);
    }
}

fn failures_counted(findings: &mut Findings, workload: &Workload, record: &Record) {
    for automation in &workload.automations {
        let has_failed = |run: &&Run| {
            run.automation_id == automation.id && ["FAILED", "TIMED_OUT"].contains(&&*run.status)
        };
        let failed = record.runs.iter().filter(has_failed).count();
        let alerts = record
            .open_alerts
            .iter()
            .filter(|alert| alert.kind == "RUN_FAILED" && alert.path.contains(&automation.id));
        let counts = Vec::from_iter(alerts.map(|alert| alert.count));
        let is_right = if failed == 0 { counts.is_empty() } else { counts == [failed] };
        findings.unless(is_right, "failed runs miscounted", (failed, counts));
    }
}
