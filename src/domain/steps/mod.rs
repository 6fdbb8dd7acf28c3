//! What a template's steps say to do. The runner has one executor for each kind.

mod http;

use serde::{Deserialize, Serialize};
use serde_json::Value;

pub use self::http::{Http, Method, Request};
use super::invalid::{Invalid, read};
use super::placeholder::{Path, Text};
use super::words::words;

pub const MAX_STEPS: usize = 50;
/// Steps that write to the outside, in one run.
pub const MAX_EXTERNAL_WRITES: usize = 10;

words! {
    StepKind {
        Note = "note",
        Http = "http",
    }
}

#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Note {
    pub text: Text,
}

#[derive(Debug, Clone, Serialize)]
#[serde(tag = "kind")]
pub enum Action {
    #[serde(rename = "note")]
    Note(Note),
    #[serde(rename = "http")]
    Http(Http),
}

#[derive(Debug, Clone, Serialize)]
pub struct Step {
    pub id: String,
    #[serde(flatten)]
    pub action: Action,
}

impl Step {
    /// Read by hand because serde's tagged enums lose the field's name and cannot carry exact numbers.
    fn parse(value: &Value) -> Result<Self, Invalid> {
        let mut members = value.as_object().cloned().ok_or_else(|| Invalid::new("", "must be an object"))?;
        let mut take =
            |name: &str| members.shift_remove(name).ok_or_else(|| Invalid::new(name, "is required"));
        let id = read::<String>(&take("id")?).map_err(|invalid| invalid.within("id"))?.trim().to_owned();
        let kind = read(&take("kind")?).map_err(|invalid| invalid.within("kind"))?;
        if !(1..=64).contains(&id.len())
            || !id.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"_-".contains(&byte))
        {
            return Err(Invalid::new("id", "must be 1 to 64 letters, digits, `_` or `-`"));
        }
        let action = match kind {
            StepKind::Note => Action::Note(read(&members.into())?),
            StepKind::Http => Action::Http(read(&members.into())?),
        };
        Ok(Self { id, action })
    }

    pub fn kind(&self) -> StepKind {
        match self.action {
            Action::Note(_) => StepKind::Note,
            Action::Http(_) => StepKind::Http,
        }
    }

    fn paths(&self) -> Vec<Path> {
        match &self.action {
            Action::Note(note) => note.text.paths().cloned().collect(),
            Action::Http(http) => http.paths(),
        }
    }

    /// The members of this step's output.
    pub fn outputs(&self) -> &'static [&'static str] {
        match self.action {
            Action::Note(_) => &["text"],
            Action::Http(_) => &["status", "body"],
        }
    }
}

#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(try_from = "Value", into = "Vec<Step>")]
pub struct Steps {
    list: Vec<Step>,
    paths: Vec<Path>,
}

impl Steps {
    /// Reads steps that are being saved. Stored steps are only deserialized, so a rule added later cannot
    /// make them unreadable.
    pub fn accept(value: &Value) -> Result<Self, Invalid> {
        let steps = Self::try_from(value.clone())?;
        if !(1..=MAX_STEPS).contains(&steps.list.len()) {
            return Err(Invalid::new("steps", format!("must have between 1 and {MAX_STEPS} steps")));
        }
        let writes = |step: &&Step| matches!(&step.action, Action::Http(http) if http.method.writes());
        if steps.list.iter().filter(writes).count() > MAX_EXTERNAL_WRITES {
            return Err(Invalid::new(
                "steps",
                format!("at most {MAX_EXTERNAL_WRITES} steps may write to the outside"),
            ));
        }
        for (index, step) in steps.list.iter().enumerate() {
            check(step, &steps.list[..index])
                .map_err(|invalid| invalid.within(&format!("steps[{index}]")))?;
        }
        Ok(steps)
    }

    pub fn list(&self) -> &[Step] {
        &self.list
    }

    /// For those who may read a template but not change it.
    #[must_use]
    pub fn masked(mut self) -> Self {
        for step in &mut self.list {
            if let Action::Http(http) = &mut step.action {
                http.mask();
            }
        }
        self
    }

    /// Every placeholder of every step.
    pub fn paths(&self) -> &[Path] {
        &self.paths
    }
}

fn check(step: &Step, earlier: &[Step]) -> Result<(), Invalid> {
    if earlier.iter().any(|other| other.id == step.id) {
        return Err(Invalid::new("id", format!("another step is already called `{}`", step.id)));
    }
    if let Action::Http(http) = &step.action {
        http.check()?;
    }
    for path in step.paths().iter().filter(|path| path.root == "steps" && !path.members.is_empty()) {
        let Some(source) = earlier.iter().find(|other| other.id == path.members[0]) else {
            return Err(Invalid::new("", format!("{{{{{path}}}}} does not name an earlier step")));
        };
        if path.members.get(1).is_some_and(|member| !source.outputs().contains(&member.as_str())) {
            let outputs = source.outputs().join(" and ");
            return Err(Invalid::new(
                "",
                format!("{{{{{path}}}}} is not an output of `{}`, which has {outputs}", source.id),
            ));
        }
    }
    Ok(())
}

impl TryFrom<Value> for Steps {
    type Error = Invalid;

    fn try_from(value: Value) -> Result<Self, Invalid> {
        let items = value.as_array().ok_or_else(|| Invalid::new("steps", "must be a list"))?;
        let parse =
            |(index, item)| Step::parse(item).map_err(|invalid| invalid.within(&format!("steps[{index}]")));
        let list: Vec<Step> = items.iter().enumerate().map(parse).collect::<Result<_, _>>()?;
        Ok(Self { paths: list.iter().flat_map(Step::paths).collect(), list })
    }
}

impl From<Steps> for Vec<Step> {
    fn from(steps: Steps) -> Self {
        steps.list
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn refusal(steps: Value) -> String {
        Steps::accept(&steps).unwrap_err().to_string()
    }

    #[test]
    fn steps_round_trip_with_their_numbers() {
        let typed = r#"[{"id":"a","kind":"http","method":"POST","url":"https://example.com/","body":{"n":7615917337495251231000,"x":1.5},"maxCostUsd":0.25}]"#;
        let steps = Steps::accept(&serde_json::from_str(typed).unwrap()).unwrap();
        assert_eq!(serde_json::to_string(&steps).unwrap(), typed);
    }

    #[test]
    fn a_step_reads_only_what_an_earlier_one_yields() {
        let note = |id, text| json!({ "id": id, "kind": "note", "text": text });
        assert_eq!(
            refusal(json!([note("a", "{{steps.b.text}}"), note("b", "")])),
            "steps[0]: {{steps.b.text}} does not name an earlier step"
        );
        assert!(refusal(json!([note("a", ""), note("b", "{{steps.a.body}}")])).contains("which has text"));
        assert!(refusal(json!([note("a", ""), note("a", "")])).starts_with("steps[1].id"));
    }

    #[test]
    fn a_payload_cannot_choose_the_host() {
        for url in [
            "{{payload.url}}",
            "https://{{payload.host}}/x",
            "https://example.com{{payload.x}}",
            "file:///etc/passwd",
        ] {
            assert!(
                refusal(json!([{ "id": "a", "kind": "http", "url": url }])).starts_with("steps[0].url"),
                "{url}"
            );
        }
    }
}
