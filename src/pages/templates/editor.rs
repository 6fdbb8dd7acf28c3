//! The template editor. Each button posts the whole form, which is drawn again with the change.

use super::cards::{CardBuilder, StepCardList};
use super::draft::{InputsDraft, TemplateForm, open_name};
use super::input_rows::{INPUT_TYPES, InputRow};
use super::previews::{self, ExamplePanel};
use super::{placeholders, refusals, step_tree};
use crate::domain::steps::{ON_FAILURE, STEPS};
use crate::domain::validate;
use crate::explain::example::{ExampleChoice, TemplateExamples};
use crate::manage::templates::{self, StepResources, TemplateDraft, TemplateView};
use crate::pages::editing::EditorForm;
use crate::pages::editing::picker::PICK;
use crate::pages::endpoints::led_teams;
use crate::pages::prelude::*;

#[derive(Template)]
#[template(path = "templates/editor.html")]
struct TemplateEditorPage<'a> {
    shell: Shell,
    form: &'a EditorForm,
    inputs: &'a InputsDraft,
    example: ExamplePanel,
    steps: StepCardList,
    on_failure: StepCardList,
    /// This is `None` for a new template.
    template: Option<&'a TemplateView>,
    teams: &'a [(TeamId, String)],
}

impl TemplateEditorPage<'_> {
    fn action(&self) -> String {
        self.template
            .map_or("/templates/new".to_owned(), |template| format!("/templates/{}/edit", template.id))
    }

    /// Only an admin may make a template that has no team.
    fn global_choice(&self) -> &'static str {
        if self.shell.admin { "Every team" } else { "" }
    }

    fn has_focus(&self, id: impl AsRef<str>) -> bool {
        self.form.has_focus(id.as_ref())
    }

    fn error(&self, at: &str, member: &str) -> String {
        self.form.error(&format!("{at}.{member}"))
    }

    fn is_open(&self, at: &str) -> bool {
        self.form.checked(&open_name(at))
            || self.has_focus(format!("{at}.name"))
            || !self.form.error(at).is_empty()
    }

    fn input_summary(&self, input: &InputRow) -> String {
        let kind = INPUT_TYPES.iter().find(|(kind, _)| *kind == input.kind).map_or("", |(_, words)| words);
        let parts = [kind, if input.required { "Required" } else { "" }, &input.description];
        parts.into_iter().filter(|part| !part.is_empty()).collect::<Vec<_>>().join(" · ")
    }

    /// The refusal, unless a control shows it.
    fn summary(&self) -> String {
        self.form.error_besides(&["name", "description", "inputSchema", "inputs", STEPS, ON_FAILURE])
    }
}

/// The template being edited, the teams that may own a new one, and what their steps can use.
struct TemplateEditor<'a> {
    req: &'a PageRequest,
    template: Option<TemplateView>,
    teams: Vec<(TeamId, String)>,
    resources: StepResources,
}

impl<'a> TemplateEditor<'a> {
    async fn for_new(req: &'a PageRequest) -> Result<Self> {
        let teams = led_teams(req).await?;
        if teams.is_empty() && !req.actor.admin {
            return Err(Code::Forbidden.because("Only an admin or a team's lead may make a template."));
        }
        let is_global = req.actor.admin && req.form.all("teamId") == [""];
        let named = teams.iter().find(|(id, _)| id.as_str() == req.form.text("teamId"));
        let team = named.or(teams.first()).filter(|_| !is_global).map(|(id, _)| id.clone());
        Ok(Self { req, template: None, resources: templates::resources(&req.caller, team).await?, teams })
    }

    async fn for_saved(req: &'a PageRequest) -> Result<Self> {
        let template = templates::get(&req.caller, req.id()?).await?;
        let access = if template.can_manage { Access::Manage } else { Access::Read };
        access.require(Access::Manage, "template")?;
        let resources = templates::resources(&req.caller, template.team_id.clone()).await?;
        Ok(Self { req, template: Some(template), teams: Vec::new(), resources })
    }

    async fn examples(&self) -> Result<(TemplateExamples, ExampleChoice)> {
        let team = self.resources.team.as_ref().map(|(id, _)| id.clone());
        previews::examples(self.req, team, self.template.as_ref().map(|saved| saved.id.clone())).await
    }

