//! The names by which files refer to things, and finding things by them.

use super::entries::EntryMembers;
use crate::domain::text::{clip, either};
use crate::manage::prelude::*;
use crate::manage::required;
use crate::store::models::{Connection, Team};

const MAX_SUGGESTED: usize = 12;

pub fn is_same(name: &str, typed: &str) -> bool {
    validate::name("", typed).is_ok_and(|typed| typed.to_lowercase() == name.to_lowercase())
}

fn at_most_one<'a, T>(field: &str, noun: &str, typed: &str, found: Vec<&'a T>) -> Result<Option<&'a T>> {
    match found.as_slice() {
        [] | [_] => Ok(found.first().copied()),
        _ => Err(Code::Conflict.at(
            field,
            format!("more than one {noun} is called {}; rename one in the dashboard", clip(typed, 100)),
        )),
    }
}

/// Finds the one thing that a member names.
pub fn find<'a, T: 'a>(
    field: &str,
    noun: &str,
    typed: &str,
    all: impl Iterator<Item = &'a T>,
    name: impl Fn(&T) -> String,
) -> Result<&'a T> {
    let (found, others): (Vec<&T>, Vec<&T>) = all.partition(|one| is_same(&name(one), typed));
    at_most_one(field, noun, typed, found)?.ok_or_else(|| {
        let known = others.iter().take(MAX_SUGGESTED).map(|other| name(other));
        let known = if others.is_empty() { String::new() } else { format!(", or use {}", either(known)) };
        Code::InvalidRequest
            .at(field, format!("there is no {noun} called {}; add it to the files{known}", clip(typed, 100)))
    })
}

/// An entry's name, and the one that it had before.
#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct EntryName {
    /// What other entries call it.
    pub name: String,
    /// Its old name, so that it is renamed and not made anew.
    renamed_from: Option<String>,
}

impl EntryName {
    pub fn take(members: &mut EntryMembers) -> Result<Self> {
        required("name", members.0.get("name").filter(|name| !name.is_null()))?;
        members.take()
    }

    /// Finds the saved thing that the entry describes, if it exists yet.
    pub fn find_saved<'a, T: 'a>(
        &self,
        noun: &str,
        all: impl Iterator<Item = &'a T> + Clone,
        name: impl Fn(&T) -> &String,
    ) -> Result<Option<&'a T>> {
        let called = |typed: &String| {
            at_most_one("name", noun, typed, all.clone().filter(|one| is_same(name(one), typed)).collect())
        };
        match (called(&self.name)?, &self.renamed_from) {
            (None, Some(before)) => called(before),
            (found, _) => Ok(found),
        }
    }
}

fn find_team<'a>(catalog: &'a Catalog, field: &str, typed: &str) -> Result<&'a Team> {
    find(field, "team", typed, catalog.teams.values(), |team| team.name.clone())
}

/// The team that the member `team` names, if it is given.
pub fn team(catalog: &Catalog, typed: Option<String>) -> Result<Option<&Team>> {
    typed.map(|typed| find_team(catalog, "team", &typed)).transpose()
}

pub fn required_team(catalog: &Catalog, typed: Option<String>) -> Result<&Team> {
    required("team", team(catalog, typed)?)
}

pub fn team_ids(catalog: &Catalog, field: &str, typed: Option<Vec<String>>) -> Result<Vec<TeamId>> {
    let id = |(index, typed): (usize, &String)| {
        Ok(find_team(catalog, &format!("{field}[{index}]"), typed)?.id.clone())
    };
    typed.iter().flatten().enumerate().map(id).collect()
}

pub fn of_team(catalog: &Catalog, id: &TeamId) -> String {
    catalog.teams.get(id).map_or_else(|| id.to_string(), |team| team.name.clone())
}

pub fn of_teams<'a>(catalog: &Catalog, ids: impl IntoIterator<Item = &'a TeamId>) -> Vec<String> {
    let mut names: Vec<String> = ids.into_iter().map(|id| of_team(catalog, id)).collect();
    names.sort();
    names
}

fn address(repository: &Connection) -> String {
    format!("{}/{}", repository.host, repository.vouched_name())
}

pub fn of_repository(catalog: &Catalog, id: &ConnectionId) -> String {
    catalog.connections.get(id).map_or_else(|| id.to_string(), address)
}

/// Finds a repository by its full name, with or without its host before it, or by its URL.
pub fn repository<'a>(
    catalog: &'a Catalog,
    key: &str,
    typed: Option<String>,
) -> Result<Option<&'a Connection>> {
    let Some(typed) = typed else { return Ok(None) };
    let is_url = typed.contains("://") || typed.trim().starts_with("git@");
    let path = match catalog.repository_address(&typed).ok().filter(|_| is_url) {
        Some(address) => format!("{}/{}", address.host, address.full_name),
        None => typed.trim().trim_end_matches('/').trim_end_matches(".git").to_owned(),
    };
    let path = path.as_str();
    let is_meant = |repository: &&Connection| {
        [repository.vouched_name(), &address(repository)].iter().any(|name| name.eq_ignore_ascii_case(path))
    };
    match catalog.connections.values().filter(is_meant).collect::<Vec<_>>().as_slice() {
        [] => find(key, "repository", path, catalog.connections.values(), address).map(Some),
        [at_most_one] => Ok(Some(at_most_one)),
        several => {
            let choices = either(several.iter().map(|repository| address(repository)));
            Err(Code::Conflict.at(key, format!("several hosts have it; write {choices}")))
        }
    }
}
