//! What a team's steps may use. Saving checks the values it can know, and the runner checks every one.

use std::collections::BTreeSet;

use serde_json::{Value, json};

use super::agent_trust;
use super::settings::Settings;
use crate::domain::account::{Email, Role};
use crate::domain::commands::AGENT;
use crate::domain::grants::Grant;
use crate::domain::ids::TeamId;
use crate::domain::inputs::Inputs;
use crate::domain::invalid::{Invalid, OffendingValue};
use crate::domain::jira::{IssueKey, ProjectKey};
use crate::domain::placeholder::{Escaping, Scope, Text};
use crate::domain::problem::{Code, Result};
use crate::domain::secret::Secret;
use crate::domain::settings::Setting;
use crate::domain::steps::http::HttpStep;
use crate::domain::steps::{RequiredGrant, Step, Steps};
use crate::domain::text::clip;
use crate::domain::time::Timestamp;
use crate::store::catalog::Catalog;
use crate::store::models::{AlertDestination, Command, DestinationKind, Team, TeamSecret, Workspace};
use crate::store::vault::Vault;

/// Answers what one team may use. With no team it answers for the platform, which has every grant.
#[derive(Clone, Copy)]
pub struct Grants<'a> {
    pub catalog: &'a Catalog,
    pub team: Option<&'a Team>,
}

/// A grant can be withdrawn after a destination was chosen under it.
pub fn alert_destination(catalog: &Catalog, destination: &AlertDestination) -> Result<(), String> {
    let grants = Grants::of(catalog, Some(&destination.team_id));
    match destination.kind {
        DestinationKind::Email => grants.recipients(&destination.label).map(drop),
        DestinationKind::Slack => grants.channel(&destination.label),
        DestinationKind::Webhook => Ok(()),
    }
}

impl<'a> Grants<'a> {
    pub fn of(catalog: &'a Catalog, team: Option<&TeamId>) -> Self {
        Self { catalog, team: team.and_then(|id| catalog.teams.get(id)) }
    }

    /// The name that `$agent` stands for.
    pub fn agent(self) -> Option<String> {
        Settings::of(self.catalog, self.team).resolve(Setting::AgentCommand).0.as_str().map(str::to_owned)
    }

    pub fn may_run(self, command: &Command) -> bool {
        self.team.is_none_or(|team| command.team_ids.contains(&team.id))
    }

