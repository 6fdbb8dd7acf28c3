//! Event endpoints and mailboxes, and the secret and limits that an endpoint of any kind has.

use serde_json::{Map, Value, json};

use super::List;
use crate::domain::events::{Spec, SpecFields};
use crate::domain::ids::EndpointId;
use crate::domain::invalid::read;
use crate::domain::mail::account::Account;
use crate::domain::problem::Problem;
use crate::manage::endpoints::{self, EndpointDraft, IngressChange, Rotation};
use crate::manage::files::batch::{Batch, Reference};
use crate::manage::files::entries::Members;
use crate::manage::files::export::{Export, beyond, by_label};
use crate::manage::files::names::{self, Name};
use crate::manage::{Transaction, event_endpoints, mailboxes};
use crate::store::catalog::Catalog;
use crate::store::models::{Endpoint, EndpointKind};

fn default_ingress(catalog: &Catalog, endpoint: &Endpoint) -> Value {
    json!(endpoints::default_ingress(
        endpoint.kind,
        catalog.paired_source(endpoint),
        endpoint.spec.as_deref()
    ))
}

/// A hook's secret is always generated, so no variable can give it.
pub fn ingress(export: &mut Export<'_>, endpoint: &Endpoint, words: &[&str]) -> Map<String, Value> {
    let has_secret = endpoint.secret.is_some() && endpoint.kind != EndpointKind::Hook;
    let secret = has_secret.then(|| export.secret(&[words, &["secret"]].concat()));
    let members = json!({ "secret": secret, "signatureRequired": endpoint.signature_required });
    let mut members = beyond(members, &json!({ "signatureRequired": false }));
    members.extend(beyond(json!(endpoint.ingress), &default_ingress(export.catalog, endpoint)));
    members
}

/// `members` has only limits left.
pub fn put_ingress(
    batch: &mut Batch<'_>,
    id: &EndpointId,
    members: Members,
    reference: Option<Reference>,
    is_new: bool,
) -> Result<(), Problem> {
    let catalog = batch.catalog()?;
    let endpoint = catalog.endpoint(id)?;
    let ingress: IngressChange = members.over(default_ingress(&catalog, endpoint))?;
    let current = endpoint.secrets(&batch.app_state.vault, batch.app_state.clock.now())?;
    let rotate = |tx: &mut Transaction<'_>, secret| {
        endpoints::rotate_in(tx, endpoint, Rotation { secret, overlap_hours: None })
            .map(|own| ((), own.secret))
    };
    match current.first() {
        None if reference.is_some() => batch.issue(reference, rotate)?,
        None => {}
        Some(current) => {
            if let Some(secret) = batch.replacement(reference, current) {
                batch.transact(|tx| rotate(tx, Some(secret)))?;
            }
        }
    }
    let view = batch
        .transact(|tx| endpoints::revise(tx, id, EndpointDraft { ingress, ..EndpointDraft::default() }))?;
    batch.remarks.urls.extend(view.webhook_url.filter(|_| is_new));
    Ok(())
}

/// The fewest members that build it again.
fn briefly(spec: &Spec) -> Map<String, Value> {
    let mut members = spec.to_json();
    for key in SpecFields::KEYS.iter().rev() {
        let mut fewer = members.clone();
        fewer.shift_remove(*key);
        if read(&json!(fewer)).and_then(Spec::build).is_ok_and(|built| built == *spec) {
            members = fewer;
        }
    }
    members
}

pub fn export(export: &mut Export<'_>) {
    let catalog = export.catalog;
    let all = catalog.endpoints.values().filter(|own| own.kind == EndpointKind::Events);
    let all = all.filter_map(|own| Some((own, names::of_team(catalog, own.team_id.as_ref()?))));
    for (label, (own, team)) in by_label(all, |(own, team)| format!("{} ({team})", own.name)) {
        let members = json!({ "name": own.name, "team": team, "enabled": own.enabled });
        let mut members = beyond(members, &json!({ "enabled": true }));
        members.extend(own.spec.iter().flat_map(|spec| briefly(spec)));
        members.extend(ingress(export, own, &["endpoint", &team, &own.name]));
        export.add(List::Endpoints, &own.id, label, members);
    }
}

