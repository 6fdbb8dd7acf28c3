//! The editor's inputs and steps, and the buttons that rearrange them.

use serde_json::Value;

use super::input_rows::{self, InputRow, MAX_INPUTS};
use super::step_cards::{MAX_PAIRS, Pair, StepCard};
use super::{parse_json, pretty};
use crate::domain::invalid::Invalid;
use crate::domain::steps::{MAX_STEPS, StepKind};
use crate::manage::templates::TemplateView;
use crate::pages::form::Form;

#[derive(Default)]
pub struct Parts {
    pub inputs: Vec<InputRow>,
    /// In place of `inputs`, for a schema that rows cannot express.
    pub schema_json: Option<String>,
    pub steps: Vec<StepCard>,
    /// The id of the control that takes the focus after a button was pressed.
    pub focus: String,
}

fn room_for_one(count: usize, max: usize, what: &str) -> Result<(), Invalid> {
    if count < max { Ok(()) } else { Err(Invalid::new("", format!("the editor takes at most {max} {what}"))) }
}

impl Parts {
    pub fn starter() -> Self {
        let text = "{{inputs.description}}".to_owned();
        Self {
            steps: vec![StepCard { text, ..StepCard::new(StepKind::Note, "note".to_owned()) }],
            ..Self::default()
        }
    }

    pub fn of(template: &TemplateView) -> Self {
        let steps = template.steps.list().iter().map(StepCard::of).collect();
        let (inputs, schema_json) = match &template.input_schema {
            None => (Vec::new(), None),
            Some(schema) => input_rows::rows_of(schema)
                .map_or_else(|| (Vec::new(), Some(pretty(schema.json()))), |rows| (rows, None)),
        };
        Self { inputs, schema_json, steps, focus: String::new() }
    }

    pub fn read(form: &Form) -> Self {
        let places = |list: &'static str, marker: &'static str, max: usize| {
            let places = (0..max).map(move |index| format!("{list}[{index}]"));
            places.take_while(move |at| !form.all(&format!("{at}.{marker}")).is_empty())
        };
        Self {
            inputs: places("inputs", "name", MAX_INPUTS).map(|at| InputRow::read(form, &at)).collect(),
            schema_json: form.all("inputSchema").first().map(|typed| (*typed).to_owned()),
            steps: places("steps", "kind", MAX_STEPS).map(|at| StepCard::read(form, &at)).collect(),
            focus: String::new(),
        }
    }

    pub fn schema(&self) -> Result<Value, Invalid> {
        match &self.schema_json {
            Some(typed) => parse_json("inputSchema", typed),
            None => input_rows::schema_of(&self.inputs),
        }
    }

    pub fn steps(&self) -> Result<Value, Invalid> {
        let step = |(index, card): (usize, &StepCard)| {
            card.to_json().map_err(|invalid| invalid.within(&format!("steps[{index}]")))
        };
        self.steps.iter().enumerate().map(step).collect()
    }

    /// Does what a button says, such as `remove-header 2 0`. One that names nothing changes nothing.
    pub fn press(&mut self, button: &str) -> Result<(), Invalid> {
        let mut words = button.split(' ');
        let (verb, first) = (words.next().unwrap_or_default(), words.next().unwrap_or_default());
        let row = words.next().and_then(|row| row.parse().ok());
        match (verb, first.parse::<usize>()) {
            ("add-input", _) => {
                room_for_one(self.inputs.len(), MAX_INPUTS, "inputs")?;
                self.focus = format!("inputs[{}].name", self.inputs.len());
                self.inputs.push(InputRow::blank());
            }
            ("remove-input", Ok(index)) if index < self.inputs.len() => {
                self.inputs.remove(index);
                self.focus = "add-input".to_owned();
            }
            ("add-step", _) => self.add_step(first.parse().map_err(|message| Invalid::new("", message))?)?,
            (_, Ok(index)) if index < self.steps.len() => self.change_step(verb, index, row)?,
            _ => {}
        }
        Ok(())
    }

    fn add_step(&mut self, kind: StepKind) -> Result<(), Invalid> {
        room_for_one(self.steps.len(), MAX_STEPS, "steps")?;
        let mut ids = [kind.to_string()].into_iter().chain((2..).map(|number| format!("{kind}{number}")));
        let id = ids.find(|id| self.steps.iter().all(|card| card.id != *id)).unwrap_or_default();
        self.focus = format!("steps[{}].id", self.steps.len());
        self.steps.push(StepCard::new(kind, id));
        Ok(())
    }

    fn change_step(&mut self, verb: &str, index: usize, row: Option<usize>) -> Result<(), Invalid> {
        let (at, last) = (format!("steps[{index}]"), self.steps.len() - 1);
        let card = &mut self.steps[index];
        let change_pairs = |pairs: &mut Vec<Pair>, list: &str| match row {
            Some(row) => {
                pairs.drain(row.min(pairs.len())..row.saturating_add(1).min(pairs.len()));
                Ok(format!("{at}.{list}"))
            }
            None => room_for_one(pairs.len(), MAX_PAIRS, &format!("{list} a step")).map(|()| {
                pairs.push(Pair::default());
                format!("{at}.{list}.{}", pairs.len() - 1)
            }),
        };
        self.focus = match verb {
            "add-headers" | "remove-headers" => change_pairs(&mut card.headers, "headers")?,
            "add-fields" | "remove-fields" => change_pairs(&mut card.fields, "fields")?,
            "switch-body" => {
                card.switch_body().map(|()| String::new()).map_err(|invalid| invalid.within(&at))?
            }
            "up" | "down" => {
                let other = if verb == "up" { index.saturating_sub(1) } else { last.min(index + 1) };
                self.steps.swap(index, other);
                format!("steps[{other}].id")
            }
            "remove-step" => {
                self.steps.remove(index);
                "add-step".to_owned()
            }
            _ => String::new(),
        };
        Ok(())
    }
}
