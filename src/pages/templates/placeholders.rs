//! What one control of the editor can read, for the picker to offer.

use super::common_fields::CONTINUE_ON_ERROR;
use super::draft::TemplateForm;
use super::previews::{self, place_of};
use super::refusals::takes_secrets;
use super::step_tree::{self, StepNode};
use crate::domain::failure::{ENDING_KEYS, FAILED_ITEM_KEY, FAILURE_KEYS, FAILURE_ROOT};
use crate::domain::inputs::ALWAYS_FILLED;
use crate::domain::placeholder::{BATCH_ROOT, ITEM_ROOT, Path};
use crate::domain::runs::RUN_KEYS;
use crate::domain::sources::SourceKind;
use crate::domain::steps::command::CHECK_OUTPUTS;
use crate::domain::steps::{ON_FAILURE, STEPS, StepKind};
use crate::domain::time::Timestamp;
use crate::explain::example::{Example, ExampleField};
use crate::manage::templates::StepResources;
use crate::pages::editing::EditorForm;
use crate::pages::editing::picker::{Offer, PlaceholderPicker};
use crate::pages::form::is_within;
use crate::pages::prelude::*;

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

const BATCH_KEYS: [(&str, &str); 3] = [
    (BATCH_ROOT, "The events that the run was started for, oldest first"),
    ("batch.*.payload.", "A part of each event's body; type its name"),
    ("batch.*.receivedAt", "When each event arrived"),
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
        _ => "",
    }
}

fn described(root: &str, keys: &[&str]) -> Vec<Offer> {
    keys.iter().map(|key| Offer::new(format!("{root}.{key}"), description(root, key))).collect()
}

fn under(parent: &str, keys: &[(&str, &str)]) -> Vec<Offer> {
    keys.iter().map(|&(key, words)| Offer::new(format!("{parent}.{key}"), words)).collect()
}

fn listed(choices: &[(&str, &str)]) -> Vec<Offer> {
    choices.iter().map(|&(path, words)| Offer::new(path, words)).collect()
}

/// These steps in reading order, without those inside a `control.each`, which have an output for each item.
fn outside_lists(nodes: &[StepNode]) -> Vec<&StepNode> {
    let all = step_tree::flat(nodes);
    let is_inside = |node: &StepNode| {
        all.iter()
            .any(|each| each.kind == StepKind::Each && is_within(&node.row, &format!("{}.steps", each.row)))
    };
    all.iter().copied().filter(|node| !is_inside(node)).collect()
}

/// The steps that can have run before the one that `name` belongs to. Those on a fork's other paths cannot. All
/// those of a repeat can, in the round before.
fn earlier<'a>(nodes: &'a [StepNode], name: &str) -> Vec<&'a StepNode> {
    let place = nodes.iter().position(|node| is_within(name, &node.row)).unwrap_or_default();
    let mut found = outside_lists(&nodes[..place]);
    let Some(node) = nodes.get(place) else { return found };
    let is_in = |row: &str, part: &str| is_within(name, &format!("{row}.{part}"));
    if let Some(path) = node.paths.iter().find(|path| is_in(&path.row, "steps")) {
        found.push(node);
        found.extend(earlier(&path.steps, name));
    } else if node.kind == StepKind::Repeat && (is_in(&node.row, "steps") || is_in(&node.row, "until")) {
        found.extend(outside_lists(std::slice::from_ref(node)));
        found.extend(earlier(&node.repeated, name));
    } else if node.kind == StepKind::Each && is_in(&node.row, "steps") {
        found.push(node);
        found.extend(earlier(&node.repeated, name));
    }
    found
}

fn inputs(draft: &TemplateForm) -> Vec<Offer> {
    let rows = draft.inputs.rows.iter().map(|row| (row.name.clone(), row.description.clone()));
    let schema = draft.inputs.json.as_ref().and_then(|_| draft.inputs.schema().ok()).unwrap_or_default();
    let properties = schema["properties"].as_object().into_iter().flatten();
    let declared =
        rows.chain(properties.map(|(name, property)| (name.clone(), plain(&property["description"]))));
    let declared = declared.filter(|(name, _)| !name.is_empty() && !ALWAYS_FILLED.contains(&name.as_str()));
    declared
        .map(|(name, words)| Offer::new(Path::of_root("inputs").child(name).to_string(), words))
        .chain(described("inputs", &ALWAYS_FILLED))
        .collect()
}

