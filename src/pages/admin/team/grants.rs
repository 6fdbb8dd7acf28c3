//! What an admin has granted a team.

use super::{TeamHeader, TeamTab};
use crate::manage::grants::{self, TeamGrants};
use crate::manage::mailboxes;
use crate::pages::admin::commands;
use crate::pages::prelude::*;
use crate::pages::services;

#[derive(Template)]
#[template(path = "admin/team/grants.html")]
struct GrantsPage {
    shell: Shell,
    header: TeamHeader,
    /// The team's grants, or those that a refused form asked for.
    granted: TeamGrants,
    form: Form,
    /// The commands that an admin may grant, and whether each is unsandboxed.
    commands: Vec<(String, bool)>,
    workspaces: Vec<String>,
    /// The mailboxes granted to the team. Each mailbox's own page changes that.
    mailboxes: Vec<String>,
}

impl GrantsPage {
    async fn load(req: &PageRequest, granted: TeamGrants, form: Form) -> Result<Self> {
        let (mut commands, mut workspaces) = (Vec::new(), Vec::new());
        if req.actor.admin {
            let registered = commands::all(req).await?.into_iter();
            commands.extend(registered.map(|command| (command.name, command.registration.unsandboxed)));
            workspaces.extend(services::workspaces(req).await?.into_iter().map(|workspace| workspace.name));
            // A setting may hold `*`, or a name that no workspace has, and saving must not drop it unasked.
            let others =
                Vec::from_iter(granted.workspaces.iter().filter(|name| !workspaces.contains(name)).cloned());
            workspaces.extend(others);
        }
        let header = TeamHeader::load(req, TeamTab::Grants, Access::Read).await?;
        let mut known = mailboxes::list(&req.caller, PageOptions::WHOLE).await?.items;
        known.retain(|mailbox| mailbox.team_ids.contains(&header.team.id));
        let mailboxes = known.into_iter().map(|mailbox| mailbox.name).collect();
        Ok(Self { shell: req.shell(Section::Teams), header, granted, form, commands, workspaces, mailboxes })
    }
}

pub async fn show(req: PageRequest) -> Reply {
    page(GrantsPage::load(&req, grants::of_team(&req.caller, req.id()?).await?, Form::default()).await?)
}

fn posted_grants(form: &Form) -> TeamGrants {
    TeamGrants {
        commands: form.list("commands"),
        workspaces: form.list("workspaces"),
        channels: form.list("channels"),
        recipients: form.list("recipients"),
        projects: form.list("projects"),
        task_queues: form.list("taskQueues"),
    }
}

pub async fn save(req: PageRequest) -> Reply {
    match grants::set(&req.caller, req.id()?, posted_grants(&req.form)).await {
        Ok(()) => req.done(TeamTab::Grants.of(&req.id()?), "Saved the grants."),
        Err(problem) if !req.actor.admin => Err(problem),
        Err(problem) => {
            refused(GrantsPage::load(&req, posted_grants(&req.form), req.refusal(problem)?).await?)
        }
    }
}
