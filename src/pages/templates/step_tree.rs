//! The steps in the form, as a tree. A step is a row such as `steps.4`, and the lists inside it are named as in a
//! saved template: `steps.4.tools`, `steps.4.paths`, `steps.4.paths.0.steps`, and for a loop `steps.4.steps`. The rows of
//! `onFailure` are named likewise.

use super::common_fields::{ID, PATH, all_fields};
use crate::domain::form::Field;
use crate::domain::steps::{MAX_DEPTH, ON_FAILURE, STEPS, StepKind};
use crate::pages::editing::rows::list_and_number;
use crate::pages::editing::{EditorForm, values};
use crate::pages::form::is_within;
use crate::pages::prelude::*;

/// A step or a tool in the form, with the tools, paths or steps inside it.
pub struct StepNode {
    pub row: String,
    pub kind: StepKind,
    pub tools: Vec<StepNode>,
    pub paths: Vec<PathNode>,
    /// The steps of a repeat or a `control.each`.
    pub repeated: Vec<StepNode>,
}

/// One path of a fork in the form, with the steps on it.
pub struct PathNode {
    pub row: String,
    pub steps: Vec<StepNode>,
}

/// How many forks a row or a list is inside.
pub fn depth(name: &str) -> usize {
    name.matches(".paths.").count()
}

/// The kind of each loop that a list belongs to or is inside. Outermost first.
fn loops_around(form: &EditorForm, list: &str) -> Vec<StepKind> {
    let rows = list.match_indices(".steps").map(|(end, _)| &list[..end]);
    let kinds = rows.filter_map(|row| form.text(&format!("{row}.kind")).parse::<StepKind>().ok());
    kinds.filter(|kind| kind.is_loop()).collect()
}

pub fn holds_tools(list: &str) -> bool {
    list.ends_with(".tools")
}

/// The kinds that may stand in a list.
pub fn kinds_for(form: &EditorForm, list: &str) -> Vec<StepKind> {
    let loops = loops_around(form, list);
    let fits = |kind: &StepKind| match holds_tools(list) {
        true => kind.can_be_a_tool(),
        false if kind.misfit_in(&loops).is_some() => false,
        false => *kind != StepKind::Paths || depth(list) < MAX_DEPTH,
    };
    StepKind::ALL.iter().copied().filter(fits).collect()
}

pub fn nodes(form: &EditorForm, list: &str) -> Vec<StepNode> {
    let kinds = kinds_for(form, list);
    let node = |row: String| {
        let kind = form.text(&format!("{row}.kind")).parse().ok().filter(|kind| kinds.contains(kind))?;
        let path = |row: String| PathNode { steps: nodes(form, &format!("{row}.steps")), row };
        let paths = if kind == StepKind::Paths { form.rows(&format!("{row}.paths")) } else { Vec::new() };
        let tools = if kind == StepKind::Ai { nodes(form, &format!("{row}.tools")) } else { Vec::new() };
        let repeated = if kind.is_loop() { nodes(form, &format!("{row}.steps")) } else { Vec::new() };
        Some(StepNode { paths: paths.into_iter().map(path).collect(), repeated, tools, kind, row })
    };
    form.rows(list).into_iter().filter_map(node).collect()
}

/// The outermost steps of both of a template's lists.
pub fn roots(form: &EditorForm) -> Vec<StepNode> {
    [STEPS, ON_FAILURE].into_iter().flat_map(|list| nodes(form, list)).collect()
}

/// Every step in reading order, without tools.
pub fn flat(nodes: &[StepNode]) -> Vec<&StepNode> {
    nodes.iter().flat_map(|node| [node].into_iter().chain(node.lists().flat_map(flat))).collect()
}

pub fn with_tools(nodes: &[StepNode]) -> impl Iterator<Item = &StepNode> {
    flat(nodes).into_iter().flat_map(|node| [node].into_iter().chain(&node.tools))
}

/// The innermost step or tool that a name in the form belongs to.
pub fn owner<'a>(nodes: &'a [StepNode], name: &str) -> Option<&'a StepNode> {
    with_tools(nodes).filter(|node| is_within(name, &node.row)).last()
}

impl StepNode {
    pub fn list(&self) -> String {
        list_and_number(&self.row).0.to_owned()
    }

    pub fn is_tool(&self) -> bool {
        holds_tools(&self.list())
    }

