//! What a new database starts with, and the built-in templates that an older one lacks or has in an older form.

use std::time::Duration;

use super::prelude::*;
use crate::domain::audit::AuditDetail;
use crate::domain::built_in;
use crate::domain::schema::InputSchema;
use crate::domain::steps::Steps;
use crate::state::AppState;
use crate::store::Conn;
use crate::store::ledger::audit::AuditEntry;
use crate::store::models::{Organization, Team, Template, TemplateVersion};

pub(super) const ORGANIZATION: &str = "My organization";
pub(super) const TEAM: &str = "My team";

pub const NOTIFY: &str = "tpl_00000000000001notify";
pub const RUN_COMMAND: &str = "tpl_0000000000002command";
pub const APPROVE_AND_RUN: &str = "tpl_0000000000007approve";

/// The author of the versions that ship with the server. A person's versions bear their address.
const SHIPPER: &str = "Sluicegate";

const BUILT_INS: [&str; 8] = [
    include_str!("built_in/record-event.json"),
    include_str!("built_in/notify.json"),
    include_str!("built_in/run-command.json"),
    include_str!("built_in/agent-job.json"),
    include_str!("built_in/ci-triage-and-fix.json"),
    include_str!("built_in/ticket-to-merge.json"),
    include_str!("built_in/address-pr-feedback.json"),
    include_str!("built_in/approve-and-run.json"),
];

/// A template that ships with the server. Once stored it is an ordinary global template, to which later releases add
/// versions. A release must not change its name or description, since stored ones would then look edited.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct BuiltIn {
    id: TemplateId,
    name: String,
    description: String,
    input_schema: Option<Value>,
    steps: Value,
}

impl BuiltIn {
    fn as_version(&self, version: i32, now: Timestamp) -> Result<TemplateVersion> {
        Ok(TemplateVersion {
            template_id: self.id.clone(),
            version,
            input_schema: self.input_schema.clone().map(InputSchema::accept).transpose()?.map(Json),
            steps: Json(Steps::accept(&self.steps)?),
            created_by: SHIPPER.into(),
            created_at: now,
        })
    }

    /// Whether the template still has its name and description, and is active.
    fn has_same_details_as(&self, template: &Template) -> bool {
        template.active && (&template.name, &template.description) == (&self.name, &self.description)
    }

    /// Whether this release's version has been stored, even if a later one has followed.
    fn is_stored(&self, conn: &mut Conn, now: Timestamp) -> Result<bool> {
        let shipped = self.as_version(0, now)?;
        Ok(TemplateVersion::by_author(conn, &self.id, SHIPPER)?
            .iter()
            .any(|stored| stored.does_the_same_as(&shipped)))
    }
}

/// The built-in `agent-job`, which a trigger starts unless it names another template.
pub fn default_template() -> Result<TemplateId> {
    built_in::AGENT_JOB.parse().map_err(|message: String| Code::Internal.because(message))
}

fn shipped(id: &str) -> Option<BuiltIn> {
    let named = BUILT_INS.iter().filter(|json| json.contains(id));
    named
        .filter_map(|json| serde_json::from_str(json).ok())
        .find(|built_in: &BuiltIn| built_in.id.as_str() == id)
}

pub(super) fn is_built_in(id: &str) -> bool {
    shipped(id).is_some()
}

/// Whether the template is a built-in one, and just what a new database would have.
pub(super) fn is_as_shipped(catalog: &Catalog, id: &str) -> bool {
    let Some(built_in) = shipped(id) else { return false };
    let (Ok(template), Ok(active)) = (catalog.template(&built_in.id), catalog.active_version(&built_in.id))
    else {
        return false;
    };
    built_in.has_same_details_as(template)
        && built_in.as_version(0, active.created_at).is_ok_and(|shipped| shipped.does_the_same_as(active))
}

