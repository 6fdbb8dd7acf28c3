//! Calls to a team's event endpoints. All that is known of one is its type, or its event and its ids.

use std::collections::BTreeMap;

use serde_json::json;

use super::{Specimen, Surroundings, Typed};
use crate::domain::events::{EndpointSpec, Preset};
use crate::domain::invalid::{Invalid, read};
use crate::domain::pattern::TypePatterns;
use crate::domain::sources::{Facts, When};
use crate::domain::time::Timestamp;

fn spec<'a>(around: &Surroundings<'a>) -> Result<&'a EndpointSpec, Invalid> {
    around.spec.ok_or_else(|| Invalid::new("", "need an endpoint; choose one first"))
}

/// A type that the filters select, and if possible one that the sender is known to use.
fn usual_type(around: &Surroundings<'_>, spec: &EndpointSpec) -> String {
    let patterns = read(&around.filters["eventTypes"]).unwrap_or_else(|_| TypePatterns::of(&["*"]));
    let known = spec.preset.map(Preset::example_types).unwrap_or_default().iter().copied();
    let known = known.filter(|kind| !kind.contains('*') && patterns.selects(kind)).map(str::to_owned);
    known.chain(patterns.examples()).next().unwrap_or_else(|| "example".to_owned())
}

pub(super) fn event(around: &Surroundings<'_>, typed: &mut Typed<'_>) -> Result<Specimen, Invalid> {
    let spec = spec(around)?;
    if let Some(hook) = &spec.hook {
        let mut request = hook.sample();
        if hook.methods.len() != 1 {
            let other =
                hook.methods.iter().map(|method| json!(method)).find(|other| *other != request["method"]);
            request["method"] = typed.made_up(request["method"].clone(), other.unwrap_or(json!("GET")));
        }
        return Ok(Specimen::posted(&[], request));
    }
    let kind = typed.field("type", "Event type", &usual_type(around, spec));
    let id = typed.made_up("sample", "another");
    let at = Timestamp::from_seconds(around.now.seconds() - typed.made_up(0, 1));
    let (headers, query, body) = spec.call_of_type(&kind, id, at, typed.made_up(false, true));
    Ok(Specimen::Posted { headers: headers.into_iter().collect(), query, body, answer: None })
}

/// The headers in which the sender would name the typed type.
pub(super) fn naming_headers(around: &Surroundings<'_>, typed: &mut Typed<'_>) -> Vec<(String, String)> {
    let named = around.spec.zip(typed.get("type"));
    named.map(|(spec, kind)| spec.headers_of_type(&kind)).unwrap_or_default()
}

/// It is an emitted event, since those need no particular table.
pub(super) fn change(around: &Surroundings<'_>, typed: &mut Typed<'_>) -> Result<Specimen, Invalid> {
    let spec = spec(around)?;
    let samples =
        read(&around.filters).map(|filters| When::DataChange(filters).samples()).unwrap_or_default();
    let (usual, tenant, wanted) = match samples.into_iter().next().map(|sample| sample.facts) {
        Some(Facts::DataChange(change)) => (change.event, change.tenant, change.ids),
        _ => (String::new(), None, BTreeMap::new()),
    };
    let event = typed.field("event", "Event", &usual);
    let tenant = spec.has_tenants().then(|| match &tenant {
        Some(tenant) => typed.field("tenant", "Tenant", tenant),
        None => typed.free("tenant", "Tenant", "sample"),
    });
    let mut ids = BTreeMap::new();
    for (id, usual) in &wanted {
        ids.insert(id.clone(), typed.field(id, id, usual));
    }
    for id in spec.rules.carried(&event).unwrap_or_default().ids {
        ids.entry(id.to_owned()).or_insert_with(|| typed.text(id, "sample"));
    }
    ids.extend(typed.parsed::<BTreeMap<String, String>>("ids")?.unwrap_or_default());
    let body = json!({ "event": event, "id": typed.text("id", "sample"), "ids": ids, "data": {} });
    Ok(Specimen::posted(&[], spec.with_tenant(body, tenant)))
}
