//! Users, as an admin sees them.

use super::role_name;
use crate::manage::accounts::{self, AccountView, NewAccount};
use crate::manage::git_hosts;
use crate::manage::sso::identities::{self, IdentityView};
use crate::manage::sso::sign_in::provider_name;
use crate::manage::users::{self, NewUser, UserChange, UserView};
use crate::pages::prelude::*;

#[derive(Template)]
#[template(path = "admin/users.html")]
struct UsersPage {
    shell: Shell,
    users: Vec<UserView>,
}

pub async fn list(req: PageRequest) -> Reply {
    let mut users = users::list(&req.caller, PageOptions::WHOLE).await?.items;
    users.sort_by(|a, b| a.email.as_str().cmp(b.email.as_str()));
    page(UsersPage { shell: req.shell(Section::Users), users })
}

#[derive(Template)]
#[template(path = "admin/user_new.html")]
struct NewUserPage {
    shell: Shell,
    form: Form,
    /// The identity provider's name.
    provider: Option<String>,
}

pub async fn new(req: PageRequest) -> Reply {
    req.actor.require_admin()?;
    let provider = provider_name(&req.engine).await?;
    page(NewUserPage { shell: req.shell(Section::Users), form: req.form.clone(), provider })
}

pub async fn create(req: PageRequest) -> Reply {
    req.actor.require_admin()?;
    let (form, provider) = (&req.form, provider_name(&req.engine).await?);
    let created = async {
        let (email, password) = (form.required("email")?, form.repeated_password("password")?);
        let admin = form.checked("admin");
        match provider.is_some() && password.expose().is_empty() {
            true => users::create_for_sso(&req.caller, email, admin).await,
            false => users::create(&req.caller, NewUser { email, password, admin }).await,
        }
    };
    match created.await {
        Ok(user) if user.admin => req.done("/admin/users", format!("Added {} as an admin.", user.email)),
        Ok(user) => req.done(
            "/admin/users",
            format!("Added {}. Add them to a team, under Teams, to give them access.", user.email),
        ),
        Err(problem) => {
            refused(NewUserPage { form: req.refusal(problem)?, shell: req.shell(Section::Users), provider })
        }
    }
}

#[derive(Template)]
#[template(path = "admin/user.html")]
struct UserPage {
    shell: Shell,
    user: UserView,
    is_self: bool,
    identity: Option<IdentityView>,
    accounts: Vec<AccountView>,
    /// The git host that the form for linking an account starts with.
    usual_host: String,
    form: Form,
}

impl UserPage {
    async fn load(req: &PageRequest, form: Form) -> Result<Self> {
        req.actor.require_admin()?;
        let user = users::get(&req.caller, req.id()?).await?;
        let accounts = accounts::list(&req.caller, user.id.clone()).await?;
        let usual_host =
            git_hosts::list(&req.caller).await?.pop().map_or("github.com".to_owned(), |host| host.host);
        Ok(Self {
            identity: identities::of_user(&req.caller, user.id.clone()).await?,
            accounts,
            usual_host,
            shell: req.shell(Section::Users),
            is_self: req.actor.is(&user.id),
            user,
            form,
        })
    }
}

async fn refuse(req: &PageRequest, problem: Problem) -> Reply {
    refused(UserPage::load(req, req.refusal(problem)?).await?)
}

fn url(user: &UserView) -> String {
    format!("/admin/users/{}", user.id)
}

pub async fn show(req: PageRequest) -> Reply {
    page(UserPage::load(&req, Form::default()).await?)
}

pub async fn set_admin(req: PageRequest) -> Reply {
    let change = UserChange { admin: Some(req.form.checked("admin")), password: None };
    match users::update(&req.caller, req.id()?, change).await {
        Ok(user) if user.admin => req.done(url(&user), format!("{} is now an admin.", user.email)),
        Ok(user) if req.actor.is(&user.id) => req.done("/account", "You are no longer an admin."),
        Ok(user) => req.done(url(&user), format!("{} is no longer an admin.", user.email)),
        Err(problem) => refuse(&req, problem).await,
    }
}

pub async fn set_password(req: PageRequest) -> Reply {
    let changed = async {
        let change = UserChange { admin: None, password: Some(req.form.repeated_password("password")?) };
        users::update(&req.caller, req.id()?, change).await
    };
    match changed.await {
        Ok(user) => {
            req.done(url(&user), format!("{} has a new password, and is signed out everywhere.", user.email))
        }
        Err(problem) => refuse(&req, problem).await,
    }
}

pub async fn link(req: PageRequest) -> Reply {
    let text = |name| req.form.text(name).to_owned();
    let new = NewAccount { host: text("host"), account_id: text("accountId").into(), login: text("login") };
    match accounts::link(&req.caller, req.id()?, new).await {
        Ok(linked) => req.done(
            format!("/admin/users/{}", linked.user_id),
            format!("Linked {} on {}.", linked.login, linked.host),
        ),
        Err(problem) => refuse(&req, problem).await,
    }
}

pub async fn unlink(req: PageRequest) -> Reply {
    let user = users::get(&req.caller, req.id()?).await?;
    accounts::unlink(&req.caller, user.id.clone(), req.part("account")?).await?;
    req.done(url(&user), "That account can no longer start runs.")
}

pub async fn remove(req: PageRequest) -> Reply {
    let user = users::get(&req.caller, req.id()?).await?;
    match users::delete(&req.caller, user.id).await {
        Ok(()) => req.done("/admin/users", format!("Removed {}.", user.email)),
        Err(problem) => refuse(&req, problem).await,
    }
}
