//! An automation's whens as form fields, each drawn from its source's descriptor.

use serde_json::{Map, Value};

use super::changes;
use super::comparisons::{self, Group, Left};
use crate::domain::form::{Field, FieldKind};
use crate::domain::invalid::Invalid;
use crate::domain::problem::{Code, Problem};
use crate::domain::sources::{SourceKind, When};
use crate::domain::text::plain;
use crate::manage::automations::EditorChoices;
use crate::manage::endpoints::EndpointView;
use crate::pages::automations::control::{Control, Widget, one_of};
use crate::pages::automations::sheet::{MAX_ROWS, Sheet, membership};
use crate::pages::automations::{sources_for, timetable};

pub const WHENS: &str = "when";

/// One when of the form.
pub struct Entry {
    row: String,
    pub source: SourceKind,
}

pub struct Card {
    pub name: String,
    pub source: Control,
    pub parts: Vec<Part>,
    pub lacks_endpoint: bool,
    pub lacks_mailbox: bool,
    pub error: String,
}

pub enum Part {
    Plain(Control),
    /// Side by side.
    Beside(Vec<Control>),
    Timetable(Box<timetable::Fields>),
    Comparisons(&'static Field, Group),
    Mapping(&'static Field, Mapping),
}

pub struct Mapping {
    pub list: String,
    pub rows: Vec<Mapped>,
    pub has_room: bool,
    pub is_fresh: bool,
    pub error: String,
}

pub struct Mapped {
    pub name: String,
    pub membership: (String, String),
    pub input: String,
    pub pointer: String,
    pub error: String,
    pub is_fresh: bool,
}

/// Commas separate a list's entries, unless one of them holds a comma: then lines do.
pub fn load_list(sheet: &mut Sheet, name: &str, entries: &[String]) {
    let by_line = entries.iter().any(|entry| entry.contains(','));
    sheet.set(name, entries.join(if by_line { "\n" } else { ", " }));
    sheet.set(&format!("{name}.byLine"), by_line);
}

pub fn read_list(sheet: &Sheet, name: &str) -> Vec<String> {
    if sheet.checked(&format!("{name}.byLine")) { sheet.lines(name) } else { sheet.list(name) }
}

pub fn draw_list(sheet: &Sheet, name: &str, label: &str, help: &str, initial: &str) -> Control {
    let flag = format!("{name}.byLine");
    let (widget, hint) = if sheet.checked(&flag) {
        (Widget::Block, "One per line.")
    } else {
        (Widget::Code, "Separate with commas.")
    };
    let control = Control::starting(sheet, name, label, widget, initial).help(format!("{help} {hint}"));
    control.carrying(&flag, sheet.checked(&flag))
}

pub fn load(sheet: &mut Sheet, when: &When) {
    let entry = Entry { row: sheet.add_row(WHENS), source: when.source() };
    entry.mark_drawn(sheet);
    if let When::DataChange(filters) = when {
        changes::load(sheet, &entry.row, filters);
    }
    let filters = when.filters();
    for field in entry.fields() {
        let (name, saved) = (entry.name(field.key), &filters[field.key]);
        let items = saved.as_array().into_iter().flatten();
        match field.kind {
            FieldKind::Timetable => timetable::load(sheet, &entry.row, when),
            FieldKind::List | FieldKind::AnyOf(_) => {
                load_list(sheet, &name, &items.map(plain).collect::<Vec<_>>())
            }
            FieldKind::Comparisons => {
                items.for_each(|item| comparisons::load_row(sheet, &name, Left::Pointer, item))
            }
            FieldKind::Mapping => {
                for (input, pointer) in saved.as_object().into_iter().flatten() {
                    let row = sheet.add_row(&name);
                    sheet.set(&format!("{row}.input"), input);
                    sheet.set(&format!("{row}.pointer"), plain(pointer));
                }
            }
            _ => sheet.set(&name, plain(saved)),
        }
    }
}

/// The form's whens. One that is new, or whose source was changed, gets that source's starting filters;
/// the flag says whether any did.
pub fn settle(sheet: &mut Sheet, around: &EditorChoices) -> (Vec<Entry>, bool) {
    if sheet.rows(WHENS).is_empty() {
        sheet.add_row(WHENS);
    }
    let (offered, mut entries, mut changed) = (sources_for(&around.owner), Vec::new(), false);
    let wanted_endpoint = sheet.text("endpointId").to_owned();
    for row in sheet.rows(WHENS) {
        let asked =
            sheet.text(&format!("{row}.source")).parse().ok().filter(|source| offered.contains(source));
        let Some(source) = asked.or(offered.first().copied()) else { continue };
        let entry = Entry { row, source };
        if sheet.text(&entry.name("drawn")) != source.as_str() {
            changed = true;
            sheet.clear(&entry.row);
            entry.mark_drawn(sheet);
            let endpoint = match entry.endpoints(around).as_slice() {
                [only] => only.id.as_str(),
                suited if suited.iter().any(|one| one.id.as_str() == wanted_endpoint) => &wanted_endpoint,
                _ => "",
            };
            for field in entry.fields() {
                let initial = match (field.kind, around.mailboxes.as_slice()) {
                    (FieldKind::Endpoint, _) => endpoint,
                    (FieldKind::Mailbox, [(only, _)]) => only.as_str(),
                    _ => field.initial,
                };
                sheet.set(&entry.name(field.key), initial);
            }
        }
        entries.push(entry);
    }
    (entries, changed)
}

impl Entry {
    pub fn name(&self, key: &str) -> String {
        format!("{}.{key}", self.row)
    }

    fn fields(&self) -> &'static [Field] {
        self.source.descriptor().filters
    }

    fn named(&self, shape: FieldKind) -> Option<String> {
        self.fields().iter().find(|field| field.kind == shape).map(|field| self.name(field.key))
    }

    fn mark_drawn(&self, sheet: &mut Sheet) {
        sheet.set(&self.name("source"), self.source);
        sheet.set(&self.name("drawn"), self.source);
    }

    /// Those that its source can hear.
    fn endpoints<'a>(&self, around: &'a EditorChoices) -> Vec<&'a EndpointView> {
        let is_heard = |endpoint: &&EndpointView| {
            endpoint.spec.as_ref().is_some_and(|spec| spec.source() == self.source)
        };
        around.endpoints.iter().filter(is_heard).collect()
    }

    pub fn endpoint<'a>(&self, sheet: &Sheet, around: &'a EditorChoices) -> Option<&'a EndpointView> {
        let name = self.named(FieldKind::Endpoint)?;
        around.endpoints.iter().find(|endpoint| endpoint.id.as_str() == sheet.text(&name))
    }

    /// Whether each occurrence brings this input, which then cannot be an option.
    pub fn fills(&self, sheet: &Sheet, input: &str) -> bool {
        self.source.descriptor().fills.contains(&input) || self.row_mapping(sheet, input).is_some()
    }

    pub fn row_mapping(&self, sheet: &Sheet, input: &str) -> Option<String> {
        let rows = sheet.rows(&self.named(FieldKind::Mapping)?);
        rows.into_iter().find(|row| sheet.text(&format!("{row}.input")) == input)
    }

    pub fn read(&self, sheet: &Sheet) -> Result<When, Problem> {
        let mut filters = Map::new();
        for field in self.fields() {
            let name = self.name(field.key);
            let value: Value = match field.kind {
                FieldKind::Endpoint if sheet.text(&name).is_empty() => {
                    return Err(Code::InvalidFilters.at(&name, "choose the endpoint to listen to"));
                }
                FieldKind::Mailbox if sheet.text(&name).is_empty() => {
                    return Err(Code::InvalidFilters.at(&name, "choose the mailbox to read"));
                }
                FieldKind::Timetable => {
                    filters.extend(timetable::filters(sheet, &self.row));
                    continue;
                }
                FieldKind::Comparisons => comparisons::read_rows(sheet, &name, Left::Pointer)?.into(),
                FieldKind::Mapping => read_mapping(sheet, &name)?.into(),
                // A filter that starts empty is optional, and leaving it out is how it is left unset.
                _ if field.initial.is_empty() && sheet.list(&name).is_empty() => continue,
                FieldKind::List | FieldKind::AnyOf(_) => read_list(sheet, &name).into(),
                _ => sheet.text(&name).into(),
            };
            filters.insert(field.key.to_owned(), value);
        }
        if self.source == SourceKind::DataChange {
            filters.extend(changes::read(sheet, &self.row)?);
        }
        When::accept(self.source, &filters.into()).map_err(|invalid: Invalid| {
            let mapped = invalid.field.split_once('.').and_then(|(_, input)| self.row_mapping(sheet, input));
            match mapped {
                Some(row) => Code::InvalidFilters.at(&row, invalid.message),
                None => Code::InvalidFilters.of(invalid.within(&self.row)),
            }
        })
    }

    pub fn draw(&self, sheet: &Sheet, around: &EditorChoices) -> Card {
        let title = |source: SourceKind| (source.to_string(), source.descriptor().title.to_owned());
        let sources = Widget::Picker(sources_for(&around.owner).into_iter().map(title).collect());
        let (list, number) = membership(&self.row);
        let spec = self.endpoint(sheet, around).and_then(|endpoint| endpoint.spec.as_ref());
        let of_changes = spec.filter(|_| self.source == SourceKind::DataChange);
        let fields = self.fields().iter().map(|field| self.draw_field(sheet, field, around));
        let parts =
            fields.chain(of_changes.into_iter().flat_map(|spec| changes::draw(sheet, &self.row, spec)));
        Card {
            name: self.row.clone(),
            source: Control::new(sheet, &self.name("source"), "Source", sources)
                .carrying(list, number)
                .carrying(self.name("drawn"), self.source),
            parts: parts.collect(),
            lacks_endpoint: self.named(FieldKind::Endpoint).is_some() && self.endpoints(around).is_empty(),
            lacks_mailbox: self.named(FieldKind::Mailbox).is_some() && around.mailboxes.is_empty(),
            error: sheet.take_error(&self.row),
        }
    }

    fn draw_field(&self, sheet: &Sheet, field: &'static Field, around: &EditorChoices) -> Part {
        let name = self.name(field.key);
        let widget = match field.kind {
            FieldKind::Comparisons => return Part::Comparisons(field, comparisons::draw(sheet, &name)),
            FieldKind::Mapping => return Part::Mapping(field, draw_mapping(sheet, name)),
            FieldKind::List => return Part::Plain(draw_list(sheet, &name, field.label, field.help, "")),
            FieldKind::Timetable => {
                let fields = timetable::Fields::draw(sheet, &self.row, around.schedule_floor, around.now);
                return Part::Timetable(Box::new(fields));
            }
            FieldKind::Mailbox => Widget::Select(
                around.mailboxes.iter().map(|(id, name)| (id.to_string(), name.clone())).collect(),
            ),
            FieldKind::Query => Widget::Block,
            FieldKind::OneOf(words) => one_of(words),
            FieldKind::AnyOf(words) => {
                let ticked = sheet.list(&name);
                let tick = |&word: &&str| {
                    (word.to_owned(), word.replace('_', " "), ticked.iter().any(|own| own == word))
                };
                Widget::Ticks(words.iter().map(tick).collect())
            }
            FieldKind::Endpoint => Widget::Picker(
                self.endpoints(around)
                    .iter()
                    .map(|endpoint| (endpoint.id.to_string(), endpoint.name.clone()))
                    .collect(),
            ),
            _ => Widget::Line,
        };
        let preset = self.endpoint(sheet, around).and_then(|endpoint| endpoint.spec.as_ref()?.preset);
        let help = match preset.filter(|preset| !preset.sends_changes()).map(|preset| preset.example_types())
        {
            Some(types) if field.kind == FieldKind::Endpoint && !types.is_empty() => {
                format!("It receives types such as {}.", types.join(", "))
            }
            _ => field.help.to_owned(),
        };
        Part::Plain(Control::new(sheet, &name, field.label, widget).help(help))
    }
}

