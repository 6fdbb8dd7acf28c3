//! Triggers and secrets: everything that senders post to.

mod actions;
mod event_form;
mod git_forms;
pub mod kinds;
mod list;
mod rule_form;
mod rules;
mod setup;
mod show;
mod snippet;
mod trigger_form;
mod trigger_options;

pub use self::show::{OVERLAPS, RevealedSecret, reveal};
use super::admin::teams_by_name;
use crate::domain::secret::Secret;
use crate::domain::settings::Setting;
use crate::manage::endpoints::EndpointView;
use crate::manage::settings::{self, SettingScope};
use crate::pages::prelude::*;

/// The most entries that a list to choose from shows.
pub const MAX_CHOICES: usize = 5000;

pub fn routes() -> Vec<Route> {
    vec![
        get("/endpoints", list::list),
        get("/endpoints/new", event_form::new),
        post("/endpoints/new", event_form::create),
        post("/endpoints/switch-on", actions::switch_source_on),
        get("/endpoints/new/app", git_forms::new_app),
        post("/endpoints/new/app", git_forms::create_app),
        get("/triggers/new", trigger_form::new),
        post("/triggers/new", trigger_form::create),
        get("/endpoints/{id}", show::show),
        get("/endpoints/{id}/activity", show::activity),
        get("/endpoints/{id}/edit", actions::edit),
        post("/endpoints/{id}/edit", actions::update),
        get("/endpoints/{id}/rules", rules::list),
        post("/endpoints/{id}/rules", rules::arrange),
        get("/endpoints/{id}/rule", rule_form::open),
        post("/endpoints/{id}/rule", rule_form::submit),
        post("/endpoints/{id}/rotate", actions::rotate),
        post("/endpoints/{id}/previous-secrets/{secret}/end", actions::end_previous_secret),
        post("/endpoints/{id}/enabled", actions::switch),
        post("/endpoints/{id}/limits", actions::limit),
        post("/endpoints/{id}/delete", actions::delete),
        post("/admin/automations/{id}/hook", actions::generate_hook),
    ]
}

pub fn repository_routes() -> Vec<Route> {
    vec![
        get("/connections/new", git_forms::new_repository),
        post("/connections", git_forms::create_repository),
    ]
}

/// The teams that the visitor may add things to, by name.
pub async fn led_teams(req: &PageRequest) -> Result<Vec<(TeamId, String)>> {
    let teams = teams_by_name(req).await?.into_iter().filter(|team| team.can_manage && team.active);
    Ok(teams.map(|team| (team.id, team.name)).collect())
}

/// The team of the endpoint that is being changed, else the one that the form names, else the first.
fn chosen_team(saved: Option<&EndpointView>, teams: &[(TeamId, String)], form: &Form) -> Result<TeamId> {
    let named = teams.iter().find(|(id, _)| id.as_str() == form.text("teamId"));
    let offered = named.or(teams.first()).map(|(id, _)| id.clone());
    let team = saved.and_then(|endpoint| endpoint.team_id.clone()).or(offered);
    team.ok_or_else(|| Code::Forbidden.because("Only an admin or a lead of an active team may add this."))
}

pub async fn is_on(req: &PageRequest, setting: Setting, team_id: Option<TeamId>) -> Result<bool> {
    let scope = SettingScope { team_id, organization_id: None };
    Ok(settings::get(&req.caller, setting, scope).await?.value == true)
}

/// What was typed, or what the field starts with if the form did not have it.
fn typed_or(form: &Form, name: &str, initial: impl ToString) -> String {
    if form.all(name).is_empty() { initial.to_string() } else { form.text(name).to_owned() }
}

/// A secret pasted into the form. Spaces alone are none.
fn pasted_secret(form: &Form) -> Option<Secret> {
    form.secret("secret").filter(|secret| !secret.expose().trim().is_empty())
}
