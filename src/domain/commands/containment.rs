//! The members that say what a command can reach, which must agree with each other.

use super::{CommandConfig, Limits};
use crate::domain::hosts::MAX_HOSTS;
use crate::domain::integration::Provider;
use crate::domain::invalid::Invalid;
use crate::domain::money::Usd;

/// Programs read these in upper or lower case.
const PROXY_VARIABLES: [&str; 4] = ["HTTP_PROXY", "HTTPS_PROXY", "ALL_PROXY", "NO_PROXY"];

/// The variables that the gateway sets, and those that a provider's clients would use in their place.
fn gateway_variables(provider: Provider) -> &'static [&'static str] {
    match provider {
        Provider::Anthropic => {
            &["ANTHROPIC_BASE_URL", "ANTHROPIC_API_KEY", "ANTHROPIC_AUTH_TOKEN", "CLAUDE_CODE_OAUTH_TOKEN"]
        }
        Provider::OpenAi => &["OPENAI_BASE_URL", "OPENAI_API_KEY", "OPENAI_API_BASE", "CODEX_API_KEY"],
    }
}

impl CommandConfig {
    /// Whether it has the server's whole network, because it was granted that or has no sandbox.
    pub fn is_uncontained(&self) -> bool {
        self.network || self.unsandboxed
    }

    /// Whether it can affect nothing but its working directory and the bill of its model.
    pub fn reaches_only_its_model(&self) -> bool {
        !self.is_uncontained()
            && self.allowed_hosts.is_empty()
            && self.mounts.iter().all(|mount| !mount.writable)
    }

    /// Refuses members that contradict each other, or that would do nothing.
    pub(super) fn check_containment(&self, secret_names: &[&String]) -> Result<(), Invalid> {
        let (is_metered, has_hosts) = (self.model_provider.is_some(), !self.allowed_hosts.is_empty());
        let conflicts = [
            (
                is_metered && self.unsandboxed,
                "modelProvider",
                "needs the sandbox, since an unsandboxed command can read the real key; turn unsandboxed off",
            ),
            (
                is_metered && self.max_cost_usd.is_none_or(|most| most <= Usd::default()),
                "maxCostUsd",
                "must be above zero with a modelProvider: it is the most that the command can spend",
            ),
            (
                is_metered && self.cost_pointer.is_some(),
                "costPointer",
                "must be removed: with a modelProvider the cost is metered, and what the command reports is not used",
            ),
            (
                has_hosts && self.unsandboxed,
                "allowedHosts",
                "would restrict nothing, since an unsandboxed command reaches every host; turn unsandboxed off",
            ),
            (
                has_hosts && self.network,
                "allowedHosts",
                "would restrict nothing, since with network the command reaches every host; turn network off",
            ),
            (
                self.unsandboxed && self.limits != Limits::default(),
                "limits",
                "bind only a sandboxed command; remove them, or turn unsandboxed off",
            ),
        ];
        if let Some((_, field, message)) = conflicts.into_iter().find(|(holds, ..)| *holds) {
            return Err(Invalid::new(field, message));
        }
        if self.allowed_hosts.len() > MAX_HOSTS {
            return Err(Invalid::new("allowedHosts", format!("must be at most {MAX_HOSTS}")));
        }
        self.limits.check()?;
        let secrets = secret_names.iter().map(|name| ("secrets", *name));
        let mut variables = secrets.chain(self.env.keys().map(|name| ("env", name)));
        variables.try_for_each(|(list, name)| match self.collision(name) {
            Some(reason) => Err(Invalid::new(format!("{list}.{name}"), format!("must be removed: {reason}"))),
            None => Ok(()),
        })
    }

    /// Why the command cannot have a variable of this name.
    fn collision(&self, name: &str) -> Option<&'static str> {
        let is_among = |names: &[&str]| names.iter().any(|taken| taken.eq_ignore_ascii_case(name));
        if self.model_provider.is_some_and(|provider| is_among(gateway_variables(provider))) {
            Some(
                "with a modelProvider the gateway gives the address and a token, and the real key stays outside",
            )
        } else if !self.allowed_hosts.is_empty() && is_among(&PROXY_VARIABLES) {
            Some("with allowedHosts the proxy variables are set for the command")
        } else {
            None
        }
    }
}
