//! A Jira filter that is polled: for issues it has not returned before, or not in the status they are in now.

use super::jira::{self, Facts};
use super::prelude::*;
use crate::domain::jira::Status;
use crate::domain::jira::jql::Jql;

#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Filters {
    /// As it was typed.
    jql: String,
}

impl Filters {
    pub fn jql(&self) -> Result<Jql, Invalid> {
        self.jql.parse().map_err(|message| Invalid::new("jql", message))
    }
}

const fn query(help: &'static str, initial: &'static str) -> Field {
    Field::new("jql", "JQL", FieldKind::Query).initial(initial).help(help)
}

const NEW_ISSUES: &[Field] = &[query(
    "Or filter = <id> for a saved one. It reaches only the projects that the team is granted. Issues that match already start nothing.",
    "labels = agent",
)];

const STATUS_CHANGES: &[Field] = &[query(
    "Name the statuses that should start work. It reaches only the projects that the team is granted. An issue that matches already starts nothing until it moves.",
    "status = \"Ready for Dev\"",
)];

pub struct JiraFilter<const BY_STATUS: bool>;

impl<const BY_STATUS: bool> JiraFilter<BY_STATUS> {
    /// The status, if it is what makes the occurrence one of its own.
    fn status(facts: &Facts) -> Option<&Status> {
        facts.status().filter(|_| BY_STATUS)
    }
}

impl<const BY_STATUS: bool> Source for JiraFilter<BY_STATUS> {
    type Filters = Filters;
    type Facts = Facts;

    const DESCRIPTOR: Descriptor = Descriptor {
        switch: Some(Setting::JiraPolling),
        limits: Limits::CAUTIOUS,
        filters: if BY_STATUS { STATUS_CHANGES } else { NEW_ISSUES },
        ..jira::descriptor(if BY_STATUS { "Jira status change" } else { "New Jira issue" })
    };

    fn tidy(filters: &mut Filters) -> Result<(), Invalid> {
        filters.jql = filters.jql.trim().replace("\r\n", "\n");
        filters.jql().map(drop)
    }

    fn describe(filters: &Filters, _origin: &str) -> String {
        let jql = clip(filters.jql().as_ref().map_or(&filters.jql, |jql| jql.as_str()), 120);
        if BY_STATUS {
            format!("a Jira issue matches “{jql}” in a new status")
        } else {
            format!("a new Jira issue matches “{jql}”")
        }
    }

    fn samples(_filters: &Filters) -> Vec<(Facts, Value)> {
        Facts::sample(None, "Ready for Dev".parse().ok())
    }

    fn keys(facts: &Facts) -> OccurrenceKeys {
        facts.keys(Self::status(facts))
    }

    fn summary(facts: &Facts) -> String {
        match Self::status(facts) {
            Some(status) => format!("{} is in {status}", facts.key),
            None => format!("{} is new", facts.key),
        }
    }

    fn placeholder_keys(facts: &Facts, _payload: &Value) -> Inputs {
        let mut slots = facts.placeholder_keys();
        slots.retain(|key, _| !matches!(key.as_str(), "fromStatus" | "actor"));
        slots
    }

    fn run_request(_filters: &Filters, facts: &Facts, payload: &Value) -> RunRequest {
        let status = Self::status(facts);
        let branch_suffix = status.map(|status| format!("-{}", status.digest())).unwrap_or_default();
        RunRequest { branch_suffix, ..facts.run_request(status, payload) }
    }
}
