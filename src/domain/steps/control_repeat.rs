//! The `control.repeat` step: steps that run again until a condition holds, a bounded number of times.

use super::prelude::*;
use super::{Step, StepList};
use crate::domain::text::{clip, plain};

/// The most times that the steps may run again after their first round.
pub const MAX_REPEATS: u32 = 20;

/// A run comes to this step before each round and once more after the last, and each visit has a record.
#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
pub struct RepeatStep {
    #[schemars(with = "Condition")]
    pub until: Option<Condition>,
    #[serde(serialize_with = "as_typed")]
    #[schemars(with = "RepeatCount")]
    pub max_repeats: Text,
    #[serde(skip_deserializing)]
    #[schemars(!skip_deserializing, with = "StepList")]
    pub steps: Vec<Step>,
}

/// How `maxRepeats` is written: as a number, or as a text with placeholders.
#[derive(Serialize, JsonSchema)]
#[serde(untagged)]
#[schemars(inline)]
enum RepeatCount {
    Number(u32),
    Text(String),
}

fn as_typed<S: serde::Serializer>(count: &Text, serializer: S) -> Result<S::Ok, S::Error> {
    let text = count.to_string();
    text.trim().parse().map_or(RepeatCount::Text(text.clone()), RepeatCount::Number).serialize(serializer)
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Outputs {
    /// The number of the latest round, from 1
    pub round: u32,
    /// How many more rounds there may be
    pub rounds_left: u32,
    /// Whether that round is under way
    pub repeating: bool,
}

impl Outputs {
    /// The round that follows `self`, unless none is left.
    pub fn next_round(self) -> Option<Self> {
        let rounds_left = self.rounds_left.checked_sub(1)?;
        Some(Self { round: self.round + 1, rounds_left, repeating: true })
    }
}

impl StepType for RepeatStep {
    type Outputs = Outputs;
    const WRITES: bool = false;
    const DESCRIPTOR: StepDescriptor = StepDescriptor {
        fields: &[
            line("maxRepeats", "Most repeats").initial("2").required().help(
                "How often the steps may run again after their first round, up to 20. \
                 If the condition still does not hold then, this step fails.",
            ),
            Field::new("until", "Until", FieldKind::Condition)
                .in_summary()
                .help("It is tested after each round, and can read that round's outputs."),
        ],
        output_view: OutputView::Hidden,
        ..StepDescriptor::new("Repeat", "rotate-cw", "Until a condition holds")
    };

    fn parse(mut members: Map<String, Value>) -> Result<Self, Invalid> {
        let count = match members.shift_remove("maxRepeats") {
            Some(count @ (Value::Number(_) | Value::String(_))) => plain(&count),
            None | Some(Value::Null) => return Err(Invalid::new("maxRepeats", "is required")),
            Some(_) => return Err(Invalid::new("maxRepeats", "must be a whole number or a placeholder")),
        };
        let step = Self {
            max_repeats: count.parse().map_err(|message: String| Invalid::new("maxRepeats", message))?,
            until: take_condition(&mut members, "until")?,
            steps: take_list(&mut members, "steps", Step::parse)?,
        };
        refuse_other_members(&members).map(|()| step)
    }

    fn check(&self) -> Result<(), Invalid> {
        if self.max_repeats.paths().next().is_none() {
            repeats(&self.max_repeats.to_string()).map_err(|message| Invalid::new("maxRepeats", message))?;
        }
        let until = self.until.as_ref().ok_or_else(|| Invalid::new("until", "must say when to stop"))?;
        until.check().map_err(|invalid| invalid.within("until"))?;
        if self.steps.is_empty() { Err(Invalid::new("steps", "must have a step to repeat")) } else { Ok(()) }
    }

    fn texts(&self) -> LabelledTexts<'_> {
        vec![("Most repeats", Some(&self.max_repeats))]
    }

    fn grants(&self) -> Vec<RequiredGrant<'_>> {
        Vec::new()
    }

    fn extra_paths(&self) -> Vec<Path> {
        self.until.iter().flat_map(Condition::paths).collect()
    }

    fn extra_rendered(&self, _: &Scope<'_>) -> Vec<(&'static str, String)> {
        Vec::from_iter(self.until.iter().map(|until| ("Until", until.describe())))
    }

    fn mask(&mut self) {
        self.steps.iter_mut().for_each(Step::mask);
    }
}

impl RepeatStep {
    /// The round that follows `rounds_so_far`, with all of the step's repeats still to come.
    pub fn first_round(&self, rounds_so_far: u32, scope: &Scope<'_>) -> Result<Outputs, String> {
        let count = self.max_repeats.render(scope, Escaping::Text).map_err(|error| error.to_string())?;
        let rounds_left = repeats(&count).map_err(|message| format!("its maxRepeats {message}"))?;
        Ok(Outputs { round: rounds_so_far + 1, rounds_left, repeating: true })
    }

    /// Why another round is needed, or `None` if the condition holds.
    pub fn unmet(&self, scope: &Scope<'_>) -> Option<String> {
        let test = self.until.as_ref()?.evaluate(scope);
        let clause = test.clauses.iter().find(|clause| !clause.holds);
        (!test.holds).then(|| clause.map(ToString::to_string).unwrap_or_default())
    }
}

fn repeats(typed: &str) -> Result<u32, String> {
    let typed = typed.trim();
    let count = typed.strip_suffix(".0").unwrap_or(typed).parse().ok().filter(|count| *count <= MAX_REPEATS);
    count.ok_or_else(|| match typed {
        "" => format!("must be a whole number from 0 to {MAX_REPEATS}, and is empty"),
        _ => format!("must be a whole number from 0 to {MAX_REPEATS}, and is `{}`", clip(typed, 60)),
    })
}
