//! What a new database starts with.

use serde::Deserialize;
use serde_json::Value;

use crate::domain::ids::{OrganizationId, TeamId, TemplateId};
use crate::domain::problem::{Code, Problem};
use crate::domain::schema::InputSchema;
use crate::domain::steps::Steps;
use crate::policy::Instance;
use crate::store::Json;
use crate::store::models::{Organization, Team, Template, TemplateVersion};

/// Once stored, these are ordinary global templates.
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
pub fn default_template() -> Result<TemplateId, Problem> {
    "tpl_000000000000003agent".parse().map_err(|message: String| Code::Internal.because(message))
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
        let built_in: Vec<BuiltIn> = serde_json::from_str(include_str!("built_in.json"))
            .map_err(|error| Code::Internal.because(error.to_string()))?;
        for BuiltIn { id, name, description, input_schema, steps } in built_in {
            let template = Template {
                id,
                team_id: None,
                name,
                description,
                active: true,
                active_version: 1,
                created_at: now,
            };
            template.save(conn)?;
            let version = TemplateVersion {
                template_id: template.id,
                version: 1,
                input_schema: input_schema.map(InputSchema::accept).transpose()?.map(Json),
                steps: Json(Steps::accept(&steps)?),
                created_by: "Sluicegate".into(),
                created_at: now,
            };
            version.insert(conn)?;
        }
        Ok(())
    };
    instance.store.configure(seed).await
}
