//! Templates. Changing the steps or the schema makes a new version; runs keep the one they started with.

use super::endpoints::{self, EndpointView};
use super::grants::{commands_of, workspaces_of};
use super::prelude::*;
use super::{present, require_unique, required, seed, teams, template_webhooks};
use crate::domain::inputs::Inputs;
use crate::domain::integration::IntegrationKind;
use crate::domain::schema::InputSchema;
use crate::domain::steps::{ON_FAILURE, STEPS, Steps};
use crate::domain::text;
use crate::policy::grants::Grants;
use crate::store::models::{Template, TemplateVersion};

const MAX_DESCRIPTION_CHARS: usize = 500;
const MAX_STEPS_BYTES: usize = 256 * 1024;

#[derive(Debug, Clone, Serialize, schemars::JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct TemplateView {
    pub id: TemplateId,
    pub name: String,
    pub description: String,
    pub team_id: Option<TeamId>,
    pub team_name: Option<String>,
    pub active: bool,
    /// The active version, whose schema and steps follow.
    pub version: i32,
    /// A newer version of this built-in template, which a release brought and did not put in use over someone's edits.
    pub offered_version: Option<i32>,
    pub input_schema: Option<InputSchema>,
    #[serde(flatten)]
    pub steps: Steps,
    pub webhook: Option<EndpointView>,
    pub can_manage: bool,
    pub created_at: Timestamp,
}

/// One version of a template.
#[derive(Debug, Clone, Serialize, schemars::JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct VersionView {
    pub version: i32,
    pub input_schema: Option<InputSchema>,
    #[serde(flatten)]
    pub steps: Steps,
    pub created_by: String,
    pub created_at: Timestamp,
}

/// What a team's steps can use, which the template editor offers as choices.
#[derive(Debug)]
pub struct StepResources {
    pub team: Option<(TeamId, String)>,
    pub connected: Vec<IntegrationKind>,
    pub commands: Vec<String>,
    /// The command that `$agent` stands for.
    pub agent: Option<String>,
    pub workspaces: Vec<String>,
    pub channels: Vec<String>,
    pub recipients: Vec<String>,
    pub projects: Vec<String>,
    pub task_queues: Vec<String>,
    /// The members' addresses.
    pub people: Vec<String>,
    /// Each secret's name and origin.
    pub secrets: Vec<(String, String)>,
}

#[derive(Debug, Default, Deserialize, schemars::JsonSchema)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
pub struct TemplateDraft {
    pub name: Option<String>,
    pub description: Option<String>,
    /// The owning team, which cannot change. Without one the template is global, and only admins edit it.
    pub team_id: Option<TeamId>,
    pub active: Option<bool>,
    /// Null removes the schema.
    #[serde(default, deserialize_with = "present")]
    pub input_schema: Option<Value>,
    pub steps: Option<Value>,
    /// The steps that run when a run fails or times out. Null or an empty list removes them.
    #[serde(default, deserialize_with = "present")]
    pub on_failure: Option<Value>,
    /// Goes back to an earlier version.
    pub version: Option<i32>,
}

fn steps_for_reader(tx: &Transaction<'_>, template: &Template, steps: Steps) -> Steps {
    if tx.actor.template_access(template) == Access::Manage { steps } else { steps.masked() }
}

fn view(tx: &mut Transaction<'_>, template: &Template, version: &TemplateVersion) -> Result<TemplateView> {
    let webhook = template_webhooks::of_template(tx.catalog, &template.id);
    let webhook = webhook.filter(|webhook| tx.access(&tx.catalog.owner_of(webhook)) != Access::None);
    Ok(TemplateView {
        id: template.id.clone(),
        name: template.name.clone(),
        description: template.description.clone(),
        team_id: template.team_id.clone(),
        team_name: tx.team_name(template.team_id.as_ref()),
        active: template.active,
        version: version.version,
        offered_version: seed::offered_version(tx.conn, template)?,
        input_schema: version.input_schema.as_deref().cloned(),
        steps: steps_for_reader(tx, template, version.steps.0.clone()),
        webhook: webhook.map(|webhook| endpoints::view(tx, webhook)),
        can_manage: tx.actor.template_access(template) == Access::Manage,
        created_at: template.created_at,
    })
}

pub(super) fn find<'a>(tx: &Transaction<'a>, id: &TemplateId, wanted: Access) -> Result<&'a Template> {
    let template = tx.catalog.template(id)?;
    tx.actor.template_access(template).require(wanted, "template")?;
    Ok(template)
}

