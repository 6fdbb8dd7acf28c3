//! The `command` step: one of the commands an admin has registered.

use serde::{Deserialize, Serialize};

use crate::domain::condition::Pointer;
use crate::domain::money::Usd;
use crate::domain::placeholder::Text;

#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
pub struct Command {
    /// A registered name, or `$agent` for the one that the setting `agent.command` names.
    pub command: Text,
    /// Without one it works in its trigger's workspace, else in a directory that lasts as long as the run.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub workspace: Option<Text>,
    /// Reaches the command as the member `input` of its standard input.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub input: Option<Text>,
    /// It can raise what the registered command reserves, never lower it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub max_cost_usd: Option<Usd>,
    /// Used only if the command is registered without a cost.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub cost_pointer: Option<Pointer>,
}
