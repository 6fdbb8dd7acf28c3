//! Reading and changing everything that one team is granted.

use super::prelude::*;
use super::settings::{self, SettingScope};
use super::{commands, teams};
use crate::domain::invalid::Invalid;
use crate::policy::grants::Grants;

/// The names of what a team is granted. All but the commands come from the settings that apply to the team.
pub struct TeamGrants {
    pub commands: Vec<String>,
    pub workspaces: Vec<String>,
    pub channels: Vec<String>,
    pub recipients: Vec<String>,
    pub projects: Vec<String>,
    pub task_queues: Vec<String>,
}

fn sorted<'a>(names: impl Iterator<Item = &'a String>) -> Vec<String> {
    let mut names: Vec<String> = names.cloned().collect();
    names.sort_by_cached_key(|name| name.to_lowercase());
    names
}

pub(super) fn commands_of(grants: Grants<'_>) -> Vec<String> {
    let commands = grants.catalog.commands.values().filter(|command| grants.may_run(command));
    sorted(commands.map(|command| &command.name))
}

pub(super) fn workspaces_of(grants: Grants<'_>) -> Vec<String> {
    let names = grants.catalog.workspaces.values().map(|workspace| &workspace.name);
    sorted(names.filter(|name| grants.workspace(name).is_ok()))
}

pub fn of_team(caller: &Caller, id: TeamId) -> TxFuture<'_, TeamGrants> {
    caller.read(move |tx| {
        let (catalog, team) = (tx.catalog, Some(teams::find(tx, &id, Access::Read)?));
        let settings = Settings::of(catalog, team);
        Ok(TeamGrants {
            commands: commands_of(Grants { catalog, team }),
            workspaces: settings.names(Setting::GrantedWorkspaces),
            channels: settings.names(Setting::GrantedChannels),
            recipients: settings.names(Setting::GrantedRecipients),
            projects: settings.names(Setting::JiraProjects),
            task_queues: settings.names(Setting::GrantedTaskQueues),
        })
    })
}

/// Replaces a team's grants. An unchanged list is not written, so one that the team inherits stays inherited.
pub fn set(caller: &Caller, id: TeamId, wanted: TeamGrants) -> TxFuture<'_, ()> {
    caller.configure(move |tx| {
        let (catalog, team) = (tx.catalog, teams::find(tx, &id, Access::Read)?);
        tx.actor.require_admin()?;
        for command in catalog.commands.values() {
            commands::grant(tx, command, &id, wanted.commands.contains(&command.name))?;
        }
        let scope = SettingScope { team_id: Some(id.clone()), organization_id: None };
        for (field, key, names) in [
            ("workspaces", Setting::GrantedWorkspaces, wanted.workspaces),
            ("channels", Setting::GrantedChannels, wanted.channels),
            ("recipients", Setting::GrantedRecipients, wanted.recipients),
            ("projects", Setting::JiraProjects, wanted.projects),
            ("taskQueues", Setting::GrantedTaskQueues, wanted.task_queues),
        ] {
            if sorted(names.iter()) != sorted(Settings::of(catalog, Some(team)).names(key).iter()) {
                let value =
                    key.accept(&json!(names)).map_err(|invalid| Invalid::new(field, invalid.message))?;
                settings::store(tx, key, &scope, Some(value))?;
            }
        }
        Ok(())
    })
}
