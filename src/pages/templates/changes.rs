//! What differs between two versions of a template.

use serde_json::json;

use super::reading::{Reading, StepReading};
use crate::domain::string_enum::string_enum;
use crate::domain::text::counted;
use crate::manage::templates::VersionView;
use crate::pages::display;

const NAMED_AT_A_GLANCE: usize = 3;

string_enum! {
    Verb { Added = "Added", Changed = "Changed", Removed = "Removed" }
}

/// An input, a step or a tool, with all that is said of it under labels.
struct Part {
    noun: &'static str,
    name: String,
    facts: Vec<(String, String)>,
}

pub struct Change {
    pub verb: Verb,
    pub noun: &'static str,
    pub name: String,
    pub edits: Vec<Edit>,
}

/// A text whose middle was replaced.
pub struct Edit {
    pub label: String,
    pub start: String,
    pub removed: String,
    pub added: String,
    pub end: String,
}

fn words_and_gaps(text: &str) -> Vec<&str> {
    let words = text.split_inclusive(char::is_whitespace).map(|word| word.split_at(word.trim_end().len()));
    words.flat_map(|(word, gap)| [word, gap]).collect()
}

impl Edit {
    fn between(label: &str, before: &str, after: &str) -> Self {
        let (old, new) = (words_and_gaps(before), words_and_gaps(after));
        let start = old.iter().zip(&new).take_while(|(old, new)| old == new).count();
        let end = old[start..]
            .iter()
            .rev()
            .zip(new[start..].iter().rev())
            .take_while(|(old, new)| old == new)
            .count();
        Self {
            label: label.to_owned(),
            start: old[..start].concat(),
            removed: old[start..old.len() - end].concat(),
            added: new[start..new.len() - end].concat(),
            end: old[old.len() - end..].concat(),
        }
    }
}

impl Part {
    fn is(&self, other: &Self) -> bool {
        (self.noun, &self.name) == (other.noun, &other.name)
    }

    fn change(&self, verb: Verb, before: &[(String, String)], after: &[(String, String)]) -> Change {
        let said = |facts: &'_ [(String, String)], label: &str| {
            facts.iter().find(|(other, _)| other == label).map(|(_, text)| text.clone())
        };
        let dropped = before.iter().filter(|(label, _)| said(after, label).is_none());
        let edit = |(label, _): &(String, String)| {
            let [old, new] = [before, after].map(|facts| said(facts, label).unwrap_or_default());
            (old != new).then(|| Edit::between(label, &old, &new))
        };
        Change {
            verb,
            noun: self.noun,
            name: self.name.clone(),
            edits: after.iter().chain(dropped).filter_map(edit).collect(),
        }
    }
}

fn step_facts(step: &StepReading) -> Vec<(String, String)> {
    let facts = step.facts.iter().map(|fact| (fact.field.label.to_owned(), fact.text.clone()));
    [("Kind".to_owned(), step.kind.title().to_owned())].into_iter().chain(facts).collect()
}

fn add_steps(parts: &mut Vec<Part>, reading: &Reading, path: &str) {
    for step in &reading.steps {
        let paths = step.paths.iter().map(|path| match path.condition.as_str() {
            "" => format!("{}: otherwise\n", path.name),
            condition => format!("{}: if {condition}\n", path.name),
        });
        let mut facts = step_facts(step);
        facts.extend([("Paths".to_owned(), paths.collect()), ("On the path".to_owned(), path.to_owned())]);
        parts.push(Part { noun: "step", name: step.id.clone(), facts });
        parts.extend(step.tools.steps.iter().map(|tool| Part {
            noun: "tool",
            name: format!("{}.{}", step.id, tool.id),
            facts: step_facts(tool),
        }));
        for path in &step.paths {
            add_steps(parts, &path.inside, &format!("{} ({})", path.name, step.id));
        }
    }
}

fn parts(version: &VersionView) -> Vec<Part> {
    let mut parts = Vec::new();
    if let Some(schema) = &version.input_schema {
        for input in schema.declared() {
            let members = display::members(&schema.json()["properties"][&input.key]);
            let mut facts: Vec<_> =
                members.into_iter().map(|(name, text)| (display::label(&name), text)).collect();
            facts.extend(input.required.then(|| ("Required".to_owned(), "Yes".to_owned())));
            parts.push(Part { noun: "input", name: input.key, facts });
        }
    }
    add_steps(&mut parts, &Reading::of(&json!(version.steps), false), "");
    parts
}

pub fn between(before: &VersionView, after: &VersionView) -> Vec<Change> {
    let (old, new) = (parts(before), parts(after));
    let change = |part: &Part| match old.iter().find(|other| other.is(part)) {
        None => Some(part.change(Verb::Added, &[], &part.facts)),
        Some(was) => Some(part.change(Verb::Changed, &was.facts, &part.facts))
            .filter(|change| !change.edits.is_empty()),
    };
    let mut changes: Vec<_> = new.iter().filter_map(change).collect();
    let removed = old.iter().filter(|part| !new.iter().any(|other| other.is(part)));
    changes.extend(removed.map(|part| part.change(Verb::Removed, &part.facts, &[])));
    let order = |own: &[Part], others: &[Part]| {
        let kept = own.iter().filter(|part| part.noun == "step" && others.iter().any(|other| other.is(part)));
        kept.map(|part| part.name.as_str()).collect::<Vec<_>>().join(", ")
    };
    let (was, is) = (order(&old, &new), order(&new, &old));
    if was != is {
        let edits = vec![Edit::between("Steps", &was, &is)];
        changes.push(Change { verb: Verb::Changed, noun: "the order", name: String::new(), edits });
    }
    changes
}

/// Such as "Added approve, deploy · Changed the order".
pub fn at_a_glance(changes: &[Change]) -> String {
    let listed = |verb: &Verb| {
        let own = changes.iter().filter(|change| change.verb == *verb);
        let names: Vec<_> =
            own.map(|change| if change.name.is_empty() { change.noun } else { &change.name }).collect();
        match names.len() {
            0 => None,
            1..=NAMED_AT_A_GLANCE => Some(format!("{verb} {}", names.join(", "))),
            count => {
                let rest = counted((count - NAMED_AT_A_GLANCE) as i64, "other");
                Some(format!("{verb} {} and {rest}", names[..NAMED_AT_A_GLANCE].join(", ")))
            }
        }
    };
    Verb::ALL.iter().filter_map(listed).collect::<Vec<_>>().join(" · ")
}
