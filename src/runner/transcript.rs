//! Records what passes the model gateway as the attempt's transcript, and stores it under the run's lease.

use std::sync::Arc;

use parking_lot::Mutex;
use serde_json::Value;

use super::execution::{Execution, write_under_lease};
use crate::domain::metering::{Api, Usage};
use crate::domain::money::Usd;
use crate::domain::problem::Result;
use crate::domain::redactor::Redactor;
use crate::domain::time::{Clock, Timestamp};
use crate::domain::transcript::{AnswerReader, Sent, Transcript, TurnStatus};
use crate::store::ledger::transcripts::TranscriptUpdate;

/// A running step looks four times a second, and a page asks once.
const LOOKS_BETWEEN_STORES: u32 = 4;

struct Shared {
    redactor: Redactor,
    clock: Clock,
    began_at: Timestamp,
    transcript: Mutex<Transcript>,
    storing: Mutex<Storing>,
}

#[derive(Default)]
struct Storing {
    looks_to_skip: u32,
    /// The last number that the run's transcript had before this attempt, once that is known.
    numbered_after: Option<i32>,
}

/// The transcript of one attempt. Its clones share it.
#[derive(Clone)]
pub(super) struct Recorder(Arc<Shared>);

/// One call of a model while it is recorded. Dropping it ends its turn.
pub(super) struct Exchange {
    shared: Arc<Shared>,
    number: u32,
    reader: AnswerReader,
    /// Whether the reader holds something that the transcript lacks.
    has_news: bool,
}

impl Recorder {
    pub fn new(redactor: Redactor, clock: Clock) -> Self {
        let began_at = clock.now();
        Self(Arc::new(Shared {
            redactor,
            clock,
            began_at,
            transcript: Mutex::default(),
            storing: Mutex::default(),
        }))
    }

    pub fn request(&self, api: Api, request: &Value) -> Exchange {
        let Shared { redactor, clock, transcript, .. } = &*self.0;
        let (sent, now) = (Sent::read(redactor, api, request), clock.now());
        let number = transcript.lock().begin(redactor, Some(sent), now);
        Exchange { shared: self.0.clone(), number, reader: AnswerReader::new(api), has_news: false }
    }

    /// Records the refusal of a request that could not be read.
    pub fn refusal(&self, reason: &str) {
        let Shared { redactor, clock, transcript, .. } = &*self.0;
        let (now, mut transcript) = (clock.now(), transcript.lock());
        let number = transcript.begin(redactor, None, now);
        transcript.fault(redactor, number, TurnStatus::Refused, reason);
        transcript.end(number);
    }
}

impl Exchange {
    /// Records an answer that was not streamed.
    pub fn answer(&mut self, answer: &Value) {
        self.reader.read_whole(answer);
        self.show();
    }

    /// Call it before the command gets the event, so that a tool call is known by the time its result comes.
    pub fn event(&mut self, event: &Value) {
        self.has_news = true;
        if self.reader.read_event(event) {
            self.show();
        }
    }

    pub fn refuse(&mut self, reason: &str) {
        self.shared.transcript.lock().fault(&self.shared.redactor, self.number, TurnStatus::Refused, reason);
    }

    pub fn fail(&mut self, error: &str) {
        self.shared.transcript.lock().fault(&self.shared.redactor, self.number, TurnStatus::Failed, error);
    }

    /// Without `usage`, `cost` is the most that the call can have cost.
    pub fn settle(&mut self, usage: Option<Usage>, cost: Usd) {
        self.shared.transcript.lock().settle(self.number, usage, cost);
    }

    fn show(&mut self) {
        let answer = self.reader.answer(&self.shared.redactor);
        self.shared.transcript.lock().answer(self.number, answer);
        self.has_news = false;
    }
}

impl Drop for Exchange {
    fn drop(&mut self) {
        if self.has_news {
            self.show();
        }
        self.shared.transcript.lock().end(self.number);
    }
}

impl Execution<'_> {
    /// Stores what is new, unless that was done a moment ago. What cannot be stored stays for the next time.
    pub(super) async fn store_transcript(&self, recorder: &Recorder) -> Result<()> {
        let is_due = {
            let mut storing = recorder.0.storing.lock();
            storing.looks_to_skip = storing.looks_to_skip.saturating_sub(1);
            storing.looks_to_skip == 0
        };
        if is_due { self.finish_transcript(recorder).await } else { Ok(()) }
    }

    /// Stores all that storage lacks.
    pub(super) async fn finish_transcript(&self, recorder: &Recorder) -> Result<()> {
        let Shared { began_at, transcript, storing, .. } = &*recorder.0;
        let changes = transcript.lock().changes();
        let Some(changes) = changes else { return Ok(()) };
        let (revision, numbered_after) = (changes.revision, storing.lock().numbered_after);
        let update = TranscriptUpdate {
            position: self.record.position,
            attempt: self.record.attempts,
            began_at: *began_at,
            numbered_after,
            changes,
        };
        let stored = write_under_lease(self.app_state, self.lease, move |conn, run| update.store(conn, run));
        let numbered_after = Some(stored.await?);
        *storing.lock() = Storing { looks_to_skip: LOOKS_BETWEEN_STORES, numbered_after };
        transcript.lock().mark_stored(revision);
        Ok(())
    }
}
