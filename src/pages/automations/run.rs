//! The Run button and its form.

use super::tester::pasted_payload;
use crate::domain::inputs::{ALWAYS_FILLED, Inputs};
use crate::domain::outcome::Outcome;
use crate::domain::schema::{DeclaredInput, InputKind, InputSchema};
use crate::domain::sources::Facts;
use crate::engine::DecisionReceipt;
use crate::manage::automations::{self, AutomationDefinition, AutomationView, ChoiceQuery, RunRequest};
use crate::manage::templates::{self, TemplateView};
use crate::pages::editing::{Control, EditorForm, Widget, inputs};
use crate::pages::prelude::*;

#[derive(Template)]
#[template(path = "automations/run.html", blocks = ["form"])]
struct RunFormPage {
    shell: Shell,
    item: AutomationView,
    dialog: bool,
    /// This is made when the form is first rendered, so that sending it twice starts one run.
    key: String,
    controls: Vec<Control>,
    error: String,
}

/// An automation and its template, from which the Run form is built and read.
struct RunForm {
    automation: AutomationView,
    template: TemplateView,
    /// The template's options, narrowed to what the owner is granted.
    offered: Vec<DeclaredInput>,
}

impl RunForm {
    async fn find(req: &PageRequest) -> Result<Self> {
        let automation = automations::get(&req.caller, req.id()?).await?;
        if automation.can_manage { Access::Manage } else { Access::Read }
            .require(Access::Manage, "automation")?;
        let template = templates::get(&req.caller, automation.definition.template_id.clone()).await?;
        let AutomationDefinition { connection_id, team_id, .. } = automation.definition.clone();
        let choices =
            automations::template_choices(&req.caller, ChoiceQuery { connection_id, team_id, source: None });
        let choice = choices.await?.into_iter().find(|choice| choice.id == template.id);
        Ok(Self { automation, template, offered: choice.map(|choice| choice.options).unwrap_or_default() })
    }

    /// What a person can give, with the automation's options as the defaults.
    fn inputs(&self) -> Vec<DeclaredInput> {
        let mut inputs: Vec<DeclaredInput> =
            self.template.input_schema.iter().flat_map(InputSchema::declared).collect();
        inputs.retain(|input| input.key != "connectionId");
        if !inputs.iter().any(|input| input.key == "description") {
            inputs.push(DeclaredInput {
                read_only: false,
                key: "description".to_owned(),
                title: "Description".to_owned(),
                description: Some("What this run is for. Left empty, it says who pressed Run.".to_owned()),
                kind: InputKind::Text,
                default: None,
                required: false,
            });
        }
        for input in &mut inputs {
            if let Some(narrowed) = self.offered.iter().find(|choice| choice.key == input.key) {
                *input = narrowed.clone();
            }
            input.default =
                self.automation.definition.inputs.get(&input.key).cloned().or(input.default.take());
            if ALWAYS_FILLED.contains(&input.key.as_str()) {
                (input.required, input.default) = (false, None);
            }
            if input.key == "description" && self.automation.definition.prompt.is_some() {
                input.description =
                    Some("What this run is for, in place of the trigger's prompt.".to_owned());
            }
        }
        inputs
    }

    /// Whether the prompt has blanks that only a sender's call fills.
    fn prompt_needs_call(&self) -> bool {
        let mut paths = self.automation.definition.prompt.iter().flat_map(|prompt| prompt.paths());
        paths.any(|path| !matches!(path.root.as_str(), "now" | "today"))
    }

    fn reads_payload(&self) -> bool {
        self.prompt_needs_call() || self.template.steps.paths().iter().any(|path| path.root == "payload")
    }

    /// Checks the inputs here too, so that a mistake is shown at its field and not recorded as a failure to start.
    fn request(&self, form: &EditorForm) -> Result<RunRequest> {
        let (mut given, mut whole) = (Inputs::new(), self.automation.definition.inputs.clone());
        for input in self.inputs() {
            let value = inputs::read(form, &input, None)?;
            let is_declared =
                self.template.input_schema.as_ref().is_some_and(|schema| schema.declares(&input.key));
            whole.extend(
                value
                    .clone()
                    .or(input.default)
                    .filter(|_| is_declared)
                    .map(|value| (input.key.clone(), value)),
            );
            given.extend(value.map(|value| (input.key, value)));
        }
        if let Some(schema) = &self.template.input_schema {
            let checked = schema.validate(&whole.into(), |key| ALWAYS_FILLED.contains(&key));
            checked.map_err(|invalid| Code::InvalidInputs.of(invalid))?;
        }
        let payload = pasted_payload(form, "payload")?;
        if self.prompt_needs_call() && payload.is_none() && !given.contains_key("description") {
            let fix = "describe the run, or paste a payload to fill the prompt from";
            return Err(Code::InvalidInputs.at("inputs.description", fix));
        }
        Ok(RunRequest { cause: None, inputs: given, payload })
    }

    async fn start(&self, req: &PageRequest, form: &EditorForm) -> Result<DecisionReceipt> {
        let (id, key) = (self.automation.id.clone(), form.text("key"));
        let receipt =
            automations::run(&req.caller, id, Facts::Manual, self.request(form)?, Some(key)).await?;
        let why = receipt.passed_over.map_or("Nothing was decided.".to_owned(), |(_, reason)| reason);
        receipt.decisions.into_iter().next().ok_or_else(|| Code::Conflict.because(why))
    }

    fn draw(self, req: &PageRequest, form: &EditorForm) -> Reply {
        let mut controls: Vec<Control> =
            self.inputs().iter().map(|input| inputs::control(form, input, None)).collect();
        if self.reads_payload() {
            let help = "Optional. Paste a delivery's body to stand in for the event.";
            controls.push(Control::new(form, "payload", "Payload", Widget::CodeArea).help(help));
        }
        let view = RunFormPage {
            shell: req.shell(Section::Automations),
            item: self.automation,
            dialog: req.is_partial(),
            key: form.text_or("key", &hex::encode(rand::random::<[u8; 12]>())),
            error: form.unplaced_error(),
            controls,
        };
        if view.dialog { form.reply(view.as_form()) } else { form.reply(view) }
    }
}

pub async fn open(req: PageRequest) -> Reply {
    RunForm::find(&req).await?.draw(&req, &EditorForm::default())
}

pub async fn submit(req: PageRequest) -> Reply {
    let (run_form, mut form) = (RunForm::find(&req).await?, EditorForm::new(&req.form));
    match run_form.start(&req, &form).await {
        Ok(DecisionReceipt { run_id: Some(run), .. }) => req.redirect(format!("/runs/{run}")),
        Ok(DecisionReceipt { id, outcome: Outcome::Held, .. }) => req.done(
            format!("/admin/decisions/{id}"),
            "The run is held, and starts by itself once nothing stands in its way.",
        ),
        Ok(DecisionReceipt { id, .. }) => req.done(format!("/admin/decisions/{id}"), "No run was started."),
        Err(problem) => {
            form.refuse(fixable(problem)?);
            run_form.draw(&req, &form)
        }
    }
}
