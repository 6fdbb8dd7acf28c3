//! A template's steps as a whole: their order, and what each may read.

use schemars::JsonSchema;
use serde::{Deserialize, Deserializer, Serialize};
use serde_json::{Map, Value};

use super::command::CHECK_OUTPUTS;
use super::item_reading::check_items;
use super::members::take_list;
use super::{Action, Step, StepKind, StepType};
use crate::domain::commands::AGENT;
use crate::domain::failure::{ENDING_KEYS, FAILED_ITEM_KEY, FAILURE_KEYS, FAILURE_ROOT};
use crate::domain::invalid::{Invalid, OffendingValue};
use crate::domain::placeholder::{BATCH_ROOT, ITEM_ROOT, Path};
use crate::domain::runs::{AgentUse, RUN_KEYS, Workload};
use crate::domain::text::either;

/// The most steps that a template may have, counting those inside paths and loops, and in `onFailure`.
pub const MAX_STEPS: usize = 50;
/// How many `control.paths` steps may be inside one another.
pub const MAX_DEPTH: usize = 3;

/// The names of a template's two lists.
pub const STEPS: &str = "steps";
pub const ON_FAILURE: &str = "onFailure";

/// Steps that run one after another.
#[derive(Debug, Clone, Serialize)]
pub struct StepList(Vec<Step>);

/// A template's two lists of steps. Whatever goes through all of its steps goes through both.
#[derive(Debug, Clone, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Steps {
    steps: StepList,
    /// The steps that run when a run fails or times out.
    on_failure: StepList,
    #[serde(skip)]
    paths: Vec<Path>,
    #[serde(skip)]
    has_list: bool,
}

/// A step with its place among the template's forks. Its index in reading order gives its position in a run.
#[derive(Debug, Clone)]
pub struct PlacedStep<'a> {
    pub step: &'a Step,
    /// The id of each `control.paths` step it is inside, with the name of the path. Outermost first.
    pub inside: Vec<(&'a str, &'a str)>,
    /// The loops that it is inside. Outermost first.
    pub loops: Vec<EnclosingLoop<'a>>,
    /// Where it is in what was typed, such as `steps[1].paths[0].steps[2]`.
    pub field: String,
    pub is_on_failure: bool,
}

/// A `control.repeat` or `control.each` step that a step is inside.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct EnclosingLoop<'a> {
    pub index: usize,
    pub id: &'a str,
    pub kind: StepKind,
}

impl<'a> PlacedStep<'a> {
    /// Whether it is inside the loop at this index.
    pub fn is_in(&self, index: usize) -> bool {
        self.loops.iter().any(|around| around.index == index)
    }

    /// The repeat that it is inside. There can be only one.
    pub fn repeat(&self) -> Option<EnclosingLoop<'a>> {
        self.loops.iter().copied().find(|around| around.kind == StepKind::Repeat)
    }

    /// The `control.each` steps that it is inside. Outermost first.
    pub fn lists(&self) -> impl Iterator<Item = EnclosingLoop<'a>> {
        self.loops.iter().copied().filter(|around| around.kind == StepKind::Each)
    }

    /// Whether a run with these outputs has taken every path that leads here, and is going through each of its loops.
    pub fn is_reached(&self, outputs: &Value) -> bool {
        self.inside.iter().all(|(fork, path)| outputs[fork]["path"] == *path)
            && self.loops.iter().all(|around| outputs[around.id]["repeating"] == true)
    }

    /// Whether this earlier step can have run before `later`, which it cannot on another path of one fork.
    pub fn can_precede(&self, later: &Self) -> bool {
        self.inside.iter().zip(&later.inside).all(|(ours, theirs)| ours.0 != theirs.0 || ours.1 == theirs.1)
    }
}

fn place<'a>(
    steps: &'a [Step],
    inside: &[(&'a str, &'a str)],
    loops: &[EnclosingLoop<'a>],
    list: &str,
    is_on_failure: bool,
    placed: &mut Vec<PlacedStep<'a>>,
) {
    for (index, step) in steps.iter().enumerate() {
        let field = format!("{list}[{index}]");
        let itself = EnclosingLoop { index: placed.len(), id: &step.id, kind: step.kind() };
        placed.push(PlacedStep {
            step,
            inside: inside.to_vec(),
            loops: loops.to_vec(),
            field: field.clone(),
            is_on_failure,
        });
        if let Action::Paths(fork) = &step.action {
            for (index, path) in fork.paths.iter().enumerate() {
                let inside = [inside, &[(step.id.as_str(), path.name.as_str())]].concat();
                let list = format!("{field}.paths[{index}].steps");
                place(&path.steps, &inside, loops, &list, is_on_failure, placed);
            }
        } else if step.kind().is_loop() {
            let loops = [loops, &[itself]].concat();
            place(step.body(), inside, &loops, &format!("{field}.steps"), is_on_failure, placed);
        }
    }
}

