//! What the editor holds, and the buttons that rearrange it.

use super::common_fields::all_fields;
use super::input_rows::{self, InputRow, MAX_INPUTS};
use super::step_tree::{self, StepNode};
use crate::domain::form::{Field, FieldKind};
use crate::domain::schema::InputSchema;
use crate::domain::steps::{MAX_PATHS, MAX_STEPS, MAX_TOOLS, ON_FAILURE, STEPS, StepKind, Steps};
use crate::pages::editing::values::parse_json;
use crate::pages::editing::{EditorForm, body, body_type, comparisons};
use crate::pages::prelude::*;

/// A template of more steps than this opens with every card folded.
const MOST_OPEN_STEPS: usize = 2;

/// A template's inputs as the editor holds them.
#[derive(Default, PartialEq)]
pub struct InputsDraft {
    pub rows: Vec<InputRow>,
    /// A schema that rows cannot express is edited as JSON instead.
    pub json: Option<String>,
}

impl InputsDraft {
    pub fn of(schema: Option<&InputSchema>) -> Self {
        let rows = schema.map_or(Some(Vec::new()), input_rows::rows_of);
        let json = schema.filter(|_| rows.is_none()).map(|schema| format!("{:#}", schema.json()));
        Self { rows: rows.unwrap_or_default(), json }
    }

    fn read(form: &Form) -> Self {
        let places = (0..MAX_INPUTS).map(|index| format!("inputs[{index}]"));
        let places = places.take_while(|at| !form.all(&format!("{at}.name")).is_empty());
        Self {
            rows: places.map(|at| InputRow::read(form, &at)).collect(),
            json: form.all("inputSchema").first().map(|typed| (*typed).to_owned()),
        }
    }

    pub fn schema(&self) -> Result<Value> {
        Ok(match &self.json {
            Some(typed) => parse_json("inputSchema", typed)?,
            None => input_rows::schema_of(&self.rows)?,
        })
    }
}

/// A template as the editor holds it.
#[derive(Default)]
pub struct TemplateForm {
    /// The name, the description and the steps.
    pub form: EditorForm,
    pub inputs: InputsDraft,
}

fn room_for_one(count: usize, max: usize, what: &str) -> Result<()> {
    if count < max {
        Ok(())
    } else {
        Err(Code::InvalidRequest.because(format!("There can be at most {max} {what}.")))
    }
}

pub fn open_name(row: &str) -> String {
    format!("{row}.open")
}

/// The first of `stem`, `stem2`, `stem3` and so on that is free.
fn unused(stem: &str, gap: &str, taken: &[&str]) -> String {
    let mut names = [stem.to_owned()].into_iter().chain((2..).map(|number| format!("{stem}{gap}{number}")));
    names.find(|name| !taken.contains(&name.as_str())).unwrap_or_default()
}

impl TemplateForm {
    pub fn of(name: &str, description: &str, schema: Option<&InputSchema>, steps: &Steps) -> Self {
        let mut form = EditorForm::new(&Form::from_iter([("name", name), ("description", description)]));
        let is_short = steps.placed().len() <= MOST_OPEN_STEPS;
        for (list, saved) in [(STEPS, steps.list()), (ON_FAILURE, steps.on_failure())] {
            for step in saved {
                let row = step_tree::load(&mut form, list, &json!(step));
                form.set(&open_name(&row), is_short);
            }
        }
        Self { form, inputs: InputsDraft::of(schema) }
    }

    pub fn read(form: &Form) -> Result<Self> {
        let draft = Self { form: EditorForm::new(form), inputs: InputsDraft::read(form) };
        // A form is read up to a number of fields, and one cut short there must not be taken for the whole.
        if !form.checked("complete") || step_tree::flat(&draft.nodes()).len() > MAX_STEPS {
            return Err(
                Code::InvalidRequest.because("The template has too many fields for the editor; use the API.")
            );
        }
        Ok(draft)
    }

    pub fn nodes(&self) -> Vec<StepNode> {
        step_tree::roots(&self.form)
    }

    /// Empties the URLs and header values in a copy of a masked template, and says whether it has any.
    pub fn blank_masks(&mut self) -> bool {
        let (nodes, mut has_any) = (self.nodes(), false);
        for node in step_tree::with_tools(&nodes) {
            for field in node.fields().filter(|field| field.takes_secrets && field.kind != FieldKind::Body) {
                let name = field.name(&node.row);
                let masked = match field.kind {
                    FieldKind::Headers => {
                        self.form.rows(&name).iter().map(|row| format!("{row}.value")).collect()
                    }
                    _ => vec![name],
                };
                masked.iter().for_each(|name| self.form.set(name, ""));
                has_any = true;
            }
        }
        has_any
    }

