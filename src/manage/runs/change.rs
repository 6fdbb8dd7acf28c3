//! Reading what a run has changed in its checkout and not published.

use super::find;
use crate::domain::git::diff::FileDiff;
use crate::manage::prelude::*;
use crate::policy::kept_files;
use crate::store::ledger::run_changes::{PartKind, RunChange};
use crate::store::ledger::runs::Run;
use crate::store::models::Owner;

/// What a run has changed in its checkout and not published.
#[derive(Debug, Clone, Serialize, JsonSchema)]
#[schemars(rename = "RunChange")]
#[serde(rename_all = "camelCase")]
pub struct ChangeView {
    /// The commit that the patch applies to.
    pub base_commit: String,
    pub file_count: u32,
    /// The first 300 files, with the start of each one's diff.
    pub files: Vec<FileDiff>,
    /// How many more files were changed than could be stored. The patch lacks them.
    pub files_left_out: u32,
    /// Why the last command's files could not be read. This is then the change from before that command.
    pub error: Option<String>,
    /// Whether a secret that the run was given is masked in the diffs and in the patch.
    pub masked: bool,
    /// False if the patch would be over 100 MB.
    pub has_patch: bool,
    /// When it is deleted at the latest; `None` while the run is unfinished.
    pub kept_until: Option<Timestamp>,
}

/// A file that `git apply` takes.
pub struct Patch {
    pub file_name: String,
    pub bytes: Vec<u8>,
}

/// A change shows the repository's code, so reading the run is not enough.
fn kept(tx: &mut Transaction<'_>, id: &RunId) -> Result<Option<(Run, RunChange)>> {
    let run = find(tx, id)?;
    let access =
        run.target_connection_id.clone().map(|id| tx.actor.access(tx.catalog, &Owner::Repository(id)));
    if !tx.actor.admin && access.is_none_or(|access| access == Access::None) {
        return Ok(None);
    }
    Ok(RunChange::kept(tx.conn, id)?.map(|change| (run, change)))
}

/// `None` if there is none, or if the caller may not read the repository.
pub fn change_if_any(caller: &Caller, id: RunId) -> TxFuture<'_, Option<ChangeView>> {
    caller.read(move |tx| {
        let Some((run, change)) = kept(tx, &id)? else { return Ok(None) };
        // Under another master key, the run's page must still open.
        let Ok(preview) = change.read(tx.conn, &tx.app_state.vault, PartKind::Preview)? else {
            return Ok(None);
        };
        let summary = change.summary.0;
        Ok(Some(ChangeView {
            base_commit: change.base_commit,
            file_count: summary.files,
            files: serde_json::from_slice(&preview).unwrap_or_default(),
            files_left_out: summary.left_out,
            error: summary.fault,
            masked: summary.is_masked,
            has_patch: summary.has_patch,
            kept_until: kept_files::change_until(tx.catalog, &run),
        }))
    })
}

pub async fn change(caller: &Caller, id: RunId) -> Result<ChangeView> {
    change_if_any(caller, id).await?.ok_or_else(|| Problem::not_found("change"))
}

pub fn patch(caller: &Caller, id: RunId) -> TxFuture<'_, Patch> {
    caller.read(move |tx| {
        let found = kept(tx, &id)?.filter(|(_, change)| change.summary.has_patch);
        let (_, change) = found.ok_or_else(|| Problem::not_found("patch"))?;
        let bytes = change.read(tx.conn, &tx.app_state.vault, PartKind::Patch)??;
        // A change that is replaced or swept while it is read has no pieces left.
        if bytes.is_empty() {
            return Err(Problem::not_found("patch"));
        }
        Ok(Patch { file_name: format!("{id}.patch"), bytes })
    })
}
