//! The `command` step: one of the commands that an admin has registered.

use super::prelude::*;
use crate::domain::condition::Pointer;

#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
pub struct CommandStep {
    /// A registered name, or `$agent` for the one that the setting `agent.command` names.
    pub command: Text,
    pub workspace: Option<Text>,
    pub input: Option<Text>,
    pub max_cost_usd: Option<Usd>,
    pub cost_pointer: Option<Pointer>,
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub verifies: bool,
}

/// The outputs that only a command which verifies has.
pub const CHECK_OUTPUTS: [&str; 2] = ["passed", "output"];

/// The output that is kept only if a step reads it, since it can be large.
pub const PRINTED: &str = "printed";

#[derive(Default, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Outputs {
    /// How it ended
    pub exit_code: Option<i32>,
    /// What it printed
    pub stdout: String,
    /// Whether what it printed was too long to keep whole
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub truncated: bool,
    /// What it printed, with its colours and line ends, up to the last megabyte
    #[serde(skip_serializing_if = "Option::is_none")]
    pub printed: Option<String>,
    /// Its output as JSON; add .name for a part
    pub json: Value,
    /// The model's answer
    pub summary: String,
    /// If it verifies, whether the change passed
    #[serde(skip_serializing_if = "Option::is_none")]
    pub passed: Option<bool>,
    /// If it verifies, how the check ended and what it printed last
    #[serde(skip_serializing_if = "Option::is_none")]
    pub output: Option<String>,
}

impl StepType for CommandStep {
    type Outputs = Outputs;
    /// Only the step's `produces` can say what a command writes.
    const WRITES: bool = false;
    const DESCRIPTOR: StepDescriptor = StepDescriptor {
        fields: &[
            Field::new("command", "Command", FieldKind::Command).required().in_summary(),
            multiline("input", "Input").help(
                "Optional. It reaches the command on standard input, beside the run's inputs and payload.",
            ),
            Field::new("verifies", "It verifies the change", FieldKind::Checkbox).advanced().help(
                "It runs on a copy of what would be published. If it fails, the run goes on and can read that, \
                 but the change cannot be published.",
            ),
            Field::new("workspace", "Workspace", FieldKind::Granted(Grant::Workspace)).advanced().help(
                "Without one it works in its trigger's workspace, \
                 else in a directory that lasts as long as the run.",
            ),
            Field::new("maxCostUsd", "Most it may cost", FieldKind::Dollars).advanced().help(
                "In dollars. It can only lower the limit of a command that has a model provider, \
                     and only raise what any other command reserves.",
            ),
            Field::new("costPointer", "Where it reports its cost", FieldKind::Text)
                .advanced()
                .example("/cost_usd")
                .help(
                    "A JSON Pointer into its output. Used only if the command is registered without a cost.",
                ),
        ],
        effect: Effect::Immediate,
        is_heavy: true,
        required_grant: Some(Grant::Command),
        ..StepDescriptor::new("Command", "terminal", "Run a program or the agent")
    };

    fn check(&self) -> Result<(), Invalid> {
        if self.verifies && self.workspace.is_some() {
            return Err(Invalid::new(
                "workspace",
                "must be removed: a command that verifies runs on the change",
            ));
        }
        require("command", &self.command)
    }

    fn texts(&self) -> LabelledTexts<'_> {
        vec![
            ("Command", Some(&self.command)),
            ("Workspace", self.workspace.as_ref()),
            ("Input", self.input.as_ref()),
        ]
    }

    fn grants(&self) -> Vec<RequiredGrant<'_>> {
        let workspace = self.workspace.iter().map(|name| RequiredGrant::Named(Grant::Workspace, name));
        [RequiredGrant::Named(Grant::Command, &self.command)].into_iter().chain(workspace).collect()
    }
}
