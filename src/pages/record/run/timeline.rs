//! Every step of a run's template in reading order, inside its paths, rounds and items, with what became of it.

use super::items::{FinishedItems, ItemHeading, ItemRecords};
use super::part::LivePart;
use crate::domain::outcome::StepStatus;
use crate::domain::steps::route::end_of_pass;
use crate::domain::steps::{OutputView, StepKind, step_index, step_position};
use crate::domain::text::clip;
use crate::manage::runs::{FailureView, OutlineStep, RunView, StepView};
use crate::pages::display::{self, TextPreview, is_web_url};
use crate::pages::prelude::*;
use crate::pages::record::cost::CostLabel;

const MAX_PROSE_CHARS: usize = 20_000;

pub enum TimelineItem {
    /// A path or a round begins, under this heading.
    Open(LivePart),
    Close,
    Step(Box<TimelineStep>),
    /// The items of a list that are over, folded.
    Finished(LivePart),
}

pub struct TimelineStep {
    pub position: usize,
    pub id: String,
    /// What links to the step name, which is its id unless a later round has that.
    pub anchor: String,
    pub has_log: bool,
    pub title: LivePart,
    pub input: LivePart,
    pub result: LivePart,
}

impl TimelineItem {
    pub fn parts(&self) -> Vec<&LivePart> {
        match self {
            Self::Open(part) | Self::Finished(part) => vec![part],
            Self::Close => Vec::new(),
            Self::Step(entry) => vec![&entry.title, &entry.input, &entry.result],
        }
    }
}

/// Whether the run went down all of these paths; `None` while that is undecided.
fn is_taken(records: &[&StepView], paths: &[(String, String)]) -> Option<bool> {
    for (fork, path) in paths {
        let fork = records.iter().find(|step| step.id == *fork && step.status.has_ended())?;
        if fork.output.as_ref().is_none_or(|output| output["path"] != *path) {
            return Some(false);
        }
    }
    Some(true)
}

#[derive(Template)]
#[template(path = "record/run/path.html")]
struct PathHeading<'a> {
    name: &'a str,
    taken: Option<bool>,
}

#[derive(Template)]
#[template(path = "record/run/repeat.html")]
struct RepeatHeading {
    round: u32,
}

#[derive(Template)]
#[template(path = "record/run/on_failure.html")]
struct RoundHeading<'a> {
    round: &'a Round<'a>,
}

/// One pass through the `onFailure` steps.
struct Round<'a> {
    number: u32,
    /// `None` for the round that would follow a failure which has not happened.
    failure: Option<&'a FailureView>,
    /// Whether the run is in this round or may yet come to it.
    is_open: bool,
    /// Whether the run was resumed after it.
    is_past: bool,
}

/// The rounds so far, and the next one unless the run has failed. So a failure adds no part to a live page.
fn rounds(run: &RunView) -> Vec<Round<'_>> {
    let failures = || run.failure.iter().chain(run.steps.iter().filter_map(|step| step.failure.as_ref()));
    let latest = failures().map(|failure| failure.round).max().unwrap_or(0);
    let count = latest + u32::from(run.failure.is_none());
    let round = |number| Round {
        failure: failures().find(|failure| failure.round == number),
        is_open: number == count && run.status.is_open(),
        is_past: number < count,
        number,
    };
    (1..=count).map(round).collect()
}

#[derive(Template)]
#[template(path = "record/run/step.html", blocks = ["title", "input", "result"])]
struct StepMarkup<'a> {
    outlined: &'a OutlineStep,
    record: Option<&'a StepView>,
    /// The icon and the words for the step while it has no record.
    absence: (&'static str, &'static str),
}

/// Whether the step verified a change and found fault with it, which is no failure of the step's own.
fn has_failed_check(step: &StepView) -> bool {
    step.kind == StepKind::Command && step.output.as_ref().is_some_and(|output| output["passed"] == false)
}

/// Whether the step is a loop that has begun a round or an item, and has not ended.
pub(super) fn is_repeating(step: &StepView) -> bool {
    step.kind.is_loop() && step.output.as_ref().is_some_and(|output| output["repeating"] == true)
}

