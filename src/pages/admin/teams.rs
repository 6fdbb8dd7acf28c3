//! Teams and their members.

use super::settings::SettingGroup;
use super::team::{TeamHeader, TeamTab};
use super::{ROLES, organizations, role_name, settings};
use crate::domain::account::Role;
use crate::manage::organizations::OrganizationView;
use crate::manage::settings::{SettingScope, SettingView, effective};
use crate::manage::teams::{self, MemberView, NewMember, TeamDraft, TeamView};
use crate::pages::listing::Choices;
use crate::pages::prelude::*;

#[derive(Template)]
#[template(path = "admin/teams.html")]
struct TeamsPage {
    shell: Shell,
    organizations: Vec<(OrganizationView, Vec<TeamView>)>,
}

/// Every team that the user may read, in the order of their names.
pub async fn teams_by_name(req: &PageRequest) -> Result<Vec<TeamView>> {
    let mut teams = teams::list(&req.caller, PageOptions::WHOLE).await?.items;
    teams.sort_by_cached_key(|team| team.name.to_lowercase());
    Ok(teams)
}

pub async fn list(req: PageRequest) -> Reply {
    let mut teams = teams_by_name(&req).await?;
    let with_teams = |organization: OrganizationView| {
        let members = teams.extract_if(.., |team| team.organization_id == organization.id).collect();
        (organization, members)
    };
    let organizations = organizations::all(&req).await?.into_iter().map(with_teams).collect();
    page(TeamsPage { shell: req.shell(Section::Teams), organizations })
}

#[derive(Template)]
#[template(path = "admin/team_new.html")]
struct NewTeamPage {
    shell: Shell,
    form: Form,
    organizations: Choices,
}

impl NewTeamPage {
    async fn load(req: &PageRequest, form: Form) -> Result<Self> {
        req.actor.require_admin()?;
        Ok(Self { organizations: organizations::choices(req).await?, shell: req.shell(Section::Teams), form })
    }
}

pub async fn new(req: PageRequest) -> Reply {
    page(NewTeamPage::load(&req, req.form.clone()).await?)
}

fn draft(form: &Form) -> Result<TeamDraft> {
    Ok(TeamDraft {
        name: Some(form.text("name").to_owned()),
        organization_id: form.optional("organizationId")?,
        active: None,
    })
}

fn url(id: &TeamId) -> String {
    TeamTab::Overview.of(id)
}

pub async fn create(req: PageRequest) -> Reply {
    match teams::create(&req.caller, draft(&req.form)?).await {
        Ok(team) => req.done(url(&team.id), format!("Created {}. Add its members next.", team.name)),
        Err(problem) => refused(NewTeamPage::load(&req, req.refusal(problem)?).await?),
    }
}

#[derive(Template)]
#[template(path = "admin/team/overview.html")]
struct TeamPage {
    shell: Shell,
    header: TeamHeader,
    settings: Vec<SettingView>,
    organizations: Choices,
    details: Form,
    member: Form,
}

impl TeamPage {
    /// Whether the server asks before it removes this person, so that the page need not.
    fn is_confirmed_later(&self, person: &MemberView) -> bool {
        let leads = self.header.team.members.iter().filter(|member| member.role == Role::Lead).count();
        person.role == Role::Lead && (leads == 1 || person.email.as_str() == self.shell.email)
    }

    async fn load(req: &PageRequest, wanted: Access) -> Result<Self> {
        let header = TeamHeader::load(req, TeamTab::Overview, wanted).await?;
        let team = &header.team;
        let scope = SettingScope { team_id: Some(team.id.clone()), organization_id: None };
        let mut settings = effective(&req.caller, scope).await?;
        // Grants have a tab of their own.
        settings.retain(|setting| SettingGroup::of(setting.key) != SettingGroup::Grants);
        Ok(Self {
            organizations: organizations::choices(req).await?,
            details: Form::from_iter([
                ("name", team.name.as_str()),
                ("organizationId", team.organization_id.as_str()),
            ]),
            member: Form::default(),
            shell: req.shell(Section::Teams),
            settings,
            header,
        })
    }
}

pub async fn show(req: PageRequest) -> Reply {
    page(TeamPage::load(&req, Access::Read).await?)
}

pub async fn update(req: PageRequest) -> Reply {
    match teams::update(&req.caller, req.id()?, draft(&req.form)?).await {
        Ok(team) => req.done(url(&team.id), format!("Saved {}.", team.name)),
        Err(problem) => refused(TeamPage {
            details: req.refusal(problem)?,
            ..TeamPage::load(&req, Access::Manage).await?
        }),
    }
}

pub async fn switch(req: PageRequest) -> Reply {
    let draft = TeamDraft { active: Some(req.form.checked("active")), ..TeamDraft::default() };
    let team = teams::update(&req.caller, req.id()?, draft).await?;
    let state = if team.active { "active" } else { "inactive" };
    req.done(url(&team.id), format!("{} is now {state}.", team.name))
}

pub async fn put_member(req: PageRequest) -> Reply {
    let (id, form): (TeamId, _) = (req.id()?, &req.form);
    let put = async {
        // The form always sends a role. Adding someone as a member must not demote a lead.
        let role = Some(form.required::<Role>("role")?).filter(|role| *role == Role::Lead);
        let new = NewMember { user_id: None, email: Some(form.required("email")?), role };
        teams::put_member(&req.caller, id.clone(), new).await
    };
    match put.await {
        Ok(member) if member.role.as_str() != form.text("role") => {
            req.done(url(&id), format!("{} is already a lead of this team, and stays one.", member.email))
        }
        Ok(member) => announce_role(&req, &id, &member),
        Err(problem) => {
            refused(TeamPage { member: req.refusal(problem)?, ..TeamPage::load(&req, Access::Manage).await? })
        }
    }
}

fn announce_role(req: &PageRequest, team: &TeamId, member: &MemberView) -> Reply {
    let role = role_name(&member.role).to_lowercase();
    req.done(url(team), format!("{} is now a {role} of this team.", member.email))
}

pub async fn change_role(req: PageRequest) -> Reply {
    let (id, user): (TeamId, UserId) = (req.id()?, req.part("user")?);
    let member = teams::change_role(&req.caller, id.clone(), user, req.form.required("role")?).await?;
    announce_role(&req, &id, &member)
}

pub async fn remove_member(req: PageRequest) -> Reply {
    let (id, user): (TeamId, UserId) = (req.id()?, req.part("user")?);
    teams::remove_member(&req.caller, id.clone(), user.clone()).await?;
    match req.actor.is(&user) {
        true => req.done("/teams", "You have left the team."),
        false => req.done(url(&id), "Removed from the team."),
    }
}
