//! Finding what a transaction changed, by reading the tables that people edit before and after it.
//!
//! The rows are read untyped, so neither a new column nor a new operation needs an edit here.

use std::collections::{BTreeMap, BTreeSet};

use super::{EXISTENCE, Subject};
use crate::store::tables::{self, Cell};
use crate::store::{Conn, QueryResult};

/// Tables whose rows are subjects, each with the SQL of a row's name as `Subject` spells it.
const SUBJECTS: [(&str, &str); 17] = [
    ("alert_destinations", "'alert-destination:' || team_id"),
    ("automations", "id"),
    ("callback_endpoints", "id"),
    ("commands", "id"),
    ("connections", "id"),
    ("endpoints", "id"),
    ("git_hosts", "id"),
    ("identity_providers", "'single-sign-on:sso'"),
    ("integrations", "'integration:' || kind"),
    ("mailboxes", "id"),
    ("organizations", "id"),
    ("services", "id"),
    ("settings", "'setting:' || settings.key || ':' || scope"),
    ("team_secrets", "id"),
    ("teams", "id"),
    ("templates", "id"),
    ("users", "id"),
];

/// Tables whose rows are parts of a subject, each with the SQL of the subject's name and of the part's.
const PARTS: [(&str, &str, &str); 3] = [
    ("accounts", "user_id", "'account:' || id"),
    ("memberships", "team_id", "'member:' || user_id"),
    ("shares", "connection_id", "'share:' || team_id"),
];

/// Columns that nobody chooses the value of.
const IGNORED: [&str; 3] = ["updated_at", "host_repository_id", "app_repository_id"];

/// An automation counts its own revisions, since its decisions record them.
const OWN_REVISION: &str = "revision";

/// The teams that a command or a mailbox is granted to.
const GRANTS: &str = "team_ids";

struct WatchedTable {
    /// Gives the subject's name, the part's name or else nothing, and then `columns`.
    query: String,
    columns: Vec<String>,
}

/// The queries that take a snapshot.
pub struct WatchedTables(Vec<WatchedTable>);

/// The rows of each watched table, by the first two cells of its query.
pub(super) struct Snapshot(Vec<BTreeMap<(Subject, String), Vec<Cell>>>);

/// How one subject differs between two snapshots.
#[derive(Default)]
pub(super) struct Difference {
    pub parts: BTreeSet<String>,
    pub is_removed: bool,
    pub own_revision: Option<i32>,
}

fn text(cell: Option<Cell>) -> String {
    if let Some(Cell::Text(text)) = cell { text } else { String::new() }
}

impl WatchedTables {
    pub fn describe(conn: &mut Conn) -> anyhow::Result<Self> {
        let all = tables::columns(conn)?;
        let watch = |(table, subject, part): (&str, &str, &str)| {
            let own = all.iter().filter(|[of, name, _]| of == table && !IGNORED.contains(&name.as_str()));
            let columns = Vec::from_iter(own.map(|[_, name, _]| name.clone()));
            let list = Vec::from_iter(columns.iter().map(|name| tables::quoted(name))).join(", ");
            WatchedTable { query: format!("SELECT {subject}, {part}, {list} FROM {table}"), columns }
        };
        let subjects = SUBJECTS.into_iter().map(|(table, subject)| (table, subject, "''"));
        Ok(Self(subjects.chain(PARTS).map(watch).collect()))
    }

    pub(super) fn snapshot(&self, conn: &mut Conn) -> QueryResult<Snapshot> {
        let keyed = |row: Vec<Cell>| {
            let mut cells = row.into_iter();
            ((Subject(text(cells.next())), text(cells.next())), Vec::from_iter(cells))
        };
        let mut rows = Vec::new();
        for table in &self.0 {
            rows.push(tables::select(conn, &table.query)?.into_iter().map(keyed).collect());
        }
        Ok(Snapshot(rows))
    }

    pub(super) fn compare(&self, before: &Snapshot, after: &Snapshot) -> BTreeMap<Subject, Difference> {
        let mut differences = BTreeMap::<Subject, Difference>::new();
        for ((table, before), after) in self.0.iter().zip(&before.0).zip(&after.0) {
            let changed =
                after.iter().filter(|(key, row)| before.get(*key) != Some(*row)).map(|(key, _)| key);
            for key in changed.chain(before.keys().filter(|key| !after.contains_key(*key))) {
                let (subject, part) = key;
                let difference = differences.entry(subject.clone()).or_default();
                if !part.is_empty() {
                    difference.parts.insert(part.clone());
                    continue;
                }
                match (before.get(key), after.get(key)) {
                    (Some(was), Some(is)) => difference.parts.extend(table.changed_parts(was, is)),
                    _ => difference.parts.extend([EXISTENCE.to_owned()]),
                }
                difference.is_removed = !after.contains_key(key);
                if let Some(Cell::Integer(own)) = after.get(key).and_then(|row| table.cell(row, OWN_REVISION))
                {
                    difference.own_revision = i32::try_from(*own).ok();
                }
            }
        }
        differences
    }
}

impl WatchedTable {
    fn cell<'a>(&self, row: &'a [Cell], column: &str) -> Option<&'a Cell> {
        row.get(self.columns.iter().position(|name| name == column)?)
    }

    /// Each column is a part, except that each grant is one, since each team's page changes only its own.
    fn changed_parts(&self, was: &[Cell], is: &[Cell]) -> Vec<String> {
        let differs = |column: &str| self.cell(was, column) != self.cell(is, column);
        let columns = self.columns.iter().filter(|name| ![OWN_REVISION, GRANTS].contains(&name.as_str()));
        let [had, has] = [was, is].map(|row| -> BTreeSet<String> {
            serde_json::from_str(&text(self.cell(row, GRANTS).cloned())).unwrap_or_default()
        });
        // A team's page grants by name, so to that page a new name is a change to every grant.
        let grants =
            had.union(&has).filter(|team| differs("name") || had.contains(*team) != has.contains(*team));
        columns
            .filter(|name| differs(name))
            .cloned()
            .chain(grants.map(|team| format!("grant:{team}")))
            .collect()
    }
}