impl Steps {
    /// Reads steps that are being saved. Stored steps are only deserialized, so a rule added later cannot
    /// make them unreadable.
    pub fn accept(value: &Value) -> Result<Self, Invalid> {
        let steps = Self::try_from(value.clone())?;
        let placed = steps.placed();
        if !(1..=MAX_STEPS).contains(&placed.iter().filter(|one| !one.is_on_failure).count()) {
            return Err(Invalid::new(STEPS, format!("must have between 1 and {MAX_STEPS} steps")));
        }
        if placed.len() > MAX_STEPS {
            let message = format!("a template may have at most {MAX_STEPS} steps, these included");
            return Err(Invalid::new(ON_FAILURE, message));
        }
        for (index, one) in placed.iter().enumerate() {
            check(&placed, index).map_err(|invalid| invalid.within(&one.field))?;
        }
        Ok(steps)
    }

    /// The outermost steps that a run begins with.
    pub fn list(&self) -> &[Step] {
        &self.steps.0
    }

    /// The outermost steps that run after a failure.
    pub fn on_failure(&self) -> &[Step] {
        &self.on_failure.0
    }

    /// Every step in reading order. Those of `onFailure` come last.
    pub fn placed(&self) -> Vec<PlacedStep<'_>> {
        let mut placed = Vec::new();
        place(self.list(), &[], &[], STEPS, false, &mut placed);
        place(self.on_failure(), &[], &[], ON_FAILURE, true, &mut placed);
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
        self.steps.0.iter_mut().chain(&mut self.on_failure.0).for_each(Step::mask);
        self
    }

    /// Every placeholder of every step, apart from those that read the failure or an item.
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
        self.agent_use() != AgentUse::None
    }

    /// Whether a run may go through a list.
    pub fn has_list(&self) -> bool {
        self.has_list
    }

    pub fn workload(&self) -> Workload {
        Workload { agent: self.agent_use(), has_list: self.has_list }
    }

    fn agent_use(&self) -> AgentUse {
        let is_agent = |step: &Step| matches!(&step.action, Action::Command(members) if members.command.to_string().trim() == AGENT);
        let runs_it = |one: &PlacedStep<'_>| {
            is_agent(one.step) || one.step.tools().iter().any(|tool| is_agent(&tool.step))
        };
        let how =
            |one: PlacedStep<'_>| if one.loops.is_empty() { AgentUse::Once } else { AgentUse::Repeated };
        self.placed().into_iter().filter(runs_it).map(how).max().unwrap_or_default()
    }

    pub fn reads_batch(&self) -> bool {
        self.paths.iter().any(|path| path.root == BATCH_ROOT)
    }

    /// Commands and models are always told what fired the run, and publishing asks; other steps only if they ask.
    pub fn reads_occurrence(&self) -> bool {
        self.paths.iter().any(|path| !path.is_run_only() && !path.is_time()) || self.works_on_files()
    }
}