pub fn put(batch: &mut Batch<'_>, mut members: Members) -> Result<String, Problem> {
    let (catalog, name) = (batch.catalog()?, Name::take(&mut members)?);
    let team = names::need_team(&catalog, &mut members)?;
    let own = catalog.endpoints.values().filter(|own| own.team_id.as_ref() == Some(&team.id));
    let saved = name.among("endpoint", own, |own| &own.name)?;
    let mut reference = batch.reference("secret", members.take("secret")?)?;
    let spec: Map<String, Value> =
        SpecFields::KEYS.iter().filter_map(|key| members.0.shift_remove_entry(*key)).collect();
    let draft = EndpointDraft {
        name: Some(name.now),
        enabled: members.take("enabled")?.or(Some(true)),
        spec: Spec::build(read(&spec.into())?)?.to_json(),
        ..EndpointDraft::default()
    };
    let view = match saved {
        Some(saved) => batch.transact(|tx| endpoints::revise(tx, &saved.id, draft))?,
        None => batch.issue(reference.take(), |tx, secret| {
            let issued = event_endpoints::insert(tx, team.id.clone(), EndpointDraft { secret, ..draft })?;
            Ok((issued.item, issued.secret))
        })?,
    };
    put_ingress(batch, &view.id, members, reference, saved.is_none())?;
    Ok(view.id.to_string())
}

pub fn export_mailboxes(export: &mut Export<'_>) {
    let catalog = export.catalog;
    for (label, own) in by_label(catalog.mailboxes.values(), |own| own.name.clone()) {
        let teams = names::of_teams(catalog, own.team_ids.iter());
        let mut members = beyond(json!({ "name": own.name, "teams": teams }), &Value::Null);
        members.extend(beyond(json!(own.account), &Value::Null));
        members.insert("secret".to_owned(), export.secret(&["mailbox", &own.name, "secret"]));
        export.add(List::Mailboxes, &own.id, label, members);
    }
}

pub fn put_mailbox(batch: &mut Batch<'_>, mut members: Members) -> Result<String, Problem> {
    let (catalog, name) = (batch.catalog()?, Name::take(&mut members)?);
    let saved = name.among("mailbox", catalog.mailboxes.values(), |own| &own.name)?;
    let teams = names::take_teams(&catalog, &mut members, "teams")?;
    let reference = batch.reference("secret", members.take("secret")?)?;
    let account = Account::accept(members.0)?;
    let unmoved = saved.filter(|saved| saved.account.address() == account.address());
    let secret = match unmoved {
        Some(saved) => {
            let current = batch.app_state.vault.unseal(saved.id.as_str(), &saved.secret)?;
            batch.replacement(reference, &current)
        }
        None => Some(batch.supplied("secret", reference)?),
    };
    if unmoved.is_none() && account.oauth().is_some() {
        batch.remarks.notes.push("It is read once an admin has signed in to it, under Mailboxes.".to_owned());
    }
    // Null takes away whatever the saved account has and this one lacks.
    let mut typed: Map<String, Value> = read(&saved.map_or(json!({}), |saved| json!(saved.account)))?;
    typed.values_mut().for_each(|value| *value = Value::Null);
    typed.extend(read::<Map<String, Value>>(&json!(account))?);
    let own =
        json!({ "name": name.now, "teamIds": teams, "secret": secret.as_ref().map(|own| own.expose()) });
    typed.extend(read::<Map<String, Value>>(&own)?);
    batch.transact(|tx| {
        tx.audits_idle_updates = secret.is_some();
        Ok(mailboxes::save(tx, saved, typed)?.id.to_string())
    })
}
