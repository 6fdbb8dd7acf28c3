//! One field of a step, as the editor draws it.

use askama::Template;

use super::body;
use super::fields::{Field, THE_AGENT, Widget};
use super::values::{self, BY_PLACEHOLDER, UNITS};
use crate::domain::commands::AGENT;
use crate::domain::condition::Op;
use crate::domain::grants::Grant;
use crate::domain::text::clip;
use crate::manage::templates::StepResources;
use crate::pages::automations::editor::comparisons::{self, Group};
use crate::pages::automations::sheet::{MAX_ROWS, Sheet, membership};

const MAX_LISTED_CHARS: usize = 200;

/// A header, an argument or a field of a body.
struct Pair {
    row: String,
    membership: (String, String),
    key: String,
    kind: String,
    text: String,
    error: String,
    blames_value: bool,
    is_fresh: bool,
}

#[derive(Template)]
#[template(path = "templates/control.html")]
pub struct Control<'a> {
    pub field: &'static Field,
    sheet: &'a Sheet,
    resources: &'a StepResources,
    pub name: String,
    entries: Vec<Pair>,
    lines: Option<Group>,
    /// Those of a group.
    pub parts: Vec<Control<'a>>,
    error: String,
}

impl<'a> Control<'a> {
    /// Takes the form's refusal if it is about this field.
    pub fn new(sheet: &'a Sheet, resources: &'a StepResources, row: &str, field: &'static Field) -> Self {
        let name = field.name(row);
        let pair = |row: String| Pair {
            membership: membership(&row),
            key: sheet.text(&format!("{row}.name")).to_owned(),
            kind: sheet.text(&format!("{row}.type")).to_owned(),
            text: sheet.raw(&format!("{row}.value")).to_owned(),
            blames_value: !sheet.error(&format!("{row}.value")).is_empty(),
            error: sheet.take_error(&row),
            is_fresh: sheet.fresh == row,
            row,
        };
        let (mut entries, mut lines, mut parts) = (Vec::new(), None, Vec::new());
        match field.widget {
            Widget::Headers | Widget::Arguments | Widget::Inputs | Widget::Body => {
                entries.extend(sheet.rows(&name).into_iter().map(pair))
            }
            Widget::Condition => lines = Some(comparisons::draw(sheet, &name)),
            Widget::Group(fields) => {
                parts.extend(fields.iter().map(|part| Self::new(sheet, resources, &name, part)))
            }
            _ => {}
        }
        Self { error: sheet.take_error(&name), field, sheet, resources, name, entries, lines, parts }
    }

    pub fn is_filled(&self) -> bool {
        !self.sheet.text(&self.name).is_empty() || self.parts.iter().any(Self::is_filled)
    }

    fn typed(&self) -> &str {
        self.sheet.raw(&self.name)
    }

    /// What was typed into another control of the same field.
    fn beside(&self, part: &str) -> &str {
        self.sheet.raw(&format!("{}.{part}", self.name))
    }

    fn is_fresh(&self) -> bool {
        self.sheet.fresh == self.name
    }

    fn takes_placeholders(&self) -> bool {
        matches!(self.field.widget, Widget::Line | Widget::Granted(_))
    }

    /// A global template has no members to choose from.
    fn is_ticked_from_members(&self) -> bool {
        matches!(self.field.widget, Widget::People) && self.resources.team.is_some()
    }

    fn is_wide(&self) -> bool {
        matches!(self.field.widget, Widget::Sentence | Widget::Line | Widget::Lines | Widget::People)
    }

    fn is_json(&self) -> bool {
        self.sheet.has(&body::json_name(&self.name))
    }

    fn has_room(&self) -> bool {
        self.entries.len() < MAX_ROWS
    }

    /// What a row is called, and the hint in its value.
    fn row_words(&self) -> (&'static str, &'static str) {
        match self.field.widget {
            Widget::Headers => ("header", "Value"),
            Widget::Inputs => ("input", "Value"),
            Widget::Arguments => ("argument", "What to pass"),
            _ => ("field", "Value"),
        }
    }

    fn commands(&self) -> Vec<(String, String)> {
        let agent = self.resources.agent.as_ref().map_or("not set up", String::as_str);
        let mut choices =
            Vec::from_iter(self.resources.commands.iter().map(|name| (name.clone(), name.clone())));
        choices.push((AGENT.to_owned(), format!("{THE_AGENT} ({agent})")));
        choices.push((BY_PLACEHOLDER.to_owned(), "Whichever a placeholder names…".to_owned()));
        let chosen = self.sheet.text(&self.name);
        if !chosen.is_empty() && choices.iter().all(|(name, _)| name != chosen) {
            let is_granted = self.resources.commands.iter().any(|name| name.eq_ignore_ascii_case(chosen));
            choices.push((
                chosen.to_owned(),
                format!("{chosen}{}", if is_granted { "" } else { " (not granted)" }),
            ));
        }
        choices
    }

    /// Everyone who may be ticked, and whether they are. Those who are come first, so their order is kept.
    fn people(&self) -> Vec<(String, bool)> {
        let chosen = self.sheet.list(&self.name);
        let others = self.resources.people.iter().filter(|person| !chosen.contains(person));
        chosen
            .iter()
            .map(|person| (person.clone(), true))
            .chain(others.map(|person| (person.clone(), false)))
            .collect()
    }

    fn granted(&self) -> &[String] {
        match self.field.widget {
            Widget::Granted(Grant::Workspace) => &self.resources.workspaces,
            Widget::Granted(Grant::SlackChannel) => &self.resources.channels,
            Widget::Granted(Grant::MailRecipient) => &self.resources.recipients,
            Widget::Granted(Grant::TaskQueue) => &self.resources.task_queues,
            _ => &[],
        }
    }

    /// What can be typed as it is, which a domain or `*` cannot.
    fn suggestions(&self) -> Vec<&String> {
        let is_mail = matches!(self.field.widget, Widget::Granted(Grant::MailRecipient));
        let is_whole =
            |name: &&String| !name.contains('*') && (!is_mail || name.find('@').is_some_and(|at| at > 0));
        self.resources
            .people
            .iter()
            .filter(|_| is_mail)
            .chain(self.granted().iter().filter(is_whole))
            .collect()
    }

    fn help(&self) -> String {
        let granted = match self.granted() {
            all if all.iter().any(|name| name == "*") => "any".to_owned(),
            names => clip(&names.join(", "), MAX_LISTED_CHARS),
        };
        let allowed = match (self.field.widget, &self.resources.team, granted.as_str()) {
            (Widget::Granted(Grant::MailRecipient), Some(_), "") => {
                "The team may write to its members.".to_owned()
            }
            (Widget::Granted(Grant::MailRecipient), Some(_), _) => {
                format!("Granted besides the team's members: {granted}.")
            }
            (Widget::Granted(Grant::Workspace), Some(_), "") => {
                "None is granted to the team; an admin can do that in Settings.".to_owned()
            }
            (Widget::Granted(_), Some(_), granted) if !granted.is_empty() => format!("Granted: {granted}."),
            (Widget::People, None, _) => "Separate addresses by commas.".to_owned(),
            _ => String::new(),
        };
        format!("{} {allowed}", self.field.help).trim().to_owned()
    }
}
