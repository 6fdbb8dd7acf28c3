//! A backtest's summary and notes. The summary itself says what could not be told, since it is often read alone.

use super::pull_requests::LostPullRequests;
use crate::domain::money::Usd;
use crate::domain::outcome::Outcome;
use crate::domain::text::{counted, join_list};
use crate::domain::time::span_in_words;
use crate::engine::backtest::{BacktestReport, LogGap, MAX_DELIVERIES, MAX_SLOTS, MAX_UNTRIED_RUNS};
use crate::store::models::Automation;

/// A finished backtest, with the versions of the automation that it compares.
pub struct Findings<'a> {
    pub report: &'a BacktestReport,
    pub draft: &'a Automation,
    pub saved: Option<&'a Automation>,
    pub lost: &'a LostPullRequests,
}

/// Whole dollars once cents would claim more than an estimate knows.
fn about(amount: Usd) -> String {
    if amount.dollars() < 10.0 {
        format!("about {amount}")
    } else {
        format!("about ${:.0}", amount.dollars())
    }
}

fn counted_or_no(count: i64, noun: &str) -> String {
    if count == 0 { format!("no {noun}s") } else { counted(count, noun) }
}

/// What cannot be told, and a sentence that says why.
fn gap_in_words(gap: LogGap) -> (&'static str, &'static str) {
    match gap {
        LogGap::JiraQuery => (
            "what this Jira query would have found",
            "Only Jira can say what a query finds, and the log has only what a saved one found.",
        ),
        LogGap::GmailQuery => (
            "what this Gmail search would have found",
            "Only Gmail can say what a search finds, and the log has only what the saved one found.",
        ),
        LogGap::Mailbox => (
            "what came to this mailbox",
            "A mailbox is read for each automation on its own, from when that is saved, so the log has none of this one's mail.",
        ),
        LogGap::Transitions => (
            "all the transitions that it would have taken",
            "A transition is logged only if an automation listens, and only with that automation's repository.",
        ),
    }
}

