//! What the editor holds between requests, from a saved automation to the draft that it sends.

use serde_json::{Value, json};

use super::comparisons::{self, CONDITION};
use super::limits;
use super::whens::{self, Entry, WHENS};
use crate::domain::condition::Condition;
use crate::domain::invalid::read;
use crate::domain::problem::{Code, Problem};
use crate::domain::schema::Declared;
use crate::domain::sources::{Channel, When};
use crate::manage::automations::{
    self, AutomationDraft, AutomationView, ChoiceQuery, Definition, EditorChoices, Kind, TemplateChoice,
    WhenDraft,
};
use crate::pages::automations::options;
use crate::pages::automations::sheet::Sheet;
use crate::pages::automations::tester::Heard;
use crate::pages::request::PageRequest;
use crate::store::models::Owner;

pub const PATTERNS: &str = "repositoryPatterns";
pub const LAST_DEFAULT: &str = "default.templateId";

pub struct Editor {
    pub sheet: Sheet,
    pub saved: Option<AutomationView>,
    pub around: EditorChoices,
    pub templates: Vec<TemplateChoice>,
    /// Empty where the when is the endpoint's, and not edited here.
    pub whens: Vec<Entry>,
}

/// The form as it starts for a saved automation.
pub fn load(saved: &AutomationView) -> Sheet {
    let (mut sheet, definition) = (Sheet::default(), &saved.definition);
    sheet.set("name", &definition.name);
    sheet.set("revision", saved.revision);
    sheet.set("templateId", &definition.template_id);
    definition.when.iter().for_each(|when| whens::load(&mut sheet, when));
    if let Some(patterns) = &definition.repository_patterns {
        whens::load_list(&mut sheet, PATTERNS, patterns.list());
    }
    if let Some(target) = &definition.target_connection_id {
        sheet.set("targetConnectionId", target);
    }
    if let Some(condition) = &definition.condition {
        comparisons::load_condition(&mut sheet, CONDITION, &json!(condition));
    }
    for (name, value) in limits::fields(definition.limits) {
        sheet.set(name, value);
    }
    sheet
}

impl Editor {
    pub async fn new(
        req: &PageRequest,
        sheet: Sheet,
        saved: Option<AutomationView>,
    ) -> Result<Self, Problem> {
        let (connection_id, team_id) = match &saved {
            Some(AutomationView { definition: Definition { connection_id: Some(id), .. }, .. }) => {
                (Some(id.clone()), None)
            }
            Some(saved) => (None, saved.definition.team_id.clone()),
            None => (sheet.optional("connectionId")?, sheet.optional("teamId")?),
        };
        let around = automations::editor_choices(&req.caller, connection_id.clone(), team_id.clone()).await?;
        let query = ChoiceQuery { connection_id, team_id, source: None };
        let mut templates = automations::template_choices(&req.caller, query).await?;
        templates.sort_by_cached_key(|template| template.name.to_lowercase());
        Ok(Self { sheet, saved, around, templates, whens: Vec::new() })
    }

    /// Brings the fields in line with the chosen sources and template. Says whether that made new ones.
    pub fn settle(&mut self) -> bool {
        let mut changed = false;
        if !self.is_paired() {
            (self.whens, changed) = whens::settle(&mut self.sheet, &self.around);
        }
        // Like a limit, the template follows the source's default until someone changes it.
        if let (None, Some(first)) = (&self.saved, self.whens.first()) {
            let is_offered = |id: &&str| self.templates.iter().any(|template| template.id.as_str() == *id);
            let default = first.source.descriptor().default_template.filter(is_offered).unwrap_or_default();
            if self.sheet.text("templateId") == self.sheet.text(LAST_DEFAULT) {
                self.sheet.set("templateId", default);
            }
            self.sheet.set(LAST_DEFAULT, default);
        }
        if let ([only], "") = (self.templates.as_slice(), self.sheet.text("templateId")) {
            self.sheet.set("templateId", &only.id);
        }
        if self.sheet.text("optionsOf") != self.sheet.text("templateId") {
            self.sheet.clear("inputs");
            changed |= !self.options().is_empty();
        }
        if let (None, Some(first)) = (&self.saved, self.whens.first()) {
            let defaults = self.around.limits(first.source, first.endpoint(&self.sheet, &self.around));
            // A limit follows the source's default until someone changes it.
            for (name, default) in limits::fields(defaults) {
                let last_default = format!("default.{name}");
                if self.sheet.text(name) == self.sheet.text(&last_default) {
                    self.sheet.set(name, &default);
                }
                self.sheet.set(&last_default, default);
            }
        }
        changed
    }

    /// Adds or removes the row that a button named.
    pub fn change_rows(&mut self) {
        let is_full = self.sheet.rows(WHENS).len() >= automations::MAX_WHENS;
        if !(is_full && self.sheet.text("addRow") == WHENS) {
            comparisons::change_rows(&mut self.sheet);
        }
    }

    /// A trigger or a template webhook.
    pub fn is_paired(&self) -> bool {
        self.saved.as_ref().is_some_and(|saved| matches!(saved.kind, Kind::Trigger | Kind::TemplateWebhook))
    }

