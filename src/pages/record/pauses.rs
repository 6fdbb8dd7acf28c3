//! Pausing and resuming, from any page.

use askama::Template;

use crate::domain::problem::Problem;
use crate::manage::pauses::{self, PauseScope};
use crate::manage::teams::{self, TeamView};
use crate::pages::access::next_path;
use crate::pages::shell::{Section, Shell};
use crate::pages::visit::{Reply, Visit, page};
use crate::store::ledger::Window;

#[derive(Template)]
#[template(path = "record/pause.html", blocks = ["panel"])]
struct PausePage {
    shell: Shell,
    /// Whether the reader may pause everything, and nobody has.
    everything: bool,
    /// Those the reader may pause, and nobody has.
    teams: Vec<TeamView>,
    next: String,
}

fn next(visit: &Visit) -> &str {
    next_path(&visit.form).unwrap_or("/held")
}

pub async fn choose(visit: Visit) -> Reply {
    let shell = visit.shell(Section::Held);
    let is_paused = |team_id| {
        let scope = PauseScope { team_id, automation_id: None };
        shell.glance.pauses.iter().any(|pause| pause.scope == scope)
    };
    let mut teams = teams::list(&visit.desk, Window::WHOLE).await?.items;
    teams.retain(|team| team.can_manage && team.active && !is_paused(Some(team.id.clone())));
    teams.sort_by_cached_key(|team| team.name.to_lowercase());
    let shown = PausePage {
        everything: shell.admin && !is_paused(None),
        next: next(&visit).to_owned(),
        teams,
        shell,
    };
    if visit.is_partial() { page(shown.as_panel()) } else { page(shown) }
}

fn scope(visit: &Visit) -> Result<PauseScope, Problem> {
    Ok(PauseScope {
        team_id: visit.form.optional("teamId")?,
        automation_id: visit.form.optional("automationId")?,
    })
}

/// The banner on the next page says that it worked.
pub async fn pause(visit: Visit) -> Reply {
    pauses::pause(&visit.desk, scope(&visit)?).await?;
    visit.redirect(next(&visit))
}

pub async fn resume(visit: Visit) -> Reply {
    pauses::resume(&visit.desk, scope(&visit)?).await?;
    visit.done(next(&visit), "Resumed. Held events and stopped runs go on, unless another pause covers them.")
}
