//! The members of a thing that an entry changed, under the names that people know them by.

use serde::Serialize;
use serde_json::{Map, Value};

use super::values::{NONE, Wording, is_nothing, key_in_words};
use super::{AuditDetail, Names, REPLACED_SECRET};
use crate::domain::text::clip;

const MAX_VALUE_CHARS: usize = 2000;

/// Members that nobody sets: ids, times of saving, counts, and copies of what another entry is about.
const BOOKKEEPING: &str = "id revision createdAt updatedAt spentUsd teamName organizationName members automations \
    triggers repositories ownerKey endpointId automationId userId accountId subject webhookUrl redirectUri \
    hostConnected connected isDefault rateIsDefault sizeIsDefault holding previousSecretUntil previousSecrets \
    warnings retired";

/// One member that changed, in words. A side on which it had no value is "none".
#[derive(Debug, Clone, PartialEq, Eq, Serialize, schemars::JsonSchema)]
#[schemars(rename = "AuditChange")]
pub struct Change {
    pub label: String,
    pub before: String,
    pub after: String,
}

impl Change {
    /// The change as part of a sentence, with each side cut to `most` characters.
    pub(super) fn sides(&self, most: usize) -> String {
        format!("from {} to {}", clip(&self.before, most), clip(&self.after, most))
    }

    /// Its only side, if the thing was made or removed.
    pub fn value(&self) -> &str {
        if self.after == NONE { &self.before } else { &self.after }
    }
}

pub(super) fn is_shown(key: &str) -> bool {
    !BOOKKEEPING.split_whitespace().any(|hidden| hidden == key)
}

fn member(key: &str) -> (String, Wording) {
    use Wording::*;
    let (label, wording) = match key {
        "name" | "description" | "prompt" => (key, Quoted),
        "enabled" | "active" => ("switch", Plain),
        "when" => ("events", Whens),
        "condition" => (key, Condition),
        "inputs" => (key, Pairs),
        "env" => ("environment", Pairs),
        "templateId" => ("template", Quoted),
        "connectionId" => ("repository", Plain),
        "targetConnectionId" => ("repository to act on", Plain),
        "teamIds" => ("granted teams", Plain),
        "rules" => (key, Rules),
        "teams" => ("roles", Roles),
        "sharedWith" => ("teams it is shared with", Named),
        "cooldownMinutes" => ("cooldown", Minutes),
        "maxRunsPerDay" => ("daily cap", Plain),
        "oneAtATime" => ("rule of one run at a time", Plain),
        "whenLimited" => ("handling of limited events", Plain),
        "refuseAtQuota" => ("refusal of senders at a full quota", Plain),
        "debounceSeconds" => ("quiet period", Seconds),
        "batchSeconds" => ("time for which a batch gathers", Seconds),
        "batchBy" => ("grouping of batches", Plain),
        "batchMaxEvents" => ("most events in a batch", Plain),
        "disableAfterFailures" => ("number of failures that switch it off", Plain),
        "expectEveryMinutes" => ("longest expected silence", Minutes),
        "monthlyBudgetUsd" => ("monthly budget", Dollars),
        "maxCostUsd" => ("highest cost", Dollars),
        "wallClockMinutes" => ("working time of a run", Minutes),
        "toolCalls" => ("tool calls of a run", Plain),
        "rowsTouched" => ("rows that a run may touch", Plain),
        "externalWrites" => ("external writes of a run", Plain),
        "documentWrites" => ("permission to write documents", Plain),
        "argv" => ("command line", CommandLine),
        "network" => ("network access", Plain),
        "allowedHosts" => ("allowed hosts", Plain),
        "trustedAgent" => ("trust as a coding agent", Plain),
        "memoryMb" => ("memory limit", Megabytes),
        "processes" => ("limit on processes", Plain),
        "diskMb" => ("disk limit", Megabytes),
        "unsandboxed" => ("exemption from the sandbox", Plain),
        "repeatable" => ("permission to repeat it", Plain),
        "secretNames" => ("secrets", Plain),
        "timeoutSeconds" => ("time limit", Seconds),
        "maxOutputBytes" => ("largest output", Bytes),
        "maxBodyBytes" => ("largest body", Bytes),
        "ratePerMinute" => ("calls allowed in a minute", Plain),
        "allowGet" => ("taking of events by GET", Plain),
        "keepBodies" => ("keeping of bodies", Plain),
        "signed" | "hasSecret" => ("use of a secret", Plain),
        "signatureRequired" => ("need for a signature", Plain),
        "maxConcurrentJobs" => ("quota of unfinished runs", Plain),
        "acceptTemplateWebhookLaunches" => ("use by template webhooks", Plain),
        "admin" => ("admin role", Plain),
        "url" | "baseUrl" => ("address", Plain),
        "api" => ("API", Plain),
        "apiUrl" => ("API address", Plain),
        "appId" => ("App", Plain),
        "from" => ("sender", Plain),
        _ => return (key_in_words(key), Plain),
    };
    (label.to_owned(), wording)
}

/// The entries of a list that the other list does not have in the same place.
fn differing_entries(list: &Value, other: &Value) -> Value {
    let entries = list.as_array().into_iter().flatten().enumerate();
    entries.filter(|(index, entry)| other[*index] != **entry).map(|(_, entry)| entry.clone()).collect()
}

fn compare(
    before: &Map<String, Value>,
    after: &Map<String, Value>,
    names: &Names,
    changes: &mut Vec<Change>,
) {
    let keys = after.keys().chain(before.keys().filter(|key| !after.contains_key(*key)));
    for key in keys.filter(|key| is_shown(key)) {
        let [old, new] = [before, after].map(|side| side.get(key).unwrap_or(&Value::Null));
        if old == new || (is_nothing(old) && is_nothing(new)) {
            continue;
        }
        if key == REPLACED_SECRET {
            changes.push(Change {
                label: "secret".into(),
                before: "the old one".into(),
                after: "a new one".into(),
            });
            continue;
        }
        if key == "runBudget" || key == "limits" {
            let [old, new] = [old, new].map(|side| side.as_object().cloned().unwrap_or_default());
            compare(&old, &new, names, changes);
            continue;
        }
        let (label, wording) = member(key);
        // The words for a when or a rule leave out some of its members, which may be all that changed.
        let hides_it = matches!(wording, Wording::Whens | Wording::Rules)
            && wording.of(old, names) == wording.of(new, names);
        let said = |side: &Value, other: &Value| match hides_it {
            true => Wording::Plain.of(&differing_entries(side, other), names),
            false => wording.of(side, names),
        };
        let [before, after] = [said(old, new), said(new, old)].map(|side| clip(&side, MAX_VALUE_CHARS));
        if before != NONE || after != NONE {
            changes.push(Change { label, before, after });
        }
    }
}

impl AuditDetail {
    pub(super) fn changes(&self) -> Vec<Change> {
        let mut changes = Vec::new();
        compare(&self.before, &self.after, &self.names, &mut changes);
        changes
    }
}
