//! The runs that are unfinished at a simulated moment.

use std::cmp::Reverse;
use std::collections::{BinaryHeap, HashMap};

use crate::domain::guards::{GuardInput, GuardMemory, RunStart};
use crate::engine::prelude::*;

struct OpenRun {
    automation: AutomationId,
    start: RunStart,
    ends_at: Timestamp,
}

#[derive(Default)]
pub struct OpenRuns {
    /// Oldest first.
    by_scope: HashMap<Key, Vec<OpenRun>>,
    ends: BinaryHeap<Reverse<(Timestamp, Key)>>,
}

impl OpenRuns {
    pub fn begin(&mut self, case: &GuardInput, start: RunStart, ends_at: Timestamp) {
        let open = OpenRun { automation: case.automation.clone(), start, ends_at };
        self.by_scope.entry(case.scope.key.clone()).or_default().push(open);
        self.ends.push(Reverse((ends_at, case.scope.key.clone())));
    }

    fn end_those_due(&mut self, now: Timestamp) {
        while self.ends.peek().is_some_and(|Reverse((ends_at, _))| *ends_at <= now) {
            let Some(Reverse((_, scope))) = self.ends.pop() else { return };
            let mut runs = self.by_scope.remove(&scope).unwrap_or_default();
            runs.retain(|run| now < run.ends_at);
            self.by_scope.extend((!runs.is_empty()).then_some((scope, runs)));
        }
    }

    /// Gives the in-flight guard what storage would.
    pub fn recall(&mut self, case: &GuardInput, now: Timestamp, memory: &mut GuardMemory) {
        self.end_those_due(now);
        for scope in case.scopes_in_flight() {
            let latest = self.by_scope.get(&scope).and_then(|runs| runs.last());
            memory.open.extend(latest.map(|run| (scope, run.start.clone())));
        }
        if case.is_whole() {
            let of_automation =
                self.by_scope.values().flatten().filter(|run| run.automation == case.automation);
            let latest = of_automation.max_by_key(|run| run.start.at);
            memory.open_by_automation.extend(latest.map(|run| (case.automation.clone(), run.start.clone())));
        }
    }

    /// When the run that this case waits for ends. Simulated runs share an id, so it is the first of those.
    pub fn end_of(&self, case: &GuardInput, run: &RunId) -> Option<Timestamp> {
        let first_end = |runs: &Vec<OpenRun>| {
            runs.iter().filter(|open| open.start.run == *run).map(|open| open.ends_at).min()
        };
        match case.is_whole() {
            true => self.by_scope.values().filter_map(first_end).min(),
            false => {
                case.scopes_in_flight().iter().filter_map(|scope| first_end(self.by_scope.get(scope)?)).min()
            }
        }
    }
}