    async fn draw(&self, draft: &TemplateForm) -> Reply {
        let (req, form, all) = (self.req, &draft.form, draft.nodes());
        let ((examples, choice), shell) = (self.examples().await?, req.shell(Section::Templates));
        let previewer =
            &previews::previewer(draft, examples.chosen.as_ref(), req.engine.app_state.clock.now());
        let builder =
            CardBuilder { form, resources: &self.resources, all: &all, admin: req.actor.admin, previewer };
        let view = TemplateEditorPage {
            example: ExamplePanel::new(&examples, &choice, &shell),
            shell,
            steps: builder.cards(STEPS, &step_tree::nodes(form, STEPS)),
            on_failure: builder.cards(ON_FAILURE, &step_tree::nodes(form, ON_FAILURE)),
            inputs: &draft.inputs,
            template: self.template.as_ref(),
            teams: &self.teams,
            form,
        };
        in_place::with_form(req, form, view)
    }

    async fn save(&self, TemplateForm { form, inputs }: &TemplateForm) -> Result<TemplateView> {
        let (caller, nodes) = (&self.req.caller, step_tree::nodes(form, STEPS));
        // Rows that nobody touched leave the schema as it was spelled, so that no new version comes of it.
        let saved_inputs = self.template.as_ref().map(|saved| InputsDraft::of(saved.input_schema.as_ref()));
        let draft = TemplateDraft {
            name: Some(validate::name("name", form.text("name"))?),
            description: Some(form.text("description").to_owned()),
            team_id: form.optional("teamId")?,
            input_schema: if saved_inputs.as_ref() == Some(inputs) { None } else { Some(inputs.schema()?) },
            steps: Some(step_tree::read(form, &nodes)?),
            on_failure: Some(step_tree::read(form, &step_tree::nodes(form, ON_FAILURE))?),
            ..TemplateDraft::default()
        };
        if nodes.is_empty() {
            return Err(Code::InvalidTemplate.at(STEPS, "add at least one step"));
        }
        let saved = match &self.template {
            Some(template) => templates::update(caller, template.id.clone(), draft).await,
            None => templates::create(caller, draft).await,
        };
        saved.map_err(|problem| refusals::place_at_control(form, &step_tree::roots(form), problem))
    }

    async fn submit(&self) -> Reply {
        let (form, mut draft) = (&self.req.form, TemplateForm::read(&self.req.form)?);
        let outcome = match (form.text("do"), form.text(PICK)) {
            ("save", _) => match self.save(&draft).await {
                Ok(TemplateView { id, name, version, .. }) => {
                    let notice = format!("Saved {name}. New runs use version {version}.");
                    return self.req.done(format!("/templates/{id}"), notice);
                }
                Err(problem) => Err(problem),
            },
            (_, "") => draft.press(),
            (_, control) => {
                let example = self.examples().await?.0.chosen;
                return page(placeholders::picker(
                    &draft,
                    &self.resources,
                    example.as_ref(),
                    control,
                    self.req,
                ));
            }
        };
        if let Err(problem) = outcome {
            draft.form.refuse(fixable(problem)?);
        }
        self.draw(&draft).await
    }
}

/// Opens the editor empty, or on a copy of the template that `from` names.
pub async fn new(req: PageRequest) -> Reply {
    let (editor, mut draft) = (TemplateEditor::for_new(&req).await?, TemplateForm::default());
    if let Some(id) = req.form.optional("from")? {
        let original = templates::get(&req.caller, id).await?;
        let number = req.form.whole_number("version")?.unwrap_or(original.version);
        let version = templates::version(&req.caller, original.id, number).await?;
        let name = format!("{} copy", original.name);
        draft = TemplateForm::of(&name, &original.description, version.input_schema.as_ref(), &version.steps);
        let has_blanks = !original.can_manage && draft.blank_masks();
        draft.form.set("blanked", has_blanks);
    }
    draft.form.set("teamId", editor.resources.team.as_ref().map_or("", |(id, _)| id.as_str()));
    editor.draw(&draft).await
}

pub async fn create(req: PageRequest) -> Reply {
    TemplateEditor::for_new(&req).await?.submit().await
}

pub async fn edit(req: PageRequest) -> Reply {
    let editor = TemplateEditor::for_saved(&req).await?;
    let draft = editor.template.as_ref().map_or_else(TemplateForm::default, |saved| {
        TemplateForm::of(&saved.name, &saved.description, saved.input_schema.as_ref(), &saved.steps)
    });
    editor.draw(&draft).await
}

pub async fn update(req: PageRequest) -> Reply {
    TemplateEditor::for_saved(&req).await?.submit().await
}