    /// For a team's automation, whether it listens to repositories; otherwise it may act on one.
    pub fn team_listens(&self) -> Option<bool> {
        let listens = self.whens.iter().any(|when| when.source.descriptor().channel == Channel::Repository);
        (matches!(self.around.owner, Owner::Team(_)) && !self.is_paired()).then_some(listens)
    }

    pub fn template(&self) -> Option<&TemplateChoice> {
        self.templates.iter().find(|template| template.id.as_str() == self.sheet.text("templateId"))
    }

    fn is_filled(&self, input: &str) -> bool {
        self.whens.iter().any(|when| when.fills(&self.sheet, input))
    }

    /// What was saved for the chosen template.
    fn saved_options(&self) -> impl Iterator<Item = (&String, &Value)> {
        let saved = self.saved.iter().map(|saved| &saved.definition);
        saved
            .filter(|saved| saved.template_id.as_str() == self.sheet.text("templateId"))
            .flat_map(|saved| &saved.inputs)
    }

    /// Each option with its saved value.
    pub fn options(&self) -> Vec<(&Declared, Option<&Value>)> {
        let declared = self.template().into_iter().flat_map(|template| &template.options);
        let saved = |key: &String| self.saved_options().find(|(own, _)| *own == key).map(|(_, value)| value);
        declared.filter(|input| !self.is_filled(&input.key)).map(|input| (input, saved(&input.key))).collect()
    }

    /// Saved options that the template gives no field for.
    pub fn leftovers(&self) -> Vec<(&String, &Value)> {
        let has_field = |key: &String| {
            self.template().is_some_and(|own| own.options.iter().any(|input| input.key == *key))
        };
        self.saved_options().filter(|(key, _)| !has_field(key)).collect()
    }

    pub fn is_dropped(&self, option: &str) -> bool {
        self.sheet.all("drop").contains(&option)
    }

    pub fn heard(&self) -> Vec<Heard<'_>> {
        if let Some(saved) = self.saved.as_ref().filter(|_| self.is_paired()) {
            let hear =
                |when: &When| Heard { source: when.source(), endpoint: None, when: Some(when.clone()) };
            return saved.definition.when.iter().map(hear).collect();
        }
        let hear = |entry: &Entry| Heard {
            source: entry.source,
            endpoint: entry.endpoint(&self.sheet, &self.around),
            when: entry.read(&self.sheet).ok(),
        };
        self.whens.iter().map(hear).collect()
    }

    pub fn draft(&self) -> Result<AutomationDraft, Problem> {
        let (sheet, saved) = (&self.sheet, self.saved.as_ref().map(|saved| &saved.definition));
        let mut draft =
            AutomationDraft { name: Some(sheet.text("name").to_owned()), ..AutomationDraft::default() };
        if saved.is_none() {
            draft.enabled = Some(sheet.checked("enabled"));
            (draft.connection_id, draft.team_id) =
                (sheet.optional("connectionId")?, sheet.optional("teamId")?);
        }
        if !self.is_paired() {
            let when = |entry: &Entry| {
                entry.read(sheet).map(|when| WhenDraft { source: entry.source, filters: when.filters() })
            };
            draft.when = Some(self.whens.iter().map(when).collect::<Result<_, _>>()?);
        }
        if let Some(listens) = self.team_listens() {
            let patterns = listens.then(|| read(&json!(whens::read_list(sheet, PATTERNS))));
            draft.repository_patterns = Some(patterns.transpose()?);
            draft.target_connection_id = Some(sheet.optional("targetConnectionId")?.filter(|_| !listens));
        }
        let was_empty = saved.is_some_and(|saved| saved.condition.as_ref().is_none_or(Condition::is_empty));
        draft.condition = comparisons::read_group(sheet, CONDITION)?.or((!was_empty).then_some(Value::Null));

        let template = sheet.optional("templateId")?;
        let template = template
            .ok_or_else(|| Code::TemplateRequired.at("templateId", "choose the template to start"))?;
        draft.template_id = Some(Some(template));
        let inputs = draft.inputs.insert(Default::default());
        for (input, saved) in self.options() {
            inputs.extend(options::read(sheet, input, saved)?.map(|value| (input.key.clone(), value)));
        }
        let kept = self.leftovers().into_iter().filter(|(key, _)| !self.is_dropped(key));
        inputs.extend(kept.map(|(key, value)| (key.clone(), value.clone())));

        limits::read(sheet, saved.map(|saved| saved.limits), &mut draft)?;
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
            .and_then(|input| self.whens.iter().find_map(|when| when.row_mapping(&self.sheet, input)))
            .or_else(|| self.filter_named(field));
        let placed =
            row.map(|row| problem.code.at(&row, problem.detail.trim_start_matches(&format!("{field}: "))));
        let of_when = self.whens.iter().enumerate().find_map(|(index, when)| {
            let member = field.strip_prefix(&format!("when[{index}].filters."));
            let member = member.or(field.strip_prefix("filters.").filter(|_| self.whens.len() == 1))?;
            Some(
                problem.code.at(&when.name(member), problem.detail.trim_start_matches(&format!("{field}: "))),
            )
        });
        self.sheet.refuse(placed.or(of_when).unwrap_or(problem));
    }
}
