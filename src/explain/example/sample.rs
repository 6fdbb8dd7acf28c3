//! A source's sample, for an editor that has no delivery to show.

use std::sync::Arc;

use serde_json::{Value, json};

use super::Origin;
use crate::domain::inputs::Inputs;
use crate::domain::payload::Payload;
use crate::domain::query::Query;
use crate::domain::sources::sample::{Specimen, Typed};
use crate::domain::sources::{
    Channel, Facts, GitReadings, HostDelivery, Occurrence, SourceKind, When, github_event,
};
use crate::engine::DeliveryContent;
use crate::engine::receivers::UnsentCalls;
use crate::explain::prelude::*;
use crate::explain::tester::TestedSource;
use crate::state::AppState;

/// A when of the source with the fewest filters that it can have.
pub(super) fn usual_when(tested: &TestedSource, now: Timestamp) -> Option<When> {
    let filters = match tested.source {
        SourceKind::IssueLabel => json!({ "labels": ["example"] }),
        SourceKind::GithubEvent | SourceKind::GithubTrigger => json!({ "events": ["push"] }),
        SourceKind::Inbound => json!({ "endpointId": tested.endpoint }),
        SourceKind::DataChange => json!({ "endpointId": tested.endpoint, "event": "row.updated" }),
        SourceKind::JiraNewIssue | SourceKind::JiraStatusChange => json!({ "jql": "project = EXAMPLE" }),
        SourceKind::JiraTransition => json!({ "status": "Done" }),
        SourceKind::SlackTrigger => json!({ "type": "command", "name": "/example" }),
        SourceKind::Mail => json!({ "mailboxId": MailboxId::new(now) }),
        SourceKind::Schedule => json!({ "cron": "0 9 * * *" }),
        _ => Value::Null,
    };
    When::accept(tested.source, &filters).ok()
}

/// The fullest sample that there is: the sender's own where one is known, or else the one that saving checks against.
pub(super) fn of(
    tx: &mut Transaction<'_>,
    app_state: &Arc<AppState>,
    origin: &Origin,
) -> Result<Option<Occurrence>> {
    let Some(when) = origin.when.clone().or_else(|| usual_when(&origin.tested, tx.now)) else {
        return Ok(None);
    };
    let source = when.source();
    let fuller = if source == SourceKind::Inbound {
        of_endpoint(tx, app_state, &origin.tested)
    } else if source == SourceKind::GithubTrigger || source.descriptor().channel == Channel::Repository {
        let around = origin.tested.surroundings(tx, when.filters(), None)?;
        around.sample(&mut Typed::new(&Inputs::new())).ok().and_then(|specimen| of_git_host(specimen, source))
    } else {
        None
    };
    Ok(fuller.or_else(|| when.samples().into_iter().next()))
}

fn of_endpoint(tx: &Transaction<'_>, app_state: &Arc<AppState>, tested: &TestedSource) -> Option<Occurrence> {
    let endpoint = tested.endpoint(tx.catalog, tested.endpoint.as_ref()?).ok()?;
    let spec = endpoint.spec.as_deref()?;
    let (headers, body) = match &spec.hook {
        Some(hook) => (Vec::new(), hook.sample()),
        // The sample's ids are made from the time, and must not change while a person types.
        None => {
            let (headers, body) = spec.sample(Timestamp::from_seconds(endpoint.created_at.seconds()));
            (headers, serde_json::from_str(&body).ok()?)
        }
    };
    let calls = UnsentCalls { app_state, catalog: tx.catalog, endpoint, now: tx.now };
    match calls.read(headers.into_iter().collect(), &Query::default(), &body) {
        DeliveryContent::Events(events) => events.into_iter().flat_map(|event| event.readings).next(),
        DeliveryContent::Ignored(_) | DeliveryContent::Refused(_) => None,
    }
}

fn of_git_host(specimen: Specimen, source: SourceKind) -> Option<Occurrence> {
    let Specimen::Posted { headers, body, .. } = specimen else { return None };
    let payload = Payload::of(body);
    let delivery = HostDelivery::of(&headers, &payload).ok()?;
    if source == SourceKind::GithubTrigger {
        let facts = Facts::GithubTrigger(github_event::Facts::of(&delivery, "sample"));
        return Some(Occurrence { facts, payload: payload.clone() });
    }
    let mut readings = GitReadings::of(&delivery, "sample").into_iter().flat_map(|event| event.occurrences);
    readings.find(|reading| reading.facts.source() == source)
}
