//! The editor's steps as cards that fold to one line.

use askama::Template;

use super::common_fields::{CONTINUE_ON_ERROR, ONLY_IF, PATH, matters};
use super::draft::open_name;
use super::previews::PreviewPanel;
use super::step_tree::{self, PathNode, StepNode};
use crate::domain::commands::AGENT;
use crate::domain::form::{Field, FieldKind};
use crate::domain::grants::Grant;
use crate::domain::integration::{IntegrationKind, Provider};
use crate::domain::settings::Setting;
use crate::domain::steps::{ON_FAILURE, STEPS, StepKind};
use crate::domain::text::{clip, counted};
use crate::explain::preview::Previewer;
use crate::manage::templates::StepResources;
use crate::pages::editing::{Control, EditorForm, FieldContext, granted, rows, values};
use crate::pages::form::is_within;

const MAX_SUMMARY_CHARS: usize = 160;

/// The component that renders a list of steps or tools, with the menu that adds one.
#[derive(Template)]
#[template(path = "templates/cards.html")]
pub struct StepCardList {
    list: String,
    cards: Vec<StepCard>,
    kinds: Vec<StepKind>,
    noun: &'static str,
    has_focus: bool,
    error: String,
}

impl StepCardList {
    /// A template needs a step, so the menu starts open while it has none.
    fn is_menu_open(&self) -> bool {
        self.cards.is_empty() && self.list == STEPS
    }

    fn is_on_a_path(&self) -> bool {
        self.noun == "step" && ![STEPS, ON_FAILURE].contains(&self.list.as_str())
    }
}

/// What the cards of a step and of a path have in common: a name, a condition, and buttons that move the card.
struct CardHeader {
    row: String,
    name: String,
    condition: String,
    is_open: bool,
    /// The arrow that takes the focus, after a move.
    pressed: String,
    error: String,
}

struct StepCard {
    header: CardHeader,
    kind: StepKind,
    summary: String,
    continues_on_error: bool,
    warnings: Vec<SetupWarning>,
    controls: Vec<Control>,
    advanced: Vec<Control>,
    shows_advanced: bool,
    tools: Option<StepCardList>,
    paths: Vec<PathCard>,
    repeated: Option<StepCardList>,
    paths_error: String,
    has_removed_path: bool,
    destinations: Vec<(String, String)>,
    preview: PreviewPanel,
}

impl StepCard {
    /// The end of the question that confirms its removal.
    fn loss(&self) -> &'static str {
        match &self.repeated {
            Some(repeated) if !repeated.cards.is_empty() && self.kind == StepKind::Each => {
                " and the steps inside it"
            }
            Some(repeated) if !repeated.cards.is_empty() => " and the steps that it repeats",
            _ if self.paths.is_empty() => "",
            _ => " and the steps on its paths",
        }
    }
}

struct PathCard {
    header: CardHeader,
    controls: Vec<Control>,
    steps: StepCardList,
}

/// Something that a step needs and only an admin can give.
struct SetupWarning {
    fact: String,
    remedy: String,
    page: &'static str,
    /// The address of that page, for those who may open it.
    address: Option<String>,
}

/// Builds the cards for the steps in a form.
pub struct CardBuilder<'a> {
    pub form: &'a EditorForm,
    pub resources: &'a StepResources,
    pub all: &'a [StepNode],
    pub admin: bool,
    pub previewer: &'a Previewer<'a>,
}

