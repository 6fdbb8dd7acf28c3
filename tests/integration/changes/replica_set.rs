//! A real MongoDB replica set on loopback, feeding the endpoint through the relay that the manual prints.

use std::process::Command;

use tempfile::TempDir;

use super::*;

/// Makes the set and the collections, and leaves the relay a token from before any write.
const PREPARE: &str = r#"
import os, sys, time
from bson import json_util
from pymongo import MongoClient
client = MongoClient(os.environ["MONGODB_URL"])
host = "%s:%d" % client.address
client.admin.command("replSetInitiate", {"_id": "test", "members": [{"_id": 0, "host": host}]})
while not client.admin.command("hello")["isWritablePrimary"]:
    time.sleep(0.1)
database = client.get_default_database()
for name in json_util.loads(sys.argv[1]):
    database.create_collection(name, changeStreamPreAndPostImages={"enabled": True})
with database.watch(max_await_time_ms=10) as stream:
    stream.try_next()
    open("resume-token", "w").write(json_util.dumps(stream.resume_token))
"#;

/// Does to the database what each record says was done, and prints the change events that this gives.
const REENACT: &str = r#"
import os, sys
from bson import json_util
from pymongo import MongoClient
database = MongoClient(os.environ["MONGODB_URL"]).get_default_database()
real = []
for record in json_util.loads(sys.argv[1]):
    collection, key = database[record["ns"]["coll"]], record["documentKey"]
    if "fullDocumentBeforeChange" in record:
        collection.insert_one(record["fullDocumentBeforeChange"])
    since = database.command("ping")["operationTime"]
    if record["operationType"] == "insert":
        collection.insert_one(record["fullDocument"])
    elif record["operationType"] == "update":
        collection.update_one(key, {"$set": record["updateDescription"]["updatedFields"]})
    else:
        collection.delete_one(key)
    with collection.watch(full_document="whenAvailable", full_document_before_change="whenAvailable",
                          start_at_operation_time=since) as stream:
        real.append(next(event for event in stream if event["operationType"] == record["operationType"]))
    collection.delete_one(key)
print(json_util.dumps(real))
"#;

const RENAME: &str = r#"
import os, sys
from bson import ObjectId
from pymongo import MongoClient
documents = MongoClient(os.environ["MONGODB_URL"]).get_default_database().Documents
key = {"_id": ObjectId(sys.argv[1])}
documents.insert_one({**key, "name": "Draft", "workspaceId": ObjectId("a" * 24)})
documents.update_one(key, {"$set": {"name": "Final"}})
"#;

struct ReplicaSet {
    url: String,
    _running: Running,
    directory: TempDir,
}

impl ReplicaSet {
    fn start(collections: &[&str]) -> Self {
        let directory = TempDir::new().unwrap();
        let port = free_address().port().to_string();
        let mut mongod = Command::new(required_variable("SLUICEGATE_TEST_MONGOD"));
        mongod.args([
            "--replSet",
            "test",
            "--bind_ip",
            "127.0.0.1",
            "--nounixsocket",
            "--port",
            &port,
            "--dbpath",
        ]);
        let mut running = Running::spawn(mongod.arg(directory.path()));
        running.printed_after("Waiting for connections");
        let set = Self {
            url: format!("mongodb://127.0.0.1:{port}/app?directConnection=true"),
            _running: running,
            directory,
        };
        set.run(PREPARE, &json!(collections).to_string());
        set
    }

    fn python(&self, program: &str) -> Command {
        let mut python = Command::new(required_variable("SLUICEGATE_TEST_PYTHON"));
        python
            .env_clear()
            .env("MONGODB_URL", &self.url)
            .current_dir(self.directory.path())
            .args(["-c", program]);
        python
    }

    fn run(&self, program: &str, argument: &str) -> String {
        let output = self.python(program).arg(argument).output().unwrap();
        assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
        String::from_utf8(output.stdout).unwrap()
    }
}

#[test]
#[ignore = "needs mongod, and Python with pymongo"]
fn the_records_in_these_tests_are_what_mongodb_sends() {
    let mut cases = documents::records();
    cases.retain(|(_, record)| record.get("operationType").is_some());
    let mut records: Vec<Value> = cases.iter().map(|(_, record)| record.clone()).collect();
    records.push(delete("Documents", document("d1")));
    let collections: std::collections::BTreeSet<&str> =
        records.iter().map(|record| text(&record["ns"]["coll"])).collect();
    let set = ReplicaSet::start(&Vec::from_iter(collections));

    let real: Vec<Value> = serde_json::from_str(&set.run(REENACT, &json!(records).to_string())).unwrap();

    assert_eq!((cases.len(), real.len()), (24, 25));
    for (written, real) in records.iter().zip(&real) {
        for (member, value) in written.as_object().unwrap() {
            let wrappers = |value: &Value| Vec::from_iter(value.as_object().unwrap().keys().cloned());
            match member.as_str() {
                "_id" | "clusterTime" | "wallTime" => assert_eq!(wrappers(&real[member]), wrappers(value)),
                _ => assert_eq!(real[member], *value, "{member} of {real}"),
            }
        }
    }
    let feed = Feed::documents();
    for ((event, _), record) in cases.iter().zip(real) {
        let automation = feed.on(event);
        let answer = feed.send(record);
        assert_eq!(answer["items"], Value::Null, "{event}");
        assert_eq!(feed.app.decision(&answer["decisionId"])["automationId"], automation, "{event}");
    }
}

#[test]
#[ignore = "needs mongod, and Python with pymongo"]
fn the_manuals_relay_feeds_the_endpoint_and_resumes_where_it_stopped() {
    let manual = include_str!("../../../docs/change-senders.md");
    let relay = manual.split_once("```python\n").unwrap().1.split_once("```").unwrap().0;
    let feed =
        Feed::new(json!({ "preset": "documents", "scheme": "bearer", "tenantPointer": "/workspaceId" }));
    let noting = feed.noting("hero:trigger/document: hero:trigger/previous.name to {{document.name}}");
    feed.try_on("document.renamed", json!({ "tenant": "a".repeat(24) }), noting).is(201);
    let set = ReplicaSet::start(&["Documents"]);
    let [first, second] = ["1", "2"].map(|digit| digit.repeat(24));

    for (count, document) in [(1, &first), (2, &second)] {
        set.run(RENAME, document);
        let mut python = set.python(relay);
        let _relay =
            Running::spawn(python.env("URL", &feed.endpoint.url).env("SECRET", &feed.endpoint.secret));
        eventually("the rename to arrive", || (feed.app.decisions().len() == count).then_some(()));
    }

    assert_eq!(
        feed.notes(),
        json!([format!("{first}: Draft to Final"), format!("{second}: Draft to Final")])
    );
}
