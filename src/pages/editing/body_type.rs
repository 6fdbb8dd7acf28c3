//! The choice of how a body is sent. It is kept in the step's Content-Type header, and nowhere else.

use super::{EditorForm, body};
use crate::domain::http::{BodyFormat, FORM, JSON};
use crate::domain::problem::Result;
use crate::domain::steps::{StepKind, respond};

/// Each choice's label, which also names it in its button, and its Content-Type.
const CHOICES: [(&str, &str); 4] =
    [("JSON", JSON), ("Form", FORM), ("Text", "text/plain; charset=utf-8"), ("XML", "application/xml")];

/// The list of headers beside the body of this name. Only a member that is called `body` has one.
fn headers_name(name: &str) -> Option<String> {
    name.strip_suffix(".body").map(|step| format!("{step}.headers"))
}

fn header_row(form: &EditorForm, headers: &str) -> Option<String> {
    form.rows(headers)
        .into_iter()
        .find(|row| form.text(&format!("{row}.name")).eq_ignore_ascii_case("content-type"))
}

/// Without the header, a `respond` step sends one text as plain text.
fn implied_type(form: &EditorForm, name: &str) -> Option<&'static str> {
    let (step, text) = (name.strip_suffix(".body")?, body::text_name(name));
    let responds = form.text(&format!("{step}.kind")) == StepKind::Respond.as_str();
    respond::type_of_text(form.raw(&text)).filter(|_| responds && form.has(&text))
}

/// The label of each choice, and whether it is in force. There are none for a body without headers.
pub fn choices(form: &EditorForm, name: &str) -> Vec<(&'static str, bool)> {
    let Some(headers) = headers_name(name) else { return Vec::new() };
    let chosen = header_row(form, &headers).map(|row| form.text(&format!("{row}.value")));
    let format = BodyFormat::of(chosen.or_else(|| implied_type(form, name)));
    CHOICES.map(|(label, content_type)| (label, BodyFormat::of(Some(content_type)) == format)).into()
}

/// Sets the header, and opens the controls that suit the choice.
pub fn choose(form: &mut EditorForm, name: &str, label: &str) -> Result<()> {
    let chosen = CHOICES.into_iter().find(|(choice, _)| *choice == label);
    let Some((headers, (_, content_type))) = headers_name(name).zip(chosen) else { return Ok(()) };
    match content_type {
        // A text such as `{{payload | json}}` is a whole body in either format.
        JSON | FORM if form.text(&body::text_name(name)).starts_with("{{") => {}
        JSON | FORM => body::switch_to_fields(form, name),
        _ => body::switch_to_text(form, name)?,
    }
    let row = header_row(form, &headers).unwrap_or_else(|| form.add_row(&headers));
    form.set(&format!("{row}.name"), "Content-Type");
    form.set(&format!("{row}.value"), content_type);
    Ok(())
}
