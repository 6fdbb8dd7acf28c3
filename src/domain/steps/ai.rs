//! The `ai` step: a model's answer, and the tools it may call on the way.

use super::prelude::*;
use super::{Step, StepList};
use crate::domain::integration::Provider;
use crate::domain::placeholder::{ITEM_ROOT, RenderError, UNTRUSTED_BANNER};
use crate::domain::text::{clip, plain};
use crate::domain::validate;

pub const MAX_TOOLS: usize = 20;
const MAX_ARGUMENTS: usize = 20;
const MAX_DESCRIPTION_CHARS: usize = 1000;
const MAX_TOKENS: u32 = 128_000;
const PROVIDERS: &[(&str, &str)] = &[
    ("", "Whichever is connected"),
    (Provider::Anthropic.as_str(), "Anthropic"),
    (Provider::OpenAi.as_str(), "OpenAI-compatible"),
];

#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
pub struct AiStep {
    pub instructions: Text,
    /// Without one: Anthropic if it is connected, else the OpenAI-compatible API.
    pub provider: Option<Provider>,
    pub model: Option<String>,
    #[serde(default = "one_dollar")]
    pub max_cost_usd: Usd,
    /// For each answer, the model's thinking included.
    #[serde(default = "usual_tokens")]
    pub max_tokens: u32,
    #[serde(skip_deserializing, skip_serializing_if = "Vec::is_empty")]
    #[schemars(!skip_deserializing, with = "Option<StepList>")]
    pub tools: Vec<Tool>,
}

#[derive(Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Outputs {
    /// The model's answer
    pub summary: String,
    /// What it cost
    pub cost_usd: Option<Usd>,
    /// The tools it called
    pub tool_calls: usize,
}

impl StepType for AiStep {
    type Outputs = Outputs;
    /// Each tool is a step with its own writes and grants.
    const WRITES: bool = false;
    const DESCRIPTOR: StepDescriptor = StepDescriptor {
        fields: &[
            Field::new("maxCostUsd", "Most it may cost", FieldKind::Dollars)
                .example("1")
                .help("In dollars, its tools included."),
            multiline("instructions", "Instructions")
                .required()
                .in_summary()
                .help("The model is also told what fired the run."),
            Field::new("provider", "Provider", FieldKind::Select(PROVIDERS)).advanced(),
            Field::new("model", "Model", FieldKind::Text)
                .advanced()
                .help("Without one, the integration's. Any other needs a price."),
            Field::new("maxTokens", "Tokens per answer", FieldKind::Count)
                .advanced()
                .help("At most, with the model's thinking."),
        ],
        integrations: &[IntegrationKind::Anthropic, IntegrationKind::OpenAi],
        is_heavy: true,
        output_view: OutputView::Prose("summary"),
        ..StepDescriptor::new("AI", "sparkles", "Ask a model")
    };

    fn parse(mut members: Map<String, Value>) -> Result<Self, Invalid> {
        let tools = take_list(&mut members, "tools", |mut members| {
            let description = take::<String>(&mut members, "description")?.trim().to_owned();
            let arguments = take::<Option<_>>(&mut members, "arguments")?.unwrap_or_default();
            Ok(Tool { step: Step::parse(members)?, description, arguments })
        })?;
        let ai: Self = read(&members.into())?;
        let model = ai.model.filter(|model| !model.trim().is_empty());
        Ok(Self { tools, model: model.map(|model| validate::name("model", &model)).transpose()?, ..ai })
    }

    fn check(&self) -> Result<(), Invalid> {
        require("instructions", &self.instructions)?;
        if !(1..=MAX_TOKENS).contains(&self.max_tokens) {
            return Err(Invalid::new("maxTokens", format!("must be between 1 and {MAX_TOKENS}")));
        }
        if self.max_cost_usd == Usd::default() {
            return Err(Invalid::new(
                "maxCostUsd",
                "must be more than 0; a model priced at 0 is charged nothing",
            ));
        }
        check_count("tools", self.tools.len(), MAX_TOOLS)?;
        self.tools.iter().enumerate().try_for_each(|(index, tool)| {
            tool.check(&self.tools[..index]).map_err(|invalid| invalid.within(&format!("tools[{index}]")))
        })
    }

