//! A template's steps as a whole: their order, and what each may read.

use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use super::members::take_list;
use super::{Action, Step, StepKind, StepType};
use crate::domain::commands::AGENT;
use crate::domain::invalid::{Invalid, OffendingValue};
use crate::domain::placeholder::Path;
use crate::domain::runs::RUN_KEYS;
use crate::domain::text::either;

/// The most steps that a template may have, counting those inside paths.
pub const MAX_STEPS: usize = 50;
/// How many `control.paths` steps may be inside one another.
pub const MAX_DEPTH: usize = 3;

/// A template's steps, with every placeholder that they read.
#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(try_from = "Value", into = "Vec<Step>")]
pub struct Steps {
    list: Vec<Step>,
    paths: Vec<Path>,
}

/// A step with its place among the template's forks. Its index in reading order is its position in a run.
#[derive(Debug, Clone)]
pub struct PlacedStep<'a> {
    pub step: &'a Step,
    /// The id of each `control.paths` step it is inside, with the name of the path. Outermost first.
    pub inside: Vec<(&'a str, &'a str)>,
    /// Where it is in what was typed, such as `steps[1].paths[0].steps[2]`.
    pub field: String,
}

impl PlacedStep<'_> {
    /// Whether a run with these outputs has taken every path that leads here.
    pub fn is_reached(&self, outputs: &Value) -> bool {
        self.inside.iter().all(|(fork, path)| outputs[fork]["path"] == *path)
    }

    /// Whether this earlier step can have run before `later`, which it cannot on another path of one fork.
    pub fn can_precede(&self, later: &Self) -> bool {
        self.inside.iter().zip(&later.inside).all(|(ours, theirs)| ours.0 != theirs.0 || ours.1 == theirs.1)
    }
}

fn place<'a>(
    steps: &'a [Step],
    inside: &[(&'a str, &'a str)],
    within: &str,
    placed: &mut Vec<PlacedStep<'a>>,
) {
    for (index, step) in steps.iter().enumerate() {
        let field = format!("{within}steps[{index}]");
        placed.push(PlacedStep { step, inside: inside.to_vec(), field: field.clone() });
        let Action::Paths(fork) = &step.action else { continue };
        for (index, path) in fork.paths.iter().enumerate() {
            let inside = [inside, &[(step.id.as_str(), path.name.as_str())]].concat();
            place(&path.steps, &inside, &format!("{field}.paths[{index}]."), placed);
        }
    }
}

impl Steps {
    /// Reads steps that are being saved. Stored steps are only deserialized, so a rule added later cannot
    /// make them unreadable.
    pub fn accept(value: &Value) -> Result<Self, Invalid> {
        let steps = Self::try_from(value.clone())?;
        let placed = steps.placed();
        if !(1..=MAX_STEPS).contains(&placed.len()) {
            return Err(Invalid::new("steps", format!("must have between 1 and {MAX_STEPS} steps")));
        }
        for (index, one) in placed.iter().enumerate() {
            check(one, &placed[..index]).map_err(|invalid| invalid.within(&one.field))?;
        }
        Ok(steps)
    }

    /// The outermost steps.
    pub fn list(&self) -> &[Step] {
        &self.list
    }

    pub fn placed(&self) -> Vec<PlacedStep<'_>> {
        let mut placed = Vec::new();
        place(&self.list, &[], "", &mut placed);
        placed
    }

    /// Every step and every tool, each with where it is in what was typed.
    pub fn with_tools(&self) -> Vec<(String, &Step)> {
        let mut all = Vec::new();
        for PlacedStep { step, field, .. } in self.placed() {
            all.push((field.clone(), step));
            let tools = step.tools().iter().enumerate();
            all.extend(tools.map(|(index, tool)| (format!("{field}.tools[{index}]"), &tool.step)));
        }
        all
    }

    /// Hides credentials from those who may read a template but not change it.
    #[must_use]
    pub fn masked(mut self) -> Self {
        self.list.iter_mut().for_each(Step::mask);
        self
    }

    /// Every placeholder of every step.
    pub fn paths(&self) -> &[Path] {
        &self.paths
    }

    /// Whether a run may have a directory.
    pub fn works_on_files(&self) -> bool {
        self.placed()
            .iter()
            .any(|placed| placed.step.kind().is_heavy() || placed.step.kind() == StepKind::Checkout)
    }

    pub fn needs_repository(&self) -> bool {
        self.with_tools().iter().any(|(_, step)| step.kind().descriptor().needs_repository)
    }

    pub fn runs_the_agent(&self) -> bool {
        let is_agent = |step: &Step| matches!(&step.action, Action::Command(members) if members.command.to_string().trim() == AGENT);
        self.with_tools().into_iter().any(|(_, step)| is_agent(step))
    }

    /// Commands and models are always told what fired the run, and publishing asks; other steps only if they ask.
    pub fn reads_occurrence(&self) -> bool {
        self.paths.iter().any(|path| !path.is_run_only() && !path.is_time()) || self.works_on_files()
    }
}

