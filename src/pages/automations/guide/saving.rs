//! What each step of the guided recipe saves. All of it can also be done on the page of the thing itself.

use heck::ToKebabCase;

use super::{GUIDE, Stage, address, render};
use crate::domain::built_in::TICKET_TO_MERGE;
use crate::domain::invalid::read;
use crate::domain::settings::Setting;
use crate::domain::sources::SourceKind;
use crate::domain::text::clip;
use crate::manage::accounts::{self, NewAccount};
use crate::manage::agent::{self, AgentDraft};
use crate::manage::commands::{self, CommandDraft};
use crate::manage::connections::{self, ConnectionView};
use crate::manage::git_hosts::{self, GitHostDraft};
use crate::manage::imports::{self, ImportRequest};
use crate::manage::settings::{self, SettingDraft};
use crate::manage::teams::{self, NewMember};
use crate::manage::{automations, label_guide};
use crate::pages::admin::agent_fields;
use crate::pages::admin::commands::typed_hosts;
use crate::pages::automations::recipes::Recipe;
use crate::pages::prelude::*;

async fn chosen(req: &PageRequest) -> Result<ConnectionView> {
    connections::get(&req.caller, req.form.required("connectionId")?).await
}

/// Goes on to the next step, or shows this one again with its refusal.
async fn go_on(
    req: &PageRequest,
    stage: Stage,
    repository: Option<ConnectionId>,
    saved: Result<()>,
) -> Reply {
    match saved {
        Ok(()) => req.redirect(repository.as_ref().map_or(GUIDE.to_owned(), address)),
        Err(problem) => {
            let problem = if problem.code == Code::HostUnavailable { problem } else { fixable(problem)? };
            render(req, repository, Some((stage, req.form.refused(problem)))).await
        }
    }
}

/// A host that no repository uses yet takes the new credential, so that a mistyped token can be put right.
pub async fn host(req: PageRequest) -> Reply {
    let (caller, form, connected) = (&req.caller, &req.form, git_hosts::list(&req.caller).await?);
    let repository: Option<ConnectionId> = form.optional("connectionId")?;
    let saved = async {
        let url: String = form.required("url")?;
        let name = crate::domain::repository::origin(&url).ok().map(|(name, _)| name);
        let draft = GitHostDraft {
            url: Some(url),
            kind: form.optional("kind")?,
            token: form.secret("token"),
            ..GitHostDraft::default()
        };
        let host =
            match connected.iter().find(|host| host.repositories == 0 && Some(&host.host) == name.as_ref()) {
                Some(unused) => git_hosts::update(caller, unused.id.clone(), draft).await?,
                None => git_hosts::create(caller, draft).await?,
            };
        let tried = git_hosts::test(caller, host.id.clone()).await?;
        if !tried.ok {
            if connected.iter().all(|earlier| earlier.id != host.id) {
                git_hosts::delete(caller, host.id).await?;
            }
            return Err(Code::HostUnavailable.because(tried.message));
        }
        Ok(())
    };
    if let Err(problem) = saved.await {
        return go_on(&req, Stage::Host, repository, Err(problem)).await;
    }
    let hooked = match repository.clone() {
        Some(id) => label_guide::ensure_webhook(caller, id).await,
        None => Ok(()),
    };
    go_on(&req, Stage::Repository, repository, hooked).await
}

/// The form names a registered repository by its id, or one of the host's by its name.
pub async fn repository(req: PageRequest) -> Reply {
    let (caller, form) = (&req.caller, &req.form);
    let registered = async {
        let name: String = form.required("repository")?;
        if let Ok(id) = name.parse::<ConnectionId>() {
            return Ok(id);
        }
        let import = ImportRequest {
            team_id: form.required("teamId")?,
            repositories: vec![name],
            create_webhooks: Some(false),
        };
        let imported = imports::import(caller, form.required("hostId")?, import).await?.pop();
        imported.map(|one| one.connection_id).ok_or_else(|| Problem::not_found("repository"))
    };
    match registered.await {
        Ok(id) => {
            let hooked = label_guide::ensure_webhook(caller, id.clone()).await;
            go_on(&req, Stage::Repository, Some(id), hooked).await
        }
        Err(problem) => go_on(&req, Stage::Repository, None, Err(problem)).await,
    }
}

