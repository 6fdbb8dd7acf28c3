//! Which changes an automation hears, and the filters that could never match.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::domain::condition::bare_id;
use crate::domain::events::EndpointSpec;
use crate::domain::events::changes::{KEY_IDS, TABLE_ID};
use crate::domain::ids::EndpointId;
use crate::domain::invalid::Invalid;
use crate::domain::text::{clip, either, plain};
use crate::domain::validate;
use crate::domain::validate::tidy_list;

pub const PROJECT_ID: &str = "projectId";
const MAX_KEYS: usize = 20;

#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
pub struct Filters {
    pub endpoint_id: EndpointId,
    pub event: String,
    /// `tableId: "…"` wants that id, and `documentIds: […]` one of those.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub filter: BTreeMap<String, Value>,
    #[serde(default, skip_serializing_if = "Option::is_none", deserialize_with = "id")]
    pub project_id: Option<String>,
    #[serde(default, skip_serializing_if = "Option::is_none", deserialize_with = "id")]
    pub tenant: Option<String>,
    /// Taken only to say where it belongs.
    #[serde(default, skip_serializing)]
    condition: Option<Value>,
}

/// A database's ids are often numbers.
fn id<'de, D: serde::Deserializer<'de>>(deserializer: D) -> Result<Option<String>, D::Error> {
    match Value::deserialize(deserializer)? {
        Value::Array(_) | Value::Object(_) => Err(serde::de::Error::custom("must be one id")),
        scalar => Ok(Some(plain(&scalar).trim().to_owned()).filter(|id| !id.is_empty())),
    }
}

/// The member of `filter` that narrows by this id.
pub fn filter_key(id: &str) -> &str {
    if id == "documentId" { "documentIds" } else { id }
}

fn bare_ids(field: &str, given: &Value) -> Result<Vec<String>, Invalid> {
    let mut ids = Vec::new();
    for id in given.as_array().map_or(std::slice::from_ref(given), Vec::as_slice) {
        if id.is_array() || id.is_object() {
            return Err(Invalid::new(field, "must be an id or a list of ids"));
        }
        ids.push(bare_id(&plain(id)).map_err(|message| Invalid::new(field, message))?.to_owned());
    }
    tidy_list(field, &mut ids).map(|()| ids)
}

impl Filters {
    /// Each id that is filtered on, with the values it may have.
    pub(super) fn wanted(&self) -> impl Iterator<Item = (&str, Vec<&str>)> {
        let filtered = self.filter.iter().map(|(key, wanted)| {
            let values = wanted.as_array().map_or(std::slice::from_ref(wanted), Vec::as_slice);
            let id = if key.ends_with("Ids") { &key[..key.len() - 1] } else { key.as_str() };
            (id, values.iter().filter_map(Value::as_str).collect())
        });
        filtered.chain(self.project_id.iter().map(|id| (PROJECT_ID, vec![id.as_str()])))
    }

    pub(super) fn tidy(&mut self) -> Result<(), Invalid> {
        if self.condition.is_some() {
            return Err(Invalid::new(
                "condition",
                "belongs to the automation, beside its whens, not inside one",
            ));
        }
        self.event = validate::name("event", &self.event)?;
        if self.event.contains('*') {
            return Err(Invalid::new(
                "event",
                "is one event's name, not a pattern; add a when for each event",
            ));
        }
        if self.filter.len() > MAX_KEYS {
            return Err(Invalid::new("filter", format!("must have at most {MAX_KEYS} members")));
        }
        let mut merged = BTreeMap::<String, Vec<String>>::new();
        for (key, given) in &self.filter {
            let key = filter_key(&validate::name("filter", key)?).to_owned();
            let ids = bare_ids(&format!("filter.{key}"), given)?;
            merged.entry(key).or_default().extend(ids);
        }
        self.filter.clear();
        for (key, mut ids) in merged {
            tidy_list(&format!("filter.{key}"), &mut ids)?;
            let wanted = match ids.as_slice() {
                [] => continue,
                [only] if !key.ends_with("Ids") => only.as_str().into(),
                _ => ids.into(),
            };
            self.filter.insert(key, wanted);
        }
        for (field, id) in [(PROJECT_ID, &mut self.project_id), ("tenant", &mut self.tenant)] {
            *id = bare_ids(field, &id.take().into())?.pop();
        }
        Ok(())
    }

    /// What no change in a table would match at an endpoint without rules. An emitted event still could.
    pub fn doubt(&self) -> Option<String> {
        let event = self.event.to_lowercase();
        let (table, verb) = event.rsplit_once('.')?;
        let verb = match verb {
            "created" | "create" | "insert" | "inserted" => "created",
            "updated" | "update" => "updated",
            "deleted" | "delete" => "deleted",
            _ => return None,
        };
        let meant = format!("{}.{verb}", table.strip_prefix("public.").unwrap_or(table));
        if meant != event {
            return Some(format!(
                "A change in a table is named {meant}, so {} matches only if the application emits it.",
                self.event
            ));
        }
        let (id, _) = self.wanted().find(|(id, _)| *id != TABLE_ID && !KEY_IDS.contains(id))?;
        Some(format!(
            "A change in a table has no id named {id}, so its filter matches only an emitted event. To compare a column, add a condition."
        ))
    }

    /// Refuses what this endpoint's changes could never match.
    pub fn check_against(&self, spec: &EndpointSpec) -> Result<(), Invalid> {
        let event = &self.event;
        let Some(carried) = spec.rules.carried(event) else {
            let events = spec.rules.events();
            let family = |name: &str| name.split('.').next().unwrap_or_default().to_lowercase();
            let akin: Vec<_> =
                events.iter().copied().filter(|other| family(other) == family(event)).collect();
            let named = clip(&either(if akin.is_empty() { events } else { akin }), 300);
            let message =
                format!("nothing emits `{event}`: no rule of the endpoint names it. Add one, or use {named}");
            return Err(Invalid::new("event", message));
        };
        match (spec.has_tenants(), &self.tenant) {
            (true, None) => {
                return Err(Invalid::new(
                    "tenant",
                    "the endpoint serves several tenants; name the one this is for",
                ));
            }
            (false, Some(_)) => {
                let message = "the endpoint has no tenantPointer, so no change has a tenant; set one, or leave this out";
                return Err(Invalid::new("tenant", message));
            }
            _ => {}
        }
        let fields = self.filter.keys().map(|key| format!("filter.{key}")).chain([PROJECT_ID.to_owned()]);
        for (field, (id, _)) in fields.zip(self.wanted()).filter(|_| !carried.is_open) {
            let fault = if !carried.ids.contains(id) {
                format!("{event} never has a {id}, so this would match nothing")
            } else if !carried.known_ahead.contains(id) {
                format!("the {id} of {event} is new each time, so there is none to wait for")
            } else {
                continue;
            };
            let fix = match either(carried.known_ahead.iter().map(|id| filter_key(id))) {
                usable if usable.is_empty() => "leave it out".to_owned(),
                usable => format!("filter on {usable}"),
            };
            return Err(Invalid::new(field, format!("{fault}; {fix}")));
        }
        Ok(())
    }
}
