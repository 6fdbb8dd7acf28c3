//! What every kind of step declares about itself.

use schemars::JsonSchema;
use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::{Map, Value};

use crate::domain::account::Email;
use crate::domain::form::Field;
use crate::domain::grants::Grant;
use crate::domain::integration::IntegrationKind;
use crate::domain::invalid::{Invalid, read};
use crate::domain::placeholder::{Path, Scope, Text};
use crate::domain::runs::WaitingFor;

/// A kind of step. It is implemented by the struct that holds the step's members.
pub trait StepType: Serialize + DeserializeOwned + JsonSchema {
    /// What the executor returns. Later steps read its members, and the editor shows their doc comments.
    type Outputs: Serialize + JsonSchema;
    /// Whether the step counts against the run's budget of external writes.
    const WRITES: bool;
    const DESCRIPTOR: StepDescriptor;

    /// Reads the members, both when a step is saved and when it is loaded.
    fn parse(members: Map<String, Value>) -> Result<Self, Invalid> {
        read(&members.into())
    }

    /// Refuses a step that is being saved and could never run.
    fn check(&self) -> Result<(), Invalid> {
        Ok(())
    }

    /// Every member that may hold placeholders. Saving checks what they read, and a run shows them rendered.
    fn texts(&self) -> LabelledTexts<'_>;

    /// What the team must be allowed to use. Saving checks it, and so does the runner before the executor.
    fn grants(&self) -> Vec<RequiredGrant<'_>>;

    /// Narrows `WRITES` for a kind whose members decide whether it writes.
    fn writes(&self) -> bool {
        Self::WRITES
    }

    /// What the step reads besides its `texts`, such as the placeholders in a JSON body.
    fn extra_paths(&self) -> Vec<Path> {
        Vec::new()
    }

    /// What a run shows of the step besides its `texts`, under labels.
    fn extra_rendered(&self, _scope: &Scope<'_>) -> Vec<(&'static str, String)> {
        Vec::new()
    }

    /// Hides credentials from those who may read the template but not change it.
    fn mask(&mut self) {}
}

/// A step's texts, each with the label that a run shows it under. An optional member may be `None`.
pub type LabelledTexts<'a> = Vec<(&'static str, Option<&'a Text>)>;

/// Something that a step uses and its team must be allowed to.
pub enum RequiredGrant<'a> {
    /// The text names something that an admin grants, such as a Slack channel.
    Named(Grant, &'a Text),
    /// The team must have this secret, bound to the origin that the step sends it to.
    Secret { name: String, origin: String },
    /// This person must be able to open the team's runs.
    Approver(&'a Email),
}

/// How a kind of step changes things outside, which decides where it may be used.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Effect {
    /// The step changes nothing that its author could declare, so it takes no `produces`.
    None,
    /// The step acts and answers at once, so it can also be a model's tool.
    Immediate,
    /// The step acts and then sleeps until there is a result.
    Awaited,
}

/// How a run's page shows a step's output.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum OutputView {
    Json,
    /// This member is shown, as text for people.
    Prose(&'static str),
    /// The line that describes the step already says what the output does.
    Hidden,
}

/// The facts about a kind of step that do not depend on its members.
pub struct StepDescriptor {
    pub title: &'static str,
    /// The name of one of the dashboard's icons.
    pub icon: &'static str,
    /// The few words under the title in the editor's menu.
    pub purpose: &'static str,
    /// The editor's controls, one for each member.
    pub fields: &'static [Field],
    /// The id that the editor gives a new step, if not the last part of the kind's name.
    pub id_stem: Option<&'static str>,
    pub effect: Effect,
    /// One of these must be connected, unless there are none.
    pub integrations: &'static [IntegrationKind],
    /// The editor warns a team that has no grant of this kind at all.
    pub required_grant: Option<Grant>,
    pub needs_repository: bool,
    /// Heavy steps share a few slots; the others have many.
    pub is_heavy: bool,
    /// What a run waits for while the step sleeps.
    pub waits_for: WaitingFor,
    pub output_view: OutputView,
    /// With this label, a run's page links to the output's `url`.
    pub link_label: Option<&'static str>,
}

impl StepDescriptor {
    pub(super) const fn new(title: &'static str, icon: &'static str, purpose: &'static str) -> Self {
        Self {
            title,
            icon,
            purpose,
            fields: &[],
            id_stem: None,
            effect: Effect::None,
            integrations: &[],
            required_grant: None,
            needs_repository: false,
            is_heavy: false,
            waits_for: WaitingFor::Timer,
            output_view: OutputView::Json,
            link_label: None,
        }
    }
}
