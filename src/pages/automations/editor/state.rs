//! What the editor holds between requests, from a saved automation to the draft that it sends.

use super::limits;
use super::whens::{self, WHENS, WhenRow};
use crate::domain::condition::Condition;
use crate::domain::invalid::read;
use crate::domain::schema::DeclaredInput;
use crate::domain::sources::{Channel, When};
use crate::manage::automations::{
    self, AutomationDefinition, AutomationDraft, AutomationKind, AutomationView, ChoiceQuery, EditorChoices,
    TemplateChoice, WhenDraft,
};
use crate::pages::automations::tester::TestSource;
use crate::pages::editing::{EditorForm, comparisons, inputs, values};
use crate::pages::prelude::*;
use crate::store::models::Owner;

pub const CONDITION: &str = "condition";
pub const PATTERNS: &str = "repositoryPatterns";
pub const LAST_DEFAULT: &str = "default.templateId";

/// The editor's form, with the saved automation and the choices that its owner has.
pub struct AutomationEditor {
    pub form: EditorForm,
    pub saved: Option<AutomationView>,
    pub choices: EditorChoices,
    pub templates: Vec<TemplateChoice>,
    /// This is empty if the when belongs to an endpoint and so is not edited here.
    pub whens: Vec<WhenRow>,
}

/// The form as it starts for a saved automation.
pub fn load(saved: &AutomationView) -> EditorForm {
    let (mut form, definition) = (EditorForm::default(), &saved.definition);
    form.set("name", &definition.name);
    form.set("templateId", &definition.template_id);
    definition.when.iter().for_each(|when| whens::load(&mut form, when));
    if let Some(patterns) = &definition.repository_patterns {
        values::load_list(&mut form, PATTERNS, patterns.list());
    }
    if let Some(target) = &definition.target_connection_id {
        form.set("targetConnectionId", target);
    }
    if let Some(condition) = &definition.condition {
        comparisons::load_condition(&mut form, CONDITION, &json!(condition));
    }
    for (name, value) in limits::fields(definition.limits) {
        form.set(name, value);
    }
    form
}

/// A field follows the source's default until someone changes it. A hidden field remembers the last default.
fn follow_default(form: &mut EditorForm, name: &str, default: &str) {
    let last_default = format!("default.{name}");
    if form.text(name) == form.text(&last_default) {
        form.set(name, default);
    }
    form.set(&last_default, default);
}

impl AutomationEditor {
    pub async fn new(req: &PageRequest, form: EditorForm, saved: Option<AutomationView>) -> Result<Self> {
        let (connection_id, team_id) = match &saved {
            Some(AutomationView {
                definition: AutomationDefinition { connection_id: Some(id), .. }, ..
            }) => (Some(id.clone()), None),
            Some(saved) => (None, saved.definition.team_id.clone()),
            None => (form.optional("connectionId")?, form.optional("teamId")?),
        };
        let choices =
            automations::editor_choices(&req.caller, connection_id.clone(), team_id.clone()).await?;
        let query = ChoiceQuery { connection_id, team_id, source: None };
        let mut templates = automations::template_choices(&req.caller, query).await?;
        templates.sort_by_cached_key(|template| template.name.to_lowercase());
        Ok(Self { form, saved, choices, templates, whens: Vec::new() })
    }

    /// Brings the fields in line with the chosen sources and template. Says whether that made new ones.
    pub fn sync_fields(&mut self) -> bool {
        let mut changed = false;
        if !self.is_paired() {
            (self.whens, changed) = whens::sync_fields(&mut self.form, &self.choices);
        }
        if let (None, Some(first)) = (&self.saved, self.whens.first()) {
            let is_offered = |id: &&str| self.templates.iter().any(|template| template.id.as_str() == *id);
            let default = first.source.descriptor().default_template.filter(is_offered).unwrap_or_default();
            follow_default(&mut self.form, "templateId", default);
        }
        if let ([only], "") = (self.templates.as_slice(), self.form.text("templateId")) {
            self.form.set("templateId", &only.id);
        }
        if self.form.text("optionsOf") != self.form.text("templateId") {
            self.form.clear("inputs");
            changed |= !self.options().is_empty();
        }
        if self.saved.is_none() && !self.whens.is_empty() {
            for (name, default) in limits::fields(self.default_limits()) {
                follow_default(&mut self.form, name, &default);
            }
        }
        changed
    }

    /// Adds or removes the row that a button named.
    pub fn change_rows(&mut self) {
        let is_full = self.form.rows(WHENS).len() >= automations::MAX_WHENS;
        if !(is_full && self.form.text("addRow") == WHENS) {
            comparisons::change_rows(&mut self.form);
        }
    }

    /// Whether the automation is a trigger or a template webhook.
    pub fn is_paired(&self) -> bool {
        self.saved.as_ref().is_some_and(|saved| {
            matches!(saved.kind, AutomationKind::Trigger | AutomationKind::TemplateWebhook)
        })
    }

    /// For a team's automation, whether it listens to repositories; otherwise it may act on one.
    pub fn team_listens(&self) -> Option<bool> {
        let listens = self.whens.iter().any(|when| when.source.descriptor().channel == Channel::Repository);
        (matches!(self.choices.owner, Owner::Team(_)) && !self.is_paired()).then_some(listens)
    }

