//! The automation editor's page.

use std::collections::{BTreeMap, BTreeSet};

use super::backtest::BacktestPanel;
use super::limits;
use super::state::{AutomationEditor, CONDITION, LAST_DEFAULT, PATTERNS};
use super::whens::{self, WhenCard};
use crate::domain::condition::FIELDS;
use crate::domain::settings::Setting;
use crate::domain::sources::{SourceKind, When};
use crate::domain::text::clip;
use crate::explain::tester::TesterResult;
use crate::manage::automations::{AutomationKind, MAX_WHENS};
use crate::pages::automations::recipes::{self, ChecklistItem, Recipe};
use crate::pages::automations::tester::{TestSource, TesterPanel};
use crate::pages::automations::{LIST, address};
use crate::pages::editing::comparisons::{COLUMN, ComparisonList, FIELD, LeftSide};
use crate::pages::editing::{Control, Widget, rows};
use crate::pages::prelude::*;
use crate::store::models::Owner;

#[derive(Template)]
#[template(path = "automations/editor.html", blocks = ["form"])]
pub struct AutomationEditorPage<'a> {
    shell: Shell,
    editor: &'a AutomationEditor,
    dialog: bool,
    /// Whether this answer opens the dialog, and so brings its header.
    opens_dialog: bool,
    action: String,
    back: String,
    hidden_fields: Vec<(&'static str, String)>,
    /// The prerequisites of the recipe that filled the form in.
    needs: Vec<ChecklistItem>,
    name_field: Control,
    enabled: Option<Control>,
    cards: Vec<WhenCard>,
    has_room: bool,
    switched_off: Vec<Setting>,
    repositories: Option<Control>,
    condition: ComparisonList,
    keys: BTreeSet<String>,
    listens_to_changes: bool,
    template: Control,
    options: Vec<Control>,
    mappable: Vec<String>,
    target: Option<Control>,
    limits: BTreeMap<&'static str, Control>,
    pub backtest: Option<BacktestPanel>,
    tester: Option<TesterPanel>,
    error: String,
}

impl AutomationEditorPage<'_> {
    fn title(&self) -> String {
        let saved = self.editor.saved.as_ref();
        saved.map_or("New automation".to_owned(), |saved| format!("Edit {}", saved.definition.name))
    }

    fn awaits_a_need(&self) -> bool {
        self.needs.iter().any(|need| need.is_met == Some(false))
    }

    fn limit(&self, name: &str) -> &Control {
        &self.limits[name]
    }
}

