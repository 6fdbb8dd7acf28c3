//! Who changed what.

use crate::domain::audit::{AuditAction, AuditKind};
use crate::manage::{AuditView, audit_log};
use crate::pages::display::capitalized;
use crate::pages::listing::{Listing, choices, sorted};
use crate::pages::prelude::*;

#[derive(Template)]
#[template(path = "admin/audit.html")]
struct AuditPage<'a> {
    shell: Shell,
    listing: &'a Listing,
    entries: Vec<AuditView>,
}

fn has_two_sides(entry: &AuditView) -> bool {
    entry.action == AuditAction::Update
}

pub async fn list(req: PageRequest) -> Reply {
    let found = audit_log(&req.caller, req.query()?, req.window()?).await?;
    let mut listing = Listing::new(&req, &found);
    let chosen = listing.filter("entityId");
    let subject = found.items.iter().find(|entry| !chosen.is_empty() && entry.entity_id == chosen);
    let subject = choices(subject.map(|entry| (&entry.entity_id, capitalized(&entry.subject))));
    let kinds = AuditKind::ALL.iter().map(|kind| (kind, capitalized(kind.noun())));
    listing.add_select("entity", "Kind", "Any kind", sorted(kinds));
    listing.add_select("entityId", "History of", "Anything", subject);
    listing.respond(AuditPage { shell: req.shell(Section::Audit), listing: &listing, entries: found.items })
}
