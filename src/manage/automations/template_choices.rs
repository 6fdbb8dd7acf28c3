//! The templates that an automation may start, with their options narrowed to what the team is granted.

use crate::domain::form::FieldKind;
use crate::domain::grants::Grant;
use crate::domain::inputs::ALWAYS_FILLED;
use crate::domain::placeholder::Text;
use crate::domain::schema::{DeclaredInput, InputKind, InputSchema};
use crate::domain::sources::SourceKind;
use crate::domain::steps::Steps;
use crate::manage::grants::{commands_of, workspaces_of};
use crate::manage::prelude::*;
use crate::policy::grants::Grants;
use crate::policy::launch;

/// The owner and the source for which templates are listed.
#[derive(Debug, Clone, Deserialize, schemars::JsonSchema)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
pub struct ChoiceQuery {
    pub connection_id: Option<ConnectionId>,
    pub team_id: Option<TeamId>,
    pub source: Option<SourceKind>,
}

/// A template that an automation may start.
#[derive(Debug, Clone, Serialize, schemars::JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct TemplateChoice {
    pub id: TemplateId,
    pub name: String,
    pub description: String,
    /// The inputs that it declares, except those that each occurrence fills.
    pub options: Vec<DeclaredInput>,
    /// Why its runs would fail whatever the options are, or else what its agent exposes.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub warning: Option<String>,
    #[serde(skip)]
    pub steps: Steps,
}

/// Lists the templates that an owner's automations may start, newest first. The default owner is the platform.
pub fn template_choices(caller: &Caller, query: ChoiceQuery) -> TxFuture<'_, Vec<TemplateChoice>> {
    caller.read(move |tx| {
        let owner = super::managed_owner(tx, query.connection_id.as_ref(), query.team_id.as_ref())?;
        let filled = query.source.map(|source| source.descriptor().fills).unwrap_or_default();
        let is_option = |input: &DeclaredInput| {
            !input.read_only
                && !ALWAYS_FILLED.contains(&input.key.as_str())
                && !filled.contains(&input.key.as_str())
        };
        let grants = Grants { catalog: tx.catalog, team: tx.catalog.team_of(&owner) };
        let choices = tx.catalog.templates.values().rev().filter_map(|template| {
            let version = launch::template(tx.catalog, grants.team, &template.id).ok()?;
            if let (Some(source), Some(schema)) = (query.source, version.input_schema.as_deref())
                && !suits_source(source, &template.id, schema)
            {
                return None;
            }
            let declared = version.input_schema.iter().flat_map(|schema| schema.declared()).filter(is_option);
            let options = declared.map(|input| narrow_to_grants(grants, &version.steps, input)).collect();
            Some(TemplateChoice {
                id: template.id.clone(),
                name: template.name.clone(),
                description: template.description.clone(),
                options,
                steps: version.steps.0.clone(),
                warning: super::warnings::agent_warning(grants, &version.steps),
            })
        });
        Ok(choices.collect())
    })
}

/// Whether this source brings every required input that comes from an occurrence. Such an input is read-only, or is
/// filled by the source whose default the template is.
fn suits_source(source: SourceKind, template: &TemplateId, schema: &InputSchema) -> bool {
    let descriptor = source.descriptor();
    let brings_any = descriptor.caller_gives_inputs
        || descriptor.filters.iter().any(|field| field.kind == FieldKind::Mapping);
    let comes_from_occurrence = |input: &DeclaredInput| {
        let mut sources = SourceKind::ALL.iter().map(|other| other.descriptor());
        input.read_only
            || sources.any(|other| {
                other.default_template == Some(template.as_str()) && other.fills.contains(&input.key.as_str())
            })
    };
    let is_lacking = |input: &DeclaredInput| {
        let key = input.key.as_str();
        let is_brought =
            input.default.is_some() || ALWAYS_FILLED.contains(&key) || descriptor.fills.contains(&key);
        input.required && !is_brought && comes_from_occurrence(input)
    };
    brings_any || !schema.declared().iter().any(is_lacking)
}

/// Turns an input that a step takes as its command or its workspace into a choice among the granted ones.
fn narrow_to_grants(grants: Grants<'_>, steps: &Steps, mut input: DeclaredInput) -> DeclaredInput {
    let input_path = format!("inputs.{}", input.key);
    let reads_it =
        |(_, text): &(Grant, &Text)| text.sole_path().is_some_and(|path| path.to_string() == input_path);
    let need = steps
        .with_tools()
        .into_iter()
        .find_map(|(_, step)| step.named_grants().into_iter().find(reads_it).map(|(grant, _)| (step, grant)));
    let (step, grant, mut names) = match (need, &input.kind) {
        (Some((step, grant @ Grant::Command)), InputKind::Text) => (step, grant, commands_of(grants)),
        (Some((step, grant @ Grant::Workspace)), InputKind::Text) => (step, grant, workspaces_of(grants)),
        _ => return input,
    };
    if step.verifies() {
        let is_agent = |name: &str| grants.agent().is_some_and(|agent| agent.eq_ignore_ascii_case(name));
        names.retain(|name| !is_agent(name) && grants.require_for(step, grant, name).is_ok());
    }
    if names.is_empty() {
        input.description = Some(match step.verifies() {
            true => "No command that can verify a change is granted yet. Under Commands, an admin can register and \
                     grant a sandboxed one that runs the tests."
                .to_owned(),
            false => format!("No {} is granted yet. An admin can grant one on the team's page.", grant.noun()),
        });
    }
    DeclaredInput { kind: InputKind::Choice(names.into_iter().map(Into::into).collect()), ..input }
}
