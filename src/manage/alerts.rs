//! Reading and dismissing alerts, and choosing where a team's alerts are sent.

use super::prelude::*;
use super::teams;
use crate::domain::account::Email;
use crate::domain::callback::address;
use crate::domain::integration::IntegrationKind;
use crate::policy::grants::Grants;
use crate::store::ledger::alerts::Alert;
use crate::store::ledger::outbox::{MessageContent, Notice, OutboxMessage};
use crate::store::models::{AlertDestination, DestinationKind, unconnected};

#[derive(Debug, Clone, Serialize, schemars::JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct AlertView {
    #[serde(flatten)]
    pub alert: Alert,
    pub team_name: Option<String>,
    pub can_manage: bool,
}

#[derive(Debug, Clone, Default, Deserialize, schemars::JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct AlertQuery {
    pub dismissed: Option<bool>,
}

/// Where a team's alerts are sent.
#[derive(Debug, Clone, Serialize, schemars::JsonSchema)]
pub struct DestinationView {
    pub kind: DestinationKind,
    /// The addresses, the channel, or a webhook's origin.
    pub label: String,
}

/// A request to set where a team's alerts are sent.
#[derive(Debug, Deserialize, schemars::JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct DestinationDraft {
    pub kind: DestinationKind,
    pub target: Secret,
}

fn access(tx: &Transaction<'_>, alert: &Alert) -> Access {
    match &alert.team_id {
        Some(team) => tx.actor.team_access(team),
        None if tx.actor.admin => Access::Manage,
        None => Access::None,
    }
}

pub fn list(caller: &Caller, query: AlertQuery, window: PageOptions) -> TxFuture<'_, Page<AlertView>> {
    caller.read(move |tx| {
        let page = Alert::list(tx.conn, &tx.actor.visibility(tx.catalog), query.dismissed, &window)?;
        Ok(page.map(|alert| AlertView {
            team_name: tx.team_name(alert.team_id.as_ref()),
            can_manage: access(tx, &alert) == Access::Manage,
            alert,
        }))
    })
}

pub fn dismiss(caller: &Caller, id: AlertId) -> TxFuture<'_, ()> {
    caller.write(move |tx| {
        let alert = Alert::find(tx.conn, &id)?.ok_or_else(|| Problem::not_found("alert"))?;
        access(tx, &alert).require(Access::Manage, "alert")?;
        Ok(Alert::dismiss(tx.conn, &alert.key)?)
    })
}

fn view(destination: &AlertDestination) -> DestinationView {
    DestinationView { kind: destination.kind, label: destination.label.clone() }
}

fn find<'a>(tx: &Transaction<'a>, team: &TeamId, wanted: Access) -> Result<&'a AlertDestination> {
    teams::find(tx, team, wanted)?;
    tx.catalog.alert_destinations.get(team).ok_or_else(|| Problem::not_found("alert destination"))
}

pub fn destination(caller: &Caller, team: TeamId) -> TxFuture<'_, Option<DestinationView>> {
    caller.read(move |tx| {
        teams::find(tx, &team, Access::Read)?;
        Ok(tx.catalog.alert_destinations.get(&team).map(view))
    })
}

/// Mail and Slack go out under the server's credentials, so the target must be granted to the team.
pub fn set_destination(
    caller: &Caller,
    id: TeamId,
    draft: DestinationDraft,
) -> TxFuture<'_, DestinationView> {
    caller.configure(move |tx| {
        let (catalog, team) = (tx.catalog, teams::find(tx, &id, Access::Manage)?);
        let (grants, typed) = (Grants { catalog, team: Some(team) }, draft.target.expose());
        let ungranted = |message| Code::NotGranted.at("target", message);
        let connected = |kind| {
            catalog
                .integrations
                .contains_key(&kind)
                .then_some(())
                .ok_or_else(|| Code::Conflict.because(unconnected(kind)))
        };
        let (label, target) = match draft.kind {
            DestinationKind::Email => {
                connected(IntegrationKind::Smtp)?;
                Email::list(typed).map_err(|message| Code::InvalidRequest.at("target", message))?;
                let addresses = grants.recipients(typed).map_err(ungranted)?;
                let listed = addresses.iter().map(ToString::to_string).collect::<Vec<_>>().join(", ");
                (listed.clone(), listed)
            }
            DestinationKind::Slack => {
                connected(IntegrationKind::Slack)?;
                let channel = validate::name("target", typed)?;
                grants.channel(&channel).map_err(ungranted)?;
                (channel.clone(), channel)
            }
            DestinationKind::Webhook => {
                let url = address("target", typed)?;
                (url.origin().ascii_serialization(), url.into())
            }
        };
        let target = tx.app_state.vault.seal(id.as_str(), &Secret::new(target))?;
        let destination = AlertDestination { team_id: id.clone(), kind: draft.kind, label, target };
        destination.save(tx.conn)?;
        let before = catalog.alert_destinations.get(&id).map(view);
        tx.audit(
            AuditAction::SetAlertDestination,
            (AuditKind::Team, id.as_str(), &team.name),
            before,
            view(&destination),
        )?;
        Ok(view(&destination))
    })
}

pub fn remove_destination(caller: &Caller, id: TeamId) -> TxFuture<'_, ()> {
    caller.configure(move |tx| {
        let destination = find(tx, &id, Access::Manage)?;
        destination.delete(tx.conn)?;
        let name = &tx.catalog.team(&id)?.name;
        tx.audit(
            AuditAction::RemoveAlertDestination,
            (AuditKind::Team, id.as_str(), name),
            view(destination),
            (),
        )
    })
}

/// Queues a test message to the team's destination. Its result shows in the team's outgoing messages.
pub fn send_test(caller: &Caller, id: TeamId) -> TxFuture<'_, MessageId> {
    caller.write(move |tx| {
        find(tx, &id, Access::Manage)?;
        let notice = Notice {
            text: format!("Alerts for {} arrive here.", tx.catalog.team(&id)?.name),
            details: format!("This is a test that {} asked for.", tx.actor.name()),
            path: "/alerts".to_owned(),
        };
        let message =
            OutboxMessage::new(MessageId::new(tx.now), Some(id), MessageContent::Alert(notice), tx.now);
        message.insert(tx.conn)?;
        Ok(message.id)
    })
}