fn check(all: &[PlacedStep<'_>], index: usize) -> Result<(), Invalid> {
    let (placed, earlier) = (&all[index], &all[..index]);
    let step = placed.step;
    if earlier.iter().any(|other| other.step.id == step.id) {
        return Err(Invalid::new("id", format!("another step is already called `{}`", step.id)));
    }
    if step.kind() == StepKind::Paths && placed.inside.len() >= MAX_DEPTH {
        return Err(Invalid::new("", format!("paths may be nested at most {MAX_DEPTH} deep")));
    }
    if let Some(message) =
        step.kind().misfit_in(&Vec::from_iter(placed.loops.iter().map(|around| around.kind)))
    {
        return Err(Invalid::new("", message));
    }
    if step.verifies() && placed.lists().next().is_some() {
        let message = "is not for a step inside a control.each; verify the change once, after the list";
        return Err(Invalid::new("verifies", message));
    }
    step.check()?;
    check_items(all, index)?;
    // The steps of a repeat can also read what each of them gave in the round before.
    let own = (step.kind() == StepKind::Repeat).then_some(index);
    let repeat = placed.repeat().map(|repeat| repeat.index).or(own);
    let is_readable = |(place, other): &(usize, &PlacedStep<'_>)| {
        (*place < index && other.can_precede(placed))
            || repeat.is_some_and(|repeat| other.is_in(repeat))
            || (*place == index && step.kind() == StepKind::Repeat)
    };
    let readable = Vec::from_iter(all.iter().enumerate().filter(is_readable).map(|(_, other)| other.step));
    if step.verifies() && !readable.iter().any(|other| other.kind() == StepKind::Checkout) {
        return Err(Invalid::new(
            "verifies",
            "there is nothing to verify without an earlier git.checkout step",
        ));
    }
    if step.kind() == StepKind::Publish && !readable.iter().any(|other| other.kind() == StepKind::Checkout) {
        return Err(Invalid::new("", "there is nothing to publish without an earlier git.checkout step"));
    }
    check_reading(step, &readable, &[], placed.is_on_failure)?;
    step.tools().iter().enumerate().try_for_each(|(index, tool)| {
        let arguments: Vec<&str> = tool.arguments.keys().map(String::as_str).collect();
        let checked = match tool.step.continue_on_error {
            true => Err(Invalid::new(
                "continueOnError",
                "is not for a tool, because the model is told of a tool's failure and goes on",
            )),
            false if tool.step.verifies() => {
                Err(Invalid::new("verifies", "is not for a tool; verify the change in a step of its own"))
            }
            false => check_reading(&tool.step, &readable, &arguments, placed.is_on_failure),
        };
        checked.map_err(|invalid| invalid.within(&format!("tools[{index}]")))
    })
}

fn check_reading(
    step: &Step,
    earlier: &[&Step],
    arguments: &[&str],
    is_on_failure: bool,
) -> Result<(), Invalid> {
    let sent = if let Action::Http(http) = &step.action { http.extra_paths() } else { Vec::new() };
    let is_secret = |path: &&Path| path.root == "secrets";
    if step.paths().iter().filter(is_secret).count() > sent.iter().filter(is_secret).count() {
        let message = "a secret can stand only in an http step's URL, headers, body or basic auth";
        return Err(Invalid::new("", message).caused_by(OffendingValue::MisplacedSecret));
    }
    let is_among = |keys: &[(&str, &str)], name: &str| keys.iter().any(|(key, _)| *key == name);
    for path in step.paths() {
        let members: Vec<&str> = path.names().collect();
        let fault = match (path.root.as_str(), members.as_slice()) {
            ("steps", [id, rest @ ..]) => match earlier.iter().find(|other| other.id == *id) {
                None => "does not name an earlier step".to_owned(),
                Some(source) => {
                    let mut outputs =
                        Vec::from_iter(source.kind().output_members().into_iter().map(|output| output.name));
                    if source.kind() == StepKind::Command && !source.verifies() {
                        outputs.retain(|output| !CHECK_OUTPUTS.contains(&output.as_str()));
                    }
                    match rest {
                        [] => continue,
                        [name] if is_among(&ENDING_KEYS, name) => continue,
                        [name, ..] if outputs.iter().any(|output| output == name) => continue,
                        _ => format!("is not an output of `{id}`, which has {}", outputs.join(" and ")),
                    }
                }
            },
            (FAILURE_ROOT, []) if is_on_failure => continue,
            (FAILURE_ROOT, [key]) if is_on_failure && is_among(&FAILURE_KEYS, key) => continue,
            (FAILURE_ROOT, [key]) if is_on_failure && *key == FAILED_ITEM_KEY.0 => continue,
            (FAILURE_ROOT, _) if is_on_failure => "is not known of a failure; use step or error".to_owned(),
            // Any other name under this root may be a generic trigger's own key.
            (FAILURE_ROOT, keys) if keys.first().is_none_or(|key| is_among(&FAILURE_KEYS, key)) => {
                "can be read only by the onFailure steps, which run after a failure".to_owned()
            }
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

    /// Reads an object that holds the two lists, or the list `steps` alone.
    fn try_from(value: Value) -> Result<Self, Invalid> {
        let mut lists = match value {
            Value::Object(lists) => lists,
            list => Map::from_iter([(STEPS.to_owned(), list)]),
        };
        let mut take = |name| take_list(&mut lists, name, Step::parse).map(StepList);
        let mut steps =
            Self { steps: take(STEPS)?, on_failure: take(ON_FAILURE)?, paths: Vec::new(), has_list: false };
        let (mut paths, mut has_list) = (Vec::new(), false);
        for placed in steps.placed() {
            let (step, is_in_list) = (placed.step, placed.lists().next().is_some());
            let is_of_run = |path: &Path| {
                (placed.is_on_failure && path.root == FAILURE_ROOT) || (is_in_list && path.root == ITEM_ROOT)
            };
            has_list |= step.kind() == StepKind::Each;
            let readers = [step].into_iter().chain(step.tools().iter().map(|tool| &tool.step));
            paths.extend(readers.flat_map(Step::paths).filter(|path| !is_of_run(path)));
        }
        (steps.paths, steps.has_list) = (paths, has_list);
        Ok(steps)
    }
}

impl<'de> Deserialize<'de> for Steps {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        Self::try_from(Value::deserialize(deserializer)?).map_err(serde::de::Error::custom)
    }
}
