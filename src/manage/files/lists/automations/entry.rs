//! The members that an automation has in a file and not in the API, or has there in another form.

use crate::domain::condition::Condition;
use crate::domain::sources::SourceKind;
use crate::manage::automations::WhenDraft;
use crate::manage::endpoints::IngressChange;
use crate::manage::files::batch::SecretMember;
use crate::manage::files::entries::EntryMembers;
use crate::manage::files::schema;
use crate::manage::prelude::*;

/// The members of every automation, schedules included.
#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct AutomationEntry {
    /// The team that owns it.
    pub team: Option<String>,
    /// The repository that owns it, in place of a team.
    pub repository: Option<String>,
    #[schemars(with = "Option<Condition>")]
    pub condition: Option<Value>,
    /// The team's template of this name, or else the global one.
    pub template: Option<String>,
    /// The global template of this name.
    pub global_template: Option<String>,
    /// The repository that a team's automation acts on.
    pub acts_on: Option<String>,
    /// Gives it a hook with these limits.
    #[schemars(with = "Option<IngressChange>")]
    pub hook: Option<EntryMembers>,
}

/// The members that say what an automation listens to, which a schedule does not have.
#[derive(Deserialize, JsonSchema)]
pub struct SourceMembers {
    /// What it listens to.
    pub source: Option<SourceKind>,
    /// The filters of that source.
    pub filters: Option<Value>,
    /// Several sources with their filters, in place of `source`.
    #[schemars(schema_with = "schema::whens")]
    pub when: Option<Vec<WhenDraft>>,
    /// The secret and limits of a trigger or a template webhook.
    #[schemars(schema_with = "schema::paired_endpoint")]
    pub endpoint: Option<EntryMembers>,
}

/// The members that only a trigger has.
#[derive(Deserialize, JsonSchema)]
pub struct TriggerMembers {
    /// A trigger's service. Without one, the team's default.
    pub service: Option<String>,
    /// A trigger's workspace.
    pub workspace: Option<String>,
    /// A trigger's prompt, which becomes the input `description`.
    pub prompt: Option<String>,
}

/// The members of `endpoint` besides its limits.
#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct SigningMembers {
    pub secret: Option<SecretMember>,
    /// Whether a template webhook refuses calls that are not signed.
    pub signature_required: Option<bool>,
}
