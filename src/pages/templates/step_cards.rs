//! A template's steps as cards of plain fields.

use serde_json::{Map, Value, json};

use super::{as_line, as_lines, parse_json, pretty};
use crate::domain::invalid::Invalid;
use crate::domain::money::Usd;
use crate::domain::steps::{Method, Step, StepKind};
use crate::domain::text::clip;
use crate::pages::form::Form;

/// Of one step's headers, and of its body's fields.
pub const MAX_PAIRS: usize = 30;

/// A name and its value.
pub type Pair = (String, String);

#[derive(Debug, Clone, Default, PartialEq)]
pub struct StepCard {
    pub id: String,
    /// `None` for a step that the fields cannot express, which is kept in `json`.
    pub kind: Option<StepKind>,
    pub json: String,
    pub text: String,
    pub method: String,
    pub url: String,
    pub headers: Vec<Pair>,
    pub fields: Vec<Pair>,
    /// In place of `fields`.
    pub body_json: Option<String>,
    pub cost: String,
    pub commit: String,
}

fn read_pairs(form: &Form, at: &str) -> Vec<Pair> {
    let pairs = form.all(&format!("{at}.name")).into_iter().zip(form.all(&format!("{at}.value")));
    pairs.map(|(name, value)| (name.trim().to_owned(), value.to_owned())).collect()
}

/// Rows left blank are skipped. Without any, null.
fn object_of(field: &str, pairs: &[Pair]) -> Result<Value, Invalid> {
    let mut members = Map::new();
    for (name, value) in pairs.iter().filter(|(name, value)| !(name.is_empty() && value.trim().is_empty())) {
        if name.is_empty() {
            return Err(Invalid::new(field, "a row has a value but no name"));
        }
        if members.insert(name.clone(), json!(value)).is_some() {
            return Err(Invalid::new(field, format!("two rows are called {}", clip(name, 60))));
        }
    }
    Ok(if members.is_empty() { Value::Null } else { members.into() })
}

fn pairs_of(object: &Value, shown: fn(&Value) -> String) -> Vec<Pair> {
    object
        .as_object()
        .into_iter()
        .flatten()
        .map(|(name, value)| (as_line(&json!(name)), shown(value)))
        .collect()
}

/// `None` unless rows say all that the body says.
fn fields_of(body: &Value) -> Option<Vec<Pair>> {
    let fields = pairs_of(body, as_lines);
    (fields.len() <= MAX_PAIRS && object_of("", &fields).ok()? == *body).then_some(fields)
}

impl StepCard {
    pub fn new(kind: StepKind, id: String) -> Self {
        Self { id, kind: Some(kind), method: Method::Post.to_string(), ..Self::default() }
    }

    pub fn of(step: &Step) -> Self {
        let saved = json!(step);
        let fields = fields_of(&saved["body"]);
        let card = Self {
            id: step.id.clone(),
            kind: Some(step.kind()),
            json: String::new(),
            text: as_lines(&saved["text"]),
            method: as_line(&saved["method"]),
            url: as_line(&saved["url"]),
            headers: pairs_of(&saved["headers"], as_line),
            body_json: fields.is_none().then(|| pretty(&saved["body"])),
            fields: fields.unwrap_or_default(),
            cost: as_line(&saved["maxCostUsd"]),
            commit: as_line(&saved["produces"]["commit"]),
        };
        if card.to_json().is_ok_and(|rebuilt| rebuilt == saved) {
            card
        } else {
            Self { json: pretty(&saved), ..Self::default() }
        }
    }

    pub fn read(form: &Form, at: &str) -> Self {
        let text = |member: &str| form.text(&format!("{at}.{member}")).to_owned();
        let exact =
            |member: &str| form.all(&format!("{at}.{member}")).first().map(|typed| (*typed).to_owned());
        let headers = read_pairs(form, &format!("{at}.headers"));
        Self {
            id: text("id"),
            kind: text("kind").parse().ok(),
            json: text("json"),
            text: exact("text").unwrap_or_default(),
            method: text("method"),
            url: text("url"),
            headers: headers.into_iter().map(|(name, value)| (name, value.trim().to_owned())).collect(),
            fields: read_pairs(form, &format!("{at}.fields")),
            body_json: exact("body"),
            cost: text("maxCostUsd"),
            commit: text("produces"),
        }
    }

    fn body(&self) -> Result<Value, Invalid> {
        self.body_json
            .as_ref()
            .map_or_else(|| object_of("body", &self.fields), |typed| parse_json("body", typed))
    }

    /// Turns the body's rows into JSON, or back if nothing is lost that way.
    pub fn switch_body(&mut self) -> Result<(), Invalid> {
        let body = self.body()?;
        if self.body_json.is_none() {
            self.body_json = Some(if body.is_null() { String::new() } else { pretty(&body) });
            self.fields.clear();
        } else {
            let lossy =
                format!("rows hold only an object of up to {MAX_PAIRS} texts, so this body has to stay JSON");
            self.fields = fields_of(&body).ok_or_else(|| Invalid::new("body", lossy))?;
            self.body_json = None;
        }
        Ok(())
    }

    pub fn to_json(&self) -> Result<Value, Invalid> {
        match self.kind {
            Some(StepKind::Note) => Ok(json!({ "id": self.id, "kind": self.kind, "text": self.text })),
            Some(StepKind::Http) => {
                let cost =
                    Some(&self.cost).filter(|typed| !typed.is_empty()).map(|typed| typed.parse::<Usd>());
                let mut step = json!({
                    "id": self.id,
                    "kind": self.kind,
                    "method": self.method,
                    "url": self.url,
                    "headers": object_of("headers", &self.headers)?,
                    "body": self.body()?,
                    "maxCostUsd": cost.transpose().map_err(|message| Invalid::new("maxCostUsd", message))?,
                    "produces": (!self.commit.is_empty()).then(|| json!({ "commit": self.commit })),
                });
                if let Some(members) = step.as_object_mut() {
                    members.retain(|_, member| !member.is_null());
                }
                Ok(step)
            }
            _ => parse_json("json", &self.json),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::domain::steps::Steps;

    fn card(members: Value) -> StepCard {
        let mut step = json!({ "id": "a", "kind": "http", "method": "POST", "url": "https://example.com/" });
        step.as_object_mut().unwrap().extend(members.as_object().unwrap().clone());
        let card = StepCard::of(&Steps::accept(&json!([step])).unwrap().list()[0]);
        assert_eq!(card.to_json(), Ok(step));
        card
    }

    #[test]
    fn a_flat_body_of_texts_is_rows() {
        let card = card(
            json!({ "body": { "text": " two\nlines " }, "headers": { "X-A": "b" }, "maxCostUsd": 0.25 }),
        );
        assert_eq!(card.fields, [("text".to_owned(), " two\nlines ".to_owned())]);
    }

    #[test]
    fn any_other_body_stays_json() {
        for body in
            [json!({ "n": 1 }), json!({ "a": { "b": "c" } }), json!({}), json!(["a"]), json!({ " a": "b" })]
        {
            let mut card = card(json!({ "body": body }));
            assert!(card.body_json.is_some() && card.switch_body().is_err(), "{body}");
        }
    }

    #[test]
    fn a_step_that_fields_would_change_stays_json() {
        assert_eq!(card(json!({ "headers": { "X-A": " padded" } })).kind, None);
    }
}
