//! What models cost.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::money::Usd;

/// Dollars for a million tokens.
#[derive(Debug, Clone, Copy, Serialize, Deserialize, schemars::JsonSchema)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
pub struct Price {
    pub input: Usd,
    pub output: Usd,
    /// Input that is read from the provider's cache. Without a price it costs as much as other input.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub cache_read: Option<Usd>,
    /// Input that is written to the cache for the shortest time. Without a price it costs 1.25 times input.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub cache_write: Option<Usd>,
}

impl Price {
    /// What an integration's own model is taken to cost while it has no price: as much as the dearest in common use.
    pub const ASSUMED: Self = Self {
        input: Usd::from_micros(30_000_000),
        output: Usd::from_micros(180_000_000),
        cache_read: None,
        cache_write: None,
    };
}

/// Prices by the model's exact name. A name that only begins like another may be a far dearer model.
pub type Prices = BTreeMap<String, Price>;
