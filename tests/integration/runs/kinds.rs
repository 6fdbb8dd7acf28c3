//! The parts of each step kind's description agree with one another. Every kind in the list is tried.

use std::collections::BTreeSet;

use sluicegate::domain::form::{Field, FieldKind};
use sluicegate::domain::grants::Grant;
use sluicegate::domain::steps::{Step, StepKind, Steps};

use super::*;

/// A value for a field that takes placeholders. It reads `payload.<key>`.
fn placeholder_for(field: &Field) -> Option<Value> {
    let text = format!("{{{{payload.{}}}}}", field.key);
    match field.kind {
        FieldKind::PlaceholderLine | FieldKind::PlaceholderText => Some(json!(text)),
        FieldKind::Granted(_) | FieldKind::Command => Some(json!(text)),
        FieldKind::Headers | FieldKind::Inputs | FieldKind::Body => Some(json!({ "name": text })),
        _ => None,
    }
}

/// A step with a placeholder wherever the editor offers one, and with its other required members.
fn filled_step(kind: StepKind) -> Step {
    let mut step = json!({ "id": "step", "kind": kind });
    for field in kind.descriptor().fields {
        let literal = match field.kind {
            FieldKind::Duration | FieldKind::Count | FieldKind::Dollars => json!(1),
            FieldKind::Select(choices) => json!(choices[0].0),
            _ => json!("word"),
        };
        if let Some(value) = placeholder_for(field).or(field.is_required.then_some(literal)) {
            step[field.key] = value;
        }
    }
    Steps::try_from(json!([step])).unwrap().list()[0].clone()
}

#[test]
fn the_editor_has_a_field_for_every_member() {
    let drawn_apart = ["id", "kind", "if", "produces", "description", "arguments", "tools", "paths", "steps"];
    let on_failure = ["retry", "timeoutSeconds", "continueOnError"];
    for &kind in StepKind::ALL {
        let schema = kind.schema(&mut schemars::SchemaGenerator::default());
        let members = schema.as_value()["properties"].as_object().unwrap().keys().map(String::as_str);
        let fields = kind.descriptor().fields.iter().map(|field| field.key);
        let expected = BTreeSet::from_iter(fields.chain(drawn_apart).chain(on_failure));
        assert_eq!(BTreeSet::from_iter(members.chain(["tools", "paths", "steps"])), expected, "{kind}");
    }
}

#[test]
fn every_kind_has_outputs_and_an_icon_that_exists() {
    let icons = include_str!("../../../static/vendor/lucide/icons.svg");
    for &kind in StepKind::ALL {
        assert!(icons.contains(&format!("id=\"icon-{}\"", kind.descriptor().icon)), "{kind}");
        assert!(!kind.output_members().is_empty(), "{kind}");
    }
}

#[test]
fn every_placeholder_that_the_editor_offers_is_checked() {
    for &kind in StepKind::ALL {
        let read = BTreeSet::from_iter(filled_step(kind).paths().iter().map(ToString::to_string));
        let offered = kind.descriptor().fields.iter().filter(|field| placeholder_for(field).is_some());
        assert_eq!(read, offered.map(|field| format!("payload.{}", field.key)).collect(), "{kind}");
    }
}

#[test]
fn every_grant_that_the_editor_knows_of_is_required() {
    for &kind in StepKind::ALL {
        let required = Vec::from_iter(filled_step(kind).named_grants().into_iter().map(|(grant, _)| grant));
        let of_fields = kind.descriptor().fields.iter().filter_map(|field| match field.kind {
            FieldKind::Granted(grant) => Some(grant),
            FieldKind::Command => Some(Grant::Command),
            _ => None,
        });
        for grant in of_fields.chain(kind.descriptor().required_grant) {
            assert!(required.contains(&grant), "{kind} does not require {grant:?}");
        }
    }
}

#[test]
fn every_kind_that_acts_counts_as_a_write_except_a_command() {
    for &kind in StepKind::ALL.iter().filter(|kind| kind.acts()) {
        assert_eq!(filled_step(kind).action.writes(), kind != StepKind::Command, "{kind}");
    }
}
