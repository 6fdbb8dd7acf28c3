//! Saved steps as people read them.

use askama::Template;
use serde_json::Value;

use super::fields::{self, Field, ONLY_IF, Widget};
use crate::domain::steps::StepKind;
use crate::domain::text::plain;

#[derive(Template)]
#[template(path = "templates/reading.html")]
pub struct Reading {
    pub steps: Vec<StepReading>,
}

pub struct StepReading {
    pub id: String,
    pub kind: StepKind,
    pub facts: Vec<Fact>,
    pub tools: Reading,
    pub paths: Vec<PathReading>,
}

pub struct PathReading {
    pub name: String,
    /// Empty for the path that is taken otherwise.
    pub condition: String,
    pub inside: Reading,
}

pub struct Fact {
    pub field: &'static Field,
    pub text: String,
}

impl Fact {
    /// The text in pieces, each with whether it is a placeholder.
    fn pieces(&self) -> Vec<(&str, bool)> {
        let (mut pieces, mut rest) = (Vec::new(), self.text.as_str());
        while let Some((start, length)) =
            rest.find("{{").and_then(|start| Some((start, rest[start..].find("}}")? + 2)))
        {
            pieces.extend([(&rest[..start], false), (&rest[start..start + length], true)]);
            rest = &rest[start + length..];
        }
        pieces.push((rest, false));
        pieces
    }
}

fn facts(fields: &mut dyn Iterator<Item = &'static Field>, saved: &Value) -> Vec<Fact> {
    let of = |field: &'static Field| match field.widget {
        Widget::Group(parts) => facts(&mut parts.iter(), &saved[field.member]),
        _ => vec![Fact { field, text: field.in_words(&saved[field.member]) }],
    };
    fields.flat_map(of).filter(|fact| !fact.text.is_empty()).collect()
}

impl Reading {
    pub fn of(steps: &Value, are_tools: bool) -> Self {
        let path = |path: &Value| PathReading {
            name: plain(&path["name"]),
            condition: ONLY_IF.in_words(&path["if"]),
            inside: Self::of(&path["steps"], false),
        };
        let step = |step: &Value| {
            let kind = plain(&step["kind"]).parse().ok()?;
            let others = fields::of(kind, are_tools)
                .filter(|field| ![fields::ID.member, ONLY_IF.member].contains(&field.member));
            Some(StepReading {
                id: plain(&step["id"]),
                facts: facts(&mut [&ONLY_IF].into_iter().chain(others), step),
                tools: Self::of(&step["tools"], true),
                paths: step["paths"].as_array().into_iter().flatten().map(path).collect(),
                kind,
            })
        };
        Self { steps: steps.as_array().into_iter().flatten().filter_map(step).collect() }
    }
}
