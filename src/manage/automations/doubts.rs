//! Warnings about filters, conditions and paths that probably match nothing, going by what has lately arrived.

use std::cmp::Reverse;
use std::collections::HashSet;

use crate::domain::batch;
use crate::domain::events::EndpointSpec;
use crate::domain::json::strings;
use crate::domain::payload::Payload;
use crate::domain::placeholder::{Path, Scope, Text};
use crate::domain::request_head;
use crate::domain::sources::doubts::{self, Evidence};
use crate::domain::sources::{Occurrence, When};
use crate::engine::{DeliveryTarget, recording};
use crate::manage::prelude::*;
use crate::policy::{host_kinds, launch};
use crate::store::ledger::deliveries::{DeliveryRange, LoggedDelivery};
use crate::store::models::Automation;

/// How many of the latest deliveries are looked at, at each place.
const RECENT_DELIVERIES: usize = 30;
/// A team's automation can hear hundreds of repositories.
const MAX_PLACES: usize = 5;
/// How many of those deliveries have their bodies unpacked.
const MAX_BODIES: usize = 8;
/// How many occurrences of one delivery count.
const MAX_READINGS: usize = 20;

/// The doubts that follow from the configuration alone.
pub(crate) fn of_filters(catalog: &Catalog, automation: &Automation) -> Vec<String> {
    given(catalog, automation, &[], &[])
}

/// The doubts that the caller may read. Those that quote what senders sent are for people who manage the automation.
pub(crate) fn of(tx: &mut Transaction<'_>, automation: &Automation) -> Result<Vec<String>> {
    if tx.access(&automation.owner()) != Access::Manage {
        return Ok(of_filters(tx.catalog, automation));
    }
    let team_id = tx.catalog.team_of(&automation.owner()).map(|team| team.id.clone());
    let mut latest = Vec::new();
    for place in DeliveryTarget::heard_by(tx.catalog, automation).into_iter().take(MAX_PLACES) {
        let owner_keys = vec![place.owner_key(tx.catalog)?];
        let mut range = DeliveryRange { team_id: team_id.clone(), owner_keys, after: None, until: tx.now };
        range.after = range.beyond_newest(tx.conn, RECENT_DELIVERIES as i64)?;
        latest.extend(range.read(tx.conn, false, RECENT_DELIVERIES)?);
    }
    latest.retain(|logged| logged.delivery.endpoint_id.is_some());
    latest.sort_by_key(|logged| Reverse(logged.delivery.received_at));
    let readings = |logged: &LoggedDelivery, with_body: bool| {
        recording::readings(logged, with_body).into_iter().flatten().take(MAX_READINGS)
    };
    let now = tx.now;
    let is_own = |occurrence: &Occurrence| is_of_its_kind(automation, occurrence, now);
    let mut bodies_left = if paths(tx.catalog, automation).is_empty() { 0 } else { MAX_BODIES };
    let (mut recent, mut bodies) = (Vec::new(), Vec::new());
    for logged in &latest {
        let occurrences = Vec::from_iter(readings(logged, false));
        if bodies_left > 0
            && occurrences.iter().any(is_own)
            && let Some(whole) = LoggedDelivery::find(tx.conn, &logged.delivery.id)?
        {
            bodies_left -= 1;
            bodies.extend(readings(&whole, true).filter(is_own).map(|occurrence| occurrence.payload));
        }
        recent.extend(occurrences);
    }
    Ok(given(tx.catalog, automation, &recent, &bodies))
}

/// Whether a when selects the occurrence, its comparisons with the body aside.
fn is_of_its_kind(automation: &Automation, occurrence: &Occurrence, now: Timestamp) -> bool {
    let scope = Scope::of_occurrence(&Value::Null, &Value::Null, now);
    automation.whens().iter().any(|when| {
        when.check(&occurrence.facts, &scope).is_some_and(|clauses| {
            clauses.iter().rev().skip(doubts::comparisons_of(when).len()).all(|clause| clause.holds)
        })
    })
}

