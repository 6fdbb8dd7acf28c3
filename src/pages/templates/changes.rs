//! What differs between two versions of a template.

use super::step_summary::{StepSummary, StepSummaryList};
use crate::domain::string_enum::string_enum;
use crate::manage::templates::VersionView;
use crate::pages::display;
use crate::pages::prelude::*;

const MAX_NAMES_IN_SUMMARY: usize = 3;

string_enum! {
    ChangeKind { Added = "Added", Changed = "Changed", Removed = "Removed" }
}

/// An input, a step or a tool of one version, with its values under their labels.
struct VersionItem {
    noun: &'static str,
    name: String,
    facts: Vec<(String, String)>,
}

/// An item that was added, changed or removed between two versions.
pub struct VersionChange {
    pub verb: ChangeKind,
    pub noun: &'static str,
    pub name: String,
    pub edits: Vec<TextEdit>,
}

/// A text whose middle was replaced.
pub struct TextEdit {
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

impl TextEdit {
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

impl VersionItem {
    fn is(&self, other: &Self) -> bool {
        (self.noun, &self.name) == (other.noun, &other.name)
    }

    fn change(
        &self,
        verb: ChangeKind,
        before: &[(String, String)],
        after: &[(String, String)],
    ) -> VersionChange {
        let value_of = |facts: &'_ [(String, String)], label: &str| {
            facts.iter().find(|(other, _)| other == label).map(|(_, text)| text.clone())
        };
        let dropped = before.iter().filter(|(label, _)| value_of(after, label).is_none());
        let edit = |(label, _): &(String, String)| {
            let [old, new] = [before, after].map(|facts| value_of(facts, label).unwrap_or_default());
            (old != new).then(|| TextEdit::between(label, &old, &new))
        };
        VersionChange {
            verb,
            noun: self.noun,
            name: self.name.clone(),
            edits: after.iter().chain(dropped).filter_map(edit).collect(),
        }
    }
}

fn step_facts(step: &StepSummary) -> Vec<(String, String)> {
    let facts = step.facts.iter().map(|fact| (fact.field.label.to_owned(), fact.text.clone()));
    [("Kind".to_owned(), step.kind.title().to_owned())].into_iter().chain(facts).collect()
}

fn add_steps(
    items: &mut Vec<VersionItem>,
    summaries: &StepSummaryList,
    when: &str,
    path: &str,
    repeat: &str,
) {
    for step in &summaries.steps {
        let paths = step.paths.iter().map(|path| match path.condition.as_str() {
            "" => format!("{}: otherwise\n", path.name),
            condition => format!("{}: if {condition}\n", path.name),
        });
        let mut facts = step_facts(step);
        facts.extend([("Paths".to_owned(), paths.collect()), ("On the path".to_owned(), path.to_owned())]);
        facts.push(("In the loop".to_owned(), repeat.to_owned()));
        facts.insert(0, ("Runs".to_owned(), when.to_owned()));
        items.push(VersionItem { noun: "step", name: step.id.clone(), facts });
        items.extend(step.tools.steps.iter().map(|tool| VersionItem {
            noun: "tool",
            name: format!("{}.{}", step.id, tool.id),
            facts: step_facts(tool),
        }));
        for path in &step.paths {
            add_steps(items, &path.inside, when, &format!("{} ({})", path.name, step.id), repeat);
        }
        add_steps(items, &step.repeated, when, path, &step.id);
    }
}

fn items(version: &VersionView) -> Vec<VersionItem> {
    let mut items = Vec::new();
    if let Some(schema) = &version.input_schema {
        for input in schema.declared() {
            let members = display::members(&schema.json()["properties"][&input.key]);
            let mut facts: Vec<_> =
                members.into_iter().map(|(name, text)| (display::label(&name), text)).collect();
            facts.extend(input.required.then(|| ("Required".to_owned(), "Yes".to_owned())));
            items.push(VersionItem { noun: "input", name: input.key, facts });
        }
    }
    for (steps, when) in [(version.steps.list(), ""), (version.steps.on_failure(), "If the run fails")] {
        add_steps(&mut items, &StepSummaryList::of(&json!(steps), false), when, "", "");
    }
    items
}

pub fn between(before: &VersionView, after: &VersionView) -> Vec<VersionChange> {
    let (old, new) = (items(before), items(after));
    let change = |item: &VersionItem| match old.iter().find(|other| other.is(item)) {
        None => Some(item.change(ChangeKind::Added, &[], &item.facts)),
        Some(was) => Some(item.change(ChangeKind::Changed, &was.facts, &item.facts))
            .filter(|change| !change.edits.is_empty()),
    };
    let mut changes: Vec<_> = new.iter().filter_map(change).collect();
    let removed = old.iter().filter(|item| !new.iter().any(|other| other.is(item)));
    changes.extend(removed.map(|item| item.change(ChangeKind::Removed, &item.facts, &[])));
    let order = |items: &[VersionItem], others: &[VersionItem]| {
        let kept =
            items.iter().filter(|item| item.noun == "step" && others.iter().any(|other| other.is(item)));
        kept.map(|item| item.name.as_str()).collect::<Vec<_>>().join(", ")
    };
    let (was, is) = (order(&old, &new), order(&new, &old));
    if was != is {
        let edits = vec![TextEdit::between("Steps", &was, &is)];
        changes.push(VersionChange {
            verb: ChangeKind::Changed,
            noun: "the order",
            name: String::new(),
            edits,
        });
    }
    changes
}

/// One line for a list of changes, such as "Added approve, deploy · Changed the order".
pub fn summary(changes: &[VersionChange]) -> String {
    let listed = |verb: &ChangeKind| {
        let of_kind = changes.iter().filter(|change| change.verb == *verb);
        let names: Vec<_> =
            of_kind.map(|change| if change.name.is_empty() { change.noun } else { &change.name }).collect();
        match names.len() {
            0 => None,
            1..=MAX_NAMES_IN_SUMMARY => Some(format!("{verb} {}", names.join(", "))),
            count => {
                let rest = counted((count - MAX_NAMES_IN_SUMMARY) as i64, "other");
                Some(format!("{verb} {} and {rest}", names[..MAX_NAMES_IN_SUMMARY].join(", ")))
            }
        }
    };
    ChangeKind::ALL.iter().filter_map(listed).collect::<Vec<_>>().join(" · ")
}
