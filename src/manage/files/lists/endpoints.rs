//! Event endpoints and mailboxes, and the secret and limits that an endpoint of any kind has.

use super::ListKind;
use crate::domain::events::{EndpointSpec, EndpointSpecFields};
use crate::domain::invalid::read;
use crate::domain::json::{field_names, take_members};
use crate::domain::mail::account::{MailAccount, MailProvider};
use crate::manage::endpoints::{self, EndpointDraft, IngressChange, RotationRequest};
use crate::manage::files::batch::{ApplyBatch, SecretMember, SecretReference};
use crate::manage::files::entries::EntryMembers;
use crate::manage::files::export::{Exporter, by_label, non_empty, without_defaults};
use crate::manage::files::names::{self, EntryName};
use crate::manage::prelude::*;
use crate::manage::{event_endpoints, mailboxes};
use crate::store::models::{Endpoint, EndpointKind, Ingress};

/// The members of an event endpoint's entry besides its name, spec and limits.
#[derive(Deserialize, JsonSchema)]
pub struct EndpointEntry {
    /// The team that it belongs to.
    #[schemars(required)]
    team: Option<String>,
    /// By default true.
    enabled: Option<bool>,
    secret: Option<SecretMember>,
}

/// The members of a mailbox's entry besides its name and account.
#[derive(Deserialize, JsonSchema)]
pub struct MailboxEntry {
    /// The teams that it is granted to.
    teams: Option<Vec<String>>,
    /// Where the mailbox is.
    #[schemars(required)]
    provider: Option<MailProvider>,
    secret: Option<SecretMember>,
}

/// Exports an endpoint's secret and limits. A hook's secret is always generated, so it gets no variable.
pub fn ingress(export: &mut Exporter<'_>, endpoint: &Endpoint, words: &[&str]) -> Map<String, Value> {
    let has_secret = endpoint.secret.is_some() && endpoint.kind != EndpointKind::Hook;
    let secret = has_secret.then(|| export.secret(&[words, &["secret"]].concat()));
    let members = json!({ "secret": secret, "signatureRequired": endpoint.signature_required });
    let mut members = without_defaults(members, &json!({ "signatureRequired": false }));
    members.extend(without_defaults(json!(endpoint.ingress), &json!(Ingress::default())));
    members
}