fn outputs(form: &EditorForm, step: &StepNode, is_on_failure: bool) -> Vec<Offer> {
    let (parent, verifies) =
        (format!("steps.{}", step.id(form)), form.checked(&format!("{}.verifies", step.row)));
    let outputs = step.kind.output_members().into_iter().filter(|output| {
        verifies || step.kind != StepKind::Command || !CHECK_OUTPUTS.contains(&output.name.as_str())
    });
    let mut offers =
        Vec::from_iter(outputs.map(|output| Offer::new(format!("{parent}.{}", output.name), output.meaning)));
    // No other step can have failed by the time that this one runs.
    if form.checked(&CONTINUE_ON_ERROR.name(&step.row)) || (is_on_failure && is_within(&step.row, STEPS)) {
        offers.extend(under(&parent, &ENDING_KEYS));
    }
    offers
}

/// The item of the innermost list that the control is inside, with the fields of that list's first.
fn item(draft: &TemplateForm, example: Option<&Example>, name: &str, now: Timestamp) -> Vec<Offer> {
    let place = place_of(&draft.form, name);
    if place.lists.is_empty() {
        return Vec::new();
    }
    let first = previews::previewer(draft, example, now).item_at(&place);
    let whole = first.as_ref().map_or("The item that the run is at".to_owned(), ExampleField::show);
    let mut offers = first.map(|first| Offer::below(&Path::of_root(ITEM_ROOT), &first)).unwrap_or_default();
    offers.extend([Offer::new(ITEM_ROOT, whole), Offer::new("item.", "A part of the item; type its name")]);
    offers
}

/// The list for the control called `name`.
pub fn picker(
    draft: &TemplateForm,
    resources: &StepResources,
    example: Option<&Example>,
    name: &str,
    req: &PageRequest,
) -> PlaceholderPicker {
    let (form, nodes, mut picker) = (&draft.form, draft.nodes(), PlaceholderPicker::for_paths());
    let is_on_failure = is_within(name, ON_FAILURE);
    picker.add("This item", item(draft, example, name, req.engine.app_state.clock.now()));
    if is_on_failure {
        let has_list = step_tree::flat(&nodes).iter().any(|node| node.kind == StepKind::Each);
        let keys = Vec::from_iter(FAILURE_KEYS.into_iter().chain(has_list.then_some(FAILED_ITEM_KEY)));
        picker.add("The failure", under(FAILURE_ROOT, &keys));
    }
    if let Some(step) = step_tree::owner(&nodes, name) {
        let argument = |row: &String| {
            let [key, purpose] = ["name", "value"].map(|part| form.text(&format!("{row}.{part}")));
            (!key.is_empty()).then(|| Offer::new(format!("args.{key}"), purpose))
        };
        picker.add(
            "Arguments",
            form.rows(&format!("{}.arguments", step.row)).iter().filter_map(argument).collect(),
        );
        let secrets = resources.secrets.iter().filter(|_| takes_secrets(step, name));
        let secrets = secrets
            .map(|(key, origin)| Offer::new(format!("secrets.{key}"), format!("Sent only to {origin}")));
        picker.add("Team secrets", secrets.collect());
    }
    picker.add("Inputs", inputs(draft));
    let mut steps = earlier(&nodes, name);
    if is_on_failure {
        // These can also read the steps inside a list, as they were for the item that failed.
        steps.extend(step_tree::flat(&nodes).into_iter().filter(|step| is_within(&step.row, STEPS)));
    }
    for step in steps.into_iter().rev().filter(|step| !step.id(form).is_empty()) {
        picker.add(&format!("Step {}", step.id(form)), outputs(form, step, is_on_failure));
    }
    if let Some(example) = example {
        picker.add_example(example, &req.shell(Section::Templates));
    }
    picker.add("Run", described("run", &RUN_KEYS));
    picker.add_common();
    let mut of_batch = listed(&BATCH_KEYS);
    let gathers = example.filter(|example| example.automation.as_ref().is_some_and(|it| it.limits.gathers()));
    if let Some((example, each)) = gathers.zip("batch.*.payload".parse::<Path>().ok()) {
        of_batch.extend(Offer::below(&each, example.occurrence.payload.json()));
    }
    picker.add("Batch", of_batch);
    if example.is_none_or(|example| example.occurrence.facts.source() == SourceKind::DataChange) {
        picker.add("Data change", listed(&DATA_CHANGE_KEYS));
    }
    picker
}
