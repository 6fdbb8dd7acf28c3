//! The filters of a data change, which follow from its endpoint's rules and the chosen event.

use serde_json::Map;

use crate::domain::events::EndpointSpec;
use crate::domain::sources::data_change::{Filters, PROJECT_ID, filter_key};
use crate::pages::display::label;
use crate::pages::editing::values::{load_list, read_list};
use crate::pages::editing::{Control, EditorForm, Widget};
use crate::pages::prelude::*;

pub fn load(form: &mut EditorForm, row: &str, filters: &Filters) {
    form.set(&format!("{row}.event"), &filters.event);
    for (key, id) in [("tenant", &filters.tenant), (PROJECT_ID, &filters.project_id)] {
        form.set(&format!("{row}.{key}"), id.as_deref().unwrap_or_default());
    }
    for (key, wanted) in &filters.filter {
        let ids = wanted.as_array().map_or(vec![plain(wanted)], |ids| ids.iter().map(plain).collect());
        load_list(form, &format!("{row}.filter.{key}"), &ids);
    }
}

/// The members of `filter` that have something typed in them.
fn typed_keys(form: &EditorForm, row: &str) -> Vec<String> {
    let parent = format!("{row}.filter");
    let typed =
        form.under(&parent).filter(|(name, ids)| !name.ends_with(".byLine") && !ids.trim().is_empty());
    typed.filter_map(|(name, _)| Some(name.get(parent.len() + 1..)?.to_owned())).collect()
}

pub fn read(form: &EditorForm, row: &str) -> Result<Map<String, Value>> {
    let event = format!("{row}.event");
    if form.text(&event).is_empty() {
        return Err(Code::InvalidFilters.at(&event, "name the event to listen for"));
    }
    let listed = |key: String| (key.clone(), Value::from(read_list(form, &format!("{row}.filter.{key}"))));
    let single = |key: &str| (key.to_owned(), form.text(&format!("{row}.{key}")).into());
    let filter = ("filter".to_owned(), typed_keys(form, row).into_iter().map(listed).collect());
    Ok(["event", "tenant", PROJECT_ID].map(single).into_iter().chain([filter]).collect())
}

/// The label of a filter, such as "Documents" for `documentIds`.
fn title(key: &str) -> String {
    label(&key.replace("Id", ""))
}

/// The controls for the event and the tenant.
pub fn controls(form: &EditorForm, row: &str, spec: &EndpointSpec) -> Vec<Control> {
    let name = |key: &str| format!("{row}.{key}");
    let chosen = form.text(&name("event"));
    let mut events = spec.rules.events();
    events.sort_unstable();
    let event = if events.is_empty() {
        Control::new(form, &name("event"), "Event", Widget::CodeInput).help(
            "The table and created, updated or deleted, such as orders.updated, or an emitted event's name.",
        )
    } else {
        let choices = events.iter().map(|event| ((*event).to_owned(), (*event).to_owned())).collect();
        Control::new(form, &name("event"), "Event", Widget::ReloadingSelect(choices))
            .help(spec.rules.describe(chosen))
    };
    let mut controls = vec![event];
    if spec.has_tenants() || !form.text(&name("tenant")).is_empty() {
        let tenant = Control::new(form, &name("tenant"), "Tenant", Widget::CodeInput);
        controls.push(tenant.help("Whose changes it hears. No other tenant's can start it."));
    }
    controls
}

/// What was typed stays in view after the event changes, so that saving can say why it no longer applies.
pub fn id_controls(form: &EditorForm, row: &str, spec: &EndpointSpec) -> Vec<Control> {
    let name = |key: &str| format!("{row}.{key}");
    let offered = spec.rules.carried(form.text(&name("event"))).unwrap_or_default().known_ahead;
    let mut keys: Vec<String> =
        offered.iter().filter(|id| **id != PROJECT_ID).map(|id| filter_key(id).to_owned()).collect();
    keys.extend(typed_keys(form, row));
    keys.sort();
    keys.dedup();
    let list = |key: &String| {
        Control::for_list(form, &name(&format!("filter.{key}")), &title(key), "", "")
            .help("Ids, or empty for any.")
    };
    let mut ids: Vec<Control> = keys.iter().map(list).collect();
    if offered.contains(PROJECT_ID) || !form.text(&name(PROJECT_ID)).is_empty() {
        ids.push(
            Control::new(form, &name(PROJECT_ID), "Project", Widget::CodeInput)
                .help("One id, or empty for any."),
        );
    }
    ids
}
