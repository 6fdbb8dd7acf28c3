//! A step as it would be rendered for an example event, by the functions that the runner calls.
//! Nothing is saved or sent, and no secret is opened.

mod request;
mod stand_ins;
mod template;

use std::borrow::Cow;

use serde_json::{Value, json};

pub use self::request::RequestPreview;
use self::stand_ins::StandIns;
pub use self::template::of_template;
use super::example::{Example, ExampleField, fields_of};
use super::prelude::*;
use crate::domain::batch;
use crate::domain::diff::closest;
use crate::domain::failure::FAILURE_ROOT;
use crate::domain::inputs::Inputs;
use crate::domain::invalid::Invalid;
use crate::domain::launch::LaunchSpec;
use crate::domain::placeholder::{BATCH_ROOT, Escaping, ITEM_ROOT, Path, RenderError, Scope, Text};
use crate::domain::request_head::{self, Credentials};
use crate::domain::schema::InputSchema;
use crate::domain::steps::control_each::EachStep;
use crate::domain::steps::{Action, RenderedField, Step, StepKind, Steps};
use crate::domain::text::counted;

#[derive(Debug, Clone, Serialize, schemars::JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct RenderedStep {
    pub id: String,
    pub kind: StepKind,
    /// What an `http` step would send.
    pub request: Option<RequestPreview>,
    /// The texts of any other step.
    pub fields: Vec<RenderedField>,
    /// Why the step would fail for this event, each with its fix.
    pub problems: Vec<String>,
    /// What else its author should know, such as that its `if` does not hold.
    pub notes: Vec<String>,
    /// The texts that stand for values which only a run or a real event has, such as `‹steps.look.text›`.
    pub stand_ins: Vec<String>,
    /// The texts that stand for the values which `problems` are about.
    pub missing: Vec<String>,
}

/// Where a step stands in its template.
#[derive(Default)]
pub struct StepPlace {
    /// The `items` of each `control.each` step that it is inside, as they are typed. Outermost first.
    pub lists: Vec<String>,
    pub is_on_failure: bool,
}

/// Renders the steps of one template for one example.
pub struct Previewer<'a> {
    example: Option<&'a Example>,
    keys: Value,
    inputs: Value,
    /// Whether an input that is not set would be unset in a run too.
    are_inputs_whole: bool,
    runtime: Value,
    now: Timestamp,
}

fn parse_step(typed: &Value) -> Result<Step, Invalid> {
    let steps = Steps::try_from(json!([typed])).map_err(|invalid| {
        let field = invalid.field.strip_prefix("steps[0]").unwrap_or_default().trim_start_matches('.');
        Invalid::new(field, invalid.message.as_str())
    })?;
    steps.list().first().cloned().ok_or_else(|| Invalid::new("", "must be a step"))
}

/// The inputs that the example's run would start with.
fn inputs_for(example: &Example, schema: Option<&InputSchema>, now: Timestamp) -> Option<Inputs> {
    let (steps, none) = (Steps::try_from(json!([])).ok()?, Inputs::new());
    let automation = example.automation.as_ref();
    let spec = LaunchSpec {
        schema,
        steps: &steps,
        options: automation.map_or(&none, |automation| &automation.inputs.0),
        prompt: automation.and_then(|automation| automation.prompt.as_deref()),
        connection: automation.and_then(|it| it.connection_id.as_ref().or(it.target_connection_id.as_ref())),
    };
    spec.prepare(example.when.as_ref()?, &example.occurrence, now).ok().map(|launch| launch.inputs)
}

impl<'a> Previewer<'a> {
    pub fn new(example: Option<&'a Example>, schema: Option<&InputSchema>, now: Timestamp) -> Self {
        let prepared = example.and_then(|example| inputs_for(example, schema, now));
        let is_real =
            example.is_some_and(|example| example.automation.is_some() && example.delivery.is_some());
        let are_inputs_whole = is_real && prepared.is_some();
        let declared = schema.map(InputSchema::declared).unwrap_or_default();
        let defaults = declared.into_iter().filter_map(|input| Some((input.key, input.default?)));
        let keys = example.map(Example::keys).unwrap_or_default();
        // As in a run, a sender's own key of that name keeps its meaning.
        let runtime = example.filter(|_| keys.get(BATCH_ROOT).is_none()).map_or(
            json!({}),
            |Example { occurrence, delivery, .. }| {
                let (payload, at) =
                    (occurrence.payload.json().clone(), delivery.as_ref().map_or(now, |(_, at)| *at));
                json!({ BATCH_ROOT: [batch::element(occurrence.keys_with_request(), payload, at)] })
            },
        );
        Self {
            example,
            keys,
            inputs: prepared.unwrap_or_else(|| defaults.collect()).into(),
            are_inputs_whole,
            runtime,
            now,
        }
    }

