//! The registered commands, and which of them is the coding agent.

mod editor;
mod fields;

pub use self::editor::{edit, new, submit_new, submit_saved};
pub(in crate::pages) use self::fields::typed_hosts;
use super::teams_by_name;
use crate::domain::integration::IntegrationKind;
use crate::domain::settings::Setting;
use crate::domain::text::{clip, join_list};
use crate::domain::time::span_in_words;
use crate::manage::commands::{self, CommandView};
use crate::manage::settings::{self, SettingScope};
use crate::manage::teams::TeamView;
use crate::pages::prelude::*;

const LIST: &str = "/commands";

#[derive(Template)]
#[template(path = "admin/commands.html")]
struct CommandListPage {
    shell: Shell,
    commands: Vec<CommandView>,
    teams: Vec<TeamView>,
    /// The name of the command that is the global coding agent, or empty.
    agent: String,
}

/// Every command, in the order of their names. Only an admin may list them.
pub(super) async fn all(req: &PageRequest) -> Result<Vec<CommandView>> {
    req.actor.require_admin()?;
    let mut commands = commands::list(&req.caller, PageOptions::WHOLE).await?.items;
    commands.sort_by_cached_key(|command| command.name.to_lowercase());
    Ok(commands)
}

/// A select's options. They include the chosen name even if no command has it, so that saving does not change it.
pub(super) fn choices(commands: &[CommandView], chosen: &str) -> Vec<(String, String)> {
    let is_lost = !chosen.is_empty() && commands.iter().all(|command| command.name != chosen);
    let lost = is_lost.then(|| (chosen.to_owned(), format!("{chosen} (not registered)")));
    commands.iter().map(|command| (command.name.clone(), command.name.clone())).chain(lost).collect()
}

/// The command line, quoted as for a shell so that it shows where each argument ends.
fn in_one_line(command: &CommandView) -> String {
    let written = |argument: &String| match argument.is_empty() || argument.contains(char::is_whitespace) {
        true => format!("'{}'", argument.replace('\'', r"'\''")),
        false => argument.clone(),
    };
    let registered = &command.registration;
    let words = registered.agent.iter().map(|agent| &agent.path).chain(&registered.argv);
    clip(&words.map(written).collect::<Vec<_>>().join(" "), 200)
}

fn time_limit(command: &CommandView) -> String {
    span_in_words(command.registration.timeout_seconds.into())
}

/// What the command can reach outside its working directory, as a sentence without its full stop.
fn reach(command: &CommandView) -> String {
    const MAX_HOSTS_NAMED: usize = 3;
    let registered = &command.registration;
    if registered.unsandboxed {
        return "Reaches the whole network and the server's files".to_owned();
    }
    let provider = registered.model_provider.map(|provider| IntegrationKind::from(provider).title());
    let mut reached = Vec::from_iter(provider.map(|title| format!("{title} models through the gateway")));
    reached.extend(registered.allowed_hosts.iter().take(MAX_HOSTS_NAMED).map(ToString::to_string));
    match registered.allowed_hosts.len().saturating_sub(MAX_HOSTS_NAMED) {
        0 => {}
        more => reached.push(counted(more as i64, "more host")),
    }
    if registered.network {
        reached.push("the whole network".to_owned());
        format!("Reaches {}", join_list(reached, "and"))
    } else if reached.is_empty() {
        "No network".to_owned()
    } else {
        format!("Reaches only {}", join_list(reached, "and"))
    }
}

impl CommandListPage {
    /// What the coding agent that is set for everyone exposes.
    fn exposure(&self) -> Option<&String> {
        self.commands.iter().find(|command| self.is_agent(command))?.warnings.first()
    }

    fn team_names(&self, command: &CommandView) -> Vec<&str> {
        let is_granted = |team: &TeamId| command.team_ids.contains(team);
        self.teams.iter().filter(|team| is_granted(&team.id)).map(|team| team.name.as_str()).collect()
    }

    fn is_agent(&self, command: &CommandView) -> bool {
        command.name.eq_ignore_ascii_case(&self.agent)
    }

    fn agent_warning(&self) -> Option<String> {
        match self.commands.iter().find(|command| self.is_agent(command)) {
            None if self.agent.is_empty() => None,
            None => Some(format!(
                "No command is called {}, so the agent's runs fail. Choose another.",
                self.agent
            )),
            Some(agent) => agent.team_ids.is_empty().then(|| {
                format!(
                    "{} is granted to no team, so their agent runs fail. Open it to grant it.",
                    agent.name
                )
            }),
        }
    }
}

pub async fn list(req: PageRequest) -> Reply {
    let commands = all(&req).await?;
    let agent = settings::get(&req.caller, Setting::AgentCommand, SettingScope::default()).await?;
    let teams = teams_by_name(&req).await?;
    page(CommandListPage { shell: req.shell(Section::Commands), commands, teams, agent: plain(&agent.value) })
}

pub async fn delete(req: PageRequest) -> Reply {
    commands::delete(&req.caller, req.id()?).await?;
    req.done(LIST, "Deleted the command.")
}
