//! Finds the control for a refusal, which names a place in the saved template such as `steps[1].paths[0].name`.

use super::step_tree::{self, StepNode};
use crate::domain::form::{Field, FieldKind};
use crate::domain::grants::Grant;
use crate::domain::placeholder::Text;
use crate::domain::problem::{Code, Problem};
use crate::pages::editing::EditorForm;
use crate::pages::form::is_within;

pub fn place_at_control(form: &EditorForm, nodes: &[StepNode], problem: Problem) -> Problem {
    let Some(field) = problem.field.as_deref().filter(|field| field.starts_with("steps[")) else {
        return problem;
    };
    let message = problem.message.as_str();
    let name = in_form(form, field);
    let control = step_tree::owner(nodes, &name).and_then(|node| match name.strip_prefix(&node.row)? {
        "" => blamed_control(form, node, problem.code, message),
        ".body" => misspelt_value(form, &name),
        member => header(form, node, member.strip_prefix(".headers.")?),
    });
    problem.code.at(&control.unwrap_or(name), message)
}

/// Replaces each index in `field` by the number of the row at that place.
fn in_form(form: &EditorForm, field: &str) -> String {
    field.split('.').fold(String::new(), |within, part| {
        let (member, index) = part.split_once('[').unwrap_or((part, ""));
        let name = if within.is_empty() { member.to_owned() } else { format!("{within}.{member}") };
        let index = index.trim_end_matches(']').parse().ok();
        index.and_then(|index| form.rows(&name).into_iter().nth(index)).unwrap_or(name)
    })
}

fn header(form: &EditorForm, node: &StepNode, header: &str) -> Option<String> {
    let rows = form.rows(&format!("{}.headers", node.row));
    let row = rows.into_iter().find(|row| form.text(&format!("{row}.name")) == header)?;
    Some(misspelt_value(form, &row).unwrap_or(row))
}

/// The first row's value under `name` whose placeholders are misspelt.
fn misspelt_value(form: &EditorForm, name: &str) -> Option<String> {
    let is_misspelt = |typed: &str| typed.parse::<Text>().is_err();
    let mut typed = form.under(name);
    typed
        .find(|(name, typed)| name.ends_with(".value") && is_misspelt(typed))
        .map(|(name, _)| name.to_owned())
}

/// What a step reads and what it is granted are checked for the step as a whole, and only the words of the refusal
/// say which value is at fault.
fn blamed_control(form: &EditorForm, node: &StepNode, code: Code, message: &str) -> Option<String> {
    let reads = placeholders_read(form, node);
    let reader = |is_wanted: &dyn Fn(&str, &str) -> bool| {
        reads.iter().find(|(name, path)| is_wanted(name, path)).map(|(name, _)| (*name).to_owned())
    };
    if let Some((quoted, _)) = message.strip_prefix("{{").and_then(|rest| rest.split_once("}}")) {
        return reader(&|_, path| path == quoted);
    }
    if code != Code::NotGranted {
        return reader(&|name, path| path.starts_with("secrets.") && !takes_secrets(node, name));
    }
    let subject = message.split('`').next().unwrap_or_default();
    let is_refused = |field: &&Field| match field.kind {
        FieldKind::Command => subject.contains(&format!("no {} called", Grant::Command.noun())),
        FieldKind::Granted(grant) => subject.contains(grant.noun()),
        FieldKind::People => true,
        _ => false,
    };
    let is_named = |secret: &str| message.split([' ', ';']).any(|word| word == secret);
    let granted = node.fields().find(is_refused).map(|field| field.name(&node.row));
    granted.or_else(|| reader(&|_, path| path.strip_prefix("secrets.").is_some_and(is_named)))
}

pub fn takes_secrets(node: &StepNode, name: &str) -> bool {
    node.fields().any(|field| field.takes_secrets && is_within(name, &field.name(&node.row)))
}

/// Each placeholder that a step's controls read, with the control's name. The conditions of its paths count too.
fn placeholders_read<'a>(form: &'a EditorForm, node: &StepNode) -> Vec<(&'a str, &'a str)> {
    let fields = node.fields().filter(|field| !matches!(field.kind, FieldKind::Text | FieldKind::Arguments));
    let places = fields
        .map(|field| field.name(&node.row))
        .chain(node.paths.iter().map(|path| format!("{}.if", path.row)));
    let mut reads = Vec::new();
    for place in places {
        for (name, typed) in form.under(&place).filter(|(name, _)| !name.ends_with(".saved")) {
            let placeholders = typed.split("{{").skip(1).filter_map(|rest| Some(rest.split_once("}}")?.0));
            let paths = placeholders.chain(name.ends_with(".left").then_some(typed));
            reads.extend(paths.map(|path| (name, path.trim())));
        }
    }
    reads
}
