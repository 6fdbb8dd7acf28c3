//! Whether a form would undo what was changed after it was drawn, and what that was.

use crate::manage::audit::{self, AuditView};
use crate::manage::endpoints;
use crate::manage::prelude::*;
use crate::store::revisions::{self, ConfigurationChange, EXISTENCE, Subject, SubjectChange};

const MOST_LISTED: usize = 8;

/// Why a form was not saved.
#[derive(Clone)]
pub struct Conflict {
    /// The latest of the changes, oldest first. It is empty if the audit log has none, as after a git host renamed a
    /// repository.
    pub changes: Vec<AuditView>,
    pub has_more: bool,
    /// The revision with which the form replaces those changes, if sending it again can do that.
    pub replacing: Option<i32>,
}

/// What a form knows of the configuration.
#[derive(Debug, Clone)]
pub(super) struct FormRevision {
    pub drawn_from: i32,
    /// Those that earlier transactions of the same request made.
    pub own: Vec<i32>,
}

impl FormRevision {
    fn has_missed(&self, revision: Option<&i32>) -> bool {
        revision.is_some_and(|revision| *revision > self.drawn_from && !self.own.contains(revision))
    }

    /// Whether the change touches a part that was changed later. To remove a thing is to touch every part.
    fn undoes(&self, change: &SubjectChange) -> bool {
        let is_touched = |part: &str| change.is_removed || part == EXISTENCE || change.parts.contains(part);
        change.earlier.iter().any(|(part, revision)| is_touched(part) && self.has_missed(Some(revision)))
    }

    /// Finds the conflict between a transaction's changes and those that the form has not seen.
    pub fn conflict(&self, tx: &mut Transaction<'_>, made: &ConfigurationChange) -> Result<Option<Conflict>> {
        let undoing = Vec::from_iter(made.subjects.iter().filter(|change| self.undoes(change)));
        let mut subjects = Vec::from_iter(undoing.iter().map(|change| change.subject.clone()));
        for change in made.subjects.iter().filter(|change| change.parts.contains(EXISTENCE)) {
            for (subject, parts) in inherited_from(tx.catalog, &change.subject) {
                let revisions = revisions::part_revisions(tx.conn, &subject)?;
                if !change.is_removed && parts.iter().any(|part| self.has_missed(revisions.get(*part))) {
                    subjects.push(subject);
                }
            }
        }
        if subjects.is_empty() {
            return Ok(None);
        }
        let conflict = self.describe(tx, &subjects)?;
        // Whoever changes a thing in one part of its page may then remove it in another.
        let is_own = |change: &AuditView| change.actor == tx.actor.name();
        let removes_own_work = undoing.len() == subjects.len()
            && undoing.iter().all(|change| change.is_removed)
            && !conflict.has_more
            && !conflict.changes.is_empty()
            && conflict.changes.iter().all(is_own);
        Ok(Some(conflict).filter(|_| !removes_own_work))
    }

    /// Lists what has happened to these subjects since the form was drawn.
    pub fn describe(&self, tx: &mut Transaction<'_>, subjects: &[Subject]) -> Result<Conflict> {
        let current = tx.catalog.revisions.of_configuration();
        let ids = Vec::from_iter(subjects.iter().flat_map(|subject| audited_ids(tx, subject)));
        let entries =
            revisions::audit_entries(tx.conn, &ids, (self.drawn_from, current), MOST_LISTED as i64 + 1)?;
        let has_more = entries.len() > MOST_LISTED;
        let listed = entries.into_iter().take(MOST_LISTED).rev().map(|entry| audit::view(tx, entry));
        Ok(Conflict { changes: listed.collect(), has_more, replacing: Some(current) })
    }
}

/// What gave a setting its value while its own scope had none. The form showed that value, so setting one undoes a
/// later change to any of these parts.
fn inherited_from(catalog: &Catalog, subject: &Subject) -> Vec<(Subject, &'static [&'static str])> {
    const VALUE: &[&str] = &[EXISTENCE, "value"];
    const ORGANIZATION: &[&str] = &["organization_id"];
    let Some(scope) = subject.setting_scope().filter(|scope| !scope.is_empty()) else { return Vec::new() };
    let mut sources = vec![(Subject::setting(subject.key(), ""), VALUE)];
    if let Some(team) = catalog.teams.values().find(|team| team.id.as_str() == scope) {
        sources.push((Subject::setting(subject.key(), team.organization_id.as_str()), VALUE));
        sources.push((Subject::with_id(scope), ORGANIZATION));
    }
    sources
}

/// The ids under which the audit log may file a subject's changes. An endpoint's can be under what it serves.
fn audited_ids(tx: &Transaction<'_>, subject: &Subject) -> Vec<String> {
    let mut ids = vec![subject.key().to_owned()];
    if let Some(endpoint) =
        subject.key().parse::<EndpointId>().ok().and_then(|id| tx.catalog.endpoints.get(&id))
    {
        ids.push(endpoints::audited_as(tx, endpoint).1.to_owned());
    }
    ids
}
