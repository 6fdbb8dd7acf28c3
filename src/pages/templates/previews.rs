//! The editor's example event, and each step as it would be rendered for it.

use super::draft::TemplateForm;
use super::step_tree::{self, StepNode};
use crate::domain::invalid::Invalid;
use crate::domain::schema::InputSchema;
use crate::domain::steps::{ON_FAILURE, StepKind};
use crate::domain::text::clip;
use crate::domain::time::Timestamp;
use crate::explain::example::{self, Example, ExampleChoice, TemplateExamples};
use crate::explain::preview::{Previewer, RenderedStep, StepPlace};
use crate::pages::editing::EditorForm;
use crate::pages::editing::picker::origin_of;
use crate::pages::form::is_within;
use crate::pages::prelude::*;

/// The name of the select that chooses the example.
const EXAMPLE: &str = "example";

/// The component that renders the choice of an example, and says which event is shown.
#[derive(Template)]
#[template(path = "templates/example.html")]
pub struct ExamplePanel {
    chosen: String,
    usual: &'static str,
    /// Each group of the select, with its values and their labels.
    groups: Vec<(&'static str, Vec<(String, String)>)>,
    origin: Option<String>,
    delivery: Option<DeliveryId>,
}

/// Loads the example that the form chooses. If that is gone, the usual one takes its place.
pub async fn examples(
    req: &PageRequest,
    team: Option<TeamId>,
    template: Option<TemplateId>,
) -> Result<(TemplateExamples, ExampleChoice)> {
    let choice = ExampleChoice::read(req.form.text(EXAMPLE));
    match example::for_template(&req.caller, team.clone(), template.clone(), choice.clone()).await {
        Err(problem) if matches!(problem.code, Code::NotFound | Code::Forbidden | Code::Conflict) => {
            let usual = example::for_template(&req.caller, team, template, ExampleChoice::Usual).await?;
            Ok((usual, ExampleChoice::Usual))
        }
        found => Ok((found?, choice)),
    }
}

impl ExamplePanel {
    pub fn new(examples: &TemplateExamples, choice: &ExampleChoice, shell: &Shell) -> Self {
        let label = |summary: &str, at: &Timestamp| format!("{}, {}", clip(summary, 80), shell.ago(at));
        let recent =
            examples.deliveries.iter().map(|one| (one.id.to_string(), label(&one.summary, &one.received_at)));
        let (chosen, mut recent) = (choice.to_string(), Vec::from_iter(recent));
        // Newer deliveries can push the chosen one off the list while the form is open.
        if matches!(choice, ExampleChoice::Delivery(_)) && recent.iter().all(|(id, _)| *id != chosen) {
            recent.push((chosen.clone(), "The delivery you chose".to_owned()));
        }
        let endpoints = examples.endpoints.iter().map(|(id, name)| (id.to_string(), name.clone()));
        let sources =
            examples.sources.iter().map(|source| (source.to_string(), source.descriptor().title.to_owned()));
        let mut groups = vec![
            ("Recent deliveries", recent),
            ("The latest call to", endpoints.collect()),
            ("The latest event of a source", sources.collect()),
        ];
        groups.retain(|(_, choices)| !choices.is_empty());
        Self {
            chosen,
            usual: if examples.is_used {
                "The latest for its automations"
            } else {
                "Choose an endpoint or a source…"
            },
            groups,
            origin: examples.chosen.as_ref().map(|example| origin_of(example, shell)),
            delivery: examples.chosen.as_ref().and_then(|example| Some(example.delivery.clone()?.0)),
        }
    }
}

pub fn previewer<'a>(draft: &TemplateForm, example: Option<&'a Example>, now: Timestamp) -> Previewer<'a> {
    let schema = draft.inputs.schema().ok().and_then(|schema| InputSchema::accept(schema).ok());
    Previewer::new(example, schema.as_ref(), now)
}

/// The place of the step that a row or a control belongs to.
pub fn place_of(form: &EditorForm, name: &str) -> StepPlace {
    let rows = name.match_indices(".steps.").map(|(end, _)| &name[..end]);
    let lists = rows.filter(|row| form.text(&format!("{row}.kind")) == StepKind::Each.as_str());
    StepPlace {
        lists: lists.map(|row| form.text(&format!("{row}.items")).to_owned()).collect(),
        is_on_failure: is_within(name, ON_FAILURE),
    }
}