    pub fn command(self, name: &str) -> Result<&'a Command, String> {
        let name = match name.trim() {
            AGENT => self.agent().ok_or(
                "no coding agent is set; an admin sets one up on the Coding agent page, or names a command in the setting agent.command",
            )?,
            name => name.to_owned(),
        };
        let command = self.catalog.command_named(&name).filter(|command| self.may_run(command));
        let command = command.ok_or_else(|| self.refusal(Grant::Command, &name))?;
        let is_agent = || self.agent().is_some_and(|agent| agent.eq_ignore_ascii_case(&command.name));
        if !command.registration.may_be_agent() && is_agent() {
            agent_trust::require_fit(command)?;
        }
        Ok(command)
    }

    /// Refuses a name that the step uses and may not, because it is not granted or is not fit for what the step does.
    pub fn require_for(self, step: &Step, grant: Grant, name: &str) -> Result<(), String> {
        match grant {
            Grant::Command if step.verifies() => agent_trust::require_fit_to_verify(self.command(name)?),
            _ => self.require(grant, name),
        }
    }

    pub fn workspace(self, name: &str) -> Result<&'a Workspace, String> {
        let known =
            self.catalog.workspaces.values().find(|known| known.name.eq_ignore_ascii_case(name.trim()));
        let granted = known.filter(|workspace| self.covers(Grant::Workspace, &workspace.name));
        granted.ok_or_else(|| self.refusal(Grant::Workspace, name))
    }

    pub fn channel(self, name: &str) -> Result<(), String> {
        self.require_listed(Grant::SlackChannel, name)
    }

    /// The Jira projects that the team's automations may listen to.
    pub fn projects(self) -> BTreeSet<ProjectKey> {
        let granted = Settings::of(self.catalog, self.team).names(Setting::JiraProjects);
        granted.iter().filter_map(|key| key.parse().ok()).collect()
    }

    pub fn project(self, key: &ProjectKey) -> Result<(), String> {
        self.require_listed(Grant::JiraProject, key.as_str())
    }

    pub fn issue(self, typed: &str) -> Result<IssueKey, String> {
        let key: IssueKey = typed.parse()?;
        self.project(&key.project).map(|()| key)
    }

    pub fn recipients(self, typed: &str) -> Result<Vec<Email>, String> {
        let addresses = Email::list(typed)?;
        let barred = |address: &&Email| {
            !self.covers(Grant::MailRecipient, address.as_str())
                && !self.people().any(|(member, _)| member == *address)
        };
        match addresses.iter().find(barred) {
            Some(address) => Err(self.refusal(Grant::MailRecipient, address.as_str())),
            None => Ok(addresses),
        }
    }

    /// The team's members.
    pub fn people(self) -> impl Iterator<Item = (&'a Email, Role)> {
        let rows = self
            .catalog
            .memberships
            .iter()
            .filter(move |row| self.team.is_some_and(|team| team.id == row.team_id));
        rows.filter_map(|row| Some((&self.catalog.users.get(&row.user_id)?.email, row.role)))
    }

    /// Whether this person can open the team's runs, as an approver must.
    pub fn sees_runs(self, email: &Email) -> bool {
        self.people().any(|(member, _)| member == email)
            || self.catalog.users.values().any(|user| user.admin && user.email == *email)
    }

    pub fn secrets(self) -> impl Iterator<Item = &'a TeamSecret> {
        self.catalog
            .team_secrets
            .values()
            .filter(move |secret| self.team.is_some_and(|team| team.id == secret.team_id))
    }

    /// The team must have the secret, and it must be bound to the origin that it is sent to.
    pub fn require_secret(self, name: &str, origin: &str) -> Result<(), String> {
        match self.secrets().find(|secret| secret.name == name) {
            None => {
                Err(format!("the team has no secret called {name}; a lead can add it on the team's page"))
            }
            Some(secret) if secret.origin != origin => {
                Err(format!("the secret {name} may be sent only to {}", secret.origin))
            }
            Some(_) => Ok(()),
        }
    }

    /// Opens every secret that is bound to the request's origin, since its answer may echo one sent earlier.
    pub fn open_secrets(self, http: &HttpStep, vault: &Vault) -> Result<Vec<(&'a str, Secret)>, String> {
        let (read, origin, mut opened) = (http.secret_names(), http.origin(), Vec::new());
        read.iter().try_for_each(|name| self.require_secret(name, &origin))?;
        for secret in self.secrets().filter(|secret| secret.origin == origin) {
            match vault.unseal(secret.id.as_str(), &secret.secret) {
                Ok(value) => opened.push((secret.name.as_str(), value)),
                Err(problem) if read.contains(&secret.name) => return Err(problem.to_string()),
                Err(_) => {}
            }
        }
        Ok(opened)
    }

    fn covers(self, grant: Grant, asked: &str) -> bool {
        let listed = |setting| Settings::of(self.catalog, self.team).names(setting);
        self.team.is_none()
            || grant.setting().into_iter().flat_map(listed).any(|granted| grant.covers(&granted, asked))
    }

    fn require_listed(self, grant: Grant, asked: &str) -> Result<(), String> {
        if self.covers(grant, asked) { Ok(()) } else { Err(self.refusal(grant, asked)) }
    }

    fn refusal(self, grant: Grant, asked: &str) -> String {
        let (noun, asked) = (grant.noun(), clip(asked.trim(), 100));
        match (self.team, grant.setting()) {
            (None, _) => format!("there is no {noun} called `{asked}`"),
            (Some(team), None) => {
                format!(
                    "no {noun} called `{asked}` is granted to {}; an admin can grant it under Commands",
                    team.name
                )
            }
            (Some(team), Some(setting)) => {
                format!(
                    "the {noun} `{asked}` is not granted to {}; an admin can grant it on the team's page ({setting})",
                    team.name
                )
            }
        }
    }

    /// Checks each value that is written out, or that the options settle. The fault is named as a step's.
    pub fn check(self, steps: &Steps, options: &Inputs) -> Result<()> {
        let inputs = json!(options);
        steps.with_tools().into_iter().try_for_each(|(field, step)| {
            self.check_step(step, &inputs).map_err(|invalid| Code::NotGranted.of(invalid.within(&field)))
        })
    }

    pub fn check_step(self, step: &Step, inputs: &Value) -> Result<(), Invalid> {
        let scope = Scope { inputs, ..Scope::of_occurrence(&Value::Null, &Value::Null, Timestamp::NEVER) };
        let known = |text: &Text| {
            let settled = text.paths().all(|path| path.root == "inputs" && scope.get(path).is_some());
            text.render(&scope, Escaping::Text).ok().filter(|value| settled && !value.trim().is_empty())
        };
        let blame = |culprit| move |message: String| Invalid::new("", message).caused_by(culprit);
        step.action.grants().into_iter().try_for_each(|required| match (required, self.team) {
            (RequiredGrant::Named(grant, text), _) => match known(text) {
                // Triggers start the agent by default, and may be made before an admin has set one up.
                Some(name) if grant == Grant::Command && name.trim() == AGENT => Ok(()),
                Some(name) => {
                    self.require_for(step, grant, &name).map_err(blame(OffendingValue::Grant(grant)))
                }
                None => Ok(()),
            },
            // A global template's secrets and approvers are those of whichever team starts it.
            (RequiredGrant::Secret { .. } | RequiredGrant::Approver(_), None) => Ok(()),
            (RequiredGrant::Secret { name, origin }, Some(_)) => self
                .require_secret(&name, &origin)
                .map_err(blame(OffendingValue::Placeholder(format!("secrets.{name}")))),
            (RequiredGrant::Approver(email), Some(_)) if self.sees_runs(email) => Ok(()),
            (RequiredGrant::Approver(email), Some(team)) => Err(blame(OffendingValue::Approver)(format!(
                "the approver {email} is not a member of {}",
                team.name
            ))),
        })
    }

    /// Refuses a name that the team is not granted.
    pub fn require(self, grant: Grant, name: &str) -> Result<(), String> {
        match grant {
            Grant::Command => self.command(name).map(drop),
            Grant::Workspace => self.workspace(name).map(drop),
            Grant::MailRecipient => self.recipients(name).map(drop),
            Grant::SlackChannel | Grant::TaskQueue => self.require_listed(grant, name),
            Grant::JiraProject => self.issue(name).map(drop),
        }
    }
}
