//! What runs have changed in their checkouts.
//!
//! A change may hold a secret that a command was given, so its parts are sealed. Each change has a key of its own, and
//! so a new master key does not have to seal the parts again.

use std::collections::BTreeMap;

use crate::domain::git::changes::ChangeSummary;
use crate::domain::problem::Code;
use crate::domain::secret::Secret;
use crate::domain::string_enum::string_enum;
use crate::store::prelude::*;
use crate::store::schema::{run_change_parts, run_changes};
use crate::store::vault::Vault;

/// The size of a piece. Each is written in a transaction of its own, so that deliveries never wait long behind one.
const PIECE_BYTES: usize = 1 << 20;

string_enum! {
    PartKind {
        /// Git's objects, from which any server makes the files again.
        Pack = "PACK",
        /// What a person downloads, with secrets masked.
        Patch = "PATCH",
        /// What a page shows of the patch, as JSON.
        Preview = "PREVIEW",
    }
}

/// The files of a run's checkout, as a git tree that differs from a commit of the repository.
#[derive(Debug, Clone, Queryable, Insertable)]
#[diesel(table_name = run_changes)]
pub struct RunChange {
    id: String,
    pub run_id: RunId,
    /// Rises with each change of the run.
    pub number: i32,
    pub stamp: String,
    pub base_commit: String,
    pub tree: String,
    pub summary: Json<ChangeSummary>,
    secret: Vec<u8>,
    /// The size of its parts.
    pub bytes: i64,
}

/// A sealed piece of one part of a change.
#[derive(Insertable)]
#[diesel(table_name = run_change_parts)]
pub struct Piece {
    run_id: RunId,
    change_id: String,
    kind: String,
    number: i32,
    content: Vec<u8>,
}

impl Piece {
    pub fn insert(&self, conn: &mut Conn) -> QueryResult<()> {
        on!(conn, |conn| diesel::insert_into(run_change_parts::table).values(self).execute(conn).map(drop))
    }
}

fn random_word() -> String {
    format!("{:016x}", rand::random::<u64>())
}

impl RunChange {
    /// A change that has no parts yet. It gets its number when it is stored.
    pub fn new(vault: &Vault, run: &RunId, base_commit: String, tree: String) -> Result<Self> {
        let id = format!("{run}.{}", random_word());
        let (secret, summary) = (vault.seal(&id, &Secret::generate(""))?, Json(ChangeSummary::default()));
        Ok(Self {
            id,
            run_id: run.clone(),
            number: 0,
            stamp: random_word(),
            base_commit,
            tree,
            summary,
            secret,
            bytes: 0,
        })
    }

    /// Whether the files can be made again from what is stored.
    pub fn is_whole(&self) -> bool {
        self.summary.left_out == 0 && self.summary.fault.is_none()
    }

    pub fn latest(conn: &mut Conn, run: &RunId) -> QueryResult<Option<Self>> {
        let query = run_changes::table.filter(run_changes::run_id.eq(run)).order(run_changes::number.desc());
        on!(conn, |conn| query.first(conn).optional())
    }

    /// What the run has changed and not published, if there is anything.
    pub fn kept(conn: &mut Conn, run: &RunId) -> QueryResult<Option<Self>> {
        Ok(Self::latest(conn, run)?.filter(|change| change.summary.files > 0))
    }

    /// Seals a part. Its pieces must be stored before the change is.
    pub fn seal(&self, vault: &Vault, kind: PartKind, part: &[u8]) -> Result<Vec<Piece>> {
        let key = self.key(vault)?;
        let piece = |(number, bytes): (i32, &[u8])| {
            let content = key.seal_bytes(&format!("{kind} {number}"), bytes)?;
            Ok(Piece {
                run_id: self.run_id.clone(),
                change_id: self.id.clone(),
                kind: kind.to_string(),
                number,
                content,
            })
        };
        (0..).zip(part.chunks(PIECE_BYTES)).map(piece).collect()
    }

