//! What one control of the editor can read, for the picker to offer.

use super::common_fields::CONTINUE_ON_ERROR;
use super::draft::TemplateForm;
use super::refusals::takes_secrets;
use super::step_tree::{self, StepNode};
use crate::domain::failure::{ENDING_KEYS, FAILURE_KEYS, FAILURE_ROOT};
use crate::domain::inputs::ALWAYS_FILLED;
use crate::domain::runs::RUN_KEYS;
use crate::domain::steps::command::CHECK_OUTPUTS;
use crate::domain::steps::{ON_FAILURE, STEPS, StepKind};
use crate::manage::templates::StepResources;
use crate::pages::form::is_within;
use crate::pages::prelude::*;

/// A path and what it holds. One that ends in a dot is for the person to finish.
type PlaceholderChoice = (String, String);

#[derive(Template)]
#[template(path = "templates/placeholders.html")]
pub struct PlaceholderPicker {
    groups: Vec<(String, Vec<PlaceholderChoice>)>,
}

const DATA_CHANGE_KEYS: [(&str, &str); 8] = [
    ("record.", "A field of the changed record; type its name"),
    ("trigger.previous.", "That field before the change"),
    ("row.", "A cell of the changed row; type its column"),
    ("ids.", "One of the ids that the rule names"),
    ("trigger.row", "The row's label, or its id"),
    ("trigger.document", "The document's id"),
    ("changedFields", "The fields that changed"),
    ("tenant", "Whose data it is"),
];

fn description(root: &str, key: &str) -> &'static str {
    match (root, key) {
        ("inputs", "description") => "What happened, in words",
        ("inputs", "connectionId") => "The repository's id, if there is one",
        ("inputs" | "run", "ticketId") => "What the run is about",
        ("run", "id") => "The run's id",
        ("run", "url") => "A link to the run",
        ("run", "automation") => "The automation's name",
        ("run", "workBranch") => "The branch to work on",
        ("run", "summary") => "What happened, in one line",
        ("trigger", "source") => "The kind of source",
        ("trigger", "event") => "The event's name",
        ("trigger", "actor") => "Who caused it",
        _ => "",
    }
}

fn described(root: &str, keys: &[&str]) -> Vec<PlaceholderChoice> {
    keys.iter().map(|key| (format!("{root}.{key}"), description(root, key).to_owned())).collect()
}

/// The steps that can have run before the one that `name` belongs to. Those on a fork's other paths cannot. All
/// those of a repeat can, in the round before.
fn earlier<'a>(nodes: &'a [StepNode], name: &str) -> Vec<&'a StepNode> {
    let place = nodes.iter().position(|node| is_within(name, &node.row)).unwrap_or_default();
    let mut found = step_tree::flat(&nodes[..place]);
    if let Some(fork) = nodes.get(place)
        && let Some(path) = fork.paths.iter().find(|path| is_within(name, &format!("{}.steps", path.row)))
    {
        found.push(fork);
        found.extend(earlier(&path.steps, name));
    }
    if let Some(repeat) = nodes.get(place).filter(|node| node.kind == StepKind::Repeat)
        && ["steps", "until"].iter().any(|part| is_within(name, &format!("{}.{part}", repeat.row)))
    {
        found.extend(step_tree::flat(std::slice::from_ref(repeat)));
    }
    found
}

fn inputs(draft: &TemplateForm) -> Vec<PlaceholderChoice> {
    let rows = draft.inputs.rows.iter().map(|row| (row.name.clone(), row.description.clone()));
    let schema = draft.inputs.json.as_ref().and_then(|_| draft.inputs.schema().ok()).unwrap_or_default();
    let properties = schema["properties"].as_object().into_iter().flatten();
    let declared =
        rows.chain(properties.map(|(name, property)| (name.clone(), plain(&property["description"]))));
    let declared = declared.filter(|(name, _)| !name.is_empty() && !ALWAYS_FILLED.contains(&name.as_str()));
    declared
        .map(|(name, words)| (format!("inputs.{name}"), words))
        .chain(described("inputs", &ALWAYS_FILLED))
        .collect()
}

impl PlaceholderPicker {
    pub fn of(draft: &TemplateForm, resources: &StepResources, name: &str) -> Self {
        let (form, nodes) = (&draft.form, draft.nodes());
        let (mut arguments, mut secrets) = (Vec::new(), Vec::new());
        if let Some(step) = step_tree::owner(&nodes, name) {
            for row in form.rows(&format!("{}.arguments", step.row)) {
                let [key, purpose] = ["name", "value"].map(|part| form.text(&format!("{row}.{part}")));
                arguments.extend((!key.is_empty()).then(|| (format!("args.{key}"), purpose.to_owned())));
            }
            if takes_secrets(step, name) {
                let choice =
                    |(key, origin): &(_, _)| (format!("secrets.{key}"), format!("Sent only to {origin}"));
                secrets.extend(resources.secrets.iter().map(choice));
            }
        }
        let under = |parent: &str, keys: [(&str, &str); 2]| {
            Vec::from(keys.map(|(key, words)| (format!("{parent}.{key}"), words.to_owned())))
        };
        let is_on_failure = is_within(name, ON_FAILURE);
        let failure = if is_on_failure { under(FAILURE_ROOT, FAILURE_KEYS) } else { Vec::new() };
        let mut groups = vec![
            ("The failure".to_owned(), failure),
            ("Arguments".to_owned(), arguments),
            ("Team secrets".to_owned(), secrets),
            ("Inputs".to_owned(), inputs(draft)),
        ];
        for step in earlier(&nodes, name).into_iter().rev().filter(|step| !step.id(form).is_empty()) {
            let id = step.id(form);
            let verifies = form.checked(&format!("{}.verifies", step.row));
            let outputs = step.kind.output_members().into_iter().filter(|output| {
                verifies || step.kind != StepKind::Command || !CHECK_OUTPUTS.contains(&output.name.as_str())
            });
            let outputs = outputs.map(|output| (format!("steps.{id}.{}", output.name), output.meaning));
            let mut choices = Vec::from_iter(outputs);
            // No other step can have failed by the time that this one runs.
            if form.checked(&CONTINUE_ON_ERROR.name(&step.row))
                || (is_on_failure && is_within(&step.row, STEPS))
            {
                choices.extend(under(&format!("steps.{id}"), ENDING_KEYS));
            }
            groups.push((format!("Step {id}"), choices));
        }
        let choice = |(path, words): (&str, &str)| (path.to_owned(), words.to_owned());
        let mut event = described("trigger", &["source", "event", "actor"]);
        event.extend(
            [("payload.", "A part of the body that arrived; type its name"), ("payload", "The whole body")]
                .map(choice),
        );
        groups.extend([
            ("Run".to_owned(), described("run", &RUN_KEYS)),
            ("Event".to_owned(), event),
            ("Data change".to_owned(), DATA_CHANGE_KEYS.map(choice).into()),
            (
                "Time".to_owned(),
                [("now", "The time, in UTC"), ("today", "The date, in UTC")].map(choice).into(),
            ),
        ]);
        groups.retain(|(_, choices)| !choices.is_empty());
        Self { groups }
    }
}
