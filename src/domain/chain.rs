//! The chain of runs that led to an occurrence, by which loops are detected.

use serde::{Deserialize, Serialize};

use super::ids::{AutomationId, RunId};

/// Carries a run's id and the server's signature of it, on every call and mail a run sends.
pub const HEADER: &str = "X-Sluicegate-Cause";

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, schemars::JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct ChainLink {
    pub run_id: RunId,
    pub automation_id: AutomationId,
    pub automation_name: String,
    /// Whether the run has gone through a list, and so may rightly cause many others at once.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub has_list: bool,
}

/// Oldest first: the last run is the one that caused the occurrence.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize, schemars::JsonSchema)]
pub struct Chain(pub Vec<ChainLink>);

impl Chain {
    /// "Deploy → Announce".
    pub fn describe(&self) -> String {
        self.0.iter().map(|link| link.automation_name.as_str()).collect::<Vec<_>>().join(" → ")
    }
}