/// What the automation reads of a sender's body.
fn paths(catalog: &Catalog, automation: &Automation) -> Vec<Path> {
    let whens = automation.whens();
    // A data change holds only some columns, and a hook's rules often test for what is absent.
    let has_hook_rules = |when: &When| spec_of(catalog, when).is_some_and(|spec| spec.hook.is_some());
    if whens.iter().any(|when| matches!(when, When::DataChange(_)) || has_hook_rules(when)) {
        return Vec::new();
    }
    let mut paths: Vec<Path> = whens.iter().flat_map(When::payload_paths).collect();
    paths.extend(automation.condition.iter().flat_map(|condition| condition.paths()));
    paths.extend(automation.prompt.iter().flat_map(|prompt| prompt.paths().cloned()));
    let version = launch::template(catalog, catalog.team_of(&automation.owner()), &automation.template_id);
    paths.extend(
        version.iter().flat_map(|version| version.steps.paths().iter().filter_map(batch::within_event)),
    );
    let open_keys = whens.iter().any(|when| when.source().descriptor().open_keys);
    paths.retain(|path| {
        path.root == "payload"
            || (open_keys
                && !path.is_run_only()
                && !path.is_time()
                && path.root != "trigger"
                && !request_head::is_root(&path.root))
    });
    paths
}

/// The path of each placeholder that has a `default`.
fn optional_paths(catalog: &Catalog, automation: &Automation) -> Vec<Path> {
    let version = launch::template(catalog, catalog.team_of(&automation.owner()), &automation.template_id);
    let steps = Vec::from_iter(
        version.iter().flat_map(|version| version.steps.list().iter().chain(version.steps.on_failure())),
    );
    let written = json!([automation.condition.as_deref(), automation.prompt.as_deref(), steps]);
    let texts = Vec::from_iter(strings(Some(&written)).filter_map(|typed| typed.parse::<Text>().ok()));
    texts.iter().flat_map(Text::optional_paths).filter_map(batch::within_event).collect()
}

fn spec_of<'a>(catalog: &'a Catalog, when: &When) -> Option<&'a EndpointSpec> {
    catalog.endpoints.get(when.endpoint()?)?.spec.as_deref()
}

fn given(
    catalog: &Catalog,
    automation: &Automation,
    recent: &[Occurrence],
    bodies: &[Payload],
) -> Vec<String> {
    let whens = automation.whens();
    let hosts = &host_kinds::heard_by(catalog, automation);
    let of_when = |when: &When| doubts::of(when, Evidence { spec: spec_of(catalog, when), hosts, recent });
    let mut found = Vec::from_iter(whens.iter().flat_map(of_when));
    if let Some(patterns) = &automation.repository_patterns {
        let own = catalog
            .connections
            .values()
            .filter(|repository| automation.team_id.as_ref() == Some(&repository.team_id));
        found.extend(doubts::of_repositories(
            &patterns.0,
            &Vec::from_iter(own.map(|repository| repository.full_name.as_str())),
        ));
    }
    let tested = automation.condition.iter().flat_map(|condition| condition.comparisons());
    let tested = tested.chain(whens.iter().flat_map(doubts::comparisons_of));
    found.extend(tested.filter_map(|comparison| doubts::of_comparison(comparison, whens)));
    let bodies = Vec::from_iter(bodies.iter().map(Payload::json));
    let mut optional = if bodies.is_empty() { Vec::new() } else { optional_paths(catalog, automation) };
    for path in paths(catalog, automation) {
        // Each default covers one reading, so a path that is also read without one is still doubted.
        let default =
            optional.iter().position(|other| *other == path).map(|place| optional.swap_remove(place));
        found.extend(doubts::of_missing_path(&path, default.is_some(), &bodies));
    }
    let mut said = HashSet::new();
    found.retain(|doubt| said.insert(doubt.clone()));
    found
}
