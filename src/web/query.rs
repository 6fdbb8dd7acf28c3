//! Query strings: the paging that every list takes, and each list's own filters.

use std::collections::BTreeMap;

use serde::de::DeserializeOwned;

use crate::domain::invalid::Invalid;
use crate::domain::problem::{Code, Result};
use crate::domain::text::clip;
use crate::store::ledger::PageOptions;

pub const DEFAULT_LIMIT: usize = 50;
pub const MAX_LIMIT: usize = 500;

/// A blank value, as a form sends for a field left alone, counts as absent.
fn members(query: &str) -> BTreeMap<String, String> {
    let pairs = form_urlencoded::parse(query.as_bytes()).filter(|(_, value)| !value.trim().is_empty());
    pairs.map(|(name, value)| (name.into_owned(), clip(value.trim(), 300))).collect()
}

pub fn filters<T: DeserializeOwned>(query: &str) -> Result<T> {
    let filters = members(query).into_iter().filter(|(name, _)| name != "limit" && name != "cursor");
    let filters = form_urlencoded::Serializer::new(String::new()).extend_pairs(filters).finish();
    // Unlike a reader of JSON, this one takes numbers and switches from text.
    let reader = serde_urlencoded::Deserializer::new(form_urlencoded::parse(filters.as_bytes()));
    Ok(serde_path_to_error::deserialize(reader).map_err(Invalid::from)?)
}

pub fn window(query: &str) -> Result<PageOptions> {
    let members = members(query);
    let member = |name: &str| members.get(name).map(String::as_str);
    let limit = member("limit")
        .map_or(Some(DEFAULT_LIMIT), |limit| limit.parse().ok())
        .filter(|limit| (1..=MAX_LIMIT).contains(limit));
    let limit = limit
        .ok_or_else(|| Code::InvalidRequest.at("limit", format!("must be between 1 and {MAX_LIMIT}")))?;
    Ok(PageOptions { cursor: member("cursor").map(str::to_owned), limit, reach: None })
}
