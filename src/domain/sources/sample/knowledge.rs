//! Whether an automation selects an event of which only a part is known: yes, no, or that it cannot be told.

use serde_json::Value;

use crate::domain::clause::Clause;
use crate::domain::condition::{Comparison, Condition};
use crate::domain::invalid::read;
use crate::domain::mail::query::MailQuery;
use crate::domain::placeholder::{Path, Scope};
use crate::domain::request_head;
use crate::domain::sources::{Occurrence, SourceKind, When};
use crate::domain::time::Timestamp;

/// One event as each source reads it.
#[derive(Clone, Copy)]
pub struct TriedEvent<'a> {
    pub readings: &'a [Occurrence],
    /// The readings of a sample's twin. A real event has none, since all of it is known.
    pub twin: Option<&'a [Occurrence]>,
    pub now: Timestamp,
}

#[derive(Debug)]
pub struct Judgement {
    /// `None` if it depends on what is not known.
    pub selects: Option<bool>,
    /// Only those that rest on known values.
    pub clauses: Vec<Clause>,
    /// The filters and paths that it depends on, if it cannot be told.
    pub unknown: Vec<String>,
}

/// One source's reading of an event, and the same of its twin, each with its placeholder keys.
struct Reading<'a> {
    twins: [(&'a Occurrence, Value); 2],
    is_real: bool,
    now: Timestamp,
}

impl<'a> TriedEvent<'a> {
    fn reading(self, source: SourceKind) -> Option<Reading<'a>> {
        let find = |readings: &'a [Occurrence]| {
            let found = readings.iter().find(|reading| reading.facts.source() == source)?;
            let is_heard = found.facts.ignored().is_none();
            is_heard.then(|| (found, found.facts.placeholder_keys(found.payload.json())))
        };
        let twins = [find(self.readings)?, find(self.twin.unwrap_or(self.readings))?];
        Some(Reading { twins, is_real: self.twin.is_none(), now: self.now })
    }

    /// Agrees with `selection::select` on every real event that has the known values.
    pub fn judge<'w>(
        self,
        whens: impl Iterator<Item = &'w When>,
        condition: Option<&Condition>,
    ) -> Judgement {
        let mut whole = Judgement { selects: Some(false), clauses: Vec::new(), unknown: Vec::new() };
        for when in whens {
            let Some(reading) = self.reading(when.source()) else { continue };
            // The Run button passes over the condition.
            let one = reading.judge(when, condition.filter(|_| when.source() != SourceKind::Manual));
            match one.selects {
                Some(true) => return one,
                Some(false) => {}
                None => {
                    whole.selects = None;
                    whole.unknown.extend(one.unknown);
                }
            }
            whole.clauses.extend(one.clauses);
        }
        whole.unknown.sort();
        whole.unknown.dedup();
        whole
    }

    /// Those of the paths whose value a real event may have otherwise.
    pub fn unknown<'p>(self, source: SourceKind, paths: impl Iterator<Item = &'p Path>) -> Vec<String> {
        let Some(reading) = self.reading(source) else { return Vec::new() };
        paths.filter(|path| !reading.knows(path)).map(Path::to_string).collect()
    }
}

impl Reading<'_> {
    fn scope(&self, twin: usize) -> Scope<'_> {
        let (occurrence, keys) = &self.twins[twin];
        occurrence.scope(keys, self.now)
    }

    fn knows(&self, path: &Path) -> bool {
        if self.twins[0].0.facts.awaits(path) || self.twins[0].0.has_lost(path) {
            return false;
        }
        let (source, value) = (self.twins[0].0.facts.source(), self.scope(0).get(path));
        if self.is_real || value != self.scope(1).get(path) {
            return self.is_real;
        }
        // A sample has only some of a real call's headers and parameters.
        if request_head::is_root(&path.root) && source.has_head() {
            return value.is_some() && !path.members.is_empty();
        }
        let descriptor = source.descriptor();
        let is_open = path.root == "payload" || descriptor.open_keys || !descriptor.open_paths.is_empty();
        // The sample of a change is an emitted event, and a real one may be any database's record.
        let is_of_the_record = matches!(path.root.as_str(), "payload" | "operation")
            || (path.root == "trigger" && path.names().eq(["row"]));
        match (source, value.as_deref()) {
            // These payloads are made here and not by a sender, so the sample has every member.
            (SourceKind::Mail | SourceKind::Schedule, _) => true,
            (SourceKind::DataChange, _) if is_of_the_record => false,
            (_, Some(Value::Array(_) | Value::Object(_))) => false,
            (_, None | Some(Value::Null)) => !is_open,
            (_, Some(_)) => true,
        }
    }

    fn unknown_in(&self, comparison: &Comparison) -> Vec<String> {
        comparison.paths().iter().filter(|path| !self.knows(path)).map(Path::to_string).collect()
    }

    fn judge(&self, when: &When, condition: Option<&Condition>) -> Judgement {
        let [of_sample, of_twin] =
            [0, 1].map(|twin| when.check(&self.twins[twin].0.facts, &self.scope(twin)).unwrap_or_default());
        let comparisons: Vec<Comparison> = read(&when.filters()["match"]).unwrap_or_default();
        let needs_gmail = matches!(when, When::Mail(filters) if MailQuery::parse(&filters.query).is_err());
        let (scope, mut clauses, mut unknown) = (self.scope(0), Vec::new(), Vec::new());
        for (clause, twin) in of_sample.into_iter().zip(of_twin) {
            let doubts = match comparisons.iter().find(|comparison| comparison.evaluate(&scope) == clause) {
                Some(comparison) => self.unknown_in(comparison),
                None if clause.holds && twin.holds => Vec::new(),
                None if clause != twin || needs_gmail => vec![clause.clause.clone()],
                None => Vec::new(),
            };
            clauses.extend(doubts.is_empty().then_some(clause));
            unknown.extend(doubts);
        }
        let (mut may, mut must) = (clauses.iter().all(|clause| clause.holds), unknown.is_empty());
        if let Some(condition) = condition.filter(|_| may) {
            let is_known = |comparison: &Comparison| self.unknown_in(comparison).is_empty();
            let holds = |comparison: &Comparison| comparison.evaluate(&scope).holds;
            may = condition.can_hold(&|comparison| !is_known(comparison) || holds(comparison));
            let is_certain = condition.can_hold(&|comparison| is_known(comparison) && holds(comparison));
            let mut evaluated = condition.evaluate(&scope).clauses;
            for doubtful in condition.comparisons().into_iter().filter(|comparison| !is_known(comparison)) {
                let guessed = doubtful.evaluate(&scope);
                evaluated.retain(|clause| *clause != guessed);
                unknown.extend(self.unknown_in(doubtful).into_iter().filter(|_| !is_certain));
            }
            must &= is_certain;
            clauses.extend(evaluated);
        }
        Judgement { selects: (!may || must).then_some(may), clauses, unknown }
    }
}
