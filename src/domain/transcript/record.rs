//! The turns of one attempt: all of them up to a size, and past that the first and the last.

use std::collections::BTreeMap;

use super::answer::Answer;
use super::excerpt::{ERROR_BYTES, PROMPT_BYTES, passage};
use super::request::{Sent, SentResult};
use super::{Turn, TurnStatus};
use crate::domain::metering::Usage;
use crate::domain::money::Usd;
use crate::domain::redactor::Redactor;
use crate::domain::time::Timestamp;

const ANSWERED_BYTES: usize = 4 * 1024 * 1024;
/// Calls that get no answer are free, so they have room of their own and cannot push the model's turns out.
const UNANSWERED_BYTES: usize = 64 * 1024;

struct Entry {
    turn: Turn,
    /// The turn's size, which is kept here because all sizes are added up after each call.
    bytes: usize,
    is_open: bool,
    /// The revision of the transcript in which it last changed.
    revision: u64,
    is_handed_over: bool,
    fingerprint: String,
    /// Digests of the texts in its prompt, of its calls' ids, and of its answer's last text.
    prompts: Vec<String>,
    calls: Vec<String>,
    mark: Option<String>,
}

/// Turns are numbered from 1, in the order of their requests.
#[derive(Default)]
pub struct Transcript {
    entries: BTreeMap<u32, Entry>,
    conversations: u32,
    revision: u64,
    stored_revision: u64,
    /// Turns that storage may have, with the revision in which each was left out.
    dropped: Vec<(u32, u64)>,
}

/// What storage lacks.
pub struct Changes {
    pub revision: u64,
    pub turns: Vec<(u32, Turn)>,
    pub dropped: Vec<u32>,
}

impl Transcript {
    /// Begins a turn and returns its number. `sent` is `None` for a request that could not be read.
    pub fn begin(&mut self, redactor: &Redactor, sent: Option<Sent>, at: Timestamp) -> u32 {
        let mut entry = Entry {
            turn: Turn::begun(at),
            bytes: 0,
            is_open: true,
            revision: 0,
            is_handed_over: false,
            fingerprint: String::new(),
            prompts: Vec::new(),
            calls: Vec::new(),
            mark: None,
        };
        if let Some(sent) = sent {
            let same = self.entries.values().find(|earlier| earlier.fingerprint == sent.fingerprint);
            entry.turn.is_repeat = same.is_some();
            let known =
                same.or_else(|| self.followed_by(&sent)).and_then(|earlier| earlier.turn.conversation);
            self.conversations += u32::from(known.is_none());
            entry.turn.conversation = known.or(Some(self.conversations));
            entry.turn.prompt = passage(redactor, &self.take_in(&sent).join("\n\n"), PROMPT_BYTES);
            entry.turn.model = Some(sent.model).filter(|model| !model.is_empty());
            entry.prompts = sent.texts.into_iter().map(|text| text.digest).collect();
            entry.fingerprint = sent.fingerprint;
        }
        // The newest turn is never left out, so no number is used twice.
        let number = self.entries.last_key_value().map_or(1, |(last, _)| last + 1);
        self.entries.insert(number, entry);
        self.change(number, |_| {});
        self.make_room();
        number
    }

    /// The latest turn whose answer is in the request's history. aider puts answers of its own making after that.
    fn followed_by(&self, sent: &Sent) -> Option<&Entry> {
        sent.follows.iter().find_map(|mark| {
            self.entries
                .values()
                .rev()
                .find(|entry| entry.calls.contains(mark) || entry.mark.as_ref() == Some(mark))
        })
    }

