//! Saving every entry of the files, and reporting what that changed.

use std::collections::HashMap;

use super::batch::{ApplyBatch, EntryNotes};
use super::entries::{EntryMembers, FileEntry, problem_of};
use super::export::{ExportedEntry, Exporter};
use super::lists::{self, ListKind};
use super::{ApplyReport, ApplyRequest, ChangeKind, EntryChange, yaml};
use crate::manage::prelude::*;

pub fn run(tx: &mut Transaction<'_>, request: &ApplyRequest, is_plan: bool) -> Result<ApplyReport> {
    let before = Exporter::of(tx.catalog);
    let mut batch = ApplyBatch::begin(tx, request, is_plan)?;
    let mut entries: Vec<&FileEntry> = request.files.entries.iter().collect();
    entries.sort_by_key(|entry| entry.list.kind());

    let (mut listed, mut deactivations) = (HashMap::<String, (&FileEntry, EntryNotes)>::new(), Vec::new());
    // An error in one list would cause many in the lists that refer to it, so those are not tried.
    for stage in entries.chunk_by(|one, next| one.list.kind() == next.list.kind()) {
        let mut faults = Vec::new();
        for &entry in stage {
            let put = lists::put(&mut batch, entry.list, EntryMembers(entry.members.clone()));
            let remarks = std::mem::take(&mut batch.remarks);
            deactivations.extend(batch.deactivation.take());
            match put {
                Ok(id) if let Some((first, _)) = listed.get(&id) => {
                    let (noun, place) = (entry.list.noun(), first.place());
                    let message = format!("this {noun} is also at {place}; remove or rename one");
                    faults.push(entry.fault(&Code::Conflict.because(message)));
                }
                Ok(id) => drop(listed.insert(id, (entry, remarks))),
                Err(problem) if problem.is_server_fault() => return Err(problem),
                Err(problem) => faults.push(entry.fault(&problem)),
            }
        }
        if !faults.is_empty() {
            return Err(problem_of(&faults));
        }
    }
    lists::commands::check_agents(&*batch.catalog()?, &entries)?;
    deactivations.into_iter().try_for_each(|deactivate| batch.transact(deactivate))?;

    let is_unlisted = |item: &&ExportedEntry| {
        request.files.lists.contains(&item.list) && !listed.contains_key(&item.id) && lists::is_prunable(item)
    };
    // Pruning takes the last list first, since automations listen to endpoints.
    let (pruned, kept): (Vec<&ExportedEntry>, Vec<&ExportedEntry>) =
        before.iter().rev().filter(is_unlisted).partition(|_| request.prunes);
    for item in &pruned {
        batch.transact(|tx| lists::prune(tx, item)).map_err(|problem| {
            problem.introduced_by(&format!("The {} {} cannot be removed. ", item.list.noun(), item.label))
        })?;
    }

    let catalog = Catalog::load(tx.conn)?;
    let after = Exporter::of(&catalog);
    let [was, is] =
        [&before, &after].map(|items| items.iter().map(|item| (&item.id, item)).collect::<HashMap<_, _>>());
    let mut changes = Vec::new();
    for item in &after {
        let Some((entry, mut remarks)) = listed.remove(&item.id) else { continue };
        let earlier = was.get(&item.id).copied();
        if earlier.is_none_or(|earlier| earlier.members != item.members) || !remarks.notes.is_empty() {
            if let Some(automation) =
                item.id.parse::<AutomationId>().ok().and_then(|id| catalog.automations.get(&id))
            {
                remarks.notes.extend(crate::manage::automations::filter_doubts(&catalog, automation));
                remarks.notes.extend(crate::manage::automations::shadow_warning(tx, &catalog, automation)?);
            }
            changes.push(change(item, earlier, Some(item), remarks, Some(entry))?);
        }
    }
    for item in pruned {
        changes.push(change(item, Some(item), is.get(&item.id).copied(), EntryNotes::default(), None)?);
    }
    let unlisted = kept.iter().rev().map(|item| format!("{} {}", item.list.noun(), item.label)).collect();
    let dependents = crate::manage::dependents::broken_by(tx, &catalog);
    Ok(ApplyReport { changes, unlisted, dependents, catalog })
}

fn change(
    item: &ExportedEntry,
    before: Option<&ExportedEntry>,
    after: Option<&ExportedEntry>,
    remarks: EntryNotes,
    entry: Option<&FileEntry>,
) -> Result<EntryChange> {
    let text =
        |item: Option<&ExportedEntry>| item.map_or(Ok(String::new()), |item| yaml::write(&item.members));
    Ok(EntryChange {
        verb: match (before, after) {
            (None, _) => ChangeKind::Add,
            (_, None) => ChangeKind::Remove,
            _ => ChangeKind::Change,
        },
        noun: item.list.noun(),
        label: item.label.clone(),
        before: text(before)?,
        after: text(after)?,
        automation: item
            .id
            .parse()
            .ok()
            .filter(|_| item.list.kind() == ListKind::Automations && after.is_some()),
        entry: entry.cloned(),
        remarks,
    })
}
