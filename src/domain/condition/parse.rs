//! The spellings of a condition's tree, read by hand so that numbers keep their digits.

use serde::de::DeserializeOwned;
use serde_json::{Map, Value};

use super::{Comparison, Condition, Conjunction, MAX_COMPARISONS, MAX_DEPTH, Member};
use crate::domain::invalid::{Invalid, read};
use crate::domain::text::{clip, either};

const LISTS: [&str; 4] = ["and", "or", "predicates", "conditions"];

impl Condition {
    /// Takes `{and}`, `{or}`, `{kind?, conjunction?, predicates | conditions}`, a list that must all hold,
    /// or one comparison.
    pub fn parse(value: &Value) -> Result<Self, Invalid> {
        Ok(match Reader::default().member(value, 1)? {
            Member::Group(condition) => condition,
            comparison => Self { conjunction: Conjunction::And, members: vec![comparison] },
        })
    }
}

#[derive(Default)]
struct Reader {
    comparisons: usize,
}

impl Reader {
    fn member(&mut self, value: &Value, depth: usize) -> Result<Member, Invalid> {
        let object = match value {
            Value::Array(_) => return self.group(Conjunction::And, value, depth),
            Value::Object(object) => object,
            _ => {
                return Err(Invalid::new("", r#"must be a comparison, a list, {"and": […]} or {"or": […]}"#));
            }
        };
        check_kind(object)?;
        if let Some((key, list)) = LISTS.into_iter().find_map(|key| Some((key, object.get(key)?))) {
            let conjunction = if let Ok(conjunction) = key.parse() {
                only(object, &[key])?;
                conjunction
            } else {
                only(object, &["kind", "conjunction", key])?;
                optional(object, "conjunction")?.unwrap_or(Conjunction::And)
            };
            return self.group(conjunction, list, depth).map_err(|invalid| invalid.within(key));
        }
        if object.contains_key("kind") || object.contains_key("conjunction") {
            return Err(Invalid::new("predicates", "is required: the list of comparisons"));
        }
        self.comparisons += 1;
        if self.comparisons > MAX_COMPARISONS {
            return Err(Invalid::new(
                "",
                format!("a condition may have at most {MAX_COMPARISONS} comparisons"),
            ));
        }
        Comparison::parse(value).map(Member::Comparison)
    }

    fn group(&mut self, conjunction: Conjunction, list: &Value, depth: usize) -> Result<Member, Invalid> {
        let list = list.as_array().ok_or_else(|| Invalid::new("", "must be a list"))?;
        if depth > MAX_DEPTH {
            return Err(Invalid::new("", format!("groups may be nested at most {MAX_DEPTH} deep")));
        }
        // An empty group holds, so inside an `or` it would let everything through.
        if depth > 1 && list.is_empty() {
            return Err(Invalid::new("", "an inner group needs at least one comparison"));
        }
        let members = list.iter().enumerate().map(|(index, value)| {
            self.member(value, depth + 1).map_err(|invalid| invalid.within(&format!("[{index}]")))
        });
        Ok(Member::Group(Condition { conjunction, members: members.collect::<Result<_, _>>()? }))
    }
}

fn check_kind(object: &Map<String, Value>) -> Result<(), Invalid> {
    let Some(kind) = optional::<String>(object, "kind")? else { return Ok(()) };
    let kind = clip(kind.trim(), 60);
    let message = match kind.to_ascii_lowercase().as_str() {
        "value" => return Ok(()),
        "fields" | "rowfilter" => format!(
            "`{kind}` reads the document or row of a data-change event, which no source emits yet; \
             compare a path, such as payload.name, instead"
        ),
        _ => format!("`{kind}` is not a kind of condition; use value, or leave it out"),
    };
    Err(Invalid::new("kind", message))
}

/// Refuses other members, since ignoring a misspelt one would change what the condition means.
pub(super) fn only(object: &Map<String, Value>, known: &[&str]) -> Result<(), Invalid> {
    match object.keys().find(|key| !known.contains(&key.as_str())) {
        Some(key) => {
            Err(Invalid::new(clip(key, 60), format!("does not belong here; expected {}", either(known))))
        }
        None => Ok(()),
    }
}

pub(super) fn optional<T: DeserializeOwned>(
    object: &Map<String, Value>,
    key: &str,
) -> Result<Option<T>, Invalid> {
    read(object.get(key).unwrap_or(&Value::Null)).map_err(|invalid| invalid.within(key))
}
