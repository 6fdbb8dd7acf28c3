//! The revision of every thing that can be changed. `Store::configure` raises those of whatever its transaction
//! changed, so no operation has to.

mod snapshot;
mod subject;

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::sync::Arc;

pub use self::snapshot::WatchedTables;
use self::snapshot::{Difference, Snapshot};
pub use self::subject::Subject;
use super::ledger::audit::AuditEntry;
use super::prelude::*;
use super::schema::{audit, audit_revisions, revisions};

/// The part that changes when a subject is made or removed.
pub const EXISTENCE: &str = "exists";

/// For each part of a subject, the revision of the configuration in which it last changed.
pub type PartRevisions = BTreeMap<String, i32>;

/// The revision of every subject at one moment.
#[derive(Clone, Default)]
pub struct Revisions(Arc<HashMap<Subject, i32>>);

impl Revisions {
    pub(super) fn load(conn: &mut Conn) -> QueryResult<Self> {
        let query = revisions::table.select((revisions::subject, revisions::revision));
        let rows: Vec<(String, i32)> = on!(conn, |conn| query.load(conn))?;
        Ok(Self(Arc::new(rows.into_iter().map(|(subject, revision)| (Subject(subject), revision)).collect())))
    }

    /// The revision of a thing that is made of these subjects. It starts at 1 and rises with any of theirs, and it is
    /// 0 for a thing that has never existed.
    pub fn of(&self, subjects: &[Subject]) -> i32 {
        let revisions = subjects.iter().filter_map(|subject| self.0.get(subject).copied());
        revisions.reduce(|sum, revision| sum + revision - 1).unwrap_or(0)
    }

    pub fn of_configuration(&self) -> i32 {
        self.of(&[Subject::configuration()])
    }
}

/// What a transaction did to one subject.
pub struct SubjectChange {
    pub subject: Subject,
    pub parts: BTreeSet<String>,
    pub is_removed: bool,
    /// When its parts had last changed before this transaction.
    pub earlier: PartRevisions,
}

/// What a transaction did to the configuration.
pub struct ConfigurationChange {
    pub subjects: Vec<SubjectChange>,
    /// The revisions that it leads to.
    pub revisions: Revisions,
    /// Whether it wrote to the audit log, as it does too for what has no revision, such as a new token.
    is_audited: bool,
}

impl ConfigurationChange {
    pub fn has_effect(&self) -> bool {
        self.is_audited || !self.subjects.is_empty()
    }
}

/// The configuration as it was when a transaction began.
pub(super) struct Baseline<'a> {
    tables: &'a WatchedTables,
    before: Snapshot,
}

impl<'a> Baseline<'a> {
    pub fn take(conn: &mut Conn, tables: &'a WatchedTables) -> QueryResult<Self> {
        file_audit_entries(conn, 0)?;
        Ok(Self { tables, before: tables.snapshot(conn)? })
    }

    /// Raises the revision of every subject that has changed since.
    pub fn raise(self, conn: &mut Conn, revisions: &Revisions) -> QueryResult<ConfigurationChange> {
        let differences = self.tables.compare(&self.before, &self.tables.snapshot(conn)?);
        let number = if differences.is_empty() { 0 } else { revisions.of_configuration() + 1 };
        let (mut raised, mut subjects) = (HashMap::clone(&revisions.0), Vec::new());
        for (subject, Difference { parts, is_removed, own_revision }) in differences {
            let earlier = part_revisions(conn, &subject)?;
            if is_removed && !subject.can_return() {
                on!(conn, |conn| diesel::delete(revisions::table.find(&subject.0)).execute(conn))?;
                raised.remove(&subject);
            } else {
                let revision = own_revision.unwrap_or(raised.get(&subject).unwrap_or(&0) + 1);
                let mut latest = earlier.clone();
                latest.extend(parts.iter().map(|part| (part.clone(), number)));
                save(conn, &subject, revision, &latest)?;
                raised.insert(subject.clone(), revision);
            }
            subjects.push(SubjectChange { subject, parts, is_removed, earlier });
        }
        if !subjects.is_empty() {
            save(conn, &Subject::configuration(), number, &PartRevisions::new())?;
            raised.insert(Subject::configuration(), number);
        }
        let is_audited = file_audit_entries(conn, number)? > 0;
        Ok(ConfigurationChange { subjects, revisions: Revisions(Arc::new(raised)), is_audited })
    }
}

pub fn part_revisions(conn: &mut Conn, subject: &Subject) -> QueryResult<PartRevisions> {
    let query = revisions::table.find(&subject.0).select(revisions::parts);
    let parts: Option<Json<PartRevisions>> = on!(conn, |conn| query.first(conn).optional())?;
    Ok(parts.map(|parts| parts.0).unwrap_or_default())
}

fn save(conn: &mut Conn, subject: &Subject, revision: i32, parts: &PartRevisions) -> QueryResult<()> {
    let parts = serde_json::json!(parts).to_string();
    let values = (revisions::revision.eq(revision), revisions::parts.eq(parts.as_str()));
    let insert = diesel::insert_into(revisions::table).values((revisions::subject.eq(&subject.0), values));
    on!(conn, |conn| insert.on_conflict(revisions::subject).do_update().set(values).execute(conn).map(drop))
}

/// Files the entries that are under no revision yet under this one, and counts them.
fn file_audit_entries(conn: &mut Conn, revision: i32) -> QueryResult<usize> {
    let unfiled = audit_revisions::table.filter(audit_revisions::revision.is_null());
    on!(conn, |conn| diesel::update(unfiled).set(audit_revisions::revision.eq(revision)).execute(conn))
}

/// The latest audit entries about any of these ids, newest first, from the configuration's revisions after `after`
/// and up to `until`.
pub fn audit_entries(
    conn: &mut Conn,
    entity_ids: &[String],
    (after, until): (i32, i32),
    most: i64,
) -> QueryResult<Vec<AuditEntry>> {
    let query = audit_revisions::table
        .filter(audit_revisions::revision.gt(after))
        .filter(audit_revisions::revision.le(until))
        .filter(audit_revisions::entity_id.eq_any(entity_ids))
        .order((audit_revisions::revision.desc(), audit_revisions::id.desc()))
        .limit(most)
        .select(audit_revisions::id);
    let ids: Vec<String> = on!(conn, |conn| query.load(conn))?;
    ids.iter().map(|id| on!(conn, |conn| audit::table.find(id).first::<AuditEntry>(conn))).collect()
}
