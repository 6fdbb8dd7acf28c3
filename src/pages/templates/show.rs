//! The list of templates, and one template's page.

use askama::Template;

use super::input_rows::written;
use super::pretty;
use crate::domain::ids::TemplateId;
use crate::domain::problem::Problem;
use crate::domain::schema::{Declared, InputKind, InputSchema};
use crate::domain::settings::Setting;
use crate::domain::steps::Action;
use crate::domain::text::{counted, either};
use crate::manage::templates::{self, TemplateDraft, TemplateView, VersionView};
use crate::pages::endpoints::kinds::Described;
use crate::pages::endpoints::{is_on, led_teams};
use crate::pages::shell::{Section, Shell};
use crate::pages::visit::{Reply, Visit, page};
use crate::store::ledger::{Page, Window};

const VERSIONS_A_PAGE: usize = 10;

#[derive(Template)]
#[template(path = "templates/list.html")]
struct ListPage {
    shell: Shell,
    templates: Page<TemplateView>,
    is_first: bool,
    can_add: bool,
}

impl ListPage {
    fn contents(&self, template: &TemplateView) -> String {
        let steps = counted(template.steps.list().len() as i64, "step");
        match template.input_schema.as_ref().map(|schema| schema.declared().len()) {
            Some(inputs @ 1..) => format!("{steps}, {}", counted(inputs as i64, "input")),
            _ => steps,
        }
    }
}

#[derive(Template)]
#[template(path = "templates/show.html")]
struct TemplatePage {
    shell: Shell,
    template: TemplateView,
    /// The active version, unless the address names another.
    shown: VersionView,
    versions: Page<VersionView>,
    /// Whether a setting requires signed calls, whatever the webhook's own switch says.
    policy: bool,
}

impl TemplatePage {
    fn inputs(&self) -> Vec<Declared> {
        self.shown.input_schema.as_ref().map(InputSchema::declared).unwrap_or_default()
    }

    fn type_of(&self, input: &Declared) -> String {
        match &input.kind {
            InputKind::Text => "Text".to_owned(),
            InputKind::Integer => "Whole number".to_owned(),
            InputKind::Number => "Number".to_owned(),
            InputKind::Boolean => "Yes or no".to_owned(),
            InputKind::Choice(choices) => either(choices.iter().map(written)),
            InputKind::List => "List of texts".to_owned(),
            InputKind::Json => "JSON".to_owned(),
        }
    }

    fn default_of(&self, input: &Declared) -> String {
        input.default.as_ref().map(written).unwrap_or_default()
    }

    fn json(&self, body: &serde_json::Value) -> String {
        pretty(body)
    }
}

pub async fn list(visit: Visit) -> Reply {
    let window = visit.window()?;
    page(ListPage {
        is_first: window.cursor.is_none(),
        templates: templates::list(&visit.desk, window).await?,
        can_add: visit.actor.admin || !led_teams(&visit).await?.is_empty(),
        shell: visit.shell(Section::Templates),
    })
}

pub async fn show(visit: Visit) -> Reply {
    let (desk, id) = (&visit.desk, visit.id::<TemplateId>()?);
    let template = templates::get(desk, id.clone()).await?;
    let number: i32 = visit.form.whole_number("version")?.unwrap_or(template.version);
    let just_that = Window { cursor: Some(number.saturating_add(1).to_string()), limit: 1 };
    let shown = templates::versions(desk, id.clone(), just_that).await?.items.pop();
    let shown = shown.filter(|shown| shown.version == number).ok_or_else(|| Problem::not_found("version"))?;
    let versions =
        templates::versions(desk, id, Window { limit: VERSIONS_A_PAGE, ..visit.window()? }).await?;
    let sees_policy = template.can_manage || template.team_id.is_some();
    let policy =
        sees_policy && is_on(&visit, Setting::RequireWebhookSignature, template.team_id.clone()).await?;
    page(TemplatePage { shell: visit.shell(Section::Templates), template, shown, versions, policy })
}

pub async fn switch(visit: Visit) -> Reply {
    let draft = TemplateDraft { active: Some(visit.form.checked("active")), ..TemplateDraft::default() };
    let TemplateView { id, name, active, .. } = templates::update(&visit.desk, visit.id()?, draft).await?;
    visit.done(
        format!("/templates/{id}"),
        format!("{name} is now {}.", if active { "active" } else { "inactive" }),
    )
}

pub async fn go_back(visit: Visit) -> Reply {
    let id = templates::get(&visit.desk, visit.id()?).await?.id;
    let draft = TemplateDraft { version: Some(visit.form.required("version")?), ..TemplateDraft::default() };
    let version = templates::update(&visit.desk, id.clone(), draft).await?.version;
    visit.done(format!("/templates/{id}"), format!("New runs use version {version}."))
}
