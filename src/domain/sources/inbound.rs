//! An event posted to one of a team's event endpoints.

use std::collections::BTreeMap;

use super::prelude::*;
use super::summaries::{mark, short_key};
use crate::domain::condition::{Comparison, Pointer};
use crate::domain::events::{EndpointSpec, Event, KnownBy, StandIn, TypeSuffixes};
use crate::domain::ids::EndpointId;
use crate::domain::pattern::TypePatterns;
use crate::domain::placeholder::Path;
use crate::domain::same_body;
use crate::domain::time::Timestamp;

const MAX_ENTRIES: usize = 50;

#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
pub struct Filters {
    endpoint_id: EndpointId,
    #[serde(default = "every_type")]
    pub(super) event_types: TypePatterns,
    #[serde(default, rename = "match")]
    pub(super) comparisons: Vec<Comparison>,
    #[serde(default)]
    pub fields: BTreeMap<String, Pointer>,
}

fn every_type() -> TypePatterns {
    TypePatterns::of(&["*"])
}

#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
pub struct Facts {
    pub endpoint_id: EndpointId,
    #[serde(rename = "type")]
    kind: String,
    id: String,
    subject: String,
    scope: String,
    time: Option<Timestamp>,
    /// An alert's name, which is what people know it by.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    name: Option<String>,
    /// Without this, its id lasts for ever.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub stand_in: Option<StandIn>,
}

impl Facts {
    pub fn of(endpoint_id: &EndpointId, event: &Event<'_>) -> Self {
        // Cutting a long key would merge events that differ only in its tail.
        let bounded = |key: &str| if key.len() > 300 { digest(key) } else { key.to_owned() };
        Self {
            endpoint_id: endpoint_id.clone(),
            kind: clip(&event.kind, 200),
            id: bounded(&event.id),
            subject: bounded(&event.subject),
            scope: bounded(&event.scope),
            time: event.time,
            name: fact(event.payload, "/labels/alertname"),
            stand_in: event.stand_in.clone(),
        }
    }

    /// A subject that only a copy of the same signed call has, whatever unsigned headers come with it.
    pub fn signed_call(&self) -> Option<NamedId> {
        let signed = self.stand_in.as_ref()?.signed.as_ref()?;
        Some(NamedId { key: format!("signed:{signed}"), name: "this signed call".into() })
    }

    pub fn type_suffixes(&self, spec: &EndpointSpec) -> TypeSuffixes {
        spec.type_suffixes(&self.kind, &self.id, &self.subject)
    }
}

pub struct Inbound;

impl Source for Inbound {
    type Filters = Filters;
    type Facts = Facts;

    const DESCRIPTOR: Descriptor = Descriptor {
        filters: &[
            Field::new("endpointId", "Endpoint", FieldKind::Endpoint),
            Field::new("eventTypes", "Event types", FieldKind::List)
                .initial("*")
                .help("* matches anything, {a,b} either, ! excludes."),
            Field::new("match", "Only if", FieldKind::Comparisons).help("Every line must hold."),
            Field::new("fields", "Inputs from the event", FieldKind::Mapping)
                .help("Fill a template input with a field of the payload."),
        ],
        limits: Limits::OPEN,
        limits_if_paid: Some(Limits::CAUTIOUS),
        ..Descriptor::cautious("Endpoint event", Channel::Endpoint, Setting::InboundEvents)
    };

    fn tidy(filters: &mut Filters) -> Result<(), Invalid> {
        filters.event_types.tidy("eventTypes")?;
        for (field, count) in [("match", filters.comparisons.len()), ("fields", filters.fields.len())] {
            if count > MAX_ENTRIES {
                return Err(Invalid::new(field, format!("must have at most {MAX_ENTRIES} entries")));
            }
        }
        if let Some(key) =
            ["connectionId", "ticketId"].into_iter().find(|key| filters.fields.contains_key(*key))
        {
            return Err(Invalid::new(
                format!("fields.{key}"),
                "is set for every run, so a payload cannot choose it",
            ));
        }
        let check = |(index, comparison): (usize, &Comparison)| {
            comparison.check().map_err(|invalid| invalid.within(&format!("match[{index}]")))
        };
        filters.comparisons.iter().enumerate().try_for_each(check)
    }

