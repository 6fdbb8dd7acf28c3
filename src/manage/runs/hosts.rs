//! The hosts that a run's commands contacted or were refused, and allowing one. Whoever reads the run's log reads
//! these, since a command could print there whatever it can spell in a name.

use std::net::IpAddr;

use super::find;
use crate::domain::hosts::HostPattern;
use crate::domain::hosts::contacts::{HostContact, HostOutcome};
use crate::domain::network::{BlockedAddress, Networks, check_egress};
use crate::manage::commands::{self, CommandDraft, CommandView};
use crate::manage::prelude::*;
use crate::policy::settings::egress;
use crate::store::ledger::run_hosts;
use crate::store::ledger::runs::Run;

/// A host that a command of the run asked for.
#[derive(Debug, Clone, Serialize, JsonSchema)]
#[schemars(rename = "RunHost")]
#[serde(rename_all = "camelCase")]
pub struct HostView {
    #[serde(flatten)]
    pub contact: HostContact,
    pub command_id: CommandId,
    /// `None` once the command is deleted.
    pub command_name: Option<String>,
    /// What the command's `allowedHosts` still lacks, if the host was refused and can be allowed.
    pub missing_host: Option<HostPattern>,
    /// The private address that the team's `egress.allowedNetworks` still lacks, as far as that is known.
    pub missing_network: Option<IpAddr>,
    /// Whether it was refused, and what refused it has since been changed.
    pub allowed_since: bool,
}

fn view(catalog: &Catalog, networks: &Networks, command_id: &CommandId, contact: HostContact) -> HostView {
    let command = catalog.commands.get(command_id);
    let is_mendable = matches!(contact.outcome, HostOutcome::NotAllowed | HostOutcome::PrivateAddress);
    let asked = contact.destination().zip(command).filter(|_| is_mendable);
    let bound = asked.as_ref().filter(|(_, command)| !command.registration.is_uncontained());
    let missing_host = bound
        .filter(|(destination, command)| !destination.is_allowed_by(&command.registration.allowed_hosts))
        .and_then(|(destination, _)| destination.pattern());
    let missing_network = bound
        .and_then(|(destination, _)| contact.address.or_else(|| destination.evident_address()))
        .filter(|address| matches!(check_egress(*address, networks), Err(BlockedAddress::NotPublic(_))));
    HostView {
        command_id: command_id.clone(),
        command_name: command.map(|command| command.name.clone()),
        allowed_since: asked.is_some() && missing_host.is_none() && missing_network.is_none(),
        missing_host,
        missing_network,
        contact,
    }
}

/// Refused hosts come first, and then the order in which they were first asked for.
fn of_run(tx: &mut Transaction<'_>, run: &Run) -> Result<Vec<HostView>> {
    let (catalog, mut views) = (tx.catalog, Vec::new());
    let networks = egress(catalog, run.team_id.as_ref());
    for (command, log) in run_hosts::of_run(tx.conn, &run.id)? {
        views.extend(
            log.into_contacts().into_iter().map(|contact| view(catalog, &networks, &command, contact)),
        );
    }
    views.sort_by_key(|view| (!view.contact.outcome.is_refusal(), view.contact.first_at));
    Ok(views)
}

pub fn hosts(caller: &Caller, id: RunId) -> TxFuture<'_, Vec<HostView>> {
    caller.read(move |tx| {
        let run = find(tx, &id)?;
        of_run(tx, &run)
    })
}

/// Adds a host that the run was refused to the command's `allowedHosts` as they are now, and changes nothing else.
pub fn allow_host(
    caller: &Caller,
    id: RunId,
    command: CommandId,
    host: HostPattern,
) -> TxFuture<'_, CommandView> {
    caller.configure(move |tx| {
        let run = find(tx, &id)?;
        tx.actor.require_admin()?;
        let registered = commands::find(tx, &command)?;
        let is_missing =
            |view: &HostView| view.command_id == command && view.missing_host.as_ref() == Some(&host);
        if !of_run(tx, &run)?.iter().any(is_missing) {
            return Err(
                Code::Conflict.because(format!("{host} is allowed already, or this run was not refused it."))
            );
        }
        let allowed_hosts =
            Some(registered.registration.allowed_hosts.iter().cloned().chain([host]).collect());
        commands::save(tx, registered.clone(), CommandDraft { allowed_hosts, ..CommandDraft::default() })
    })
}
