//! Every step of a run's template in reading order, inside its paths, with what became of it.

use super::part::LivePart;
use crate::domain::outcome::StepStatus;
use crate::domain::steps::{OutputView, StepKind, step_position};
use crate::domain::text::clip;
use crate::manage::runs::{FailureView, OutlineStep, RunView, StepView};
use crate::pages::display::{self, TextPreview, is_web_url};
use crate::pages::prelude::*;
use crate::pages::record::cost::CostLabel;

const MAX_PROSE_CHARS: usize = 20_000;

pub enum TimelineItem {
    /// A path or a round of `onFailure` steps begins, under this heading.
    Open(LivePart),
    Close,
    Step(Box<TimelineStep>),
}

pub struct TimelineStep {
    pub position: usize,
    pub id: String,
    /// What links to the step name, which is its id unless a later round of `onFailure` steps has that.
    pub anchor: String,
    pub has_log: bool,
    pub title: LivePart,
    pub input: LivePart,
    pub result: LivePart,
}

impl TimelineItem {
    pub fn parts(&self) -> Vec<&LivePart> {
        match self {
            Self::Open(heading) => vec![heading],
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

/// The rounds so far, and the next one unless the run has failed. So a live page keeps the same parts throughout.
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

fn icon(step: &StepView) -> &'static str {
    match step.status {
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
    let is_instant =
        step.status == StepStatus::Skipped || matches!(step.kind, StepKind::Note | StepKind::Paths);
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
    let mut items = list(run, None)?;
    if run.outline.iter().any(|outlined| outlined.is_on_failure) {
        for round in &rounds(run) {
            let heading = LivePart::render(format!("on-failure-{}", round.number), RoundHeading { round })?;
            items.push(TimelineItem::Open(heading));
            items.extend(list(run, Some(round))?);
            items.push(TimelineItem::Close);
        }
    }
    Ok(items)
}

/// The steps of one round of `onFailure`, or without a round the steps that the run begins with.
fn list(run: &RunView, round: Option<&Round<'_>>) -> Result<Vec<TimelineItem>> {
    let number = round.map(|round| round.number);
    let is_listed = |step: &&StepView| step.failure.as_ref().map(|failure| failure.round) == number;
    let records = Vec::from_iter(run.steps.iter().filter(is_listed));
    let absence = match round {
        Some(Round { failure: None, is_open: true, .. }) => ("minus", "Only after a failure"),
        Some(Round { failure: None, .. }) => ("minus", "Not needed"),
        Some(Round { is_open: true, .. }) => ("clock", "Not begun"),
        None if run.status.is_open() && run.failure.is_none() => ("clock", "Not begun"),
        _ => ("minus", "Never ran"),
    };
    let (mut items, mut open): (_, &[(String, String)]) = (Vec::new(), &[]);
    let outline = run.outline.iter().enumerate();
    for (index, outlined) in outline.filter(|(_, outlined)| outlined.is_on_failure == round.is_some()) {
        let position = step_position(index, number.unwrap_or(1));
        let shared = open.iter().zip(&outlined.inside).take_while(|(path, other)| path == other).count();
        items.extend((shared..open.len()).map(|_| TimelineItem::Close));
        open = &outlined.inside;
        let taken = is_taken(&records, open);
        // A fork comes before its paths, so a step begins one path at most.
        if let Some((_, name)) = open.get(shared) {
            let heading = PathHeading { name, taken };
            items.push(TimelineItem::Open(LivePart::render(format!("path-{position}"), heading)?));
        }
        let record = records.iter().copied().find(|step| step.position as usize == position);
        let absence = if taken == Some(false) { ("minus", "Not taken") } else { absence };
        let step = StepMarkup { outlined, record, absence };
        let id = &outlined.id;
        items.push(TimelineItem::Step(Box::new(TimelineStep {
            title: LivePart::render(format!("title-{position}"), step.as_title())?,
            input: LivePart::render(format!("input-{position}"), step.as_input())?,
            result: LivePart::render(format!("result-{position}"), step.as_result())?,
            anchor: match round {
                Some(Round { is_past: true, number, .. }) => format!("{id}.{number}"),
                _ => id.clone(),
            },
            id: id.clone(),
            has_log: outlined.kind.is_heavy(),
            position,
        })));
    }
    items.extend(open.iter().map(|_| TimelineItem::Close));
    Ok(items)
}
