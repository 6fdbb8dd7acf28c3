//! The editor's steps as cards that fold to one line.

use askama::Template;

use super::controls::Control;
use super::draft::open_name;
use super::fields::{self, Field, ONLY_IF};
use super::outline::{self, Node, PathNode};
use super::values;
use crate::domain::commands::AGENT;
use crate::domain::integration::{IntegrationKind, Provider};
use crate::domain::settings::Setting;
use crate::domain::steps::StepKind;
use crate::domain::text::{clip, counted};
use crate::manage::templates::StepResources;
use crate::pages::automations::sheet::{Sheet, membership};
use crate::pages::form::is_within;

const MAX_GIST_CHARS: usize = 160;

#[derive(Template)]
#[template(path = "templates/cards.html")]
pub struct Cards<'a> {
    list: String,
    cards: Vec<Card<'a>>,
    kinds: Vec<StepKind>,
    noun: &'static str,
    is_fresh: bool,
    error: String,
}

/// What a step and a path both have: a place among others, and a fold.
struct Frame {
    row: String,
    membership: (String, String),
    name: String,
    condition: String,
    is_open: bool,
    /// The arrow that takes the focus, after a move.
    pressed: String,
    error: String,
}

struct Card<'a> {
    frame: Frame,
    kind: StepKind,
    gist: String,
    lacks: Vec<Lack>,
    controls: Vec<Control<'a>>,
    extras: Vec<Control<'a>>,
    shows_extras: bool,
    tools: Option<Cards<'a>>,
    paths: Vec<PathCard<'a>>,
    paths_error: String,
    lost_a_path: bool,
    destinations: Vec<(String, String)>,
}

impl Card<'_> {
    /// What goes with it when it is removed.
    fn loss(&self) -> &'static str {
        if self.paths.is_empty() { "" } else { " and the steps on its paths" }
    }
}

struct PathCard<'a> {
    frame: Frame,
    controls: Vec<Control<'a>>,
    steps: Cards<'a>,
}

/// Something that a step needs and only an admin can give.
struct Lack {
    fact: String,
    remedy: String,
    page: &'static str,
    /// For those who may open it.
    address: Option<String>,
}

pub struct Drawing<'a> {
    pub sheet: &'a Sheet,
    pub resources: &'a StepResources,
    pub all: &'a [Node],
    pub admin: bool,
}