fn check(placed: &PlacedStep<'_>, earlier: &[PlacedStep<'_>]) -> Result<(), Invalid> {
    let step = placed.step;
    if earlier.iter().any(|other| other.step.id == step.id) {
        return Err(Invalid::new("id", format!("another step is already called `{}`", step.id)));
    }
    if step.kind() == StepKind::Paths && placed.inside.len() >= MAX_DEPTH {
        return Err(Invalid::new("", format!("paths may be nested at most {MAX_DEPTH} deep")));
    }
    step.check()?;
    let readable: Vec<&Step> =
        earlier.iter().filter(|other| other.can_precede(placed)).map(|other| other.step).collect();
    if step.kind() == StepKind::Publish && !readable.iter().any(|other| other.kind() == StepKind::Checkout) {
        return Err(Invalid::new("", "there is nothing to publish without an earlier git.checkout step"));
    }
    check_reading(step, &readable, &[])?;
    step.tools().iter().enumerate().try_for_each(|(index, tool)| {
        let arguments: Vec<&str> = tool.arguments.keys().map(String::as_str).collect();
        check_reading(&tool.step, &readable, &arguments)
            .map_err(|invalid| invalid.within(&format!("tools[{index}]")))
    })
}

fn check_reading(step: &Step, earlier: &[&Step], arguments: &[&str]) -> Result<(), Invalid> {
    let sent = if let Action::Http(http) = &step.action { http.extra_paths() } else { Vec::new() };
    let is_secret = |path: &&Path| path.root == "secrets";
    if step.paths().iter().filter(is_secret).count() > sent.iter().filter(is_secret).count() {
        let message = "a secret can stand only in an http step's URL, headers or body";
        return Err(Invalid::new("", message).caused_by(OffendingValue::MisplacedSecret));
    }
    for path in step.paths() {
        let members: Vec<&str> = path.members.iter().map(String::as_str).collect();
        let fault = match (path.root.as_str(), members.as_slice()) {
            ("steps", [id, rest @ ..]) => match earlier.iter().find(|other| other.id == *id) {
                None => "does not name an earlier step".to_owned(),
                Some(source) => {
                    let outputs =
                        Vec::from_iter(source.kind().output_members().into_iter().map(|output| output.name));
                    if rest.first().is_none_or(|name| outputs.iter().any(|output| output == name)) {
                        continue;
                    }
                    format!("is not an output of `{id}`, which has {}", outputs.join(" and "))
                }
            },
            ("secrets", [_]) => continue,
            ("secrets", _) => "must name one secret, such as secrets.DEPLOY_TOKEN".to_owned(),
            ("run", [key]) if RUN_KEYS.contains(key) => continue,
            ("run", _) => format!("is not known of a run; use {}", either(RUN_KEYS)),
            ("args", [name]) if arguments.contains(name) => continue,
            ("args", _) => "is not an argument of a tool that it stands in".to_owned(),
            _ => continue,
        };
        let invalid = Invalid::new("", format!("{{{{{path}}}}} {fault}"));
        return Err(invalid.caused_by(OffendingValue::Placeholder(path.to_string())));
    }
    Ok(())
}

impl TryFrom<Value> for Steps {
    type Error = Invalid;

    fn try_from(value: Value) -> Result<Self, Invalid> {
        let list = take_list(&mut Map::from_iter([("steps".to_owned(), value)]), "steps", Step::parse)?;
        let mut steps = Self { list, paths: Vec::new() };
        steps.paths = steps.with_tools().into_iter().flat_map(|(_, step)| step.paths()).collect();
        Ok(steps)
    }
}

impl From<Steps> for Vec<Step> {
    fn from(steps: Steps) -> Self {
        steps.list
    }
}
