//! Taking every entry through `manage`, and saying what that changed.

use std::collections::HashMap;

use super::batch::{Batch, Remarks};
use super::entries::{Entry, Fault, Members, refusal};
use super::export::{Export, Item};
use super::lists::{self, List};
use super::{Change, Outcome, Request, Verb, yaml};
use crate::domain::problem::{Code, Problem};
use crate::manage::Transaction;

/// A failure of storage is no fault of the file's.
fn blame(entry: &Entry, problem: Problem) -> Result<Fault, Problem> {
    if matches!(problem.code, Code::Unavailable | Code::Internal) {
        Err(problem)
    } else {
        Ok(entry.fault(&problem))
    }
}

pub fn run(tx: &mut Transaction<'_>, request: &Request, is_trial: bool) -> Result<Outcome, Problem> {
    let before = Export::of(tx.catalog);
    let mut batch = Batch::begin(tx, request, is_trial)?;
    let mut entries: Vec<&Entry> = request.files.entries.iter().collect();
    entries.sort_by_key(|entry| entry.list.kind());

    let (mut listed, mut retirements) = (HashMap::<String, (&Entry, Remarks)>::new(), Vec::new());
    // One fault would be the cause of many in the lists that refer to it, so those are not tried.
    for stage in entries.chunk_by(|one, next| one.list.kind() == next.list.kind()) {
        let mut faults = Vec::new();
        for &entry in stage {
            let put = lists::put(&mut batch, entry.list, Members(entry.members.clone())).and_then(|id| {
                let Some((first, _)) = listed.get(&id) else { return Ok(id) };
                let message =
                    format!("this {} is also at {}; remove or rename one", entry.list.noun(), first.place());
                Err(Code::Conflict.because(message))
            });
            let remarks = std::mem::take(&mut batch.remarks);
            retirements.extend(batch.retirement.take());
            match put {
                Ok(id) => drop(listed.insert(id, (entry, remarks))),
                Err(problem) => faults.push(blame(entry, problem)?),
            }
        }
        if !faults.is_empty() {
            return Err(refusal(&faults));
        }
    }
    retirements.into_iter().try_for_each(|retire| batch.transact(retire))?;

    let is_stray = |item: &&Item| {
        request.files.lists.contains(&item.list) && !listed.contains_key(&item.id) && lists::is_prunable(item)
    };
    // Last list first, since automations listen to endpoints.
    let (pruned, kept): (Vec<&Item>, Vec<&Item>) =
        before.iter().rev().filter(is_stray).partition(|_| request.prunes);
    for item in &pruned {
        batch.transact(|tx| lists::prune(tx, item)).map_err(|problem| Problem {
            detail: format!("The {} {} cannot be removed. {problem}", item.list.noun(), item.label),
            ..problem
        })?;
    }

    let catalog = batch.into_catalog()?;
    let after = Export::of(&catalog);
    let (was, is): (HashMap<_, _>, HashMap<_, _>) = (
        before.iter().map(|item| (&item.id, item)).collect(),
        after.iter().map(|item| (&item.id, item)).collect(),
    );
    let mut changes = Vec::new();
    for item in &after {
        let Some((entry, remarks)) = listed.remove(&item.id) else { continue };
        let earlier = was.get(&item.id).copied();
        if earlier.is_none_or(|earlier| earlier.members != item.members) || !remarks.notes.is_empty() {
            changes.push(change(item, earlier, Some(item), remarks, Some(entry))?);
        }
    }
    for item in pruned {
        changes.push(change(item, Some(item), is.get(&item.id).copied(), Remarks::default(), None)?);
    }
    let unlisted = kept.iter().rev().map(|item| format!("{} {}", item.list.noun(), item.label)).collect();
    Ok(Outcome { changes, unlisted, catalog })
}

fn change(
    item: &Item,
    before: Option<&Item>,
    after: Option<&Item>,
    remarks: Remarks,
    entry: Option<&Entry>,
) -> Result<Change, Problem> {
    let text = |item: Option<&Item>| item.map_or(Ok(String::new()), |item| yaml::write(&item.members));
    Ok(Change {
        verb: match (before, after) {
            (None, _) => Verb::Add,
            (_, None) => Verb::Remove,
            _ => Verb::Change,
        },
        noun: item.list.noun(),
        label: item.label.clone(),
        before: text(before)?,
        after: text(after)?,
        automation: item.id.parse().ok().filter(|_| item.list.kind() == List::Automations && after.is_some()),
        entry: entry.cloned(),
        remarks,
    })
}