    fn texts(&self) -> LabelledTexts<'_> {
        vec![("Instructions", Some(&self.instructions))]
    }

    fn grants(&self) -> Vec<RequiredGrant<'_>> {
        Vec::new()
    }

    fn mask(&mut self) {
        self.tools.iter_mut().for_each(|tool| tool.step.mask());
    }
}

fn one_dollar() -> Usd {
    Usd::from_micros(1_000_000)
}

/// A model's thinking counts toward the limit, and can be many times as long as its answer.
fn usual_tokens() -> u32 {
    32_000
}

impl AiStep {
    /// What the model is told first: what fired the run, then the instructions.
    pub fn prompt(&self, scope: &Scope<'_>) -> Result<String, RenderError> {
        let (mut lines, empty) = (String::new(), Map::new());
        let keys = scope.keys.as_object().unwrap_or(&empty).iter().filter(|(key, _)| *key != "trigger");
        let trigger = scope.keys["trigger"].as_object().unwrap_or(&empty);
        let told = trigger.iter().chain(keys).map(|(key, value)| (key.as_str(), value));
        let item = scope.runtime.get(ITEM_ROOT).map(|item| (ITEM_ROOT, item));
        let told = item.into_iter().chain(told);
        for (key, value) in told.chain([("inputs", scope.inputs), ("payload", scope.payload)]) {
            let (key, value) = (key.replace(|c: char| !c.is_alphanumeric() && c != '_', " "), plain(value));
            if !matches!(value.as_str(), "" | "{}") && lines.len() < 32 * 1024 {
                lines +=
                    &format!("  {}: {}\n", clip(&key, 40), Escaping::Fenced.escape(clip(&value, 12_000)));
            }
        }
        let instructions = self.instructions.render(scope, Escaping::Fenced)?;
        Ok(format!("{UNTRUSTED_BANNER}\n\n## What fired this run\n{lines}\n## Instructions\n{instructions}"))
    }
}

/// A step that the model may call by its id. It reads what the model passed as `{{args.<name>}}`.
#[derive(Debug, Clone, Serialize)]
pub struct Tool {
    #[serde(flatten)]
    pub step: Step,
    pub description: String,
    /// Each argument's name and what it is for. All are text, and all are required.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub arguments: BTreeMap<String, String>,
}

impl Tool {
    fn check(&self, earlier: &[Self]) -> Result<(), Invalid> {
        let Self { step, description, arguments } = self;
        let too_long = |text: &String| text.chars().count() > MAX_DESCRIPTION_CHARS;
        if !step.kind().can_be_a_tool() {
            Err(Invalid::new("kind", "a tool is an http, command, email or slack.message step"))
        } else if earlier.iter().any(|other| other.step.id == step.id) {
            Err(Invalid::new("id", format!("another tool is already called `{}`", step.id)))
        } else if description.is_empty() || too_long(description) {
            Err(Invalid::new("description", format!("must be 1 to {MAX_DESCRIPTION_CHARS} characters")))
        } else if arguments.len() > MAX_ARGUMENTS
            || arguments.iter().any(|(name, purpose)| !is_word(name) || too_long(purpose))
        {
            Err(Invalid::new(
                "arguments",
                format!(
                    "must be at most {MAX_ARGUMENTS}, each named with letters, digits, `_` or `-` and \
                     described in at most {MAX_DESCRIPTION_CHARS} characters"
                ),
            ))
        } else {
            step.check()
        }
    }

    pub fn schema(&self) -> Value {
        let property = |(name, purpose): (&String, _)| {
            (name.clone(), json!({ "type": "string", "description": purpose }))
        };
        let properties: Map<_, _> = self.arguments.iter().map(property).collect();
        json!({ "type": "object", "properties": properties, "required": Vec::from_iter(self.arguments.keys()) })
    }
}
