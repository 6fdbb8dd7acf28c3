//! Configuration as YAML files: exporting them, and planning and applying what they say.
//!
//! An entry describes a thing whole and goes through the functions that the API calls. A plan is an apply that is
//! undone, and what changed is found by exporting before and after.

mod apply;
mod batch;
mod entries;
mod export;
mod lists;
mod names;
mod schema;
mod yaml;

use std::sync::Arc;

use tokio::sync::oneshot;

pub use self::batch::{EntryNotes, Variables};
pub use self::entries::{ConfigFiles, FileError};
pub(super) use self::entries::{FileEntry, parse_bool, problem_of};
pub(super) use self::lists::ListKind;
pub use self::yaml::MAX_FILE_BYTES;
pub(super) use self::yaml::{LineNumbers, YamlDocument};
use super::automations;
use super::prelude::*;

/// The files to plan or apply, with the variables that hold their secrets.
pub struct ApplyRequest {
    pub files: ConfigFiles,
    pub variables: Variables,
    /// Whether to remove what the files leave out.
    pub prunes: bool,
}

/// Whether an entry is added, changed or removed.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum ChangeKind {
    Add,
    Change,
    Remove,
}

/// What applying the files does to one entry.
pub struct EntryChange {
    pub verb: ChangeKind,
    pub noun: &'static str,
    pub label: String,
    /// The entry before and after as YAML, which is empty where it does not exist.
    pub before: String,
    pub after: String,
    pub remarks: EntryNotes,
    /// Set for an automation that is added or changed.
    pub automation: Option<AutomationId>,
    entry: Option<FileEntry>,
}

/// What applying the files changed, or would change.
pub struct ApplyReport {
    pub changes: Vec<EntryChange>,
    /// What pruning would have removed.
    pub unlisted: Vec<String>,
    /// What the changes break, among the things that they leave as they are.
    pub dependents: Vec<super::dependents::Dependent>,
    /// The configuration with the changes made.
    pub catalog: Catalog,
}

/// Returns each file's name and text, including the schema's.
pub fn export(caller: &Caller) -> TxFuture<'_, Vec<(&'static str, String)>> {
    caller.read(|tx| tx.actor.require_admin().and_then(|()| export::files(tx.catalog)))
}

pub async fn plan(caller: &Caller, request: Arc<ApplyRequest>) -> Result<ApplyReport> {
    let (sender, receiver) = oneshot::channel();
    let undone = caller.configure(move |tx| {
        drop(sender.send(apply::run(tx, &request, true)));
        Err::<(), _>(Code::Internal.because("The plan did not finish."))
    });
    let undone = undone.await.err().unwrap_or_else(|| Code::Internal.because("The plan was not undone."));
    let outcome = receiver.await.map_err(|_| undone)??;
    for EntryChange { automation, entry, .. } in &outcome.changes {
        let Some((id, entry)) = automation.as_ref().zip(entry.as_ref()) else { continue };
        let tried = automations::try_queries(caller, outcome.catalog.automation(id)?).await;
        tried.map_err(|problem| problem_of(&[entry.fault(&problem)]))?;
    }
    Ok(outcome)
}

/// Applies every entry or, after any error, none.
pub async fn apply(caller: &Caller, request: Arc<ApplyRequest>) -> Result<ApplyReport> {
    // Jira is asked about queries ahead of the write, which holds up every delivery.
    if request.files.entries.iter().any(lists::has_query) {
        plan(caller, request.clone()).await?;
    }
    caller.configure(move |tx| apply::run(tx, &request, false)).await
}
