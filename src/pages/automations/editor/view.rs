//! The editor as its template draws it.

use std::collections::BTreeSet;

use askama::Template;
use serde_json::Value;

use super::backtest::Panel;
use super::comparisons::{self, COLUMN, CONDITION, FIELD, Group};
use super::limits;
use super::state::{Editor, LAST_DEFAULT, PATTERNS};
use super::whens::{self, Card, Part};
use crate::domain::condition::{FIELDS, Op};
use crate::domain::ids::TeamId;
use crate::domain::problem::Problem;
use crate::domain::settings::Setting;
use crate::domain::sources::{SourceKind, When};
use crate::domain::text::{clip, plain};
use crate::explain::tester::Trial;
use crate::manage::automations::{AutomationView, Kind, MAX_WHENS};
use crate::pages::automations::control::{Control, Widget};
use crate::pages::automations::recipes::{Recipe, Step};
use crate::pages::automations::tester::{self, Heard, Tester};
use crate::pages::automations::{LIST, address, options};
use crate::pages::request::PageRequest;
use crate::pages::shell::{Section, Shell};
use crate::store::models::Owner;

#[derive(Template)]
#[template(path = "automations/editor.html", blocks = ["form"])]
pub struct EditorPage {
    shell: Shell,
    saved: Option<AutomationView>,
    title: String,
    owner_name: String,
    team: Option<(TeamId, String)>,
    dialog: bool,
    /// Whether this answer opens the dialog, and so brings its header.
    opens_dialog: bool,
    action: String,
    back: String,
    carried: Vec<(&'static str, String)>,
    /// Of the recipe that filled the form in.
    needs: Vec<Step>,
    name_field: Control,
    /// Whether a new form is being drawn for the first time.
    is_opening: bool,
    enabled: Option<Control>,
    cards: Vec<Card>,
    has_room: bool,
    lost_a_card: bool,
    switched_off: Vec<Setting>,
    repositories: Option<Control>,
    condition: Group,
    keys: BTreeSet<String>,
    hears_changes: bool,
    operators: &'static [Op],
    template: Control,
    template_warning: Option<String>,
    options: Vec<Control>,
    mappable: Vec<String>,
    /// The key, the value in words, and whether it is to be dropped.
    leftovers: Vec<(String, String, bool)>,
    target: Option<Control>,
    limits: limits::Controls,
    pub backtest: Option<Panel>,
    is_of_whole_log: bool,
    tester: Option<Tester>,
    error: String,
}

/// What a condition can read besides the payload.
fn keys(heard: &[Heard<'_>]) -> BTreeSet<String> {
    let samples = heard.iter().filter_map(|one| one.when.as_ref()).flat_map(When::samples);
    let slots: Vec<Value> = samples.map(|sample| sample.facts.slots(sample.payload.json())).collect();
    let own = slots
        .iter()
        .filter_map(Value::as_object)
        .flat_map(|keys| keys.keys())
        .filter(|key| *key != "trigger");
    let fields = FIELDS.iter().map(|field| format!("{FIELD}{field}"));
    let of_changes = fields.chain([COLUMN.to_owned()]).filter(|_| hears_changes(heard));
    own.cloned().chain(["payload.".to_owned(), "trigger.source".to_owned()]).chain(of_changes).collect()
}

fn hears_changes(heard: &[Heard<'_>]) -> bool {
    heard.iter().any(|one| one.source == SourceKind::DataChange)
}

impl Editor {
    fn template_control(&self) -> Control {
        let is_fixed = self.saved.as_ref().is_some_and(|saved| saved.kind == Kind::TemplateWebhook);
        let chosen = self.sheet.text("templateId");
        let offered = self.templates.iter().filter(|template| !is_fixed || template.id.as_str() == chosen);
        let mut choices: Vec<_> =
            offered.map(|template| (template.id.to_string(), template.name.clone())).collect();
        if let Some(saved) = self.saved.as_ref().filter(|_| self.template().is_none()) {
            choices.push((
                saved.definition.template_id.to_string(),
                format!("{} (inactive)", saved.template_name),
            ));
        }
        let help = match self.template() {
            _ if is_fixed => "A template webhook always starts its own template.",
            Some(template) => &template.description,
            None => "",
        };
        Control::new(&self.sheet, "templateId", "Template", Widget::Picker(choices))
            .help(help)
            .carrying("optionsOf", chosen)
            .carrying(LAST_DEFAULT, self.sheet.text(LAST_DEFAULT))
    }

    fn target_control(&self) -> Control {
        let repositories = self.around.repositories.iter().map(|(id, name)| (id.to_string(), name.clone()));
        let choices = [(String::new(), "None".to_owned())].into_iter().chain(repositories).collect();
        Control::new(&self.sheet, "targetConnectionId", "Repository to act on", Widget::Select(choices))
            .help("One the team owns, or that is shared with it.")
    }

    pub async fn draw(&self, req: &PageRequest, trials: Vec<Trial>) -> Result<EditorPage, Problem> {
        let (sheet, around, heard) = (&self.sheet, &self.around, self.heard());
        let id = self.saved.as_ref().map(|saved| saved.id.clone());
        let logged = tester::recent(req, sheet, &heard, around.owner.clone(), id).await?;
        let opens_dialog = req.is_partial() && req.request.method().is_safe();
        let dialog = opens_dialog || (req.is_partial() && sheet.text("from") == "repository");
        let mut carried = vec![("revision", sheet.text("revision").to_owned())];
        let mut needs = Vec::new();
        if let Some(recipe) = sheet.optional::<Recipe>("recipe")? {
            carried.push(("recipe", recipe.to_string()));
            needs = recipe.steps(&req.caller, around).await?;
        }
        let owners_page = match &around.owner {
            Owner::Repository(id) => {
                carried.push(("connectionId", id.to_string()));
                carried.extend(dialog.then(|| ("from", "repository".to_owned())));
                Some(format!("/connections/{id}"))
            }
            Owner::Team(id) => {
                carried.push(("teamId", id.to_string()));
                None
            }
            Owner::Platform => None,
        };
        let own_page = self.saved.as_ref().map(|saved| address(&saved.id));
        let is_heard =
            |setting: &Setting| heard.iter().any(|one| one.source.descriptor().switch == Some(*setting));
        let patterns_help = "The team's own, as owner/name. * matches anything, ! excludes.";
        let declared = self.template().into_iter().flat_map(|template| &template.options);
        let leftover =
            |(key, value): (&String, &Value)| (key.clone(), clip(&plain(value), 100), self.is_dropped(key));
        Ok(EditorPage {
            shell: req.shell(Section::Automations),
            title: self
                .saved
                .as_ref()
                .map_or("New automation".to_owned(), |saved| format!("Edit {}", saved.definition.name)),
            owner_name: around.owner_name.clone(),
            team: around.team.clone(),
            action: own_page.as_ref().map_or(format!("{LIST}/new"), |own| format!("{own}/edit")),
            back: own_page.filter(|_| !dialog).or(owners_page).unwrap_or(LIST.to_owned()),
            is_opening: self.saved.is_none() && req.request.method().is_safe(),
            name_field: Control::new(sheet, "name", "Name", Widget::Line),
            enabled: self
                .saved
                .is_none()
                .then(|| Control::starting(sheet, "enabled", "Switch it on now", Widget::Switch, "true")),
            cards: self.whens.iter().map(|when| when.draw(sheet, around)).collect(),
            lost_a_card: sheet.fresh == whens::WHENS,
            has_room: !self.is_paired() && self.whens.len() < MAX_WHENS,
            switched_off: around.switched_off.iter().copied().filter(is_heard).collect(),
            repositories: (self.team_listens() == Some(true))
                .then(|| whens::draw_list(sheet, PATTERNS, "Repositories", patterns_help, "*")),
            condition: comparisons::draw(sheet, CONDITION),
            keys: keys(&heard),
            hears_changes: hears_changes(&heard),
            operators: Op::ALL,
            template: self.template_control(),
            template_warning: self.template().and_then(|template| template.warning.clone()),
            options: self
                .options()
                .into_iter()
                .map(|(input, saved)| options::control(sheet, input, saved))
                .collect(),
            mappable: declared.map(|input| input.key.clone()).chain(["description".to_owned()]).collect(),
            leftovers: self.leftovers().into_iter().map(leftover).collect(),
            target: (self.team_listens() == Some(false)
                && (!around.repositories.is_empty() || sheet.has("targetConnectionId")))
            .then(|| self.target_control()),
            limits: limits::draw(sheet, around.highest_daily_cap),
            backtest: None,
            is_of_whole_log: sheet.checked("wholeLog"),
            tester: Tester::draw(sheet, &heard, &logged, trials, req),
            error: sheet.unplaced_error(),
            saved: self.saved.clone(),
            dialog,
            opens_dialog,
            carried,
            needs,
        })
    }
}