fn tone(step: &StepView) -> &'static str {
    let has_failed_items =
        step.output.as_ref().is_some_and(|output| output["failedItems"].as_u64() > Some(0));
    match step.status {
        StepStatus::Success if has_failed_items => "warn",
        StepStatus::Success if has_failed_check(step) => "warn",
        StepStatus::Success if is_repeating(step) => "muted",
        status => status.tone(),
    }
}

fn icon(step: &StepView) -> &'static str {
    match step.status {
        StepStatus::Success if has_failed_check(step) => "x",
        StepStatus::Success if is_repeating(step) => "rotate-cw",
        StepStatus::Running => "play",
        StepStatus::Retrying => "rotate-cw",
        StepStatus::Success => "check",
        StepStatus::Waiting => "clock",
        StepStatus::Unknown => "circle-help",
        StepStatus::Skipped => "minus",
        StepStatus::Failed | StepStatus::Cancelled => "x",
    }
}

fn span(step: &StepView) -> Option<String> {
    let is_instant = step.status == StepStatus::Skipped
        || matches!(step.kind, StepKind::Note | StepKind::Paths | StepKind::Repeat | StepKind::Each);
    step.finished_at.filter(|_| !is_instant).map(|end| display::duration(end.since(step.started_at)))
}

/// The output of a step that writes for people.
fn prose(step: &StepView) -> Option<String> {
    let OutputView::Prose(member) = step.kind.descriptor().output_view else { return None };
    let text = step.output.as_ref()?[member].as_str().filter(|text| !text.is_empty())?;
    Some(clip(text, MAX_PROSE_CHARS))
}

/// The address of what the step made, and the label of a link to it.
fn link(step: &StepView) -> Option<(&str, &'static str)> {
    let label = step.kind.descriptor().link_label?;
    let url = step.output.as_ref()?["url"].as_str()?;
    is_web_url(url).then_some((url, label))
}

/// The output of a step whose kind shows it as JSON, and a few words that sum it up.
fn data(step: &StepView) -> Option<(&Value, String)> {
    let output = step.output.as_ref().filter(|_| step.kind.descriptor().output_view == OutputView::Json)?;
    let gist = match (output["exitCode"].as_i64(), output["status"].as_i64()) {
        (Some(code), _) => format!("exit code {code}"),
        (_, Some(status)) => format!("status {status}"),
        _ => String::new(),
    };
    Some((output, gist))
}

/// What a person said about the step, where its action does not already say so.
fn ruling(step: &StepView) -> Option<String> {
    let ruling = step.ruling.as_ref()?;
    match (step.kind, ruling.yes) {
        (StepKind::Approval, _) if step.finished_at.is_some() => None,
        (StepKind::Approval, true) => Some(format!("Approved by {}", ruling.by)),
        (StepKind::Approval, false) => Some(format!("Rejected by {}", ruling.by)),
        (_, true) => Some(format!("It was interrupted, and {} said that it happened", ruling.by)),
        (_, false) => Some(format!("It was interrupted, and {} had it run again", ruling.by)),
    }
}

fn calls(step: &StepView) -> String {
    counted(step.tool_calls.len() as i64, "tool call")
}

pub fn render(run: &RunView) -> Result<Vec<TimelineItem>> {
    let mut timeline = Timeline::of(run);
    timeline.add_list(run, None)?;
    if run.outline.iter().any(|outlined| outlined.is_on_failure) {
        let of_main =
            run.steps.iter().rfind(|step| step.failure.is_none()).map(|step| step.position as usize);
        let mut taken = None;
        for round in &rounds(run) {
            let heading = LivePart::render(format!("on-failure-{}", round.number), RoundHeading { round })?;
            timeline.items.push(TimelineItem::Open(heading));
            timeline.last = of_main.max(taken);
            timeline.add_list(run, Some(round))?;
            timeline.items.push(TimelineItem::Close);
            taken = timeline.last.map(end_of_pass);
        }
    }
    Ok(timeline.items)
}

/// The steps of the item that the record at this position began, or `None` if it began none.
pub fn render_item(run: &RunView, position: usize) -> Result<Option<Vec<TimelineItem>>> {
    let (index, records) = (step_index(position), Vec::from_iter(&run.steps));
    let items = ItemRecords::all(&run.outline, index, &records);
    let Some(item) = items.into_iter().find(|item| item.position() == position) else { return Ok(None) };
    let mut timeline = Timeline::of(run);
    timeline.add_item(index, Some(item), NEVER_RAN, format!(".at{position}"))?;
    Ok(Some(timeline.items))
}