    /// A part that was not stored is empty. The inner error is that of a part that the master key does not open.
    pub fn read(&self, conn: &mut Conn, vault: &Vault, kind: PartKind) -> QueryResult<Result<Vec<u8>>> {
        let query = run_change_parts::table
            .filter(run_change_parts::run_id.eq(&self.run_id))
            .filter(run_change_parts::change_id.eq(&self.id))
            .filter(run_change_parts::kind.eq(kind.as_str()))
            .order(run_change_parts::number)
            .select(run_change_parts::content);
        let pieces: Vec<Vec<u8>> = on!(conn, |conn| query.load(conn))?;
        Ok(self.unseal(vault, kind, pieces))
    }

    fn unseal(&self, vault: &Vault, kind: PartKind, pieces: Vec<Vec<u8>>) -> Result<Vec<u8>> {
        let (key, mut part) = (self.key(vault)?, Vec::new());
        for (number, piece) in pieces.into_iter().enumerate() {
            part.extend(key.unseal_bytes(&format!("{kind} {number}"), &piece)?);
        }
        Ok(part)
    }

    fn key(&self, vault: &Vault) -> Result<Vault> {
        Vault::with_key(&vault.unseal(&self.id, &self.secret)?)
            .map_err(|error| Code::Internal.because(error.to_string()))
    }

    /// Makes it the run's latest change. The one before it stays if an interrupted attempt may have to go back to it.
    pub fn insert(mut self, conn: &mut Conn, keeps_previous: bool) -> QueryResult<Self> {
        let previous = Self::latest(conn, &self.run_id)?;
        self.number = previous.as_ref().map_or(1, |previous| previous.number + 1);
        on!(conn, |conn| diesel::insert_into(run_changes::table).values(&self).execute(conn))?;
        let previous = previous.as_ref().filter(|_| keeps_previous);
        let kept = [Some(&self), previous].into_iter().flatten().map(|change| change.id.clone());
        delete_except(conn, &self.run_id, kept.collect())?;
        Ok(self)
    }

    /// Stores its summary under a new stamp, which makes every server's files stale until they are given that stamp.
    pub fn restamp(mut self, conn: &mut Conn) -> QueryResult<Self> {
        self.stamp = random_word();
        let members = (run_changes::stamp.eq(&self.stamp), run_changes::summary.eq(&self.summary));
        on!(conn, |conn| diesel::update(run_changes::table.find(&self.id)).set(members).execute(conn))?;
        Ok(self)
    }

    /// Drops what was stored after the change with this number, and restamps that.
    pub fn go_back_to(conn: &mut Conn, run: &RunId, number: i32) -> QueryResult<Option<Self>> {
        let query =
            run_changes::table.filter(run_changes::run_id.eq(run)).filter(run_changes::number.eq(number));
        let found: Option<Self> = on!(conn, |conn| query.first(conn).optional())?;
        let Some(change) = found else { return Ok(None) };
        delete_except(conn, run, vec![change.id.clone()])?;
        change.restamp(conn).map(Some)
    }

    pub fn delete_all(conn: &mut Conn, run: &RunId) -> QueryResult<()> {
        delete_except(conn, run, Vec::new())
    }

    /// Every run that has anything stored, with the size of its changes.
    pub fn sizes(conn: &mut Conn) -> QueryResult<BTreeMap<RunId, u64>> {
        // A server that ends between the pieces and the change leaves only the pieces.
        let begun = run_change_parts::table.select(run_change_parts::run_id).distinct();
        let begun: Vec<RunId> = on!(conn, |conn| begun.load(conn))?;
        let mut sizes = BTreeMap::from_iter(begun.into_iter().map(|run| (run, 0)));
        let stored = run_changes::table.select((run_changes::run_id, run_changes::bytes));
        for (run, bytes) in on!(conn, |conn| stored.load::<(RunId, i64)>(conn))? {
            *sizes.entry(run).or_default() += bytes.unsigned_abs();
        }
        Ok(sizes)
    }
}

fn delete_except(conn: &mut Conn, run: &RunId, kept: Vec<String>) -> QueryResult<()> {
    let changes =
        run_changes::table.filter(run_changes::run_id.eq(run)).filter(run_changes::id.ne_all(kept.clone()));
    on!(conn, |conn| diesel::delete(changes).execute(conn))?;
    let parts = run_change_parts::table
        .filter(run_change_parts::run_id.eq(run))
        .filter(run_change_parts::change_id.ne_all(kept));
    on!(conn, |conn| diesel::delete(parts).execute(conn).map(drop))
}
