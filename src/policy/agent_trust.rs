//! Which commands may be the coding agent or run what it wrote, and the warning about one that exposes something.

use serde_json::Value;

use crate::domain::invalid::Invalid;
use crate::domain::settings::Setting;
use crate::store::catalog::Catalog;
use crate::store::models::Command;

/// Whether the setting `agent.command` names the command for everyone, for an organization or for a team.
fn is_agent_anywhere(catalog: &Catalog, command: &Command) -> bool {
    let organizations = catalog.organizations.keys().map(|id| id.as_str());
    let scopes = catalog.teams.keys().map(|id| id.as_str()).chain(organizations).chain([""]);
    let mut names = scopes.filter_map(|scope| catalog.stored_setting(Setting::AgentCommand, scope)?.as_str());
    names.any(|name| name.eq_ignore_ascii_case(&command.name))
}

/// Refuses a command that may not be the coding agent, and names both ways to mend that.
pub fn require_fit(command: &Command) -> Result<(), String> {
    if command.registration.may_be_agent() {
        return Ok(());
    }
    let (fault, member) = match command.registration.unsandboxed {
        true => ("runs unsandboxed", "unsandboxed"),
        false => ("has the server's whole network", "network"),
    };
    Err(format!(
        "{} {fault}, so it cannot be the coding agent unless it is marked as trusted. Turn {member} off and give it \
         a modelProvider, or accept the risk with `trustedAgent: true` on the command",
        command.name
    ))
}

/// Refuses a command that may not verify a change, and names the fix. Such a command runs code that an agent wrote.
pub fn require_fit_to_verify(command: &Command) -> Result<(), String> {
    let (name, registered) = (&command.name, &command.registration);
    let (fault, fix) = if registered.unsandboxed {
        return Err(format!(
            "{name} runs unsandboxed, so it cannot verify a change, which means running the agent's code. An admin \
             can turn unsandboxed off"
        ));
    } else if registered.agent.is_some() {
        return Err(format!(
            "{name} is a coding agent, so it cannot verify a change. Choose a command that runs tests"
        ));
    } else if registered.trusted_agent {
        return Ok(());
    } else if registered.network {
        ("has the server's whole network", "turn network off and list what it needs in allowedHosts")
    } else if !command.secrets.is_empty() {
        ("holds secrets", "remove its secrets")
    } else {
        return Ok(());
    };
    Err(format!(
        "{name} {fault}, which the agent's code could use while it is verified. An admin can {fix}, or accept the \
         risk with `trustedAgent: true` on the command"
    ))
}

/// Checks a value of `agent.command`. A name that no command has passes, and is checked when a command takes it.
pub fn check_setting(catalog: &Catalog, value: &Value) -> Result<(), Invalid> {
    let named = value.as_str().and_then(|name| catalog.command_named(name));
    named.map_or(Ok(()), require_fit).map_err(|refusal| Invalid::new("value", refusal))
}

/// Checks a command as it is about to be saved, under the name that it will have.
pub fn check_command(catalog: &Catalog, command: &Command) -> Result<(), Invalid> {
    match require_fit(command) {
        Err(refusal) if is_agent_anywhere(catalog, command) => Err(Invalid::new(
            "trustedAgent",
            format!("the setting agent.command names this command, but {refusal}"),
        )),
        _ => Ok(()),
    }
}

/// What the command exposes, if it is a coding agent or is marked as one. Every page that warns of it shows this text.
pub fn warning(catalog: &Catalog, command: &Command) -> Option<String> {
    let registered = &command.registration.0;
    let is_trusted = registered.trusted_agent && registered.is_uncontained();
    let exposures = registered.exposures(!command.secrets.is_empty());
    if exposures.is_empty()
        || !(is_trusted || registered.agent.is_some() || is_agent_anywhere(catalog, command))
    {
        return None;
    }
    let sentences = Vec::from_iter(exposures.into_iter().map(|exposure| exposure.sentence())).join(" ");
    let kind = if is_trusted { "trusted" } else { "coding" };
    Some(format!(
        "The {kind} agent {} reads text from strangers, who can steer it. {sentences}",
        command.name
    ))
}
