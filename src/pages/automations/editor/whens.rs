//! An automation's whens as form fields, each built from its source's descriptor.

use super::changes;
use crate::domain::form::{Field, FieldKind};
use crate::domain::invalid::Invalid;
use crate::domain::problem::{Code, Result};
use crate::domain::sources::{SourceKind, When};
use crate::manage::automations::EditorChoices;
use crate::manage::endpoints::EndpointView;
use crate::pages::automations::sources_for;
use crate::pages::editing::rows::list_and_number;
use crate::pages::editing::{Control, EditorForm, FieldContext, Widget, values};

pub const WHENS: &str = "when";

/// One when of the form.
pub struct WhenRow {
    row: String,
    pub source: SourceKind,
}

/// The controls of one when.
pub struct WhenCard {
    pub name: String,
    pub source: Control,
    pub filters: Vec<Control>,
    /// A data change's filters on ids, which stand side by side.
    pub id_filters: Vec<Control>,
    pub lacks_endpoint: bool,
    pub lacks_mailbox: bool,
    pub error: String,
}

pub fn load(form: &mut EditorForm, when: &When) {
    let entry = WhenRow { row: form.add_row(WHENS), source: when.source() };
    entry.mark_drawn(form);
    if let When::DataChange(filters) = when {
        changes::load(form, &entry.row, filters);
    }
    let filters = when.filters();
    entry.fields().iter().for_each(|field| values::fill(form, &entry.row, field, &filters));
}

/// Adds a when with no filters, and returns its row. `sync_fields` then gives it the source's starting filters.
pub fn add(form: &mut EditorForm, source: &str) -> String {
    let row = form.add_row(WHENS);
    form.set(&format!("{row}.source"), source);
    row
}

/// The form's whens. One that is new, or whose source was changed, gets that source's starting filters;
/// the flag says whether any did.
pub fn sync_fields(form: &mut EditorForm, choices: &EditorChoices) -> (Vec<WhenRow>, bool) {
    if form.rows(WHENS).is_empty() {
        form.add_row(WHENS);
    }
    let (offered, mut entries, mut changed) = (sources_for(&choices.owner), Vec::new(), false);
    let wanted_endpoint = form.text("endpointId").to_owned();
    for row in form.rows(WHENS) {
        let asked =
            form.text(&format!("{row}.source")).parse().ok().filter(|source| offered.contains(source));
        let Some(source) = asked.or(offered.first().copied()) else { continue };
        let entry = WhenRow { row, source };
        if form.text(&entry.name("drawn")) != source.as_str() {
            changed = true;
            form.clear(&entry.row);
            entry.mark_drawn(form);
            let endpoint = match entry.endpoints(choices).as_slice() {
                [only] => only.id.as_str(),
                suited if suited.iter().any(|one| one.id.as_str() == wanted_endpoint) => &wanted_endpoint,
                _ => "",
            };
            for field in entry.fields() {
                let initial = match (field.kind, choices.mailboxes.as_slice()) {
                    (FieldKind::Endpoint, _) => endpoint,
                    (FieldKind::Mailbox, [(only, _)]) => only.as_str(),
                    _ => field.initial,
                };
                form.set(&entry.name(field.key), initial);
            }
        }
        entries.push(entry);
    }
    (entries, changed)
}

impl WhenRow {
    pub fn name(&self, key: &str) -> String {
        format!("{}.{key}", self.row)
    }

    fn fields(&self) -> &'static [Field] {
        self.source.descriptor().filters
    }

    fn named(&self, kind: FieldKind) -> Option<String> {
        self.fields().iter().find(|field| field.kind == kind).map(|field| self.name(field.key))
    }

    fn mark_drawn(&self, form: &mut EditorForm) {
        form.set(&self.name("source"), self.source);
        form.set(&self.name("drawn"), self.source);
    }

    /// The endpoints that its source can listen to.
    fn endpoints<'a>(&self, choices: &'a EditorChoices) -> Vec<&'a EndpointView> {
        let is_of_source = |endpoint: &&EndpointView| {
            endpoint.spec.as_ref().is_some_and(|spec| spec.source() == self.source)
        };
        choices.endpoints.iter().filter(is_of_source).collect()
    }

    pub fn endpoint<'a>(&self, form: &EditorForm, choices: &'a EditorChoices) -> Option<&'a EndpointView> {
        let name = self.named(FieldKind::Endpoint)?;
        choices.endpoints.iter().find(|endpoint| endpoint.id.as_str() == form.text(&name))
    }

    /// Whether each occurrence brings this input, which then cannot be an option.
    pub fn fills(&self, form: &EditorForm, input: &str) -> bool {
        self.source.descriptor().fills.contains(&input) || self.row_mapping(form, input).is_some()
    }

    pub fn row_mapping(&self, form: &EditorForm, input: &str) -> Option<String> {
        let rows = form.rows(&self.named(FieldKind::Mapping)?);
        rows.into_iter().find(|row| form.text(&format!("{row}.input")) == input)
    }

    pub fn read(&self, form: &EditorForm) -> Result<When> {
        let mut filters = values::read(form, &self.row, self.fields())?;
        if self.source == SourceKind::DataChange {
            filters.extend(changes::read(form, &self.row)?);
        }
        When::accept(self.source, &filters.into()).map_err(|invalid: Invalid| {
            let mapped = invalid.field.split_once('.').and_then(|(_, input)| self.row_mapping(form, input));
            match mapped {
                Some(row) => Code::InvalidFilters.at(&row, invalid.message),
                None => Code::InvalidFilters.of(invalid.within(&self.row)),
            }
        })
    }

    pub fn card(&self, form: &EditorForm, choices: &EditorChoices) -> WhenCard {
        let title = |source: SourceKind| (source.to_string(), source.descriptor().title.to_owned());
        let sources = Widget::ReloadingSelect(sources_for(&choices.owner).into_iter().map(title).collect());
        let (list, number) = list_and_number(&self.row);
        let endpoints = self.endpoints(choices);
        let spec = self.endpoint(form, choices).and_then(|endpoint| endpoint.spec.as_ref());
        let preset = spec.and_then(|spec| spec.preset).filter(|preset| !preset.sends_changes());
        let control = |field: &Field| {
            let control = Control::for_field(form, &self.row, field, FieldContext::When(choices, &endpoints));
            match preset.map(|preset| preset.example_types()) {
                Some(types) if field.kind == FieldKind::Endpoint && !types.is_empty() => {
                    control.help(format!("It receives types such as {}.", types.join(", ")))
                }
                _ => control,
            }
        };
        let (mut filters, mut id_filters): (Vec<_>, _) =
            (self.fields().iter().map(control).collect(), Vec::new());
        if let Some(spec) = spec.filter(|_| self.source == SourceKind::DataChange) {
            filters.extend(changes::controls(form, &self.row, spec));
            id_filters = changes::id_controls(form, &self.row, spec);
        }
        WhenCard {
            name: self.row.clone(),
            source: Control::new(form, &self.name("source"), "Source", sources)
                .with_hidden(list, number)
                .with_hidden(&self.name("drawn"), self.source.as_str()),
            lacks_endpoint: self.named(FieldKind::Endpoint).is_some() && endpoints.is_empty(),
            lacks_mailbox: self.named(FieldKind::Mailbox).is_some() && choices.mailboxes.is_empty(),
            error: form.take_error(&self.row),
            filters,
            id_filters,
        }
    }
}
