//! Who changed what.

use askama::Template;
use serde_json::Value;

use crate::domain::text::{clip, plain};
use crate::manage::audit_log;
use crate::pages::display;
use crate::pages::listing::{Choices, Listing};
use crate::pages::request::{PageRequest, Reply, page};
use crate::pages::shell::{Section, Shell};
use crate::store::ledger::audit::AuditEntry;

const MAX_VALUE_CHARS: usize = 2000;
/// An entry with more changes than this starts folded.
const OPEN_CHANGES: usize = 3;

const ENTITIES: [(&str, &str); 14] = [
    ("ApiToken", "API token"),
    ("Automation", "Automation"),
    ("Decision", "Decision"),
    ("Endpoint", "Endpoint"),
    ("Organization", "Organization"),
    ("Connection", "Repository"),
    ("Service", "Service"),
    ("Setting", "Setting"),
    ("SingleSignOn", "Single sign-on"),
    ("Team", "Team"),
    ("WorkflowTemplate", "Template"),
    ("Trigger", "Trigger"),
    ("User", "User"),
    ("Workspace", "Workspace"),
];

#[derive(Template)]
#[template(path = "admin/audit.html", blocks = ["list"])]
struct AuditPage {
    shell: Shell,
    listing: Listing,
    entries: Vec<AuditEntry>,
    entities: Choices,
    /// The one thing whose history this is, if it is one's.
    subject: Choices,
}

fn noun(entry: &AuditEntry) -> &str {
    ENTITIES.iter().find(|(entity, _)| *entity == entry.entity).map_or(&entry.entity, |(_, noun)| noun)
}

/// A member that changed. A side on which it had no value is empty.
struct Change {
    member: String,
    before: String,
    after: String,
}

fn changes(entry: &AuditEntry) -> Vec<Change> {
    let (before, after) = (&entry.detail.0["before"], &entry.detail.0["after"]);
    let names =
        |side: &Value| Vec::from_iter(side.as_object().into_iter().flat_map(|side| side.keys().cloned()));
    let only_before = names(before).into_iter().filter(|name| after.get(name).is_none());
    let change = |name: String| Change {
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
    let listing = Listing::new(&req, found.next);
    let subject = found.items.iter().find(|entry| entry.entity_id == listing.filter("entityId"));
    let subject = subject.map(|entry| (entry.entity_id.clone(), entry.name.clone()));
    let audit = AuditPage {
        shell: req.shell(Section::Audit),
        entities: listing
            .choices("entity", ENTITIES.map(|(entity, noun)| (entity.into(), noun.into())).into()),
        subject: listing.choices("entityId", Choices::from_iter(subject)),
        entries: found.items,
        listing,
    };
    if req.is_partial() { audit.listing.fragment(&req, audit.as_list()) } else { page(audit) }
}
