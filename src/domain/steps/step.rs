//! What steps of every kind have in common.

use super::prelude::*;
use super::{Action, Retry, StepKind, Tool};
use crate::domain::integration::Provider;
use crate::domain::text::clip;

const MAX_RENDERED_FIELD_CHARS: usize = 8_000;
pub const MAX_TIMEOUT_SECONDS: u32 = 24 * 60 * 60;

/// What a step puts into the world. It is recorded before the step acts, so that events about it are known
/// for ours, and it counts against the run's budget.
#[derive(Debug, Clone, Default, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Produces {
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub commit: Option<Text>,
    /// The subject or scope of the events that the write will set off.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub entity: Option<Text>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub rows: Option<u32>,
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub document: bool,
}

/// One field of a step with its placeholders filled in, for people to read.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[schemars(rename = "Shown")]
pub struct RenderedField {
    pub label: String,
    pub text: String,
}

/// One step of a template: the members that all kinds share, and its kind's own in `action`.
#[derive(Debug, Clone, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Step {
    pub id: String,
    #[serde(rename = "if", skip_serializing_if = "Option::is_none")]
    pub condition: Option<Condition>,
    #[serde(flatten, serialize_with = "without_unset_members")]
    pub action: Action,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub produces: Option<Produces>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub retry: Option<Retry>,
    /// The longest that one attempt may take. A kind that has a time-out of its own keeps that in `action`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub timeout_seconds: Option<u32>,
    /// Whether the run goes on after this step has failed for good.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub continue_on_error: bool,
}

fn without_unset_members<S: serde::Serializer>(action: &Action, serializer: S) -> Result<S::Ok, S::Error> {
    let members = json!(action);
    serializer.collect_map(members.as_object().into_iter().flatten().filter(|(_, value)| !value.is_null()))
}

impl Step {
    /// A step is read by hand, because serde's tagged enums lose the field's name and cannot carry exact numbers.
    pub(super) fn parse(mut members: Map<String, Value>) -> Result<Self, Invalid> {
        let id = take::<String>(&mut members, "id")?.trim().to_owned();
        if !is_word(&id) {
            return Err(Invalid::new("id", "must be 1 to 64 letters, digits, `_` or `-`"));
        }
        let (condition, produces) = (take_condition(&mut members, "if")?, take(&mut members, "produces")?);
        let kind: StepKind = take(&mut members, "kind")?;
        let retry = Retry::parse(members.shift_remove("retry")).map_err(|invalid| invalid.within("retry"))?;
        let timeout_seconds =
            if kind.has_own_timeout() { None } else { take(&mut members, "timeoutSeconds")? };
        let continue_on_error = take::<Option<bool>>(&mut members, "continueOnError")?.unwrap_or_default();
        let action = Action::parse(kind, members)?;
        Ok(Self { id, condition, action, produces, retry, timeout_seconds, continue_on_error })
    }

    pub fn kind(&self) -> StepKind {
        self.action.kind()
    }

    /// Checks the rules that concern this step alone.
    pub fn check(&self) -> Result<(), Invalid> {
        self.condition.iter().try_for_each(Condition::check).map_err(|invalid| invalid.within("if"))?;
        if self.produces.is_some() && !self.kind().acts() {
            return Err(Invalid::new("produces", format!("a step of kind {} writes nothing", self.kind())));
        }
        self.retry.map_or(Ok(()), Retry::check).map_err(|invalid| invalid.within("retry"))?;
        self.check_timeout()?;
        self.action.check()
    }

    fn check_timeout(&self) -> Result<(), Invalid> {
        let message = match (self.timeout_seconds, &self.action) {
            (Some(seconds), _) if !(1..=MAX_TIMEOUT_SECONDS).contains(&seconds) => {
                format!("must be between 1 and {MAX_TIMEOUT_SECONDS} (24 hours)")
            }
            (Some(seconds), Action::Wait(wait)) if seconds < wait.seconds => {
                "is shorter than the wait, so the step could never finish".to_owned()
            }
            _ => return Ok(()),
        };
        Err(Invalid::new("timeoutSeconds", message))
    }

    /// What this step reads, apart from the steps and tools inside it.
    pub fn paths(&self) -> Vec<Path> {
        let produced = self.produces.iter().flat_map(|made| made.commit.iter().chain(&made.entity));
        let texts = self.action.texts().into_iter().filter_map(|(_, text)| text).chain(produced);
        let tested = self.condition.iter().flat_map(Condition::paths);
        texts.flat_map(Text::paths).cloned().chain(tested).chain(self.action.extra_paths()).collect()
    }

    /// Whether it is a command that checks the run's change.
    pub fn verifies(&self) -> bool {
        matches!(&self.action, Action::Command(command) if command.verifies)
    }

    /// The steps that it runs again and again, if it is a loop.
    pub fn body(&self) -> &[Self] {
        match &self.action {
            Action::Repeat(repeat) => &repeat.steps,
            Action::Each(each) => &each.steps,
            _ => &[],
        }
    }

    pub fn tools(&self) -> &[Tool] {
        if let Action::Ai(ai) = &self.action { &ai.tools } else { &[] }
    }

    /// The texts that name something which an admin must have granted.
    pub fn named_grants(&self) -> Vec<(Grant, &Text)> {
        let named = |required| match required {
            RequiredGrant::Named(grant, text) => Some((grant, text)),
            RequiredGrant::Secret { .. } | RequiredGrant::Approver(_) => None,
        };
        self.action.grants().into_iter().filter_map(named).collect()
    }

    /// The integration that must be connected for this step to run.
    pub fn integration(&self, usual_provider: Provider) -> Option<IntegrationKind> {
        if let Action::Ai(ai) = &self.action {
            return Some(ai.provider.unwrap_or(usual_provider).into());
        }
        self.kind().descriptor().integrations.first().copied()
    }

    /// The step as it would run in this scope. A field that cannot be rendered is given as it was typed.
    pub fn rendered_fields(&self, scope: &Scope<'_>) -> Vec<RenderedField> {
        let render = |text: &Text| text.render(scope, Escaping::Prose).unwrap_or_else(|_| text.to_string());
        let texts = self.action.texts().into_iter().filter_map(|(label, text)| Some((label, render(text?))));
        let filled = texts.chain(self.action.extra_rendered(scope)).filter(|(_, text)| !text.is_empty());
        filled
            .map(|(label, text)| RenderedField {
                label: label.to_owned(),
                text: clip(&text, MAX_RENDERED_FIELD_CHARS),
            })
            .collect()
    }

    pub(super) fn mask(&mut self) {
        self.action.mask();
    }
}
