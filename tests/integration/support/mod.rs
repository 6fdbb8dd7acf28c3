//! The harness. Tests are plain blocking functions; servers run on threads of their own and stop when dropped.

mod app;
mod background;
pub mod bare;
mod cast;
mod cluster;
mod database;
pub mod dovecot;
pub mod fixtures;
pub mod forgejo;
mod gate;
pub mod gitea;
mod gitea_runner;
pub mod github;
pub mod gitlab;
pub mod hosted;
mod http;
pub mod jira_api;
pub mod mail_api;
pub mod mailpit;
mod migrated;
pub mod model_api;
pub mod nginx;
mod ports;
mod process;
mod recorder;
mod sender;
pub mod slack_api;
mod steps;
mod target;
pub mod temporal;
pub mod test_host;

use std::collections::BTreeMap;
use std::time::{Duration, Instant};

pub use serde_json::{Value, json};
pub use sluicegate::domain::time::{DAY, HOUR};

use sluicegate::store::ledger::queue::SlotLimits;

pub use self::app::TestApp;
pub use self::background::block_on;
pub use self::cast::{Cast, PASSWORD};
pub use self::cluster::Cluster;
pub use self::database::{Database, Place};
pub use self::gate::{Caller, Gate};
pub use self::http::{Reply, Request, send_together};
pub use self::nginx::Forwarding;
pub use self::ports::free_address;
pub use self::process::{Process, Running, command};
pub use self::recorder::{Answer, Recorder};
pub use self::sender::Endpoint;
pub use self::steps::HeldCommand;
pub use self::target::Target;

pub const SECOND: Duration = Duration::from_secs(1);
pub const MINUTE: Duration = Duration::from_mins(1);

pub const ONE_SLOT: SlotLimits = SlotLimits { overall: 1, each_automation: 1 };
/// The built-in template that needs nothing set up.
pub const RECORD_EVENT: &str = "tpl_00000000000000record";

/// Only a failing test waits this long.
const PATIENCE: Duration = Duration::from_secs(60);

/// Polls until `look` finds something.
#[track_caller]
pub fn eventually<T>(what: &str, mut look: impl FnMut() -> Option<T>) -> T {
    let began = Instant::now();
    loop {
        if let Some(found) = look() {
            return found;
        }
        assert!(began.elapsed() < PATIENCE, "gave up waiting for {what}");
        std::thread::sleep(Duration::from_millis(15));
    }
}

#[track_caller]
pub fn text(value: &Value) -> &str {
    match value.as_str() {
        Some(text) => text,
        None => panic!("{value} is not text"),
    }
}

#[track_caller]
pub fn id(object: &Value) -> String {
    text(&object["id"]).to_owned()
}

#[track_caller]
pub fn assert_mentions(value: &Value, part: &str) {
    assert!(text(value).contains(part), "{value} does not mention `{part}`");
}

/// One member of each element of a list.
#[track_caller]
pub fn column(list: &Value, member: &str) -> Value {
    list.as_array().unwrap().iter().map(|item| item[member].clone()).collect()
}

/// `base` with the members of `changes` laid over it.
pub fn with(mut base: Value, changes: Value) -> Value {
    base.as_object_mut().unwrap().extend(changes.as_object().unwrap().clone());
    base
}

/// How many replies had each outcome, as an object.
pub fn tally(replies: &[Reply]) -> Value {
    let mut counts = BTreeMap::<String, u32>::new();
    replies.iter().for_each(|reply| *counts.entry(reply.outcome()).or_default() += 1);
    json!(counts)
}

#[track_caller]
pub fn required_variable(name: &str) -> String {
    std::env::var(name).unwrap_or_else(|_| panic!("this test needs the variable {name}"))
}
