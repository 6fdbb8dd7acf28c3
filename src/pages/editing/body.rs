//! A request's body as rows, one for each text, number or boolean in it. Dots in a row's name nest it.
//! A body that is one text has a box of its own, and any other that rows would change stays JSON.

use serde_json::{Number, Value, json};

use super::EditorForm;
use super::pairs::named_rows;
use super::rows::MAX_ROWS;
use super::values::{as_line, as_lines, parse_json};
use crate::domain::placeholder::Text;
use crate::domain::problem::{Code, Result};

pub const TYPES: [(&str, &str); 3] = [("text", "Text"), ("number", "Number"), ("boolean", "True or false")];
const MAX_NESTING: usize = 10;

pub fn json_name(name: &str) -> String {
    format!("{name}.json")
}

pub fn text_name(name: &str) -> String {
    format!("{name}.text")
}

fn leaves<'a>(name: String, value: &'a Value, found: &mut Vec<(String, &'a Value)>) {
    let within = |member: &dyn std::fmt::Display| {
        if name.is_empty() { member.to_string() } else { format!("{name}.{member}") }
    };
    match value {
        Value::Object(members) => members.iter().for_each(|(key, member)| leaves(within(key), member, found)),
        Value::Array(items) => {
            items.iter().enumerate().for_each(|(index, item)| leaves(within(&index), item, found))
        }
        leaf => found.push((name, leaf)),
    }
}

fn fill_rows(form: &mut EditorForm, list: &str, body: &Value) {
    let mut found = Vec::new();
    leaves(String::new(), body, &mut found);
    for (name, leaf) in found.into_iter().filter(|(_, leaf)| !leaf.is_null()).take(MAX_ROWS) {
        let row = form.add_row(list);
        let kind = match leaf {
            Value::Number(_) => "number",
            Value::Bool(_) => "boolean",
            _ => "text",
        };
        form.set(&format!("{row}.name"), as_line(&name.into()));
        form.set(&format!("{row}.type"), kind);
        form.set(&format!("{row}.value"), as_lines(leaf));
    }
}

fn fits_rows(body: &Value) -> bool {
    let mut form = EditorForm::default();
    fill_rows(&mut form, "body", body);
    read(&form, "body").is_ok_and(|rebuilt| rebuilt == *body)
}

fn fits_text(body: &Value) -> bool {
    body.as_str().is_some_and(|text| !text.trim().is_empty() && as_lines(body) == text)
}

pub fn fill(form: &mut EditorForm, name: &str, body: &Value) {
    if fits_rows(body) {
        fill_rows(form, name, body)
    } else if fits_text(body) {
        form.set(&text_name(name), as_lines(body))
    } else {
        form.set(&json_name(name), format!("{body:#}"))
    }
}

/// A space or a line break around `{{… | json}}` cannot be seen in its box, and would turn the value into a string.
fn without_stray_spaces(typed: &str) -> &str {
    if Text::as_whole_value(typed).is_some() { typed.trim() } else { typed }
}

fn leaf(form: &EditorForm, row: &str) -> Result<Value> {
    let name = format!("{row}.value");
    let (value, wanted) = match form.text(&format!("{row}.type")) {
        "number" => (form.text(&name).parse::<Number>().ok().map(Value::Number), "a number such as 2.5"),
        "boolean" => (form.text(&name).to_lowercase().parse().ok().map(Value::Bool), "true or false"),
        _ => return Ok(without_stray_spaces(form.raw(&name)).into()),
    };
    value.ok_or_else(|| {
        Code::InvalidRequest.at(&name, format!("must be {wanted}; a placeholder needs the type Text"))
    })
}

/// Finds the empty place that a dotted name leads to, and creates the objects and lists above it.
fn place<'a>(body: &'a mut Value, name: &str) -> Result<&'a mut Value, &'static str> {
    const TAKEN: &str = "another row already fills this place";
    if name.split('.').count() > MAX_NESTING || name.split('.').any(str::is_empty) {
        return Err("must be names with single dots between them, such as fields.summary");
    }
    let place = name.split('.').try_fold(body, |within, member| {
        if within.is_null() {
            *within = if member == "0" { json!([]) } else { json!({}) };
        }
        match within {
            Value::Object(members) => Ok(members.entry(member).or_insert(Value::Null)),
            Value::Array(items) => {
                let index = member.parse().unwrap_or(usize::MAX);
                if index == items.len() {
                    items.push(Value::Null);
                }
                items.get_mut(index).ok_or("a list's entries are numbered 0, 1, 2 and so on, in that order")
            }
            _ => Err(TAKEN),
        }
    })?;
    if place.is_null() { Ok(place) } else { Err(TAKEN) }
}

