//! A command as an admin registers it. Teams choose one by name and cannot change what it runs.

mod budget;
mod containment;
mod exposure;
mod limits;

use std::collections::BTreeMap;
use std::path::{Component, PathBuf};

use serde::{Deserialize, Serialize};

pub use self::budget::{BudgetOwner, CommandBudget, MeteredSpend, Shortfall};
pub use self::limits::Limits;
use super::agents::Agent;
use super::condition::Pointer;
use super::hosts::HostPattern;
use super::integration::Provider;
use super::invalid::Invalid;
use super::money::Usd;
use super::placeholder::Text;
use crate::domain::text::is_ascii_word;

/// Stands in a step for the command that the setting `agent.command` names.
pub const AGENT: &str = "$agent";
pub const DEFAULT_TIMEOUT_SECONDS: u32 = 60 * 60;
pub const DEFAULT_OUTPUT_BYTES: u32 = 1024 * 1024;
const MAX_TIMEOUT_SECONDS: u32 = 24 * 60 * 60;
pub const MAX_OUTPUT_BYTES: u32 = 16 * 1024 * 1024;
const MAX_ARGUMENTS: usize = 100;
const MAX_ARGUMENT_BYTES: usize = 20_000;
const MAX_VARIABLES: usize = 50;
const MAX_MOUNTS: usize = 20;

#[derive(Debug, Clone, Serialize, Deserialize, schemars::JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Mount {
    pub path: PathBuf,
    #[serde(default)]
    pub writable: bool,
}

#[derive(Debug, Clone, Serialize, Deserialize, schemars::JsonSchema)]
#[schemars(rename = "Registration")]
#[serde(rename_all = "camelCase")]
pub struct CommandConfig {
    /// Taken literally: no shell reads it, and no sender's text enters it.
    pub argv: Vec<String>,
    /// A coding agent to run through its shipped wrapper. `argv` then holds only options to add.
    #[serde(default)]
    pub agent: Option<Agent>,
    /// Variables other than secrets, which are sealed apart.
    pub env: BTreeMap<String, Text>,
    pub mounts: Vec<Mount>,
    pub network: bool,
    /// The integration whose models it calls through the gateway, which keeps the key and meters the cost.
    #[serde(default)]
    pub model_provider: Option<Provider>,
    /// The hosts that it reaches through the proxy.
    #[serde(default)]
    pub allowed_hosts: Vec<HostPattern>,
    #[serde(default)]
    pub limits: Limits,
    /// Whether it may be the coding agent although it has the whole network or no sandbox, and may verify an agent's
    /// change although it has the whole network or secrets.
    #[serde(default)]
    pub trusted_agent: bool,
    pub timeout_seconds: u32,
    /// How much of its output is kept as the log.
    pub max_output_bytes: u32,
    /// Whether running it twice does no harm, so that it may be tried again without asking anyone.
    pub repeatable: bool,
    pub unsandboxed: bool,
    pub max_cost_usd: Option<Usd>,
    /// Where in its JSON output it says what it cost, in dollars.
    pub cost_pointer: Option<Pointer>,
}

impl CommandConfig {
    pub fn check<'a>(&'a self, secret_names: impl Iterator<Item = &'a String>) -> Result<(), Invalid> {
        let unfit = |argument: &String| argument.len() > MAX_ARGUMENT_BYTES || argument.contains('\0');
        if let Some(agent) = &self.agent {
            agent.check(self.model_provider, &self.argv)?;
        } else if self.argv.first().is_none_or(|program| program.trim().is_empty()) {
            return Err(Invalid::new("argv", "must start with the program to run"));
        }
        if self.argv.len() > MAX_ARGUMENTS || self.argv.iter().any(unfit) {
            let limits =
                format!("{MAX_ARGUMENTS} arguments of at most {MAX_ARGUMENT_BYTES} bytes, without NUL");
            return Err(Invalid::new("argv", format!("must be at most {limits}")));
        }
        let secret_names: Vec<&String> = secret_names.collect();
        let names: Vec<&String> = self.env.keys().chain(secret_names.iter().copied()).collect();
        if names.len() > MAX_VARIABLES {
            return Err(Invalid::new("env", format!("must have at most {MAX_VARIABLES} variables")));
        }
        names.into_iter().try_for_each(|name| check_variable(&format!("env.{name}"), name))?;
        for (name, text) in &self.env {
            if let Some(path) = text.paths().find(|path| matches!(path.root.as_str(), "secrets" | "args")) {
                let hint = "give a secret as a secret variable, and arguments as the step's input";
                return Err(Invalid::new(
                    format!("env.{name}"),
                    format!("cannot read {{{{{path}}}}}; {hint}"),
                ));
            }
        }
        if self.mounts.len() > MAX_MOUNTS {
            return Err(Invalid::new("mounts", format!("must be at most {MAX_MOUNTS}")));
        }
        for (index, Mount { path, .. }) in self.mounts.iter().enumerate() {
            let climbs = path.components().any(|part| part == Component::ParentDir);
            if !path.is_absolute() || path.parent().is_none() || climbs {
                return Err(Invalid::new(
                    format!("mounts[{index}]"),
                    "must be an absolute path below /, without `..`",
                ));
            }
        }
        let within = |field, value, most| {
            let refusal = || Invalid::new(field, format!("must be between 1 and {most}"));
            (1..=most).contains(&value).then_some(()).ok_or_else(refusal)
        };
        within("timeoutSeconds", self.timeout_seconds, MAX_TIMEOUT_SECONDS)?;
        within("maxOutputBytes", self.max_output_bytes, MAX_OUTPUT_BYTES)?;
        self.check_containment(&secret_names)?;
        if self.cost_pointer.is_some() && self.max_cost_usd.is_none() {
            return Err(Invalid::new(
                "maxCostUsd",
                "is required with a costPointer: it is reserved before each run",
            ));
        }
        Ok(())
    }
}

/// The names of environment variables and of team secrets follow one rule.
pub fn check_variable(field: &str, name: &str) -> Result<(), Invalid> {
    let plain = is_ascii_word(name, "_");
    if plain && name.len() <= 64 && name.starts_with(|first: char| !first.is_ascii_digit()) {
        Ok(())
    } else {
        Err(Invalid::new(field, "a name is 1 to 64 letters, digits and `_`, and does not start with a digit"))
    }
}