    /// Does what the pressed button says, such as `up steps.2`. One that names nothing changes nothing.
    pub fn press(&mut self) -> Result<()> {
        comparisons::change_rows(&mut self.form);
        let button = self.form.text("press").to_owned();
        match button.split(' ').collect::<Vec<_>>()[..] {
            ["add-input"] => {
                room_for_one(self.inputs.rows.len(), MAX_INPUTS, "inputs")?;
                self.form.focus = format!("inputs[{}].name", self.inputs.rows.len());
                self.inputs.rows.push(InputRow::blank());
            }
            ["remove-input", index] => {
                if let Some(index) = index.parse().ok().filter(|index| *index < self.inputs.rows.len()) {
                    self.remove_input(index);
                }
            }
            ["add-step", list, kind] => {
                let kinds = step_tree::kinds_for(&self.form, list);
                if let Some(kind) = kind.parse().ok().filter(|kind| kinds.contains(kind)) {
                    self.add_step(list, kind)?;
                }
            }
            ["add-path", fork] => self.add_path(fork)?,
            [way @ ("up" | "down"), row] => {
                self.form.shift_row(row, way == "up");
                self.form.focus.clone_from(&button);
            }
            ["move", row] => self.move_step(row),
            ["body-type", name, label] => body_type::choose(&mut self.form, name, label)?,
            ["body-text", name] => body::switch_to_text(&mut self.form, name)?,
            ["body-fields", name] => body::switch_to_fields(&mut self.form, name),
            ["switch-body", name] => body::switch(&mut self.form, name)?,
            _ => {}
        }
        Ok(())
    }

    /// Inputs are named by their place, so the open state of each later one moves up with it.
    fn remove_input(&mut self, index: usize) {
        self.inputs.rows.remove(index);
        for place in index..self.inputs.rows.len() {
            let is_open = self.form.checked(&open_name(&format!("inputs[{}]", place + 1)));
            self.form.set(&open_name(&format!("inputs[{place}]")), is_open);
        }
        "add-input".clone_into(&mut self.form.focus);
    }

    fn add_step(&mut self, list: &str, kind: StepKind) -> Result<()> {
        let (nodes, is_tool) = (self.nodes(), step_tree::holds_tools(list));
        let others = match step_tree::owner(&nodes, list).filter(|_| is_tool) {
            Some(step) => step.tools.iter().collect(),
            None => step_tree::flat(&nodes),
        };
        let (max, what) = if is_tool { (MAX_TOOLS, "tools in a step") } else { (MAX_STEPS, "steps") };
        room_for_one(others.len(), max, what)?;
        let taken: Vec<_> = others.iter().map(|other| other.id(&self.form)).collect();
        let mut step = json!({ "id": unused(kind.id_stem(), "", &taken), "kind": kind });
        for field in kind.descriptor().fields.iter().filter(|field| !field.initial.is_empty()) {
            step[field.key] = field.initial.parse::<u64>().map_or(field.initial.into(), Value::from);
        }
        if kind == StepKind::Paths {
            step["paths"] = json!([{ "name": "Path" }, { "name": "Otherwise" }]);
        }
        let row = step_tree::load(&mut self.form, list, &step);
        if kind == StepKind::Repeat {
            self.form.add_row(&format!("{row}.until"));
            self.form.focus = format!("{row}.maxRepeats");
            return Ok(());
        }
        match self.form.rows(&format!("{row}.paths")).first() {
            Some(path) => self.begin_path(path),
            None => {
                let is_main = |field: &&Field| {
                    field.is_in_summary && !matches!(field.kind, FieldKind::Select(_) | FieldKind::People)
                };
                let first = all_fields(kind, is_tool).find(|field| is_tool || is_main(field));
                self.form.focus = first.map(|field| field.name(&row)).unwrap_or_default();
            }
        }
        Ok(())
    }

    /// The new path goes ahead of one that is taken otherwise, which has to stay last.
    fn add_path(&mut self, fork: &str) -> Result<()> {
        let list = format!("{fork}.paths");
        let others = self.form.rows(&list);
        room_for_one(others.len(), MAX_PATHS, "paths in a step")?;
        let taken: Vec<_> = others.iter().map(|other| self.form.text(&format!("{other}.name"))).collect();
        let (name, path) = (unused("Path", " ", &taken), self.form.add_row(&list));
        self.form.set(&format!("{path}.name"), name);
        if others.last().is_some_and(|last| self.form.rows(&format!("{last}.if")).is_empty()) {
            self.form.shift_row(&path, true);
        }
        self.begin_path(&path);
        Ok(())
    }

    fn begin_path(&mut self, path: &str) {
        self.form.add_row(&format!("{path}.if"));
        self.form.focus = format!("{path}.name");
    }

    fn move_step(&mut self, row: &str) {
        let (nodes, list) = (self.nodes(), self.form.text(&format!("{row}.destination")).to_owned());
        let step = step_tree::flat(&nodes).into_iter().find(|node| node.row == row);
        if step
            .is_some_and(|step| step.destinations(&self.form, &nodes).iter().any(|(other, _)| *other == list))
        {
            self.form.focus = format!("up {}", self.form.move_row(row, &list));
        }
    }
}
