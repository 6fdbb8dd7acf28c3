//! The names of the things that have a revision.

/// A thing that has a revision. Most are named by their id. One that can be removed and set again under the same
/// name, as a setting can, is named by its kind and its key.
#[derive(Debug, Clone, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Subject(pub(super) String);

impl Subject {
    pub fn with_id(id: &str) -> Self {
        Self(id.to_owned())
    }

    /// `scope` is the id of a team or an organization, or empty for the whole server.
    pub fn setting(key: &str, scope: &str) -> Self {
        Self(format!("setting:{key}:{scope}"))
    }

    pub fn integration(kind: &str) -> Self {
        Self(format!("integration:{kind}"))
    }

    pub fn alert_destination(team: &str) -> Self {
        Self(format!("alert-destination:{team}"))
    }

    pub fn single_sign_on() -> Self {
        Self("single-sign-on:sso".to_owned())
    }

    /// The whole configuration, whose revision rises with that of any other subject.
    pub(super) fn configuration() -> Self {
        Self("configuration".to_owned())
    }

    /// The id or the key, under which the audit log files the subject's changes.
    pub fn key(&self) -> &str {
        self.0.split(':').nth(1).unwrap_or(&self.0)
    }

    /// The scope, if this is a setting.
    pub fn setting_scope(&self) -> Option<&str> {
        Some(self.0.strip_prefix("setting:")?.split_once(':')?.1)
    }

    pub(super) fn can_return(&self) -> bool {
        self.0.contains(':')
    }
}
