//! What a command lays open if it is a coding agent, which does as the text that it reads tells it.

use super::CommandConfig;

/// A way in which an agent is not held by its sandbox or its budget.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Exposure {
    NoSandbox,
    Network,
    OwnSecrets,
    Unmetered,
}

impl Exposure {
    pub fn sentence(self) -> &'static str {
        match self {
            Self::NoSandbox => {
                "It runs unsandboxed, so it has the server's whole network and can read its files, the database and \
                 the master key among them."
            }
            Self::Network => {
                "It has the server's whole network, so it can reach your git host, Sluicegate and internal services, \
                 and send what it reads anywhere."
            }
            Self::OwnSecrets => "It holds secrets of its own, and can leak any key among them.",
            Self::Unmetered => {
                "Its model calls are not metered, so it can spend more than it reserves or reports."
            }
        }
    }
}

impl CommandConfig {
    pub fn exposures(&self, has_secrets: bool) -> Vec<Exposure> {
        let reaches_out = self.is_uncontained() || !self.allowed_hosts.is_empty();
        let found = [
            (self.unsandboxed, Exposure::NoSandbox),
            (self.network && !self.unsandboxed, Exposure::Network),
            (has_secrets, Exposure::OwnSecrets),
            (reaches_out && self.model_provider.is_none(), Exposure::Unmetered),
        ];
        found.into_iter().filter_map(|(holds, exposure)| holds.then_some(exposure)).collect()
    }

    /// Whether it is contained, or an admin has accepted that it is not.
    pub fn may_be_agent(&self) -> bool {
        self.trusted_agent || !self.is_uncontained()
    }
}
