//! Checks for automations on data changes, which refuse those that could never fire.

use crate::domain::condition::{ComparisonKind, Condition};
use crate::domain::events::changes::{EventIds, Record};
use crate::domain::events::{EndpointSpec, Format};
use crate::domain::keys::OwnerKey;
use crate::domain::payload::Payload;
use crate::domain::placeholder::{Path, Scope};
use crate::domain::sources::data_change::{column_types, id_behind};
use crate::domain::sources::{SourceKind, When};
use crate::domain::steps::Steps;
use crate::domain::text::either;
use crate::manage::prelude::*;
use crate::store::ledger::Visibility;
use crate::store::ledger::deliveries::{Delivery, DeliveryFilter, LoggedDelivery};
use crate::store::models::Automation;

/// How many deliveries are looked through for the types of a row's columns.
const RECENT_DELIVERIES: usize = 20;

fn spec_of<'a>(catalog: &'a Catalog, when: &When) -> Option<&'a EndpointSpec> {
    catalog.endpoints.get(when.endpoint()?)?.spec.as_deref()
}

/// The ids that the when's event carries, or `None` if its source is not a data change.
fn carried<'a>(catalog: &'a Catalog, when: &When) -> Option<EventIds<'a>> {
    let When::DataChange(filters) = when else { return None };
    spec_of(catalog, when)?.rules.carried(&filters.event)
}

fn event_of(when: &When) -> &str {
    if let When::DataChange(filters) = when { &filters.event } else { when.source().as_str() }
}

pub(super) fn check(tx: &Transaction<'_>, automation: &Automation, steps: &Steps) -> Result<()> {
    let whens = automation.whens();
    for (index, when) in whens.iter().enumerate() {
        let parent = super::draft::filters_field(whens, index);
        let Some(spec) = spec_of(tx.catalog, when) else { continue };
        if spec.source() != when.source() {
            let sent =
                if spec.format == Format::Changes { "data changes" } else { "events, not data changes" };
            let message =
                format!("this endpoint receives {sent}; listen to it with the source {}", spec.source());
            return Err(Code::InvalidFilters.at(&format!("{parent}.endpointId"), message));
        }
        if let When::DataChange(filters) = when {
            filters
                .check_against(spec)
                .map_err(|invalid| Code::InvalidFilters.of(invalid.within(&parent)))?;
        }
    }
    if let Some(condition) = automation.condition.as_deref() {
        check_kinds(tx.catalog, whens, condition)?;
        check_placeholders(tx, whens, &condition.paths())
            .map_err(|fault| Code::InvalidFilters.at("condition", format!("the condition {fault}")))?;
    }
    check_placeholders(tx, whens, steps.paths())
        .map_err(|fault| Code::InvalidTemplate.at("templateId", format!("the template {fault}")))
}

fn check_kinds(catalog: &Catalog, whens: &[When], condition: &Condition) -> Result<()> {
    let sees = |when: &When, kind: ComparisonKind| {
        kind.needs().is_none_or(|(_, id)| carried(catalog, when).is_some_and(|carried| carried.has(id)))
    };
    let kinds: Vec<ComparisonKind> =
        condition.comparisons().iter().map(|comparison| comparison.kind()).collect();
    let unseen = kinds.iter().find(|kind| !whens.iter().any(|when| sees(when, **kind))).zip(whens.first());
    // The Run button skips the condition, so no condition can rule it out.
    let mut listened = whens.iter().filter(|when| when.source() != SourceKind::Manual);
    let shut_out = listened.find(|when| !condition.can_hold(&|comparison| sees(when, comparison.kind())));
    let blind = shut_out.and_then(|when| Some((kinds.iter().find(|kind| !sees(when, **kind))?, when)));
    let Some((kind, when)) = blind.or(unseen) else { return Ok(()) };
    let thing = kind.needs().map_or("", |(thing, _)| thing);
    let usable = either(ComparisonKind::ALL.iter().filter(|other| sees(when, **other)));
    let message = format!(
        "a `{kind}` condition reads the {thing} that changed, and {} is about no {thing}, so it would never hold; \
         use the kind {usable}",
        event_of(when)
    );
    Err(Code::InvalidFilters.at("condition", message))
}

/// Checks placeholders against the ids that each event carries. The samples cannot tell, since they fill every id.
fn check_placeholders(tx: &Transaction<'_>, whens: &[When], paths: &[Path]) -> Result<(), String> {
    let events: Vec<&str> =
        whens.iter().filter(|when| when.source() == SourceKind::DataChange).map(event_of).collect();
    for (path, id) in
        paths.iter().filter(|_| !events.is_empty()).filter_map(|path| Some((path, id_behind(path)?)))
    {
        let fills = |when: &When| match carried(tx.catalog, when) {
            Some(carried) => carried.has(id),
            None => when.samples().iter().any(|sample| {
                let keys = sample.facts.placeholder_keys(sample.payload.json());
                Scope::of_occurrence(&keys, sample.payload.json(), tx.now).get(path).is_some()
            }),
        };
        if !whens.iter().any(fills) {
            return Err(format!(
                "reads {{{{{path}}}}}, which no when fills: {} never has a {id}",
                either(&events)
            ));
        }
    }
    Ok(())
}

/// Warns of event names that look mistaken. An endpoint without rules can be sent any event, so they are not refused.
pub(super) fn likely_mistakes(catalog: &Catalog, automation: &Automation) -> Vec<String> {
    let doubt = |when: &When| match when {
        When::DataChange(filters) if spec_of(catalog, when)?.rules.is_empty() => filters.doubt(),
        _ => None,
    };
    automation.whens().iter().filter_map(doubt).collect()
}

/// Finds a comparison that does not fit its column's type. Types are known only from the latest rows that were sent.
pub(super) fn column_mismatch(tx: &mut Transaction<'_>, automation: &Automation) -> Result<Option<String>> {
    let mut tests: Vec<_> =
        automation.condition.iter().flat_map(|condition| condition.comparisons()).collect();
    tests.retain(|test| test.kind() == ComparisonKind::RowFilter);
    let owner_keys: Vec<_> =
        automation.whens().iter().filter_map(When::endpoint).map(OwnerKey::endpoint).collect();
    if tests.is_empty() || owner_keys.is_empty() {
        return Ok(None);
    }
    let filter = DeliveryFilter { owner_keys, ..DeliveryFilter::default() };
    let mut types = serde_json::Map::new();
    for recent in
        Delivery::list(tx.conn, &Visibility::Everything, &filter, &PageOptions::first(RECENT_DELIVERIES))?
            .items
    {
        let body =
            LoggedDelivery::find(tx.conn, &recent.id)?.and_then(|logged| Payload::unpack(&logged.body?).ok());
        let Some(body) = body.as_ref().map(Payload::json) else { continue };
        let elements = body.as_array().map_or(std::slice::from_ref(body), Vec::as_slice);
        let records = elements.iter().rev().filter_map(|sent| Record::read(sent).ok());
        for (column, kind) in records.flat_map(|record| column_types(&record)) {
            types.entry(column).or_insert(kind);
        }
    }
    Ok(tests.iter().find_map(|test| test.mismatch(&types)))
}