fn read_mapping(sheet: &Sheet, list: &str) -> Result<Map<String, Value>, Problem> {
    let mut mapping = Map::new();
    for row in sheet.rows(list) {
        let fault = match (sheet.text(&format!("{row}.input")), sheet.text(&format!("{row}.pointer"))) {
            ("", "") => continue,
            ("", _) => "name the input to fill",
            (_, "") => "name the field of the payload, such as /data/id",
            (input, pointer) => match mapping.insert(input.to_owned(), pointer.into()) {
                Some(_) => "another row already fills this input",
                None => continue,
            },
        };
        return Err(Code::InvalidFilters.at(&row, fault));
    }
    Ok(mapping)
}

fn draw_mapping(sheet: &Sheet, list: String) -> Mapping {
    let row = |name: String| Mapped {
        membership: membership(&name),
        input: sheet.text(&format!("{name}.input")).to_owned(),
        pointer: sheet.text(&format!("{name}.pointer")).to_owned(),
        error: sheet.take_error(&name),
        is_fresh: sheet.fresh == name,
        name,
    };
    let rows: Vec<Mapped> = sheet.rows(&list).into_iter().map(row).collect();
    Mapping {
        is_fresh: sheet.fresh == list,
        has_room: rows.len() < MAX_ROWS,
        error: sheet.take_error(&list),
        rows,
        list,
    }
}