impl CardBuilder<'_> {
    /// The innermost part is built first, so that a refusal is shown as near its cause as it can be.
    pub fn cards(&self, list: &str, nodes: &[StepNode]) -> StepCardList {
        StepCardList {
            cards: nodes.iter().map(|node| self.card(node)).collect(),
            kinds: step_tree::kinds_for(self.form, list),
            noun: if step_tree::holds_tools(list) { "tool" } else { "step" },
            has_focus: self.form.focus == list,
            error: self.form.take_error(list),
            list: list.to_owned(),
        }
    }

    fn control(&self, row: &str, field: &Field) -> Control {
        Control::for_field(self.form, row, field, FieldContext::Step(self.resources))
    }

    fn in_words(&self, row: &str, field: &Field) -> String {
        let entered = values::entered(self.form, row, field);
        entered.map(|value| clip(&values::in_words(field, &value), MAX_SUMMARY_CHARS)).unwrap_or_default()
    }

    /// Whether the refusal or the focus is in this part of the form, leaving out the paths and steps under it.
    fn is_wanted(&self, part: &str) -> bool {
        let refused = self.form.problem.as_ref().and_then(|problem| problem.field.as_deref());
        let is_below =
            |name: &str| ["paths", "steps"].iter().any(|list| is_within(name, &format!("{part}.{list}")));
        refused
            .into_iter()
            .chain([self.form.focus.as_str()])
            .any(|name| is_within(name, part) && !is_below(name))
    }

    fn header(&self, row: &str, name: &str) -> CardHeader {
        let pressed = self.form.focus.split_once(' ').filter(|(_, moved)| *moved == row);
        CardHeader {
            row: row.to_owned(),
            name: name.to_owned(),
            condition: self.in_words(row, &ONLY_IF),
            is_open: self.form.checked(&open_name(row)) || self.is_wanted(row),
            pressed: pressed.map(|(way, _)| way.to_owned()).unwrap_or_default(),
            error: self.form.take_error(row),
        }
    }

    fn path(&self, PathNode { row, steps }: &PathNode) -> PathCard {
        PathCard {
            controls: PATH.iter().map(|field| self.control(row, field)).collect(),
            steps: self.cards(&format!("{row}.steps"), steps),
            header: self.header(row, self.form.text(&format!("{row}.name"))),
        }
    }

    fn card(&self, node: &StepNode) -> StepCard {
        let (row, paths) = (&node.row, format!("{}.paths", node.row));
        let controls = |is_advanced: bool| -> Vec<Control> {
            node.fields()
                .filter(|field| field.is_advanced == is_advanced)
                .map(|field| (matters(field, node.kind), self.control(row, field)))
                .filter_map(|(matters, control)| (matters || control.is_filled()).then_some(control))
                .collect()
        };
        let (controls, advanced) = (controls(false), controls(true));
        let summary =
            node.fields().filter(|field| field.is_in_summary).map(|field| self.in_words(row, field));
        let tools = (!node.tools.is_empty()).then(|| counted(node.tools.len() as i64, "tool"));
        StepCard {
            kind: node.kind,
            summary: tools
                .into_iter()
                .chain(summary)
                .filter(|words| !words.is_empty())
                .collect::<Vec<_>>()
                .join(" · "),
            continues_on_error: self.form.checked(&CONTINUE_ON_ERROR.name(row)),
            warnings: self.warnings(node),
            shows_advanced: advanced
                .iter()
                .any(|control| control.is_filled() || self.is_wanted(&control.name)),
            tools: (node.kind == StepKind::Ai).then(|| self.cards(&format!("{row}.tools"), &node.tools)),
            paths: node.paths.iter().map(|path| self.path(path)).collect(),
            repeated: node.kind.is_loop().then(|| self.cards(&format!("{row}.steps"), &node.repeated)),
            paths_error: self.form.take_error(&paths),
            has_removed_path: self.form.focus == paths,
            destinations: node.destinations(self.form, self.all),
            preview: PreviewPanel::of(self.previewer, self.form, node),
            header: self.header(row, node.id(self.form)),
            controls,
            advanced,
        }
    }

    fn warnings(&self, node: &StepNode) -> Vec<SetupWarning> {
        let (resources, typed) =
            (self.resources, |member: &str| self.form.text(&format!("{}.{member}", node.row)));
        let warning = |fact: String, remedy: &str, page, address: &str| SetupWarning {
            address: self.admin.then(|| address.to_owned()),
            remedy: remedy.to_owned(),
            fact,
            page,
        };
        let settings = resources.team.as_ref().map(|(id, _)| format!("?teamId={id}")).unwrap_or_default();
        let unset = |fact: String, setting: Setting| {
            warning(
                fact,
                &format!("set {setting}"),
                "Settings",
                &format!("/admin/settings{settings}#title-{setting}"),
            )
        };
        let unconnected = |kinds: &[IntegrationKind]| {
            let (fact, remedy) = match kinds {
                [kind] => (format!("The {} integration is not connected.", kind.title()), "connect it"),
                _ => ("No model is connected.".to_owned(), "connect one"),
            };
            let is_met = kinds.is_empty() || kinds.iter().any(|kind| resources.connected.contains(kind));
            (!is_met).then(|| warning(fact, remedy, "Integrations", "/integrations"))
        };
        let descriptor = node.kind.descriptor();
        // A step that names a model's provider needs that one.
        let unconnected = match typed("provider").parse::<Provider>() {
            Ok(provider) => unconnected(&[provider.into()]),
            Err(_) => unconnected(descriptor.integrations),
        };
        let missing_grant = descriptor.required_grant.filter(|grant| granted(resources, *grant).is_empty());
        let ungranted = missing_grant.and_then(|grant| {
            let Some((_, team)) = &resources.team else {
                let fact = "No command is registered.".to_owned();
                return (grant == Grant::Command).then(|| warning(fact, "add one", "Commands", "/commands"));
            };
            let noun = match grant {
                Grant::SlackChannel => "channel",
                Grant::TaskQueue => "task queue",
                other => other.noun(),
            };
            let fact = format!("No {noun} is granted to {team}.");
            Some(match grant.setting() {
                Some(setting) => unset(fact, setting),
                None => warning(fact, "grant one", "Commands", "/commands"),
            })
        });
        let runs_agent =
            node.fields().any(|field| field.kind == FieldKind::Command && typed(field.key) == AGENT);
        let no_agent = (runs_agent && resources.agent.is_none())
            .then(|| warning("No coding agent is set.".to_owned(), "set one up", "Coding agent", "/agent"));
        [unconnected, ungranted, no_agent].into_iter().flatten().collect()
    }
}