/// Saves an endpoint's secret and limits. `members` must by now have only the limits.
pub fn put_ingress(
    batch: &mut ApplyBatch<'_>,
    id: &EndpointId,
    members: EntryMembers,
    reference: Option<SecretReference>,
    is_new: bool,
) -> Result<()> {
    let catalog = batch.catalog()?;
    let endpoint = catalog.endpoint(id)?;
    let ingress: IngressChange = members.over_defaults(json!(Ingress::default()))?;
    let current = endpoint.secrets(&batch.app_state.vault, batch.app_state.clock.now())?;
    let rotate =
        |tx: &mut Transaction<'_>, secret| endpoints::rotate_in(tx, endpoint, RotationRequest::to(secret));
    match current.first() {
        None if reference.is_some() => drop(batch.issue(reference, rotate)?),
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

/// The fewest members from which the same spec is built again.
fn minimal_spec_members(spec: &EndpointSpec) -> Map<String, Value> {
    let mut members = spec.to_json();
    for key in field_names::<EndpointSpecFields>().iter().rev() {
        let mut fewer = members.clone();
        fewer.shift_remove(*key);
        if read(&json!(fewer)).and_then(EndpointSpec::build).is_ok_and(|built| built == *spec) {
            members = fewer;
        }
    }
    members
}

pub fn export(export: &mut Exporter<'_>) {
    let catalog = export.catalog;
    let all = catalog.endpoints.values().filter(|endpoint| endpoint.kind == EndpointKind::Events);
    let all =
        all.filter_map(|endpoint| Some((endpoint, names::of_team(catalog, endpoint.team_id.as_ref()?))));
    for (label, (endpoint, team)) in by_label(all, |(endpoint, team)| format!("{} ({team})", endpoint.name)) {
        let members = json!({ "name": endpoint.name, "team": team, "enabled": endpoint.enabled });
        let mut members = without_defaults(members, &json!({ "enabled": true }));
        members.extend(endpoint.spec.iter().flat_map(|spec| minimal_spec_members(spec)));
        members.extend(ingress(export, endpoint, &["endpoint", &team, &endpoint.name]));
        export.add(ListKind::Endpoints, &endpoint.id, label, members);
    }
}

pub fn put(batch: &mut ApplyBatch<'_>, mut members: EntryMembers) -> Result<String> {
    let (catalog, name) = (batch.catalog()?, EntryName::take(&mut members)?);
    let entry: EndpointEntry = members.take()?;
    let team = names::required_team(&catalog, entry.team)?;
    let of_team = catalog.endpoints.values().filter(|endpoint| endpoint.team_id.as_ref() == Some(&team.id));
    let saved = name.find_saved("endpoint", of_team, |endpoint| &endpoint.name)?;
    let mut reference = batch.reference("secret", entry.secret)?;
    let spec = take_members::<EndpointSpecFields>(&mut members.0);
    let draft = EndpointDraft {
        name: Some(name.name),
        enabled: entry.enabled.or(Some(true)),
        spec: EndpointSpec::build(read(&spec.into())?)?.to_json(),
        ..EndpointDraft::default()
    };
    let view = match saved {
        Some(saved) => batch.transact(|tx| endpoints::revise(tx, &saved.id, draft))?,
        None => batch.issue(reference.take(), |tx, secret| {
            event_endpoints::insert(tx, team.id.clone(), EndpointDraft { secret, ..draft })
        })?,
    };
    put_ingress(batch, &view.id, members, reference, saved.is_none())?;
    Ok(view.id.to_string())
}

pub fn export_mailboxes(export: &mut Exporter<'_>) {
    let catalog = export.catalog;
    for (label, mailbox) in by_label(catalog.mailboxes.values(), |mailbox| mailbox.name.clone()) {
        let teams = names::of_teams(catalog, mailbox.team_ids.iter());
        let mut members = non_empty(json!({ "name": mailbox.name, "teams": teams }));
        members.extend(non_empty(json!(mailbox.account)));
        members.insert("secret".to_owned(), export.secret(&["mailbox", &mailbox.name, "secret"]));
        export.add(ListKind::Mailboxes, &mailbox.id, label, members);
    }
}

pub fn put_mailbox(batch: &mut ApplyBatch<'_>, mut members: EntryMembers) -> Result<String> {
    let (catalog, name) = (batch.catalog()?, EntryName::take(&mut members)?);
    let saved = name.find_saved("mailbox", catalog.mailboxes.values(), |mailbox| &mailbox.name)?;
    let entry: MailboxEntry = members.take()?;
    let teams = names::team_ids(&catalog, "teams", entry.teams)?;
    let reference = batch.reference("secret", entry.secret)?;
    members.0.insert("provider".to_owned(), json!(entry.provider));
    let account = MailAccount::accept(members.0)?;
    let same_server = saved.filter(|saved| saved.account.address() == account.address());
    let secret = match same_server {
        Some(saved) => {
            let current = batch.app_state.vault.unseal(saved.id.as_str(), &saved.secret)?;
            batch.replacement(reference, &current)
        }
        None => Some(batch.required_secret("secret", reference)?),
    };
    if same_server.is_none() && account.oauth().is_some() {
        batch.remarks.notes.push("It is read once an admin has signed in to it, under Mailboxes.".to_owned());
    }
    // Null takes away whatever the saved account has and this one lacks.
    let mut typed: Map<String, Value> = read(&saved.map_or(json!({}), |saved| json!(saved.account)))?;
    typed.values_mut().for_each(|value| *value = Value::Null);
    typed.extend(read::<Map<String, Value>>(&json!(account))?);
    let secret = secret.as_ref().map(|secret| secret.expose());
    typed.extend(read::<Map<String, Value>>(
        &json!({ "name": name.name, "teamIds": teams, "secret": secret }),
    )?);
    batch.transact(|tx| {
        tx.audits_unchanged = secret.is_some();
        Ok(mailboxes::save(tx, saved, typed)?.id.to_string())
    })
}
