//! Refusing a save that would undo another. Each request's `Caller` carries what the request expects, and every
//! transaction that changes the configuration is held against that before it commits.

mod changeable;
mod conflict;

use std::sync::Arc;

use parking_lot::Mutex;

pub use self::changeable::Changeable;
pub use self::conflict::Conflict;
use self::conflict::FormRevision;
use super::prelude::*;
use crate::store::revisions::{ConfigurationChange, Revisions, Subject};
use crate::store::submissions::Submission;

/// The member of a request, and the field of a form, that holds a revision.
pub const REVISION: &str = "revision";

/// What one request expects of the configuration, and what it has seen of it.
#[derive(Clone, Default)]
pub struct RevisionTracker(Arc<Mutex<Tracked>>);

#[derive(Default)]
struct Tracked {
    /// The thing that a call of the API changes, with the revision that it must have.
    thing: Option<(Changeable, i32)>,
    form: Option<FormRevision>,
    /// The digest of a form that has yet to be recorded.
    submission: Option<String>,
    seen: Option<Revisions>,
    has_saved: bool,
    conflict: Option<Conflict>,
}

impl RevisionTracker {
    /// Refuses any change unless `thing` has this revision.
    pub fn expect_thing(&self, thing: Changeable, revision: i32) {
        self.0.lock().thing = Some((thing, revision));
    }

    /// Refuses a change to any part of a thing that was changed after this revision of the configuration.
    pub fn expect_form(&self, drawn_from: i32) {
        // A form from before a backup was restored may name a revision that is still to come.
        let drawn_from = if drawn_from > self.seen().of_configuration() { 0 } else { drawn_from };
        self.0.lock().form = Some(FormRevision { drawn_from, own: Vec::new() });
    }

    /// Refuses any change if a form with this digest has been saved.
    pub fn expect_once(&self, digest: String) {
        self.0.lock().submission = Some(digest);
    }

    /// The revisions when the request first read, or just after it last saved. Nothing that it reads later is older,
    /// so an answer that carries these never claims to be newer than it is.
    pub fn seen(&self) -> Revisions {
        self.0.lock().seen.clone().unwrap_or_default()
    }

    pub fn has_saved(&self) -> bool {
        self.0.lock().has_saved
    }

    pub fn conflict(&self) -> Option<Conflict> {
        self.0.lock().conflict.clone()
    }

    pub(super) fn see(&self, catalog: &Catalog) {
        self.0.lock().seen.get_or_insert_with(|| catalog.revisions.clone());
    }

    /// Refuses what a transaction has done, if the request did not expect what it found. The transaction's catalog is
    /// still the one from before.
    pub(super) fn review(&self, tx: &mut Transaction<'_>, made: &ConfigurationChange) -> Result<()> {
        let mut guard = self.0.lock();
        let tracked = &mut *guard;
        if let Some((thing, expected)) = &tracked.thing {
            let subjects = thing.subjects(tx.catalog);
            require_revision(*expected, tx.catalog.revisions.of(&subjects))?;
            if made.subjects.iter().any(|change| subjects.contains(&change.subject)) {
                tracked.thing = None;
            }
        }
        if let Some(digest) = tracked.submission.take_if(|_| made.has_effect())
            && !Submission::record(tx.conn, &digest, tx.now)?
        {
            return Err(Code::Conflict.because("This form has already been saved."));
        }
        if let Some(form) = &tracked.form
            && let Some(conflict) = form.conflict(tx, made)?
        {
            tracked.conflict = Some(conflict);
            return Err(stale("Not saved, because this was changed after you opened it."));
        }
        Ok(())
    }

    /// Notes a change that nothing has refused.
    pub(super) fn accept(&self, made: &ConfigurationChange) {
        let mut tracked = self.0.lock();
        if let Some(form) = &mut tracked.form {
            form.own.extend((!made.subjects.is_empty()).then(|| made.revisions.of_configuration()));
        }
        tracked.seen = Some(made.revisions.clone());
        tracked.has_saved |= made.has_effect();
    }
}

fn stale(sentence: impl Into<String>) -> Problem {
    Code::Conflict.because(sentence).blaming(REVISION)
}

pub fn is_stale(problem: &Problem) -> bool {
    problem.code == Code::Conflict && problem.field.as_deref() == Some(REVISION)
}

pub fn require_revision(expected: i32, current: i32) -> Result<()> {
    match expected == current {
        true => Ok(()),
        false => Err(stale(format!(
            "This is at revision {current}, not {expected}. Read it again, and send your change with that revision."
        ))),
    }
}

impl Caller {
    /// The same person, for a change that a form makes on the side and that does not save the form.
    #[must_use]
    pub fn aside(&self) -> Self {
        Self { revisions: RevisionTracker::default(), ..self.clone() }
    }
}

/// Has the answer list what happened to an endpoint after the form was drawn, for a form that was refused before it
/// tried to save.
pub fn explain_refusal(caller: &Caller, id: EndpointId) -> TxFuture<'_, ()> {
    let tracker = caller.revisions.clone();
    caller.read(move |tx| {
        super::endpoints::find(tx, &id, Access::Manage)?;
        let Some(form) = tracker.0.lock().form.clone() else { return Ok(()) };
        let conflict = form.describe(tx, &[Subject::with_id(id.as_str())])?;
        tracker.0.lock().conflict = Some(Conflict { replacing: None, ..conflict });
        Ok(())
    })
}

pub fn find_submission(caller: &Caller, digest: String) -> TxFuture<'_, Option<Submission>> {
    caller.read(move |tx| Ok(Submission::find(tx.conn, &digest)?))
}

pub fn finish_submission(caller: &Caller, digest: String, destination: String) -> TxFuture<'_, ()> {
    caller
        .engine
        .app_state
        .store
        .write(move |conn| Ok(Submission::set_destination(conn, &digest, &destination)?))
}
