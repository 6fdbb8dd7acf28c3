//! What a new database starts with, and the built-in templates that an older one lacks.

use std::time::Duration;

use super::prelude::*;
use crate::domain::built_in;
use crate::domain::schema::InputSchema;
use crate::domain::steps::Steps;
use crate::state::AppState;
use crate::store::Conn;
use crate::store::models::{Organization, Team, Template, TemplateVersion};

pub(super) const ORGANIZATION: &str = "My organization";
pub(super) const TEAM: &str = "My team";

pub const NOTIFY: &str = "tpl_00000000000001notify";
pub const RUN_COMMAND: &str = "tpl_0000000000002command";
pub const APPROVE_AND_RUN: &str = "tpl_0000000000007approve";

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

/// A template that ships with the server. Once stored it is an ordinary global template, which later releases leave
/// alone.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct BuiltIn {
    id: TemplateId,
    name: String,
    description: String,
    input_schema: Option<Value>,
    steps: Value,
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
    let Some(BuiltIn { id, name, description, input_schema, steps }) = shipped(id) else { return false };
    let (Ok(template), Ok(version), Ok(steps)) =
        (catalog.template(&id), catalog.active_version(&id), Steps::accept(&steps))
    else {
        return false;
    };
    json!([template.active, template.name, template.description, version.input_schema, version.steps])
        == json!([true, name, description, input_schema, steps])
}

pub async fn seed(app_state: &AppState) -> Result<()> {
    let built_ins: Result<Vec<BuiltIn>, _> = BUILT_INS.into_iter().map(serde_json::from_str).collect();
    let built_ins = built_ins.map_err(|error| Code::Internal.because(error.to_string()))?;
    let (now, catalog) = (app_state.clock.now(), app_state.store.catalog(Duration::ZERO).await?);
    // Nothing is written needlessly, since any write makes every server load its catalog again.
    if !catalog.organizations.is_empty()
        && built_ins.iter().all(|built_in| catalog.templates.contains_key(&built_in.id))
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
        for built_in in built_ins {
            if !catalog.templates.contains_key(&built_in.id) {
                add(conn, catalog, built_in, now)?;
            }
        }
        Ok(())
    };
    app_state.store.configure(seed).await
}

fn add(conn: &mut Conn, catalog: &Catalog, built_in: BuiltIn, now: Timestamp) -> Result<()> {
    let BuiltIn { id, name, description, input_schema, steps } = built_in;
    let taken = catalog
        .templates
        .values()
        .any(|other| other.team_id.is_none() && other.name.eq_ignore_ascii_case(&name));
    let name = if taken { format!("{name} (built-in)") } else { name };
    let template =
        Template { id, team_id: None, name, description, active: true, active_version: 1, created_at: now };
    template.save(conn)?;
    let version = TemplateVersion {
        template_id: template.id,
        version: 1,
        input_schema: input_schema.map(InputSchema::accept).transpose()?.map(Json),
        steps: Json(Steps::accept(&steps)?),
        created_by: "Sluicegate".into(),
        created_at: now,
    };
    Ok(version.insert(conn)?)
}
