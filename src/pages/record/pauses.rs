//! Pausing and resuming, from any page.

use actix_web::HttpResponse;

use crate::manage::pauses::{self, PauseScope};
use crate::manage::teams::TeamView;
use crate::pages::access::next_path;
use crate::pages::admin::teams_by_name;
use crate::pages::prelude::*;

#[derive(Template)]
#[template(path = "record/pause.html", blocks = ["panel"])]
struct PausePage {
    shell: Shell,
    /// Whether the reader may pause everything and it is not yet paused.
    everything: bool,
    /// The teams that the reader may pause and that are not yet paused.
    teams: Vec<TeamView>,
    next: String,
}

fn next(req: &PageRequest) -> &str {
    next_path(&req.form).unwrap_or("/held")
}

pub async fn choose(req: PageRequest) -> Reply {
    let shell = req.shell(Section::Held);
    let is_paused = |team_id| {
        let scope = PauseScope { team_id, automation_id: None };
        shell.status_bar.pauses.iter().any(|pause| pause.scope == scope)
    };
    let mut teams = teams_by_name(&req).await?;
    teams.retain(|team| team.can_manage && team.active && !is_paused(Some(team.id.clone())));
    let view =
        PausePage { everything: shell.admin && !is_paused(None), next: next(&req).to_owned(), teams, shell };
    if req.is_partial() { page(view.as_panel()) } else { page(view) }
}

#[derive(Template)]
#[template(
    source = r#"{% import "layout/pauses.html" as pauses %}{{ pauses::banners(shell) }}"#,
    ext = "html"
)]
struct PauseBanners {
    shell: Shell,
}

/// Answers a live page with its banners, unless it has the right ones.
pub async fn banners(req: PageRequest) -> Reply {
    let mut shell = req.shell(Section::Held);
    if shell.pauses_version() == req.form.text("seen") {
        return Ok(HttpResponse::NoContent().finish());
    }
    shell.here = next(&req).to_owned();
    page(PauseBanners { shell })
}

fn scope(req: &PageRequest) -> Result<PauseScope> {
    Ok(PauseScope {
        team_id: req.form.optional("teamId")?,
        automation_id: req.form.optional("automationId")?,
    })
}

/// The banner on the next page says that it worked.
pub async fn pause(req: PageRequest) -> Reply {
    pauses::pause(&req.caller, scope(&req)?).await?;
    req.redirect(next(&req))
}

pub async fn resume(req: PageRequest) -> Reply {
    pauses::resume(&req.caller, scope(&req)?).await?;
    req.done(next(&req), "Resumed. Held events and stopped runs go on, unless another pause covers them.")
}
