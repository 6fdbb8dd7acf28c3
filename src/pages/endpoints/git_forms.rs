//! An admin's two ways to hear a git host: one repository's webhook, or an App's.

use askama::Template;

use super::{led_teams, pasted_secret, show};
use crate::domain::ids::TeamId;
use crate::manage::app_secrets::{self, NewAppSecret};
use crate::manage::connections::{self, NewConnection};
use crate::pages::form::Form;
use crate::pages::in_place;
use crate::pages::shell::{Section, Shell};
use crate::pages::visit::{Reply, Visit, fixable};

#[derive(Template)]
#[template(path = "endpoints/new_repository.html")]
struct RepositoryPage<'a> {
    shell: Shell,
    form: &'a Form,
    teams: Vec<(TeamId, String)>,
}

#[derive(Template)]
#[template(path = "endpoints/new_app.html")]
struct AppPage<'a> {
    shell: Shell,
    form: &'a Form,
}

async fn repository_form(visit: &Visit, form: &Form) -> Reply {
    visit.actor.require_admin()?;
    let teams = led_teams(visit).await?;
    in_place::with_form(visit, form, RepositoryPage { shell: visit.shell(Section::Connections), form, teams })
}

pub async fn new_repository(visit: Visit) -> Reply {
    repository_form(&visit, &Form::from_iter([("teamId", visit.form.text("teamId"))])).await
}

pub async fn create_repository(visit: Visit) -> Reply {
    let form = &visit.form;
    let created = async {
        let new = NewConnection {
            team_id: form.required("teamId")?,
            url: form.text("url").to_owned(),
            secret: pasted_secret(form),
        };
        connections::create(&visit.desk, new).await
    };
    match created.await {
        Ok(issued) => show::issued(&visit, issued.item.endpoint_id, issued.secret).await,
        Err(problem) => repository_form(&visit, &form.refused(fixable(problem)?)).await,
    }
}

fn app_form(visit: &Visit, form: &Form) -> Reply {
    visit.actor.require_admin()?;
    in_place::with_form(visit, form, AppPage { shell: visit.shell(Section::Endpoints), form })
}

pub async fn new_app(visit: Visit) -> Reply {
    app_form(&visit, &Form::from_iter([("host", "github.com")]))
}

pub async fn create_app(visit: Visit) -> Reply {
    let new = NewAppSecret { host: visit.form.text("host").to_owned(), secret: pasted_secret(&visit.form) };
    match app_secrets::create(&visit.desk, new).await {
        Ok(issued) => show::issued(&visit, issued.item.id, issued.secret).await,
        Err(problem) => app_form(&visit, &visit.form.refused(fixable(problem)?)),
    }
}
