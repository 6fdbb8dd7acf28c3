//! A change to the data of a team's own application, posted to an event endpoint of format `changes`.

mod filters;
mod placeholders;

use std::time::Duration;

pub use self::filters::{Filters, PROJECT_ID, filter_key};
pub use self::placeholders::{column_types, id_behind};
use super::prelude::*;
use super::summaries::{mark, short_key};
use crate::domain::events::changes::{Change, Operation};
use crate::domain::ids::EndpointId;

/// An equal record this soon is taken for a retry. Any later, the data has been changed back and again.
const SAME_CONTENT_FOR: Duration = Duration::from_mins(1);

pub struct DataChange;

impl Source for DataChange {
    type Filters = Filters;
    type Facts = Change;

    const DESCRIPTOR: Descriptor = Descriptor {
        switch: Some(Setting::InboundEvents),
        limits: Limits { debounce_seconds: 5, ..Limits::OPEN },
        // The other filters depend on the endpoint's rules, so the editor draws them from those.
        filters: &[Field::new("endpointId", "Endpoint", FieldKind::Endpoint)],
        open_paths: &["ids", "record", "document", "row", "trigger.previous"],
        ..Descriptor::new("Data change", Channel::Endpoint)
    };

    fn tidy(filters: &mut Filters) -> Result<(), Invalid> {
        filters.tidy()
    }

    fn describe(filters: &Filters, origin: &str) -> String {
        let tenant =
            filters.tenant.iter().map(|tenant| format!(" for the tenant {tenant}")).collect::<String>();
        let ids: Vec<_> =
            filters.wanted().map(|(id, values)| format!("{id} is {}", clip(&either(values), 100))).collect();
        let with = if ids.is_empty() { String::new() } else { format!(" where {}", ids.join(" and ")) };
        format!("{} arrives{origin}{tenant}{with}", filters.event)
    }

    fn other_kind(filters: &Filters, change: &Change) -> Option<String> {
        if !filters.event.eq_ignore_ascii_case(&change.event) {
            return Some(change.event.clone());
        }
        let tenants = filters.tenant.as_ref().zip(change.tenant.as_ref());
        tenants
            .filter(|(wanted, found)| wanted != found)
            .map(|_| format!("{} of another tenant", change.event))
    }

    fn check(filters: &Filters, change: &Change, _scope: &Scope<'_>) -> Vec<Clause> {
        let is_it = filters.event.eq_ignore_ascii_case(&change.event);
        let mut clauses = vec![Clause::new("event", &filters.event, &change.event, is_it)];
        if filters.tenant.is_some() || change.tenant.is_some() {
            let [wanted, found] =
                [&filters.tenant, &change.tenant].map(|tenant| tenant.as_deref().unwrap_or("none"));
            clauses.push(Clause::new("tenant", wanted, found, filters.tenant == change.tenant));
        }
        for (id, values) in filters.wanted().filter(|_| is_it) {
            let found = change.ids.get(id).map(String::as_str);
            let holds = found.is_some_and(|found| values.contains(&found));
            clauses.push(Clause::new(id, either(values), found.unwrap_or("nothing (it is missing)"), holds));
        }
        clauses
    }

    fn samples(filters: &Filters) -> Vec<(Change, Value)> {
        let wanted =
            filters.wanted().filter_map(|(id, values)| Some((id.to_owned(), (*values.first()?).to_owned())));
        let change = Change {
            event: filters.event.clone(),
            id: "example-1".to_owned(),
            known_by_content: false,
            collection: None,
            operation: Operation::Emit,
            tenant: filters.tenant.clone(),
            entity: None,
            ids: wanted.collect(),
            actor_id: None,
            changed_fields: Vec::new(),
            time: None,
            suppress: None,
        };
        vec![(change, json!({}))]
    }

    fn endpoint(filters: &Filters) -> Option<&EndpointId> {
        Some(&filters.endpoint_id)
    }

    fn filters_like(change: &Change) -> Option<Value> {
        Some(json!({ "event": change.event, "tenant": change.tenant }))
    }

    fn requirements(_filters: &Filters, change: &Change) -> Requirements {
        Requirements {
            skips_debounce: change.operation == Operation::Emit,
            sender_retries: true,
            ..Requirements::default()
        }
    }

    fn entities(change: &Change) -> Vec<&str> {
        change.entities().collect()
    }

    fn keys(change: &Change) -> OccurrenceKeys {
        let about = change.entity.as_ref().map_or("this change".to_owned(), |entity| clip(entity, 100));
        let itself = NamedId { key: change.identity(), ..NamedId::new("change", &change.id) };
        OccurrenceKeys {
            identity: Some(change.identity()),
            identity_lapses: change.known_by_content.then_some(SAME_CONTENT_FOR),
            subject: (!change.known_by_content).then_some(itself),
            scope: Some(NamedId { key: change.scope(), name: about }),
            ..OccurrenceKeys::default()
        }
    }

    fn summary(change: &Change) -> String {
        match &change.entity {
            Some(entity) => format!("{} {} ({})", change.event, short_key(entity), mark(&change.id)),
            None => format!("{} ({})", change.event, mark(&change.id)),
        }
    }

    fn placeholder_keys(change: &Change, payload: &Value) -> Inputs {
        placeholders::of(change, payload)
    }

    fn run_request(_filters: &Filters, change: &Change, _payload: &Value) -> RunRequest {
        RunRequest::unnamed("change", Self::summary(change))
    }
}
