//! One attempt at bringing a request's comment up to date.
//!
//! The comment's marker is stored before the comment is posted, and its text counts as unknown while it is being
//! written. So after a crash or a lost answer, the next attempt finds the comment and writes the present state.

use std::collections::BTreeMap;

use super::destination::Destination;
use super::reading::Reading;
use crate::clients::{ClientError, RetryAdvice};
use crate::domain::git::markdown;
use crate::domain::guards::{RunStart, StartMark};
use crate::domain::status_comment::posting::{Neighbour, Opening, next_attempt, opening};
use crate::domain::status_comment::stage::Stage;
use crate::domain::steps::github_comment::STATUS;
use crate::domain::text::{clip, digest};
use crate::engine::calls::{reselect, yield_to_older};
use crate::engine::candidate::CandidateOrigin;
use crate::engine::lookups;
use crate::engine::prelude::*;
use crate::policy::status_comments::are_on;
use crate::store::ledger::decisions::Decision;
use crate::store::ledger::memory;
use crate::store::ledger::status_comments::{Comment, Seen, StatusComment, WriteLease};

/// Well within a lease, so that a writer has stopped calling before another can begin.
const TIME_ALLOWED: Duration = Duration::from_mins(2);
const MAX_ERROR_CHARS: usize = 500;

/// Why a comment was not written.
struct WriteError {
    message: String,
    /// The least wait before another attempt, or `None` if a person must mend something first.
    wait: Option<Duration>,
}

impl From<ClientError> for WriteError {
    fn from(error: ClientError) -> Self {
        let ClientError { message, recourse, .. } = error.into_retryable();
        Self { message, wait: if let RetryAdvice::Retry(wait) = recourse { Some(wait) } else { None } }
    }
}

impl From<Problem> for WriteError {
    fn from(problem: Problem) -> Self {
        Self { message: problem.to_string(), wait: Some(Duration::ZERO) }
    }
}

impl Engine {
    pub(super) async fn write_status_comment(self: Arc<Self>, lease: WriteLease) {
        let id = lease.id.clone();
        let ended = match self.app_state.store.read(move |conn| Reading::of(conn, &id)).await {
            Ok(reading) => {
                let attempt =
                    tokio::time::timeout(TIME_ALLOWED, self.bring_up_to_date(&lease, &reading)).await;
                let too_slow = |_| {
                    Err(WriteError {
                        message: "The host answered too slowly.".into(),
                        wait: Some(Duration::ZERO),
                    })
                };
                let result = attempt.unwrap_or_else(too_slow);
                self.end_attempt(lease, Some(reading.seen), result).await
            }
            Err(problem) => self.end_attempt(lease, None, Err(problem.into())).await,
        };
        if let Err(problem) = ended {
            tracing::warn!(%problem, "an attempt at a status comment was not recorded, and will be made again");
        }
    }

    async fn end_attempt(
        &self,
        lease: WriteLease,
        seen: Option<Seen>,
        result: Result<(), WriteError>,
    ) -> Result<()> {
        let now = self.app_state.clock.now();
        let end = move |conn: &mut Conn| {
            let mut error = None;
            if let Err(WriteError { message, wait }) = result {
                let (message, since) = (clip(&message, MAX_ERROR_CHARS), lease.failing_since.unwrap_or(now));
                let is_last_word = seen.as_ref().is_some_and(|seen| seen.is_last_word);
                if let Some(until) = next_attempt(since, wait, is_last_word, now) {
                    let is_rate_limited = wait.is_some_and(|wait| !wait.is_zero());
                    return Ok(lease.postpone(conn, &message, (since, until), is_rate_limited)?);
                }
                error = Some(message);
            }
            Ok(seen.iter().try_for_each(|seen| lease.finish(conn, seen, error.as_deref(), now))?)
        };
        self.app_state.store.write(end).await
    }

    async fn bring_up_to_date(&self, lease: &WriteLease, reading: &Reading) -> Result<(), WriteError> {
        let (catalog, row) = (self.catalog().await?, &reading.row);
        let Some(text) = reading.text(&self.app_state, &catalog) else { return Ok(()) };
        let written = digest(&text);
        if row.written.as_ref() == Some(&written)
            || (row.comment.is_none() && !is_worth_opening(&catalog, reading))
        {
            return Ok(());
        }
        let destination = Destination::open(self, &catalog, row).await?;
        // Nobody waits to hear about an issue that is finished, but a step's text must not be lost.
        let is_moot = destination.is_finished() && row.note.is_none();
        if row.comment.is_none() && (is_moot || !self.is_confirmed(&catalog, reading, &destination).await?) {
            return Ok(());
        }
        let Some((mut comment, is_new)) = self.begin_writing(&catalog, lease, row).await? else {
            return Ok(());
        };
        let known = match comment.posted.take() {
            Some(posted) => Some(posted.id),
            None if is_new => None,
            None => destination.find(&comment).await?,
        };
        if let Some(id) = known {
            comment.posted = destination.edit(id, &comment, &text).await?;
        }
        if comment.posted.is_none() {
            // The id of a deleted comment is forgotten first, so that an interrupted attempt looks for the new one.
            if !is_new && !self.save_comment(lease, comment.clone(), None).await? {
                return Ok(());
            }
            comment.posted = Some(destination.post(&comment, &text).await?);
        }
        self.save_comment(lease, comment, Some(written)).await?;
        Ok(())
    }

