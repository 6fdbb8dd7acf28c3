//! Following members through a value, where `*` leads to every item of a list.

use std::borrow::Cow;

use serde_json::Value;

use super::Member;

/// What a path finds.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Items<'a> {
    /// The path stops short of its first `*`, or has none and leads nowhere.
    Missing,
    /// The one value of a path that met no list at a `*`.
    One(&'a Value),
    /// What stands where the first `*` needs a list.
    NotAList(&'a Value),
    Many {
        /// In the order of the document, with nested lists flattened.
        values: Vec<&'a Value>,
        /// How many items do not have the rest of the path.
        lacking: usize,
    },
}

/// The member of an object with this name, or the item of a list at this position.
pub fn child_of<'a>(value: &'a Value, name: &str) -> Option<&'a Value> {
    match value {
        Value::Array(items) => items.get(name.parse::<usize>().ok()?),
        other => other.get(name),
    }
}

impl<'a> Items<'a> {
    /// Visits each value at most once, so the work is bounded by the size of `value`.
    pub fn at(mut value: &'a Value, members: &[Member]) -> Self {
        for (position, member) in members.iter().enumerate() {
            // An object's own key `*` comes first, since a JSON Pointer has no other way to name it.
            value = match (child_of(value, member.as_str()), member) {
                (Some(child), _) => child,
                (None, Member::Name(_)) => return Self::Missing,
                (None, Member::Any) => return Self::of_each(value, &members[position + 1..]),
            };
        }
        Self::One(value)
    }

    /// The one value, or a list of the many.
    pub fn into_value(self) -> Option<Cow<'a, Value>> {
        match self {
            Self::One(value) => Some(Cow::Borrowed(value)),
            Self::Many { values, .. } => Some(Cow::Owned(values.into_iter().cloned().collect())),
            Self::Missing | Self::NotAList(_) => None,
        }
    }

    fn of_each(list: &'a Value, rest: &[Member]) -> Self {
        let items = match list {
            Value::Null => return Self::NotAList(list),
            Value::Array(items) => items.as_slice(),
            // XML and forms make a list of a name only if it is repeated, so a lone value counts as a list of one.
            lone => std::slice::from_ref(lone),
        };
        let (mut values, mut lacking) = (Vec::new(), 0);
        for item in items {
            match Self::at(item, rest) {
                Self::Missing | Self::NotAList(_) if !list.is_array() => return Self::NotAList(list),
                Self::Missing | Self::NotAList(_) => lacking += 1,
                Self::One(value) => values.push(value),
                Self::Many { values: inner, lacking: inner_lacking } => {
                    values.extend(inner);
                    lacking += inner_lacking;
                }
            }
        }
        Self::Many { values, lacking }
    }
}