/// The component that renders one step's preview. It is empty for a step that is run just as it is typed.
#[derive(Template, Default)]
#[template(path = "templates/preview.html")]
pub struct PreviewPanel {
    /// Why the step cannot be rendered yet.
    unfinished: String,
    /// Each label with its text.
    fields: Vec<(String, Vec<Piece>)>,
    problems: Vec<String>,
    notes: Vec<String>,
    has_stand_ins: bool,
}

/// A part of a rendered text.
struct Piece {
    text: String,
    /// The class that marks a stand-in. Any other part has none.
    mark: Option<&'static str>,
}

fn pieces(mut rest: &str, preview: &RenderedStep) -> Vec<Piece> {
    let marks = preview.missing.iter().map(|text| (text, "is-missing"));
    let marks = Vec::from_iter(marks.chain(preview.stand_ins.iter().map(|text| (text, "is-stand-in"))));
    let mut pieces = Vec::new();
    while let Some((start, text, mark)) =
        marks.iter().filter_map(|(text, mark)| Some((rest.find(*text)?, *text, *mark))).min()
    {
        pieces.push(Piece { text: rest[..start].to_owned(), mark: None });
        pieces.push(Piece {
            text: text.trim_start_matches('‹').trim_end_matches('›').to_owned(),
            mark: Some(mark),
        });
        rest = &rest[start + text.len()..];
    }
    pieces.push(Piece { text: rest.to_owned(), mark: None });
    pieces
}

impl PreviewPanel {
    pub fn of(previewer: &Previewer<'_>, form: &EditorForm, node: &StepNode) -> Self {
        let Ok(mut steps) = step_tree::read(form, std::slice::from_ref(node)) else { return Self::default() };
        let mut typed = steps[0].take();
        // The steps inside it have previews of their own, and may be unfinished.
        if let Some(members) = typed.as_object_mut() {
            members.retain(|name, _| !["tools", "steps"].contains(&name.as_str()));
        }
        let is_rendered =
            typed.to_string().contains("{{") || matches!(node.kind, StepKind::Http | StepKind::Each);
        if node.kind == StepKind::Paths || !(is_rendered || typed.get("if").is_some()) {
            return Self::default();
        }
        match previewer.step(typed, &place_of(form, &node.row)) {
            Ok(preview) => Self::showing(preview, is_rendered),
            Err(invalid) => Self { unfinished: in_words(&invalid, node), ..Self::default() },
        }
    }

    fn showing(preview: RenderedStep, is_rendered: bool) -> Self {
        let mut texts =
            Vec::from_iter(preview.fields.iter().map(|field| (field.label.as_str(), field.text.clone())));
        if let Some(request) = &preview.request {
            let headers = request.headers.iter().map(|(name, value)| format!("{name}: {value}"));
            texts.push(("Request", format!("{} {}", request.method, request.url)));
            texts.push(("Headers", Vec::from_iter(headers).join("\n")));
            texts.extend(request.indented_body.clone().or(request.body.clone()).map(|body| ("Body", body)));
        }
        let fields = texts
            .iter()
            .filter(|_| is_rendered)
            .map(|(label, text)| ((*label).to_owned(), pieces(text, &preview)));
        let fields = Vec::from_iter(fields);
        let has_stand_ins =
            fields.iter().flat_map(|(_, pieces)| pieces).any(|piece| piece.mark == Some("is-stand-in"));
        Self {
            unfinished: String::new(),
            fields,
            has_stand_ins,
            problems: preview.problems,
            notes: preview.notes,
        }
    }

    /// The parts of a sentence, each with whether it stood between backticks.
    fn spans<'a>(&self, sentence: &'a str) -> Vec<(&'a str, bool)> {
        sentence.split('`').zip([false, true].into_iter().cycle()).collect()
    }

    fn is_empty(&self) -> bool {
        self.unfinished.is_empty()
            && self.fields.is_empty()
            && self.problems.is_empty()
            && self.notes.is_empty()
    }
}

/// The refusal, with the label of its field in place of the member's name.
fn in_words(invalid: &Invalid, node: &StepNode) -> String {
    match node.fields().find(|field| is_within(&invalid.field, field.key)) {
        Some(field) => format!("{}: {}", field.label, invalid.message),
        None => invalid.to_string(),
    }
}
