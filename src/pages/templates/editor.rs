//! The template editor. Each button posts the whole form, which is drawn again with the change.

use askama::Template;

use super::draft::Parts;
use super::input_rows::INPUT_TYPES;
use crate::domain::ids::TeamId;
use crate::domain::problem::{Code, Problem};
use crate::domain::steps::{Method, StepKind};
use crate::manage::templates::{self, TemplateDraft, TemplateView};
use crate::pages::endpoints::led_teams;
use crate::pages::form::Form;
use crate::pages::in_place;
use crate::pages::shell::{Section, Shell};
use crate::pages::visit::{Reply, Visit, fixable};
use crate::policy::permissions::Access;

#[derive(Template)]
#[template(path = "templates/editor.html")]
struct EditorPage<'a> {
    shell: Shell,
    form: &'a Form,
    parts: &'a Parts,
    /// `None` while it is being made.
    template: Option<&'a TemplateView>,
    teams: Vec<(TeamId, String)>,
}

impl EditorPage<'_> {
    fn action(&self) -> String {
        self.template
            .map_or("/templates/new".to_owned(), |template| format!("/templates/{}/edit", template.id))
    }

    /// Only an admin may make a template that has no team.
    fn global_choice(&self) -> &'static str {
        if self.shell.admin { "Every team" } else { "" }
    }

    fn methods(&self) -> Vec<(Method, Method)> {
        Method::ALL.iter().map(|&method| (method, method)).collect()
    }

    fn has_focus(&self, id: impl AsRef<str>) -> bool {
        self.parts.focus == id.as_ref()
    }

    fn error(&self, at: &str, member: &str) -> String {
        self.form.error(&format!("{at}.{member}"))
    }

    /// The refusal for the top of the page, with steps and inputs counted as their cards are.
    fn summary(&self) -> String {
        let field =
            self.form.problem.as_ref().and_then(|problem| problem.field.as_deref()).unwrap_or_default();
        let card = [("steps[", "Step"), ("inputs[", "Input")].into_iter().find_map(|(list, noun)| {
            let (index, member) = field.strip_prefix(list)?.split_once(']')?;
            Some(format!("{noun} {}{}", index.parse::<usize>().ok()? + 1, member.replacen('.', ", ", 1)))
        });
        match card {
            Some(card) => format!("{card}: {}", self.form.error(field)),
            None => self.form.error_besides(&["name", "description", "inputSchema"]),
        }
    }
}

async fn draw(visit: &Visit, form: &Form, parts: &Parts, template: Option<&TemplateView>) -> Reply {
    let teams = led_teams(visit).await?;
    if template.is_none() && teams.is_empty() && !visit.actor.admin {
        return Err(Code::Forbidden.because("Only an admin or a team's lead may make a template."));
    }
    in_place::with_form(
        visit,
        form,
        EditorPage { shell: visit.shell(Section::Templates), form, parts, template, teams },
    )
}

async fn managed(visit: &Visit) -> Result<TemplateView, Problem> {
    let template = templates::get(&visit.desk, visit.id()?).await?;
    let access = if template.can_manage { Access::Manage } else { Access::Read };
    access.require(Access::Manage, "template").map(|()| template)
}

async fn save(
    visit: &Visit,
    parts: &Parts,
    template: Option<&TemplateView>,
) -> Result<TemplateView, Problem> {
    let form = &visit.form;
    // A form is read up to a number of fields, and one cut short there must not be saved without its end.
    if !form.checked("complete") {
        return Err(
            Code::InvalidRequest.because("The template has too many fields for the editor; use the API.")
        );
    }
    // Rows that nobody touched leave the schema as it was spelled, so that no new version comes of it.
    let untouched = template.map(Parts::of).is_some_and(|saved| {
        saved.schema_json.is_none() && parts.schema_json.is_none() && saved.inputs == parts.inputs
    });
    let draft = TemplateDraft {
        name: Some(form.text("name").to_owned()),
        description: Some(form.text("description").to_owned()),
        team_id: form.optional("teamId")?,
        input_schema: if untouched { None } else { Some(parts.schema()?) },
        steps: Some(parts.steps()?),
        ..TemplateDraft::default()
    };
    match template {
        Some(template) => templates::update(&visit.desk, template.id.clone(), draft).await,
        None => templates::create(&visit.desk, draft).await,
    }
}

async fn submit(visit: &Visit, template: Option<&TemplateView>) -> Reply {
    let (form, mut parts) = (&visit.form, Parts::read(&visit.form));
    let problem = match form.text("press") {
        "" => match save(visit, &parts, template).await {
            Ok(TemplateView { id, name, version, .. }) => {
                return visit.done(
                    format!("/templates/{id}"),
                    format!("Saved {name}. New runs use version {version}."),
                );
            }
            Err(problem) => fixable(problem)?,
        },
        button => match parts.press(button) {
            Ok(()) => return draw(visit, form, &parts, template).await,
            Err(invalid) => invalid.into(),
        },
    };
    draw(visit, &form.refused(problem), &parts, template).await
}

pub async fn new(visit: Visit) -> Reply {
    let first = led_teams(&visit).await?.first().map(|(id, _)| id.clone());
    let team = visit.form.optional("teamId")?.or(first).map(|id: TeamId| ("teamId", id.to_string()));
    draw(&visit, &Form::from_iter(team), &Parts::starter(), None).await
}

pub async fn create(visit: Visit) -> Reply {
    submit(&visit, None).await
}

pub async fn edit(visit: Visit) -> Reply {
    let template = managed(&visit).await?;
    let form = Form::from_iter([("name", &template.name), ("description", &template.description)]);
    draw(&visit, &form, &Parts::of(&template), Some(&template)).await
}

pub async fn update(visit: Visit) -> Reply {
    submit(&visit, Some(&managed(&visit).await?)).await
}
