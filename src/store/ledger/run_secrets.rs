//! The secrets that a run was given, as one sealed value. Only the run's worker writes it.

use super::retention::BATCH;
use crate::domain::leaks::GivenSecret;
use crate::domain::problem::Code;
use crate::domain::secret::Secret;
use crate::store::prelude::*;
use crate::store::schema::{run_secrets, runs};
use crate::store::vault::Vault;

pub fn seal(vault: &Vault, run: &RunId, given: &[GivenSecret]) -> Result<Vec<u8>> {
    let pairs = given.iter().map(|secret| Value::from(vec![secret.name.as_str(), secret.value.expose()]));
    vault.seal(run.as_str(), &Secret::new(Value::from_iter(pairs).to_string()))
}

pub fn unseal(vault: &Vault, run: &RunId, sealed: &[u8]) -> Result<Vec<GivenSecret>> {
    let pairs: Vec<(String, Secret)> = serde_json::from_str(vault.unseal(run.as_str(), sealed)?.expose())
        .map_err(|_| Code::Internal.because("The secrets that the run was given cannot be read."))?;
    Ok(pairs.into_iter().map(|(name, value)| GivenSecret::new(name, value)).collect())
}

pub fn find(conn: &mut Conn, run: &RunId) -> QueryResult<Option<Vec<u8>>> {
    let query = run_secrets::table.filter(run_secrets::run_id.eq(run)).select(run_secrets::secrets);
    on!(conn, |conn| query.first(conn).optional())
}

pub fn save(conn: &mut Conn, run: &RunId, sealed: &[u8]) -> QueryResult<()> {
    let row = (run_secrets::run_id.eq(run), run_secrets::secrets.eq(sealed));
    let upsert = diesel::insert_into(run_secrets::table).values(row).on_conflict(run_secrets::run_id);
    on!(conn, |conn| upsert.do_update().set(run_secrets::secrets.eq(sealed)).execute(conn).map(drop))
}

/// Deletes those of a batch of runs that ended before the cutoff, and says how many rows went.
pub fn prune(conn: &mut Conn, cutoff: Timestamp) -> QueryResult<usize> {
    let ended = runs::table.filter(runs::id.eq(run_secrets::run_id)).filter(runs::finished_at.lt(cutoff));
    let old = run_secrets::table.filter(diesel::dsl::exists(ended)).select(run_secrets::run_id);
    on!(conn, |conn| {
        let runs: Vec<RunId> = old.limit(BATCH as i64).load(conn)?;
        diesel::delete(run_secrets::table.filter(run_secrets::run_id.eq_any(runs))).execute(conn)
    })
}