/// What a condition can read besides the payload.
fn keys(sources: &[TestSource<'_>]) -> BTreeSet<String> {
    let samples = sources.iter().filter_map(|one| one.when.as_ref()).flat_map(When::samples);
    let slots: Vec<Value> =
        samples.map(|sample| sample.facts.placeholder_keys(sample.payload.json())).collect();
    let source_keys = slots
        .iter()
        .filter_map(Value::as_object)
        .flat_map(|keys| keys.keys())
        .filter(|key| *key != "trigger");
    let fields = FIELDS.iter().map(|field| format!("{FIELD}{field}"));
    let of_changes = fields.chain([COLUMN.to_owned()]).filter(|_| listens_to_changes(sources));
    source_keys
        .cloned()
        .chain(["payload.".to_owned(), "trigger.source".to_owned()])
        .chain(of_changes)
        .collect()
}

fn listens_to_changes(sources: &[TestSource<'_>]) -> bool {
    sources.iter().any(|one| one.source == SourceKind::DataChange)
}

impl AutomationEditor {
    fn template_control(&self) -> Control {
        let is_fixed = self.saved.as_ref().is_some_and(|saved| saved.kind == AutomationKind::TemplateWebhook);
        let chosen = self.form.text("templateId");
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
        Control::new(&self.form, "templateId", "Template", Widget::ReloadingSelect(choices))
            .help(help)
            .with_hidden("optionsOf", chosen)
            .with_hidden(LAST_DEFAULT, self.form.text(LAST_DEFAULT))
    }

    fn target_control(&self) -> Control {
        let repositories = self.choices.repositories.iter().map(|(id, name)| (id.to_string(), name.clone()));
        let choices = [(String::new(), "None".to_owned())].into_iter().chain(repositories).collect();
        Control::new(&self.form, "targetConnectionId", "Repository to act on", Widget::Select(choices))
            .help("One the team owns, or that is shared with it.")
    }

    pub async fn draw(
        &self,
        req: &PageRequest,
        trials: Vec<TesterResult>,
    ) -> Result<AutomationEditorPage<'_>> {
        let (form, choices, sources) = (&self.form, &self.choices, self.sources());
        let id = self.saved.as_ref().map(|saved| saved.id.clone());
        let tester = TesterPanel::new(req, form, &sources, choices.owner.clone(), id, trials).await?;
        let opens_dialog = req.is_partial() && req.request.method().is_safe();
        let dialog = opens_dialog || (req.is_partial() && form.text("from") == "repository");
        let mut hidden_fields = Vec::new();
        let mut needs = Vec::new();
        if let Some(recipe) = form.optional::<Recipe>("recipe")? {
            hidden_fields.push(("recipe", recipe.to_string()));
            needs = recipe.checklist(&req.caller, choices).await?;
            hidden_fields.push((recipes::MISSING, recipes::missing(&needs)));
        }
        let owners_page = match &choices.owner {
            Owner::Repository(id) => {
                hidden_fields.push(("connectionId", id.to_string()));
                hidden_fields.extend(dialog.then(|| ("from", "repository".to_owned())));
                Some(format!("/connections/{id}"))
            }
            Owner::Team(id) => {
                hidden_fields.push(("teamId", id.to_string()));
                None
            }
            Owner::Platform => None,
        };
        let saved_page = self.saved.as_ref().map(|saved| address(&saved.id));
        let is_heard =
            |setting: &Setting| sources.iter().any(|one| one.source.descriptor().switch == Some(*setting));
        let patterns_help =
            "The team's own, as owner/name or group/subgroup/project. * matches anything, ! excludes.";
        let declared = self.template().into_iter().flat_map(|template| &template.options);
        Ok(AutomationEditorPage {
            shell: req.shell(Section::Automations),
            action: saved_page.as_ref().map_or(format!("{LIST}/new"), |page| format!("{page}/edit")),
            back: saved_page.filter(|_| !dialog).or(owners_page).unwrap_or(LIST.to_owned()),
            name_field: Control {
                example: "What it is for, in a few words",
                has_focus: self.saved.is_none() && req.request.method().is_safe(),
                ..Control::new(form, "name", "Name", Widget::TextInput)
            },
            enabled: self
                .saved
                .is_none()
                .then(|| Control::with_initial(form, "enabled", "Switch it on now", Widget::Switch, "true")),
            cards: self.whens.iter().map(|when| when.card(form, choices)).collect(),
            has_room: !self.is_paired() && self.whens.len() < MAX_WHENS,
            switched_off: choices.switched_off.iter().copied().filter(is_heard).collect(),
            repositories: (self.team_listens() == Some(true))
                .then(|| Control::for_list(form, PATTERNS, "Repositories", patterns_help, "*")),
            condition: ComparisonList::new(form, CONDITION, LeftSide::Path),
            keys: keys(&sources),
            listens_to_changes: listens_to_changes(&sources),
            template: self.template_control(),
            options: self
                .options()
                .into_iter()
                .map(|(input, saved)| self.option_control(input, saved))
                .collect(),
            mappable: declared.map(|input| input.key.clone()).chain(["description".to_owned()]).collect(),
            target: (self.team_listens() == Some(false)
                && (!choices.repositories.is_empty() || form.has("targetConnectionId")))
            .then(|| self.target_control()),
            limits: limits::controls(form, choices.highest_daily_cap),
            backtest: None,
            tester,
            error: form.unplaced_error(),
            editor: self,
            dialog,
            opens_dialog,
            hidden_fields,
            needs,
        })
    }
}
