//! Reading what a run's agents did. A transcript can hold whatever a body did, so it is for those who read bodies.

use std::collections::{BTreeMap, BTreeSet};

use super::find;
use super::view::may_manage;
use crate::domain::outcome::StepStatus;
use crate::domain::transcript::{Tally, Turn, TurnStatus};
use crate::manage::prelude::*;
use crate::store::ledger::queue;
use crate::store::ledger::runs::RunStep;
use crate::store::ledger::transcripts::{self, TurnHead};

const MOST_LIVE_TURNS: usize = 300;
/// A page ends early once its turns come to this size.
const PAGE_BYTES: i64 = 2 * 1024 * 1024;

#[derive(Debug, Clone, Default, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct TranscriptQuery {
    /// Reads only the turns of the step at this position.
    pub position: Option<i32>,
}

/// One turn of a run's transcript.
#[derive(Debug, Clone, Serialize, JsonSchema)]
pub struct TurnView {
    /// The numbers rise over the whole run. Those of turns that were left out are skipped.
    pub number: i32,
    /// The position of the step whose command made the call.
    pub position: i32,
    pub attempt: i32,
    /// The revision of the transcript in which it last changed.
    #[serde(skip)]
    pub revision: i32,
    /// Whether an earlier attempt of the step has the turn before it.
    #[serde(skip)]
    pub begins_another_attempt: bool,
    #[serde(flatten)]
    pub turn: Turn,
}

/// A page of a run's transcript.
#[derive(Debug, Clone, Serialize, JsonSchema)]
pub struct TranscriptView {
    /// Oldest first.
    pub items: Vec<TurnView>,
    /// What to give as `cursor` next; `None` if no later turn is stored.
    pub next: Option<String>,
    /// The sum of all pages, and of the turns that were left out.
    pub total: Tally,
}

/// What a live page lacks of a run's transcript.
#[derive(Debug)]
pub struct TranscriptNews {
    /// What to ask with next.
    pub revision: i32,
    /// Oldest first. If there are too many, these are the latest.
    pub turns: Vec<TurnView>,
    /// The positions of the steps that have changed turns besides those.
    pub cut_positions: BTreeSet<i32>,
    /// The sum of each step's turns, by its position.
    pub totals: BTreeMap<i32, Tally>,
}

/// A turn as it is known without its texts.
struct Listed {
    head: TurnHead,
    /// Whether its server ended while it was being answered.
    is_abandoned: bool,
    begins_another_attempt: bool,
}

impl Listed {
    fn tally(&self) -> Tally {
        self.head.tally() + Tally { cost_unknown: self.is_abandoned, ..Tally::default() }
    }
}

fn list(tx: &mut Transaction<'_>, id: &RunId) -> Result<Vec<Listed>> {
    let run = find(tx, id)?;
    if !may_manage(tx, &run) {
        return Err(Problem::not_found("transcript"));
    }
    // The steps are read first: if one has ended, its turns are stored for good.
    let steps = RunStep::of_run(tx.conn, id)?;
    let is_worked_on = queue::is_worked_on(tx.conn, id, tx.now)?;
    let mut before = None;
    let listed = transcripts::heads(tx.conn, id)?.into_iter().map(|head| {
        let is_over = |step: &RunStep| {
            step.position == head.position
                && (step.attempts, step.status == StepStatus::Running) != (head.attempt, true)
                && step.attempts >= head.attempt
        };
        let earlier = before.replace((head.position, head.attempt));
        Listed {
            is_abandoned: head.is_answering && (!is_worked_on || steps.iter().any(is_over)),
            begins_another_attempt: earlier
                .is_some_and(|(position, attempt)| position == head.position && attempt != head.attempt),
            head,
        }
    });
    Ok(listed.collect())
}

/// As many of the turns as fit on a page, and at least one.
fn one_page<'a>(turns: impl Iterator<Item = &'a Listed>, most: usize) -> Vec<&'a Listed> {
    let mut bytes = 0;
    let has_room = |listed: &&Listed| {
        let before = bytes;
        bytes += i64::from(listed.head.bytes);
        before < PAGE_BYTES
    };
    turns.take(most).take_while(has_room).collect()
}

fn views(tx: &mut Transaction<'_>, id: &RunId, chosen: &[&Listed]) -> Result<Vec<TurnView>> {
    if chosen.is_empty() {
        return Ok(Vec::new());
    }
    let numbers = chosen.iter().map(|listed| listed.head.number).collect();
    let mut turns = BTreeMap::from_iter(transcripts::read(tx.conn, id, numbers)?);
    let views = chosen.iter().filter_map(|listed| {
        let TurnHead { number, position, attempt, revision, .. } = listed.head;
        let mut turn = turns.remove(&number)?.0;
        if listed.is_abandoned && turn.status == TurnStatus::Answering {
            turn.status = TurnStatus::CutOff;
        }
        Some(TurnView {
            number,
            position,
            attempt,
            revision,
            begins_another_attempt: listed.begins_another_attempt,
            turn,
        })
    });
    Ok(views.collect())
}

pub fn transcript(
    caller: &Caller,
    id: RunId,
    query: TranscriptQuery,
    window: PageOptions,
) -> TxFuture<'_, TranscriptView> {
    caller.read(move |tx| {
        let mut listed = list(tx, &id)?;
        listed.retain(|listed| query.position.is_none_or(|position| position == listed.head.position));
        let total = listed.iter().fold(Tally::default(), |total, listed| total + listed.tally());
        let after = window.cursor.as_deref().map_or(Ok(0), str::parse::<i32>);
        let after = after.map_err(|_| Code::InvalidRequest.at("cursor", "must be the number of a turn"))?;
        listed.retain(|listed| listed.head.number > after);
        let chosen = one_page(listed.iter(), window.limit);
        let next =
            chosen.last().filter(|_| chosen.len() < listed.len()).map(|last| last.head.number.to_string());
        Ok(TranscriptView { items: views(tx, &id, &chosen)?, next, total })
    })
}

/// The turns that have changed since `revision`. An abandoned turn changes without being stored, so it is always given.
pub fn transcript_news(caller: &Caller, id: RunId, revision: i32) -> TxFuture<'_, TranscriptNews> {
    caller.read(move |tx| {
        let mut listed = list(tx, &id)?;
        let mut totals = BTreeMap::<i32, Tally>::new();
        for listed in &listed {
            let total = totals.entry(listed.head.position).or_default();
            *total = *total + listed.tally();
        }
        let latest = listed.iter().map(|listed| listed.head.revision).max().unwrap_or(revision);
        listed.retain(|listed| listed.head.revision > revision || listed.is_abandoned);
        let mut chosen = one_page(listed.iter().rev(), MOST_LIVE_TURNS);
        chosen.reverse();
        let cut_positions =
            listed[..listed.len() - chosen.len()].iter().map(|cut| cut.head.position).collect();
        Ok(TranscriptNews { revision: latest, turns: views(tx, &id, &chosen)?, cut_positions, totals })
    })
}