    /// Says whether the lease was still held.
    async fn save_comment(
        &self,
        lease: &WriteLease,
        comment: Comment,
        written: Option<String>,
    ) -> Result<bool> {
        let lease = lease.clone();
        let save = move |conn: &mut Conn| {
            let is_held = lease.save_comment(conn, &comment, written.as_deref())?;
            if !is_held {
                lease.distrust_text(conn)?;
            }
            Ok(is_held)
        };
        self.app_state.store.write(save).await
    }

    /// Whether the automation really selects the event, as a request of its own. It can be held or refused before the git
    /// host has said which label was added, or whose pull request it is.
    async fn is_confirmed(
        &self,
        catalog: &Catalog,
        Reading { row, stage, .. }: &Reading,
        destination: &Destination<'_>,
    ) -> Result<bool, WriteError> {
        let (Destination::Host(repository, _), None) = (destination, &row.run_id) else { return Ok(true) };
        let (decision, mut occurrence) = self.recorded(row.decision_id.clone()).await?;
        let Some(automation) = catalog.automations.get(&decision.automation_id) else { return Ok(false) };
        let facts = &occurrence.facts;
        let question = automation
            .whens()
            .iter()
            .filter(|when| when.other_kind(facts).is_none())
            .find_map(|when| when.requirements(facts).question);
        let Some(question) = question else { return Ok(true) };
        let now = self.app_state.clock.now();
        occurrence.facts.learn(lookups::answer(repository, question, now).await?);
        let asks_once = reselect(catalog, &decision, &occurrence, CandidateOrigin::Release(&decision), now)
            .ok()
            .map(|candidate| candidate.case.request.is_some());
        let Some(asks_once) = asks_once else { return Ok(false) };
        // The guards know a label for a repeat only once its turn has come and the host has been asked.
        let is_repeat = asks_once
            && matches!(stage, Some(Stage::Held(_)))
            && self.follows_open_request(row, &automation.id).await?;
        Ok(!is_repeat && yield_to_older(catalog, &decision, &occurrence, now).is_ok())
    }

    /// Whether the automation has an earlier request in the same place that is still open and has a comment.
    async fn follows_open_request(&self, row: &StatusComment, automation: &AutomationId) -> Result<bool> {
        let (row, automation) = (row.clone(), automation.clone());
        let read = move |conn: &mut Conn| {
            for earlier in row.open_before(conn)? {
                if Decision::find(conn, &earlier)?.is_some_and(|earlier| earlier.automation_id == automation)
                {
                    return Ok(true);
                }
            }
            Ok(false)
        };
        self.app_state.store.read(read).await
    }

    /// Records that the comment is about to be written, and returns it with whether it cannot exist yet. The result is
    /// `None` if the request may have no comment for now.
    async fn begin_writing(
        &self,
        catalog: &Arc<Catalog>,
        lease: &WriteLease,
        row: &StatusComment,
    ) -> Result<Option<(Comment, bool)>> {
        let (catalog, lease, row, now) =
            (catalog.clone(), lease.clone(), row.clone(), self.app_state.clock.now());
        let cause = self.app_state.vault.cause_marker(&RunId::for_status_comment(now));
        let fresh = Comment { cause, name: STATUS.to_owned(), begun_at: now, posted: None };
        let begin = move |conn: &mut Conn| {
            let (comment, is_new) = match &row.comment {
                Some(comment) => (comment.0.clone(), false),
                None => {
                    let others = row.neighbours(conn)?;
                    let neighbours = Vec::from_iter(others.iter().map(|other| Neighbour {
                        begun_at: other.comment.as_ref().map_or(now, |comment| comment.begun_at),
                        is_over: !other.is_watched,
                    }));
                    let reused = match opening(&row.place, row.run_id.is_some(), &neighbours, now) {
                        Opening::Wait => return Ok(None),
                        Opening::Reuse(index) if others[index].give_up_comment(conn)? => {
                            others[index].comment.clone()
                        }
                        Opening::Reuse(_) | Opening::Post => None,
                    };
                    reused.map_or((fresh, true), |comment| (comment.0, false))
                }
            };
            if !lease.save_comment(conn, &comment, None)? {
                return Err(Code::Conflict.because("Another server has taken over the comment."));
            }
            memory::save_marks(conn, echo_marks(&catalog, &row, &comment, now).iter())?;
            Ok(Some((comment, is_new)))
        };
        self.app_state.store.write(begin).await
    }
}

/// Switching status comments off stops new ones, unless a step has left its text for the comment to carry.
fn is_worth_opening(catalog: &Catalog, Reading { row, stage, .. }: &Reading) -> bool {
    let repository = row.repository().and_then(|id| catalog.connections.get(&id));
    stage.as_ref().is_some_and(|stage| stage.is_news())
        && (row.note.is_some() || are_on(catalog, row.team_id.as_ref(), repository))
}

/// The marks by which every team that hears the repository knows the comment's echo for ours.
fn echo_marks(
    catalog: &Catalog,
    row: &StatusComment,
    comment: &Comment,
    now: Timestamp,
) -> BTreeMap<Key, StartMark> {
    let repository = row.repository().and_then(|id| catalog.connections.get(&id));
    let author = markdown::written_by(&markdown::marker(&comment.cause, &comment.name));
    let (Some(repository), Some(author)) = (repository, author) else { return BTreeMap::new() };
    let mark = StartMark { start: RunStart { run: author.clone(), at: now }, number: 0, expires_at: None };
    let teams = catalog.teams.keys().filter(|team| catalog.reaches(team, repository)).map(Some);
    teams.chain([None]).map(|team| (Key::produced_commit(team, author.as_str()), mark.clone())).collect()
}
