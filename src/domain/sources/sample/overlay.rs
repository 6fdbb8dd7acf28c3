//! Given facts that no part of a sample's body stands for. They replace what the receiver read from the sample, so the
//! facts of any decision can be tried.

use std::collections::BTreeSet;

use serde_json::{Value, json};

use crate::domain::inputs::Inputs;
use crate::domain::invalid::Invalid;
use crate::domain::sources::Facts;
use crate::domain::text::{clip, either};

#[derive(Debug, Default)]
pub struct Overlay(Inputs);

impl Overlay {
    /// Refuses a name that is neither `asked` for nor one of the example's facts, since a misspelt fact would be answered
    /// as if it had been tried.
    pub(super) fn new(given: Inputs, example: &Facts, asked: &BTreeSet<String>) -> Result<Self, Invalid> {
        let mut checked = Inputs::new();
        for (key, value) in given {
            let facts = match with(example, &key, &value) {
                Ok(facts) => json!(facts),
                // Null leaves a fact that every event has as it is.
                Err(_) if value.is_null() => continue,
                Err(invalid) => return Err(invalid),
            };
            // Some facts are not written out while they are empty.
            let is_empty = value.is_null() || value == false || value.as_array().is_some_and(Vec::is_empty);
            if facts.get(&key).is_none() && !is_empty {
                let mut names = asked.clone();
                names.extend(facts.as_object().into_iter().flat_map(|facts| facts.keys().cloned()));
                let advice = format!("is no fact of this sample; give {}", either(&names));
                return Err(Invalid::new(clip(&key, 60), advice));
            }
            checked.insert(key, value);
        }
        Ok(Self(checked))
    }

    pub fn apply(&self, facts: &mut Facts) -> Result<(), Invalid> {
        for (key, value) in &self.0 {
            *facts = with(facts, key, value)?;
        }
        Ok(())
    }
}

fn with(facts: &Facts, key: &str, value: &Value) -> Result<Facts, Invalid> {
    let mut members = json!(facts);
    members[key] = value.clone();
    Facts::read(facts.source(), &members)
}
