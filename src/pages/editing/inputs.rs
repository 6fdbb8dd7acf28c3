//! A template's declared inputs as form fields, and the values read back from them.

use super::{Control, EditorForm, Widget};
use crate::domain::schema::{DeclaredInput, InputKind};
use crate::pages::prelude::*;

fn control_name(input: &DeclaredInput) -> String {
    format!("inputs.{}", input.key)
}

fn as_text(kind: &InputKind, value: &Value) -> String {
    let text = match (kind, value) {
        (InputKind::List, Value::Array(items)) => items.iter().map(plain).collect::<Vec<_>>().join("\n"),
        (InputKind::Json, _) => format!("{value:#}"),
        _ => plain(value),
    };
    // A browser sends the text back in this form.
    text.replace("\r\n", "\n").replace('\r', "\n").trim().to_owned()
}

/// The control starts with the saved value, or else with the default.
pub fn control(form: &EditorForm, input: &DeclaredInput, saved: Option<&Value>) -> Control {
    let initial =
        saved.or(input.default.as_ref()).map(|value| as_text(&input.kind, value)).unwrap_or_default();
    let select = |choices: Vec<(String, String)>| {
        let unset =
            (input.default.is_none() && !input.required).then(|| (String::new(), "Not set".to_owned()));
        Widget::Select(unset.into_iter().chain(choices).collect())
    };
    let is_multiline = initial.contains('\n') || form.text(&control_name(input)).contains('\n');
    let (widget, hint) = match &input.kind {
        InputKind::Text if is_multiline || input.key == "description" => (Widget::TextArea, ""),
        InputKind::Text | InputKind::Integer | InputKind::Number => (Widget::TextInput, ""),
        InputKind::Boolean if input.default.is_some() && initial.parse::<bool>().is_ok() => {
            (Widget::Switch, "")
        }
        InputKind::Boolean => {
            (select(vec![("true".into(), "Yes".into()), ("false".into(), "No".into())]), "")
        }
        InputKind::Choice(choices) => {
            (select(choices.iter().map(|choice| (as_text(&input.kind, choice), plain(choice))).collect()), "")
        }
        InputKind::List => (Widget::TextArea, "One per line."),
        InputKind::Json => (Widget::CodeArea, "The template takes this as JSON."),
    };
    let required = if input.required && input.default.is_none() { "Required." } else { "" };
    let help = [input.description.as_deref().unwrap_or_default(), hint, required];
    let help: Vec<&str> = help.into_iter().filter(|part| !part.is_empty()).collect();
    Control::with_initial(form, &control_name(input), &input.title, widget, &initial).help(help.join(" "))
}

/// Returns `None` where the default applies. A saved value that was left alone stays exactly as it is.
pub fn read(form: &EditorForm, input: &DeclaredInput, saved: Option<&Value>) -> Result<Option<Value>> {
    let name = control_name(input);
    let typed = form.text(&name);
    let reads_as = |value: Option<&Value>| value.is_some_and(|value| as_text(&input.kind, value) == typed);
    if !form.has(&name) || reads_as(saved) {
        return Ok(saved.cloned());
    }
    let can_be_empty = matches!(input.kind, InputKind::Text | InputKind::List) && input.default.is_some();
    if reads_as(input.default.as_ref()) || (typed.is_empty() && !can_be_empty) {
        return Ok(None);
    }
    let value = match &input.kind {
        InputKind::List => form.lines(&name).into(),
        InputKind::Json => serde_json::from_str(typed)
            .map_err(|error| Code::InvalidInputs.at(&name, format!("is not JSON: {error}")))?,
        kind => kind.coerce(typed.into()),
    };
    if matches!(input.kind, InputKind::Integer | InputKind::Number) && !value.is_number() {
        return Err(Code::InvalidInputs.at(&name, "must be a number, written in digits"));
    }
    Ok(Some(value).filter(|value| Some(value) != input.default.as_ref()))
}
