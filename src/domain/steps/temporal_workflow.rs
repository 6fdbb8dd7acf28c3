//! The `temporal.workflow` step: one of the user's own workflows, started and followed to its end.

use super::body;
use super::prelude::*;

const MAX_INPUT_BYTES: usize = 2 * 1024 * 1024;

#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
pub struct TemporalWorkflowStep {
    pub workflow: Text,
    pub task_queue: Text,
    /// Its one argument: JSON, with placeholders inside its strings.
    pub input: Option<Value>,
    pub timeout_seconds: Option<u32>,
}

#[derive(Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Outputs {
    pub workflow_id: String,
    pub result: Value,
    /// Whether the result was too long to keep whole
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub truncated: bool,
}

impl StepType for TemporalWorkflowStep {
    type Outputs = Outputs;
    const WRITES: bool = true;
    const DESCRIPTOR: StepDescriptor = StepDescriptor {
        fields: &[
            line("workflow", "Workflow")
                .required()
                .in_summary()
                .example("ShipOrder")
                .help("Its type, as your workers register it. The run waits for its result."),
            Field::new("taskQueue", "Task queue", FieldKind::Granted(Grant::TaskQueue))
                .required()
                .in_summary(),
            Field::new("input", "Input", FieldKind::Body)
                .help("The workflow's one argument. Dots nest: order.id, or items.0 for a list."),
            Field::new("timeoutSeconds", "Time limit", FieldKind::Duration)
                .advanced()
                .help("Temporal ends the workflow after this long. Without one it may take any time."),
        ],
        effect: Effect::Awaited,
        integrations: &[IntegrationKind::Temporal],
        required_grant: Some(Grant::TaskQueue),
        waits_for: WaitingFor::Workflow,
        ..StepDescriptor::new("Temporal workflow", "history", "Start one and await its result")
    };

    fn check(&self) -> Result<(), Invalid> {
        require("workflow", &self.workflow)?;
        require("taskQueue", &self.task_queue)?;
        body::check("input", self.input.as_ref())?;
        self.timeout_seconds.map_or(Ok(()), |seconds| check_seconds("timeoutSeconds", seconds))
    }

    fn texts(&self) -> LabelledTexts<'_> {
        vec![("Workflow", Some(&self.workflow)), ("Task queue", Some(&self.task_queue))]
    }

    fn grants(&self) -> Vec<RequiredGrant<'_>> {
        vec![RequiredGrant::Named(Grant::TaskQueue, &self.task_queue)]
    }

    fn extra_paths(&self) -> Vec<Path> {
        body::paths(self.input.as_ref())
    }

    fn extra_rendered(&self, scope: &Scope<'_>) -> Vec<(&'static str, String)> {
        vec![("Argument", body::preview_as(self.input.as_ref(), None, scope))]
    }
}

impl TemporalWorkflowStep {
    pub fn argument(&self, scope: &Scope<'_>) -> Result<Option<Value>, String> {
        let input = self.input.as_ref().map(|input| body::render(input, scope)).transpose()?;
        match input.as_ref().is_some_and(|input| input.to_string().len() > MAX_INPUT_BYTES) {
            true => Err("the rendered input is over 2 MB, which is the most that Temporal takes".to_owned()),
            false => Ok(input),
        }
    }
}
