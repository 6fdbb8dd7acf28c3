//! Finds the control for a refusal, which names a place in the saved template such as `steps[1].paths[0].name`.

use super::step_tree::{self, StepNode};
use crate::domain::form::FieldKind;
use crate::domain::grants::Grant;
use crate::domain::invalid::OffendingValue;
use crate::domain::placeholder::Text;
use crate::domain::problem::Problem;
use crate::domain::steps::{ON_FAILURE, STEPS};
use crate::pages::editing::EditorForm;
use crate::pages::form::is_within;

pub fn place_at_control(form: &EditorForm, nodes: &[StepNode], problem: Problem) -> Problem {
    let is_of_a_step =
        |field: &&str| field.split_once('[').is_some_and(|(list, _)| [STEPS, ON_FAILURE].contains(&list));
    let Some(field) = problem.field.as_deref().filter(is_of_a_step) else {
        return problem;
    };
    let message = problem.message.as_str();
    let name = in_form(form, field);
    let control = step_tree::owner(nodes, &name).and_then(|node| match name.strip_prefix(&node.row)? {
        "" => blamed_control(form, node, problem.culprit.as_ref()?),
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

/// Finds the control of a step that holds the value at fault.
fn blamed_control(form: &EditorForm, node: &StepNode, culprit: &OffendingValue) -> Option<String> {
    let reader = |is_wanted: &dyn Fn(&str, &str) -> bool| {
        let mut reads = placeholders_read(form, node).into_iter();
        reads.find(|(name, path)| is_wanted(name, path)).map(|(name, _)| name.to_owned())
    };
    let field = |is_wanted: &dyn Fn(&FieldKind) -> bool| {
        node.fields().find(|field| is_wanted(&field.kind)).map(|field| field.name(&node.row))
    };
    match culprit {
        OffendingValue::Placeholder(wanted) => reader(&|_, path| path == wanted),
        OffendingValue::MisplacedSecret => {
            reader(&|name, path| path.starts_with("secrets.") && !takes_secrets(node, name))
        }
        OffendingValue::Grant(Grant::Command) => field(&|kind| matches!(kind, FieldKind::Command)),
        OffendingValue::Grant(wanted) => {
            field(&|kind| matches!(kind, FieldKind::Granted(grant) if grant == wanted))
        }
        OffendingValue::Approver => field(&|kind| matches!(kind, FieldKind::People)),
    }
}

pub fn takes_secrets(node: &StepNode, name: &str) -> bool {
    node.fields().any(|field| field.takes_secrets && is_within(name, &field.name(&node.row)))
}

/// Each placeholder that a step's controls read, with the control's name. The conditions of its paths count too.
fn placeholders_read<'a>(form: &'a EditorForm, node: &StepNode) -> Vec<(&'a str, String)> {
    let fields = node.fields().filter(|field| !matches!(field.kind, FieldKind::Text | FieldKind::Arguments));
    let places = fields
        .map(|field| field.name(&node.row))
        .chain(node.paths.iter().map(|path| format!("{}.if", path.row)));
    let mut reads = Vec::new();
    for place in places {
        for (name, typed) in form.under(&place).filter(|(name, _)| !name.ends_with(".saved")) {
            let as_left = name.ends_with(".left").then(|| format!("{{{{{typed}}}}}"));
            // A field of raw JSON has each of its quotes escaped.
            let spellings = [Some(typed.to_owned()), Some(typed.replace("\\\"", "\"")), as_left];
            for text in spellings.into_iter().flatten().filter_map(|typed| typed.parse::<Text>().ok()) {
                reads.extend(text.paths().map(|path| (name, path.to_string())));
            }
        }
    }
    reads
}