pub fn list(caller: &Caller, window: PageOptions) -> TxFuture<'_, Page<TemplateView>> {
    caller.read(move |tx| {
        let readable = tx.catalog.templates.keys().rev().filter_map(|id| find(tx, id, Access::Read).ok());
        let with_versions =
            readable.filter_map(|template| Some((template, tx.catalog.active_version(&template.id).ok()?)));
        let page = window.page(with_versions, |(template, _)| template.id.as_str());
        let items = page.items.into_iter().map(|(template, version)| view(tx, template, version));
        Ok(Page { items: items.collect::<Result<_>>()?, next: page.next })
    })
}

pub fn get(caller: &Caller, id: TemplateId) -> TxFuture<'_, TemplateView> {
    caller.read(move |tx| {
        let (template, version) = (find(tx, &id, Access::Read)?, tx.catalog.active_version(&id)?);
        view(tx, template, version)
    })
}

/// Lists a template's versions, newest first. The cursor is a version number.
pub fn versions(caller: &Caller, id: TemplateId, window: PageOptions) -> TxFuture<'_, Page<VersionView>> {
    caller.read(move |tx| {
        let template = find(tx, &id, Access::Read)?;
        let before = window
            .cursor
            .as_deref()
            .map_or(Ok(i32::MAX), str::parse)
            .map_err(|_| Code::InvalidRequest.at("cursor", "is not a version"))?;
        let versions = TemplateVersion::latest(tx.conn, &id, before, window.limit as i64)?;
        let next =
            versions.last().filter(|oldest| oldest.version > 1).map(|oldest| oldest.version.to_string());
        let view =
            |TemplateVersion { version, input_schema, steps, created_by, created_at, .. }| VersionView {
                input_schema: input_schema.map(|schema| schema.0),
                steps: steps_for_reader(tx, template, steps.0),
                version,
                created_by,
                created_at,
            };
        Ok(Page { items: versions.into_iter().map(view).collect(), next })
    })
}

pub async fn version(caller: &Caller, id: TemplateId, number: i32) -> Result<VersionView> {
    let just_that =
        PageOptions { cursor: Some(number.saturating_add(1).to_string()), ..PageOptions::first(1) };
    let found = versions(caller, id, just_that).await?.items.pop();
    found.filter(|found| found.version == number).ok_or_else(|| Problem::not_found("version"))
}

/// Loads what steps can use. The caller must be allowed to edit the team's templates or, with no team, the global ones.
pub fn resources(caller: &Caller, team: Option<TeamId>) -> TxFuture<'_, StepResources> {
    caller.read(move |tx| {
        let team = match &team {
            Some(id) => Some(teams::find(tx, id, Access::Manage)?),
            None => tx.actor.require_admin().map(|()| None)?,
        };
        let (catalog, grants) = (tx.catalog, Grants { catalog: tx.catalog, team });
        let settings = Settings::of(catalog, team);
        let mut people = Vec::from_iter(grants.people().map(|(email, _)| email.to_string()));
        people.sort_by_key(|email| email.to_lowercase());
        Ok(StepResources {
            team: team.map(|team| (team.id.clone(), team.name.clone())),
            connected: catalog.integrations.keys().copied().collect(),
            commands: commands_of(grants),
            agent: grants.agent(),
            workspaces: workspaces_of(grants),
            channels: settings.names(Setting::GrantedChannels),
            recipients: settings.names(Setting::GrantedRecipients),
            projects: settings.names(Setting::JiraProjects),
            task_queues: settings.names(Setting::GrantedTaskQueues),
            people,
            secrets: grants.secrets().map(|secret| (secret.name.clone(), secret.origin.clone())).collect(),
        })
    })
}

pub fn create(caller: &Caller, draft: TemplateDraft) -> TxFuture<'_, TemplateView> {
    caller.configure(move |tx| {
        match &draft.team_id {
            Some(team) => teams::find(tx, team, Access::Manage).map(drop)?,
            None if tx.actor.admin => {}
            None => {
                return Err(
                    Code::Forbidden.at("teamId", "only an admin may make a global template; name your team")
                );
            }
        }
        let template = blank(tx, draft.team_id.clone(), required("name", draft.name.clone())?);
        save(tx, template, draft)
    })
}

pub(super) fn blank(tx: &Transaction<'_>, team_id: Option<TeamId>, name: String) -> Template {
    let (id, created_at) = (TemplateId::new(tx.now), tx.now);
    Template { id, team_id, name, description: String::new(), active: true, active_version: 0, created_at }
}

