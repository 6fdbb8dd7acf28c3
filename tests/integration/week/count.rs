//! The count, made from what the senders sent and what the targets received. The server is asked only about work that is
//! not done.

use std::collections::{BTreeMap, BTreeSet};

use super::company::Company;
use super::senders::Sender;
use crate::support::*;

/// The events that a target has acted on. It fails if one was acted on twice, came under two keys or was never asked for.
fn acted_on(target: &Recorder, asked: &BTreeSet<&String>, day: &str) -> BTreeSet<String> {
    let (mut done, mut keys, mut events) = (BTreeSet::new(), BTreeMap::new(), BTreeMap::new());
    for call in target.calls() {
        let (event, key) = (text(&call.body["work"]).to_owned(), call.header("idempotency-key").to_owned());
        assert!(asked.contains(&event), "{day}: nobody asked for {event}");
        assert_eq!(*keys.entry(event.clone()).or_insert(key.clone()), key, "{day}: {event} has two keys");
        assert_eq!(*events.entry(key.clone()).or_insert(event.clone()), event, "{day}: {key} has two events");
        assert!(call.status != 200 || done.insert(event.clone()), "{day}: {event} was acted on twice");
    }
    done
}

/// Fails unless the server shows this much of the sender's work as waiting, with an alert open.
fn check_waiting(company: &Company, sender: &Sender, undone: &[&String], day: &str) {
    let of_sender = format!("automationId={}", sender.automation);
    let runs = |status: &str| company.listed("runs", &format!("{of_sender}&status={status}"));
    let what = format!("{day}'s undone work to be shown as waiting, with an alert open: {undone:?}");
    eventually(&what, || {
        let shown =
            company.listed("holds", &of_sender) + runs("WAITING") + runs("FAILED") + runs("TIMED_OUT");
        let alerts = company.app.lead().items("/api/v1/alerts?dismissed=false");
        let is_told = alerts.iter().any(|alert| text(&alert["path"]).contains(&sender.automation));
        (shown == undone.len() && is_told).then_some(())
    });
}

/// Returns how many events are waiting.
pub fn check(company: &Company, day: &str) -> usize {
    let asked = BTreeSet::from_iter(company.asked.values().flatten());
    let (done, begun) = (acted_on(&company.fickle, &asked, day), acted_on(&company.steady, &asked, day));
    assert!(done.is_subset(&begun), "{day}: a run has left out its first step");
    for sender in &company.senders {
        let undone = Vec::from_iter(
            company.asked.get(sender.name).into_iter().flatten().filter(|event| !done.contains(*event)),
        );
        if !undone.is_empty() {
            check_waiting(company, sender, &undone, day);
        }
    }
    if done.len() == asked.len() {
        let of_waiting = ["BACKLOG", "DAILY_CAP", "DROPPED", "RETRYING", "RUN_FAILED", "SWITCHED_OFF"];
        for kind in of_waiting {
            let is_clear = || company.app.open_alerts().iter().all(|open| open != kind).then_some(());
            eventually(&format!("{kind} to clear on {day}, when all is done"), is_clear);
        }
    }
    asked.len() - done.len()
}
