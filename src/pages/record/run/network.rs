//! The hosts that a run's commands contacted or were refused, and the button that allows one.

use super::RunPage;
use crate::domain::hosts::HostPattern;
use crate::domain::hosts::contacts::HostOutcome;
use crate::manage::runs::{self, HostView, RunView};
use crate::pages::prelude::*;

#[derive(Template)]
#[template(path = "record/run/network.html", blocks = ["notice", "card"])]
pub struct RunNetwork<'a> {
    pub shell: &'a Shell,
    pub run: &'a RunView,
    pub hosts: &'a [HostView],
}

impl RunNetwork<'_> {
    /// Says which hosts a run that failed was refused. A run that goes on may well do without them.
    fn refusals_in_words(&self) -> Option<String> {
        let refused =
            self.hosts.iter().filter(|host| host.contact.outcome.is_refusal() && !host.allowed_since);
        let names = Vec::from_iter(refused.map(|host| self.name(host)));
        let (first, rest) = names.split_first().filter(|_| self.run.status.is_failure())?;
        Some(match rest.len() {
            0 => first.clone(),
            1 => format!("{first} and 1 other host"),
            more => format!("{first} and {more} other hosts"),
        })
    }

    fn name(&self, host: &HostView) -> String {
        match (&host.contact.host, host.contact.port) {
            (Some(name), Some(port)) => format!("{name}:{port}"),
            (Some(name), None) => name.clone(),
            (None, _) => "Further hosts".to_owned(),
        }
    }

    fn tone(&self, host: &HostView) -> &'static str {
        match host.contact.outcome {
            HostOutcome::Contacted => "good",
            HostOutcome::Unreachable => "bad",
            _ if host.allowed_since => "muted",
            _ => "warn",
        }
    }

    fn outcome(&self, host: &HostView) -> &'static str {
        match host.contact.outcome {
            HostOutcome::Contacted => "Contacted",
            HostOutcome::Unreachable => "Unreachable",
            _ => "Refused",
        }
    }

    fn reason(&self, host: &HostView) -> &'static str {
        match host.contact.outcome {
            _ if host.contact.host.is_none() => "There are too many to name each.",
            _ if host.allowed_since => "It has been allowed since.",
            HostOutcome::Contacted => "",
            HostOutcome::Unreachable => "It is allowed, but its name was not found or it did not answer.",
            HostOutcome::NotAllowed if host.contact.destination().is_none() => {
                "It was not among the command’s allowed hosts, and its name held a secret."
            }
            HostOutcome::NotAllowed => "It was not among the command’s allowed hosts.",
            HostOutcome::PrivateAddress => {
                "It was among the command’s allowed hosts, but its address is private."
            }
            HostOutcome::ForbiddenAddress => {
                "It has a link-local or metadata address, which cannot be allowed."
            }
            HostOutcome::Malformed => "It is not written as a host’s name or address.",
        }
    }

    fn has_several_commands(&self) -> bool {
        self.hosts.iter().any(|host| host.command_id != self.hosts[0].command_id)
    }

    fn has_missing_hosts(&self) -> bool {
        self.hosts.iter().any(|host| host.missing_host.is_some())
    }

    fn has_allowed_since(&self) -> bool {
        self.hosts.iter().any(|host| host.allowed_since)
    }
}

pub async fn allow(req: PageRequest) -> Reply {
    let (run, host): (RunId, HostPattern) = (req.id()?, req.form.required("host")?);
    match runs::allow_host(&req.caller, run.clone(), req.form.required("commandId")?, host.clone()).await {
        Ok(command) => req.done(
            format!("/runs/{run}"),
            format!("{host} is among the allowed hosts of {} from its next attempt on.", command.name),
        ),
        Err(problem) if matches!(problem.code, Code::Forbidden | Code::NotFound) => Err(problem),
        Err(problem) => refused(RunPage::load(&req, req.refusal(problem)?).await?),
    }
}
