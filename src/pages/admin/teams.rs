//! Teams and their members.

use askama::Template;

use super::settings::Group;
use super::team::{Frame, Tab};
use super::{ROLES, organizations, role_name, settings};
use crate::domain::account::Role;
use crate::domain::ids::{TeamId, UserId};
use crate::domain::problem::Problem;
use crate::manage::organizations::OrganizationView;
use crate::manage::settings::{SettingScope, SettingView, effective};
use crate::manage::teams::{self, NewMember, TeamDraft, TeamView};
use crate::pages::form::Form;
use crate::pages::listing::Choices;
use crate::pages::shell::{Section, Shell};
use crate::pages::visit::{Reply, Visit, fixable, page, refused};
use crate::policy::permissions::Access;
use crate::store::ledger::Window;

#[derive(Template)]
#[template(path = "admin/teams.html")]
struct TeamsPage {
    shell: Shell,
    organizations: Vec<(OrganizationView, Vec<TeamView>)>,
}

pub async fn list(visit: Visit) -> Reply {
    let mut teams = teams::list(&visit.desk, Window::WHOLE).await?.items;
    teams.sort_by_cached_key(|team| team.name.to_lowercase());
    let with_teams = |organization: OrganizationView| {
        let own = teams.extract_if(.., |team| team.organization_id == organization.id).collect();
        (organization, own)
    };
    let organizations = organizations::all(&visit).await?.into_iter().map(with_teams).collect();
    page(TeamsPage { shell: visit.shell(Section::Teams), organizations })
}

#[derive(Template)]
#[template(path = "admin/team_new.html")]
struct NewTeamPage {
    shell: Shell,
    form: Form,
    organizations: Choices,
}

impl NewTeamPage {
    async fn load(visit: &Visit, form: Form) -> Result<Self, Problem> {
        visit.actor.require_admin()?;
        Ok(Self {
            organizations: organizations::choices(visit).await?,
            shell: visit.shell(Section::Teams),
            form,
        })
    }
}

pub async fn new(visit: Visit) -> Reply {
    page(NewTeamPage::load(&visit, visit.form.clone()).await?)
}

fn draft(form: &Form) -> Result<TeamDraft, Problem> {
    Ok(TeamDraft {
        name: Some(form.text("name").to_owned()),
        organization_id: form.optional("organizationId")?,
        active: None,
    })
}

fn url(id: &TeamId) -> String {
    Tab::Overview.of(id)
}

pub async fn create(visit: Visit) -> Reply {
    match teams::create(&visit.desk, draft(&visit.form)?).await {
        Ok(team) => visit.done(url(&team.id), format!("Created {}. Add its members next.", team.name)),
        Err(problem) => refused(NewTeamPage::load(&visit, visit.form.refused(fixable(problem)?)).await?),
    }
}

#[derive(Template)]
#[template(path = "admin/team/overview.html")]
struct TeamPage {
    shell: Shell,
    frame: Frame,
    settings: Vec<SettingView>,
    organizations: Choices,
    details: Form,
    member: Form,
}

impl TeamPage {
    async fn load(visit: &Visit, wanted: Access) -> Result<Self, Problem> {
        let frame = Frame::load(visit, Tab::Overview, wanted).await?;
        let team = &frame.team;
        let scope = SettingScope { team_id: Some(team.id.clone()), organization_id: None };
        let mut settings = effective(&visit.desk, scope).await?;
        // Those have a tab of their own.
        settings.retain(|setting| Group::of(setting.key) != Group::Grants);
        Ok(Self {
            organizations: organizations::choices(visit).await?,
            details: Form::from_iter([
                ("name", team.name.as_str()),
                ("organizationId", team.organization_id.as_str()),
            ]),
            member: Form::default(),
            shell: visit.shell(Section::Teams),
            settings,
            frame,
        })
    }
}

pub async fn show(visit: Visit) -> Reply {
    page(TeamPage::load(&visit, Access::Read).await?)
}

pub async fn update(visit: Visit) -> Reply {
    match teams::update(&visit.desk, visit.id()?, draft(&visit.form)?).await {
        Ok(team) => visit.done(url(&team.id), format!("Saved {}.", team.name)),
        Err(problem) => refused(TeamPage {
            details: visit.form.refused(fixable(problem)?),
            ..TeamPage::load(&visit, Access::Manage).await?
        }),
    }
}

pub async fn switch(visit: Visit) -> Reply {
    let draft = TeamDraft { active: Some(visit.form.checked("active")), ..TeamDraft::default() };
    let team = teams::update(&visit.desk, visit.id()?, draft).await?;
    visit.done(
        url(&team.id),
        format!("{} is now {}.", team.name, if team.active { "active" } else { "inactive" }),
    )
}

pub async fn put_member(visit: Visit) -> Reply {
    let (id, form): (TeamId, _) = (visit.id()?, &visit.form);
    let put = async {
        let new =
            NewMember { user_id: None, email: Some(form.required("email")?), role: form.required("role")? };
        teams::put_member(&visit.desk, id.clone(), new).await
    };
    match put.await {
        Ok(member) => {
            let role = role_name(&member.role).to_lowercase();
            visit.done(url(&id), format!("{} is now a {role} of this team.", member.email))
        }
        Err(problem) => refused(TeamPage {
            member: form.refused(fixable(problem)?),
            ..TeamPage::load(&visit, Access::Manage).await?
        }),
    }
}

pub async fn remove_member(visit: Visit) -> Reply {
    let (id, user): (TeamId, UserId) = (visit.id()?, visit.part("user")?);
    teams::remove_member(&visit.desk, id.clone(), user.clone()).await?;
    match visit.actor.is(&user) {
        true => visit.done("/teams", "You have left the team."),
        false => visit.done(url(&id), "Removed from the team."),
    }
}
