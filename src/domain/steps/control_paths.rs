//! The `control.paths` step: a fork in the run.

use super::prelude::*;
use super::{Step, StepList};
use crate::domain::validate;

pub const MAX_PATHS: usize = 10;

/// The first path whose condition holds is taken. The run then goes on after the fork.
#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct PathsStep {
    #[serde(skip_deserializing)]
    #[schemars(!skip_deserializing)]
    pub paths: Vec<Branch>,
}

/// One path of a fork, with the steps on it.
#[derive(Debug, Clone, Serialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Branch {
    pub name: String,
    /// Only the last path may have none, which makes it the one taken otherwise.
    #[serde(rename = "if", skip_serializing_if = "Option::is_none")]
    pub condition: Option<Condition>,
    #[schemars(with = "Option<StepList>")]
    pub steps: Vec<Step>,
}

#[derive(Serialize, JsonSchema)]
pub struct Outputs {
    /// The name of the path taken
    pub path: Option<String>,
}

impl StepType for PathsStep {
    type Outputs = Outputs;
    const WRITES: bool = false;
    const DESCRIPTOR: StepDescriptor = StepDescriptor {
        fields: &[],
        output_view: OutputView::Hidden,
        ..StepDescriptor::new("Paths", "git-branch", "Branch on conditions")
    };

    fn parse(mut members: Map<String, Value>) -> Result<Self, Invalid> {
        let paths = take_list(&mut members, "paths", |mut members| {
            let branch = Branch {
                name: validate::name("name", &take::<String>(&mut members, "name")?)?,
                condition: take_condition(&mut members, "if")?,
                steps: take_list(&mut members, "steps", Step::parse)?,
            };
            refuse_other_members(&members).map(|()| branch)
        })?;
        refuse_other_members(&members).map(|()| Self { paths })
    }

    fn check(&self) -> Result<(), Invalid> {
        if !(1..=MAX_PATHS).contains(&self.paths.len()) {
            return Err(Invalid::new("paths", format!("must have between 1 and {MAX_PATHS} paths")));
        }
        self.paths.iter().enumerate().try_for_each(|(index, path)| {
            let checked = match &path.condition {
                _ if self.paths[..index].iter().any(|other| other.name == path.name) => {
                    Err(Invalid::new("name", format!("another path is already called `{}`", path.name)))
                }
                Some(condition) => condition.check().map_err(|invalid| invalid.within("if")),
                None if index + 1 < self.paths.len() => {
                    Err(Invalid::new("if", "is required, or the paths after this one could never be taken"))
                }
                None => Ok(()),
            };
            checked.map_err(|invalid| invalid.within(&format!("paths[{index}]")))
        })
    }

    fn texts(&self) -> LabelledTexts<'_> {
        Vec::new()
    }

    fn grants(&self) -> Vec<RequiredGrant<'_>> {
        Vec::new()
    }

    fn extra_paths(&self) -> Vec<Path> {
        self.paths.iter().flat_map(|path| &path.condition).flat_map(Condition::paths).collect()
    }

    fn mask(&mut self) {
        self.paths.iter_mut().flat_map(|path| &mut path.steps).for_each(Step::mask);
    }
}

impl PathsStep {
    pub fn choose(&self, scope: &Scope<'_>) -> Option<&Branch> {
        self.paths.iter().find(|path| path.condition.as_ref().is_none_or(|test| test.evaluate(scope).holds))
    }
}
