//! A refusal names a place in the saved template, such as `steps[1].paths[0].name`. Here it finds its control.

use super::fields::{Field, Widget};
use super::outline::{self, Node};
use crate::domain::grants::Grant;
use crate::domain::placeholder::Text;
use crate::domain::problem::{Code, Problem};
use crate::domain::steps::StepKind;
use crate::pages::automations::sheet::Sheet;
use crate::pages::form::is_within;

pub fn place(sheet: &Sheet, nodes: &[Node], problem: Problem) -> Problem {
    let Some(field) = problem.field.as_deref().filter(|field| field.starts_with("steps[")) else {
        return problem;
    };
    let message = problem.detail.strip_prefix(&format!("{field}: ")).unwrap_or(&problem.detail);
    let name = in_form(sheet, field);
    let control = outline::owner(nodes, &name).and_then(|node| match name.strip_prefix(&node.row)? {
        "" => blamed(sheet, node, problem.code, message),
        ".body" => unreadable(sheet, &name),
        member => header(sheet, node, member.strip_prefix(".headers.")?),
    });
    problem.code.at(&control.unwrap_or(name), message)
}

/// With each index replaced by the number of the row that stands there.
fn in_form(sheet: &Sheet, field: &str) -> String {
    field.split('.').fold(String::new(), |within, part| {
        let (member, index) = part.split_once('[').unwrap_or((part, ""));
        let name = if within.is_empty() { member.to_owned() } else { format!("{within}.{member}") };
        let index = index.trim_end_matches(']').parse().ok();
        index.and_then(|index| sheet.rows(&name).into_iter().nth(index)).unwrap_or(name)
    })
}

fn header(sheet: &Sheet, node: &Node, header: &str) -> Option<String> {
    let rows = sheet.rows(&format!("{}.headers", node.row));
    let row = rows.into_iter().find(|row| sheet.text(&format!("{row}.name")) == header)?;
    Some(unreadable(sheet, &row).unwrap_or(row))
}

/// The first row's value under `name` whose placeholders are misspelt.
fn unreadable(sheet: &Sheet, name: &str) -> Option<String> {
    let is_misspelt = |typed: &str| typed.parse::<Text>().is_err();
    let mut typed = sheet.under(name);
    typed
        .find(|(name, typed)| name.ends_with(".value") && is_misspelt(typed))
        .map(|(name, _)| name.to_owned())
}

/// What a step reads and what it is granted are checked for the step as a whole, and only the words of the refusal
/// say which value is at fault.
fn blamed(sheet: &Sheet, node: &Node, code: Code, message: &str) -> Option<String> {
    let reads = own_readings(sheet, node);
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
    let is_refused = |field: &&Field| match field.widget {
        Widget::Command => subject.contains(&format!("no {} called", Grant::Command.noun())),
        Widget::Granted(grant) => subject.contains(grant.noun()),
        Widget::People => true,
        _ => false,
    };
    let is_named = |secret: &str| message.split([' ', ';']).any(|word| word == secret);
    let granted = node.fields().find(is_refused).map(|field| field.name(&node.row));
    granted.or_else(|| reader(&|_, path| path.strip_prefix("secrets.").is_some_and(is_named)))
}

pub fn takes_secrets(node: &Node, name: &str) -> bool {
    let is_sent = |member: &&str| is_within(name, &format!("{}.{member}", node.row));
    node.kind == StepKind::Http && ["url", "headers", "body"].iter().any(is_sent)
}

/// Each path that the step's own controls read, with the control's name. Those of its paths' conditions count.
fn own_readings<'a>(sheet: &'a Sheet, node: &Node) -> Vec<(&'a str, &'a str)> {
    let fields = node
        .fields()
        .filter(|field| !matches!(field.widget, Widget::Plain | Widget::Sentence | Widget::Arguments));
    let places = fields
        .map(|field| field.name(&node.row))
        .chain(node.paths.iter().map(|path| format!("{}.if", path.row)));
    let mut reads = Vec::new();
    for place in places {
        for (name, typed) in sheet.under(&place).filter(|(name, _)| !name.ends_with(".saved")) {
            let placeholders = typed.split("{{").skip(1).filter_map(|rest| Some(rest.split_once("}}")?.0));
            let paths = placeholders.chain(name.ends_with(".left").then_some(typed));
            reads.extend(paths.map(|path| (name, path.trim())));
        }
    }
    reads
}
