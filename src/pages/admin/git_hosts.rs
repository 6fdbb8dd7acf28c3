//! Connecting a git host, and importing its repositories.

use crate::domain::git::HostKind;
use crate::manage::git_hosts::{self, GitHostDraft, GitHostView};
use crate::manage::imports::{self, HostRepository, ImportRequest, ImportedRepository, MAX_AT_ONCE};
use crate::manage::teams;
use crate::pages::prelude::*;

pub const KINDS: [(HostKind, &str); 4] = [
    (HostKind::GitHub, "GitHub or GitHub Enterprise Server"),
    (HostKind::GitLab, "GitLab, hosted or self-managed"),
    (HostKind::Gitea, "Gitea"),
    (HostKind::Forgejo, "Forgejo"),
];

#[derive(Template)]
#[template(path = "admin/git_host.html")]
struct GitHostPage {
    shell: Shell,
    saved: Option<GitHostView>,
    form: Form,
}

pub async fn new(req: PageRequest) -> Reply {
    req.actor.require_admin()?;
    let form = Form::from_iter([("url", "https://github.com")]);
    page(GitHostPage { shell: req.shell(Section::Integrations), saved: None, form })
}

pub async fn edit(req: PageRequest) -> Reply {
    let saved = git_hosts::get(&req.caller, req.id()?).await?;
    let mut form = Form::from_iter([("url", saved.url.as_str()), ("kind", saved.kind.as_str())]);
    if saved.api_url != saved.kind.api_url(&saved.url) {
        form.append("apiUrl", &saved.api_url);
    }
    form.append("appId", saved.app_id.clone().unwrap_or_default());
    page(GitHostPage { shell: req.shell(Section::Integrations), saved: Some(saved), form })
}

/// The App's id is rendered into the form, and is a change only together with a key.
fn draft(form: &Form, saved: Option<&GitHostView>) -> Result<GitHostDraft> {
    let is_unchanged = saved.and_then(|saved| saved.app_id.as_deref()) == Some(form.text("appId"));
    let app_id = (!is_unchanged || !form.text("privateKey").is_empty()).then(|| form.text("appId").into());
    Ok(GitHostDraft {
        url: Some(form.text("url").to_owned()),
        kind: form.optional("kind")?,
        api_url: Some(form.text("apiUrl").to_owned()),
        token: form.secret("token"),
        private_key: form.secret("privateKey"),
        app_id,
    })
}

pub async fn create(req: PageRequest) -> Reply {
    req.actor.require_admin()?;
    match async { git_hosts::create(&req.caller, draft(&req.form, None)?).await }.await {
        Ok(host) => req.done(format!("/git-hosts/{}/import", host.id), format!("Connected {}.", host.host)),
        Err(problem) => refuse(&req, None, problem),
    }
}

pub async fn update(req: PageRequest) -> Reply {
    let saved = git_hosts::get(&req.caller, req.id()?).await?;
    let updated =
        async { git_hosts::update(&req.caller, saved.id.clone(), draft(&req.form, Some(&saved))?).await };
    match updated.await {
        Ok(host) => req
            .done("/integrations", format!("Saved {}. Test the connection to see that it works.", host.host)),
        Err(problem) => refuse(&req, Some(saved), problem),
    }
}

fn refuse(req: &PageRequest, saved: Option<GitHostView>, problem: Problem) -> Reply {
    refused(GitHostPage { form: req.refusal(problem)?, shell: req.shell(Section::Integrations), saved })
}

pub async fn disconnect(req: PageRequest) -> Reply {
    let host = git_hosts::get(&req.caller, req.id()?).await?;
    git_hosts::delete(&req.caller, host.id).await?;
    req.done("/integrations", format!("Disconnected {}, and deleted its credential.", host.host))
}

#[derive(Template)]
#[template(path = "admin/import.html")]
struct RepositoryImportPage {
    shell: Shell,
    host: GitHostView,
    /// The host's repositories, or why it listed none.
    offered: Result<Vec<HostRepository>, String>,
    teams: Vec<(TeamId, String)>,
    /// The repositories just registered whose webhook the host refused.
    without_webhook: Vec<ImportedRepository>,
    form: Form,
}

impl RepositoryImportPage {
    async fn load(req: &PageRequest, form: Form) -> Result<Self> {
        let host = git_hosts::get(&req.caller, req.id()?).await?;
        let teams = teams::list(&req.caller, PageOptions::WHOLE).await?.items.into_iter().rev();
        let offered = imports::offered(&req.caller, host.id.clone()).await;
        Ok(Self {
            offered: offered.map_err(|problem| problem.to_string()),
            teams: teams.map(|team| (team.id, team.name)).collect(),
            shell: req.shell(Section::Connections),
            without_webhook: Vec::new(),
            host,
            form,
        })
    }

    /// What the host calls its repositories.
    fn plural(&self) -> &'static str {
        self.host.kind.words().repositories
    }

    fn webhook_help(&self) -> &'static str {
        match self.host.app_id {
            Some(_) => {
                "The host must be able to reach this server. An App that has a webhook of its own needs none."
            }
            None => "The host must be able to reach this server.",
        }
    }

    fn is_chosen(&self, repository: &HostRepository) -> bool {
        self.form.all("repositories").contains(&repository.full_name.as_str())
    }

    fn creates_webhooks(&self) -> bool {
        let is_posted = self.form.problem.is_some();
        if is_posted { self.form.checked("createWebhooks") } else { self.host.app_id.is_none() }
    }
}

/// With one host there is nothing to choose.
pub async fn choose(req: PageRequest) -> Reply {
    match git_hosts::list(&req.caller).await?.as_slice() {
        [] => req.done("/git-hosts/new", "Connect a git host first. Its repositories are listed next."),
        [only] => req.redirect(format!("/git-hosts/{}/import", only.id)),
        _ => req.redirect("/integrations#git-hosts"),
    }
}

pub async fn import_form(req: PageRequest) -> Reply {
    page(RepositoryImportPage::load(&req, Form::default()).await?)
}

pub async fn import(req: PageRequest) -> Reply {
    let (host, form) = (git_hosts::get(&req.caller, req.id()?).await?, &req.form);
    let imported = async {
        let import = ImportRequest {
            team_id: form.required("teamId")?,
            repositories: form.list("repositories"),
            create_webhooks: Some(form.checked("createWebhooks")),
        };
        imports::import(&req.caller, host.id, import).await
    };
    match imported.await {
        Ok(imported) if imported.iter().all(|one| one.webhook_error.is_none()) => {
            let new = imported.iter().filter(|one| one.registered).count();
            let hooks = counted(imported.iter().filter(|one| one.webhook_created).count() as i64, "webhook");
            let noun = if new == 1 { "repository" } else { "repositories" };
            req.done("/connections", format!("Imported {new} {noun}, and created {hooks}."))
        }
        Ok(imported) => {
            let without_webhook = imported.into_iter().filter(|one| one.webhook_error.is_some()).collect();
            page(RepositoryImportPage {
                without_webhook,
                ..RepositoryImportPage::load(&req, Form::default()).await?
            })
        }
        Err(problem) => {
            let problem = if problem.code == Code::HostUnavailable { problem } else { fixable(problem)? };
            refused(RepositoryImportPage::load(&req, form.refused(problem)).await?)
        }
    }
}