pub async fn agent(req: PageRequest) -> Reply {
    req.actor.require_admin()?;
    let repository = chosen(&req).await?;
    if req.form.is_redraw() {
        return render(&req, Some(repository.id), Some((Stage::Agent, req.form.clone()))).await;
    }
    let saved = async {
        let mut teams = agent::find(&req.caller).await?.map(|present| present.team_ids).unwrap_or_default();
        teams.retain(|team| *team != repository.team_id);
        teams.push(repository.team_id.clone());
        let draft = AgentDraft { team_ids: Some(teams), ..agent_fields::read(&req.form)? };
        agent::put(&req.caller, draft).await.map(drop)
    };
    let saved = saved.await;
    go_on(&req, Stage::Agent, Some(repository.id), saved).await
}

pub async fn grant(req: PageRequest) -> Reply {
    req.actor.require_admin()?;
    let repository = chosen(&req).await?;
    let granted = label_guide::grant_agent(&req.caller, repository.team_id).await;
    go_on(&req, Stage::Agent, Some(repository.id), granted).await
}

pub async fn switch(req: PageRequest) -> Reply {
    req.actor.require_admin()?;
    let repository = chosen(&req).await?;
    let on =
        SettingDraft { value: Some(true.into()), team_id: Some(repository.team_id), organization_id: None };
    let saved = settings::put(&req.caller, Setting::IssueLabels, on).await.map(drop);
    go_on(&req, Stage::Switch, Some(repository.id), saved).await
}

/// Being an admin starts no run, so the reader also joins the repository's team.
pub async fn account(req: PageRequest) -> Reply {
    req.actor.require_admin()?;
    let (caller, repository) = (&req.caller, chosen(&req).await?);
    let saved = async {
        let user = caller.user.clone().ok_or_else(|| Problem::not_found("user"))?;
        let login = req.form.required("login")?;
        let account = NewAccount { host: repository.host.clone(), account_id: Value::Null, login };
        accounts::link(caller, user.clone(), account).await?;
        let member = NewMember { user_id: Some(user), email: None, role: None };
        teams::put_member(caller, repository.team_id.clone(), member).await.map(drop)
    };
    let saved = saved.await;
    go_on(&req, Stage::Account, Some(repository.id), saved).await
}

/// Registers a line of shell as a sandboxed command of the repository's team, and returns the command's name.
async fn register_check(req: &PageRequest, repository: &ConnectionView, line: String) -> Result<String> {
    let taken = commands::list(&req.caller, PageOptions::WHOLE).await?.items;
    let stem = clip(&repository.full_name.rsplit('/').next().unwrap_or_default().to_kebab_case(), 40);
    let stem = format!("test-{}", stem.trim_end_matches(|c: char| !c.is_ascii_alphanumeric()));
    let mut names = std::iter::once(stem.clone()).chain((2..).map(|number: u32| format!("{stem}-{number}")));
    let draft = CommandDraft {
        name: names.find(|name| taken.iter().all(|other| !other.name.eq_ignore_ascii_case(name))),
        argv: Some(vec!["/bin/sh".to_owned(), "-c".to_owned(), line]),
        team_ids: Some(vec![repository.team_id.clone()]),
        allowed_hosts: Some(typed_hosts(req.form.text("allowedHosts"))?),
        ..CommandDraft::default()
    };
    Ok(commands::create(&req.caller, draft).await?.name)
}

pub async fn automation(req: PageRequest) -> Reply {
    let (repository, form) = (chosen(&req).await?, &req.form);
    let progress = label_guide::progress(&req.caller, repository.id.clone()).await?;
    let saved = async {
        // A second person may have had the same page open.
        if progress.automation.is_some() {
            return Ok(());
        }
        let label: String = form.required("label")?;
        let check = match form.optional::<String>("tests")? {
            Some(line) => Some(register_check(&req, &repository, line).await?),
            None => form.optional::<String>("verifyCommand")?,
        };
        let draft = json!({
            "name": Recipe::LabelToPullRequest.card().title,
            "connectionId": repository.id,
            "source": SourceKind::IssueLabel,
            "filters": { "labels": [label] },
            "templateId": TICKET_TO_MERGE,
            "inputs": check.map_or(json!({}), |name| json!({ "verifyCommand": name })),
        });
        automations::create(&req.caller, read(&draft)?).await.map(drop)
    };
    let saved = saved.await;
    go_on(&req, Stage::Automation, Some(repository.id), saved).await
}