/// The timeline while it is being made.
struct Timeline<'a> {
    run: &'a RunId,
    outline: &'a [OutlineStep],
    items: Vec<TimelineItem>,
    /// The position of the latest step. From it follows that of a step which has no record yet.
    last: Option<usize>,
}

/// Steps that are drawn together: one of a template's lists, or one round or item of a loop.
struct Stretch<'a> {
    indexes: Vec<usize>,
    records: Vec<&'a StepView>,
    /// How many paths around it are drawn already.
    depth: usize,
    absence: (&'static str, &'static str),
    /// What sets its anchors apart from those of the latest round.
    anchor_end: String,
}

const NOT_BEGUN: (&str, &str) = ("clock", "Not begun");
const NEVER_RAN: (&str, &str) = ("minus", "Never ran");

impl<'a> Timeline<'a> {
    fn of(run: &'a RunView) -> Self {
        Self { run: &run.id, outline: &run.outline, items: Vec::new(), last: None }
    }

    /// The steps of one round of `onFailure`, or without a round the steps that the run begins with.
    fn add_list(&mut self, run: &RunView, round: Option<&Round<'_>>) -> Result<()> {
        let number = round.map(|round| round.number);
        let is_listed = |step: &&StepView| step.failure.as_ref().map(|failure| failure.round) == number;
        let absence = match round {
            Some(Round { failure: None, is_open: true, .. }) => ("minus", "Only after a failure"),
            Some(Round { failure: None, .. }) => ("minus", "Not needed"),
            Some(Round { is_open: true, .. }) => NOT_BEGUN,
            None if run.status.is_open() && run.failure.is_none() => NOT_BEGUN,
            _ => NEVER_RAN,
        };
        let past = round.filter(|round| round.is_past);
        self.add(&Stretch {
            indexes: self.indexes(|step| step.is_on_failure == round.is_some() && step.loops.is_empty()),
            records: run.steps.iter().filter(is_listed).collect(),
            depth: 0,
            absence,
            anchor_end: past.map(|round| format!(".{}", round.number)).unwrap_or_default(),
        })
    }

    fn indexes(&self, is_wanted: impl Fn(&OutlineStep) -> bool) -> Vec<usize> {
        (0..self.outline.len()).filter(|&index| is_wanted(&self.outline[index])).collect()
    }

    fn add(&mut self, stretch: &Stretch<'_>) -> Result<()> {
        let (outline, mut open): (_, &[(String, String)]) = (self.outline, &[]);
        for &index in &stretch.indexes {
            let outlined = &outline[index];
            let is_own = |step: &&StepView| step_index(step.position as usize) == index;
            // Only a loop has more than one record here.
            let records = Vec::from_iter(stretch.records.iter().copied().filter(is_own));
            let first = records.first().map(|step| step.position as usize);
            let position = first.unwrap_or_else(|| step_position(index, self.last));
            self.last = Some(position);

            let inside = &outlined.inside[stretch.depth..];
            let shared = open.iter().zip(inside).take_while(|(path, other)| path == other).count();
            self.items.extend((shared..open.len()).map(|_| TimelineItem::Close));
            open = inside;
            let taken = is_taken(&stretch.records, open);
            // A fork comes before its paths, so a step begins one path at most.
            if let Some((_, name)) = open.get(shared) {
                let heading = PathHeading { name, taken };
                self.items.push(TimelineItem::Open(LivePart::render(format!("path-{position}"), heading)?));
            }
            let absence = if taken == Some(false) { ("minus", "Not taken") } else { stretch.absence };
            let step = StepMarkup { outlined, record: records.last().copied(), absence };
            self.items.push(TimelineItem::Step(Box::new(TimelineStep {
                title: LivePart::render(format!("title-{position}"), step.as_title())?,
                input: LivePart::render(format!("input-{position}"), step.as_input())?,
                result: LivePart::render(format!("result-{position}"), step.as_result())?,
                anchor: format!("{}{}", outlined.id, stretch.anchor_end),
                id: outlined.id.clone(),
                has_log: outlined.kind.is_heavy(),
                position,
            })));
            if outlined.kind == StepKind::Repeat {
                self.add_rounds(index, stretch, &records, absence)?;
            } else if outlined.kind == StepKind::Each {
                self.add_items(index, stretch, &records, absence)?;
            }
        }
        self.items.extend(open.iter().map(|_| TimelineItem::Close));
        Ok(())
    }

