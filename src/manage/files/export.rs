//! Exporting the configuration as entries, and writing those as files.

use std::collections::BTreeSet;

use super::lists::{self, ListKind};
use super::{schema, yaml};
use crate::manage::prelude::*;
use crate::manage::seed;

const SCHEMA_FILE: &str = "sluicegate.schema.json";
const MAX_VARIABLE_CHARS: usize = 58;

const FILES: [(&str, &[ListKind]); 8] = [
    ("teams.yaml", &[ListKind::Organizations, ListKind::Teams, ListKind::Secrets]),
    ("settings.yaml", &[ListKind::Settings]),
    ("repositories.yaml", &[ListKind::Repositories]),
    ("commands.yaml", &[ListKind::Workspaces, ListKind::Commands, ListKind::Services]),
    ("endpoints.yaml", &[ListKind::Endpoints, ListKind::Mailboxes]),
    ("templates.yaml", &[ListKind::Templates]),
    ("automations.yaml", &[ListKind::Automations]),
    ("schedules.yaml", &[ListKind::Schedules]),
];

/// One configured thing, as an entry of a file.
pub struct ExportedEntry {
    pub list: ListKind,
    pub id: String,
    /// Its name, with the owner within which the name is unique.
    pub label: String,
    pub members: Value,
    /// Files leave out a built-in template that is as it was shipped.
    pub is_unchanged_built_in: bool,
}

/// Collects the catalog's contents as entries.
pub struct Exporter<'a> {
    pub catalog: &'a Catalog,
    items: Vec<ExportedEntry>,
    variables: BTreeSet<String>,
}

impl<'a> Exporter<'a> {
    pub fn of(catalog: &'a Catalog) -> Vec<ExportedEntry> {
        let mut export = Self { catalog, items: Vec::new(), variables: BTreeSet::new() };
        lists::export(&mut export);
        export.items
    }

    pub fn add(&mut self, list: ListKind, id: impl ToString, label: String, members: Map<String, Value>) {
        let id = id.to_string();
        let is_unchanged_built_in = list == ListKind::Templates && seed::is_as_shipped(self.catalog, &id);
        self.items.push(ExportedEntry { list, id, label, members: members.into(), is_unchanged_built_in });
    }

    /// Makes a reference to a variable that is named after these words and that no other secret uses.
    pub fn secret(&mut self, words: &[&str]) -> Value {
        let text = words.join(" ").to_uppercase();
        let words: Vec<&str> =
            text.split(|c: char| !c.is_ascii_alphanumeric()).filter(|word| !word.is_empty()).collect();
        let stem: String = words.join("_").chars().take(MAX_VARIABLE_CHARS).collect();
        let mut names = [stem.clone()].into_iter().chain((2..).map(|number| format!("{stem}_{number}")));
        json!({ "env": names.find(|name| self.variables.insert(name.clone())) })
    }
}

/// Sorts by label, for lists whose order has no meaning. Ids would differ between instances.
pub fn by_label<T>(all: impl Iterator<Item = T>, label: impl Fn(&T) -> String) -> Vec<(String, T)> {
    let mut labelled: Vec<_> = all.map(|one| (label(&one), one)).collect();
    labelled.sort_by_cached_key(|(label, _)| label.to_lowercase());
    labelled
}

/// Drops the members that equal their default or, if they have no default, are empty.
pub fn without_defaults(members: Value, defaults: &Value) -> Map<String, Value> {
    let Value::Object(mut members) = members else { return Map::new() };
    members.retain(|key, value| match defaults.get(key) {
        Some(defaults) => defaults != value,
        None => ![Value::Null, json!([]), json!({}), json!("")].contains(value),
    });
    members
}

/// Drops the members that are null or empty.
pub fn non_empty(members: Value) -> Map<String, Value> {
    without_defaults(members, &Value::Null)
}

/// Returns each file's name and text.
pub fn files(catalog: &Catalog) -> Result<Vec<(&'static str, String)>> {
    let (items, mut seen) = (Exporter::of(catalog), BTreeSet::new());
    if let Some(duplicate) =
        items.iter().find(|item| !seen.insert((item.list.kind(), item.label.to_lowercase())))
    {
        return Err(Code::Conflict.because(format!(
            "More than one {} is called {}. Files go by name, so rename one.",
            duplicate.list.noun(),
            duplicate.label
        )));
    }
    let mut files = vec![(SCHEMA_FILE, format!("{:#}\n", schema::file()))];
    for (file, lists) in FILES {
        let mut text = format!("# yaml-language-server: $schema={SCHEMA_FILE}\n");
        for &list in lists {
            let listed = items.iter().filter(|item| item.list == list && !item.is_unchanged_built_in);
            let entries = listed.map(|item| yaml::write(&json!({ list.as_str(): [item.members] })));
            let entries: Vec<String> = entries.collect::<Result<_, _>>()?;
            text.push_str(&format!("\n{list}:{}\n", if entries.is_empty() { " []" } else { "" }));
            for entry in entries {
                // A blank line after a text that keeps its last line ends would become part of it.
                let is_apart = text.ends_with(&format!("\n{list}:\n")) || text.ends_with("\n\n");
                text.push_str(if is_apart { "" } else { "\n" });
                text.push_str(entry.split_once('\n').map_or("", |(_, below_the_key)| below_the_key));
            }
        }
        files.push((file, text));
    }
    Ok(files)
}
