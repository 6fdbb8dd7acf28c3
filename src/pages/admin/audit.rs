//! Who changed what.

use crate::domain::audit::AuditKind;
use crate::domain::text::clip;
use crate::manage::audit_log;
use crate::pages::display;
use crate::pages::listing::{Listing, choices};
use crate::pages::prelude::*;
use crate::store::ledger::audit::AuditEntry;

const MAX_VALUE_CHARS: usize = 2000;
/// An entry with more changes than this starts folded.
const OPEN_CHANGES: usize = 3;

#[derive(Template)]
#[template(path = "admin/audit.html")]
struct AuditPage<'a> {
    shell: Shell,
    listing: &'a Listing,
    entries: Vec<AuditEntry>,
}

/// A member that changed. A side on which it had no value is empty.
struct FieldChange {
    member: String,
    before: String,
    after: String,
}

fn changes(entry: &AuditEntry) -> Vec<FieldChange> {
    let (before, after) = (&entry.detail.0["before"], &entry.detail.0["after"]);
    let names =
        |side: &Value| Vec::from_iter(side.as_object().into_iter().flat_map(|side| side.keys().cloned()));
    let only_before = names(before).into_iter().filter(|name| after.get(name).is_none());
    let change = |name: String| FieldChange {
        before: clip(&plain(&before[&name]), MAX_VALUE_CHARS),
        after: clip(&plain(&after[&name]), MAX_VALUE_CHARS),
        member: display::label(&name),
    };
    names(after)
        .into_iter()
        .chain(only_before)
        .map(change)
        .filter(|change| change.before != change.after)
        .collect()
}

pub async fn list(req: PageRequest) -> Reply {
    let found = audit_log(&req.caller, req.query()?, req.window()?).await?;
    let mut listing = Listing::new(&req, &found);
    let subject = found.items.iter().find(|entry| entry.entity_id == listing.filter("entityId"));
    let subject = choices(subject.map(|entry| (&entry.entity_id, &entry.name)));
    let kinds = AuditKind::ALL.iter().map(|kind| (kind, display::capitalized(kind.noun())));
    listing.add_select("entity", "Kind", "Any kind", choices(kinds));
    listing.add_select("entityId", "History of", "Anything", subject);
    listing.respond(AuditPage { shell: req.shell(Section::Audit), listing: &listing, entries: found.items })
}
