//! The list of templates, and one template's page.

use std::collections::BTreeSet;

use super::changes::{self, ChangeKind, VersionChange};
use super::input_rows::value_text;
use super::step_summary::StepSummaryList;
use crate::domain::schema::{DeclaredInput, InputKind, InputSchema};
use crate::domain::settings::Setting;
use crate::domain::text::either;
use crate::manage::templates::{self, TemplateDraft, TemplateView, VersionView};
use crate::pages::endpoints::kinds::EndpointDisplay;
use crate::pages::endpoints::{is_on, led_teams};
use crate::pages::prelude::*;
use crate::store::ledger::Page;

const VERSIONS_A_PAGE: usize = 10;

#[derive(Template)]
#[template(path = "templates/list.html")]
struct TemplateListPage {
    shell: Shell,
    templates: Page<TemplateView>,
    is_first: bool,
    can_add: bool,
}

impl TemplateListPage {
    fn contents(&self, template: &TemplateView) -> String {
        let steps = counted(template.steps.placed().len() as i64, "step");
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
    steps: StepSummaryList,
    on_failure: StepSummaryList,
    /// For a version that the address names: another version, and how this one differs from it.
    compared: Option<(i32, Vec<VersionChange>)>,
    /// The versions, each with a summary of what it changed.
    versions: Page<(VersionView, String)>,
    can_copy: bool,
    /// Whether a setting requires signed calls, whatever the webhook's own switch says.
    policy: bool,
}

impl TemplatePage {
    fn inputs(&self) -> Vec<DeclaredInput> {
        self.shown.input_schema.as_ref().map(InputSchema::declared).unwrap_or_default()
    }

    fn type_of(&self, input: &DeclaredInput) -> String {
        match &input.kind {
            InputKind::Text => "Text".to_owned(),
            InputKind::Integer => "Whole number".to_owned(),
            InputKind::Number => "Number".to_owned(),
            InputKind::Boolean => "Yes or no".to_owned(),
            InputKind::Choice(choices) => either(choices.iter().map(value_text)),
            InputKind::List => "List of texts".to_owned(),
            InputKind::Json => "JSON".to_owned(),
        }
    }

    fn default_of(&self, input: &DeclaredInput) -> String {
        input.default.as_ref().map(value_text).unwrap_or_default()
    }

    fn tone_of(&self, change: &VersionChange) -> &'static str {
        match change.verb {
            ChangeKind::Added => "good",
            ChangeKind::Changed => "warn",
            ChangeKind::Removed => "bad",
        }
    }

    /// The versions that the shown one can be compared with.
    fn others(&self) -> Vec<(i32, String)> {
        let listed = self.versions.items.iter().map(|(version, _)| version.version);
        let named = [self.template.version, self.shown.version - 1]
            .into_iter()
            .chain(self.compared.as_ref().map(|(other, _)| *other));
        let numbers: BTreeSet<i32> =
            listed.chain(named).filter(|number| *number > 0 && *number != self.shown.version).collect();
        let in_use = |number| if number == self.template.version { " (in use)" } else { "" };
        numbers
            .into_iter()
            .rev()
            .map(|number| (number, format!("version {number}{}", in_use(number))))
            .collect()
    }
}

async fn can_add(req: &PageRequest) -> Result<bool> {
    Ok(req.actor.admin || !led_teams(req).await?.is_empty())
}

async fn history(req: &PageRequest, id: &TemplateId) -> Result<Page<(VersionView, String)>> {
    // One more version is read than is listed, to compare the oldest with.
    let window = PageOptions { limit: VERSIONS_A_PAGE + 1, ..req.window()? };
    let found = templates::versions(&req.caller, id.clone(), window).await?.items;
    let described = |(index, version): (usize, &VersionView)| {
        let changed = found.get(index + 1).map(|before| changes::summary(&changes::between(before, version)));
        (version.clone(), changed.unwrap_or_default())
    };
    Ok(Page {
        items: found.iter().enumerate().take(VERSIONS_A_PAGE).map(described).collect(),
        next: found.get(VERSIONS_A_PAGE).map(|older| (older.version + 1).to_string()),
    })
}

pub async fn list(req: PageRequest) -> Reply {
    let window = req.window()?;
    page(TemplateListPage {
        is_first: window.cursor.is_none(),
        templates: templates::list(&req.caller, window).await?,
        can_add: can_add(&req).await?,
        shell: req.shell(Section::Templates),
    })
}

pub async fn show(req: PageRequest) -> Reply {
    let (caller, id) = (&req.caller, req.id::<TemplateId>()?);
    let template = templates::get(caller, id.clone()).await?;
    let named: Option<i32> = req.form.whole_number("version")?;
    let shown = templates::version(caller, id.clone(), named.unwrap_or(template.version)).await?;
    let usual = if shown.version > 1 { shown.version - 1 } else { template.version };
    let other = req.form.whole_number("against")?.or(named.map(|_| usual));
    let compared = match other.filter(|other| *other != shown.version) {
        Some(other) => {
            Some((other, changes::between(&templates::version(caller, id.clone(), other).await?, &shown)))
        }
        None => None,
    };
    let sees_policy = template.can_manage || template.team_id.is_some();
    let policy =
        sees_policy && is_on(&req, Setting::RequireWebhookSignature, template.team_id.clone()).await?;
    page(TemplatePage {
        steps: StepSummaryList::of(&json!(shown.steps.list()), false),
        on_failure: StepSummaryList::of(&json!(shown.steps.on_failure()), false),
        versions: history(&req, &id).await?,
        can_copy: can_add(&req).await?,
        shell: req.shell(Section::Templates),
        template,
        shown,
        compared,
        policy,
    })
}

pub async fn switch(req: PageRequest) -> Reply {
    let draft = TemplateDraft { active: Some(req.form.checked("active")), ..TemplateDraft::default() };
    let TemplateView { id, name, active, .. } = templates::update(&req.caller, req.id()?, draft).await?;
    req.done(
        format!("/templates/{id}"),
        format!("{name} is now {}.", if active { "active" } else { "inactive" }),
    )
}

pub async fn go_back(req: PageRequest) -> Reply {
    let id = templates::get(&req.caller, req.id()?).await?.id;
    let draft = TemplateDraft { version: Some(req.form.required("version")?), ..TemplateDraft::default() };
    let version = templates::update(&req.caller, id.clone(), draft).await?.version;
    req.done(format!("/templates/{id}"), format!("New runs use version {version}."))
}