    /// The rounds that the repeat at `index` has begun, or else its first. `visits` are the repeat's own records.
    fn add_rounds(
        &mut self,
        index: usize,
        around: &Stretch<'_>,
        visits: &[&StepView],
        absence: (&'static str, &'static str),
    ) -> Result<()> {
        let beginnings = Vec::from_iter(visits.iter().filter(|visit| is_repeating(visit)));
        let is_over = visits.last().is_some_and(|visit| visit.status.has_ended() && !is_repeating(visit));
        let absence = if is_over { NEVER_RAN } else { absence };
        let (indexes, count) =
            (self.indexes(|step| step.loops.last() == Some(&index)), beginnings.len().max(1));
        for number in 1..=count {
            self.last = beginnings.get(number - 1).map(|visit| visit.position as usize).or(self.last);
            let (id, round) = (format!("round-{}", self.last.unwrap_or_default()), number as u32);
            self.items.push(TimelineItem::Open(LivePart::render(id, RepeatHeading { round })?));
            let outline = self.outline;
            let is_of_round = |step: &&StepView| {
                step.round == Some(round)
                    && outline[step_index(step.position as usize)].loops.contains(&index)
            };
            let earlier = if number < count { format!(".round{number}") } else { String::new() };
            self.add(&Stretch {
                records: around.records.iter().copied().filter(is_of_round).collect(),
                indexes: indexes.clone(),
                depth: self.outline[index].inside.len(),
                absence,
                anchor_end: format!("{}{earlier}", around.anchor_end),
            })?;
            self.items.push(TimelineItem::Close);
        }
        self.leave_loop(index, visits, absence);
        Ok(())
    }

    /// The items that the `control.each` at `index` has begun. Only the one that the run is at, or stopped at, is open.
    fn add_items(
        &mut self,
        index: usize,
        around: &Stretch<'_>,
        visits: &[&StepView],
        absence: (&'static str, &'static str),
    ) -> Result<()> {
        let mut items = ItemRecords::all(self.outline, index, &around.records);
        let is_over = visits.last().is_some_and(|visit| visit.status.has_ended() && !is_repeating(visit));
        let absence = if is_over { NEVER_RAN } else { absence };
        let open = if is_over && items.len() > 1 { None } else { items.pop() };
        let first = self.last.unwrap_or_default();
        if !items.is_empty() {
            let finished = FinishedItems::of(self.run, &items);
            self.items.push(TimelineItem::Finished(LivePart::render(format!("items-{first}"), finished)?));
        }
        if open.is_some() || items.is_empty() {
            let id = format!("item-{}", open.as_ref().map_or(first, ItemRecords::position));
            self.items.push(TimelineItem::Open(LivePart::render(id, ItemHeading { item: open.as_ref() })?));
            self.add_item(index, open, absence, around.anchor_end.clone())?;
            self.items.push(TimelineItem::Close);
        }
        self.leave_loop(index, visits, absence);
        Ok(())
    }

    /// The steps of the list at `index`, with what became of them for one item.
    fn add_item(
        &mut self,
        index: usize,
        item: Option<ItemRecords<'_>>,
        absence: (&'static str, &'static str),
        anchor_end: String,
    ) -> Result<()> {
        self.last = item.as_ref().map(ItemRecords::position).or(self.last);
        self.add(&Stretch {
            indexes: self.indexes(|step| step.loops.last() == Some(&index)),
            records: item.map(|item| item.steps).unwrap_or_default(),
            depth: self.outline[index].inside.len(),
            absence,
            anchor_end,
        })
    }

    /// The run comes back to a loop before it goes on, which moves the positions of all later steps.
    fn leave_loop(&mut self, index: usize, visits: &[&StepView], absence: (&str, &str)) {
        self.last = match visits.last() {
            _ if absence == NOT_BEGUN => Some(step_position(index, self.last)),
            Some(visit) => self.last.max(Some(visit.position as usize)),
            None => self.last,
        };
    }
}
