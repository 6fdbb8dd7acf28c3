//! What a new database starts with.

use serde_json::json;

use crate::domain::ids::{OrganizationId, TeamId, TemplateId};
use crate::domain::problem::{Code, Problem};
use crate::domain::steps::Steps;
use crate::policy::Instance;
use crate::store::Json;
use crate::store::models::{Organization, Team, Template, TemplateVersion};

/// The built-in `record-event`, which a trigger starts unless it names another template.
pub fn default_template() -> Result<TemplateId, Problem> {
    "tpl_00000000000000record".parse().map_err(|message: String| Code::Internal.because(message))
}

pub async fn seed(instance: &Instance) -> Result<(), Problem> {
    let now = instance.clock.now();
    let seed = move |conn: &mut _, catalog: &crate::store::catalog::Catalog| {
        if !catalog.organizations.is_empty() {
            return Ok(());
        }
        let organization_id = OrganizationId::new(now);
        Organization {
            id: organization_id.clone(),
            name: "My organization".into(),
            monthly_budget: None,
            created_at: now,
        }
        .save(conn)?;
        Team { id: TeamId::new(now), organization_id, name: "My team".into(), active: true, created_at: now }
            .save(conn)?;
        let template = Template {
            id: default_template()?,
            team_id: None,
            name: "record-event".into(),
            description: "Writes down what fired the run and does nothing else. It fits any source.".into(),
            active: true,
            active_version: 1,
            created_at: now,
        };
        template.save(conn)?;
        let steps = Json(Steps::accept(
            &json!([{ "id": "record", "kind": "note", "text": "{{inputs.description}}" }]),
        )?);
        let version = TemplateVersion {
            template_id: template.id,
            version: 1,
            input_schema: None,
            steps,
            created_by: "Sluicegate".into(),
            created_at: now,
        };
        Ok(version.insert(conn)?)
    };
    instance.store.configure(seed).await
}
