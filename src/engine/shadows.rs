//! The older automations that get an event first, and whether they leave a newer one anything.

use std::collections::BTreeMap;

use super::prelude::*;
use super::{DeliveryTarget, logged_default_branch};
use crate::domain::jira::ProjectKey;
use crate::domain::sources::coverage::{self, Claim};
use crate::domain::sources::{Channel, MatchMode, SourceKind, When};
use crate::policy::grants::Grants;

/// How many of the oldest whens at a place a newer one is compared with.
const MAX_COMPARED: usize = 200;

/// The automations that would take an event before this one, if they selected it. A Jira transition starts one run
/// among all the repositories that hear of its project.
pub fn rivals<'a>(
    catalog: &'a Catalog,
    place: &DeliveryTarget,
    automation: &Automation,
    project: Option<&ProjectKey>,
) -> Result<Vec<&'a Automation>> {
    let hears = |other: &Automation, project: &ProjectKey| {
        let repository = other.connection_id.as_ref().and_then(|id| catalog.connections.get(id));
        let team = catalog.team_of(&other.owner()).filter(|team| team.active);
        other.whens().iter().any(|when| when.source() == SourceKind::JiraTransition)
            && repository.is_some_and(|repository| repository.active)
            && team.is_some()
            && Grants { catalog, team }.project(project).is_ok()
    };
    let mut rivals: Vec<&Automation> = match (place, project) {
        (DeliveryTarget::Repository(_) | DeliveryTarget::Endpoint(_), _) => place.listeners(catalog)?,
        (DeliveryTarget::Tracker(_, None), Some(project)) => {
            catalog.automations.values().filter(|other| hears(other, project)).collect()
        }
        _ => Vec::new(),
    };
    rivals.retain(|other| {
        other.id < automation.id
            && other.is_listening()
            && !other.limits.observes()
            && other.whens().iter().any(|when| when.source().descriptor().acts == MatchMode::FirstMatch)
    });
    Ok(rivals)
}

/// The older automations that between them take every event that this one selects. Empty if any may reach it.
pub fn always_shadowed_by<'a>(
    conn: &mut Conn,
    catalog: &'a Catalog,
    automation: &Automation,
    now: Timestamp,
) -> Result<Vec<&'a Automation>> {
    let whens = || automation.whens().iter().filter(|when| when.source() != SourceKind::Manual);
    let is_contested = |when: &When| when.source().descriptor().acts == MatchMode::FirstMatch;
    if automation.limits.observes() || !whens().all(is_contested) {
        return Ok(Vec::new());
    }
    let (places, mut takers) = (DeliveryTarget::heard_by(catalog, automation), BTreeMap::new());
    for when in whens() {
        let is_heard_at = |place: &&DeliveryTarget| match place {
            DeliveryTarget::Repository(_) => when.source().descriptor().channel == Channel::Repository,
            DeliveryTarget::Tracker(..) => when.source().descriptor().channel == Channel::Tracker,
            DeliveryTarget::Endpoint(_) => place.suits(when),
            DeliveryTarget::Automation(_) => false,
        };
        for place in places.iter().filter(is_heard_at) {
            for project in projects(catalog, automation, when) {
                let rivals = rivals(catalog, place, automation, project.as_ref())?;
                let (owners, older) = claims(&rivals, when, project.as_ref());
                let newer = Claim { when, condition: automation.condition.as_deref() };
                let mut taken = coverage::takers(newer, &older, None);
                if let (None, When::CiFailure(_), DeliveryTarget::Repository(id)) = (&taken, when, place)
                    && !older.is_empty()
                {
                    let default_branch = logged_default_branch(conn, catalog.connection(id)?, now)?;
                    taken = coverage::takers(newer, &older, default_branch.as_deref());
                }
                let Some(taken) = taken else { return Ok(Vec::new()) };
                takers.extend(taken.into_iter().map(|index| (owners[index].id.clone(), owners[index])));
            }
        }
    }
    Ok(takers.into_values().collect())
}

/// Each Jira project whose transitions the when hears, or for another source only `None`.
fn projects(catalog: &Catalog, automation: &Automation, when: &When) -> Vec<Option<ProjectKey>> {
    let When::JiraTransition(filters) = when else { return vec![None] };
    let granted = Grants { catalog, team: catalog.team_of(&automation.owner()) }.projects();
    granted.into_iter().filter(|project| filters.covers(project)).map(Some).collect()
}

/// The rivals' whens that compete with this one, each with its automation.
fn claims<'a>(
    rivals: &[&'a Automation],
    newer: &When,
    project: Option<&ProjectKey>,
) -> (Vec<&'a Automation>, Vec<Claim<'a>>) {
    let is_from_git = newer.source().descriptor().channel == Channel::Repository;
    let mut claims = Vec::new();
    for &rival in rivals {
        // A when for any of the host's events may select the event first, and then its automation shadows nobody.
        let whens =
            rival.whens().iter().take_while(|when| !is_from_git || when.source() != SourceKind::GithubEvent);
        let competes = |when: &&When| match (*when, project) {
            (When::JiraTransition(filters), Some(project)) => filters.covers(project),
            _ => when.source() == newer.source() && when.endpoint() == newer.endpoint(),
        };
        let condition = rival.condition.as_deref();
        claims.extend(whens.filter(competes).map(|when| (rival, Claim { when, condition })));
    }
    claims.into_iter().take(MAX_COMPARED).unzip()
}
