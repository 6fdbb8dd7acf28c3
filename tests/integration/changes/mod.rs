//! Data changes, from a database's record to a run.

mod conditions;
mod documents;
mod firing;
mod formats;
mod pages;
mod replica_set;
mod saving;

use crate::runs::holding::pass;
use crate::support::*;

/// An automation for one event of an endpoint.
pub fn listener(gate: &Gate, endpoint: &Endpoint, event: &str, filters: Value) -> Value {
    let filters = with(json!({ "endpointId": endpoint.id, "event": event }), filters);
    json!({ "teamId": gate.cast.team, "source": "data.change", "filters": filters })
}

/// A server with one endpoint for changes.
struct Feed {
    app: TestApp,
    endpoint: Endpoint,
}

impl Feed {
    fn new(members: Value) -> Self {
        let app = TestApp::start();
        let endpoint = app.event_endpoint(with(json!({ "format": "changes", "ratePerMinute": 0 }), members));
        Self { app, endpoint }
    }

    fn documents() -> Self {
        Self::new(json!({ "preset": "documents" }))
    }

    fn when(&self, event: &str) -> Value {
        json!({ "source": "data.change", "filters": { "endpointId": self.endpoint.id, "event": event } })
    }

    fn try_on(&self, event: &str, filters: Value, members: Value) -> Reply {
        self.app.try_automation(with(listener(&self.app, &self.endpoint, event, filters), members))
    }

    #[track_caller]
    fn on(&self, event: &str) -> String {
        id(&self.try_on(event, json!({}), json!({})).is(201))
    }

    /// Members for an automation whose runs note this text.
    fn noting(&self, text: &str) -> Value {
        json!({ "templateId": self.app.template(json!({ "steps": [{ "id": "note", "kind": "note", "text": text }] })) })
    }

    #[track_caller]
    fn send(&self, body: Value) -> Value {
        self.endpoint.emit(body).is(202)
    }

    /// The finished runs once the debounce is over, in order of arrival: different entities' start in any order.
    fn runs(&self) -> Vec<Value> {
        pass(&self.app, 6);
        let mut runs = self.app.settle();
        runs.sort_by_key(|run| text(&run["decisionId"]).to_owned());
        runs
    }

    /// The event and the entity of each run, which its summary has before the mark of the change.
    fn fired(&self) -> Value {
        Value::from_iter(self.runs().iter().map(|run| text(&run["summary"]).rsplit_once(" (").unwrap().0))
    }

    fn notes(&self) -> Value {
        self.runs().iter().map(|run| self.app.run(&id(run))["steps"][0]["output"]["text"].clone()).collect()
    }

    /// Oldest first.
    fn outcomes(&self) -> Value {
        self.app.decisions().iter().rev().map(|decision| decision["outcome"].clone()).collect()
    }
}

/// MongoDB's change events, with pre-images and looked-up documents. `replica_set` holds them to the real ones.
fn mongo(operation: &str, collection: &str, document: &Value, members: Value) -> Value {
    let event = json!({
        "_id": { "_data": format!("82{:032X}", rand::random::<u128>()) },
        "operationType": operation,
        "clusterTime": { "$timestamp": { "t": 1_773_144_000, "i": 1 } },
        "wallTime": { "$date": "2026-03-10T12:00:00Z" },
        "ns": { "db": "app", "coll": collection },
        "documentKey": { "_id": document["_id"] },
    });
    with(event, members)
}

fn insert(collection: &str, document: Value) -> Value {
    mongo("insert", collection, &document, json!({ "fullDocument": document }))
}

fn update(collection: &str, before: Value, set: Value) -> Value {
    let members = json!({
        "fullDocument": with(before.clone(), set.clone()),
        "fullDocumentBeforeChange": before,
        "updateDescription": { "updatedFields": set, "removedFields": [], "truncatedArrays": [] },
    });
    mongo("update", collection, &before, members)
}

fn delete(collection: &str, before: Value) -> Value {
    mongo("delete", collection, &before, json!({ "fullDocumentBeforeChange": before }))
}

fn emitted(event: &str, ids: Value) -> Value {
    json!({ "event": event, "id": rand::random::<u64>(), "ids": ids, "actorId": "u1" })
}

fn without(mut object: Value, member: &str) -> Value {
    object.as_object_mut().unwrap().remove(member);
    object
}

fn document(id: &str) -> Value {
    json!({ "_id": id, "name": "Draft", "projectId": "p1", "workspaceId": "w1", "isDeleted": false })
}

fn rename(id: &str, name: &str) -> Value {
    update("Documents", document(id), json!({ "name": name }))
}

const SIGNED_AT: &str = "2026-03-10T11:00:00Z";

/// A document's signature lines, of which the first `signed` are signed.
fn signatures(document: &str, signed: usize) -> Value {
    let line = |(index, role): (usize, &str)| json!({ "role": role, "signedAt": (index < signed).then_some(SIGNED_AT) });
    let lines: Value = ["Buyer", "Seller"].into_iter().enumerate().map(line).collect();
    json!({
        "_id": format!("s-{document}"), "documentId": document, "workspaceId": "w1",
        "signatures": lines, "completedAt": (signed == 2).then_some(SIGNED_AT),
    })
}

fn signing(document: &str, before: usize, after: usize) -> Value {
    let (before, mut set) = (signatures(document, before), signatures(document, after));
    set.as_object_mut().unwrap().retain(|field, value| before[field] != *value);
    update("DocumentSignatures", before, set)
}
