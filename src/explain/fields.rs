//! A logged delivery as the start of a new automation: what could listen for it, and the fields to choose from.

use serde_json::{Value, json};

use super::prelude::*;
use crate::domain::sources::{Channel, Occurrence, SourceKind, When};
use crate::engine::recording;
use crate::manage::deliveries;

const MAX_FIELDS: usize = 400;
const MAX_VALUE_CHARS: usize = 200;

/// A logged delivery from which a new automation is made.
pub struct ExampleDelivery {
    pub delivery_id: DeliveryId,
    pub summary: String,
    /// This repository, or else the team, would own the automation.
    pub connection_id: Option<ConnectionId>,
    pub team_id: Option<TeamId>,
    pub endpoint_id: Option<EndpointId>,
    /// The summary of each of its events that a new automation could listen for.
    pub events: Vec<String>,
    /// Which of `events` is the example, from 1.
    pub chosen: usize,
    /// That event, as each source that a new automation can have sees it. Never empty.
    readings: Vec<Occurrence>,
}

/// `event` counts from 1, and is the first by default.
pub async fn example(caller: &Caller, id: DeliveryId, event: Option<usize>) -> Result<ExampleDelivery> {
    caller
        .read(move |tx| {
            let logged = deliveries::find(tx, &id, Access::Manage)?;
            let open = recording::open_events(&logged, logged.body.is_some());
            if open.is_empty() {
                return Err(Code::Conflict.because("A new automation could not listen for this delivery."));
            }
            let firsts = open.iter().filter_map(|readings| readings.first());
            let (events, chosen) =
                (Vec::from_iter(firsts.map(|first| first.facts.summary())), event.unwrap_or(1));
            let readings = chosen.checked_sub(1).and_then(|index| open.into_iter().nth(index));
            let readings = readings.ok_or_else(|| {
                Code::InvalidRequest.at("event", format!("must be from 1 to {}", events.len()))
            })?;
            let delivery = logged.delivery;
            let repository =
                tx.catalog.connections.values().find(|known| known.owner_key == delivery.owner_key);
            Ok(ExampleDelivery {
                delivery_id: delivery.id,
                summary: delivery.summary,
                connection_id: repository.map(|repository| repository.id.clone()),
                team_id: delivery.team_id.filter(|_| repository.is_none()),
                endpoint_id: delivery.endpoint_id.filter(|_| repository.is_none()),
                events,
                chosen,
                readings,
            })
        })
        .await
}

impl ExampleDelivery {
    pub fn sources(&self) -> Vec<SourceKind> {
        self.readings.iter().map(|reading| reading.facts.source()).collect()
    }

    fn payload(&self) -> &Value {
        self.readings.first().map_or(&Value::Null, |reading| reading.payload.json())
    }

    /// A when whose filters select events like this one, if the source can say which those are.
    pub fn when(&self, source: SourceKind) -> Option<When> {
        let reading = self.readings.iter().find(|reading| reading.facts.source() == source)?;
        let mut filters = reading.facts.filters_like()?;
        if source.descriptor().channel == Channel::Endpoint {
            filters["endpointId"] = json!(self.endpoint_id);
        }
        When::accept(source, &filters).ok()
    }

    /// The pointer and the value of each field worth comparing, in the body's order.
    pub fn fields(&self) -> Vec<(String, &Value)> {
        let mut fields = Vec::new();
        gather(self.payload(), "", &mut fields);
        fields
    }

    /// The condition that each of these fields has the value it has here.
    pub fn condition(&self, pointers: &[&str]) -> Value {
        let chosen = self.fields().into_iter().filter(|(pointer, _)| pointers.contains(&pointer.as_str()));
        let same =
            |(pointer, value): (String, &Value)| json!({ "pointer": pointer, "op": "eq", "value": value });
        json!({ "and": Vec::from_iter(chosen.map(same)) })
    }
}

fn gather<'a>(value: &'a Value, pointer: &str, fields: &mut Vec<(String, &'a Value)>) {
    let mut within = |name: &str, member| {
        if fields.len() < MAX_FIELDS {
            gather(member, &format!("{pointer}/{}", name.replace('~', "~0").replace('/', "~1")), fields);
        }
    };
    // A git host's body is mostly addresses. A comparison would read braces as a placeholder.
    let is_of_no_use = |text: &str| {
        text.is_empty()
            || text.contains("://")
            || text.contains("{{")
            || text.chars().nth(MAX_VALUE_CHARS).is_some()
    };
    match value {
        Value::Object(members) => members.iter().for_each(|(name, member)| within(name, member)),
        Value::Array(items) => {
            items.iter().enumerate().for_each(|(index, item)| within(&index.to_string(), item))
        }
        Value::String(text) if is_of_no_use(text) => {}
        Value::Null => {}
        _ => fields.push((pointer.to_owned(), value)),
    }
}
