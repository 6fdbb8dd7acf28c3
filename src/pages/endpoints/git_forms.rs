//! An admin's two ways to hear a git host: one repository's webhook, or an App's.

use super::{led_teams, pasted_secret, show};
use crate::manage::app_secrets::{self, NewAppSecret};
use crate::manage::connections::{self, NewConnection};
use crate::pages::prelude::*;

#[derive(Template)]
#[template(path = "endpoints/new_repository.html")]
struct NewRepositoryPage<'a> {
    shell: Shell,
    form: &'a Form,
    teams: Vec<(TeamId, String)>,
}

#[derive(Template)]
#[template(path = "endpoints/new_app.html")]
struct NewAppSecretPage<'a> {
    shell: Shell,
    form: &'a Form,
}

async fn repository_form(req: &PageRequest, form: &Form) -> Reply {
    req.actor.require_admin()?;
    let teams = led_teams(req).await?;
    in_place::with_form(req, form, NewRepositoryPage { shell: req.shell(Section::Connections), form, teams })
}

pub async fn new_repository(req: PageRequest) -> Reply {
    repository_form(&req, &Form::from_iter([("teamId", req.form.text("teamId"))])).await
}

pub async fn create_repository(req: PageRequest) -> Reply {
    let form = &req.form;
    let created = async {
        let new = NewConnection {
            team_id: form.required("teamId")?,
            url: form.text("url").to_owned(),
            secret: pasted_secret(form),
        };
        connections::create(&req.caller, new).await
    };
    match created.await {
        Ok(issued) => show::issued(&req, issued.item.endpoint_id, issued.secret).await,
        Err(problem) => repository_form(&req, &req.refusal(problem)?).await,
    }
}

fn app_form(req: &PageRequest, form: &Form) -> Reply {
    req.actor.require_admin()?;
    in_place::with_form(req, form, NewAppSecretPage { shell: req.shell(Section::Endpoints), form })
}

pub async fn new_app(req: PageRequest) -> Reply {
    app_form(&req, &Form::from_iter([("host", "github.com")]))
}

pub async fn create_app(req: PageRequest) -> Reply {
    let new = NewAppSecret { host: req.form.text("host").to_owned(), secret: pasted_secret(&req.form) };
    match app_secrets::create(&req.caller, new).await {
        Ok(issued) => show::issued(&req, issued.item.id, issued.secret).await,
        Err(problem) => app_form(&req, &req.refusal(problem)?),
    }
}
