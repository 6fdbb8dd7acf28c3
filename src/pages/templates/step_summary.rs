//! Saved steps as people read them.

use super::common_fields::{ID, ONLY_IF, all_fields};
use crate::domain::form::{Field, FieldKind};
use crate::domain::placeholder::Text;
use crate::domain::steps::StepKind;
use crate::pages::editing::values::in_words;
use crate::pages::prelude::*;

/// The component that shows a list of steps on a template's page.
#[derive(Template)]
#[template(path = "templates/step_summary.html")]
pub struct StepSummaryList {
    pub steps: Vec<StepSummary>,
}

pub struct StepSummary {
    pub id: String,
    pub kind: StepKind,
    pub facts: Vec<FieldText>,
    pub tools: StepSummaryList,
    pub paths: Vec<PathSummary>,
    pub repeated: StepSummaryList,
}

pub struct PathSummary {
    pub name: String,
    /// This is empty for the path that is taken otherwise.
    pub condition: String,
    pub inside: StepSummaryList,
}

/// One of a step's fields, with its value in words.
pub struct FieldText {
    pub field: &'static Field,
    pub text: String,
}

impl FieldText {
    /// The text in pieces, each with whether it is a placeholder.
    fn pieces(&self) -> Vec<(&str, bool)> {
        let (mut pieces, mut rest) = (Vec::new(), self.text.as_str());
        while let Some((start, length)) =
            rest.find("{{").and_then(|start| Some((start, placeholder_length(&rest[start..])?)))
        {
            pieces.extend([(&rest[..start], false), (&rest[start..start + length], true)]);
            rest = &rest[start + length..];
        }
        pieces.push((rest, false));
        pieces
    }
}

/// The length of the placeholder that the text starts with. A `}}` inside its quotes does not end it.
fn placeholder_length(text: &str) -> Option<usize> {
    let ends = || text.match_indices("}}").map(|(position, _)| position + 2);
    ends().take(10).find(|end| text[..*end].parse::<Text>().is_ok()).or_else(|| ends().next())
}

fn facts(fields: &mut dyn Iterator<Item = &'static Field>, saved: &Value) -> Vec<FieldText> {
    let of = |field: &'static Field| match field.kind {
        FieldKind::Group(parts) => facts(&mut parts.iter(), &saved[field.key]),
        _ => vec![FieldText { field, text: in_words(field, &saved[field.key]) }],
    };
    fields.flat_map(of).filter(|fact| !fact.text.is_empty()).collect()
}

impl StepSummaryList {
    pub fn of(steps: &Value, are_tools: bool) -> Self {
        let path = |path: &Value| PathSummary {
            name: plain(&path["name"]),
            condition: in_words(&ONLY_IF, &path["if"]),
            inside: Self::of(&path["steps"], false),
        };
        let step = |step: &Value| {
            let kind = plain(&step["kind"]).parse().ok()?;
            let others =
                all_fields(kind, are_tools).filter(|field| ![ID.key, ONLY_IF.key].contains(&field.key));
            Some(StepSummary {
                id: plain(&step["id"]),
                facts: facts(&mut [&ONLY_IF].into_iter().chain(others), step),
                tools: Self::of(&step["tools"], true),
                paths: step["paths"].as_array().into_iter().flatten().map(path).collect(),
                repeated: Self::of(&step["steps"], false),
                kind,
            })
        };
        Self { steps: steps.as_array().into_iter().flatten().filter_map(step).collect() }
    }
}