    fn scope<'s>(&'s self, runtime: &'s Value) -> Scope<'s> {
        let of_event = match self.example {
            Some(example) => example.occurrence.scope(&self.keys, self.now),
            None => Scope::of_occurrence(&self.keys, &Value::Null, self.now),
        };
        Scope { inputs: &self.inputs, runtime, ..of_event }
    }

    /// The roots that a run fills, at the first item of each list. `item` is absent if a list is unknown or empty.
    fn runtime_at(&self, place: &StepPlace) -> Cow<'_, Value> {
        let mut runtime = Cow::Borrowed(&self.runtime);
        for typed in &place.lists {
            let step = parse_step(&json!({ "id": "each", "kind": StepKind::Each, "items": typed }));
            let first = match step.map(|step| step.action) {
                Ok(Action::Each(each)) => {
                    each.list(&self.scope(&runtime)).ok().and_then(|items| items.first().copied().cloned())
                }
                _ => None,
            };
            let Some(roots) = runtime.to_mut().as_object_mut() else { continue };
            match first {
                Some(item) => roots.insert(ITEM_ROOT.to_owned(), item),
                None => roots.shift_remove(ITEM_ROOT),
            };
        }
        runtime
    }

    /// The item that a step in this place is shown with, if that is known.
    pub fn item_at(&self, place: &StepPlace) -> Option<Value> {
        self.runtime_at(place).get(ITEM_ROOT).cloned()
    }

    /// Whether only a run, or a real event, can say what the path holds.
    fn is_unknown(&self, path: &Path, scope: &Scope<'_>, place: &StepPlace) -> bool {
        let is_absent = || scope.get(path).is_none();
        match path.root.as_str() {
            _ if path.is_time() => false,
            // Most sources make up a ticket for each run.
            "inputs" => path.first_member() == Some("ticketId") || (!self.are_inputs_whole && is_absent()),
            _ if path.is_run_only() => true,
            FAILURE_ROOT if place.is_on_failure => true,
            ITEM_ROOT if !place.lists.is_empty() && scope.runtime.get(ITEM_ROOT).is_none() => true,
            _ => self.example.is_none_or(|example| {
                example.occurrence.has_lost(path) || (example.delivery.is_none() && is_absent())
            }),
        }
    }

    /// `typed` is a step or a tool as it would be saved. The error says why it cannot be saved.
    pub fn step(&self, mut typed: Value, place: &StepPlace) -> Result<RenderedStep, Invalid> {
        if let Some(members) = typed.as_object_mut() {
            members.retain(|name, _| !["description", "arguments"].contains(&name.as_str()));
        }
        let (original, runtime) = (parse_step(&typed)?, self.runtime_at(place));
        if !original.kind().is_loop() && original.kind() != StepKind::Paths {
            original.check()?;
        }
        let scope = self.scope(&runtime);
        let mut preview = RenderedStep {
            id: original.id.clone(),
            kind: original.kind(),
            request: None,
            fields: Vec::new(),
            problems: Vec::new(),
            notes: Vec::from_iter(self.verdict_of_condition(&original, &scope, place)),
            stand_ins: Vec::new(),
            missing: Vec::new(),
        };
        if let Action::Each(each) = &original.action {
            self.describe_list(each, &scope, place, &mut preview);
            return Ok(preview);
        }
        let stand_ins =
            StandIns::take_from(&mut typed, |one| self.lacks_value(one, &scope, place, &mut preview));
        let step = parse_step(&typed)?;
        let fault = if let Action::Http(http) = &step.action {
            preview.stand_ins.extend(request::ADDED.map(str::to_owned));
            RequestPreview::of(http, &scope, &stand_ins).map(|request| preview.request = Some(request)).err()
        } else {
            let filled =
                |field: RenderedField| RenderedField { text: stand_ins.put_into(&field.text), ..field };
            preview.fields = step.rendered_fields(&scope).into_iter().map(filled).collect();
            if let Action::Respond(respond) = &step.action {
                respond.render(&scope).err().filter(|_| stand_ins.is_empty())
            } else {
                None
            }
        };
        match fault {
            Some(fault) if stand_ins.is_empty() => preview.problems.push(fault),
            Some(_) => {
                preview.notes.push("It cannot be shown without the values that only a run has.".to_owned())
            }
            None => {}
        }
        Ok(preview)
    }

    fn verdict_of_condition(&self, step: &Step, scope: &Scope<'_>, place: &StepPlace) -> Option<String> {
        let condition = step.condition.as_ref()?;
        if condition.paths().iter().any(|path| self.is_unknown(path, scope, place)) {
            return None;
        }
        let evaluation = condition.evaluate(scope);
        let failed = evaluation.clauses.iter().find(|clause| !clause.holds).filter(|_| !evaluation.holds)?;
        Some(format!("For this event the step would be passed over, because of {failed}."))
    }

    fn describe_list(
        &self,
        each: &EachStep,
        scope: &Scope<'_>,
        place: &StepPlace,
        preview: &mut RenderedStep,
    ) {
        match each.list(scope) {
            _ if self.is_unknown(&each.items, scope, place) => {}
            Ok(items) => {
                let first = if items.is_empty() { "" } else { ". The steps inside are shown for the first" };
                let text = format!("{}{first}.", counted(items.len() as i64, "item"));
                preview.fields.push(RenderedField { label: "List".to_owned(), text });
            }
            Err(fault) => preview.problems.push(fault),
        }
    }

    /// Whether one placeholder needs a stand-in. It adds to the preview what there is to say of it.
    fn lacks_value(
        &self,
        one: &Text,
        scope: &Scope<'_>,
        place: &StepPlace,
        preview: &mut RenderedStep,
    ) -> bool {
        let Some(path) = one.paths().next() else { return false };
        let add = |list: &mut Vec<String>, text: String| {
            if !list.contains(&text) {
                list.push(text);
            }
        };
        let name =
            path.first_member().filter(|_| request_head::is_root(&path.root) && scope.get(path).is_none());
        if name.is_some_and(|name| Credentials::default().is_name(&path.root, name)) {
            add(
                &mut preview.problems,
                format!("{path} is a credential, and is taken out of each call; use a team secret"),
            );
            add(&mut preview.missing, stand_ins::shown(one));
            return true;
        }
        if self.is_unknown(path, scope, place) {
            add(&mut preview.stand_ins, stand_ins::shown(one));
            return true;
        }
        match one.render(scope, Escaping::Text) {
            Ok(text) => {
                if text.is_empty() && one.sole_path().is_some() && scope.get(path).is_none() {
                    let meant = self.likely_meant(path, scope);
                    add(
                        &mut preview.notes,
                        format!("{one} has no value for this event, so it is left empty.{meant}"),
                    );
                }
                false
            }
            Err(error) => {
                let is_missing = matches!(error, RenderError::Missing(_));
                let meant = if is_missing { self.likely_meant(path, scope) } else { String::new() };
                add(
                    &mut preview.problems,
                    if meant.is_empty() { error.to_string() } else { format!("{error}.{meant}") },
                );
                add(&mut preview.missing, stand_ins::shown(one));
                true
            }
        }
    }

    /// A question that names the path which was probably meant, with a space before it. It is empty if there is none.
    fn likely_meant(&self, path: &Path, scope: &Scope<'_>) -> String {
        let root = Path::of_root(path.root.as_str());
        let spelled = |field: ExampleField| field.path.to_string();
        let (typed, known): (String, Vec<String>) = match scope.get(&root) {
            Some(value) => {
                let below = |whole: String| whole[path.root.len()..].to_owned();
                (
                    below(path.to_string()),
                    fields_of(&root, &value).into_iter().map(spelled).map(below).collect(),
                )
            }
            None => (
                path.root.clone(),
                self.keys.as_object().into_iter().flat_map(|it| it.keys().cloned()).collect(),
            ),
        };
        let prefix = if typed == path.root { "" } else { path.root.as_str() };
        let meant = closest(&typed, &Vec::from_iter(known.iter().map(String::as_str)));
        meant.map(|meant| format!(" Did you mean {prefix}{meant}?")).unwrap_or_default()
    }
}