    /// Gives the request's results to their calls, and returns what is left for the prompt.
    fn take_in<'a>(&mut self, sent: &'a Sent) -> Vec<&'a str> {
        let strays = sent.results.iter().filter(|result| !self.attach(result));
        let mut prompt = Vec::from_iter(strays.map(|result| result.text.as_str()));
        let is_new = |digest: &String| {
            !self.entries.values().any(|entry| entry.turn.has_answer() && entry.prompts.contains(digest))
        };
        // A compacted history begins with earlier prompts again. A prompt that comes alone is meant to be said again.
        let mut texts = Vec::from_iter(sent.texts.iter().filter(|text| is_new(&text.digest)));
        if texts.is_empty() && !sent.is_prefilled {
            texts.extend(&sent.texts);
        }
        prompt.extend(texts.into_iter().map(|text| text.text.as_str()));
        prompt
    }

    /// Returns whether the result is now shown with its call. The first result of a call is never replaced.
    fn attach(&mut self, result: &SentResult) -> bool {
        let mut is_shown = false;
        let waiting = self.entries.iter().rev().find_map(|(number, entry)| {
            let calls = entry.calls.iter().zip(&entry.turn.tool_calls).enumerate();
            let mut with_its_id = calls.filter(|(_, (id, _))| **id == result.call);
            let (index, _) = with_its_id.find(|(_, (_, call))| {
                is_shown |= call.result.as_ref() == Some(&result.text);
                call.result.is_none()
            })?;
            Some((*number, index))
        });
        let Some((number, index)) = waiting else { return is_shown };
        self.change(number, |entry| {
            let call = &mut entry.turn.tool_calls[index];
            (call.result, call.failed) = (Some(result.text.clone()), result.failed);
        });
        true
    }

    /// Replaces what the turn has of its answer.
    pub fn answer(&mut self, number: u32, answer: Answer) {
        self.change(number, |entry| {
            let turn = &mut entry.turn;
            let (ids, mut calls): (Vec<_>, Vec<_>) = answer.calls.into_iter().unzip();
            for (call, before) in calls.iter_mut().zip(&mut turn.tool_calls) {
                (call.result, call.failed) = (before.result.take(), before.failed);
            }
            (turn.thinking, turn.text) = (answer.thinking, answer.text);
            (turn.tool_calls, turn.tool_calls_left_out) = (calls, answer.calls_left_out);
            if turn.error.is_none() {
                turn.status = answer.ending.unwrap_or(turn.status);
            }
            (entry.calls, entry.mark) = (ids, answer.mark);
        });
    }

    /// Records why the turn was refused or failed.
    pub fn fault(&mut self, redactor: &Redactor, number: u32, status: TurnStatus, error: &str) {
        let error = passage(redactor, error, ERROR_BYTES);
        self.change(number, |entry| (entry.turn.status, entry.turn.error) = (status, error));
    }

    pub fn settle(&mut self, number: u32, usage: Option<Usage>, cost: Usd) {
        self.change(number, |entry| {
            (entry.turn.tokens, entry.turn.cost_usd) = (usage.map(Into::into), Some(cost))
        });
    }

    pub fn end(&mut self, number: u32) {
        self.change(number, |entry| {
            entry.is_open = false;
            if entry.turn.status == TurnStatus::Answering {
                entry.turn.status = TurnStatus::CutOff;
            }
        });
        self.make_room();
    }

    fn change(&mut self, number: u32, change: impl FnOnce(&mut Entry)) {
        if let Some(entry) = self.entries.get_mut(&number) {
            change(entry);
            self.revision += 1;
            (entry.revision, entry.bytes) = (self.revision, entry.turn.bytes());
        }
    }

    fn make_room(&mut self) {
        for (has_answer, limit) in [(true, ANSWERED_BYTES), (false, UNANSWERED_BYTES)] {
            while let Some((number, next)) = self.surplus(has_answer, limit)
                && let Some(gone) = self.entries.remove(&number)
            {
                self.change(next, |entry| {
                    let earlier = entry.turn.left_out_before.unwrap_or_default();
                    entry.turn.left_out_before = Some(gone.turn.tally() + earlier);
                });
                if gone.is_handed_over {
                    self.dropped.push((number, self.revision));
                }
            }
        }
    }

    /// If the ended turns of one sort pass their limit, gives the first beyond half of it, and the turn after that.
    fn surplus(&self, has_answer: bool, limit: usize) -> Option<(u32, u32)> {
        let (mut bytes, mut middle) = (0, None);
        for (number, entry) in &self.entries {
            if !entry.is_open && entry.turn.has_answer() == has_answer {
                bytes += entry.bytes;
                middle = middle.or((bytes > limit / 2).then_some(*number));
            }
        }
        let middle = middle.filter(|_| bytes > limit)?;
        Some((middle, *self.entries.range(middle + 1..).next()?.0))
    }

    /// What storage lacks, or `None` if it is up to date. It comes again until `mark_stored` is called.
    pub fn changes(&mut self) -> Option<Changes> {
        if self.revision == self.stored_revision {
            return None;
        }
        let mut turns = Vec::new();
        for (number, entry) in
            self.entries.iter_mut().filter(|(_, entry)| entry.revision > self.stored_revision)
        {
            entry.is_handed_over = true;
            turns.push((*number, entry.turn.clone()));
        }
        let dropped = self.dropped.iter().map(|(number, _)| *number).collect();
        Some(Changes { revision: self.revision, turns, dropped })
    }

    pub fn mark_stored(&mut self, revision: u64) {
        self.stored_revision = revision;
        self.dropped.retain(|(_, dropped_in)| *dropped_in > revision);
    }
}