impl<'a> Drawing<'a> {
    /// The innermost part is drawn first, so that a refusal is shown as near its cause as it can be.
    pub fn cards(&self, list: &str, nodes: &[Node]) -> Cards<'a> {
        Cards {
            cards: nodes.iter().map(|node| self.card(node)).collect(),
            kinds: outline::kinds_for(list),
            noun: if outline::holds_tools(list) { "tool" } else { "step" },
            is_fresh: self.sheet.fresh == list,
            error: self.sheet.take_error(list),
            list: list.to_owned(),
        }
    }

    fn control(&self, row: &str, field: &'static Field) -> Control<'a> {
        Control::new(self.sheet, self.resources, row, field)
    }

    fn in_words(&self, row: &str, field: &Field) -> String {
        let entered = values::entered(self.sheet, &field.name(row), field);
        entered.map(|value| clip(&field.in_words(&value), MAX_GIST_CHARS)).unwrap_or_default()
    }

    /// Whether the refusal or the focus is in this part of the form, leaving out the paths and steps under it.
    fn is_wanted(&self, part: &str) -> bool {
        let refused = self.sheet.problem.as_ref().and_then(|problem| problem.field.as_deref());
        let is_below =
            |name: &str| ["paths", "steps"].iter().any(|list| is_within(name, &format!("{part}.{list}")));
        refused
            .into_iter()
            .chain([self.sheet.fresh.as_str()])
            .any(|name| is_within(name, part) && !is_below(name))
    }

    fn frame(&self, row: &str, name: &str) -> Frame {
        let pressed = self.sheet.fresh.split_once(' ').filter(|(_, moved)| *moved == row);
        Frame {
            row: row.to_owned(),
            membership: membership(row),
            name: name.to_owned(),
            condition: self.in_words(row, &ONLY_IF),
            is_open: self.sheet.checked(&open_name(row)) || self.is_wanted(row),
            pressed: pressed.map(|(way, _)| way.to_owned()).unwrap_or_default(),
            error: self.sheet.take_error(row),
        }
    }

    fn path(&self, PathNode { row, steps }: &PathNode) -> PathCard<'a> {
        PathCard {
            controls: fields::PATH.iter().map(|field| self.control(row, field)).collect(),
            steps: self.cards(&format!("{row}.steps"), steps),
            frame: self.frame(row, self.sheet.text(&format!("{row}.name"))),
        }
    }

    fn card(&self, node: &Node) -> Card<'a> {
        let (row, paths) = (&node.row, format!("{}.paths", node.row));
        let (extras, controls): (Vec<_>, _) =
            node.fields().map(|field| self.control(row, field)).partition(|control| control.field.is_extra);
        let gist = node.fields().filter(|field| field.is_gist).map(|field| self.in_words(row, field));
        let tools = (!node.tools.is_empty()).then(|| counted(node.tools.len() as i64, "tool"));
        Card {
            kind: node.kind,
            gist: tools
                .into_iter()
                .chain(gist)
                .filter(|words| !words.is_empty())
                .collect::<Vec<_>>()
                .join(" · "),
            lacks: self.lacks(node),
            shows_extras: extras.iter().any(|extra| extra.is_filled() || self.is_wanted(&extra.name)),
            tools: (node.kind == StepKind::Ai).then(|| self.cards(&format!("{row}.tools"), &node.tools)),
            paths: node.paths.iter().map(|path| self.path(path)).collect(),
            paths_error: self.sheet.take_error(&paths),
            lost_a_path: self.sheet.fresh == paths,
            destinations: node.destinations(self.sheet, self.all),
            frame: self.frame(row, node.id(self.sheet)),
            controls,
            extras,
        }
    }

    fn lacks(&self, node: &Node) -> Vec<Lack> {
        let (resources, typed) =
            (self.resources, |member: &str| self.sheet.text(&format!("{}.{member}", node.row)));
        let lack = |fact: String, remedy: &str, page, address: &str| Lack {
            address: self.admin.then(|| address.to_owned()),
            remedy: remedy.to_owned(),
            fact,
            page,
        };
        let settings = resources.team.as_ref().map(|(id, _)| format!("?teamId={id}")).unwrap_or_default();
        let unset = |fact: String, setting: Setting| {
            lack(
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
            let is_met = kinds.iter().any(|kind| resources.connected.contains(kind));
            (!is_met).then(|| lack(fact, remedy, "Integrations", "/integrations"))
        };
        let lacks = match (node.kind, &resources.team) {
            (StepKind::Email, _) => [unconnected(&[IntegrationKind::Smtp]), None],
            (StepKind::SlackMessage, team) => [
                unconnected(&[IntegrationKind::Slack]),
                team.as_ref().filter(|_| resources.channels.is_empty()).map(|(_, team)| {
                    unset(format!("No channel is granted to {team}."), Setting::GrantedChannels)
                }),
            ],
            (StepKind::JiraIssue | StepKind::JiraComment | StepKind::JiraTransition, team) => [
                unconnected(&[IntegrationKind::Jira]),
                team.as_ref().filter(|_| resources.projects.is_empty()).map(|(_, team)| {
                    unset(format!("No Jira project is granted to {team}."), Setting::JiraProjects)
                }),
            ],
            (StepKind::TemporalWorkflow, team) => [
                unconnected(&[IntegrationKind::Temporal]),
                team.as_ref().filter(|_| resources.task_queues.is_empty()).map(|(_, team)| {
                    unset(format!("No task queue is granted to {team}."), Setting::GrantedTaskQueues)
                }),
            ],
            (StepKind::Ai, _) => match typed("provider").parse::<Provider>() {
                Ok(provider) => [unconnected(&[provider.into()]), None],
                Err(_) => [unconnected(&[IntegrationKind::Anthropic, IntegrationKind::OpenAi]), None],
            },
            (StepKind::Command, team) => [
                resources.commands.is_empty().then(|| match team {
                    Some((_, team)) => lack(
                        format!("No command is granted to {team}."),
                        "grant one",
                        "Commands",
                        "/commands",
                    ),
                    None => lack("No command is registered.".to_owned(), "add one", "Commands", "/commands"),
                }),
                (typed("command") == AGENT && resources.agent.is_none())
                    .then(|| unset("No coding agent is set.".to_owned(), Setting::AgentCommand)),
            ],
            _ => [None, None],
        };
        lacks.into_iter().flatten().collect()
    }
}
