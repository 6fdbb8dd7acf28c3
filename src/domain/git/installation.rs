//! A GitHub App's installation on a repository: what retires it, and what brings it back.

use serde::{Deserialize, Serialize};

use crate::domain::string_enum::string_enum;
use crate::domain::time::Timestamp;

string_enum! {
    /// Why the App can no longer reach a repository. The words complete "The repository is inactive, because …".
    Retirement with in_words -> &'static str {
        Deleted = "INSTALLATION_DELETED" => "the GitHub App was uninstalled",
        Suspended = "INSTALLATION_SUSPENDED" => "the GitHub App's installation was suspended",
        Removed = "REMOVED_FROM_INSTALLATION" => "it was removed from the GitHub App's installation",
    }
}

impl Retirement {
    /// What a person does on GitHub to undo it.
    pub fn remedy(self) -> &'static str {
        match self {
            Self::Deleted => "Install the App again on GitHub",
            Self::Suspended => "Unsuspend the installation on GitHub",
            Self::Removed => "Add the repository to the installation on GitHub",
        }
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum InstallationDeed {
    Installed,
    /// Repositories were added to it.
    Added,
    Unsuspended,
    Retired(Retirement),
}

/// What one delivery says has happened to an installation.
#[derive(Debug, Clone)]
pub struct InstallationChange {
    pub id: i64,
    /// When the installation last changed, by GitHub's clock.
    pub at: Option<Timestamp>,
    pub deed: InstallationDeed,
    /// Set if it concerns every repository that the App has of this account.
    pub account: Option<String>,
    /// The id and the full name of each repository that it lists.
    pub listed: Vec<(Option<i64>, String)>,
}

/// What was last heard of the installation that a repository is in.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub struct Installation {
    pub id: i64,
    pub at: Option<Timestamp>,
    /// Set while the repository is inactive for this reason, and not because a person switched it off.
    pub retired: Option<Retirement>,
}

impl InstallationChange {
    /// What is known of a repository's installation after this, and whether the repository is then active. `None` if
    /// the change is older than what is known, as a delivery that is sent again late may be.
    pub fn apply(&self, known: Option<Installation>, active: bool) -> Option<(Installation, bool)> {
        // A later installation has a higher id.
        let is_newer = |known: Installation| {
            known.id > self.id || (known.id == self.id && self.at.is_some() && known.at > self.at)
        };
        if known.is_some_and(is_newer) {
            return None;
        }
        let was = known.and_then(|known| known.retired);
        let is_on_otherwise = active || was.is_some();
        let retired = match (self.deed, was) {
            // Suspending and unsuspending are about the repositories that are still in the installation.
            (
                InstallationDeed::Unsuspended | InstallationDeed::Retired(Retirement::Suspended),
                Some(Retirement::Removed),
            ) => was,
            (InstallationDeed::Added, Some(Retirement::Suspended)) => was,
            (InstallationDeed::Retired(cause), _) => is_on_otherwise.then_some(cause),
            (InstallationDeed::Installed | InstallationDeed::Added | InstallationDeed::Unsuspended, _) => {
                None
            }
        };
        Some((Installation { id: self.id, at: self.at, retired }, is_on_otherwise && retired.is_none()))
    }
}
