//! The members of an object, from a format in which a name may be repeated.

use serde_json::{Map, Value};

/// A name that comes once has its value, and a name that comes again has the list of its values.
#[derive(Debug, Default)]
pub struct Members(Map<String, Value>);

impl Members {
    pub fn add(&mut self, name: String, value: Value) {
        if let Value::Array(all) = self.0.entry(name).or_insert_with(|| Value::Array(Vec::with_capacity(1))) {
            all.push(value);
        }
    }
}

impl FromIterator<(String, Value)> for Members {
    fn from_iter<I: IntoIterator<Item = (String, Value)>>(pairs: I) -> Self {
        let mut members = Self::default();
        pairs.into_iter().for_each(|(name, value)| members.add(name, value));
        members
    }
}

impl From<Members> for Map<String, Value> {
    fn from(Members(mut members): Members) -> Self {
        for all in members.values_mut() {
            if let Some([only]) = all.as_array_mut().map(Vec::as_mut_slice) {
                *all = only.take();
            }
        }
        members
    }
}

impl From<Members> for Value {
    fn from(members: Members) -> Self {
        Self::Object(members.into())
    }
}
