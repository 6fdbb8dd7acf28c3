//! The component that renders one labelled control.

use askama::Template;

use super::comparisons::ComparisonList;
use super::pairs::PairList;
use super::timetable::TimetableFields;
use super::values::UNITS;
use super::{EditorForm, rows};

/// One form control with its label, its value, its help and its error.
#[derive(Template)]
#[template(path = "editing/control.html")]
pub struct Control {
    pub name: String,
    pub label: String,
    pub help: String,
    pub error: String,
    pub value: String,
    pub widget: Widget,
    /// The hint that an empty input shows.
    pub example: &'static str,
    /// What the browser offers while one types.
    pub suggestions: Vec<String>,
    pub hidden_fields: Vec<(String, String)>,
    pub has_focus: bool,
    pub has_placeholder_picker: bool,
    pub is_wide: bool,
}

/// The HTML that a control is made of. A choice is a value and its label.
pub enum Widget {
    TextInput,
    /// An input in a fixed-width font, for patterns and names.
    CodeInput,
    NumberInput,
    TextArea,
    CodeArea,
    Checkbox,
    Switch,
    Select(Vec<(String, String)>),
    /// A select that the rest of the form depends on, so that changing it sends the form.
    ReloadingSelect(Vec<(String, String)>),
    /// Each choice also has a note.
    RadioCards(Vec<(&'static str, &'static str, &'static str)>),
    /// Each choice also says whether it is ticked.
    Checkboxes(Vec<(String, String, bool)>),
    /// An amount, beside a select that is set to this unit.
    Duration(String),
    /// A select of commands, and the placeholder that is typed in place of one.
    Command(Vec<(String, String)>, String),
    Pairs(PairList),
    Comparisons(ComparisonList),
    Timetable(Box<TimetableFields>),
    Group(Vec<Control>),
}

impl Widget {
    /// A select of words that are their own labels.
    pub fn one_of(words: &[&str]) -> Self {
        Self::Select(words.iter().map(|word| ((*word).to_owned(), word.replace('_', " "))).collect())
    }
}

impl Control {
    /// Takes the form's error if it is about this control.
    pub fn new(form: &EditorForm, name: &str, label: &str, widget: Widget) -> Self {
        Self::with_initial(form, name, label, widget, "")
    }

    /// The control holds `initial` until the form has been sent with it.
    pub fn with_initial(
        form: &EditorForm,
        name: &str,
        label: &str,
        mut widget: Widget,
        initial: &str,
    ) -> Self {
        let value = form.text_or(name, initial);
        // Without a choice for this value the browser would pick another, and saving would change it unasked.
        if let Widget::Select(choices) | Widget::ReloadingSelect(choices) = &mut widget
            && !choices.iter().any(|(choice, _)| *choice == value)
        {
            let label = if value.is_empty() {
                "Choose…".to_owned()
            } else {
                format!("No longer available ({value})")
            };
            choices.insert(0, (value.clone(), label));
        }
        Self {
            name: name.to_owned(),
            label: label.to_owned(),
            help: String::new(),
            error: form.take_error(name),
            example: "",
            suggestions: Vec::new(),
            hidden_fields: Vec::new(),
            has_focus: form.has_focus(name),
            has_placeholder_picker: false,
            is_wide: false,
            value,
            widget,
        }
    }

    #[must_use]
    pub fn help(self, help: impl Into<String>) -> Self {
        Self { help: help.into(), ..self }
    }

    #[must_use]
    pub fn with_hidden(mut self, name: &str, value: &str) -> Self {
        self.hidden_fields.push((name.to_owned(), value.to_owned()));
        self
    }

    pub fn is_filled(&self) -> bool {
        match &self.widget {
            Widget::Group(controls) => controls.iter().any(Self::is_filled),
            // A select that was never sent holds its first choice.
            Widget::Select(choices) => choices.first().is_some_and(|(first, _)| *first != self.value),
            _ => !self.value.trim().is_empty(),
        }
    }

    fn is_monospace(&self) -> bool {
        matches!(self.widget, Widget::CodeInput | Widget::CodeArea)
    }

    fn text_rows(&self) -> usize {
        if self.has_placeholder_picker { 3 } else { self.value.lines().count().clamp(3, 12) }
    }
}
