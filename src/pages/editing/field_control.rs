//! Turns a field's description and its value in the form into a control.

use super::comparisons::{ComparisonList, LeftSide};
use super::pairs::{self, PairList};
use super::timetable::TimetableFields;
use super::values::{self, AGENT_LABEL, BY_PLACEHOLDER};
use super::{Control, EditorForm, Widget};
use crate::domain::commands::AGENT;
use crate::domain::form::{Field, FieldKind};
use crate::domain::grants::Grant;
use crate::domain::text::clip;
use crate::manage::automations::EditorChoices;
use crate::manage::endpoints::EndpointView;
use crate::manage::templates::StepResources;

const MAX_LISTED_CHARS: usize = 200;

/// Where a field stands, which supplies the choices that its description cannot list.
#[derive(Clone, Copy)]
pub enum FieldContext<'a> {
    /// Among a when's filters. The endpoints are those that its source can listen to.
    When(&'a EditorChoices, &'a [&'a EndpointView]),
    Step(&'a StepResources),
}

impl Control {
    /// The control for one field of the object at `row`.
    pub fn for_field(form: &EditorForm, row: &str, field: &Field, context: FieldContext<'_>) -> Self {
        let name = field.name(row);
        let widget = widget(form, row, field, context);
        let mut control = match field.kind {
            FieldKind::List => Self::for_list(form, &name, field.label, field.help, ""),
            FieldKind::Select([(first, _), ..]) => {
                Self::with_initial(form, &name, field.label, widget, first).help(field.help)
            }
            _ => Self::new(form, &name, field.label, widget).help(field.help),
        };
        if let FieldContext::Step(resources) = context {
            let note = grant_note(field.kind, resources);
            control.help = format!("{} {note}", control.help).trim().to_owned();
            control.suggestions = suggestions(field.kind, resources);
        }
        control.has_placeholder_picker = matches!(
            field.kind,
            FieldKind::PlaceholderLine | FieldKind::PlaceholderText | FieldKind::Granted(_)
        );
        if control.has_placeholder_picker {
            form.raw(&name).clone_into(&mut control.value);
        }
        let saved = values::saved_name(&name);
        if form.has(&saved) {
            control = control.with_hidden(&saved, form.text(&saved));
        }
        Self { example: field.example, is_wide: field.is_wide, ..control }
    }

    /// The control for a list that `values::load_list` filled.
    pub fn for_list(form: &EditorForm, name: &str, label: &str, help: &str, initial: &str) -> Self {
        let flag = values::by_line_name(name);
        let (widget, hint) = match form.checked(&flag) {
            true => (Widget::CodeArea, "One per line."),
            false => (Widget::CodeInput, "Separate with commas."),
        };
        let control = Self::with_initial(form, name, label, widget, initial).help(format!("{help} {hint}"));
        control.with_hidden(&flag, &form.checked(&flag).to_string())
    }
}

fn widget(form: &EditorForm, row: &str, field: &Field, context: FieldContext<'_>) -> Widget {
    use FieldContext::{Step, When};
    let name = field.name(row);
    let part = |part: &str| form.raw(&format!("{name}.{part}")).to_owned();
    let pairs = |style| Widget::Pairs(PairList::new(form, &name, field.label, style));
    let comparisons = |left| Widget::Comparisons(ComparisonList::new(form, &name, left));
    match (field.kind, context) {
        (FieldKind::PlaceholderText, _) => Widget::TextArea,
        (FieldKind::Query, _) => Widget::CodeArea,
        (FieldKind::Checkbox, _) => Widget::Checkbox,
        (FieldKind::Duration, _) => Widget::Duration(part("unit")),
        (FieldKind::OneOf(words), _) => Widget::one_of(words),
        (FieldKind::Select(choices), _) => {
            Widget::Select(choices.iter().map(|&(value, label)| (value.into(), label.into())).collect())
        }
        (FieldKind::AnyOf(words), _) => {
            let ticked = form.list(&name);
            let choice = |&word: &&str| (word.into(), word.replace('_', " "), ticked.contains(&word.into()));
            Widget::Checkboxes(words.iter().map(choice).collect())
        }
        (FieldKind::Headers, _) => pairs(&pairs::HEADERS),
        (FieldKind::Arguments, _) => pairs(&pairs::ARGUMENTS),
        (FieldKind::Inputs, _) => pairs(&pairs::INPUTS),
        (FieldKind::Body, _) => pairs(&pairs::BODY),
        (FieldKind::Mapping, _) => pairs(&pairs::MAPPING),
        (FieldKind::Comparisons, _) => comparisons(LeftSide::Pointer),
        (FieldKind::Condition, _) => comparisons(LeftSide::Path),
        (FieldKind::Group(fields), _) => Widget::Group(
            fields.iter().map(|field| Control::for_field(form, &name, field, context)).collect(),
        ),
        (FieldKind::Timetable, When(choices, _)) => {
            Widget::Timetable(Box::new(TimetableFields::new(form, row, choices.schedule_floor, choices.now)))
        }
        (FieldKind::Endpoint, When(_, endpoints)) => Widget::ReloadingSelect(
            endpoints.iter().map(|endpoint| (endpoint.id.to_string(), endpoint.name.clone())).collect(),
        ),
        (FieldKind::Mailbox, When(choices, _)) => Widget::Select(
            choices.mailboxes.iter().map(|(id, name)| (id.to_string(), name.clone())).collect(),
        ),
        (FieldKind::Command, Step(resources)) => {
            Widget::Command(commands(resources, form.text(&name)), part("typed"))
        }
        // A global template has no members to choose from. Those who are ticked come first, to keep their order.
        (FieldKind::People, Step(resources)) if resources.team.is_some() => {
            let ticked = form.list(&name);
            let others = resources.people.iter().filter(|person| !ticked.contains(person));
            let choice = |person: &String| (person.clone(), person.clone(), ticked.contains(person));
            Widget::Checkboxes(ticked.iter().chain(others).map(choice).collect())
        }
        _ if field.is_monospace => Widget::CodeInput,
        _ => Widget::TextInput,
    }
}

fn commands(resources: &StepResources, chosen: &str) -> Vec<(String, String)> {
    let agent = resources.agent.as_deref().unwrap_or("not set up");
    let mut choices = vec![(String::new(), "Choose…".to_owned())];
    choices.extend(resources.commands.iter().map(|name| (name.clone(), name.clone())));
    choices.push((AGENT.to_owned(), format!("{AGENT_LABEL} ({agent})")));
    choices.push((BY_PLACEHOLDER.to_owned(), "Whichever a placeholder names…".to_owned()));
    if choices.iter().all(|(name, _)| name != chosen) {
        let is_granted = resources.commands.iter().any(|name| name.eq_ignore_ascii_case(chosen));
        choices
            .push((chosen.to_owned(), format!("{chosen}{}", if is_granted { "" } else { " (not granted)" })));
    }
    choices
}

/// The names or patterns of one kind that the team is granted.
pub fn granted(resources: &StepResources, grant: Grant) -> &[String] {
    match grant {
        Grant::Command => &resources.commands,
        Grant::Workspace => &resources.workspaces,
        Grant::MailRecipient => &resources.recipients,
        Grant::SlackChannel => &resources.channels,
        Grant::JiraProject => &resources.projects,
        Grant::TaskQueue => &resources.task_queues,
    }
}

/// The granted names that can be typed as they are, which a mail domain or `*` cannot.
fn suggestions(kind: FieldKind, resources: &StepResources) -> Vec<String> {
    let FieldKind::Granted(grant) = kind else { return Vec::new() };
    let is_mail = grant == Grant::MailRecipient;
    let is_whole =
        |name: &&String| !name.contains('*') && (!is_mail || name.find('@').is_some_and(|at| at > 0));
    let members = resources.people.iter().filter(|_| is_mail);
    members.chain(granted(resources, grant).iter().filter(is_whole)).cloned().collect()
}

/// The sentence after a field's help that says what the team may put there.
fn grant_note(kind: FieldKind, resources: &StepResources) -> String {
    let grant = match (kind, &resources.team) {
        (FieldKind::Granted(grant), Some(_)) => grant,
        (FieldKind::People, None) => return "Separate addresses by commas.".to_owned(),
        _ => return String::new(),
    };
    let names = match granted(resources, grant) {
        names if names.iter().any(|name| name == "*") => "any".to_owned(),
        names => clip(&names.join(", "), MAX_LISTED_CHARS),
    };
    match (grant, names.as_str()) {
        (Grant::MailRecipient, "") => "The team may write to its members.".to_owned(),
        (Grant::MailRecipient, _) => format!("Granted besides the team's members: {names}."),
        (Grant::Workspace, "") => "None is granted to the team; an admin can do that in Settings.".to_owned(),
        (_, "") => String::new(),
        _ => format!("Granted: {names}."),
    }
}
