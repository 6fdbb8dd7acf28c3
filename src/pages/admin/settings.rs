//! Settings: what holds for everyone, an organization or a team, and where each value comes from.

use askama::Template;
use serde_json::{Value, json};

use super::organizations;
use crate::domain::problem::Problem;
use crate::domain::settings::{Setting, Shape};
use crate::domain::text::plain;
use crate::manage::settings::{self, SettingDraft, SettingScope, SettingView};
use crate::manage::teams;
use crate::pages::access::next_path;
use crate::pages::form::Form;
use crate::pages::listing::{Choices, sorted};
use crate::pages::shell::{Section, Shell};
use crate::pages::visit::{Reply, Visit, fixable, page, refused};
use crate::policy::settings::Origin;
use crate::store::ledger::Window;

#[derive(Template)]
#[template(path = "admin/settings.html", blocks = ["rows"])]
struct SettingsPage {
    shell: Shell,
    scope: SettingScope,
    organizations: Choices,
    teams: Choices,
    settings: Vec<SettingView>,
    /// The setting that this request saved or was refused for, and what was typed.
    touched: Option<(Setting, Form)>,
}

/// Links name a team or an organization as the API does. The picker is one select, so it sends either id as `scope`.
fn scope(form: &Form) -> Result<SettingScope, Problem> {
    let (team, organization) = match form.text("scope") {
        "" => ("teamId", "organizationId"),
        picked if picked.starts_with("org_") => ("teamId", "scope"),
        _ => ("scope", "organizationId"),
    };
    Ok(SettingScope { team_id: form.optional(team)?, organization_id: form.optional(organization)? })
}

fn scope_id(scope: &SettingScope) -> &str {
    let team = scope.team_id.as_ref().map(|id| id.as_str());
    team.or(scope.organization_id.as_ref().map(|id| id.as_str())).unwrap_or_default()
}

fn url(scope: &SettingScope) -> String {
    match scope_id(scope) {
        "" => "/admin/settings".to_owned(),
        id => format!("/admin/settings?scope={id}"),
    }
}

/// The value as its control holds it.
fn as_typed(value: &Value) -> String {
    match value {
        Value::Array(ranges) => ranges.iter().map(plain).collect::<Vec<_>>().join("\n"),
        other => plain(other),
    }
}

pub fn in_words(value: &Value) -> String {
    match value {
        Value::Bool(true) => "On".to_owned(),
        Value::Bool(false) => "Off".to_owned(),
        Value::Null => "No limit".to_owned(),
        Value::Array(ranges) if ranges.is_empty() => "None".to_owned(),
        other => as_typed(other).replace('\n', ", "),
    }
}

pub fn origin_in_words(setting: &SettingView) -> &'static str {
    match setting.origin {
        Origin::Team => "Set for this team",
        Origin::Organization => "Set for the organization",
        Origin::Global => "Set for everyone",
        Origin::Default => "Default",
    }
}

impl SettingsPage {
    async fn load(visit: &Visit, touched: Option<(Setting, Form)>) -> Result<Self, Problem> {
        visit.actor.require_admin()?;
        let scope = scope(&visit.form)?;
        let mut settings = settings::effective(&visit.desk, scope.clone()).await?;
        if let Some((key, _)) = touched.as_ref().filter(|_| visit.is_partial()) {
            settings.retain(|setting| setting.key == *key);
        }
        let teams = teams::list(&visit.desk, Window::WHOLE).await?.items.into_iter();
        Ok(Self {
            teams: sorted(
                teams
                    .map(|team| (team.id.to_string(), format!("{} · {}", team.name, team.organization_name))),
            ),
            organizations: organizations::choices(visit).await?,
            shell: visit.shell(Section::Settings),
            scope,
            settings,
            touched,
        })
    }

    fn level(&self) -> Origin {
        match &self.scope {
            SettingScope { team_id: Some(_), .. } => Origin::Team,
            SettingScope { organization_id: Some(_), .. } => Origin::Organization,
            _ => Origin::Global,
        }
    }

    fn is_editable(&self, setting: &SettingView) -> bool {
        setting.key.definition().scoped || self.level() == Origin::Global
    }

    fn form_of(&self, setting: &SettingView) -> Option<&Form> {
        self.touched.as_ref().filter(|(key, _)| *key == setting.key).map(|(_, form)| form)
    }

    fn typed(&self, setting: &SettingView) -> String {
        let refused = self.form_of(setting).filter(|form| form.problem.is_some());
        refused.map_or_else(|| as_typed(&setting.value), |form| form.text("value").to_owned())
    }

    fn error(&self, setting: &SettingView) -> String {
        self.form_of(setting)
            .map(|form| form.error("value") + &form.error_besides(&["value"]))
            .unwrap_or_default()
    }
}

pub async fn show(visit: Visit) -> Reply {
    page(SettingsPage::load(&visit, None).await?)
}

fn read_value(key: Setting, form: &Form) -> Result<Value, Problem> {
    Ok(match key.definition().shape {
        Shape::Switch { .. } => json!(form.checked("value")),
        Shape::Number { .. } => json!(form.whole_number::<i64>("value")?),
        Shape::Networks | Shape::Names => json!(form.list("value")),
        Shape::Name => json!(form.text("value")),
        Shape::Prices => serde_json::from_str(form.text("value")).unwrap_or_default(),
    })
}

async fn put(visit: &Visit, key: Setting, value: Value) -> Result<SettingView, Problem> {
    let SettingScope { team_id, organization_id } = scope(&visit.form)?;
    settings::put(&visit.desk, key, SettingDraft { value: Some(value), team_id, organization_id }).await
}

fn now_holds(setting: &SettingView) -> String {
    format!("{}: {}. {}.", setting.key.definition().title, in_words(&setting.value), origin_in_words(setting))
}

/// htmx gets the one row back, so that what is being typed in the others stays.
async fn answer(visit: &Visit, key: Setting, changed: Result<SettingView, Problem>) -> Reply {
    match (changed, visit.is_partial()) {
        (Ok(setting), false) => visit.done(url(&scope(&visit.form)?), now_holds(&setting)),
        (Ok(_), true) => page(SettingsPage::load(visit, Some((key, Form::default()))).await?.as_rows()),
        (Err(problem), partial) => {
            let again = SettingsPage::load(visit, Some((key, visit.form.refused(fixable(problem)?)))).await?;
            if partial { refused(again.as_rows()) } else { refused(again) }
        }
    }
}

pub async fn save(visit: Visit) -> Reply {
    let key = visit.part("key")?;
    let saved = async { put(&visit, key, read_value(key, &visit.form)?).await }.await;
    answer(&visit, key, saved).await
}

pub async fn reset(visit: Visit) -> Reply {
    let key = visit.part("key")?;
    answer(&visit, key, settings::reset(&visit.desk, key, scope(&visit.form)?).await).await
}

/// The switch that other pages offer an admin, which leads back to them.
pub async fn enable(visit: Visit) -> Reply {
    let setting = put(&visit, visit.part("key")?, json!(true)).await?;
    let here = url(&scope(&visit.form)?);
    visit.done(next_path(&visit.form).unwrap_or(&here), now_holds(&setting))
}