/// The version that a release has added to a built-in template, if it is newer than the one in use.
pub(super) fn offered_version(conn: &mut Conn, template: &Template) -> Result<Option<i32>> {
    if template.team_id.is_some() || !is_built_in(template.id.as_str()) {
        return Ok(None);
    }
    let latest = TemplateVersion::by_author(conn, &template.id, SHIPPER)?.pop();
    Ok(latest.map(|latest| latest.version).filter(|version| *version > template.active_version))
}

/// The built-in templates that the database lacks, or has only in another form.
fn outdated(conn: &mut Conn, now: Timestamp) -> Result<Vec<BuiltIn>> {
    let mut outdated = Vec::new();
    for json in BUILT_INS {
        let built_in: BuiltIn =
            serde_json::from_str(json).map_err(|error| Code::Internal.because(error.to_string()))?;
        if !built_in.is_stored(conn, now)? {
            outdated.push(built_in);
        }
    }
    Ok(outdated)
}

pub async fn seed(app_state: &AppState) -> Result<()> {
    let (now, catalog) = (app_state.clock.now(), app_state.store.catalog(Duration::ZERO).await?);
    // Nothing is written needlessly, since any write makes every server load its catalog again.
    if !catalog.organizations.is_empty()
        && app_state.store.read(move |conn| outdated(conn, now)).await?.is_empty()
    {
        return Ok(());
    }
    let seed = move |conn: &mut Conn, catalog: &Catalog| {
        if catalog.organizations.is_empty() {
            let (id, name) = (OrganizationId::new(now), ORGANIZATION.into());
            Organization { id: id.clone(), name, monthly_budget: None, created_at: now }.save(conn)?;
            Team {
                id: TeamId::new(now),
                organization_id: id,
                name: TEAM.into(),
                active: true,
                created_at: now,
            }
            .save(conn)?;
        }
        for built_in in outdated(conn, now)? {
            match catalog.templates.get(&built_in.id) {
                Some(template) => update(conn, catalog, template, &built_in, now)?,
                None => add(conn, catalog, built_in, now)?,
            }
        }
        Ok(())
    };
    app_state.store.configure(seed).await
}

fn add(conn: &mut Conn, catalog: &Catalog, built_in: BuiltIn, now: Timestamp) -> Result<()> {
    let version = built_in.as_version(1, now)?;
    let BuiltIn { id, name, description, .. } = built_in;
    let taken = catalog
        .templates
        .values()
        .any(|other| other.team_id.is_none() && other.name.eq_ignore_ascii_case(&name));
    let name = if taken { format!("{name} (built-in)") } else { name };
    Template { id, team_id: None, name, description, active: true, active_version: 1, created_at: now }
        .save(conn)?;
    Ok(version.insert(conn)?)
}

/// Stores this release's version. It is put in use unless someone has edited the template or gone back to an older one.
/// Any edit counts, even of the name, since an export then holds the template's steps and would undo the update.
fn update(
    conn: &mut Conn,
    catalog: &Catalog,
    template: &Template,
    built_in: &BuiltIn,
    now: Timestamp,
) -> Result<()> {
    let (id, active) = (&template.id, catalog.active_version(&template.id)?);
    let last_shipped = TemplateVersion::by_author(conn, id, SHIPPER)?.pop();
    let version = built_in.as_version(TemplateVersion::next_number(conn, id)?, now)?;
    version.insert(conn)?;
    let is_untouched = built_in.has_same_details_as(template)
        && last_shipped.is_some_and(|shipped| shipped.does_the_same_as(active));
    if !is_untouched && !version.does_the_same_as(active) {
        return Ok(());
    }
    Template { active_version: version.version, ..template.clone() }.save(conn)?;
    let (before, after) = (json!({ "version": active.version }), json!({ "version": version.version }));
    let entry = AuditEntry {
        id: AuditId::new(now),
        actor: SHIPPER.into(),
        action: AuditAction::Update,
        entity: AuditKind::WorkflowTemplate,
        entity_id: id.to_string(),
        name: template.name.clone(),
        detail: Json(AuditDetail::between(&before, &after)),
        created_at: now,
    };
    Ok(entry.insert(conn)?)
}