    pub fn template(&self) -> Option<&TemplateChoice> {
        self.templates.iter().find(|template| template.id.as_str() == self.form.text("templateId"))
    }

    fn is_filled(&self, input: &str) -> bool {
        self.whens.iter().any(|when| when.fills(&self.form, input))
    }

    /// The options that were saved for the chosen template.
    fn saved_options(&self) -> impl Iterator<Item = (&String, &Value)> {
        let saved = self.saved.iter().map(|saved| &saved.definition);
        saved
            .filter(|saved| saved.template_id.as_str() == self.form.text("templateId"))
            .flat_map(|saved| &saved.inputs)
    }

    /// Each option with its saved value.
    pub fn options(&self) -> Vec<(&DeclaredInput, Option<&Value>)> {
        let declared = self.template().into_iter().flat_map(|template| &template.options);
        let saved =
            |key: &String| self.saved_options().find(|(saved, _)| *saved == key).map(|(_, value)| value);
        declared.filter(|input| !self.is_filled(&input.key)).map(|input| (input, saved(&input.key))).collect()
    }

    /// Saved options that the template gives no field for.
    pub fn undeclared_options(&self) -> Vec<(&String, &Value)> {
        let has_field = |key: &String| {
            self.template().is_some_and(|template| template.options.iter().any(|input| input.key == *key))
        };
        self.saved_options().filter(|(key, _)| !has_field(key)).collect()
    }

    pub fn is_dropped(&self, option: &str) -> bool {
        self.form.all("drop").contains(&option)
    }

    pub fn sources(&self) -> Vec<TestSource<'_>> {
        if let Some(saved) = self.saved.as_ref().filter(|_| self.is_paired()) {
            let test_source =
                |when: &When| TestSource { source: when.source(), endpoint: None, when: Some(when.clone()) };
            return saved.definition.when.iter().map(test_source).collect();
        }
        let test_source = |entry: &WhenRow| TestSource {
            source: entry.source,
            endpoint: entry.endpoint(&self.form, &self.choices),
            when: entry.read(&self.form).ok(),
        };
        self.whens.iter().map(test_source).collect()
    }

    pub fn draft(&self) -> Result<AutomationDraft> {
        let (form, saved) = (&self.form, self.saved.as_ref().map(|saved| &saved.definition));
        let mut draft =
            AutomationDraft { name: Some(form.text("name").to_owned()), ..AutomationDraft::default() };
        if saved.is_none() {
            draft.enabled = Some(form.checked("enabled"));
            (draft.connection_id, draft.team_id) = (form.optional("connectionId")?, form.optional("teamId")?);
        }
        if !self.is_paired() {
            let when = |entry: &WhenRow| {
                entry.read(form).map(|when| WhenDraft { source: entry.source, filters: when.filters() })
            };
            draft.when = Some(self.whens.iter().map(when).collect::<Result<_, _>>()?);
        }
        if let Some(listens) = self.team_listens() {
            let patterns = listens.then(|| read(&json!(values::read_list(form, PATTERNS))));
            draft.repository_patterns = Some(patterns.transpose()?);
            draft.target_connection_id = Some(form.optional("targetConnectionId")?.filter(|_| !listens));
        }
        let was_empty = saved.is_some_and(|saved| saved.condition.as_ref().is_none_or(Condition::is_empty));
        draft.condition = comparisons::read_group(form, CONDITION)?.or((!was_empty).then_some(Value::Null));

        let template = form.optional("templateId")?;
        let template = template
            .ok_or_else(|| Code::TemplateRequired.at("templateId", "choose the template to start"))?;
        draft.template_id = Some(Some(template));
        let options = draft.inputs.insert(Default::default());
        for (input, saved) in self.options() {
            options.extend(inputs::read(form, input, saved)?.map(|value| (input.key.clone(), value)));
        }
        let kept = self.undeclared_options().into_iter().filter(|(key, _)| !self.is_dropped(key));
        options.extend(kept.map(|(key, value)| (key.clone(), value.clone())));

        limits::read(form, saved.map(|saved| saved.limits), &mut draft)?;
        Ok(draft)
    }

    /// The form's name for `filters.<key>` or `when[<index>].filters.<key>`.
    fn filter_named(&self, field: &str) -> Option<String> {
        let (when, key) = field.split_once("filters.")?;
        let index = match when {
            "" if self.whens.len() == 1 => 0,
            _ => when.strip_prefix("when[")?.strip_suffix("].")?.parse().ok()?,
        };
        Some(self.whens.get(index)?.name(key))
    }

    /// Shows a refusal by the field it is about, also where saving knows that field by another name.
    pub fn refuse(&mut self, problem: Problem) {
        let field = problem.field.as_deref().unwrap_or_default();
        let row = field
            .strip_prefix("filters.fields.")
            .and_then(|input| self.whens.iter().find_map(|when| when.row_mapping(&self.form, input)))
            .or_else(|| self.filter_named(field));
        let placed = row.map(|row| problem.code.at(&row, &problem.message));
        self.form.refuse(placed.unwrap_or(problem));
    }
}