impl Findings<'_> {
    /// Whether every event of the period was there to be tried, and could be.
    pub fn is_complete(&self) -> bool {
        let report = self.report;
        report.unknown_events() == 0 && report.gaps.is_empty() && report.untried_runs == 0 && !report.is_cut
    }

    /// How many runs would have started at another time. Under unchanged limits, only a pause or downtime does that.
    fn retimed(&self) -> i64 {
        if self.saved.is_some_and(|saved| saved.limits.0 != self.draft.limits.0) {
            self.report.retimed
        } else {
            0
        }
    }

    /// Whether it is known that the same runs would have started for the same events.
    fn is_as_it_was(&self) -> bool {
        let report = self.report;
        let assumed = [report.estimated, report.unasked, report.assumed_starts, report.before_query];
        let differences = [report.differing, report.started_by_hand, self.retimed()];
        self.is_complete()
            && assumed.into_iter().chain(differences).all(|count| count == 0)
            && (report.is_same_work || report.would.starts() == 0)
            && report.would.counts == report.was.counts
            && !report.has_forgotten
    }

    pub fn summary(&self) -> String {
        let report = self.report;
        let limit = self.limit();
        let has_starts = report.would.starts() > 0 || report.was.starts() > report.unknown.starts();
        let outcome = match &limit {
            Some(_) => has_starts.then(|| format!("For the rest it would have {}.", self.comparison())),
            None if report.since.is_some() => Some(format!("Would have {}.", self.comparison())),
            None if report.untried_runs > 0 => {
                return format!(
                    "It cannot be tried, because the log lacks the deliveries of its {}.",
                    self.untried_runs("run")
                );
            }
            None if self.draft.whens().iter().any(|when| when.timetable().is_some()) => {
                Some("Its schedule has had no slot to try it on.".to_owned())
            }
            None => Some("Nothing has arrived to try it on.".to_owned()),
        };
        let by_hand = (report.started_by_hand > 0)
            .then(|| format!("People started {} by hand.", counted(report.started_by_hand, "more run")));
        let untried = (report.untried_runs > 0).then(|| match report.is_cut {
            true => format!("That leaves out its {}.", self.untried_runs("earlier run")),
            false => format!("The log lacks the deliveries of its {}.", self.untried_runs("other run")),
        });
        Vec::from_iter(
            [limit, outcome].into_iter().flatten().chain(self.lost.caveats()).chain(by_hand).chain(untried),
        )
        .join(" ")
    }

    fn untried_runs(&self, noun: &str) -> String {
        let count = self.report.untried_runs;
        format!(
            "{}{}",
            counted(count.min(MAX_UNTRIED_RUNS), noun),
            if count < MAX_UNTRIED_RUNS { "" } else { " or more" }
        )
    }

    /// What cannot be told, in a sentence or two.
    fn limit(&self) -> Option<String> {
        let report = self.report;
        let events = (report.unknown_events() > 0).then(|| {
            let cause = match (report.of_other_query, report.unknown_events()) {
                (0, 1) => "its body is not kept",
                (0, _) => "their bodies are not kept",
                (all, unknown) if all == unknown => "the query has changed",
                _ => "bodies are not kept and the query has changed",
            };
            let runs = report.unknown.counts.get(&Outcome::Started);
            let started =
                runs.map(|runs| format!(", which started {}", counted(*runs, "run"))).unwrap_or_default();
            format!(
                "It cannot be tried on {}{started}, because {cause}.",
                counted(report.unknown_events(), "event")
            )
        });
        let unseen = Vec::from_iter(report.gaps.iter().map(|gap| gap_in_words(*gap).0.to_owned()));
        let unseen =
            (!unseen.is_empty()).then(|| format!("The log cannot tell {}.", join_list(unseen, "or")));
        events.into_iter().chain(unseen).reduce(|first, second| format!("{first} {second}"))
    }

    /// Completes "Would have …", for the events that could be tried.
    fn comparison(&self) -> String {
        let report = self.report;
        let (starts, were) = (report.would.starts(), report.was.starts() - report.unknown.starts());
        let did = match self.draft.limits.observes() {
            true => format!("noted {}", counted_or_no(starts, "start")),
            false => format!("started {}", counted_or_no(starts, "run")),
        };
        let only_noted = were > 0 && !report.was.counts.contains_key(&Outcome::Started);
        let (versus, more) = match self.saved {
            None => (String::new(), ""),
            Some(_) if self.is_as_it_was() => return format!("{did}, just as it did"),
            Some(_) if self.draft.limits.observes() && were > 0 && !only_noted => {
                (format!(" instead of starting {}", counted(were, "run")), " more")
            }
            Some(_) if !self.draft.limits.observes() && only_noted => {
                (format!(" where it only noted {were}"), " more")
            }
            Some(_) if starts != were => (format!(" instead of {were}"), " more"),
            Some(_) if starts == 0 => (String::new(), " more"),
            Some(_) if report.started_by_hand > 0 => {
                (", as many as it started by itself".to_owned(), " more")
            }
            Some(_) => (", as many as it did".to_owned(), " more"),
        };
        let (would, was) = (report.would.cost_usd, report.was.cost_usd - report.unknown.cost_usd);
        let money = match would.cmp(&was) {
            // Runs of unknown cost would make any amount look like a saving.
            _ if report.estimated > 0 && report.usual.sample == 0 => String::new(),
            std::cmp::Ordering::Less => format!(", {} less", about(was - would)),
            std::cmp::Ordering::Equal => String::new(),
            std::cmp::Ordering::Greater => format!(", {}{more}", about(would - was)),
        };
        format!("{did}{versus}{money}{}", self.lost.clause(starts < were))
    }

    fn estimate(&self) -> String {
        let BacktestReport { estimated, usual, .. } = self.report;
        let runs = format!("Estimated: {} never happened", counted(*estimated, "run"));
        let seconds = usual.lasts.as_secs();
        let lasts = match seconds {
            0 => "under a second".to_owned(),
            1..120 => span_in_words(seconds),
            _ => span_in_words((seconds + 30) / 60 * 60),
        };
        match usual.sample {
            0 => format!(
                "{runs}, and this template has no finished run to go by. Each is taken to end at once, and its cost is \
                 unknown and not counted."
            ),
            sample => format!(
                "{runs}. Each is taken to last {lasts} and cost {}, going by the template's last {}.",
                usual.cost,
                counted(sample as i64, "run")
            ),
        }
    }

    pub fn notes(&self) -> Vec<String> {
        let report = self.report;
        let of = |count: i64, noun: &str| (count > 0).then(|| counted(count, noun));
        let bodiless = report.unknown_events() - report.of_other_query;
        let notes = [
            (bodiless > 0).then(|| {
                format!(
                    "Left out, because their bodies are not kept: {bodiless} of the events. Without a body, only the \
                     comparisons that were made when it arrived can be tried."
                )
            }),
            (report.estimated > 0).then(|| self.estimate()),
            of(report.assumed_starts, "run").map(|runs| {
                format!("Estimated: for {runs}, the body is not kept and is taken to have held what the template needs.")
            }),
            of(report.carried_over, "event").map(|events| {
                format!(
                    "Kept as they really went: {events} stopped by something outside the form, such as a quota, the \
                     organization's budget, a server that was down or a run's own output."
                )
            }),
            of(report.unasked, "event").map(|events| {
                format!("Estimated: the git host would have been asked about {events}, and is taken to have raised no objection.")
            }),
            of(report.before_query, "event").map(|events| {
                format!("Estimated: the query is taken to find {events} from before it was last edited or switched on.")
            }),
            of(self.retimed(), "run").map(|runs| format!("{runs} would have started at another time.")),
            of(report.started_by_hand, "run").map(|runs| {
                format!(
                    "Decide again, a replay or Run again started {runs}. Those count against the limits and in the cost, \
                     unless the event would have started by itself."
                )
            }),
            (report.untried_runs > 0 && !report.is_cut).then(|| {
                "Deliveries leave the log after the days of the setting deliveries.retentionDays, and sooner if it is full."
                    .to_owned()
            }),
            report.is_cut.then(|| format!("Only the newest {MAX_DELIVERIES} deliveries or {MAX_SLOTS} slots are tried.")),
            report.has_forgotten.then(|| {
                "With so many events, a repeat that comes tens of thousands after its first is taken for a new one."
                    .to_owned()
            }),
        ];
        let gaps = report.gaps.iter().map(|gap| gap_in_words(*gap).1.to_owned());
        gaps.chain(notes.into_iter().flatten()).collect()
    }
}
