//! What each step of the guided recipe saves. All of it can also be done on the page of the thing itself.

use super::{GUIDE, Stage, address, render};
use crate::domain::built_in::TICKET_TO_MERGE;
use crate::domain::invalid::read;
use crate::domain::repository::RepositoryAddress;
use crate::domain::settings::Setting;
use crate::domain::sources::SourceKind;
use crate::manage::accounts::{self, NewAccount};
use crate::manage::agent::{self, AgentDraft};
use crate::manage::commands::{self, CommandDraft, CommandView};
use crate::manage::connections::{self, ConnectionView};
use crate::manage::git_hosts::{self, GitHostDraft, GitHostView};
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

/// The repository, if its address was pasted in place of the host's.
fn pasted_repository(typed: &str) -> Option<RepositoryAddress> {
    // `owner/repo` alone would be taken for github.com's, which must not get another host's token.
    RepositoryAddress::parse(typed, |_| None)
        .ok()
        .filter(|pasted| typed.to_lowercase().contains(&pasted.host))
}

/// A host that is connected with a token takes the new one, so that one which allows too little can be replaced.
async fn connect(req: &PageRequest) -> Result<GitHostView> {
    let connected = git_hosts::list(&req.caller).await?;
    let typed: String = req.form.required("url")?;
    let pasted = pasted_repository(&typed);
    let url = pasted.as_ref().and_then(|pasted| pasted.url.strip_suffix(&pasted.full_name)).unwrap_or(&typed);
    let name = crate::domain::repository::host(url).ok();
    let earlier =
        connected.into_iter().find(|host| host.app_id.is_none() && Some(&host.host) == name.as_ref());
    let draft = GitHostDraft {
        url: Some(url.to_owned()),
        kind: req.form.optional("kind")?,
        token: req.form.secret("token"),
        ..GitHostDraft::default()
    };
    git_hosts::save_if_accepted(&req.caller, earlier.map(|host| host.id), draft).await
}

pub async fn host(req: PageRequest) -> Reply {
    req.actor.require_admin()?;
    let repository: Option<ConnectionId> = req.form.optional("connectionId")?;
    match (connect(&req).await, repository) {
        (Err(problem), repository) => go_on(&req, Stage::Host, repository, Err(problem)).await,
        (Ok(_), Some(id)) => {
            let hooked = label_guide::ensure_webhook(&req.caller, id.clone()).await;
            go_on(&req, Stage::Repository, Some(id), hooked).await
        }
        (Ok(host), None) => {
            let pasted = pasted_repository(req.form.text("url"));
            let suggested = pasted.map(|pasted| format!("&repository={}", pasted.full_name));
            req.redirect(format!("{GUIDE}?hostId={}{}", host.id, suggested.unwrap_or_default()))
        }
    }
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
        label_guide::require_installed(&req.caller, &draft).await?;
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

/// Registers a line of shell as a sandboxed command of the repository's team.
async fn register_check(req: &PageRequest, repository: &ConnectionView, line: String) -> Result<CommandView> {
    let draft = CommandDraft {
        name: Some(label_guide::name_for_check(&req.caller, repository.id.clone()).await?),
        argv: Some(vec!["/bin/sh".to_owned(), "-c".to_owned(), line]),
        team_ids: Some(vec![repository.team_id.clone()]),
        allowed_hosts: Some(typed_hosts(req.form.text("allowedHosts"))?),
        ..CommandDraft::default()
    };
    commands::create(&req.caller, draft).await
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
        let chosen_check = form.optional::<String>("verifyCommand")?;
        let new_check = match form.optional::<String>("tests")? {
            Some(line) => Some(register_check(&req, &repository, line).await?),
            None => None,
        };
        let check = new_check.as_ref().map(|command| command.name.clone()).or(chosen_check);
        let draft = json!({
            "name": Recipe::LabelToPullRequest.card().title,
            "connectionId": repository.id,
            "source": SourceKind::IssueLabel,
            "filters": { "labels": [label] },
            "templateId": TICKET_TO_MERGE,
            "inputs": check.map_or(json!({}), |name| json!({ "verifyCommand": name })),
        });
        let created = automations::create(&req.caller, read(&draft)?).await;
        // The form is sent again, and would register the same line a second time.
        if let Some(unused) = new_check.filter(|_| created.is_err()) {
            commands::delete(&req.caller, unused.id).await?;
        }
        created.map(drop).map_err(|problem| match problem.field.as_deref() {
            Some("filters.labels") => problem.code.at("label", &problem.message),
            _ => problem,
        })
    };
    let saved = saved.await;
    go_on(&req, Stage::Automation, Some(repository.id), saved).await
}