/// Returns null if there is no body.
pub fn read(form: &EditorForm, name: &str) -> Result<Value> {
    if form.has(&json_name(name)) {
        return Ok(parse_json(name, form.text(&json_name(name)))?);
    }
    if !form.text(&text_name(name)).is_empty() {
        return Ok(without_stray_spaces(form.raw(&text_name(name))).replace("\r\n", "\n").into());
    }
    let mut body = Value::Null;
    for (row, dotted) in named_rows(form, name)? {
        *place(&mut body, dotted).map_err(|fault| Code::InvalidRequest.at(&row, fault))? = leaf(form, &row)?;
    }
    Ok(body)
}

/// Opens the box for one text. Each field that was typed becomes a line of it.
pub fn switch_to_text(form: &mut EditorForm, name: &str) -> Result<()> {
    let (body, mut found) = (read(form, name)?, Vec::new());
    leaves(String::new(), &body, &mut found);
    let line = |(field, leaf): (String, &Value)| match field.as_str() {
        "" => as_lines(leaf),
        _ => format!("{field}: {}", as_lines(leaf)),
    };
    form.remove_row(name);
    form.set(&text_name(name), Vec::from_iter(found.into_iter().map(line)).join("\n"));
    Ok(())
}

/// Opens the fields in place of the box for one text. The text becomes the value of the first.
pub fn switch_to_fields(form: &mut EditorForm, name: &str) {
    if form.has(&text_name(name)) {
        let text = form.raw(&text_name(name)).to_owned();
        form.remove_row(name);
        if !text.trim().is_empty() {
            fill_rows(form, name, &json!({ "text": text }));
        }
    }
}

/// Turns the rows into JSON, or back if nothing is lost that way.
pub fn switch(form: &mut EditorForm, name: &str) -> Result<()> {
    let (body, was_json) = (read(form, name)?, form.has(&json_name(name)));
    if was_json && !fits_rows(&body) && !fits_text(&body) {
        let limits = "nulls, empty lists or objects, or names with dots";
        let fault = format!(
            "this body has to stay JSON: fields cannot hold {limits}, or more than {MAX_ROWS} values"
        );
        return Err(Code::InvalidRequest.at(name, fault));
    }
    form.remove_row(name);
    match was_json {
        true => fill(form, name, &body),
        false => form.set(&json_name(name), if body.is_null() { String::new() } else { format!("{body:#}") }),
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn nesting_lists_and_types_fit_rows() {
        let body =
            json!({ "text": " two\nlines ", "fields": { "labels": ["a", "5"], "size": 2.5, "live": true } });
        assert!(fits_rows(&body));
    }

    #[test]
    fn what_rows_would_change_does_not_fit() {
        for body in [
            json!({}),
            json!({ "a": null }),
            json!({ "a.b": 1 }),
            json!({ " a": 1 }),
            json!({ "0": 1 }),
            json!("a"),
        ] {
            assert!(!fits_rows(&body), "{body}");
        }
    }

    #[test]
    fn stray_spaces_go_only_from_around_a_whole_value() {
        let mut form = EditorForm::default();
        fill_rows(&mut form, "body", &json!({ "n": "{{payload.n | json}} \n", "text": " {{payload.n}}" }));
        assert_eq!(
            read(&form, "body").ok(),
            Some(json!({ "n": "{{payload.n | json}}", "text": " {{payload.n}}" }))
        );
    }

    #[test]
    fn a_place_is_filled_once_and_a_list_has_no_gaps() {
        for name in ["a", "a.b", "list.2", "list.x", "b..c"] {
            assert!(place(&mut json!({ "a": 1, "list": [1] }), name).is_err(), "{name}");
        }
    }
}
