//! Checks and deserializers that the requests of many operations share.

use serde::Deserializer;
use serde::de::DeserializeOwned;

use super::prelude::*;
use crate::domain::invalid::read;

/// Deserializes a member of an update, where null clears the value and an absent member leaves it as it is.
pub(super) fn present<'de, T: Deserialize<'de>, D: Deserializer<'de>>(
    deserializer: D,
) -> Result<Option<T>, D::Error> {
    T::deserialize(deserializer).map(Some)
}

/// Deserializes null as the default value.
pub(super) fn or_default<'de, T: Deserialize<'de> + Default, D: Deserializer<'de>>(
    deserializer: D,
) -> Result<T, D::Error> {
    Option::deserialize(deserializer).map(Option::unwrap_or_default)
}

pub(super) fn required<T>(field: &str, value: Option<T>) -> Result<T> {
    value.ok_or_else(|| Code::InvalidRequest.at(field, "is required"))
}

/// Refuses a name that one of `others` already has, ignoring case.
pub(super) fn require_unique<'a>(
    noun: &str,
    name: &str,
    mut others: impl Iterator<Item = &'a String>,
) -> Result<()> {
    match others.any(|other| other.to_lowercase() == name.to_lowercase()) {
        true => Err(Code::Conflict.at("name", format!("there is already a {noun} called {name}"))),
        false => Ok(()),
    }
}

/// Refuses a `teamIds` that names an unknown team, and returns the ids sorted and without repeats.
pub(super) fn accept_team_ids(catalog: &Catalog, mut teams: Vec<TeamId>) -> Result<Vec<TeamId>> {
    if let Some(unknown) = teams.iter().find(|team| !catalog.teams.contains_key(team)) {
        return Err(Code::InvalidRequest.at("teamIds", format!("there is no team {unknown}")));
    }
    teams.sort();
    teams.dedup();
    Ok(teams)
}

/// Refuses one more when there are `most` already, as in "A team may have 100 callback endpoints."
pub(super) fn require_room(count: usize, owner: &str, most: usize, things: &str) -> Result<()> {
    if count < most {
        Ok(())
    } else {
        Err(Code::Conflict.because(format!("{owner} may have {most} {things}.")))
    }
}

/// Trims a password or a token, and refuses one that is too long or not one line. A blank one is `None`.
pub(super) fn accept_credential(
    field: &str,
    typed: Option<Secret>,
    max_bytes: usize,
) -> Result<Option<Secret>> {
    match typed.as_ref().map_or("", |secret| secret.expose().trim()) {
        secret if secret.len() > max_bytes || secret.contains(char::is_control) => {
            Err(Code::InvalidRequest.at(field, format!("must be one line of at most {max_bytes} bytes")))
        }
        secret => Ok((!secret.is_empty()).then(|| Secret::new(secret))),
    }
}

/// Takes a member out of a request's object, and reads it.
pub(super) fn take_member<T: DeserializeOwned>(
    object: &mut Map<String, Value>,
    key: &str,
) -> Result<Option<T>> {
    Ok(read(&object.shift_remove(key).unwrap_or_default()).map_err(|invalid| invalid.within(key))?)
}
