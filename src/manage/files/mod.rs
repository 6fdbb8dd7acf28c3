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

pub use self::batch::{Remarks, Variables};
pub(super) use self::entries::{Entry, refusal, truth};
pub use self::entries::{Fault, Files};
pub use self::export::SCHEMA_FILE;
pub(super) use self::lists::List;
pub use self::yaml::MAX_FILE_BYTES;
pub(super) use self::yaml::{Document, Lines};
use super::{Caller, automations};
use crate::domain::ids::AutomationId;
use crate::domain::problem::{Code, Problem};
use crate::store::catalog::Catalog;

pub struct Request {
    pub files: Files,
    pub variables: Variables,
    /// Whether to remove what the files leave out.
    pub prunes: bool,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Verb {
    Add,
    Change,
    Remove,
}

pub struct Change {
    pub verb: Verb,
    pub noun: &'static str,
    pub label: String,
    /// Both as YAML, and empty for nothing.
    pub before: String,
    pub after: String,
    pub remarks: Remarks,
    /// Set for an automation that is added or changed.
    pub automation: Option<AutomationId>,
    entry: Option<Entry>,
}

pub struct Outcome {
    pub changes: Vec<Change>,
    /// What pruning would have removed.
    pub unlisted: Vec<String>,
    /// The configuration with the changes made.
    pub catalog: Catalog,
}

/// Each file's name and text, the schema's among them.
pub async fn export(caller: &Caller) -> Result<Vec<(&'static str, String)>, Problem> {
    caller.read(|tx| tx.actor.require_admin().and_then(|()| export::files(tx.catalog))).await
}

pub async fn plan(caller: &Caller, request: Arc<Request>) -> Result<Outcome, Problem> {
    let (tell, told) = oneshot::channel();
    let undone = caller.write(move |tx| {
        drop(tell.send(apply::run(tx, &request, true)));
        Err::<(), _>(Code::Internal.because("The plan did not finish."))
    });
    let undone = undone.await.err().unwrap_or_else(|| Code::Internal.because("The plan was not undone."));
    let outcome = told.await.map_err(|_| undone)??;
    for Change { automation, entry, .. } in &outcome.changes {
        let Some((id, entry)) = automation.as_ref().zip(entry.as_ref()) else { continue };
        let tried = automations::try_queries(caller, outcome.catalog.automation(id)?).await;
        tried.map_err(|problem| refusal(&[entry.fault(&problem)]))?;
    }
    Ok(outcome)
}

/// All of it, or on any fault none.
pub async fn apply(caller: &Caller, request: Arc<Request>) -> Result<Outcome, Problem> {
    // Jira is asked about queries ahead of the write, which holds up every delivery.
    if request.files.entries.iter().any(lists::has_query) {
        plan(caller, request.clone()).await?;
    }
    caller.write(move |tx| apply::run(tx, &request, false)).await
}