    fn describe(filters: &Filters, origin: &str) -> String {
        let comparisons: Vec<String> = filters.comparisons.iter().map(Comparison::describe).collect();
        let with = if comparisons.is_empty() {
            String::new()
        } else {
            format!(" where {}", comparisons.join(" and "))
        };
        format!("{} arrives{origin}{with}", filters.event_types.describe("event"))
    }

    fn other_kind(filters: &Filters, facts: &Facts) -> Option<String> {
        (!filters.event_types.selects(&facts.kind)).then(|| facts.kind.clone())
    }

    fn check(filters: &Filters, facts: &Facts, scope: &Scope<'_>) -> Vec<Clause> {
        let types = &filters.event_types;
        let of_type =
            Clause::new("event type", types.describe("event"), &facts.kind, types.selects(&facts.kind));
        [of_type]
            .into_iter()
            .chain(filters.comparisons.iter().map(|comparison| comparison.evaluate(scope)))
            .collect()
    }

    fn samples(filters: &Filters) -> Vec<(Facts, Value)> {
        let kind = filters.event_types.list().iter().find(|pattern| !pattern.starts_with('!'));
        let kind = kind.map(|pattern| pattern.replace('*', "example")).unwrap_or_default();
        let (endpoint_id, id) = (filters.endpoint_id.clone(), "example-1".to_owned());
        vec![(
            Facts {
                endpoint_id,
                scope: kind.clone(),
                kind,
                subject: id.clone(),
                id,
                time: None,
                name: None,
                stand_in: None,
            },
            json!({}),
        )]
    }

    fn endpoint(filters: &Filters) -> Option<&EndpointId> {
        Some(&filters.endpoint_id)
    }

    fn mapped_inputs(filters: &Filters) -> Vec<String> {
        filters.fields.keys().cloned().collect()
    }

    fn payload_paths(filters: &Filters) -> Vec<Path> {
        let mapped = filters.fields.values().map(|pointer| pointer.path());
        filters.comparisons.iter().flat_map(Comparison::paths).chain(mapped).collect()
    }

    fn filters_like(facts: &Facts) -> Option<Value> {
        Some(json!({ "eventTypes": [facts.kind] }))
    }

    fn entities(facts: &Facts) -> Vec<&str> {
        vec![&facts.subject, &facts.scope]
    }

    fn requirements(_filters: &Filters, _facts: &Facts) -> Requirements {
        Requirements { sender_retries: true, ..Requirements::default() }
    }

    fn keys(facts: &Facts) -> OccurrenceKeys {
        let stand_in = facts.stand_in.as_ref();
        let by_body = stand_in.filter(|stand_in| stand_in.known_by == KnownBy::Body);
        OccurrenceKeys {
            identity: Some(facts.id.clone()),
            identity_lapses: by_body.map(|it| same_body::window(same_body::AT_ENDPOINTS, it.taken_back)),
            subject: match stand_in.is_some_and(|stand_in| stand_in.is_subject) {
                true => facts.signed_call(),
                false => Some(NamedId::new("subject", &facts.subject)),
            },
            scope: Some(NamedId::new("scope", &facts.scope)),
            ..OccurrenceKeys::default()
        }
    }

    fn summary(facts: &Facts) -> String {
        match &facts.name {
            // Many alerts have one name, such as one for each machine.
            Some(name) => format!("{} {} ({})", facts.kind, clip(name, 80), mark(&facts.subject)),
            None => format!("{} {}", facts.kind, short_key(&facts.subject)),
        }
    }

    fn placeholder_keys(facts: &Facts, _payload: &Value) -> Inputs {
        members(
            json!({ "event": facts.kind, "eventId": facts.id, "subject": facts.subject, "scope": facts.scope, "time": facts.time }),
        )
    }

    fn run_request(filters: &Filters, facts: &Facts, payload: &Value) -> RunRequest {
        let mut work = RunRequest::unnamed("event", format!("Event {} ({})", facts.kind, facts.id));
        let mapped = filters
            .fields
            .iter()
            .filter_map(|(input, pointer)| Some((input.clone(), pointer.find(payload)?.into_owned())));
        work.brought.filled.extend(mapped);
        work
    }
}
