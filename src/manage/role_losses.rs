//! Changes that a person must confirm on a page: losing a role of their own, or leaving a team without a lead.
//!
//! They are found by comparing the roles before and after a change, so it does not matter which operation caused them.

use std::collections::BTreeSet;

use super::prelude::*;
use crate::domain::account::Role;
use crate::domain::text::join_list;

fn led_teams<'a>(catalog: &'a Catalog, user: Option<&UserId>) -> BTreeSet<&'a TeamId> {
    let leads = catalog.memberships.iter().filter(|row| row.role == Role::Lead);
    leads.filter(|row| user.is_none_or(|user| row.user_id == *user)).map(|row| &row.team_id).collect()
}

/// The names of the teams that this user, or anyone, led before and does not lead after.
fn lost_teams(before: &Catalog, after: &Catalog, user: Option<&UserId>) -> Option<String> {
    let (led, still_led) = (led_teams(before, user), led_teams(after, user));
    let teams = led.difference(&still_led).filter_map(|id| after.teams.get(*id));
    let names = Vec::from_iter(teams.map(|team| team.name.clone()));
    (!names.is_empty()).then(|| join_list(names, "and"))
}

/// What `user` is asked to agree to, or an empty text if nothing is lost.
pub(super) fn warning(before: &Catalog, after: &Catalog, user: &UserId) -> String {
    let is_admin = |catalog: &Catalog| catalog.users.get(user).is_some_and(|user| user.admin);
    let mut sentences = Vec::new();
    if !after.users.contains_key(user) {
        sentences.push("Your own account will be removed.".to_owned());
    } else if is_admin(before) && !is_admin(after) {
        sentences.push("You will stop being an admin, and only another admin can undo that.".to_owned());
    }
    if let Some(teams) = lost_teams(before, after, Some(user)) {
        let remedy = if is_admin(after) { "" } else { ", and you cannot undo that yourself" };
        sentences.push(format!("You will stop being a lead of {teams}{remedy}."));
    }
    if let Some(teams) = lost_teams(before, after, None) {
        sentences.push(format!("{teams} will have no lead, so only admins can make changes there."));
    }
    sentences.join(" ")
}