pub fn update(caller: &Caller, id: TemplateId, draft: TemplateDraft) -> TxFuture<'_, TemplateView> {
    caller.configure(move |tx| {
        let template = find(tx, &id, Access::Manage)?;
        if draft.team_id.is_some() && draft.team_id != template.team_id {
            return Err(Code::InvalidRequest.at("teamId", "cannot change once the template is made"));
        }
        save(tx, template.clone(), draft)
    })
}

pub(super) fn save(
    tx: &mut Transaction<'_>,
    mut template: Template,
    draft: TemplateDraft,
) -> Result<TemplateView> {
    // Steps stay out of the audit log, since their URLs and headers may hold tokens.
    let audited = |template: &Template| json!({ "name": template.name, "description": template.description, "active": template.active, "version": template.active_version });
    let before = tx.catalog.templates.get(&template.id).map(audited);
    let (version, is_new) = next_version(tx, &template.id, &draft)?;
    if is_new {
        let team = template.team_id.as_ref().map(|id| tx.catalog.team(id)).transpose()?;
        Grants { catalog: tx.catalog, team }.check(&version.steps, &Inputs::new())?;
    }
    template.name = validate::name("name", &draft.name.unwrap_or(template.name))?;
    let description = draft.description.unwrap_or(template.description).replace("\r\n", "\n");
    if description.trim().chars().count() > MAX_DESCRIPTION_CHARS {
        return Err(Code::InvalidRequest
            .at("description", format!("must be at most {MAX_DESCRIPTION_CHARS} characters")));
    }
    template.description = text::clip(description.trim(), MAX_DESCRIPTION_CHARS);
    (template.active, template.active_version) = (draft.active.unwrap_or(template.active), version.version);
    let is_sibling = |other: &&Template| other.id != template.id && other.team_id == template.team_id;
    let others = tx.catalog.templates.values().filter(is_sibling);
    require_unique("template", &template.name, others.map(|other| &other.name))?;
    template.save(tx.conn)?;
    if is_new {
        version.insert(tx.conn)?;
    }
    tx.audit_save(
        (AuditKind::WorkflowTemplate, template.id.as_str(), &template.name),
        before,
        &audited(&template),
    )?;
    view(tx, &template, &version)
}

/// The draft's steps. A list that it leaves out stays as it is in `base`.
fn next_steps(draft: &TemplateDraft, base: Option<&Steps>) -> Result<Steps> {
    let list = match (&draft.steps, &draft.on_failure) {
        (None, None) => return required(STEPS, base.cloned()),
        (None, Some(_)) => json!(required(STEPS, base)?.list()),
        (Some(typed), _) => typed.clone(),
    };
    let on_failure = draft.on_failure.clone().unwrap_or_else(|| json!(base.map(Steps::on_failure)));
    let mut bytes = 0;
    for (name, typed) in [(STEPS, &list), (ON_FAILURE, &on_failure)] {
        bytes += typed.as_array().filter(|items| !items.is_empty()).map_or(0, |_| typed.to_string().len());
        if bytes > MAX_STEPS_BYTES {
            return Err(Code::InvalidTemplate.at(name, "must be at most 256 KB, counting all of the steps"));
        }
    }
    Steps::accept(&json!({ STEPS: list, ON_FAILURE: on_failure }))
        .map_err(|invalid| Code::InvalidTemplate.of(invalid))
}

/// The version that the draft makes active, and whether it has yet to be stored.
fn next_version(
    tx: &mut Transaction<'_>,
    id: &TemplateId,
    draft: &TemplateDraft,
) -> Result<(TemplateVersion, bool)> {
    let base = match draft.version {
        Some(number) => Some(
            TemplateVersion::find(tx.conn, id, number)?
                .ok_or_else(|| Code::InvalidRequest.at("version", "does not exist"))?,
        ),
        None => tx.catalog.active_version(id).ok().cloned(),
    };
    let steps = Json(next_steps(draft, base.as_ref().map(|base| &base.steps.0))?);
    let input_schema = match &draft.input_schema {
        Some(Value::Null) => None,
        Some(schema) => Some(Json(
            InputSchema::accept(schema.clone()).map_err(|invalid| Code::InvalidTemplate.of(invalid))?,
        )),
        None => base.as_ref().and_then(|base| base.input_schema.clone()),
    };
    let (template_id, version) = (id.clone(), TemplateVersion::next_number(tx.conn, id)?);
    let (created_by, created_at) = (tx.actor.name().to_owned(), tx.now);
    let next = TemplateVersion { template_id, version, input_schema, steps, created_by, created_at };
    Ok(base.filter(|base| base.does_the_same_as(&next)).map_or((next, true), |same| (same, false)))
}