    pub fn fields(&self) -> impl Iterator<Item = &'static Field> + use<> {
        all_fields(self.kind, self.is_tool())
    }

    pub fn id<'a>(&self, form: &'a EditorForm) -> &'a str {
        form.text(&ID.name(&self.row))
    }

    /// The lists of steps directly inside it.
    fn lists(&self) -> impl Iterator<Item = &[Self]> {
        self.paths.iter().map(|path| path.steps.as_slice()).chain([self.repeated.as_slice()])
    }

    /// How many forks deep it goes, itself included.
    fn height(&self) -> usize {
        let inside = self.lists().flatten().map(Self::height).max();
        usize::from(self.kind == StepKind::Paths) + inside.unwrap_or_default()
    }

    /// Whether it, and every step inside it, may stand inside loops of these kinds.
    fn fits_in(&self, loops: &[StepKind]) -> bool {
        let inner = Vec::from_iter(loops.iter().copied().chain(self.kind.is_loop().then_some(self.kind)));
        self.kind.misfit_in(loops).is_none() && self.lists().flatten().all(|node| node.fits_in(&inner))
    }

    /// The other lists it can move to, each with its name in words.
    pub fn destinations(&self, form: &EditorForm, all: &[Self]) -> Vec<(String, String)> {
        let main = match is_within(&self.row, STEPS) {
            true if !loops_around(form, &self.list()).is_empty() => "Outside every loop and path",
            true => "Outside every path",
            false => "Steps",
        };
        let mut lists = vec![(STEPS.to_owned(), main.to_owned())];
        for fork in flat(all) {
            lists.extend(fork.paths.iter().map(|PathNode { row, .. }| {
                (format!("{row}.steps"), format!("{} ({})", form.text(&format!("{row}.name")), fork.id(form)))
            }));
            if fork.kind.is_loop() {
                let what = if fork.kind == StepKind::Each { "Each item of" } else { "The repeat" };
                lists.push((format!("{}.steps", fork.row), format!("{what} {}", fork.id(form))));
            }
        }
        lists.push((ON_FAILURE.to_owned(), "If the run fails".to_owned()));
        let (current, height) = (self.list(), self.height());
        lists.retain(|(list, _)| {
            !self.is_tool()
                && *list != current
                && !is_within(list, &self.row)
                && self.fits_in(&loops_around(form, list))
                && depth(list) + height <= MAX_DEPTH
        });
        lists
    }
}

/// Adds a saved step to the end of a list, and returns its row.
pub fn load(form: &mut EditorForm, list: &str, step: &Value) -> String {
    let row = form.add_row(list);
    let items = |of: &Value, member: &str| of[member].as_array().cloned().unwrap_or_default();
    if let Ok(kind) = plain(&step["kind"]).parse::<StepKind>() {
        form.set(&format!("{row}.kind"), kind);
        all_fields(kind, holds_tools(list)).for_each(|field| values::load(form, &row, field, step));
    }
    for tool in items(step, "tools") {
        load(form, &format!("{row}.tools"), &tool);
    }
    for repeated in items(step, "steps") {
        load(form, &format!("{row}.steps"), &repeated);
    }
    for path in items(step, "paths") {
        let path_row = form.add_row(&format!("{row}.paths"));
        PATH.iter().for_each(|field| values::load(form, &path_row, field, &path));
        for step in items(&path, "steps") {
            load(form, &format!("{path_row}.steps"), &step);
        }
    }
    row
}

pub fn read(form: &EditorForm, nodes: &[StepNode]) -> Result<Value> {
    let path = |path: &PathNode| {
        let mut members = values::read(form, &path.row, PATH)?;
        members.insert("steps".to_owned(), read(form, &path.steps)?);
        Ok(Value::from(members))
    };
    let step = |node: &StepNode| {
        let mut step =
            Value::from(values::read(form, &node.row, &node.fields().copied().collect::<Vec<_>>())?);
        step["kind"] = json!(node.kind);
        match node.kind {
            StepKind::Ai => step["tools"] = read(form, &node.tools)?,
            StepKind::Paths => step["paths"] = node.paths.iter().map(path).collect::<Result<_>>()?,
            StepKind::Repeat | StepKind::Each => step["steps"] = read(form, &node.repeated)?,
            _ => {}
        }
        Ok(step)
    };
    nodes.iter().map(step).collect()
}
