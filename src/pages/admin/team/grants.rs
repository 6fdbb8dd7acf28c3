//! What an admin has granted a team.

use askama::Template;

use super::{Frame, Tab};
use crate::domain::problem::Problem;
use crate::manage::grants::{self, Granted};
use crate::manage::mailboxes;
use crate::pages::admin::commands;
use crate::pages::form::Form;
use crate::pages::request::{PageRequest, Reply, fixable, page, refused};
use crate::pages::services;
use crate::pages::shell::{Section, Shell};
use crate::policy::permissions::Access;
use crate::store::ledger::Window;

#[derive(Template)]
#[template(path = "admin/team/grants.html")]
struct GrantsPage {
    shell: Shell,
    frame: Frame,
    /// What holds, or what a refused form asked for.
    granted: Granted,
    form: Form,
    /// What an admin may choose from, and whether each is unsandboxed.
    commands: Vec<(String, bool)>,
    workspaces: Vec<String>,
    /// Those it is granted, which is done on each mailbox.
    mailboxes: Vec<String>,
}

impl GrantsPage {
    async fn load(req: &PageRequest, granted: Granted, form: Form) -> Result<Self, Problem> {
        let (mut commands, mut workspaces) = (Vec::new(), Vec::new());
        if req.actor.admin {
            commands.extend(
                commands::all(req).await?.into_iter().map(|own| (own.name, own.registration.unsandboxed)),
            );
            workspaces.extend(services::workspaces(req).await?.into_iter().map(|own| own.name));
            // A setting may hold `*`, or a name that no workspace has, and saving must not drop it unasked.
            let others =
                Vec::from_iter(granted.workspaces.iter().filter(|name| !workspaces.contains(name)).cloned());
            workspaces.extend(others);
        }
        let frame = Frame::load(req, Tab::Grants, Access::Read).await?;
        let (team, known) = (req.id()?, mailboxes::list(&req.caller, Window::WHOLE).await?.items);
        let mailboxes =
            known.into_iter().filter(|own| own.team_ids.contains(&team)).map(|own| own.name).collect();
        Ok(Self { shell: req.shell(Section::Teams), frame, granted, form, commands, workspaces, mailboxes })
    }
}

pub async fn show(req: PageRequest) -> Reply {
    page(GrantsPage::load(&req, grants::of_team(&req.caller, req.id()?).await?, Form::default()).await?)
}

fn asked(form: &Form) -> Granted {
    Granted {
        commands: form.list("commands"),
        workspaces: form.list("workspaces"),
        channels: form.list("channels"),
        recipients: form.list("recipients"),
        projects: form.list("projects"),
        task_queues: form.list("taskQueues"),
    }
}

pub async fn save(req: PageRequest) -> Reply {
    match grants::set(&req.caller, req.id()?, asked(&req.form)).await {
        Ok(()) => req.done(Tab::Grants.of(&req.id()?), "Saved the grants."),
        Err(problem) if !req.actor.admin => Err(problem),
        Err(problem) => {
            refused(GrantsPage::load(&req, asked(&req.form), req.form.refused(fixable(problem)?)).await?)
        }
    }
}
